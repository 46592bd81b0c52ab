/* Gives slots their memory, and attaches it. Host memory is one arena, reused by lifetime. */
#include "buffers/buffer.h"
#include "buffers/requirements.h"
#include "invocations/ports.h"
#include "memory/arena_planner.h"
#include "plan/slots.h"

static bool in_arena(const Slot *slot) {
    return !slot->buffer && buffer_kind_to_create(slot->device, &slot->needs) == SPLICE_BUFFER_HOST;
}

static void take_whole_pages(SpliceRequirements *needs) {
    const uint64_t page = os_page_size();
    needs->alignment = needs->alignment > page ? needs->alignment : page;
    if (needs->size <= UINT64_MAX - page) { /* The memory planner refuses a larger size. */
        needs->size += -needs->size & (page - 1);
    }
}

static SpliceStatus create_arena(SpliceSession *session, const Slots *slots, SplicePool *pool,
                                 SpliceError *error) {
    SpliceEnvironment *environment = session->plan->environment;
    SpliceMemoryBlock *blocks = SplicePoolAllocate(pool, slots->count, sizeof *blocks);
    if (!blocks) {
        return SPLICE_NO_MEMORY(error);
    }
    uint64_t alignment = 1;
    for (uint32_t i = 0; i < slots->count; i++) {
        Slot *slot = &slots->all[i];
        /* Steps count from 1 here, so that 0 is the time before the first. A block's life begins
         * with the earliest step that may still be running when its writer starts. */
        const uint32_t first = slot->writer == SPLICE_NO_STEP
                                   ? 0
                                   : session->plan->steps[slot->writer].first_unfinished + 1;
        blocks[i] = (SpliceMemoryBlock){first, (uint32_t)(slot->last + 1), 0, 1, 0};
        if (in_arena(slot)) {
            if (slot->imported) {
                take_whole_pages(&slot->needs);
            }
            blocks[i].size = slot->needs.size;
            blocks[i].alignment = slot->needs.alignment;
            alignment = slot->needs.alignment > alignment ? slot->needs.alignment : alignment;
            session->info.unshared_bytes +=
                (slot->needs.size + slot->needs.alignment - 1) & -slot->needs.alignment;
        }
    }
    const SpliceAllocator *allocator = &environment->allocator;
    uint64_t total;
    SPLICE_TRY(arena_plan(allocator, blocks, slots->count, &total, error));
    const uint64_t size = total ? total : 1;
    session->activations = session->arena
                               ? arena_reserve(session->arena, size, alignment)
                               : allocator->Allocate(allocator->context, size, alignment);
    if (!session->activations) {
        return SPLICE_FAIL(error, SPLICE_OUT_OF_MEMORY,
                           "no host memory for an arena of %" PRIu64 " bytes", total);
    }
    session->info.arena_bytes = total;
    for (uint32_t i = 0; i < slots->count; i++) {
        Slot *slot = &slots->all[i];
        if (in_arena(slot)) {
            SPLICE_TRY(buffer_wrap(environment, (char *)session->activations + blocks[i].offset,
                                   slot->needs.size, SPLICE_READ_WRITE, &slot->buffer, error));
        }
    }
    return SPLICE_OK;
}

static SpliceStatus create_device_buffers(SpliceSession *session, const Slots *slots,
                                          SpliceError *error) {
    for (uint32_t i = 0; i < slots->count; i++) {
        Slot *slot = &slots->all[i];
        if (!slot->buffer) {
            SPLICE_TRY(
                SpliceBufferCreate(slot->device, &slot->needs, slot->tensor, &slot->buffer, error));
            session->info.device_bytes += slot->needs.size;
        }
    }
    return SPLICE_OK;
}

static SpliceBuffer *share(const Slot *slot) {
    retain(&slot->buffer->references);
    return slot->buffer;
}

static CopySide side_of(const Slot *slot) {
    CopySide side = {.buffer = share(slot)};
    (void)copy_side_describe(slot->tensor, &slot->needs, &side); /* Checked when it was assigned. */
    return side;
}

