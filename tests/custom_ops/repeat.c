/* A custom operator in C. "Repeat" lays a float vector end to end as often as its one option byte
 * says. */
#include <stdlib.h>

#include "splice/custom_operator.h"
#include "splice/helpers.h"

static SpliceStatus init(void *context, const void *options, uint64_t size, void **state,
                         SpliceError *error) {
    (void)context;
    if (size != 1) {
        return SPLICE_FAIL(error, SPLICE_INVALID_ARGUMENT, "it needs one option byte");
    }
    *state = malloc(1);
    if (!*state) {
        return SPLICE_NO_MEMORY(error);
    }
    memcpy(*state, options, 1);
    return SPLICE_OK;
}

static SpliceStatus prepare(void *state, const SpliceCustomNode *node, SpliceShape *shapes,
                            SpliceError *error) {
    if (node->input_count != 1 || node->output_count != 1 || !node->inputs[0] ||
        node->inputs[0]->rank != 1 || node->inputs[0]->dims[0] > INT32_MAX / UINT8_MAX ||
        node->inputs[0]->element_type != SPLICE_FLOAT32 ||
        node->outputs[0]->element_type != SPLICE_FLOAT32) {
        return SPLICE_FAIL(error, SPLICE_UNSUPPORTED, "it takes and gives one float vector");
    }
    shapes[0] = (SpliceShape){1, {node->inputs[0]->dims[0] * *(const uint8_t *)state}};
    return SPLICE_OK;
}

static SpliceStatus invoke(void *state, const SpliceCustomNode *node, const void *const *inputs,
                           void *const *outputs, SpliceError *error) {
    (void)error;
    const size_t size = SpliceTensorBytes(node->inputs[0]);
    for (size_t i = 0; i < *(const uint8_t *)state; i++) {
        memcpy((char *)outputs[0] + i * size, inputs[0], size);
    }
    return SPLICE_OK;
}

SPLICE_CUSTOM_OPERATORS_ENTRY() {
    static const SpliceCustomOperator repeat = {.struct_size = sizeof repeat,
                                                .name = "Repeat",
                                                .Init = init,
                                                .Prepare = prepare,
                                                .Invoke = invoke,
                                                .Free = free};
    static const SpliceCustomOperator *const all[] = {&repeat, NULL};
    return SPLICE_VERSION_MAJOR(host_abi_version) == SPLICE_VERSION_MAJOR(SPLICE_ABI_VERSION)
               ? all
               : NULL;
}
