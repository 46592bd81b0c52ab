/* For hosts: a layer that checks both sides of the vendor ABI against the specification.
 *
 * The layer is itself a vendor, so any host can put it in front of any other. Splice does so for
 * every library when the environment variable SPLICE_VALIDATE is 1.
 *
 * A call in which the host breaks a rule does not reach the vendor. One in which either side breaks
 * a rule fails, if it can, with the rule's number in its message. The layer has its own handles, so
 * it offers only the extensions that it knows.
 */
#ifndef SPLICE_VALIDATION_H
#define SPLICE_VALIDATION_H

#include "splice/vendor.h"

SPLICE_BEGIN_DECLS

typedef struct SpliceValidationOptions {
    uint32_t struct_size;
    uint32_t must_understand;
    /* Receives each broken rule, such as "7.6", and a sentence that names it, the side at fault and
     * the call. It runs on any thread. NULL: the sentence goes to standard error. */
    void (*Report)(void *context, const char *rule, const char *message);
    void *context;
    /* A file that gets a line as each call begins and ends, and one for each broken rule. It is
     * appended to, and survives a crash. NULL: none. */
    const char *trace_path;
} SpliceValidationOptions;

/* Makes a table to use in place of `vendor`, which must outlast it. `options` may be NULL. Fails if
 * the vendor's tables are incomplete. */
SPLICE_API SpliceStatus SpliceValidationCreate(const SpliceVendor *vendor,
                                               const SpliceValidationOptions *options,
                                               const SpliceVendor **layer, SpliceError *error);

/* Frees a layer that has no instances, or ignores NULL. */
SPLICE_API void SpliceValidationDestroy(const SpliceVendor *layer);

SPLICE_END_DECLS
#endif
