/* Runs a compiled model on raw bytes from standard input, and writes its outputs likewise.
 *
 *     splice compile model.tflite -o model.splice
 *     cc run_model.c $(splice config --cflags --libs) -o run_model
 *     ./run_model model.splice <input.bin >output.bin
 */
#include <stdio.h>

#include <splice/helpers.h>
#include <splice/model.h>

static SpliceStatus infer(SpliceModel *model, SpliceError *error) {
    const SpliceTensor *tensor;
    void *input;
    const void *output;

    /* With an arena in place of NULL, nothing from here on would touch the heap. */
    SPLICE_TRY(SpliceModelLoad(model, NULL, 0, error));
    for (uint32_t i = 0; (input = SpliceModelGetInput(model, i, &tensor)); i++) {
        const size_t size = SpliceTensorBytes(tensor);
        if (fread(input, 1, size, stdin) != size) {
            return SPLICE_FAIL(error, SPLICE_FAILED, "'%s' needs %zu bytes", tensor->name, size);
        }
    }
    SPLICE_TRY(SpliceModelRun(model, error));
    for (uint32_t i = 0; (output = SpliceModelGetOutput(model, i, &tensor)); i++) {
        const size_t size = SpliceTensorBytes(tensor);
        if (fwrite(output, 1, size, stdout) != size || fflush(stdout) != 0) {
            return SPLICE_FAIL(error, SPLICE_FAILED, "cannot write '%s'", tensor->name);
        }
    }
    return SPLICE_OK;
}

int main(int argc, char **argv) {
    if (argc != 2) {
        (void)fprintf(stderr, "usage: run_model MODEL.splice <INPUTS >OUTPUTS\n");
        return 2;
    }
    const SpliceModelOptions options = {.struct_size = sizeof options, .path = argv[1]};
    SpliceModel *model = NULL;
    SpliceError error;
    SpliceStatus status = SpliceModelOpen(&options, &model, &error);
    if (status == SPLICE_OK) {
        status = infer(model, &error);
    }
    if (status != SPLICE_OK) {
        (void)fprintf(stderr, "%s\n", error.message);
    }
    SpliceModelClose(model);
    return status != SPLICE_OK;
}
