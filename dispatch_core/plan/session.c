/* Creating, resetting and destroying sessions. run.c runs them. */
#include "plan/session.h"

/* A chain shares its parts' weights, but has no invocation contexts of theirs. */
static uint64_t bytes_held(SpliceExecutable *executable, bool has_context) {
    SpliceEntryPoint entry = {.struct_size = sizeof entry};
    (void)SpliceDispatchGetEntryPoint(executable, 0, &entry, NULL);
    uint64_t total = entry.executable_bytes + (has_context ? entry.context_bytes : 0);
    for (uint32_t i = 0; i < executable->part_count; i++) {
        total += bytes_held(executable->parts[i], false);
    }
    return total;
}

static SpliceStatus build(SpliceSession *self, const SpliceSessionOptions *options,
                          SpliceError *error) {
    const SplicePlan *plan = self->plan;
    const uint64_t end_count = (uint64_t)plan->inputs.count + plan->outputs.count;
    self->steps = SplicePoolAllocate(&self->pool, plan->step_count, sizeof *self->steps);
    self->io_buffers =
        (SpliceBuffer **)SplicePoolAllocate(&self->pool, end_count, sizeof(SpliceBuffer *));
    self->watches = SplicePoolAllocate(&self->pool, plan->step_count, sizeof *self->watches);
    if (!self->steps || !self->io_buffers || !self->watches) {
        return SPLICE_NO_MEMORY(error);
    }
    for (uint32_t i = 0; i < plan->step_count; i++) {
        const PlanStep *planned = &plan->steps[i];
        self->info.state_count += planned->ports[PORT_STATE].count;
        self->info.chained_steps += planned->executable->part_count;
        self->info.vendor_bytes += bytes_held(planned->executable, true);
        self->steps[i].session = self;
        self->steps[i].events = (SpliceEvent **)SplicePoolAllocate(
            &self->pool, planned->ports[PORT_OUTPUT].count, sizeof(SpliceEvent *));
        if (!self->steps[i].events) {
            return SPLICE_NO_MEMORY(error);
        }
        SPLICE_TRY(SpliceDispatchInvocationContextCreate(plan->steps[i].executable, NULL,
                                                         &self->steps[i].invocation, error));
    }
    return session_lay_out(self, options, error);
}

SpliceStatus session_create(SplicePlan *plan, const SpliceSessionOptions *options, Arena *arena,
                            SpliceSession **session, SpliceError *error) {
    SpliceSessionOptions settings;
    SPLICE_TRY(core_accept(&settings, sizeof settings, options, 0, "SpliceSessionOptions", error));
    SplicePool pool = {&plan->environment->allocator, NULL};
    SpliceSession *self = SplicePoolAllocate(&pool, 1, sizeof *self);
    if (!self) {
        return SPLICE_NO_MEMORY(error);
    }
    retain(&plan->references);
    self->plan = plan;
    self->pool = pool;
    self->arena = arena;
    self->info.struct_size = sizeof self->info;
    const SpliceStatus status = build(self, &settings, error);
    if (status != SPLICE_OK) {
        SpliceSessionDestroy(self);
        return status;
    }
    *session = self;
    return SPLICE_OK;
}

SpliceStatus SpliceSessionCreate(SplicePlan *plan, const SpliceSessionOptions *options,
                                 SpliceSession **session, SpliceError *error) {
    REQUIRE(plan && session, error);
    SpliceSession *self;
    SPLICE_TRY(session_create(plan, options, NULL, &self, error));
    const SpliceStatus status = SpliceSessionReset(self, error);
    if (status != SPLICE_OK) {
        SpliceSessionDestroy(self);
        return status;
    }
    *session = self;
    return SPLICE_OK;
}

void SpliceSessionDestroy(SpliceSession *session) {
    if (!session) {
        return;
    }
    SplicePlan *plan = session->plan;
    for (uint32_t i = 0; session->steps && i < plan->step_count; i++) {
        SpliceDispatchInvocationContextDestroy(session->steps[i].invocation);
    }
    for (uint32_t i = 0; session->io_buffers && i < plan->inputs.count + plan->outputs.count; i++) {
        SpliceBufferDestroy(session->io_buffers[i]);
    }
    for (uint32_t i = 0; i < session->info.copy_count; i++) {
        SpliceBufferDestroy(session->copies[i].from.buffer);
        SpliceBufferDestroy(session->copies[i].to.buffer);
    }
    core_free(plan->environment, session->arena ? NULL : session->activations);
    SplicePoolFree(session->pool);
    SplicePlanDestroy(plan);
}

SpliceBuffer *SpliceSessionGetInput(const SpliceSession *session, uint32_t index) {
    return session && index < session->plan->inputs.count ? session->io_buffers[index] : NULL;
}

SpliceBuffer *SpliceSessionGetOutput(const SpliceSession *session, uint32_t index) {
    if (!session || index >= session->plan->outputs.count) {
        return NULL;
    }
    return session->io_buffers[session->plan->inputs.count + index];
}

SpliceStatus SpliceSessionReset(SpliceSession *session, SpliceError *error) {
    REQUIRE(session, error);
    for (uint32_t i = 0; i < session->plan->step_count; i++) {
        SPLICE_TRY(SpliceDispatchResetState(session->steps[i].invocation, error));
    }
    return SPLICE_OK;
}

void SpliceSessionGetInfo(const SpliceSession *session, SpliceSessionInfo *info) {
    SpliceStructCopy(info, &session->info);
}

SpliceStatus SpliceSessionGetCopy(const SpliceSession *session, uint32_t index,
                                  SpliceCopyInfo *copy, SpliceError *error) {
    REQUIRE(session && copy && index < session->info.copy_count, error);
    SpliceStructCopy(copy, &session->copies[index].info);
    return SPLICE_OK;
}

SpliceStatus SpliceSessionGetMetrics(SpliceSession *session, uint32_t step,
                                     SpliceMetricFunction receive, void *context,
                                     SpliceError *error) {
    REQUIRE(session && receive && step < session->plan->partition_count, error);
    for (uint32_t i = 0; i < session->plan->step_count; i++) {
        if (session->plan->steps[i].number == step) {
            const SpliceStatus status =
                SpliceDispatchGetMetrics(session->steps[i].invocation, receive, context, error);
            return status == SPLICE_UNSUPPORTED ? SPLICE_OK : status;
        }
    }
    return SPLICE_OK;
}

static void forward_span(void *context, const SpliceSpan *span) {
    const SessionStep *step = context;
    const SpliceSession *session = step->session;
    session->profiler(session->profiler_context, session->plan->steps[step - session->steps].number,
                      span);
}

void SpliceSessionSetProfiler(SpliceSession *session, SpliceStepSpanFunction receive,
                              void *context) {
    session->profiler = receive;
    session->profiler_context = context;
    for (uint32_t i = 0; i < session->plan->step_count; i++) {
        SessionStep *step = &session->steps[i];
        /* A chain has no single graph for its spans to index. */
        step->reports_spans =
            !step->invocation->executable->part_count &&
            SpliceDispatchSetProfiler(step->invocation, receive ? forward_span : NULL, step,
                                      NULL) == SPLICE_OK;
    }
}
