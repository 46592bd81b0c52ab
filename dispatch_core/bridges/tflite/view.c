#include "bridges/tflite/view.h"

#include <math.h>

#include "bridges/tflite/arithmetic.h"
#include "bridges/tflite/operators.h"
#include "splice/dispatch.h"

enum { CONSTANT_ALIGNMENT = 16 };
enum { READ = 1, WRITTEN = 2 }; /* Bits of View.uses. */

Node *nodes_copy(TflContext *context, const TflInts *indices, SplicePool *pool) {
    Node *nodes = SplicePoolAllocate(pool, (uint64_t)indices->count, sizeof *nodes);
    for (int i = 0; nodes && i < indices->count; i++) {
        TflNode *node;
        TflKernel *kernel;
        if (context->get_node(context, indices->items[i], &node, &kernel) != TFL_OK) {
            return NULL;
        }
        nodes[i] = (Node){*node, *kernel, indices->items[i]};
    }
    return nodes;
}

static bool has_type(const TflTensor *tensor, SpliceElementType wanted) {
    SpliceElementType type;
    return bridge_element_type(tensor->type, &type) && type == wanted;
}

bool node_widens_weights(const TflContext *context, const Node *node) {
    const TflInts *inputs = node->node.inputs;
    const TflInts *outputs = node->node.outputs;
    if (node->kernel.code != SPLICE_OP_DEQUANTIZE || inputs->count != 1 || outputs->count != 1 ||
        inputs->items[0] < 0 || outputs->items[0] < 0) {
        return false;
    }
    const TflTensor *from = &context->tensors[inputs->items[0]];
    return from->storage == TFL_IN_MODEL && !from->sparsity && has_type(from, SPLICE_FLOAT16) &&
           has_type(&context->tensors[outputs->items[0]], SPLICE_FLOAT32);
}

View *view_create(const TflContext *context, Widened widened, const Node *nodes, int node_count,
                  SplicePool *pool) {
    View *self = SplicePoolAllocate(pool, 1, sizeof *self);
    if (!self) {
        return NULL;
    }
    /* The view needs room for each operand, and for a clamped bias for each node. */
    uint64_t count = (uint64_t)node_count;
    for (int i = 0; i < node_count; i++) {
        count += (uint64_t)nodes[i].node.inputs->count + (uint64_t)nodes[i].node.outputs->count;
    }
    *self = (View){
        .context = context,
        .pool = pool,
        .widened = widened,
        .graphs = {&self->graph},
        .view = {sizeof self->view, 0, 1, 1, self->graphs},
        .tensors = (const SpliceTensor **)SplicePoolAllocate(pool, count, sizeof(void *)),
        .operators =
            (const SpliceOperator **)SplicePoolAllocate(pool, (uint64_t)node_count, sizeof(void *)),
        .inputs = SplicePoolAllocate(pool, count, sizeof(int32_t)),
        .outputs = SplicePoolAllocate(pool, count, sizeof(int32_t)),
        .number_of = SplicePoolAllocate(pool, widened.count, sizeof(int32_t)),
        .source_of = SplicePoolAllocate(pool, count, sizeof(int32_t)),
        .uses = SplicePoolAllocate(pool, count, 1),
    };
    self->graph = (SpliceGraph){.struct_size = sizeof self->graph,
                                .name = "main",
                                .tensors = self->tensors,
                                .operators = self->operators,
                                .inputs = self->inputs,
                                .outputs = self->outputs};
    const bool complete = self->tensors && self->operators && self->inputs && self->outputs &&
                          self->number_of && self->source_of && self->uses;
    return complete ? self : NULL;
}

typedef struct Described {
    SpliceTensor tensor;
    SpliceQuantization quantization;
    int32_t dims[SPLICE_MAX_RANK];
} Described;

static bool is_quantized(const TflTensor *source, SpliceElementType type) {
    const TflAffine *affine = source->quantization.affine;
    if (source->quantization.kind != TFL_AFFINE || !affine || !affine->scales ||
        type == SPLICE_FLOAT32 || type == SPLICE_FLOAT16 || type == SPLICE_BOOL) {
        return false;
    }
    bool any = false; /* Old converters write a scale of 0 for "none". */
    for (int i = 0; i < affine->scales->count; i++) {
        any |= affine->scales->items[i] != 0;
    }
    return any;
}

static SpliceStatus describe_quantization(const TflAffine *affine, SplicePool *pool,
                                          Described *made, SpliceError *error) {
    const int count = affine->scales->count;
    const int given = affine->zero_points ? affine->zero_points->count : 0;
    if (given > 1 && given != count) {
        return SPLICE_FAIL(error, SPLICE_UNSUPPORTED, "its scales and zero points do not pair up");
    }
    int32_t *zero_points = SplicePoolAllocate(pool, (uint64_t)count, sizeof *zero_points);
    if (!zero_points) {
        return SPLICE_NO_MEMORY(error);
    }
    for (int i = 0; given && i < count; i++) {
        zero_points[i] = affine->zero_points->items[given > 1 ? i : 0];
    }
    made->quantization = (SpliceQuantization){
        .struct_size = sizeof made->quantization,
        .scheme = count > 1 ? SPLICE_PER_AXIS : SPLICE_PER_TENSOR,
        .count = (uint32_t)count,
        /* Some converters copy a filter's axis to its one-dimensional bias. */
        .axis = count > 1 && made->tensor.rank > 1 ? (uint32_t)affine->axis : 0,
        .scales = affine->scales->items,
        .zero_points = zero_points,
    };
    made->tensor.quantization = &made->quantization;
    return SPLICE_OK;
}

