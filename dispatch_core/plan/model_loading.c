/* Loads a model, on the heap or in an arena, and measures that arena.
 *
 * Only a vendor knows what it allocates, so an arena is measured by loading into one.
 */
#include "plan/model.h"

/* Pages that are never touched cost nothing, so the first trial arena is large, to avoid a second
 * attempt. */
enum { TRIAL_BYTES = 4 << 20, TRIAL_BYTES_PER_PLAN_BYTE = 3 };

static void use_arena(SpliceModel *self, const Arena *arena, bool fills) {
    os_mutex_lock(&self->allocating);
    self->arena = arena ? *arena : self->arena;
    self->fills_arena = fills;
    os_mutex_unlock(&self->allocating);
}

void model_unload(SpliceModel *model) {
    for (uint32_t i = 0; i < model->entry_count; i++) {
        SplicePlanDestroy(model->plans[i]);
        model->plans[i] = NULL;
        SpliceSessionDestroy(model->entries[i].session);
        model->entries[i] = (ModelEntry){NULL, 0};
    }
    model_free_caches(model);
}

static SpliceStatus create_session(SpliceModel *self, uint32_t index, Arena *arena,
                                   SpliceError *error) {
    ModelEntry *entry = &self->entries[index];
    SpliceSessionOptions options = {.struct_size = sizeof options};
    if (self->caches) {
        SPLICE_TRY(model_bind_caches(self, self->plans[index], &options, error));
    }
    SPLICE_TRY(session_create(self->plans[index], &options, arena, &entry->session, error));
    SplicePlanDestroy(self->plans[index]); /* The session keeps it loaded. */
    self->plans[index] = NULL;
    return arena && arena->dry_run ? SPLICE_OK : SpliceSessionReset(entry->session, error);
}

/* Creates each entry's session, and records in `info` the arena bytes that each stage keeps. If
 * `arena` is NULL, the sessions are on the heap and those figures are zero. After a failure, the
 * caller unloads the model. */
static SpliceStatus build(SpliceModel *self, Arena *arena, SpliceArenaInfo *info,
                          SpliceError *error) {
    const Arena *used = &self->arena;
    for (uint32_t i = 0; i < self->entry_count; i++) {
        const SplicePlanSource source = model_source(self, i);
        SPLICE_TRY(plan_create(self->environment, &source, &self->plans[i], error));
    }
    info->graph_bytes = used->live;
    for (uint32_t i = 0; i < self->entry_count; i++) {
        SplicePlanSource source = model_source(self, i);
        source.siblings = self->plans;
        source.sibling_count = i;
        SPLICE_TRY(plan_load_steps(self->plans[i], &source, !arena, error));
    }
    info->vendor_bytes = used->live - info->graph_bytes;
    for (uint32_t i = 0; self->updates_in_place && i < self->entry_count; i++) {
        SPLICE_TRY(model_add_caches(self, self->plans[i], error));
    }
    for (uint32_t i = 0; i < self->entry_count; i++) {
        SPLICE_TRY(create_session(self, i, arena, error));
        info->activation_bytes += arena ? self->entries[i].session->info.arena_bytes : 0;
    }
    info->size = used->needed;
    info->session_bytes = used->live - info->graph_bytes - info->vendor_bytes;
    info->spare_bytes = info->size - info->activation_bytes - used->live;
    return SPLICE_OK;
}

/* An instance may keep what it allocated during a load, such as a cache, so the vendors are shut
 * down too. */
static void leave_arena(SpliceModel *self) {
    model_unload(self);
    model_stop_vendors(self);
    use_arena(self, &(Arena){.base = NULL}, false);
}

/* Loads the model in `arena`. It stays loaded only if this succeeds and `keep` is true. If the
 * arena was too small, `arena->needed` exceeds its size afterwards. */
static SpliceStatus load_in(SpliceModel *self, Arena *arena, bool keep, SpliceError *error) {
    SPLICE_TRY(model_start_vendors(self, error));
    SpliceArenaInfo info = {.struct_size = sizeof info};
    use_arena(self, arena, true);
    SpliceStatus status = build(self, &self->arena, &info, error);
    use_arena(self, NULL, false);
    arena->needed = self->arena.needed;
    if (arena->needed > arena->size && !arena->dry_run) {
        /* Report this even if a vendor tolerated the failed allocation, or reported another
         * error. */
        status = SPLICE_NO_MEMORY(error);
    }
    if (status == SPLICE_OK) {
        self->measured = info;
    }
    if (status != SPLICE_OK || !keep) {
        leave_arena(self);
    }
    return status;
}

