/* The dispatch interface, which every vendor implements. vendor.h explains the [tags].
 *
 *     instance -> device context -> executable -> invocation context
 *                                -> registered buffer, attached to an invocation context's port
 */
#ifndef SPLICE_VENDOR_DISPATCH_H
#define SPLICE_VENDOR_DISPATCH_H

#include "splice/device.h"
#include "splice/host.h"

SPLICE_BEGIN_DECLS

typedef struct SpliceVendor SpliceVendor;

/* The vendor defines these, allocates them and frees them. The host only passes them back. */
typedef struct SpliceVendorInstance SpliceVendorInstance;
typedef struct SpliceVendorDevice SpliceVendorDevice;
typedef struct SpliceVendorExecutable SpliceVendorExecutable;
typedef struct SpliceVendorInvocation SpliceVendorInvocation;
typedef struct SpliceVendorBuffer SpliceVendorBuffer;

/* Fills in the buffer requirements of the port numbered `index`. The answer never changes.
 * [invocation] */
typedef SpliceStatus (*SpliceRequirementsFunction)(SpliceVendorInvocation *invocation,
                                                   uint32_t index, SpliceRequirements *requirements,
                                                   SpliceError *error);

/* Binds a buffer to a port, in place of any bound before. The buffer meets the port's requirements,
 * and stays registered while it is bound. [invocation] */
typedef SpliceStatus (*SpliceAttachFunction)(SpliceVendorInvocation *invocation, uint32_t index,
                                             SpliceVendorBuffer *buffer, SpliceError *error);

/* Unbinds a bound port. Work already submitted keeps the buffers it was given. [invocation] */
typedef void (*SpliceDetachFunction)(SpliceVendorInvocation *invocation, uint32_t index);

typedef struct SpliceDispatchInterface {
    uint32_t struct_size;

    /* Says whether the vendor can work with this host's version and services; if not, returns
     * SPLICE_INCOMPATIBLE. Comes before Initialize, and touches no driver. [any] */
    SpliceStatus (*CheckRuntimeCompatibility)(const SpliceVendor *vendor, const SpliceHost *host,
                                              SpliceError *error);

    /* Opens the driver and makes an instance that shares nothing with any other. It may keep
     * `host`. With no driver or no device, returns SPLICE_UNAVAILABLE, with a message that says
     * what it tried. [any] */
    SpliceStatus (*Initialize)(const SpliceVendor *vendor, const SpliceHost *host,
                               const SpliceOptions *options, SpliceVendorInstance **instance,
                               SpliceError *error);

    /* Frees an instance that has no device contexts, and ends its threads. [control] */
    void (*Shutdown)(SpliceVendorInstance *instance);

    /* The number of devices, which is fixed for the instance's life. It is at least one, unless
     * the options had SPLICE_REAL_DEVICES_ONLY. [control] */
    uint32_t (*GetDeviceCount)(SpliceVendorInstance *instance);

    /* Describes the device numbered `index`. [control] */
    SpliceStatus (*GetCapabilities)(SpliceVendorInstance *instance, uint32_t index,
                                    SpliceCapabilities *capabilities, SpliceError *error);

    /* Opens the device numbered `index`. A device may have several contexts. [control] */
    SpliceStatus (*DeviceContextCreate)(SpliceVendorInstance *instance, uint32_t index,
                                        SpliceVendorDevice **device, SpliceError *error);

    /* Frees a device context that has no executables or buffers. [control] */
    void (*DeviceContextDestroy)(SpliceVendorDevice *device);

    /* Checks and prepares an executable, and does all the work that its invocation contexts can
     * share. `source->lifetime` says how long the source's data stays valid. Bytecode is untrusted:
     * damage is SPLICE_CORRUPT, and a version or target that it cannot run is SPLICE_INCOMPATIBLE.
     * [control] */
    SpliceStatus (*ExecutableLoad)(SpliceVendorDevice *device, const SpliceExecutableSource *source,
                                   SpliceVendorExecutable **executable, SpliceError *error);

    /* Frees an executable that has no invocation contexts and is in no chain. [control] */
    void (*ExecutableUnload)(SpliceVendorExecutable *executable);

    /* The number of entry points: at least one. [control] */
    uint32_t (*GetEntryPointCount)(SpliceVendorExecutable *executable);

    /* Describes the entry point numbered `index`. [control] */
    void (*GetEntryPoint)(SpliceVendorExecutable *executable, uint32_t index,
                          SpliceEntryPoint *entry_point);

    /* Makes a set of bindings for one entry point, with nothing attached. [control] */
    SpliceStatus (*InvocationContextCreate)(SpliceVendorExecutable *executable,
                                            uint32_t entry_point,
                                            SpliceVendorInvocation **invocation,
                                            SpliceError *error);

    /* Waits for the context's submitted work and frees the context. The host has already unbound
     * every port. [control] */
    void (*InvocationContextDestroy)(SpliceVendorInvocation *invocation);

    /* Registers a buffer with the device. Map or pin it here, so that attaching is cheap. `buffer`
     * and its memory last until it is unregistered; `info` is only borrowed. A kind that the device
     * does not list is SPLICE_UNSUPPORTED. [control] */
    SpliceStatus (*RegisterTensorBuffer)(SpliceVendorDevice *device, SpliceBuffer *buffer,
                                         const SpliceBufferInfo *info,
                                         SpliceVendorBuffer **registered, SpliceError *error);

    /* Frees a registration that is bound to no port. Once this returns, the device no longer
     * touches the memory. [control] */
    void (*UnregisterTensorBuffer)(SpliceVendorDevice *device, SpliceVendorBuffer *registered);

    SpliceRequirementsFunction GetInputRequirements;
    SpliceAttachFunction AttachInput;
    SpliceDetachFunction DetachInput;

    SpliceRequirementsFunction GetOutputRequirements;
    SpliceAttachFunction AttachOutput;
    SpliceDetachFunction DetachOutput;

    /* Runs the entry point and returns when its outputs are complete. Every port is bound, no bound
     * buffer is locked, and none that is written overlaps another. [invocation] */
    SpliceStatus (*Invoke)(SpliceVendorInvocation *invocation, const SpliceInvokeOptions *options,
                           SpliceError *error);

    /* These three may be NULL if no entry point has scratch. */
    SpliceRequirementsFunction GetScratchRequirements;
    SpliceAttachFunction AttachScratch;
    SpliceDetachFunction DetachScratch;

    /* These four may be NULL if no entry point has state. */
    SpliceRequirementsFunction GetStateRequirements;
    SpliceAttachFunction AttachState;
    SpliceDetachFunction DetachState;

    /* Writes initial values to the state ports. Every port is bound. [invocation] */
    SpliceStatus (*ResetState)(SpliceVendorInvocation *invocation, SpliceError *error);
} SpliceDispatchInterface;

SPLICE_END_DECLS
#endif
