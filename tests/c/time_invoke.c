/* `time_invoke LIBRARY` times one small ADD on a vendor, through SpliceDispatchInvoke and
 * straight through the vendor's table. It prints a pair of nanosecond figures for each round. */
#include <dlfcn.h>
#include <time.h>

#include "support.h"

enum { ROUNDS = 31, CALLS = 200000 };

/* The vendor's own handle is private to the core, so a shim around its table notes it. */
static SpliceVendor shim;
static const SpliceDispatchInterface *original;
static const SpliceVendor *original_root;
static SpliceVendorInvocation *direct;

static SpliceStatus initialize(const SpliceVendor *vendor, const SpliceHost *host,
                               const SpliceOptions *options, SpliceVendorInstance **instance,
                               SpliceError *error) {
    (void)vendor;
    return original->Initialize(original_root, host, options, instance, error);
}

static SpliceStatus note_invocation(SpliceVendorExecutable *executable, uint32_t entry_point,
                                    SpliceVendorInvocation **invocation, SpliceError *error) {
    const SpliceStatus status =
        original->InvocationContextCreate(executable, entry_point, invocation, error);
    direct = *invocation;
    return status;
}

static const SpliceVendor *entry(uint32_t host_abi_version) {
    (void)host_abi_version;
    return &shim;
}

static SpliceDeviceContext *open_device(const char *path) {
    static SpliceDispatchInterface table;
    /* NOLINTNEXTLINE(clang-analyzer-optin.taint.GenericTaint): the caller picks the library. */
    void *library = dlopen(path, RTLD_NOW);
    CHECK(library);
    SpliceVendorEntry query;
    const void *symbol = dlsym(library, "SpliceVendorQuery");
    memcpy((void *)&query, (const void *)&symbol, sizeof query);
    original_root = query(SPLICE_ABI_VERSION);
    original = original_root->dispatch;
    table = *original;
    table.Initialize = initialize;
    table.InvocationContextCreate = note_invocation;
    shim = *original_root;
    shim.dispatch = &table;

    SpliceError error;
    SpliceEnvironment *environment;
    Instances instances;
    SpliceDeviceContext *device;
    CHECK_OK(SpliceEnvironmentCreate(NULL, &environment, &error));
    CHECK_OK(SpliceEnvironmentAddVendor(environment, shim.id, entry, &error));
    CHECK_OK(instances_open(environment, 1, &instances, &error));
    CHECK_OK(SpliceDispatchDeviceContextCreate(instances.all[0], 0, &device, &error));
    return device;
}

static SpliceInvocationContext *prepare(SpliceDeviceContext *device) {
    SpliceError error;
    SpliceExecutable *executable;
    SpliceInvocationContext *invocation;
    const SpliceExecutableSource source = {.struct_size = sizeof source,
                                           .format = SPLICE_EXECUTABLE_GRAPH_VIEW,
                                           .graph_view = sum_graph(1)};
    CHECK_OK(SpliceDispatchExecutableLoad(device, &source, &executable, &error));
    CHECK_OK(SpliceDispatchInvocationContextCreate(executable, NULL, &invocation, &error));
    for (uint32_t port = 0; port < 3; port++) {
        SpliceRequirements needs = {.struct_size = sizeof needs};
        SpliceBuffer *buffer;
        SpliceRegistration *registration;
        size_t size;
        CHECK_OK(SpliceDispatchGetOutputRequirements(invocation, 0, &needs, &error));
        CHECK_OK(SpliceBufferCreate(device, &needs, NULL, &buffer, &error));
        void *bytes = buffer_bytes(buffer, &size);
        memset(bytes, 0, size);
        CHECK_OK(SpliceDispatchRegisterTensorBuffer(device, buffer, &registration, &error));
        CHECK_OK((port < 2 ? SpliceDispatchAttachInput : SpliceDispatchAttachOutput)(
            invocation, port % 2, registration, &error));
    }
    return invocation;
}

static double now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

int main(int count, char **arguments) {
    SpliceError error;
    CHECK(count == 2);
    SpliceInvocationContext *invocation = prepare(open_device(arguments[1]));
    const SpliceInvokeOptions options = {.struct_size = sizeof options};
    for (int round = 0; round < ROUNDS; round++) {
        const double start = now_ns();
        for (int i = 0; i < CALLS; i++) {
            CHECK_OK(SpliceDispatchInvoke(invocation, NULL, &error));
        }
        const double middle = now_ns();
        for (int i = 0; i < CALLS; i++) {
            CHECK_OK(original->Invoke(direct, &options, &error));
        }
        printf("%f %f\n", (middle - start) / CALLS, (now_ns() - middle) / CALLS);
    }
    return 0;
}
