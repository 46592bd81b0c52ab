/* Buffers in host memory, behind descriptors and in device memory. */
#include "buffers/buffer.h"

#include "buffers/requirements.h"

bool device_handles_kind(const SpliceDeviceContext *device, SpliceBufferKind kind) {
    return device && is_device_kind(kind) && device->tables->handlers.Create &&
           capabilities_list(&device->capabilities, kind);
}

SpliceBufferKind buffer_kind_to_create(const SpliceDeviceContext *device,
                                       const SpliceRequirements *requirements) {
    for (uint32_t i = 0; i < requirements->kind_count; i++) {
        const SpliceBufferKind kind = requirements->kinds[i];
        const bool ours = kind == SPLICE_BUFFER_HOST || kind == SPLICE_BUFFER_SHARED_MEMORY;
        if (ours ? requirements->flags == 0 : device_handles_kind(device, kind)) {
            return kind;
        }
    }
    return 0;
}

static SpliceBuffer *new_buffer(SpliceEnvironment *environment, const SpliceBufferInfo *info) {
    SpliceBuffer *self = core_allocate(environment, sizeof *self);
    if (self) {
        retain(&environment->references);
        self->environment = environment;
        self->info = *info;
    }
    return self;
}

/* Returns `self` in `buffer` if `status` is SPLICE_OK, and otherwise destroys it. */
static SpliceStatus finish(SpliceBuffer *self, SpliceDeviceContext *owner, SpliceStatus status,
                           SpliceBuffer **buffer) {
    if (status != SPLICE_OK) {
        SpliceBufferDestroy(self);
        return status;
    }
    if (is_device_kind(self->info.kind)) {
        retain(&owner->references);
        self->device = owner;
    }
    *buffer = self;
    return SPLICE_OK;
}

static SpliceStatus allocate_on_host(SpliceBuffer *self, const SpliceRequirements *requirements,
                                     SpliceError *error) {
    const SpliceAllocator *allocator = &self->environment->allocator;
    const uint64_t size = requirements->size;
    self->allocation =
        allocator->Allocate(allocator->context, size ? size : 1, requirements->alignment);
    if (!self->allocation) {
        return SPLICE_FAIL(error, SPLICE_OUT_OF_MEMORY,
                           "no host memory for a buffer of %" PRIu64 " bytes", size);
    }
    self->info.handle = (uintptr_t)self->allocation;
    self->info.size = size;
    return SPLICE_OK;
}

/* Takes ownership of `descriptor`, even on failure. */
static SpliceStatus map(SpliceBuffer *self, int32_t descriptor, SpliceError *error) {
    SpliceBufferInfo *info = &self->info;
    const SpliceStatus status = os_map(descriptor, info->offset, info->size,
                                       info->access & SPLICE_WRITE, &self->mapping, error);
    if (status != SPLICE_OK) {
        os_close(descriptor);
    }
    info->handle = (uint64_t)descriptor;
    return status;
}

static SpliceStatus allocate_shared(SpliceBuffer *self, uint64_t size, SpliceError *error) {
    int32_t descriptor;
    SPLICE_TRY(os_shared_memory_create(size, &descriptor, error));
    self->info.size = size;
    return map(self, descriptor, error);
}

/* A dma-buf that was imported as shared memory would never be synchronised, so this asks the kernel
 * which kind it is. */
static SpliceStatus import_descriptor(SpliceBuffer *self, SpliceError *error) {
    int32_t descriptor = self->info.handle > INT32_MAX ? -1 : (int32_t)self->info.handle;
    SPLICE_TRY(os_duplicate(descriptor, &descriptor, error));
    if (os_is_dma_buf(descriptor)) {
        self->info.kind = SPLICE_BUFFER_DMA_BUF;
    } else if (self->info.kind == SPLICE_BUFFER_DMA_BUF) {
        os_close(descriptor);
        return SPLICE_FAIL(error, SPLICE_INVALID_ARGUMENT,
                           "the descriptor is not a dma-buf; import it as shared memory");
    }
    return map(self, descriptor, error);
}