static int32_t number_of(const SplicePlan *plan, int32_t step) {
    return step == SPLICE_NO_STEP ? step : (int32_t)plan->steps[step].number;
}

static Copy copy_into(const SplicePlan *plan, const Slot *slot) {
    const SpliceCopyInfo info = {.struct_size = sizeof info,
                                 .tensor = slot->tensor,
                                 .reason = slot->reason,
                                 .bytes = SpliceTensorBytes(slot->tensor),
                                 .from_step = number_of(plan, slot->writer),
                                 .to_step = number_of(plan, slot->reader)};
    return (Copy){info, side_of(slot->home), side_of(slot)};
}

static SpliceStatus list_copies(SpliceSession *session, const Slots *slots, SpliceError *error) {
    /* A counting sort by the step that each copy follows, where SPLICE_NO_STEP comes first. */
    const uint32_t times = session->plan->step_count + 1;
    uint32_t *starts = SplicePoolAllocate(&session->pool, times + 1, sizeof *starts);
    if (!starts) {
        return SPLICE_NO_MEMORY(error);
    }
    for (const Slot *slot = slots->all; slot < slots->all + slots->count; slot++) {
        starts[slot->writer + 2] += slot->home != slot;
    }
    for (uint32_t time = 0; time < times; time++) {
        starts[time + 1] += starts[time];
    }
    session->copies = SplicePoolAllocate(&session->pool, starts[times], sizeof(Copy));
    if (!session->copies) {
        return SPLICE_NO_MEMORY(error);
    }
    session->info.copy_count = starts[times];
    session->copy_ends = starts; /* Each entry reaches its final value as the copies are placed. */
    /* A copy that overwrites an input comes after the copies that read it. */
    for (int overwrites = 0; overwrites < 2; overwrites++) {
        for (const Slot *slot = slots->all; slot < slots->all + slots->count; slot++) {
            if (slot->home != slot && slot->overwrites == overwrites) {
                session->copies[starts[slot->writer + 1]++] = copy_into(session->plan, slot);
            }
        }
    }
    return SPLICE_OK;
}

static SpliceStatus list_states(SpliceSession *session, const Slots *slots, SpliceError *error) {
    const uint32_t capacity = session->info.state_count;
    if (capacity == 0) {
        return SPLICE_OK;
    }
    session->states = SplicePoolAllocate(&session->pool, capacity, sizeof *session->states);
    if (!session->states) {
        return SPLICE_NO_MEMORY(error);
    }
    for (const Slot *slot = slots->all; slot < slots->all + slots->count; slot++) {
        if (slot->is_state) {
            SessionState *state = &session->states[session->state_count++];
            *state = (SessionState){slot->tensor, {.buffer = slot->buffer}};
            (void)copy_side_describe(slot->tensor, &slot->needs, &state->side);
        }
    }
    return SPLICE_OK;
}

/* One link in the list of a slot's registrations, one for each device and buffer. */
typedef struct Known {
    SpliceRegistration *registration;
    struct Known *next;
} Known;

/* Sets `*buffer` to the slot's own buffer. If the port does not accept the buffer's descriptor
 * kind, it gets the mapping as host memory instead. */
static SpliceStatus choose_buffer(SessionStep *step, PortKind kind, uint32_t index,
                                  const Slot *slot, SpliceBuffer **buffer, SpliceError *error) {
    *buffer = slot->buffer;
    if (!slot->mapped) {
        return SPLICE_OK;
    }
    SpliceInvocationContext *invocation = step->invocation;
    SpliceRequirements needs = {.struct_size = sizeof needs};
    SPLICE_TRY(port_requirements(invocation, kind, index, &needs, error));
    if (!requirements_unmet(&needs, slot->buffer, invocation->executable->device)) {
        return SPLICE_OK;
    }
    if (!step->mapped) {
        step->mapped = SplicePoolAllocate(&step->session->pool, invocation->unbound_count,
                                          sizeof *step->mapped);
    }
    if (!step->mapped) {
        return SPLICE_NO_MEMORY(error);
    }
    step->mapped[step->mapped_count++] =
        (MappedPort){slot->buffer, kind == PORT_INPUT ? SPLICE_READ : SPLICE_WRITE};
    *buffer = slot->mapped;
    return SPLICE_OK;
}

