/* Opening and closing a model, and using one that is loaded. */
#include "plan/model.h"

#include "plan/image.h"

static void *route_allocate(void *context, uint64_t size, uint64_t alignment) {
    SpliceModel *self = context;
    os_mutex_lock(&self->allocating);
    const bool in_arena = self->fills_arena;
    void *memory = in_arena ? arena_allocate(&self->arena, size, alignment) : NULL;
    os_mutex_unlock(&self->allocating);
    return in_arena ? memory : self->allocator.Allocate(self->allocator.context, size, alignment);
}

static void route_free(void *context, void *memory) {
    SpliceModel *self = context;
    os_mutex_lock(&self->allocating);
    const bool in_arena = arena_holds(&self->arena, memory);
    if (in_arena) {
        arena_free(&self->arena, memory);
    }
    os_mutex_unlock(&self->allocating);
    if (memory && !in_arena) {
        self->allocator.Free(self->allocator.context, memory);
    }
}

/* In a forked child, the thread that held the mutex may be gone. */
static void renew_mutex(void *context) { os_mutex_create(&((SpliceModel *)context)->allocating); }

static SpliceStatus read_image(SpliceModel *self, const SpliceModelOptions *options,
                               SpliceError *error) {
    const void *data = options->data;
    uint64_t size = options->size;
    if (options->path) {
        SPLICE_TRY(image_read_file(options->path, &self->mapping, &size, error));
        data = self->mapping.address;
    }
    self->image.struct_size = sizeof self->image;
    SPLICE_TRY(SpliceImageRead(data, size, &self->image, error));
    self->entries = SplicePoolAllocate(&self->pool, self->image.plan_count, sizeof *self->entries);
    self->plans = (SplicePlan **)SplicePoolAllocate(&self->pool, self->image.plan_count,
                                                    sizeof(SplicePlan *));
    if (!self->entries || !self->plans) {
        return SPLICE_NO_MEMORY(error);
    }
    self->entry_count = (uint32_t)self->image.plan_count;
    return SPLICE_OK;
}

static SpliceStatus open_model(SpliceModel *self, const SpliceModelOptions *options,
                               SpliceEnvironmentOptions services, SpliceError *error) {
    SPLICE_TRY(read_image(self, options, error));
    const SpliceAllocator router = {sizeof router, self, route_allocate, route_free};
    services.allocator = &router;
    SPLICE_TRY(SpliceEnvironmentCreate(&services, &self->environment, error));
    self->cache_pool.allocator = &self->environment->allocator;
    SPLICE_TRY(model_find_vendors(self, options, error));
    return model_start_vendors(self, error);
}

SpliceStatus SpliceModelOpen(const SpliceModelOptions *options, SpliceModel **model,
                             SpliceError *error) {
    REQUIRE(options && model, error);
    SpliceModelOptions full;
    SpliceEnvironmentOptions services;
    SPLICE_TRY(core_accept(&full, sizeof full, options,
                           SPLICE_UPDATE_IN_PLACE | SPLICE_CACHE_ON_DEVICE, "SpliceModelOptions",
                           error));
    SPLICE_TRY(core_accept(&services, sizeof services, full.environment, 0,
                           "SpliceEnvironmentOptions", error));
    if (!full.path == !full.data) {
        return SPLICE_FAIL(error, SPLICE_INVALID_ARGUMENT, "give either a path or data");
    }
    SpliceAllocator allocator = {.struct_size = sizeof allocator};
    SpliceStructCopy(&allocator, services.allocator ? services.allocator : os_heap());
    REQUIRE(allocator.Allocate && allocator.Free, error);

    SpliceModel *self = allocator.Allocate(allocator.context, sizeof *self, 8);
    if (!self) {
        return SPLICE_NO_MEMORY(error);
    }
    *self = (SpliceModel){.pool = {&self->allocator, NULL},
                          .allocator = allocator,
                          .updates_in_place = full.must_understand & SPLICE_UPDATE_IN_PLACE,
                          .caches_on_device = full.must_understand & SPLICE_CACHE_ON_DEVICE};
    os_mutex_create(&self->allocating);
    os_fork_hook_add(&self->fork_hook, renew_mutex, self);
    const SpliceStatus status = open_model(self, &full, services, error);
    if (status != SPLICE_OK) {
        if (full.path) {
            SpliceErrorPrefix(error, "%s", full.path);
        }
        SpliceModelClose(self);
        return status;
    }
    *model = self;
    return SPLICE_OK;
}

void SpliceModelClose(SpliceModel *model) {
    if (!model) {
        return;
    }
    model_unload(model);
    model_stop_vendors(model);
    SpliceEnvironmentDestroy(model->environment);
    os_unmap(&model->mapping);
    os_fork_hook_remove(&model->fork_hook);
    os_mutex_destroy(&model->allocating);
    SplicePoolFree(model->pool);
    model->allocator.Free(model->allocator.context, model);
}

/* A session's own inputs and outputs are plain host memory, but for a cache on a device. */
static void *end_of(const SpliceBuffer *buffer, const SpliceTensor *description,
                    const SpliceTensor **tensor) {
    if (tensor) {
        *tensor = description;
    }
    return buffer && !buffer->device ? (void *)(uintptr_t)buffer->info.handle : NULL;
}

static const SplicePlan *plan_of(const SpliceModel *model) {
    const SpliceSession *session = SpliceModelGetSession(model);
    return session ? session->plan : NULL;
}

void *SpliceModelGetInput(const SpliceModel *model, uint32_t index, const SpliceTensor **tensor) {
    return end_of(SpliceSessionGetInput(SpliceModelGetSession(model), index),
                  SplicePlanGetInput(plan_of(model), index), tensor);
}

const void *SpliceModelGetOutput(const SpliceModel *model, uint32_t index,
                                 const SpliceTensor **tensor) {
    return end_of(SpliceSessionGetOutput(SpliceModelGetSession(model), index),
                  SplicePlanGetOutput(plan_of(model), index), tensor);
}

SpliceEnvironment *SpliceModelGetEnvironment(const SpliceModel *model) {
    return model ? model->environment : NULL;
}
