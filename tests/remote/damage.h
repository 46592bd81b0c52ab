#ifndef SPLICE_TESTS_REMOTE_DAMAGE_H
#define SPLICE_TESTS_REMOTE_DAMAGE_H

#include "support.h"

/* Changes a message in one seeded way, and returns its new size, which is no larger. */
uint32_t damage_message(uint8_t *message, uint32_t size, uint64_t *seed);

#endif
