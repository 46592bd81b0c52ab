/* For frameworks and applications: driving a vendor by hand.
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
typedef struct SpliceRegistration SpliceRegistration; /* A buffer that a device context knows. */
/* Calls on one invocation context must not overlap. Different ones may run at the same time. */
typedef struct SpliceInvocationContext SpliceInvocationContext;

/* ---- Compiling. These need no instance, and `options` and `target` may be NULL. ---- */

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

/* Checks compatibility too. `options` may be NULL. */
SPLICE_API SpliceStatus SpliceDispatchInitialize(SpliceLibrary *library,
                                                 const SpliceOptions *options,
                                                 SpliceDispatch **dispatch, SpliceError *error);
SPLICE_API void SpliceDispatchShutdown(SpliceDispatch *dispatch);

SPLICE_API uint32_t SpliceDispatchGetDeviceCount(const SpliceDispatch *dispatch);

/* What `capabilities` points to lasts as long as the instance. */
SPLICE_API SpliceStatus SpliceDispatchGetCapabilities(SpliceDispatch *dispatch, uint32_t index,
                                                      SpliceCapabilities *capabilities,
                                                      SpliceError *error);

SPLICE_API SpliceStatus SpliceDispatchDeviceContextCreate(SpliceDispatch *dispatch, uint32_t index,
                                                          SpliceDeviceContext **device,
                                                          SpliceError *error);
SPLICE_API void SpliceDispatchDeviceContextDestroy(SpliceDeviceContext *device);

/* ---- Executables ---- */

/* SPLICE_UNTIL_UNLOAD means until the executable and its invocation contexts are all destroyed. */
SPLICE_API SpliceStatus SpliceDispatchExecutableLoad(SpliceDeviceContext *device,
                                                     const SpliceExecutableSource *source,
                                                     SpliceExecutable **executable,
                                                     SpliceError *error);
SPLICE_API void SpliceDispatchExecutableUnload(SpliceExecutable *executable);

SPLICE_API uint32_t SpliceDispatchGetEntryPointCount(const SpliceExecutable *executable);
SPLICE_API SpliceStatus SpliceDispatchGetEntryPoint(SpliceExecutable *executable, uint32_t index,
                                                    SpliceEntryPoint *entry_point,
                                                    SpliceError *error);

/* ---- Buffers. A buffer of a device kind takes one lock at a time, while no work uses it. ---- */

/* Allocates a buffer of the first kind in `requirements` that can be made: host memory, or a device
 * kind through the handlers of `device`. `tensor` is what it will hold, and may be NULL. */
SPLICE_API SpliceStatus SpliceBufferCreate(SpliceDeviceContext *device,
                                           const SpliceRequirements *requirements,
                                           const SpliceTensor *tensor, SpliceBuffer **buffer,
                                           SpliceError *error);

/* Wraps the caller's memory, which must last until the buffer and all that use it are destroyed.
 * `device` is needed for a device kind, and may otherwise be NULL. */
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

/* Finds what one buffer needs in order to serve two ports of the same device context. If none can,
 * returns SPLICE_UNSUPPORTED with the reason. `joined` may be `first`. */
SPLICE_API SpliceStatus SpliceRequirementsJoin(const SpliceRequirements *first,
                                               const SpliceRequirements *second,
                                               SpliceRequirements *joined, SpliceError *error);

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
/* Detaches whatever is still attached. */
SPLICE_API void SpliceDispatchInvocationContextDestroy(SpliceInvocationContext *invocation);

/* Fill in what the port numbered `index` needs. */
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

/* Bind a buffer to a port, in place of any other. One that does not meet the port's requirements is
 * refused. */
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

/* Unbind a port. One that is not bound is SPLICE_WRONG_STATE. */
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

/* ---- Extensions. Each is SPLICE_UNSUPPORTED where the vendor lacks it. ---- */

SPLICE_API SpliceStatus SpliceDispatchGetMetrics(SpliceInvocationContext *invocation,
                                                 SpliceMetricFunction receive, void *context,
                                                 SpliceError *error);
SPLICE_API SpliceStatus SpliceDispatchSetProfiler(SpliceInvocationContext *invocation,
                                                  SpliceSpanFunction receive, void *context,
                                                  SpliceError *error);

SPLICE_END_DECLS
#endif
