/* Finds the vendors that a model's plan names, and starts and stops them. */
#include "plan/model.h"

#define LIBRARY_PATH "SPLICE_LIBRARY_PATH"

enum { LONGEST_ID = 63 };

typedef struct Search {
    SpliceModel *model;
    const SpliceModelOptions *options;
} Search;

#ifdef SPLICE_STATIC

static SpliceStatus add_from_file(const Search *search, const char *id, SpliceError *error) {
    (void)search;
    return SPLICE_FAIL(error, SPLICE_NOT_FOUND,
                       "the plan needs the vendor '%s', which is not among those linked in", id);
}

#else

enum { PATH_CAPACITY = 4096 };

/* Writes the vendor library's path to `path`, and returns true if that file exists. Its folder is
 * the first `length` bytes of `directory`, followed by `below`. */
static bool is_in(const char *directory, size_t length, const char *below, const char *id,
                  char path[PATH_CAPACITY]) {
    return length && length < PATH_CAPACITY &&
           (size_t)snprintf(path, PATH_CAPACITY, "%.*s%s/libsplice_vendor_%s.so", (int)length,
                            directory, below, id) < PATH_CAPACITY &&
           os_file_exists(path);
}

/* Looks where Splice installs its vendors, then beside this library, and then in a build tree. */
static bool is_bundled(const char *id, char path[PATH_CAPACITY]) {
    const char *own = os_own_path();
    const char *slash = own ? strrchr(own, '/') : NULL;
    const size_t length = slash ? (size_t)(slash - own) : 0;
    char in_build_tree[sizeof "/../vendors/" + LONGEST_ID];
    (void)snprintf(in_build_tree, sizeof in_build_tree, "/../vendors/%s", id);
    return is_in(own, length, "/" SPLICE_VENDOR_DIR, id, path) ||
           is_in(own, length, "", id, path) || is_in(own, length, in_build_tree, id, path);
}

static bool locate(const char *const *directories, const char *id, char path[PATH_CAPACITY]) {
    for (; directories && *directories; directories++) {
        if (is_in(*directories, strlen(*directories), "", id, path)) {
            return true;
        }
    }
    for (const char *rest = os_variable(LIBRARY_PATH); rest && *rest; rest += *rest == ':') {
        const size_t length = strcspn(rest, ":");
        if (is_in(rest, length, "", id, path)) {
            return true;
        }
        rest += length;
    }
    return is_bundled(id, path);
}

static SpliceStatus add_from_file(const Search *search, const char *id, SpliceError *error) {
    char path[PATH_CAPACITY];
    if (!locate(search->options->library_dirs, id, path)) {
        return SPLICE_FAIL(error, SPLICE_NOT_FOUND,
                           "the plan needs the vendor '%s', and no library directory holds "
                           "libsplice_vendor_%s.so; name one that does, or add it to " LIBRARY_PATH,
                           id, id);
    }
    return SpliceEnvironmentAddLibrary(search->model->environment, path, error);
}

#endif

static SpliceStatus add_library(const Search *search, const char *id, SpliceError *error) {
    for (const SpliceVendorEntry *entry = search->options->linked_vendors; entry && *entry;
         entry++) {
        const SpliceVendor *root = (*entry)(SPLICE_ABI_VERSION);
        if (root && SPLICE_HAS_FIELD(SpliceVendor, root, id) &&
            SPLICE_VERSION_MAJOR(root->abi_version) == SPLICE_VERSION_MAJOR(SPLICE_ABI_VERSION) &&
            root->id && strcmp(root->id, id) == 0) {
            return SpliceEnvironmentAddVendor(search->model->environment, id, *entry, error);
        }
    }
    return add_from_file(search, id, error);
}

static SpliceStatus add_vendor(void *context, const char *id, SpliceError *error) {
    const Search *search = context;
    SpliceModel *model = search->model;
    /* The id is untrusted, and becomes part of a path. */
    const size_t length = strspn(id, "abcdefghijklmnopqrstuvwxyz0123456789_");
    if (length == 0 || length > LONGEST_ID || id[length]) {
        return SPLICE_FAIL(error, SPLICE_CORRUPT, "the plan names a vendor whose id is not valid");
    }
    ModelVendor **end = &model->vendors;
    for (; *end; end = &(*end)->next) {
        if (strcmp((*end)->library->id, id) == 0) {
            return SPLICE_OK;
        }
    }
    SpliceLibrary *library;
    SPLICE_TRY(add_library(search, id, error));
    SPLICE_TRY(SpliceEnvironmentFindLibrary(model->environment, id, &library, error));
    *end = SplicePoolAllocate(&model->pool, 1, sizeof **end);
    if (!*end) {
        return SPLICE_NO_MEMORY(error);
    }
    (*end)->library = library;
    (*end)->options =
        (SpliceOptions){.struct_size = sizeof(SpliceOptions), .threads = search->options->threads};
    model->vendor_count++;
    return SPLICE_OK;
}

