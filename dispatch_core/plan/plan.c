/* Loads a plan's executables on their devices. */
#include "plan/plan.h"

/* The context of the step's device among the first `count` steps of a plan, or NULL. */
static SpliceDeviceContext *find_device(const SplicePlan *plan, uint32_t count,
                                        const SpliceDispatch *vendor, const PlanStep *step) {
    while (count-- > 0) {
        SpliceDeviceContext *device = plan->steps[count].executable->device;
        if (device->dispatch == vendor && plan->steps[count].device_index == step->device_index) {
            return device;
        }
    }
    return NULL;
}

static SpliceDispatch *find_vendor(const SplicePlanSource *source, const PlanStep *step) {
    for (uint64_t i = 0; i < source->vendor_count; i++) {
        SpliceDispatch *vendor = source->vendors[i];
        if (vendor && strcmp(vendor->library->id, step->vendor) == 0) {
            return vendor;
        }
    }
    return NULL;
}

/* Steps on one device share a context, so that they can share its buffers. */
static SpliceStatus open_device(const SplicePlan *plan, const SplicePlanSource *source,
                                const PlanStep *step, SpliceDeviceContext **device,
                                SpliceError *error) {
    SpliceDispatch *vendor = find_vendor(source, step);
    if (!vendor) {
        return SPLICE_FAIL(error, SPLICE_NOT_FOUND, "it needs an instance of the vendor '%s'",
                           step->vendor);
    }
    *device = find_device(plan, (uint32_t)(step - plan->steps), vendor, step);
    for (uint64_t i = 0; !*device && i < source->sibling_count; i++) {
        const SplicePlan *sibling = source->siblings[i];
        *device = sibling ? find_device(sibling, sibling->step_count, vendor, step) : NULL;
    }
    if (*device) {
        retain(&(*device)->references);
        return SPLICE_OK;
    }
    return SpliceDispatchDeviceContextCreate(vendor, step->device_index, device, error);
}

static SpliceStatus load_step(const SplicePlan *plan, const SplicePlanSource *source,
                              PlanStep *step, SpliceError *error) {
    SpliceDeviceContext *device;
    SPLICE_TRY(open_device(plan, source, step, &device, error));
    const SpliceStatus status =
        SpliceDispatchExecutableLoad(device, &step->source, &step->executable, error);
    SpliceDispatchDeviceContextDestroy(device);
    return status == SPLICE_OK ? plan_check_ports(step, error) : status;
}

SpliceStatus plan_check_ports(const PlanStep *step, SpliceError *error) {
    SpliceEntryPoint entry = {.struct_size = sizeof entry};
    SPLICE_TRY(SpliceDispatchGetEntryPoint(step->executable, 0, &entry, error));
    if (entry.input_count != step->ports[PORT_INPUT].count ||
        entry.output_count != step->ports[PORT_OUTPUT].count ||
        entry.state_count != step->ports[PORT_STATE].count) {
        return SPLICE_FAIL(error, SPLICE_CORRUPT,
                           "its executable has other ports than the plan says");
    }
    return SPLICE_OK;
}

SpliceStatus plan_load_steps(SplicePlan *plan, const SplicePlanSource *source, bool may_overlap,
                             SpliceError *error) {
    for (uint32_t i = 0; i < plan->step_count; i++) {
        plan->steps[i].number = i;
        const SpliceStatus status = load_step(plan, source, &plan->steps[i], error);
        if (status != SPLICE_OK) {
            SpliceErrorPrefix(error, "partition %" PRIu32, i);
            return status;
        }
    }
    SplicePool pool = {plan->pool.allocator, NULL};
    SpliceStatus status = plan_chain(plan, &pool, error);
    status = status == SPLICE_OK ? plan_order(plan, may_overlap, &pool, error) : status;
    SplicePoolFree(pool);
    return status;
}

SpliceStatus plan_create(SpliceEnvironment *environment, const SplicePlanSource *source,
                         SplicePlan **plan, SpliceError *error) {
    SplicePool pool = {&environment->allocator, NULL};
    SplicePlan *self = SplicePoolAllocate(&pool, 1, sizeof *self);
    if (!self) {
        return SPLICE_NO_MEMORY(error);
    }
    retain(&environment->references);
    self->environment = environment;
    self->pool = pool;
    const SpliceStatus status = plan_read(self, source, error);
    if (status != SPLICE_OK) {
        SplicePlanDestroy(self);
        return status;
    }
    *plan = self;
    return SPLICE_OK;
}

SpliceStatus SplicePlanLoad(SpliceEnvironment *environment, const SplicePlanSource *source,
                            SplicePlan **plan, SpliceError *error) {
    REQUIRE(environment && source && plan, error);
    SplicePlanSource full;
    SPLICE_TRY(core_accept(&full, sizeof full, source, 0, "SplicePlanSource", error));
    REQUIRE(full.data && (full.vendors || full.vendor_count == 0), error);
    REQUIRE(full.siblings || full.sibling_count == 0, error);

    SplicePlan *self;
    SPLICE_TRY(plan_create(environment, &full, &self, error));
    const SpliceStatus status = plan_load_steps(self, &full, true, error);
    if (status != SPLICE_OK) {
        SplicePlanDestroy(self);
        return status;
    }
    *plan = self;
    return SPLICE_OK;
}

void SplicePlanDestroy(SplicePlan *plan) {
    if (!plan || !release(&plan->references)) {
        return;
    }
    for (uint32_t i = 0; i < plan->step_count; i++) {
        SpliceDispatchExecutableUnload(plan->steps[i].executable);
    }
    SpliceEnvironment *environment = plan->environment;
    SplicePoolFree(plan->pool);
    SpliceEnvironmentDestroy(environment);
}

const SpliceTensor *SplicePlanGetInput(const SplicePlan *plan, uint32_t index) {
    return plan && index < plan->inputs.count ? plan->ports[index].tensor : NULL;
}

const SpliceTensor *SplicePlanGetOutput(const SplicePlan *plan, uint32_t index) {
    return plan && index < plan->outputs.count ? plan->ports[plan->inputs.count + index].tensor
                                               : NULL;
}
