/* Where a bridge looks for vendors. */
#ifndef SPLICE_BRIDGES_SEARCH_H
#define SPLICE_BRIDGES_SEARCH_H

#include "splice/dispatch.h"

/* Makes an environment with the vendors in `directories`, on SPLICE_LIBRARY_PATH and in the
 * bridge's own installation, in that order. `directories` is divided by colons, and may be NULL.
 * Only a directory in that list has to be readable. */
SpliceStatus bridge_search(const char *directories, SpliceEnvironment **environment,
                           SpliceError *error);

/* Adds the ids of the vendors that did load to the end of a message. */
void bridge_list_vendors(const SpliceEnvironment *environment, SpliceError *error);

#endif