SpliceStatus SpliceBufferCreate(SpliceDeviceContext *device, const SpliceRequirements *requirements,
                                const SpliceTensor *tensor, SpliceBuffer **buffer,
                                SpliceError *error) {
    REQUIRE(device && requirements && buffer, error);
    SpliceRequirements needs;
    SPLICE_TRY(requirements_accept(&needs, requirements, error));
    const SpliceBufferKind kind = buffer_kind_to_create(device, &needs);
    if (!kind) {
        return SPLICE_FAIL(error, SPLICE_UNSUPPORTED,
                           "neither Splice nor %s can create a buffer of the required kinds",
                           device->tables->root.id);
    }
    const SpliceBufferInfo info = {
        .struct_size = sizeof info, .kind = kind, .access = SPLICE_READ_WRITE};
    SpliceBuffer *self = new_buffer(device->environment, &info);
    if (!self) {
        return SPLICE_NO_MEMORY(error);
    }
    SpliceStatus status;
    if (info.kind == SPLICE_BUFFER_HOST) {
        status = allocate_on_host(self, &needs, error);
    } else if (info.kind == SPLICE_BUFFER_SHARED_MEMORY) {
        dispatch_tie_to_process(device->dispatch, "the parent would share its buffers");
        status = allocate_shared(self, needs.size, error);
    } else {
        CONTROL_CALL(status, device->dispatch, "creating a buffer",
                     device->tables->handlers.Create(device->device, &needs, tensor, &self->info,
                                                     &self->memory, &said),
                     error);
    }
    if (status == SPLICE_OK && self->info.must_understand) {
        CONTROL(device->dispatch, device->tables->handlers.Destroy(self->memory));
        status = SPLICE_FAIL(error, SPLICE_UNSUPPORTED,
                             "%s made a buffer that needs a newer Splice", device->tables->root.id);
    }
    return finish(self, device, status, buffer);
}

SpliceStatus SpliceBufferImport(SpliceEnvironment *environment, SpliceDeviceContext *device,
                                const SpliceBufferInfo *info, SpliceBuffer **buffer,
                                SpliceError *error) {
    REQUIRE(environment && info && buffer, error);
    SpliceBufferInfo full;
    SPLICE_TRY(core_accept(&full, sizeof full, info, 0, "SpliceBufferInfo", error));
    REQUIRE(full.access >= SPLICE_READ && full.access <= SPLICE_READ_WRITE, error);
    REQUIRE(full.size <= UINT64_MAX - full.offset, error);
    const bool on_device =
        device_handles_kind(device, full.kind) && device->tables->handlers.Import;
    const bool is_descriptor =
        full.kind == SPLICE_BUFFER_SHARED_MEMORY || full.kind == SPLICE_BUFFER_DMA_BUF;
    if (!on_device && !is_descriptor && full.kind != SPLICE_BUFFER_HOST) {
        return SPLICE_FAIL(error, SPLICE_UNSUPPORTED, "cannot import a buffer of kind 0x%" PRIx32,
                           full.kind);
    }
    REQUIRE(on_device || is_descriptor || full.handle != 0, error);

    SpliceBuffer *self = new_buffer(environment, &full);
    if (!self) {
        return SPLICE_NO_MEMORY(error);
    }
    SpliceStatus status = is_descriptor ? import_descriptor(self, error) : SPLICE_OK;
    if (on_device) {
        CONTROL_CALL(status, device->dispatch, "importing a buffer",
                     device->tables->handlers.Import(device->device, &full, &self->memory, &said),
                     error);
    }
    return finish(self, device, status, buffer);
}

SpliceStatus buffer_wrap(SpliceEnvironment *environment, const void *address, uint64_t size,
                         SpliceAccess access, SpliceBuffer **buffer, SpliceError *error) {
    const SpliceBufferInfo info = {.struct_size = sizeof info,
                                   .kind = SPLICE_BUFFER_HOST,
                                   .access = access,
                                   .handle = (uintptr_t)address,
                                   .size = size};
    return SpliceBufferImport(environment, NULL, &info, buffer, error);
}

