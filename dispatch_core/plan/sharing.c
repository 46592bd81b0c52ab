#include "plan/sharing.h"

#include "buffers/buffer.h"
#include "invocations/ports.h"

/* The position of `tensor` in `list`, or the list's length if it is not there. */
static uint32_t position_of(TensorList list, int32_t tensor) {
    uint32_t position = 0;
    while (position < list.count && list.items[position] != tensor) {
        position++;
    }
    return position;
}

static bool lists(TensorList list, int32_t tensor) {
    return position_of(list, tensor) < list.count;
}

/* The step that writes `output`, or the number of steps if none does. */
static uint32_t writer_of(const SplicePlan *plan, int32_t output) {
    uint32_t writer = 0;
    while (writer < plan->step_count && !lists(plan->steps[writer].ports[PORT_OUTPUT], output)) {
        writer++;
    }
    return writer;
}

const char *sharing_conflict(const SpliceSession *session, int32_t input, int32_t output,
                             SpliceBufferKind kind) {
    const SplicePlan *plan = session->plan;
    const uint32_t writer = writer_of(plan, output);
    if (writer == plan->step_count) {
        return "the output that shares its buffer is written before any partition runs";
    }
    const PlanStep *step = &plan->steps[writer];
    for (uint32_t i = step->first_unfinished; i < plan->step_count; i++) {
        if (i != writer && lists(plan->steps[i].ports[PORT_INPUT], input)) {
            return "a partition reads it after another has written the output that shares its "
                   "buffer";
        }
    }
    if (!lists(step->ports[PORT_INPUT], input)) {
        return NULL;
    }
    if (kind != SPLICE_BUFFER_HOST && !device_handles_kind(step->executable->device, kind)) {
        return "only host memory and a device's own are updated in place";
    }
    return SpliceDispatchCanUpdateInPlace(session->steps[writer].invocation,
                                          position_of(step->ports[PORT_INPUT], input),
                                          position_of(step->ports[PORT_OUTPUT], output))
               ? NULL
               : "the vendor cannot update it in place";
}

SpliceStatus sharing_clear(SpliceBuffer *buffer, SpliceError *error) {
    void *address;
    SPLICE_TRY(SpliceBufferLock(buffer, SPLICE_WRITE, 0, buffer->info.size, &address, error));
    memset(address, 0, (size_t)buffer->info.size);
    return SpliceBufferUnlock(buffer, error);
}

SpliceStatus SpliceSessionCreateCache(SpliceSession *session, uint32_t input, uint32_t output,
                                      SpliceBuffer **buffer, SpliceError *error) {
    REQUIRE(session && buffer, error);
    const SplicePlan *plan = session->plan;
    REQUIRE(input < plan->inputs.count && output < plan->outputs.count, error);
    const int32_t source = plan->inputs.items[input];
    const int32_t result = plan->outputs.items[output];
    const SpliceTensor *tensor = plan->tensors[source];
    REQUIRE(same_type_and_shape(tensor, plan->tensors[result]), error);
    *buffer = NULL;
    const uint32_t writer = writer_of(plan, result);
    if (writer == plan->step_count || !lists(plan->steps[writer].ports[PORT_INPUT], source)) {
        return SPLICE_OK;
    }
    SpliceDeviceContext *device = plan->steps[writer].executable->device;
    SpliceRequirements needs = {.struct_size = sizeof needs};
    SPLICE_TRY(port_requirements(session->steps[writer].invocation, PORT_INPUT,
                                 position_of(plan->steps[writer].ports[PORT_INPUT], source), &needs,
                                 error));
    const SpliceBufferKind kind = buffer_kind_to_create(device, &needs);
    if (!device_handles_kind(device, kind) || needs.layout != SPLICE_LAYOUT_DENSE || !needs.size ||
        sharing_conflict(session, source, result, kind)) {
        return SPLICE_OK;
    }
    SpliceBuffer *made;
    SPLICE_TRY(SpliceBufferCreate(device, &needs, tensor, &made, error));
    const SpliceStatus status = sharing_clear(made, error);
    if (status != SPLICE_OK) {
        SpliceBufferDestroy(made);
        return status;
    }
    *buffer = made;
    return SPLICE_OK;
}
