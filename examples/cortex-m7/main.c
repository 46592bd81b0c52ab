/* Firmware that runs one model with no heap. Semihosting stands in for a sensor and a console: the
 * inputs come from input.bin on the host, and each output is printed in hexadecimal. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include <reference/reference.h>
#include <splice/model.h>

#include "model.h" /* From `splice compile --format c`. */

#ifndef ALL_OPERATORS
REFERENCE_LINK_ONLY(MODEL_REFERENCE_OPERATORS);
#endif

alignas(8) static unsigned char arena[ARENA_BYTES];

static SpliceStatus infer(SpliceModel *model, SpliceError *error) {
    SpliceArenaInfo needs = {.struct_size = sizeof needs};
    SPLICE_TRY(SpliceModelLoad(model, arena, sizeof arena, error));
    SPLICE_TRY(SpliceModelMeasure(model, &needs, error));
    printf("arena %lu\n", (unsigned long)needs.size);

    const SpliceTensor *tensor;
    const int file = open("input.bin", O_RDONLY);
    void *input;
    for (uint32_t i = 0; (input = SpliceModelGetInput(model, i, &tensor)); i++) {
        const size_t size = SpliceTensorBytes(tensor);
        if (file < 0 || (size_t)read(file, input, size) != size) {
            return SPLICE_FAIL(error, SPLICE_FAILED, "input.bin lacks the %zu bytes of '%s'", size,
                               tensor->name);
        }
    }
    SPLICE_TRY(SpliceModelRun(model, error));
    const unsigned char *output;
    for (uint32_t i = 0; (output = SpliceModelGetOutput(model, i, &tensor)); i++) {
        printf("output ");
        for (size_t at = 0; at < SpliceTensorBytes(tensor); at++) {
            printf("%02x", output[at]);
        }
        printf("\n");
    }
    return SPLICE_OK;
}

/* From the linker script: the end of the variables, and the top of the stack. */
extern const char __heap_start[], __stack[];

/* The emulator's memory starts as zeros, so the lowest byte that is not shows the deepest call. */
static size_t stack_used(void) {
    const char *byte = __heap_start;
    while (!*byte) {
        byte++;
    }
    return (size_t)(__stack - byte);
}

int main(void) {
    static const SpliceVendorEntry vendors[] = {SpliceVendorQuery_reference, NULL};
    const SpliceModelOptions options = {.struct_size = sizeof options,
                                        .data = model_image,
                                        .size = sizeof model_image,
                                        .linked_vendors = vendors};
    SpliceModel *model = NULL;
    SpliceError error;
    const int failed = SpliceModelOpen(&options, &model, &error) || infer(model, &error);
    if (failed) {
        printf("error: %s\n", error.message);
    }
    SpliceModelClose(model);
    printf("stack %zu\n", stack_used());
    return failed;
}