void SpliceBufferDestroy(SpliceBuffer *buffer) {
    if (!buffer || !release(&buffer->references)) {
        return;
    }
    SpliceEnvironment *environment = buffer->environment;
    SpliceDeviceContext *device = buffer->device;
    if (device) {
        if (buffer->locked) {
            (void)SpliceBufferUnlock(buffer, NULL);
        }
        CONTROL(device->dispatch, device->tables->handlers.Destroy(buffer->memory));
        SpliceDispatchDeviceContextDestroy(device);
    }
    if (buffer->mapping.address) {
        os_unmap(&buffer->mapping);
        os_close((int32_t)buffer->info.handle);
    }
    core_free(environment, buffer->allocation);
    core_free(environment, buffer);
    SpliceEnvironmentDestroy(environment);
}

void SpliceBufferGetInfo(const SpliceBuffer *buffer, SpliceBufferInfo *info) {
    SpliceStructCopy(info, &buffer->info);
}

static SpliceStatus lock_dma_buf(SpliceBuffer *self, SpliceAccess mode, SpliceError *error) {
    SPLICE_TRY(os_dma_buf_sync((int32_t)self->info.handle, mode, false, error));
    if (atomic_fetch_add(&self->lock_count, 1) == 0) {
        atomic_store(&self->lock_modes, mode);
    } else {
        atomic_fetch_or(&self->lock_modes, mode);
    }
    return SPLICE_OK;
}

static SpliceStatus unlock_dma_buf(SpliceBuffer *self, SpliceError *error) {
    if (atomic_load(&self->lock_count) == 0) {
        return SPLICE_FAIL(error, SPLICE_WRONG_STATE, "the buffer is not locked");
    }
    const SpliceAccess modes = atomic_load(&self->lock_modes);
    atomic_fetch_sub(&self->lock_count, 1);
    return os_dma_buf_sync((int32_t)self->info.handle, modes ? modes : SPLICE_READ, true, error);
}

SpliceStatus SpliceBufferLock(SpliceBuffer *buffer, SpliceAccess mode, uint64_t offset,
                              uint64_t size, void **address, SpliceError *error) {
    REQUIRE(buffer && address && mode >= SPLICE_READ && mode <= SPLICE_READ_WRITE, error);
    const SpliceBufferInfo *info = &buffer->info;
    if (mode & ~info->access) {
        return SPLICE_FAIL(error, SPLICE_INVALID_ARGUMENT, "the buffer is %s",
                           info->access == SPLICE_READ ? "read-only" : "write-only");
    }
    if (offset > info->size || size > info->size - offset) {
        return SPLICE_FAIL(error, SPLICE_INVALID_ARGUMENT,
                           "cannot lock %" PRIu64 " bytes at offset %" PRIu64
                           " of a buffer of %" PRIu64,
                           size, offset, info->size);
    }
    const SpliceDeviceContext *device = buffer->device;
    if (info->kind == SPLICE_BUFFER_DMA_BUF) {
        SPLICE_TRY(lock_dma_buf(buffer, mode, error));
    }
    if (!device) {
        *address = buffer->mapping.address
                       ? buffer->mapping.address + offset
                       : (void *)(uintptr_t)(info->handle + info->offset + offset);
        return SPLICE_OK;
    }
    if (buffer->locked) {
        return SPLICE_FAIL(error, SPLICE_WRONG_STATE, "the buffer is already locked");
    }
    SpliceStatus status;
    VENDOR_CALL(status, device->dispatch, "Lock",
                device->tables->handlers.Lock(buffer->memory, mode, offset, size, address, &said),
                error);
    buffer->locked = status == SPLICE_OK;
    return status;
}

SpliceStatus SpliceBufferUnlock(SpliceBuffer *buffer, SpliceError *error) {
    REQUIRE(buffer, error);
    const SpliceDeviceContext *device = buffer->device;
    if (!device) {
        return buffer->info.kind == SPLICE_BUFFER_DMA_BUF ? unlock_dma_buf(buffer, error)
                                                          : SPLICE_OK;
    }
    if (!buffer->locked) {
        return SPLICE_FAIL(error, SPLICE_WRONG_STATE, "the buffer is not locked");
    }
    buffer->locked = false;
    SpliceStatus status;
    VENDOR_CALL(status, device->dispatch, "Unlock",
                device->tables->handlers.Unlock(buffer->memory, &said), error);
    return status;
}
