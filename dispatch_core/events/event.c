/* Events. Each has a file descriptor that is readable once it is signalled, so that one wait can
 * cover any mixture of host, vendor and kernel events. */
#include "events/event.h"

typedef struct Listener {
    SpliceEventFunction callback;
    void *context;
    struct Listener *next;
} Listener;

struct SpliceEvent {
    References references;
    SpliceEnvironment *environment;
    int32_t descriptor;
    bool imported;
    OsForkHook fork_hook;
    OsMutex mutex; /* Guards all the fields below. */
    bool signalled;
    SpliceStatus status;
    SpliceError error;
    Listener *listeners;
    /* Nobody signals an imported event, so one that has listeners needs a thread to watch it. */
    OsThread watcher;
    int32_t stop_watching; /* A descriptor from os_flag_create, or -1. */
};

/* A forked child shares the descriptors with its parent, and must not signal them. Nothing in the
 * child would ever signal a pending event, so the child marks it as failed. Listeners are called
 * only in the parent. */
static void inherit(void *context) {
    SpliceEvent *self = context;
    os_mutex_create(&self->mutex);
    self->listeners = NULL;
    self->watcher.started = false;
    os_close(self->stop_watching);
    self->stop_watching = -1;
    if (!self->imported && !self->signalled) {
        static const char CAUSE[] = "the event was pending when this process was forked";
        memcpy(self->error.message, CAUSE, sizeof CAUSE);
        self->status = SPLICE_CANCELLED;
        self->signalled = true;
    }
}

static SpliceStatus new_event(SpliceEnvironment *environment, int32_t descriptor, bool imported,
                              SpliceEvent **event, SpliceError *error) {
    SpliceEvent *self = core_allocate(environment, sizeof *self);
    if (!self) {
        os_close(descriptor);
        return SPLICE_NO_MEMORY(error);
    }
    retain(&environment->references);
    self->environment = environment;
    self->descriptor = descriptor;
    self->imported = imported;
    self->stop_watching = -1;
    os_mutex_create(&self->mutex);
    os_fork_hook_add(&self->fork_hook, inherit, self);
    *event = self;
    return SPLICE_OK;
}

SpliceStatus SpliceEventCreate(SpliceEnvironment *environment, SpliceEvent **event,
                               SpliceError *error) {
    REQUIRE(environment && event, error);
    int32_t flag;
    SPLICE_TRY(os_flag_create(&flag, error));
    return new_event(environment, flag, false, event, error);
}

SpliceStatus SpliceEventImport(SpliceEnvironment *environment, int32_t descriptor,
                               SpliceEvent **event, SpliceError *error) {
    REQUIRE(environment && event, error);
    int32_t copy;
    SPLICE_TRY(os_duplicate(descriptor, &copy, error));
    return new_event(environment, copy, true, event, error);
}

SpliceStatus SpliceEventExport(SpliceEvent *event, int32_t *descriptor, SpliceError *error) {
    REQUIRE(event && descriptor, error);
    return os_duplicate(event->descriptor, descriptor, error);
}

/* Calls the listeners. A callback may drop the event's last reference, so this does not touch the
 * event. */
static void tell(SpliceEnvironment *environment, Listener *listener, SpliceStatus status,
                 const char *message) {
    while (listener) {
        const Listener current = *listener;
        core_free(environment, listener);
        current.callback(current.context, status, message);
        listener = current.next;
    }
    SpliceEnvironmentDestroy(environment);
}

static void complete(SpliceEvent *self, SpliceStatus status, const char *message) {
    SpliceError cause;
    cause.message[0] = '\0';
    if (status != SPLICE_OK) {
        SpliceErrorSet(&cause, "%s", message && *message ? message : SpliceStatusName(status));
    }
    SpliceEnvironment *environment = self->environment;
    os_mutex_lock(&self->mutex);
    Listener *listeners = self->listeners;
    self->listeners = NULL;
    if (listeners) {
        retain(&environment->references);
    }
    if (!self->signalled) {
        self->status = status;
        SpliceErrorSet(&self->error, "%s", cause.message);
        self->signalled = true; /* This comes last, in case a child is forked meanwhile. */
        if (!self->imported) {
            os_flag_raise(self->descriptor);
        }
    }
    os_mutex_unlock(&self->mutex);
    if (listeners) {
        tell(environment, listeners, status, cause.message);
    }
}

void SpliceEventSignal(SpliceEvent *event, SpliceStatus status, const char *message) {
    if (event && !event->imported) {
        complete(event, status, message);
    }
}

static void complete_import(SpliceEvent *self) {
    SpliceError cause = {""};
    const SpliceStatus status = os_outcome(self->descriptor, &cause);
    complete(self, status, cause.message);
}

static bool is_signalled(SpliceEvent *self) {
    os_mutex_lock(&self->mutex);
    const bool signalled = self->signalled;
    os_mutex_unlock(&self->mutex);
    return signalled;
}

static bool becomes_readable(const SpliceEvent *self, uint64_t timeout_ns) {
    OsWatch watch = {.descriptor = self->descriptor};
    return os_wait(&watch, 1, timeout_ns) == 0;
}

