/* ONNX Runtime's plugin execution provider. It claims the EPContext nodes that `splice compile`
 * wrote, and nothing else, so it has no importer of its own. */
#include "bridges/onnxruntime/context.h"
#include "bridges/settings.h"
#include "os/os.h"

/* ONNX Runtime stores a provider's options among the session's, under its name in lower case. */
static const char OPTION_PREFIX[] = "ep.spliceexecutionprovider.";

typedef struct Factory {
    OrtEpFactory table;
    const OrtApi *api;
    SplicePool pool;
} Factory;

typedef struct Provider {
    OrtEp table;
    const OrtApi *api;
    SplicePool pool;
    SpliceModelOptions settings;
} Provider;

static SpliceStatus list_nodes(const OrtApi *api, const OrtGraph *graph, SplicePool *pool,
                               const OrtNode ***nodes, size_t *count, SpliceError *error) {
    SPLICE_TRY(from_onnx(api, api->Graph_GetNumNodes(graph, count), error));
    *nodes = (const OrtNode **)SplicePoolAllocate(pool, *count + 1, sizeof(void *));
    return *nodes ? from_onnx(api, api->Graph_GetNodes(graph, *nodes, *count), error)
                  : SPLICE_NO_MEMORY(error);
}

static OrtStatus *get_capability(OrtEp *table, const OrtGraph *graph,
                                 OrtEpGraphSupportInfo *support) {
    Provider *self = (Provider *)table;
    const OrtApi *api = self->api;
    const OrtNode **nodes = NULL;
    size_t count = 0;
    SpliceError error;
    OrtStatus *status =
        to_onnx(api, list_nodes(api, graph, &self->pool, &nodes, &count, &error), &error);
    for (size_t i = 0; !status && nodes && i < count; i++) {
        if (ep_context_is_ours(api, nodes[i])) {
            status =
                api->GetEpApi()->EpGraphSupportInfo_AddNodesToFuse(support, &nodes[i], 1, NULL);
        }
    }
    return status;
}

static OrtStatus *compile(OrtEp *table, const OrtGraph **graphs, const OrtNode **fused_nodes,
                          size_t count, OrtNodeComputeInfo **contexts, OrtNode **context_nodes) {
    (void)context_nodes;
    Provider *self = (Provider *)table;
    SpliceError error;
    for (size_t i = 0; i < count; i++) {
        const OrtNode **nodes = NULL;
        size_t one = 0;
        SpliceStatus status = list_nodes(self->api, graphs[i], &self->pool, &nodes, &one, &error);
        if (status == SPLICE_OK) {
            status = ep_context_create(self->api, nodes[0], fused_nodes[i], self->settings,
                                       &contexts[i], &error);
        }
        if (status != SPLICE_OK) {
            while (i--) {
                ep_context_destroy(contexts[i]);
                contexts[i] = NULL;
            }
            return to_onnx(self->api, status, &error);
        }
    }
    return NULL;
}

static void release_contexts(OrtEp *table, OrtNodeComputeInfo **contexts, size_t count) {
    (void)table;
    for (size_t i = 0; i < count; i++) {
        ep_context_destroy(contexts[i]);
    }
}

static const char *provider_name(const OrtEp *table) {
    (void)table;
    return PROVIDER_NAME;
}

/* Searches these directories, which colons separate, before the others. */
static SpliceStatus add_directories(Provider *self, const char *text, SpliceError *error) {
    self->settings.library_dirs =
        bridge_join(bridge_split(text, ":", &self->pool), self->settings.library_dirs, &self->pool);
    return self->settings.library_dirs ? SPLICE_OK : SPLICE_NO_MEMORY(error);
}

static SpliceStatus add_setting(Provider *self, const char *key, const char *value,
                                SpliceError *error) {
    const size_t size = strlen(key) + strlen(value) + 2;
    char *setting = SplicePoolAllocate(&self->pool, size, 1);
    if (setting) {
        (void)snprintf(setting, size, "%s=%s", key, value);
        self->settings.settings =
            bridge_join(self->settings.settings, (const char *[]){setting, NULL}, &self->pool);
    }
    return setting && self->settings.settings ? SPLICE_OK : SPLICE_NO_MEMORY(error);
}

static SpliceStatus read_option(Provider *self, const char *key, const char *value,
                                SpliceError *error) {
    if (strcmp(key, "threads") == 0) {
        return bridge_threads(key, value, &self->settings.threads, error);
    }
    if (strcmp(key, "library_dir") == 0) {
        return add_directories(self, value, error);
    }
    return strchr(key, '.')
               ? add_setting(self, key, value, error)
               : SPLICE_FAIL(error, SPLICE_INVALID_ARGUMENT,
                             "there is no option '%.80s'; the options are threads, library_dir, "
                             "and a vendor's own, such as cpu.isa",
                             key);
}

