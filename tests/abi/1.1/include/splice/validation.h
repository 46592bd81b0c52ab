/* For hosts: a layer that checks both sides of the vendor ABI against the specification.
 *
 * The layer is itself a vendor, so any host can wrap any vendor in it. Splice does so for every
 * library when the environment variable SPLICE_VALIDATE is 1.
 *
 * A call in which the host breaks a rule does not reach the vendor. If either side breaks a rule in
 * a call that returns a status, the call fails with the rule's number in its message. The layer
 * wraps every handle, so it offers only the extensions that it knows.
 */
#ifndef SPLICE_VALIDATION_H
#define SPLICE_VALIDATION_H

#include "splice/vendor.h"

SPLICE_BEGIN_DECLS

typedef struct SpliceValidationOptions {
    uint32_t struct_size;
    uint32_t must_understand;
    /* Receives the number of each broken rule, such as "7.6", and a message that names the rule,
     * the side at fault and the call. It may run on any thread. If it is NULL, messages go to
     * standard error. */
    void (*Report)(void *context, const char *rule, const char *message);
    void *context;
    /* A file that gets a line as each call begins and ends, and one for each broken rule. It is
     * appended to, and survives a crash. NULL: none. */
    const char *trace_path;
} SpliceValidationOptions;

/* Stores in `layer` a root table to use in place of `vendor`. `vendor` must outlive the layer.
 * `options` may be NULL. Fails if the vendor's tables are incomplete. */
SPLICE_API SpliceStatus SpliceValidationCreate(const SpliceVendor *vendor,
                                               const SpliceValidationOptions *options,
                                               const SpliceVendor **layer, SpliceError *error);

/* Frees a layer that has no instances, or ignores NULL. */
SPLICE_API void SpliceValidationDestroy(const SpliceVendor *layer);

SPLICE_END_DECLS
#endif