static SpliceStatus attach(SessionStep *step, PortKind kind, uint32_t index, const Slot *slot,
                           Known **known, Known *spare, SpliceError *error) {
    SpliceInvocationContext *invocation = step->invocation;
    SpliceDeviceContext *device = invocation->executable->device;
    SpliceBuffer *buffer;
    SPLICE_TRY(choose_buffer(step, kind, index, slot, &buffer, error));
    for (const Known *link = *known; link; link = link->next) {
        if (link->registration->device == device && link->registration->buffer == buffer) {
            return port_attach(invocation, kind, index, link->registration, error);
        }
    }
    SPLICE_TRY(SpliceDispatchRegisterTensorBuffer(device, buffer, &spare->registration, error));
    const SpliceStatus status = port_attach(invocation, kind, index, spare->registration, error);
    SpliceDispatchUnregisterTensorBuffer(spare->registration); /* The port keeps it alive. */
    spare->next = *known;
    *known = spare;
    return status;
}

/* The slot that keeps the registrations of this one's buffer. An output that is updated in place
 * shares its input's, so that a device does not import or stage that memory twice. */
static size_t owner_of(const SpliceSession *session, const Slots *slots, const Slot *slot) {
    for (size_t i = 0; slot->overwrites && i < session->plan->inputs.count; i++) {
        if (slots->all[i].buffer == slot->buffer) {
            return i;
        }
    }
    return (size_t)(slot - slots->all);
}

static SpliceStatus attach_all(const SpliceSession *session, const Slots *slots, SplicePool *pool,
                               SpliceError *error) {
    Known **known = (Known **)SplicePoolAllocate(pool, slots->count, sizeof(Known *));
    Known *links = SplicePoolAllocate(pool, slots->port_count, sizeof *links);
    if (!known || !links) {
        return SPLICE_NO_MEMORY(error);
    }
    size_t port = 0;
    for (uint32_t step = 0; step < session->plan->step_count; step++) {
        const SpliceInvocationContext *invocation = session->steps[step].invocation;
        for (PortKind kind = 0; kind < PORT_KINDS; kind++) {
            for (uint32_t i = 0; i < invocation->ports[kind].count; i++, port++) {
                const Slot *slot = slots->of_port[port];
                SPLICE_TRY(attach(&session->steps[step], kind, i, slot,
                                  &known[owner_of(session, slots, slot)], &links[port], error));
            }
        }
    }
    return SPLICE_OK;
}

static SpliceStatus lay_out(SpliceSession *session, const SpliceSessionOptions *options,
                            SplicePool *pool, Slots *slots, SpliceError *error) {
    SPLICE_TRY(slots_assign(session, options, pool, slots, error));
    SPLICE_TRY(create_arena(session, slots, pool, error));
    SPLICE_TRY(create_device_buffers(session, slots, error));
    for (uint32_t i = 0; i < session->plan->inputs.count + session->plan->outputs.count; i++) {
        session->io_buffers[i] = share(&slots->all[i]);
    }
    SPLICE_TRY(list_copies(session, slots, error));
    SPLICE_TRY(list_states(session, slots, error));
    return attach_all(session, slots, pool, error);
}

SpliceStatus session_lay_out(SpliceSession *session, const SpliceSessionOptions *options,
                             SpliceError *error) {
    SplicePool pool = {session->pool.allocator, NULL};
    Slots slots = {.count = 0};
    const SpliceStatus status = lay_out(session, options, &pool, &slots, error);
    for (uint32_t i = 0; i < slots.count; i++) {
        SpliceBufferDestroy(slots.all[i].buffer);
        SpliceBufferDestroy(slots.all[i].mapped);
    }
    SplicePoolFree(pool);
    return status;
}
