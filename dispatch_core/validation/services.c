/* The host's services, as the vendor is given them: allocation, locks and events. */
#include "validation/layer.h"

/* The wrapper that the vendor sees as a SpliceEvent. Each reference to it holds a reference to the
 * host's event. */
typedef struct Event {
    Object object;
    Services *services;
    atomic_uint references;
    bool created;            /* The vendor created it, so must signal it. */
    atomic_bool handed_over; /* The host may be waiting for it. */
    atomic_bool signalled;
} Event;

/* The vendor's calls to the host are too many to trace. */
static Call service(Layer *layer, const char *name, SpliceError *error) {
    return (Call){.layer = layer, .name = name, .error = error};
}

static void *allocate(void *context, uint64_t size, uint64_t alignment) {
    Services *self = context;
    Call call = service(self->layer, "Allocate", NULL);
    if (!vendor_keeps(&call, size && alignment && !(alignment & (alignment - 1)), "4.4",
                      "it asked for %" PRIu64 " bytes aligned to %" PRIu64, size, alignment)) {
        return NULL;
    }
    void *memory = self->real.allocator->Allocate(self->real.allocator->context, size, alignment);
    self->allocations += memory != NULL;
    return memory;
}

static void free_memory(void *context, void *memory) {
    Services *self = context;
    self->allocations -= memory != NULL;
    self->real.allocator->Free(self->real.allocator->context, memory);
}

static bool still_lent(Call *call, const Object *object) {
    return vendor_keeps(call, !object->destroyed, "3.5", "it no longer holds this %s",
                        object->noun);
}

static SpliceStatus lock_buffer(SpliceBuffer *buffer, SpliceAccess mode, uint64_t offset,
                                uint64_t size, void **address, SpliceError *error) {
    Buffer *self = (Buffer *)buffer;
    Call call = service(self->object.layer, "LockBuffer", error);
    if (!still_lent(&call, &self->object)) {
        return call.status;
    }
    const SpliceHost *real = &self->object.instance->services.real;
    SPLICE_TRY(real->LockBuffer(self->real, mode, offset, size, address, error));
    self->vendor_locks++;
    return SPLICE_OK;
}

static SpliceStatus unlock_buffer(SpliceBuffer *buffer, SpliceError *error) {
    Buffer *self = (Buffer *)buffer;
    Call call = service(self->object.layer, "UnlockBuffer", error);
    if (!still_lent(&call, &self->object) ||
        !vendor_keeps(&call, self->vendor_locks > 0, "7.8", "it has not locked the buffer")) {
        return call.status;
    }
    self->vendor_locks--;
    return self->object.instance->services.real.UnlockBuffer(self->real, error);
}

/* Takes ownership of one reference to `real`, even on failure. */
static Event *wrap(Call *call, Services *services, SpliceEvent *real) {
    Event *self = object_new(call, sizeof *self, "event", NULL);
    if (!self) {
        services->real.events->Release(real);
        return NULL;
    }
    self->object.inner = real;
    self->services = services;
    self->references = 1;
    services->event_references++;
    return self;
}

SpliceEvent *event_lend(Call *call, Services *services, SpliceEvent *real) {
    services->real.events->Retain(real);
    return (SpliceEvent *)wrap(call, services, real);
}

/* Drops one of the vendor's references, and returns the host's event. The caller now owns the
 * matching reference to that event. */
static SpliceEvent *let_go(Call *call, Event *self) {
    SpliceEvent *real = self->object.inner;
    const SpliceEventServices *events = self->services->real.events;
    self->services->event_references--;
    if (--self->references == 0) {
        if (!vendor_keeps(call, !self->created || !self->handed_over || self->signalled, "8.1",
                          "it let go of an output event without signalling it")) {
            events->Signal(real, SPLICE_FAILED, "the vendor never signalled it (rule 8.1)");
        }
        object_bury(self);
    }
    return real;
}

SpliceEvent *event_to_host(Call *call, SpliceEvent *event) {
    Event *self = (Event *)event;
    if (!self || self->object.destroyed) {
        (void)vendor_keeps(call, false, "8.1", "it gave no reference to an event for an output");
        return NULL;
    }
    self->handed_over = true;
    return let_go(call, self);
}

static SpliceStatus create_event(void *context, SpliceEvent **event, SpliceError *error) {
    Services *services = context;
    Call call = service(services->layer, "Create", error);
    SpliceEvent *real;
    SPLICE_TRY(services->real.events->Create(services->real.events->context, &real, error));
    Event *self = wrap(&call, services, real);
    if (self) {
        self->created = true;
        *event = (SpliceEvent *)self;
    }
    return call.status;
}

