/* Extensions: optional tables that SpliceVendor.GetExtension finds by a versioned name.
 *
 * A table grows like any other. A change that would break it gets a new number in the name. Names
 * that start with "splice." are reserved; start your own with your vendor id.
 */
#ifndef SPLICE_EXTENSIONS_H
#define SPLICE_EXTENSIONS_H

#include "splice/vendor_dispatch.h"

#define SPLICE_EXTENSION_METRICS "splice.metrics/1"
#define SPLICE_EXTENSION_PROFILE "splice.profile/1"
#define SPLICE_EXTENSION_IN_PLACE "splice.in_place/1" /* Since 1.1. */

SPLICE_BEGIN_DECLS

/* Bits of SpliceMetric.flags. */
enum { SPLICE_METRIC_ESTIMATE = 1 /* Predicted by a model, and not counted or measured. */ };

typedef struct SpliceMetric {
    uint32_t struct_size;
    uint32_t flags;
    const char *name;
    const char *unit;
    double value;
} SpliceMetric;

/* Receives one metric, which is borrowed until it returns. It must not call into Splice. */
typedef void (*SpliceMetricFunction)(void *context, const SpliceMetric *metric);

typedef struct SpliceMetricsExtension {
    uint32_t struct_size;

    /* Calls `receive`, before returning, for each metric of the last invocation. [invocation] */
    void (*GetMetrics)(SpliceVendorInvocation *invocation, SpliceMetricFunction receive,
                       void *context);
} SpliceMetricsExtension;

/* The measured time of one kernel, which may stand for several fused operators. */
typedef struct SpliceSpan {
    uint32_t struct_size;
    uint32_t operator_count;
    const uint32_t *operators; /* Indices into the entry point's graph. */
    const char *kernel;
    uint64_t begin_ns; /* On the host's clock. */
    uint64_t end_ns;
} SpliceSpan;

/* Receives one span, which is borrowed until it returns. It must not call into Splice. */
typedef void (*SpliceSpanFunction)(void *context, const SpliceSpan *span);

typedef struct SpliceProfileExtension {
    uint32_t struct_size;

    /* From now on, each invocation calls `receive` for every kernel that it ran: one call at a
     * time, and all before the invocation completes. A NULL `receive` turns profiling off, and
     * `context` stays valid until then. The host calls this only when no work is in flight.
     * [invocation] */
    void (*SetProfiler)(SpliceVendorInvocation *invocation, SpliceSpanFunction receive,
                        void *context);
} SpliceProfileExtension;

typedef struct SpliceInPlaceExtension {
    uint32_t struct_size;

    /* Returns 1 if one buffer, of host memory or of the device's own kind, may be attached to both
     * this input and this output, and otherwise 0. The results must then be the same as with
     * separate buffers, however many such pairs share a buffer. The answer never changes.
     * [invocation] */
    uint32_t (*CanUpdateInPlace)(SpliceVendorInvocation *invocation, uint32_t input,
                                 uint32_t output);
} SpliceInPlaceExtension;

SPLICE_END_DECLS
#endif
