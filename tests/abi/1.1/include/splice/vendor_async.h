/* The async interface: work that is submitted now and completes later.
 *
 * Only a host that offers SpliceHost.events uses it, on devices with SPLICE_CAN_RUN_ASYNC.
 */
#ifndef SPLICE_VENDOR_ASYNC_H
#define SPLICE_VENDOR_ASYNC_H

#include "splice/vendor_dispatch.h"

SPLICE_BEGIN_DECLS

typedef struct SpliceAsyncInterface {
    uint32_t struct_size;

    /* Makes the next submission wait for `event` before it uses input `index`. If the event fails,
     * so does the submission, with the same status. `event` replaces any event that the input had.
     * A NULL `event` removes it, and that call cannot fail. The vendor retains the event for as
     * long as it needs it. [invocation] */
    SpliceStatus (*AttachInputEvent)(SpliceVendorInvocation *invocation, uint32_t index,
                                     SpliceEvent *event, SpliceError *error);

    /* Submits an invocation and returns without waiting. The bindings and input events are captured
     * now, so the host may rebind and submit again; one context's submissions run in order. Stores
     * in `output_events` one reference for each output, which the host releases. Several may be
     * the same event. Once all are signalled, the work touches no buffer. [invocation] */
    SpliceStatus (*InvokeAsync)(SpliceVendorInvocation *invocation,
                                const SpliceInvokeOptions *options, SpliceEvent **output_events,
                                SpliceError *error);

    /* Asks the context's submissions to stop, and returns without waiting. Their events are still
     * signalled: with SPLICE_CANCELLED, or with their result if the request came too late. That
     * must not depend on an input's event, which may never be signalled. [invocation] */
    void (*Cancel)(SpliceVendorInvocation *invocation);
} SpliceAsyncInterface;

SPLICE_END_DECLS
#endif
