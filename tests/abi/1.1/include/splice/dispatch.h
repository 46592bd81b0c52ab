/* For frameworks and applications: calling a vendor directly, without a plan.
 *
 * Each SpliceDispatch* call checks its arguments and makes the vendor call of the same name; the
 * vendor_*.h headers say what that does. environment.h has the rules for handles and threads.
 */
#ifndef SPLICE_DISPATCH_H
#define SPLICE_DISPATCH_H

#include "splice/environment.h"

SPLICE_BEGIN_DECLS

typedef struct SpliceDispatch SpliceDispatch; /* An instance of a vendor. */
typedef struct SpliceDeviceContext SpliceDeviceContext;
typedef struct SpliceExecutable SpliceExecutable;
/* A buffer registered with a device context. */
typedef struct SpliceRegistration SpliceRegistration;
/* Calls on one invocation context must not overlap. Different ones may run at the same time. */
typedef struct SpliceInvocationContext SpliceInvocationContext;

/* ---- Compiling. These need no instance, and `options` and `target` may be NULL. ---- */

/* Checks one tensor's shape, quantisation and data, as the calls that take a graph view do for all
 * of its tensors. A framework can use it to find the operators that it must leave out of a view.
 * Since ABI 1.1. */
SPLICE_API SpliceStatus SpliceTensorCheck(const SpliceTensor *tensor, SpliceError *error);

/* Fills in one of the caller's verdicts for each operator of the view's first graph. */
SPLICE_API SpliceStatus SpliceDispatchSupport(SpliceLibrary *library, const SpliceOptions *options,
                                              const char *target, const SpliceGraphView *view,
                                              SpliceVerdict *const *verdicts, SpliceError *error);

/* Passes the view's bytecode to `write`, in one or more pieces. */
SPLICE_API SpliceStatus SpliceDispatchCompile(SpliceLibrary *library, const SpliceOptions *options,
                                              const char *target, const SpliceGraphView *view,
                                              SpliceWriteFunction write, void *write_context,
                                              SpliceError *error);

/* ---- Instances and devices ---- */

SPLICE_API SpliceStatus SpliceDispatchCheckRuntimeCompatibility(SpliceLibrary *library,
                                                                SpliceError *error);

/* Checks that the vendor is compatible with this host, and creates an instance. `options` may be
 * NULL. */
SPLICE_API SpliceStatus SpliceDispatchInitialize(SpliceLibrary *library,
                                                 const SpliceOptions *options,
                                                 SpliceDispatch **dispatch, SpliceError *error);
SPLICE_API void SpliceDispatchShutdown(SpliceDispatch *dispatch);

SPLICE_API uint32_t SpliceDispatchGetDeviceCount(const SpliceDispatch *dispatch);

/* The pointers that this stores in `capabilities` are valid for the life of the instance. */
SPLICE_API SpliceStatus SpliceDispatchGetCapabilities(SpliceDispatch *dispatch, uint32_t index,
                                                      SpliceCapabilities *capabilities,
                                                      SpliceError *error);

SPLICE_API SpliceStatus SpliceDispatchDeviceContextCreate(SpliceDispatch *dispatch, uint32_t index,
                                                          SpliceDeviceContext **device,
                                                          SpliceError *error);
SPLICE_API void SpliceDispatchDeviceContextDestroy(SpliceDeviceContext *device);

/* ---- Executables ---- */

/* A source with SPLICE_UNTIL_UNLOAD must stay valid until the executable and all its invocation
 * contexts are destroyed. */
SPLICE_API SpliceStatus SpliceDispatchExecutableLoad(SpliceDeviceContext *device,
                                                     const SpliceExecutableSource *source,
                                                     SpliceExecutable **executable,
                                                     SpliceError *error);
SPLICE_API void SpliceDispatchExecutableUnload(SpliceExecutable *executable);

SPLICE_API uint32_t SpliceDispatchGetEntryPointCount(const SpliceExecutable *executable);
SPLICE_API SpliceStatus SpliceDispatchGetEntryPoint(SpliceExecutable *executable, uint32_t index,
                                                    SpliceEntryPoint *entry_point,
                                                    SpliceError *error);