static SpliceStatus measure_on_heap(SpliceModel *self, SpliceError *error) {
    const SpliceAllocator *heap = &self->allocator;
    uint64_t size = TRIAL_BYTES + TRIAL_BYTES_PER_PLAN_BYTE * self->image.size;
    while (!self->measured.size) {
        void *memory = heap->Allocate(heap->context, size, ARENA_GRAIN);
        if (!memory) {
            return SPLICE_FAIL(error, SPLICE_OUT_OF_MEMORY,
                               "no heap for a trial arena of %" PRIu64 " bytes", size);
        }
        Arena arena = arena_over(memory, size);
        const SpliceStatus status = load_in(self, &arena, false, error);
        heap->Free(heap->context, memory);
        if (arena.needed <= size) {
            return status;
        }
        size = arena.needed + arena.needed / 2 + TRIAL_BYTES;
    }
    return SPLICE_OK;
}

static SpliceStatus too_small(SpliceModel *self, void *memory, uint64_t size, uint64_t least,
                              SpliceError *error) {
#ifdef SPLICE_STATIC
    /* There is no heap, but an arena that holds everything except the activations is enough for a
     * dry run. */
    Arena arena = arena_over(memory, size);
    arena.dry_run = true;
    const SpliceStatus status = load_in(self, &arena, false, error);
#else
    (void)memory;
    const SpliceStatus status = measure_on_heap(self, error);
#endif
    if (status != SPLICE_OK && status != SPLICE_OUT_OF_MEMORY) {
        return status; /* A larger arena would not help. */
    }
    const uint64_t exact = self->measured.size;
    return SPLICE_FAIL(error, SPLICE_OUT_OF_MEMORY,
                       "the arena has %" PRIu64 " bytes, and the plan needs %s%" PRIu64, size,
                       exact ? "" : "at least ", exact ? exact : least);
}

static SpliceStatus check_unloaded(const SpliceModel *self, SpliceError *error) {
    return SpliceModelGetSession(self) || self->lent_plan
               ? SPLICE_FAIL(error, SPLICE_WRONG_STATE, "the model is already loaded")
               : SPLICE_OK;
}

SpliceStatus SpliceModelMeasure(SpliceModel *model, SpliceArenaInfo *info, SpliceError *error) {
    REQUIRE(model && info, error);
    if (!model->measured.size) {
        SPLICE_TRY(check_unloaded(model, error));
        SPLICE_TRY(measure_on_heap(model, error));
    }
    SPLICE_TRY(model_start_vendors(model, error));
    SpliceStructCopy(info, &model->measured);
    return SPLICE_OK;
}

SpliceStatus SpliceModelLoadPlan(SpliceModel *model, SplicePlan **plan, SpliceError *error) {
    REQUIRE(model && plan, error);
    if (!model->lent_plan) {
        SPLICE_TRY(check_unloaded(model, error));
    }
    SPLICE_TRY(model_start_vendors(model, error));
    const SplicePlanSource source = model_source(model, model->selected);
    SPLICE_TRY(SplicePlanLoad(model->environment, &source, plan, error));
    model->lent_plan = true;
    return SPLICE_OK;
}

static SpliceStatus load_on_heap(SpliceModel *self, SpliceError *error) {
    SPLICE_TRY(model_start_vendors(self, error));
    SpliceArenaInfo unused = {.struct_size = sizeof unused};
    const SpliceStatus status = build(self, NULL, &unused, error);
    if (status != SPLICE_OK) {
        model_unload(self);
    }
    return status;
}

SpliceStatus SpliceModelLoad(SpliceModel *model, void *arena, uint64_t size, SpliceError *error) {
    REQUIRE(model, error);
    SPLICE_TRY(check_unloaded(model, error));
    if (!arena) {
        return load_on_heap(model, error);
    }
    if ((uintptr_t)arena % ARENA_GRAIN != 0) {
        return SPLICE_FAIL(error, SPLICE_INVALID_ARGUMENT, "the arena is not aligned to %d bytes",
                           ARENA_GRAIN);
    }
    Arena given = arena_over(arena, size);
    const SpliceStatus status = load_in(model, &given, true, error);
    return given.needed > given.size ? too_small(model, arena, size, given.needed, error) : status;
}
