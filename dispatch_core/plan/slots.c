#include "plan/slots.h"

#include "buffers/buffer.h"
#include "buffers/requirements.h"
#include "invocations/ports.h"
#include "plan/sharing.h"

enum { END_ALIGNMENT = 64 };

typedef struct Assignment {
    const SpliceSession *session;
    const SplicePlan *plan;
    Slots *slots;
    Slot **of_tensor; /* Each tensor's list of slots. Its home slot, once known, is the head. */
} Assignment;

static Slot *new_slot(const Assignment *self, const SpliceRequirements *needs,
                      SpliceDeviceContext *device, int32_t step) {
    Slot *slot = &self->slots->all[self->slots->count++];
    *slot = (Slot){
        .needs = *needs, .device = device, .writer = step, .reader = SPLICE_NO_STEP, .last = step};
    return slot;
}

static Slot *new_tensor_slot(const Assignment *self, int32_t tensor,
                             const SpliceRequirements *needs, SpliceDeviceContext *device,
                             int32_t step) {
    Slot *slot = new_slot(self, needs, device, step);
    Slot *head = self->of_tensor[tensor];
    Slot **link = head ? &head->next : &self->of_tensor[tensor];
    slot->next = *link;
    *link = slot;
    slot->tensor = self->plan->tensors[tensor];
    return slot;
}

/* Makes `home` the head of its tensor's list, and the source of the tensor's other slots. */
static void set_home(const Assignment *self, int32_t tensor, Slot *home, int32_t writer) {
    Slot **link = &self->of_tensor[tensor];
    while (*link != home) {
        link = &(*link)->next;
    }
    *link = home->next;
    home->next = self->of_tensor[tensor];
    self->of_tensor[tensor] = home;
    for (Slot *slot = home; slot; slot = slot->next) {
        slot->home = home;
        slot->writer = writer;
    }
}

/* Adds a port to `slot`, or returns the reason that they cannot share a buffer. */
static const char *admit(Slot *slot, const SpliceRequirements *needs,
                         const SpliceDeviceContext *device) {
    if (slot->conflict) {
        return slot->conflict;
    }
    SpliceRequirements joined = slot->needs;
    const char *reason = requirements_join(&joined, needs, slot->device == device);
    if (!reason && slot->buffer) {
        reason = requirements_unmet(needs, slot->buffer, device);
        const bool takes_host = slot->mapped && requirements_list(needs, SPLICE_BUFFER_HOST);
        return reason && takes_host ? requirements_unmet(needs, slot->mapped, device) : reason;
    }
    if (reason) {
        return reason;
    }
    if (!buffer_kind_to_create(slot->device, &joined)) {
        return joined.flags ? "host memory is not physically contiguous"
                            : "no buffer kind in common can be created";
    }
    slot->needs = joined;
    return NULL;
}

/* Adds a slot for one of the session's inputs or outputs. It is dense, and stays live until the end
 * of a run. */
static SpliceStatus add_end(const Assignment *self, int32_t tensor, SpliceBuffer *given,
                            SpliceAccess access, SpliceError *error) {
    const SpliceTensor *description = self->plan->tensors[tensor];
    const void *mapping = given ? given->mapping.address : NULL;
    const SpliceRequirements needs = {
        .struct_size = sizeof needs,
        .kind_count = mapping ? 2 : 1,
        .kinds = {given ? given->info.kind : SPLICE_BUFFER_HOST, SPLICE_BUFFER_HOST},
        .size = SpliceTensorBytes(description),
        .alignment = END_ALIGNMENT,
    };
    if (given && (given->info.size < needs.size || (access & ~given->info.access))) {
        return SPLICE_FAIL(error, SPLICE_INVALID_ARGUMENT,
                           "the buffer for '%s' must hold %" PRIu64 " bytes, and be %s",
                           description->name, needs.size,
                           access == SPLICE_READ ? "readable" : "readable and writable");
    }
    Slot *slot =
        new_tensor_slot(self, tensor, &needs, given ? given->device : NULL, SPLICE_NO_STEP);
    slot->last = (int32_t)self->plan->step_count;
    slot->reason = "the output is also an input, a constant or another output";
    if (given) {
        retain(&given->references);
        slot->buffer = given;
    }
    return mapping ? buffer_wrap(self->plan->environment, mapping, given->info.size,
                                 given->info.access, &slot->mapped, error)
                   : SPLICE_OK;
}

static SpliceStatus add_constant(const Assignment *self, int32_t tensor, SpliceError *error) {
    Slot *head = self->of_tensor[tensor];
    Slot *slot = new_tensor_slot(self, tensor, &head->needs, NULL, SPLICE_NO_STEP);
    set_home(self, tensor, slot, SPLICE_NO_STEP);
    return buffer_wrap(self->plan->environment, slot->tensor->data, slot->tensor->data_size,
                       SPLICE_READ, &slot->buffer, error);
}