/* Joins executables of `device` into one. `executables[i]` is the executable of node i; the node's
 * own `executable` field is ignored. If this returns SPLICE_UNSUPPORTED, run the executables one by
 * one. */
SPLICE_API SpliceStatus SpliceDispatchChainCreate(SpliceDeviceContext *device,
                                                  const SpliceChain *chain,
                                                  SpliceExecutable *const *executables,
                                                  SpliceExecutable **executable,
                                                  SpliceError *error);

/* ---- Events. These calls are as in SpliceEventServices, and work with any environment. ----
 */

/* Receives an event's outcome. `message` is empty on success, and borrowed until this returns. */
typedef void (*SpliceEventFunction)(void *context, SpliceStatus status, const char *message);

SPLICE_API SpliceStatus SpliceEventCreate(SpliceEnvironment *environment, SpliceEvent **event,
                                          SpliceError *error);
SPLICE_API SpliceStatus SpliceEventImport(SpliceEnvironment *environment, int32_t descriptor,
                                          SpliceEvent **event, SpliceError *error);
SPLICE_API SpliceStatus SpliceEventExport(SpliceEvent *event, int32_t *descriptor,
                                          SpliceError *error);
/* Only the first signal counts. `message` may be NULL. */
SPLICE_API void SpliceEventSignal(SpliceEvent *event, SpliceStatus status, const char *message);
SPLICE_API SpliceStatus SpliceEventWait(SpliceEvent *event, uint64_t timeout_ns,
                                        SpliceStatus *outcome, SpliceError *error);
/* Waits for `event` and returns its status, or returns SPLICE_CANCELLED once `stop` is signalled.
 */
SPLICE_API SpliceStatus SpliceEventWaitUnless(SpliceEvent *event, SpliceEvent *stop,
                                              SpliceError *error);
/* Calls `callback` once, on any thread, when the event is signalled; at once if it already is. The
 * callback must not block, and `context` must last until it has run. If the event's last reference
 * is released before it is signalled, the callback gets SPLICE_CANCELLED. */
SPLICE_API SpliceStatus SpliceEventNotify(SpliceEvent *event, SpliceEventFunction callback,
                                          void *context, SpliceError *error);
SPLICE_API void SpliceEventDestroy(SpliceEvent *event);

/* ---- Buffers. One of a device kind allows one lock at a time, and none while work uses it.
 * ---- */

/* Allocates a buffer of the first kind in `requirements` that can be made: host memory, shared
 * memory, or a device kind through the handlers of `device`. `tensor` is what it will hold, and may
 * be NULL. */
SPLICE_API SpliceStatus SpliceBufferCreate(SpliceDeviceContext *device,
                                           const SpliceRequirements *requirements,
                                           const SpliceTensor *tensor, SpliceBuffer **buffer,
                                           SpliceError *error);

/* Wraps the caller's memory, which must last until the buffer and every object that uses it are
 * destroyed. A descriptor is duplicated and mapped, so the caller may close its own. A dma-buf that
 * is passed as shared memory is detected, and becomes SPLICE_BUFFER_DMA_BUF. `device` is needed for
 * a device kind, and may otherwise be NULL. */
SPLICE_API SpliceStatus SpliceBufferImport(SpliceEnvironment *environment,
                                           SpliceDeviceContext *device,
                                           const SpliceBufferInfo *info, SpliceBuffer **buffer,
                                           SpliceError *error);
SPLICE_API void SpliceBufferDestroy(SpliceBuffer *buffer);

SPLICE_API void SpliceBufferGetInfo(const SpliceBuffer *buffer, SpliceBufferInfo *info);

/* As SpliceHost.LockBuffer and UnlockBuffer. */
SPLICE_API SpliceStatus SpliceBufferLock(SpliceBuffer *buffer, SpliceAccess mode, uint64_t offset,
                                         uint64_t size, void **address, SpliceError *error);
