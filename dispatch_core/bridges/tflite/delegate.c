#include "bridges/tflite/delegate.h"

#include <errno.h>

#include "bridges/settings.h"

/* The options that are the delegate's own, and not the vendor's. */
typedef struct Settings {
    const char *vendor;
    const char *library_dir;
    const char *threads;
    const char *report;
} Settings;

static const char **own_setting(Settings *settings, const char *key) {
    return strcmp(key, "vendor") == 0        ? &settings->vendor
           : strcmp(key, "library_dir") == 0 ? &settings->library_dir
           : strcmp(key, "threads") == 0     ? &settings->threads
           : strcmp(key, "report") == 0      ? &settings->report
                                             : NULL;
}

static const char *keep(SplicePool *pool, const char *text, size_t length) {
    char *kept = SplicePoolAllocate(pool, length + 1, 1);
    return kept ? memcpy(kept, text, length) : NULL;
}

/* Saves all other options for the vendor. A key may be written "acme.key", so that it cannot clash
 * with one of the delegate's own. */
static SpliceStatus keep_vendor_options(Delegate *self, const char *const *keys,
                                        const char *const *values, size_t count,
                                        SpliceError *error) {
    const char **kept = (const char **)SplicePoolAllocate(&self->pool, count, 2 * sizeof *kept);
    if (!kept) {
        return SPLICE_NO_MEMORY(error);
    }
    self->options.keys = kept;
    self->options.values = kept + count;
    const size_t prefix = strlen(self->vendor);
    for (size_t i = 0; i < count; i++) {
        const char *key = keys[i];
        if (own_setting(&(Settings){0}, key)) {
            continue;
        }
        key += strncmp(key, self->vendor, prefix) == 0 && key[prefix] == '.' ? prefix + 1 : 0;
        const uint32_t slot = self->options.count++;
        kept[slot] = keep(&self->pool, key, strlen(key));
        kept[count + slot] = keep(&self->pool, values[i], strlen(values[i]));
        if (!kept[slot] || !kept[count + slot]) {
            return SPLICE_NO_MEMORY(error);
        }
    }
    return SPLICE_OK;
}

/* Loads the vendors in each search directory. An unreadable directory is an error only if the
 * caller named it. */
static SpliceStatus search(Delegate *self, const char *library_dir, SpliceError *error) {
    const char **named = bridge_split(library_dir, ":", &self->pool);
    const char **usual = bridge_directories(&self->pool);
    if (!named || !usual) {
        return SPLICE_NO_MEMORY(error);
    }
    SPLICE_TRY(SpliceEnvironmentCreate(NULL, &self->environment, error));
    for (; *named; named++) {
        SPLICE_TRY(SpliceEnvironmentAddDirectory(self->environment, *named, error));
    }
    for (; *usual; usual++) {
        (void)SpliceEnvironmentAddDirectory(self->environment, *usual, NULL);
    }
    return SPLICE_OK;
}

/* Adds the vendors that did load to the end of a message. */
static void list_vendors(const SpliceEnvironment *environment, SpliceError *error) {
    const char *before = "; found:";
    const SpliceLibrary *library;
    for (uint32_t i = 0; (library = SpliceEnvironmentGetLibrary(environment, i)); i++) {
        SpliceLibraryInfo info = {.struct_size = sizeof info};
        SpliceLibraryGetInfo(library, &info);
        if (info.status == SPLICE_OK) {
            const size_t used = strlen(error->message);
            (void)snprintf(error->message + used, sizeof error->message - used, "%s %s", before,
                           info.id);
            before = ",";
        }
    }
}