static SpliceStatus import_event(void *context, int32_t descriptor, SpliceEvent **event,
                                 SpliceError *error) {
    Services *services = context;
    const SpliceEventServices *events = services->real.events;
    Call call = service(services->layer, "Import", error);
    SpliceEvent *real;
    SPLICE_TRY(events->Import(events->context, descriptor, &real, error));
    Event *self = wrap(&call, services, real);
    if (self) {
        *event = (SpliceEvent *)self;
    }
    return call.status;
}

/* Begins a call on `event`. Returns the host's event services, or NULL if the vendor no longer
 * holds the event. */
static const SpliceEventServices *use(Call *call, const SpliceEvent *event, const char *name,
                                      SpliceError *error) {
    const Event *self = (const Event *)event;
    *call = service(self->object.layer, name, error);
    return still_lent(call, &self->object) ? self->services->real.events : NULL;
}

static SpliceEvent *real_of(const SpliceEvent *event) { return ((const Object *)event)->inner; }

static SpliceStatus export_event(SpliceEvent *event, int32_t *descriptor, SpliceError *error) {
    Call call;
    const SpliceEventServices *events = use(&call, event, "Export", error);
    return events ? events->Export(real_of(event), descriptor, error) : call.status;
}

static void signal_event(SpliceEvent *event, SpliceStatus status, const char *message) {
    Event *self = (Event *)event;
    Call call;
    const SpliceEventServices *events = use(&call, event, "Signal", NULL);
    if (events && vendor_keeps(&call, self->created, "8.1", "it did not create this event") &&
        vendor_keeps(&call, !atomic_exchange(&self->signalled, true), "8.1",
                     "it signalled an event twice")) {
        events->Signal(real_of(event), status, message);
    }
}

static SpliceStatus wait_for_event(SpliceEvent *event, uint64_t timeout_ns, SpliceStatus *outcome,
                                   SpliceError *error) {
    Call call;
    const SpliceEventServices *events = use(&call, event, "Wait", error);
    return events ? events->Wait(real_of(event), timeout_ns, outcome, error) : call.status;
}

static SpliceStatus wait_unless(SpliceEvent *event, SpliceEvent *stop, SpliceError *error) {
    Call call;
    const SpliceEventServices *events = use(&call, stop, "WaitUnless", error);
    events = events ? use(&call, event, "WaitUnless", error) : NULL;
    return events ? events->WaitUnless(real_of(event), real_of(stop), error) : call.status;
}

static void retain_event(SpliceEvent *event) {
    Event *self = (Event *)event;
    Call call;
    const SpliceEventServices *events = use(&call, event, "Retain", NULL);
    if (events) {
        events->Retain(real_of(event));
        self->references++;
        self->services->event_references++;
    }
}

static void release_event(SpliceEvent *event) {
    Call call;
    const SpliceEventServices *events = use(&call, event, "Release", NULL);
    if (events) {
        events->Release(let_go(&call, (Event *)event));
    }
}

bool services_open(Call *call, Services *self, const SpliceHost *host) {
    if (!host_sized(call, host, "SpliceHost")) {
        return false;
    }
    *self = (Services){
        .layer = call->layer,
        .allocator = {sizeof self->allocator, self, allocate, free_memory},
        .events = {sizeof self->events, self, create_event, import_event, export_event,
                   signal_event, wait_for_event, retain_event, release_event, wait_unless},
        .real.struct_size = sizeof self->real,
    };
    SpliceStructCopy(&self->real, host);
    SpliceHost *given = &self->given;
    *given = self->real;
    given->struct_size = host->struct_size < sizeof *given ? host->struct_size : sizeof *given;
    given->allocator = given->allocator ? &self->allocator : NULL;
    if (given->events && given->events->struct_size < self->events.struct_size) {
        self->events.struct_size = given->events->struct_size;
    }
    given->events = given->events ? &self->events : NULL;
    given->LockBuffer = given->LockBuffer ? lock_buffer : NULL;
    given->UnlockBuffer = given->UnlockBuffer ? unlock_buffer : NULL;
    return true;
}

void services_close(Call *call, const Services *self, const char *rule) {
    const long allocations = self->allocations;
    const long references = self->event_references;
    (void)vendor_keeps(call, allocations <= 0, rule, "it still holds %ld of its allocations",
                       allocations);
    (void)vendor_keeps(call, allocations >= 0, "4.4", "it freed memory that it did not allocate");
    (void)vendor_keeps(call, references <= 0, rule, "it still holds %ld references to events",
                       references);
}