SPLICE_API SpliceStatus SpliceBufferUnlock(SpliceBuffer *buffer, SpliceError *error);

/* Sets `joined` to the requirements that one buffer must meet to serve two ports of the same device
 * context. If no buffer could, returns SPLICE_UNSUPPORTED with the reason. `joined` may point to
 * the same struct as `first`. */
SPLICE_API SpliceStatus SpliceRequirementsJoin(const SpliceRequirements *first,
                                               const SpliceRequirements *second,
                                               SpliceRequirements *joined, SpliceError *error);

/* Checks that every element of `tensor` lies inside a buffer that meets `requirements`. Returns
 * SPLICE_CORRUPT if one does not. Since ABI 1.1. */
SPLICE_API SpliceStatus SpliceRequirementsCheck(const SpliceRequirements *requirements,
                                                const SpliceTensor *tensor, SpliceError *error);

/* Checks that `buffer`, which holds `tensor` densely, can be attached with no copy to a port of
 * `device` that has these `requirements`. If it cannot, returns SPLICE_UNSUPPORTED with the reason.
 * `device` is needed for a device kind, and may otherwise be NULL. Since ABI 1.1. */
SPLICE_API SpliceStatus SpliceBufferCheckZeroCopy(const SpliceBuffer *buffer,
                                                  const SpliceTensor *tensor,
                                                  const SpliceDeviceContext *device,
                                                  const SpliceRequirements *requirements,
                                                  SpliceError *error);

/* Copies the value of `tensor` between two buffers that do not overlap. Each is laid out as its
 * requirements say, or densely if they are NULL. It locks both buffers. Since ABI 1.1. */
SPLICE_API SpliceStatus SpliceBufferCopy(const SpliceTensor *tensor, SpliceBuffer *from,
                                         const SpliceRequirements *from_requirements,
                                         SpliceBuffer *to,
                                         const SpliceRequirements *to_requirements,
                                         SpliceError *error);

SPLICE_API SpliceStatus SpliceDispatchRegisterTensorBuffer(SpliceDeviceContext *device,
                                                           SpliceBuffer *buffer,
                                                           SpliceRegistration **registration,
                                                           SpliceError *error);
SPLICE_API void SpliceDispatchUnregisterTensorBuffer(SpliceRegistration *registration);

/* ---- Invocation ---- */

/* `entry_point` is a name, or NULL for the first. */
SPLICE_API SpliceStatus SpliceDispatchInvocationContextCreate(SpliceExecutable *executable,
                                                              const char *entry_point,
                                                              SpliceInvocationContext **invocation,
                                                              SpliceError *error);
/* Waits for the context's submissions, detaches any buffers that are still attached, and frees the
 * context. */
SPLICE_API void SpliceDispatchInvocationContextDestroy(SpliceInvocationContext *invocation);

/* These fill in the buffer requirements of the port numbered `index`. */
SPLICE_API SpliceStatus SpliceDispatchGetInputRequirements(SpliceInvocationContext *invocation,
                                                           uint32_t index,
                                                           SpliceRequirements *requirements,
                                                           SpliceError *error);
SPLICE_API SpliceStatus SpliceDispatchGetOutputRequirements(SpliceInvocationContext *invocation,
                                                            uint32_t index,
                                                            SpliceRequirements *requirements,
                                                            SpliceError *error);
SPLICE_API SpliceStatus SpliceDispatchGetStateRequirements(SpliceInvocationContext *invocation,
                                                           uint32_t index,
                                                           SpliceRequirements *requirements,
                                                           SpliceError *error);
SPLICE_API SpliceStatus SpliceDispatchGetScratchRequirements(SpliceInvocationContext *invocation,
                                                             uint32_t index,
                                                             SpliceRequirements *requirements,
                                                             SpliceError *error);

/* These bind a buffer to a port, replacing any earlier binding. They refuse a buffer that does not
 * meet the port's requirements. */
SPLICE_API SpliceStatus SpliceDispatchAttachInput(SpliceInvocationContext *invocation,
                                                  uint32_t index, SpliceRegistration *registration,
                                                  SpliceError *error);