static SpliceStatus read_options(Provider *self, const OrtSessionOptions *options,
                                 SpliceError *error) {
    SPLICE_TRY(bridge_read_environment(&self->pool, &self->settings, error));
    OrtKeyValuePairs *entries;
    SPLICE_TRY(
        from_onnx(self->api, self->api->GetSessionOptionsConfigEntries(options, &entries), error));
    const char *const *keys;
    const char *const *values;
    size_t count;
    self->api->GetKeyValuePairs(entries, &keys, &values, &count);
    SpliceStatus status = SPLICE_OK;
    for (size_t i = 0; status == SPLICE_OK && i < count; i++) {
        if (strncmp(keys[i], OPTION_PREFIX, sizeof OPTION_PREFIX - 1) == 0) {
            status = read_option(self, keys[i] + sizeof OPTION_PREFIX - 1, values[i], error);
        }
    }
    self->api->ReleaseKeyValuePairs(entries);
    return status;
}

static void release_provider(OrtEpFactory *factory, OrtEp *table) {
    (void)factory;
    if (table) {
        SplicePoolFree(((Provider *)table)->pool);
    }
}

static OrtStatus *create_provider(OrtEpFactory *factory, const OrtHardwareDevice *const *hardware,
                                  const OrtKeyValuePairs *const *metadata, size_t count,
                                  const OrtSessionOptions *options, const OrtLogger *logger,
                                  OrtEp **provider) {
    (void)hardware, (void)metadata, (void)count, (void)logger;
    const OrtApi *api = ((Factory *)factory)->api;
    SpliceError error;
    SplicePool pool = {os_heap(), NULL};
    Provider *self = SplicePoolAllocate(&pool, 1, sizeof *self);
    if (!self) {
        return to_onnx(api, SPLICE_NO_MEMORY(&error), &error);
    }
    *self = (Provider){.table = {.ort_version_supported = ONNX_API_VERSION,
                                 .GetName = provider_name,
                                 .GetCapability = get_capability,
                                 .Compile = compile,
                                 .ReleaseNodeComputeInfos = release_contexts},
                       .api = api,
                       .pool = pool,
                       .settings = {.struct_size = sizeof self->settings}};
    const SpliceStatus status = read_options(self, options, &error);
    if (status != SPLICE_OK) {
        release_provider(factory, &self->table);
        return to_onnx(api, status, &error);
    }
    *provider = &self->table;
    return NULL;
}

/* Each plan opens its own devices, and its ports are in host memory. So to ONNX Runtime, the
 * provider is one device, on the CPU. */
static OrtStatus *get_devices(OrtEpFactory *factory, const OrtHardwareDevice *const *hardware,
                              size_t count, OrtEpDevice **devices, size_t room, size_t *made) {
    const OrtApi *api = ((Factory *)factory)->api;
    *made = 0;
    for (size_t i = 0; room && i < count; i++) {
        if (api->HardwareDevice_Type(hardware[i]) == ONNX_CPU_DEVICE) {
            OrtStatus *status =
                api->GetEpApi()->CreateEpDevice(factory, hardware[i], NULL, NULL, devices);
            *made = !status;
            return status;
        }
    }
    return NULL;
}

static const char *get_name(const OrtEpFactory *factory) {
    (void)factory;
    return PROVIDER_NAME;
}

static const char *get_vendor(const OrtEpFactory *factory) {
    (void)factory;
    return "Splice";
}

static uint32_t get_vendor_id(const OrtEpFactory *factory) {
    (void)factory;
    return 0;
}

static const char *get_version(const OrtEpFactory *factory) {
    (void)factory;
    return SPLICE_PROJECT_VERSION;
}

static OrtStatus *create_no_transfer(OrtEpFactory *factory, OrtDataTransferImpl **transfer) {
    (void)factory;
    *transfer = NULL;
    return NULL;
}

static bool has_streams(const OrtEpFactory *factory) {
    (void)factory;
    return false;
}

OrtStatus *CreateEpFactories(const char *name, const OrtApiBase *base, const OrtLogger *logger,
                             OrtEpFactory **factories, size_t room, size_t *count) {
    (void)name, (void)logger;
    const OrtApi *api = base->GetApi(ONNX_API_VERSION);
    *count = 0;
    if (!api) {
        return base->GetApi(1)->CreateStatus(ONNX_PROVIDER_FAILED,
                                             "splice: it needs ONNX Runtime 1.24 or later");
    }
    SplicePool pool = {os_heap(), NULL};
    Factory *self = room ? SplicePoolAllocate(&pool, 1, sizeof *self) : NULL;
    if (!self) {
        return api->CreateStatus(ONNX_PROVIDER_FAILED, "splice: there is no room for its factory");
    }
    *self = (Factory){.table = {.ort_version_supported = ONNX_API_VERSION,
                                .GetName = get_name,
                                .GetVendor = get_vendor,
                                .GetSupportedDevices = get_devices,
                                .CreateEp = create_provider,
                                .ReleaseEp = release_provider,
                                .GetVendorId = get_vendor_id,
                                .GetVersion = get_version,
                                .CreateDataTransfer = create_no_transfer,
                                .IsStreamAware = has_streams},
                      .api = api,
                      .pool = pool};
    factories[(*count)++] = &self->table;
    return NULL;
}

OrtStatus *ReleaseEpFactory(OrtEpFactory *factory) {
    if (factory) {
        SplicePoolFree(((Factory *)factory)->pool);
    }
    return NULL;
}
