/* With SPLICE_UPDATE_IN_PLACE: one buffer for each name that is both an input and an output. */
#include "buffers/buffer.h"
#include "plan/model.h"

enum { CACHE_ALIGNMENT = 64 };

static ModelCache *find_cache(const SpliceModel *model, const PlanPort *port) {
    ModelCache *cache = model->caches;
    while (cache && !(strcmp(cache->name, port->signature_name) == 0 &&
                      same_type_and_shape(cache->tensor, port->tensor))) {
        cache = cache->next;
    }
    return cache;
}

/* The output that updates input `index`, or the number of outputs if none does. */
static uint32_t find_update(const SplicePlan *plan, uint32_t index) {
    const PlanPort *input = &plan->ports[index];
    for (uint32_t i = 0; *input->signature_name && i < plan->outputs.count; i++) {
        const PlanPort *output = &plan->ports[plan->inputs.count + i];
        if (strcmp(output->signature_name, input->signature_name) == 0 &&
            same_type_and_shape(output->tensor, input->tensor)) {
            return i;
        }
    }
    return plan->outputs.count;
}

/* `probe` is a session that may put the cache on a device, or NULL. */
static SpliceStatus add_cache(SpliceModel *model, const SplicePlan *plan, SpliceSession *probe,
                              uint32_t input, SpliceError *error) {
    const PlanPort *port = &plan->ports[input];
    const uint32_t output = find_update(plan, input);
    if (output == plan->outputs.count || find_cache(model, port)) {
        return SPLICE_OK;
    }
    ModelCache *cache = SplicePoolAllocate(&model->cache_pool, 1, sizeof *cache);
    if (!cache) {
        return SPLICE_NO_MEMORY(error);
    }
    *cache = (ModelCache){port->signature_name, port->tensor, NULL, model->caches};
    model->caches = cache;
    if (probe) {
        SPLICE_TRY(SpliceSessionCreateCache(probe, input, output, &cache->buffer, error));
    }
    if (cache->buffer) {
        return SPLICE_OK;
    }
    const uint64_t size = SpliceTensorBytes(port->tensor);
    void *memory = SplicePoolAllocateAligned(&model->cache_pool, size, 1, CACHE_ALIGNMENT);
    return memory ? buffer_wrap(model->environment, memory, size, SPLICE_READ_WRITE, &cache->buffer,
                                error)
                  : SPLICE_NO_MEMORY(error);
}

static bool has_device_memory(const SplicePlan *plan) {
    bool has = false;
    for (uint32_t i = 0; i < plan->step_count; i++) {
        has |= plan->steps[i].executable->device->tables->handlers.Create != NULL;
    }
    return has;
}

SpliceStatus model_add_caches(SpliceModel *model, SplicePlan *plan, SpliceError *error) {
    SpliceSession *probe = NULL;
    if (model->caches_on_device && has_device_memory(plan)) {
        SPLICE_TRY(session_create(plan, NULL, NULL, &probe, error));
    }
    SpliceStatus status = SPLICE_OK;
    for (uint32_t i = 0; status == SPLICE_OK && i < plan->inputs.count; i++) {
        status = add_cache(model, plan, probe, i, error);
    }
    SpliceSessionDestroy(probe);
    return status;
}

SpliceStatus model_bind_caches(SpliceModel *model, const SplicePlan *plan,
                               SpliceSessionOptions *options, SpliceError *error) {
    const uint64_t count = (uint64_t)plan->inputs.count + plan->outputs.count;
    SpliceBuffer **buffers =
        (SpliceBuffer **)SplicePoolAllocate(&model->cache_pool, count, sizeof(SpliceBuffer *));
    if (!buffers) {
        return SPLICE_NO_MEMORY(error);
    }
    for (uint64_t i = 0; i < count; i++) {
        const ModelCache *cache = find_cache(model, &plan->ports[i]);
        buffers[i] = cache ? cache->buffer : NULL;
    }
    options->inputs = buffers;
    options->outputs = buffers + plan->inputs.count;
    return SPLICE_OK;
}

void model_free_caches(SpliceModel *model) {
    for (; model->caches; model->caches = model->caches->next) {
        SpliceBufferDestroy(model->caches->buffer);
    }
    SplicePoolFree(model->cache_pool);
    model->cache_pool = (SplicePool){model->cache_pool.allocator, NULL};
}