static void unlink_slot(const Assignment *self, int32_t tensor, const Slot *slot) {
    Slot **link = &self->of_tensor[tensor];
    while (*link != slot) {
        link = &(*link)->next;
    }
    *link = slot->next;
}

/* Finds each input that shares a buffer with output `index`, and records whether writing the output
 * there would destroy a value that is still needed. */
static SpliceStatus find_sharers(const Assignment *self, uint32_t index, SpliceError *error) {
    const TensorList inputs = self->plan->inputs;
    const int32_t tensor = self->plan->outputs.items[index];
    Slot *all = self->slots->all;
    Slot *output = &all[inputs.count + index];
    for (const Slot *other = all + inputs.count; other < output; other++) {
        if (other->buffer == output->buffer && SpliceTensorBytes(output->tensor)) {
            return SPLICE_FAIL(error, SPLICE_INVALID_ARGUMENT,
                               "the outputs '%s' and '%s' have the same buffer",
                               other->tensor->name, output->tensor->name);
        }
    }
    if (output->home && output->home->buffer == output->buffer) {
        /* The output is an input passed through, so the value is already in place. */
        unlink_slot(self, tensor, output);
        output->home = output;
        return SPLICE_OK;
    }
    for (uint32_t i = 0; i < inputs.count; i++) {
        if (all[i].buffer == output->buffer) {
            output->overwrites = true;
            all[i].conflict =
                sharing_conflict(self->session, inputs.items[i], tensor, output->buffer->info.kind);
        }
    }
    return SPLICE_OK;
}

static SpliceStatus share_ends(const Assignment *self, SpliceError *error) {
    const TensorList outputs = self->plan->outputs;
    Slot *first = self->slots->all + self->plan->inputs.count;
    for (uint32_t i = 0; i < outputs.count; i++) {
        if (first[i].buffer) {
            SPLICE_TRY(find_sharers(self, i, error));
        }
    }
    /* Two inputs may be swapped. Each is then saved before either is overwritten. */
    for (uint32_t i = 0; i < outputs.count; i++) {
        Slot *source = first[i].home;
        if (first[i].overwrites && source && source->conflict) {
            const SpliceRequirements needs = {.struct_size = sizeof needs,
                                              .kind_count = 1,
                                              .kinds = {SPLICE_BUFFER_HOST},
                                              .size = source->needs.size,
                                              .alignment = END_ALIGNMENT};
            Slot *saved = new_tensor_slot(self, outputs.items[i], &needs, NULL, SPLICE_NO_STEP);
            saved->home = source;
            saved->reason = source->conflict;
            first[i].home = saved;
        }
    }
    return SPLICE_OK;
}

static SpliceStatus add_ends(const Assignment *self, const SpliceSessionOptions *options,
                             SpliceError *error) {
    const TensorList inputs = self->plan->inputs;
    const TensorList outputs = self->plan->outputs;
    for (uint32_t i = 0; i < inputs.count; i++) {
        SpliceBuffer *given = options->inputs ? options->inputs[i] : NULL;
        SPLICE_TRY(add_end(self, inputs.items[i], given, SPLICE_READ, error));
    }
    for (uint32_t i = 0; i < outputs.count; i++) {
        SpliceBuffer *given = options->outputs ? options->outputs[i] : NULL;
        SPLICE_TRY(add_end(self, outputs.items[i], given, SPLICE_READ_WRITE, error));
    }
    for (uint32_t i = 0; i < inputs.count; i++) {
        set_home(self, inputs.items[i], &self->slots->all[i], SPLICE_NO_STEP);
    }
    for (uint32_t i = 0; i < outputs.count; i++) {
        const int32_t tensor = outputs.items[i];
        if (self->plan->tensors[tensor]->data && !self->of_tensor[tensor]->home) {
            SPLICE_TRY(add_constant(self, tensor, error));
        }
    }
    return share_ends(self, error);
}

static Slot *assign_output(const Assignment *self, int32_t tensor, const SpliceRequirements *needs,
                           SpliceDeviceContext *device, int32_t step) {
    /* Any slot that this tensor already has is an output of the session. */
    Slot *home = self->of_tensor[tensor];
    for (; home; home = home->next) {
        const char *reason = admit(home, needs, device);
        if (!reason) {
            break;
        }
        home->reason = reason;
    }
    home = home ? home : new_tensor_slot(self, tensor, needs, device, step);
    set_home(self, tensor, home, step);
    return home;
}

