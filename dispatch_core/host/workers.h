/* The threads that read requests and answer them. */
#ifndef SPLICE_HOST_WORKERS_H
#define SPLICE_HOST_WORKERS_H

#include "host/stdio_link.h"

/* Serves until the input ends, and returns the exit status. If the vendor is still in a call then,
 * it exits at once, so a vendor that hangs does not outlive its application. */
int workers_serve(Link link, const char *const *directories);

#endif
