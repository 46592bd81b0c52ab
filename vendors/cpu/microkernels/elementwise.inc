/* Elementwise work and pooling. The plain loops are ones that compilers vectorise unaided. */

typedef struct Operand {
    Scaler scaler;
    Ints offset;
    int32_t headroom;
    uint8_t flip;
} Operand;

INLINE Operand operand_make(const CpuOperand *operand) {
    return (Operand){scaler_make(ints_splat(operand->multiplier), ints_splat(operand->shift)),
                     ints_splat(-operand->zero_point), operand->headroom, operand->flip};
}

INLINE Ints operand_load(const Operand *operand, const uint8_t *input) {
    const Ints centred = ints_add(ints_widen(input, operand->flip), operand->offset);
    return scale_any(ints_shift_left(centred, operand->headroom), &operand->scaler);
}

/* Gives a whole block to read: `input` itself, or a padded copy of what is left of it. */
INLINE const uint8_t *whole_block(const uint8_t *input, size_t left, uint8_t spare[BLOCK]) {
    return left >= BLOCK ? input : memcpy(memset(spare, 0, BLOCK), input, left);
}

static void add_q8(const void *a, const void *b, void *output, size_t count, const CpuAdd *add) {
    const Operand operands[2] = {operand_make(&add->operands[0]), operand_make(&add->operands[1])};
    const Scaler scaler = scaler_make(ints_splat(add->multiplier), ints_splat(add->shift));
    const Narrower narrower = narrower_make(&add->finish);
    uint8_t spare[2][BLOCK];
    for (size_t i = 0; i < count; i += BLOCK) {
        const uint8_t *x = whole_block((const uint8_t *)a + i, count - i, spare[0]);
        const uint8_t *y = whole_block((const uint8_t *)b + i, count - i, spare[1]);
        Ints sums[2];
        UNROLLED for (size_t v = 0; v < 2; v++) {
            const Ints sum = ints_add(operand_load(&operands[0], x + v * CPU_LANES),
                                      operand_load(&operands[1], y + v * CPU_LANES));
            sums[v] = scale_any(sum, &scaler);
        }
        store_bytes((uint8_t *)output + i, sums[0], sums[1], &narrower, count - i);
    }
}

static void requantize(const uint8_t *input, uint8_t *output, size_t count,
                       const CpuOperand *operand, const CpuOutput *finish) {
    const Operand source = operand_make(operand);
    const Narrower narrower = narrower_make(finish);
    uint8_t spare[BLOCK];
    for (size_t i = 0; i < count; i += BLOCK) {
        const uint8_t *x = whole_block(input + i, count - i, spare);
        store_bytes(output + i, operand_load(&source, x), operand_load(&source, x + CPU_LANES),
                    &narrower, count - i);
    }
}

static void add_f32(const void *a, const void *b, void *output, size_t count, const CpuAdd *add) {
    const CpuOutput finish = add->finish;
    const float *x = a;
    const float *y = b;
    size_t i = 0;
    for (; i + CPU_LANES <= count; i += CPU_LANES) {
        store_floats((float *)output + i, floats_add(floats_load(x + i), floats_load(y + i)),
                     &finish, CPU_LANES);
    }
    for (; i < count; i++) {
        store_floats((float *)output + i, floats_splat(x[i] + y[i]), &finish, 1);
    }
}

static void flip_bytes(const uint8_t *restrict input, size_t count, uint8_t flip,
                       void *restrict output) {
    for (size_t i = 0; i < count; i++) {
        ((uint8_t *)output)[i] = input[i] ^ flip;
    }
}

static int32_t sum_bytes(const uint8_t *input, size_t count, uint8_t flip) {
    uint32_t sum = 0;
    for (size_t i = 0; i < count; i++) {
        sum += (uint32_t)(int8_t)(input[i] ^ flip);
    }
    return (int32_t)sum;
}

#define DEFINE_FOLD(name, Input, Total, read, combine)                                             \
    static void name(const void *input, size_t pixels, size_t channels, uint8_t flip,              \
                     void *accumulators) {                                                         \
        typedef Total Accumulator;                                                                 \
        Accumulator *restrict totals = accumulators;                                               \
        (void)flip;                                                                                \
        for (size_t pixel = 0; pixel < pixels; pixel++) {                                          \
            const Input *restrict values = (const Input *)input + pixel * channels;                \
            for (size_t i = 0; i < channels; i++) {                                                \
                const Accumulator value = (read);                                                  \
                totals[i] = (combine);                                                             \
            }                                                                                      \
        }                                                                                          \
    }

DEFINE_FOLD(sum_q8, uint8_t, int32_t, (int32_t)(int8_t)(values[i] ^ flip), totals[i] + value)
DEFINE_FOLD(max_q8, uint8_t, int32_t, (int32_t)(int8_t)(values[i] ^ flip),
            value > totals[i] ? value : totals[i])
DEFINE_FOLD(sum_f32, float, float, values[i], totals[i] + value)
DEFINE_FOLD(max_f32, float, float, values[i], value > totals[i] ? value : totals[i])