/* Adds a copy of "vendor.key=value" to that vendor's options, which have room for `capacity`
 * settings. The last value for a key wins. */
static SpliceStatus add_setting(SpliceModel *model, const char *setting, size_t capacity,
                                SpliceError *error) {
    const size_t dot = strcspn(setting, ".=");
    const size_t equals = strcspn(setting, "=");
    if (dot == 0 || dot + 1 >= equals || !setting[equals]) {
        return SPLICE_FAIL(error, SPLICE_INVALID_ARGUMENT,
                           "the setting '%s' is not of the form vendor.key=value", setting);
    }
    const size_t size = strlen(setting) + 1;
    char *copy = SplicePoolAllocate(&model->pool, size, 1);
    if (!copy) {
        return SPLICE_NO_MEMORY(error);
    }
    memcpy(copy, setting, size);
    copy[dot] = copy[equals] = '\0';
    ModelVendor *vendor = model->vendors;
    while (vendor && strcmp(vendor->library->id, copy) != 0) {
        vendor = vendor->next;
    }
    if (!vendor) {
        return SPLICE_FAIL(error, SPLICE_INVALID_ARGUMENT,
                           "the setting '%s' is for a vendor that the plan does not use", setting);
    }
    SpliceOptions *options = &vendor->options;
    const char **keys = (const char **)options->keys;
    keys =
        keys ? keys : (const char **)SplicePoolAllocate(&model->pool, capacity, 2 * sizeof *keys);
    if (!keys) {
        return SPLICE_NO_MEMORY(error);
    }
    uint32_t index = 0;
    while (index < options->count && strcmp(keys[index], copy + dot + 1) != 0) {
        index++;
    }
    options->count += index == options->count;
    keys[index] = copy + dot + 1;
    keys[capacity + index] = copy + equals + 1;
    options->keys = keys;
    options->values = keys + capacity;
    return SPLICE_OK;
}

static SpliceStatus add_settings(SpliceModel *model, const char *const *given, SpliceError *error) {
    const char *first = model->image.settings;
    const char *end = first + model->image.settings_size;
    size_t capacity = 0;
    for (const char *stored = first; stored < end; stored += strlen(stored) + 1) {
        capacity++;
    }
    for (const char *const *each = given; each && *each; each++) {
        capacity++;
    }
    for (const char *stored = first; stored < end; stored += strlen(stored) + 1) {
        SPLICE_TRY(add_setting(model, stored, capacity, error));
    }
    for (; given && *given; given++) {
        SPLICE_TRY(add_setting(model, *given, capacity, error));
    }
    return SPLICE_OK;
}

SpliceStatus model_find_vendors(SpliceModel *model, const SpliceModelOptions *options,
                                SpliceError *error) {
    Search search = {model, options};
    for (uint32_t entry = 0; entry < model->entry_count; entry++) {
        const SplicePlanSource source = model_source(model, entry);
        SPLICE_TRY(plan_visit_vendors(&source, add_vendor, &search, error));
    }
    SPLICE_TRY(add_settings(model, options->settings, error));
    model->instances = (SpliceDispatch **)SplicePoolAllocate(&model->pool, model->vendor_count,
                                                             sizeof(SpliceDispatch *));
    return model->instances ? SPLICE_OK : SPLICE_NO_MEMORY(error);
}

SpliceStatus model_start_vendors(SpliceModel *model, SpliceError *error) {
    SpliceDispatch **instance = model->instances;
    for (const ModelVendor *vendor = model->vendors; vendor; vendor = vendor->next, instance++) {
        if (!*instance) {
            SPLICE_TRY(
                SpliceDispatchInitialize(vendor->library, &vendor->options, instance, error));
        }
    }
    return SPLICE_OK;
}

void model_stop_vendors(SpliceModel *model) {
    for (uint32_t i = 0; model->instances && i < model->vendor_count; i++) {
        SpliceDispatchShutdown(model->instances[i]);
        model->instances[i] = NULL;
    }
}