static float from_half(uint32_t bits) {
    const int exponent = (int)(bits >> 10 & 31);
    const uint32_t fraction = bits & 1023;
    const float size = exponent == 31 ? (fraction ? NAN : INFINITY)
                       : exponent     ? ldexpf((float)(fraction + 1024), exponent - 25)
                                      : ldexpf((float)fraction, -24);
    return bits >> 15 ? -size : size;
}

static SpliceStatus describe_constant(const TflTensor *source, bool widen, SplicePool *pool,
                                      SpliceTensor *tensor, SpliceError *error) {
    const uint8_t *bytes = source->data;
    tensor->data = bytes;
    tensor->data_size = (uint64_t)source->size * (widen ? 2 : 1);
    if (!widen && bytes && (uintptr_t)bytes % CONSTANT_ALIGNMENT == 0) {
        return SPLICE_OK;
    }
    float *copy = SplicePoolAllocateAligned(pool, tensor->data_size, 1, CONSTANT_ALIGNMENT);
    if (!copy) {
        return SPLICE_NO_MEMORY(error);
    }
    for (size_t i = 0; bytes && widen && i < source->size / 2; i++) {
        copy[i] = from_half(bytes[2 * i] | (uint32_t)bytes[2 * i + 1] << 8);
    }
    if (bytes && !widen) {
        memcpy(copy, bytes, source->size);
    }
    tensor->data = copy;
    return SPLICE_OK;
}

/* Only for a constant matrix with float16 scales, whose blocks lie along its rows. */
static SpliceStatus describe_blocks(const View *self, const TflBlockwise *blocks, Described *made,
                                    SpliceError *error) {
    const bool has_scales = blocks && (size_t)blocks->scales < self->context->tensor_count;
    const TflTensor *source = has_scales ? &self->context->tensors[blocks->scales] : NULL;
    if (!source || blocks->zero_points >= 0 || made->tensor.rank != 2 || !made->tensor.data ||
        source->storage != TFL_IN_MODEL || !has_type(source, SPLICE_FLOAT16) || !source->shape ||
        source->shape->count != 2 || source->shape->items[0] != made->dims[0]) {
        return SPLICE_FAIL(error, SPLICE_UNSUPPORTED,
                           "it has another form of block-wise quantisation");
    }
    SpliceTensor scales;
    SPLICE_TRY(describe_constant(source, false, self->pool, &scales, error));
    made->quantization = (SpliceQuantization){.struct_size = sizeof made->quantization,
                                              .scheme = SPLICE_PER_BLOCK_HALF,
                                              .axis = 1,
                                              .block_size = (uint64_t)blocks->block_size,
                                              .half_scales = scales.data,
                                              .half_scale_count = scales.data_size / 2};
    made->tensor.quantization = &made->quantization;
    return SPLICE_OK;
}

static SpliceStatus describe(const View *self, int index, Described *made, SpliceError *error) {
    const int32_t narrow = self->widened.sources[index];
    const bool widen = narrow != SPLICE_NO_TENSOR;
    const TflTensor *source = &self->context->tensors[widen ? narrow : index];
    SpliceElementType type;
    const char *reason =
        !bridge_element_type(source->type, &type)   ? "its type has no fixed size"
        : source->is_variable                       ? "it is state, which TFLite resets"
        : source->sparsity                          ? "it is sparse"
        : source->quantization.kind > TFL_BLOCKWISE ? "its kind of quantisation is unknown"
        : !source->shape || source->shape->count > SPLICE_MAX_RANK ? "its rank is too high"
                                                                   : NULL;
    if (reason) {
        return SPLICE_FAIL(error, SPLICE_UNSUPPORTED, "%s", reason);
    }
    memcpy(made->dims, source->shape->items, (size_t)source->shape->count * sizeof *made->dims);
    made->tensor = (SpliceTensor){.struct_size = sizeof made->tensor,
                                  .element_type = widen ? SPLICE_FLOAT32 : type,
                                  .rank = (uint32_t)source->shape->count,
                                  .dims = made->dims,
                                  .name = source->name ? source->name : ""};
    if (is_quantized(source, type)) {
        SPLICE_TRY(describe_quantization(source->quantization.affine, self->pool, made, error));
    }
    if (source->storage == TFL_IN_MODEL) {
        SPLICE_TRY(describe_constant(source, widen, self->pool, &made->tensor, error));
    }
    if (source->quantization.kind == TFL_BLOCKWISE) {
        SPLICE_TRY(describe_blocks(self, source->quantization.blockwise, made, error));
    }
    return SpliceTensorCheck(&made->tensor, error) == SPLICE_OK ? SPLICE_OK : SPLICE_UNSUPPORTED;
}

