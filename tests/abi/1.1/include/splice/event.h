/* Events: one-shot signals that carry success or failure between a host and its vendors. */
#ifndef SPLICE_EVENT_H
#define SPLICE_EVENT_H

#include "splice/base.h"

#define SPLICE_WAIT_FOREVER UINT64_MAX

SPLICE_BEGIN_DECLS

/* Created by the host, and reference-counted. An event is pending until it is signalled, and never
 * changes after that. */
typedef struct SpliceEvent SpliceEvent;

/* Every function is legal from any thread while its caller holds a reference to the event. Signal,
 * the waits and Release may run an application's callbacks, so call them with no lock held. */
typedef struct SpliceEventServices {
    uint32_t struct_size;
    void *context;

    /* Makes a pending event. The caller owns one reference, and must ensure that the event is
     * signalled. */
    SpliceStatus (*Create)(void *context, SpliceEvent **event, SpliceError *error);

    /* Makes an event that is signalled when `descriptor`, such as a sync_file, becomes readable.
     * The descriptor is duplicated: the caller keeps its own, and owns one reference. */
    SpliceStatus (*Import)(void *context, int32_t descriptor, SpliceEvent **event,
                           SpliceError *error);

    /* Gives a descriptor that becomes readable when the event is signalled. The caller closes it.
     */
    SpliceStatus (*Export)(SpliceEvent *event, int32_t *descriptor, SpliceError *error);

    /* Completes an event from Create, once. `message` explains a failure and is copied. */
    void (*Signal)(SpliceEvent *event, SpliceStatus status, const char *message);

    /* Waits for up to `timeout_ns`. Returns SPLICE_TIMED_OUT if the event is still pending.
     * Otherwise returns SPLICE_OK, with the event's status in `outcome` and its message in `error`.
     */
    SpliceStatus (*Wait)(SpliceEvent *event, uint64_t timeout_ns, SpliceStatus *outcome,
                         SpliceError *error);

    /* Add and drop one reference. */
    void (*Retain)(SpliceEvent *event);
    void (*Release)(SpliceEvent *event);

    /* Since 1.1. Sleeps until `event` or `stop` is signalled. Returns SPLICE_CANCELLED if `stop`
     * is, and otherwise the status of `event`, with its message in `error`. A vendor's Cancel can
     * signal `stop` to end the wait for an input. */
    SpliceStatus (*WaitUnless)(SpliceEvent *event, SpliceEvent *stop, SpliceError *error);
} SpliceEventServices;

SPLICE_END_DECLS
#endif
