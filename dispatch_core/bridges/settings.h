/* Settings that reach a bridge as text, and where it looks for vendors. */
#ifndef SPLICE_BRIDGES_SETTINGS_H
#define SPLICE_BRIDGES_SETTINGS_H

#include <stdbool.h>

#include "splice/helpers.h"

/* Reads up to nine decimal digits, and nothing else. */
bool bridge_number(const char *text, uint32_t *number);

/* The parts of `text`, which may be NULL, between any of the `separators`. Empty ones are dropped.
 * Both functions give a list that ends with NULL, or NULL for want of memory. */
const char **bridge_split(const char *text, const char *separators, SplicePool *pool);

/* The directories on SPLICE_LIBRARY_PATH, and then that of the vendors installed with the bridge.
 */
const char **bridge_directories(SplicePool *pool);

#endif