SPLICE_API SpliceStatus SpliceDispatchAttachOutput(SpliceInvocationContext *invocation,
                                                   uint32_t index, SpliceRegistration *registration,
                                                   SpliceError *error);
SPLICE_API SpliceStatus SpliceDispatchAttachState(SpliceInvocationContext *invocation,
                                                  uint32_t index, SpliceRegistration *registration,
                                                  SpliceError *error);
SPLICE_API SpliceStatus SpliceDispatchAttachScratch(SpliceInvocationContext *invocation,
                                                    uint32_t index,
                                                    SpliceRegistration *registration,
                                                    SpliceError *error);

/* These unbind a port. They return SPLICE_WRONG_STATE if it is not bound. */
SPLICE_API SpliceStatus SpliceDispatchDetachInput(SpliceInvocationContext *invocation,
                                                  uint32_t index, SpliceError *error);
SPLICE_API SpliceStatus SpliceDispatchDetachOutput(SpliceInvocationContext *invocation,
                                                   uint32_t index, SpliceError *error);
SPLICE_API SpliceStatus SpliceDispatchDetachState(SpliceInvocationContext *invocation,
                                                  uint32_t index, SpliceError *error);
SPLICE_API SpliceStatus SpliceDispatchDetachScratch(SpliceInvocationContext *invocation,
                                                    uint32_t index, SpliceError *error);

/* Every port must be bound, and no buffer that is written may overlap another. `options` may be
 * NULL. Splice itself allocates nothing here. */
SPLICE_API SpliceStatus SpliceDispatchInvoke(SpliceInvocationContext *invocation,
                                             const SpliceInvokeOptions *options,
                                             SpliceError *error);

/* Every port must be bound. State is unspecified until this is first called. */
SPLICE_API SpliceStatus SpliceDispatchResetState(SpliceInvocationContext *invocation,
                                                 SpliceError *error);

/* ---- Submitting. For a vendor without the async interface, Splice calls Invoke on a thread. ----
 */

/* Makes the next Invoke or InvokeAsync wait until `event` is signalled. It replaces any event that
 * this input had, and NULL removes that event. If the event fails, the invocation fails too. */
SPLICE_API SpliceStatus SpliceDispatchAttachInputEvent(SpliceInvocationContext *invocation,
                                                       uint32_t index, SpliceEvent *event,
                                                       SpliceError *error);

/* Submits an invocation, and stores an event for each output in `output_events`. The caller
 * destroys these events. The buffers that are attached now stay registered until all the events are
 * signalled, even if they are detached or destroyed meanwhile. Invoke, ResetState and the
 * extensions first wait for the context's submissions. */
SPLICE_API SpliceStatus SpliceDispatchInvokeAsync(SpliceInvocationContext *invocation,
                                                  const SpliceInvokeOptions *options,
                                                  SpliceEvent **output_events, SpliceError *error);

/* Requests cancellation of the work submitted so far. Each submission's events report whether it
 * was cancelled. */
SPLICE_API void SpliceDispatchCancel(SpliceInvocationContext *invocation);

/* ---- Extensions. Each call returns SPLICE_UNSUPPORTED if the vendor lacks the extension. ---- */

SPLICE_API SpliceStatus SpliceDispatchGetMetrics(SpliceInvocationContext *invocation,
                                                 SpliceMetricFunction receive, void *context,
                                                 SpliceError *error);
SPLICE_API SpliceStatus SpliceDispatchSetProfiler(SpliceInvocationContext *invocation,
                                                  SpliceSpanFunction receive, void *context,
                                                  SpliceError *error);

/* Since 1.1. Returns 1 if one buffer of host memory may be attached to both of these ports. Returns
 * 0 if not, if the vendor lacks the extension, or if an index is out of range. */
SPLICE_API uint32_t SpliceDispatchCanUpdateInPlace(SpliceInvocationContext *invocation,
                                                   uint32_t input, uint32_t output);

SPLICE_END_DECLS
#endif