/* `name` is an id, or an id and a device as in "acme:1". */
static SpliceStatus find_vendor(Delegate *self, const char *name, uint32_t *device,
                                SpliceError *error) {
    const size_t length = name ? strcspn(name, ":") : 0;
    if (length == 0 || (name[length] && !bridge_number(name + length + 1, device))) {
        SpliceErrorSet(error, "the option 'vendor' must be an id, or an id and a device as in "
                              "'acme:1'");
        list_vendors(self->environment, error);
        return SPLICE_INVALID_ARGUMENT;
    }
    self->vendor = keep(&self->pool, name, length);
    if (!self->vendor) {
        return SPLICE_NO_MEMORY(error);
    }
    const SpliceStatus status =
        SpliceEnvironmentFindLibrary(self->environment, self->vendor, &self->library, error);
    if (status != SPLICE_OK) {
        SpliceErrorPrefix(error, "cannot load '%s' from library_dir, SPLICE_LIBRARY_PATH or Splice",
                          self->vendor);
        list_vendors(self->environment, error);
        return status;
    }
    SpliceLibraryInfo info = {.struct_size = sizeof info};
    SpliceLibraryGetInfo(self->library, &info);
    if (!info.vendor->compiler) {
        return SPLICE_FAIL(error, SPLICE_UNSUPPORTED,
                           "%s has no compiler in its library, so it cannot be a delegate; use "
                           "`splice compile --format litert` and LiteRT's CompiledModel",
                           self->vendor);
    }
    return SPLICE_OK;
}

static SpliceStatus open_report(Delegate *self, const char *path, SpliceError *error) {
    self->report = strcmp(path, "-") == 0 ? stderr : fopen(path, "we");
    return self->report ? SPLICE_OK
                        : SPLICE_FAIL(error, SPLICE_FAILED, "cannot write the report %.800s: %s",
                                      path, strerror(errno));
}

static SpliceStatus open_delegate(Delegate *self, const char *const *keys,
                                  const char *const *values, size_t count, SpliceError *error) {
    Settings settings = {0};
    for (size_t i = 0; i < count; i++) {
        if (!keys[i] || !values[i]) {
            return SPLICE_FAIL(error, SPLICE_INVALID_ARGUMENT, "option %zu is NULL", i);
        }
        const char **setting = own_setting(&settings, keys[i]);
        if (setting) {
            *setting = values[i];
        }
    }
    self->options.struct_size = sizeof self->options;
    if (settings.threads) {
        SPLICE_TRY(bridge_threads("the option 'threads'", settings.threads, &self->options.threads,
                                  error));
    }
    uint32_t device = 0;
    SPLICE_TRY(search(self, settings.library_dir, error));
    SPLICE_TRY(find_vendor(self, settings.vendor, &device, error));
    SPLICE_TRY(keep_vendor_options(self, keys, values, count, error));
    SPLICE_TRY(SpliceDispatchInitialize(self->library, &self->options, &self->instance, error));
    self->capabilities.struct_size = sizeof self->capabilities;
    SPLICE_TRY(SpliceDispatchGetCapabilities(self->instance, device, &self->capabilities, error));
    SPLICE_TRY(SpliceDispatchDeviceContextCreate(self->instance, device, &self->device, error));
    return settings.report ? open_report(self, settings.report, error) : SPLICE_OK;
}

TflDelegate *tflite_plugin_create_delegate(const char *const *keys, const char *const *values,
                                           size_t count, void (*report)(const char *message)) {
    SplicePool pool = {os_heap(), NULL};
    Delegate *self = SplicePoolAllocate(&pool, 1, sizeof *self);
    SpliceError error;
    if (self) {
        self->base =
            (TflDelegate){.state = self, .apply = claim_nodes, .flags = TFL_FOLLOWS_SHAPES};
        self->pool = pool;
        os_mutex_create(&self->applying);
    }
    /* Python passes the count as an int, which leaves the high half of the register undefined. */
    const SpliceStatus status = self ? open_delegate(self, keys, values, (uint32_t)count, &error)
                                     : SPLICE_NO_MEMORY(&error);
    if (status == SPLICE_OK) {
        return &self->base;
    }
    tflite_plugin_destroy_delegate(self ? &self->base : NULL);
    if (report) {
        SpliceErrorPrefix(&error, "splice");
        report(error.message);
    }
    return NULL;
}

void tflite_plugin_destroy_delegate(TflDelegate *delegate) {
    if (!delegate) {
        return;
    }
    Delegate *self = delegate->state;
    if (self->report && self->report != stderr) {
        (void)fclose(self->report);
    }
    SpliceDispatchDeviceContextDestroy(self->device);
    SpliceDispatchShutdown(self->instance);
    SpliceEnvironmentDestroy(self->environment);
    os_mutex_destroy(&self->applying);
    SplicePoolFree(self->pool);
}