static Slot *assign_input(const Assignment *self, int32_t tensor, const SpliceRequirements *needs,
                          SpliceDeviceContext *device, int32_t step) {
    Slot *home = self->of_tensor[tensor];
    const char *reason = admit(home, needs, device);
    Slot *slot = reason ? home->next : home;
    while (reason && slot && admit(slot, needs, device)) {
        slot = slot->next;
    }
    if (!slot) {
        slot = new_tensor_slot(self, tensor, needs, device, home->writer);
        slot->home = home;
        slot->reason = reason;
    }
    slot->reader = slot->reader == SPLICE_NO_STEP ? step : slot->reader;
    slot->last = slot->last > step ? slot->last : step;
    return slot;
}

static SpliceStatus assign_state(const Assignment *self, int32_t tensor,
                                 const SpliceRequirements *needs, SpliceDeviceContext *device,
                                 Slot **slot, SpliceError *error) {
    *slot = self->of_tensor[tensor];
    if (!*slot) {
        *slot = new_tensor_slot(self, tensor, needs, device, SPLICE_NO_STEP);
        (*slot)->last = (int32_t)self->plan->step_count;
        (*slot)->is_state = true;
        set_home(self, tensor, *slot, SPLICE_NO_STEP);
        return SPLICE_OK;
    }
    const char *reason = admit(*slot, needs, device);
    if (reason) {
        return SPLICE_FAIL(error, SPLICE_UNSUPPORTED,
                           "two partitions cannot share the state '%s': %s", (*slot)->tensor->name,
                           reason);
    }
    return SPLICE_OK;
}

/* Marks a strided layout as dense if it has no gaps. */
static SpliceStatus simplify(SpliceRequirements *needs, const SpliceTensor *tensor,
                             const SpliceDeviceContext *device, SpliceError *error) {
    CopySide side;
    if (!copy_side_describe(tensor, needs, &side)) {
        return SPLICE_FAIL(error, SPLICE_CORRUPT,
                           "%s asks for %" PRIu64 " bytes, which cannot hold the tensor '%s'",
                           device->tables->root.id, needs->size, tensor->name);
    }
    if (needs->layout == SPLICE_LAYOUT_STRIDED && copy_side_is_dense(tensor, &side)) {
        needs->layout = SPLICE_LAYOUT_DENSE;
    }
    return SPLICE_OK;
}

static SpliceStatus assign_port(const Assignment *self, SpliceInvocationContext *invocation,
                                int32_t step, PortKind kind, uint32_t index, Slot **slot,
                                SpliceError *error) {
    SpliceDeviceContext *device = invocation->executable->device;
    SpliceRequirements needs = {.struct_size = sizeof needs};
    SPLICE_TRY(port_requirements(invocation, kind, index, &needs, error));
    if (kind == PORT_SCRATCH) {
        *slot = new_slot(self, &needs, device, step);
        (*slot)->home = *slot;
        return SPLICE_OK;
    }
    const int32_t tensor = self->plan->steps[step].ports[kind].items[index];
    SPLICE_TRY(simplify(&needs, self->plan->tensors[tensor], device, error));
    if (kind == PORT_STATE) {
        return assign_state(self, tensor, &needs, device, slot, error);
    }
    *slot = (kind == PORT_INPUT ? assign_input : assign_output)(self, tensor, &needs, device, step);
    return SPLICE_OK;
}

SpliceStatus slots_assign(const SpliceSession *session, const SpliceSessionOptions *options,
                          SplicePool *pool, Slots *slots, SpliceError *error) {
    const SplicePlan *plan = session->plan;
    uint64_t port_count = 0;
    for (uint32_t step = 0; step < plan->step_count; step++) {
        port_count += session->steps[step].invocation->unbound_count;
    }
    const uint64_t capacity = port_count + plan->inputs.count + 2 * (uint64_t)plan->outputs.count;
    slots->port_count = port_count;
    slots->all = SplicePoolAllocate(pool, capacity, sizeof(Slot));
    slots->of_port = (Slot **)SplicePoolAllocate(pool, port_count, sizeof(Slot *));
    const Assignment self = {session, plan, slots,
                             (Slot **)SplicePoolAllocate(pool, plan->tensor_count, sizeof(Slot *))};
    if (!slots->all || !slots->of_port || !self.of_tensor) {
        return SPLICE_NO_MEMORY(error);
    }
    SPLICE_TRY(add_ends(&self, options, error));

    Slot **slot = slots->of_port;
    for (uint32_t step = 0; step < plan->step_count; step++) {
        SpliceInvocationContext *invocation = session->steps[step].invocation;
        const uint64_t flags = invocation->executable->device->capabilities.flags;
        for (PortKind kind = 0; kind < PORT_KINDS; kind++) {
            for (uint32_t i = 0; i < invocation->ports[kind].count; i++) {
                SPLICE_TRY(assign_port(&self, invocation, (int32_t)step, kind, i, slot, error));
                (*slot++)->imported |= (flags & SPLICE_IMPORTS_PAGES) != 0;
            }
        }
    }
    return SPLICE_OK;
}