bool event_is_pending(SpliceEvent *event) {
    return !is_signalled(event) && !(event->imported && becomes_readable(event, 0));
}

SpliceEvent *event_first_pending(SpliceEvent *const *events, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        if (event_is_pending(events[i])) {
            return events[i];
        }
    }
    return NULL;
}

SpliceStatus SpliceEventWait(SpliceEvent *event, uint64_t timeout_ns, SpliceStatus *outcome,
                             SpliceError *error) {
    REQUIRE(event && outcome, error);
    if (!is_signalled(event) && becomes_readable(event, timeout_ns) && event->imported) {
        complete_import(event);
    }
    if (!is_signalled(event)) {
        return SPLICE_FAIL(error, SPLICE_TIMED_OUT,
                           "the event is still pending after %" PRIu64 " ns", timeout_ns);
    }
    *outcome = event->status;
    SpliceErrorSet(error, "%s", event->error.message);
    return SPLICE_OK;
}

SpliceStatus event_outcome(SpliceEvent *event, SpliceError *error) {
    SpliceStatus outcome;
    SPLICE_TRY(SpliceEventWait(event, SPLICE_WAIT_FOREVER, &outcome, error));
    return outcome;
}

SpliceStatus SpliceEventWaitUnless(SpliceEvent *event, SpliceEvent *stop, SpliceError *error) {
    REQUIRE(event && stop, error);
    OsWatch watches[] = {{.descriptor = stop->descriptor}, {.descriptor = event->descriptor}};
    if (!event_is_pending(stop) ||
        (event_is_pending(event) && os_wait(watches, 2, SPLICE_WAIT_FOREVER) == 0)) {
        return SPLICE_FAIL(error, SPLICE_CANCELLED, "cancelled while waiting for an event");
    }
    return event_outcome(event, error);
}

static void watch(void *context) {
    SpliceEvent *self = context;
    OsWatch watches[] = {{.descriptor = self->descriptor}, {.descriptor = self->stop_watching}};
    if (os_wait(watches, 2, SPLICE_WAIT_FOREVER) == 0) {
        complete_import(self);
    }
}

static SpliceStatus add_listener(SpliceEvent *self, Listener listener, SpliceError *error) {
    if (self->imported && self->stop_watching < 0) {
        SPLICE_TRY(os_flag_create(&self->stop_watching, error));
    }
    if (self->imported && !self->watcher.started) {
        SPLICE_TRY(os_thread_start(&self->watcher, watch, self, error));
    }
    Listener *kept = core_allocate(self->environment, sizeof *kept);
    if (!kept) {
        return SPLICE_NO_MEMORY(error);
    }
    *kept = listener;
    self->listeners = kept;
    return SPLICE_OK;
}

SpliceStatus SpliceEventNotify(SpliceEvent *event, SpliceEventFunction callback, void *context,
                               SpliceError *error) {
    REQUIRE(event && callback, error);
    if (event->imported && becomes_readable(event, 0)) {
        complete_import(event);
    }
    SpliceStatus status = SPLICE_OK;
    os_mutex_lock(&event->mutex);
    const bool signalled = event->signalled;
    if (!signalled) {
        status = add_listener(event, (Listener){callback, context, event->listeners}, error);
    }
    os_mutex_unlock(&event->mutex);
    if (signalled) {
        const SpliceError cause = event->error;
        callback(context, event->status, cause.message);
    }
    return status;
}

void SpliceEventDestroy(SpliceEvent *event) {
    if (!event || !release(&event->references)) {
        return;
    }
    os_fork_hook_remove(&event->fork_hook);
    if (event->watcher.started) {
        os_flag_raise(event->stop_watching);
        os_thread_join(&event->watcher);
    }
    if (event->listeners) {
        complete(event, SPLICE_CANCELLED, "the event was destroyed before it was signalled");
    }
    SpliceEnvironment *environment = event->environment;
    os_close(event->stop_watching);
    os_close(event->descriptor);
    os_mutex_destroy(&event->mutex);
    core_free(environment, event);
    SpliceEnvironmentDestroy(environment);
}

SpliceEvent *event_share(SpliceEvent *event) {
    if (event) {
        retain(&event->references);
    }
    return event;
}

int32_t event_descriptor(const SpliceEvent *event) { return event->descriptor; }

static SpliceStatus service_create(void *context, SpliceEvent **event, SpliceError *error) {
    return SpliceEventCreate(context, event, error);
}

static SpliceStatus service_import(void *context, int32_t descriptor, SpliceEvent **event,
                                   SpliceError *error) {
    return SpliceEventImport(context, descriptor, event, error);
}

static void service_retain(SpliceEvent *event) { retain(&event->references); }

SpliceEventServices event_services(SpliceEnvironment *environment) {
    return (SpliceEventServices){
        .struct_size = sizeof(SpliceEventServices),
        .context = environment,
        .Create = service_create,
        .Import = service_import,
        .Export = SpliceEventExport,
        .Signal = SpliceEventSignal,
        .Wait = SpliceEventWait,
        .Retain = service_retain,
        .Release = SpliceEventDestroy,
        .WaitUnless = SpliceEventWaitUnless,
    };
}
