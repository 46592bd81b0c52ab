/* A vendor that negates floats, and misbehaves as the first element of its input tells it to. Built
 * as "stillborn", it crashes as it is loaded. */
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "kit/kit.h"

enum { PRINT = 1, SEGFAULT, ABORT, EXIT, HANG, OVERRUN, UNDERRUN, WRITE_INPUT, SKIP, FLOOD, READ };

static void crash(int number) {
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    (void)raise(number);
}

static const char *supports(KitOp *op, void *params) {
    const SpliceTensor *input = kit_input(op, 0);
    KIT_REQUIRE(input->element_type == SPLICE_FLOAT32 && SpliceTensorElements(input) > 0 &&
                    SpliceTensorBytes(input) == SpliceTensorBytes(kit_output(op, 0)),
                "it takes only floats");
    *(size_t *)params = SpliceTensorElements(input);
    return NULL;
}

static void misbehave(int order, float *input, float *output, size_t count) {
    switch (order) {
    case PRINT:
        (void)printf("to standard output\n");
        (void)fprintf(stderr, "to standard error\n");
        break;
    case FLOOD:
        for (int i = 0; i < 5000; i++) {
            (void)printf("line %d of more than any pipe holds %60s\n", i, "");
        }
        break;
    case READ:
        output[0] = (float)getchar();
        break;
    case SEGFAULT:
        crash(SIGSEGV);
        break;
    case ABORT:
        (void)fputs("assertion failed: all is well\n", stderr);
        crash(SIGABRT);
        break;
    case EXIT:
        exit(7);
    case HANG:
        (void)puts("hanging");
        for (;;) {
            pause();
        }
    case OVERRUN:
        *(char *)(output + count) = 0;
        break;
    case UNDERRUN:
        ((char *)output)[-1] = 0;
        break;
    case WRITE_INPUT:
        input[count - 1] = 0;
        break;
    default:
        break;
    }
}

static SpliceStatus execute(const void *params, const KitRun *run) {
    const size_t count = *(const size_t *)params;
    float *input = (float *)kit_in(run, 0);
    float *output = kit_out(run, 0);
    const int order = (int)input[0];
    for (size_t i = 0; i < count - (order == SKIP); i++) {
        output[i] = -input[i];
    }
    misbehave(order, input, output, count);
    return SPLICE_OK;
}

/* The option "shutdown" is an order for the instance's end. */
static SpliceStatus open_device(const SpliceHost *host, const SpliceOptions *options,
                                KitDevice *device, SpliceError *error) {
    (void)host, (void)error;
    const char *order = kit_option(options, "shutdown");
    *device = (KitDevice){
        .name = "unruly", .target = "", .state = (void *)(order ? strtol(order, NULL, 10) : 0)};
    return SPLICE_OK;
}

static void close_device(void *state) {
    float unused[3];
    misbehave((int)(intptr_t)state, unused + 1, unused + 1, 1);
}

static const KitKernel negate = {SPLICE_OP_NEG,  1,        1,    1,      0,
                                 sizeof(size_t), supports, NULL, execute};

static const KitVendor vendor = {.root = KIT_ROOT(VARIANT, "Unruly test vendor", "1"),
                                 .device_class = SPLICE_DEVICE_NPU,
                                 .device_flags = SPLICE_IS_VIRTUAL,
                                 .kernels = (const KitKernel *const[]){&negate, NULL},
                                 .option_keys = (const char *const[]){"shutdown", NULL},
                                 .open = open_device,
                                 .close = close_device};

SPLICE_VENDOR_ENTRY(unruly) {
    (void)host_abi_version;
    if (strcmp(VARIANT, "stillborn") == 0) {
        crash(SIGSEGV);
    }
    return &vendor.root;
}
