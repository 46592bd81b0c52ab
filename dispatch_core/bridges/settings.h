/* Settings that reach a bridge as text, and where it looks for vendors. */
#ifndef SPLICE_BRIDGES_SETTINGS_H
#define SPLICE_BRIDGES_SETTINGS_H

#include <stdbool.h>

#include "splice/helpers.h"
#include "splice/model.h"

/* Parses `text` into `*number`. Returns false unless it is one to nine decimal digits. */
bool bridge_number(const char *text, uint32_t *number);

/* Splits `text`, which may be NULL, at any of the `separators`, and drops empty parts. This
 * function and the next return a NULL-terminated list, or NULL if memory runs out. */
const char **bridge_split(const char *text, const char *separators, SplicePool *pool);

/* The directories on SPLICE_LIBRARY_PATH, followed by the directory of the bundled vendors.
 */
const char **bridge_directories(SplicePool *pool);

/* The strings of one list and then those of another. It is NULL if either of them is. */
const char **bridge_join(const char *const *first, const char *const *second, SplicePool *pool);

/* Parses the value of the setting called `name`. */
SpliceStatus bridge_threads(const char *name, const char *text, uint32_t *threads,
                            SpliceError *error);

/* Sets the threads, the settings and the directories from the process's environment variables. */
SpliceStatus bridge_read_environment(SplicePool *pool, SpliceModelOptions *options,
                                     SpliceError *error);

#endif