static SpliceStatus find_or_add(View *self, int index, const SpliceTensor **tensor,
                                SpliceError *error) {
    if (!self->number_of[index]) {
        Described *made = SplicePoolAllocate(self->pool, 1, sizeof *made);
        const SpliceStatus status =
            made ? describe(self, index, made, error) : SPLICE_NO_MEMORY(error);
        if (status != SPLICE_OK) {
            SpliceErrorPrefix(error, "tensor %d", index);
            return status;
        }
        self->source_of[self->graph.tensor_count] = index;
        self->tensors[self->graph.tensor_count++] = &made->tensor;
        self->number_of[index] = (int32_t)self->graph.tensor_count;
    }
    *tensor = self->tensors[self->number_of[index] - 1];
    return SPLICE_OK;
}

/* Sets `*numbers` to the operands' tensor indices in the view. Operand i must be constant if bit i
 * of `constants` is set. */
static SpliceStatus add_operands(View *self, const TflInts *operands, uint32_t constants,
                                 const int32_t **numbers, SpliceError *error) {
    int32_t *made = SplicePoolAllocate(self->pool, (uint64_t)operands->count, sizeof *made);
    if (!made) {
        return SPLICE_NO_MEMORY(error);
    }
    for (int i = 0; i < operands->count; i++, constants >>= 1) {
        const int index = operands->items[i];
        made[i] = SPLICE_NO_TENSOR;
        if (index < 0) {
            continue;
        }
        const SpliceTensor *tensor = NULL;
        SPLICE_TRY(find_or_add(self, index, &tensor, error));
        if ((constants & 1) && !tensor->data) {
            return SPLICE_FAIL(error, SPLICE_UNSUPPORTED,
                               "the shape of its output depends on input %d, which is computed", i);
        }
        made[i] = self->number_of[index] - 1;
    }
    *numbers = made;
    return SPLICE_OK;
}

static void mark(const View *self, const int32_t *numbers, uint32_t count, uint8_t use) {
    for (uint32_t i = 0; i < count; i++) {
        if (numbers[i] != SPLICE_NO_TENSOR) {
            self->uses[numbers[i]] |= use;
        }
    }
}

/* Returns SPLICE_UNSUPPORTED for an operator that a vendor could get wrong, unless clamping its
 * bias makes it safe. */
static SpliceStatus check_arithmetic(View *self, SpliceOperator *op, SpliceError *error) {
    const Site site = {op, self->tensors};
    const char *fault = arithmetic_fault(site);
    if (fault) {
        return SPLICE_FAIL(error, SPLICE_UNSUPPORTED, "%s", fault);
    }
    const SpliceTensor *bias;
    uint32_t position;
    SPLICE_TRY(sums_check(site, self->pool, &bias, &position, error));
    if (bias) { /* Add a new tensor, since another layer may share the old bias. */
        const int32_t number = (int32_t)self->graph.tensor_count++;
        self->tensors[number] = bias;
        self->source_of[number] = self->source_of[op->inputs[position]];
        ((int32_t *)op->inputs)[position] = number;
    }
    return SPLICE_OK;
}

SpliceStatus view_add(View *self, const Node *node, SpliceError *error) {
    const OperatorSpec *spec = operator_spec(node->kernel.code);
    SPLICE_TRY(operator_check(self->context, node, error));
    SpliceOperator *op = SplicePoolAllocate(self->pool, 1, sizeof *op);
    if (!op || !operator_attributes(spec, node->node.options, self->pool, op)) {
        return SPLICE_NO_MEMORY(error);
    }
    op->struct_size = sizeof *op;
    op->code = node->kernel.code;
    op->version = node->kernel.version;
    op->input_count = (uint32_t)node->node.inputs->count;
    op->output_count = (uint32_t)node->node.outputs->count;
    SPLICE_TRY(add_operands(self, node->node.inputs, spec->shape_inputs, &op->inputs, error));
    SPLICE_TRY(add_operands(self, node->node.outputs, 0, &op->outputs, error));
    SPLICE_TRY(check_arithmetic(self, op, error));
    mark(self, op->inputs, op->input_count, READ);
    mark(self, op->outputs, op->output_count, WRITTEN);
    self->operators[self->graph.operator_count++] = op;
    return SPLICE_OK;
}

void view_finish(View *self, const TflInts *wanted) {
    SpliceGraph *graph = &self->graph;
    for (int32_t number = 0; number < (int32_t)graph->tensor_count; number++) {
        if (self->uses[number] == READ && !self->tensors[number]->data) {
            self->inputs[graph->input_count++] = number;
        } else if (self->uses[number] == WRITTEN && !wanted) {
            self->outputs[graph->output_count++] = number;
        }
    }
    for (int i = 0; wanted && i < wanted->count; i++) {
        const int32_t number = self->number_of[wanted->items[i]] - 1;
        if (number >= 0 && (self->uses[number] & WRITTEN)) {
            self->outputs[graph->output_count++] = number;
        }
    }
}
