/* Matrix multiplication: a register tile, swept down the rows of each block of columns. */

enum { GEMM_COLUMNS = GEMM_VECTORS * CPU_LANES, MOST_ROWS = 6 };

/* Calls `tile(rows, vectors, ...)` with both as constants. */
#define WITH_ROWS(count, most, tile, vectors, ...)                                                 \
    switch (count) {                                                                               \
    case 1:                                                                                        \
        tile(1, vectors, __VA_ARGS__);                                                             \
        break;                                                                                     \
    case 2:                                                                                        \
        tile(2, vectors, __VA_ARGS__);                                                             \
        break;                                                                                     \
    case 3:                                                                                        \
        tile(3, vectors, __VA_ARGS__);                                                             \
        break;                                                                                     \
    case 4:                                                                                        \
        tile(smaller(4, most), vectors, __VA_ARGS__);                                              \
        break;                                                                                     \
    case 5:                                                                                        \
        tile(smaller(5, most), vectors, __VA_ARGS__);                                              \
        break;                                                                                     \
    default:                                                                                       \
        tile(most, vectors, __VA_ARGS__);                                                          \
        break;                                                                                     \
    }

#define SWEEP_ROWS(gemm, most, columns, tile, ...)                                                 \
    for (size_t row = 0; row < (gemm)->rows; row += (most)) {                                      \
        if (GEMM_VECTORS == 2 && (columns) > CPU_LANES) {                                          \
            WITH_ROWS((gemm)->rows - row, most, tile, GEMM_VECTORS, gemm, row, __VA_ARGS__)        \
        } else {                                                                                   \
            WITH_ROWS((gemm)->rows - row, most, tile, 1, gemm, row, __VA_ARGS__)                   \
        }                                                                                          \
    }

typedef struct Q8Block {
    const int32_t *bias;
    const int8_t *weights;
    uint8_t *output;
    size_t columns;
    bool rectified;
    Scaler scalers[GEMM_VECTORS];
    Narrower narrower;
} Q8Block;

INLINE void q8_tile(size_t rows, size_t vectors, const CpuGemm *gemm, size_t row,
                    const Q8Block *block) {
    const size_t stride = gemm->input_stride;
    const char *input = (const char *)gemm->input + row * stride;
    Ints sums[MOST_ROWS][GEMM_VECTORS] = {0};
    UNROLLED for (size_t r = 0; r < rows; r++) {
        UNROLLED for (size_t v = 0; v < vectors; v++) {
            sums[r][v] = ints_load(block->bias + v * CPU_LANES);
            if (gemm->row_terms) {
                sums[r][v] = ints_add(sums[r][v], ints_splat(gemm->row_terms[row + r]));
            }
        }
    }
    const int8_t *weights = block->weights;
    const int8_t *const end = weights + gemm->depth * GEMM_COLUMNS;
    do {
        GemmWeights columns[GEMM_VECTORS];
        UNROLLED for (size_t v = 0; v < vectors; v++) {
            columns[v] = gemm_weights(weights + v * CPU_LANES * DEPTH_STEP);
        }
        UNROLLED for (size_t r = 0; r < rows; r++) {
            const GemmRow values = gemm_row((const GemmInput *)(input + r * stride));
            UNROLLED for (size_t v = 0; v < vectors; v++) {
                sums[r][v] = gemm_multiply(sums[r][v], values, columns[v]);
            }
        }
        input += DEPTH_STEP * sizeof(GemmInput);
        weights += (size_t)GEMM_COLUMNS * DEPTH_STEP;
    } while (weights != end);

    const size_t output_stride = gemm->output_stride;
    uint8_t *output = block->output + row * output_stride;
    UNROLLED for (size_t r = 0; r < rows; r++) {
        const Ints low = scale(sums[r][0], &block->scalers[0], block->rectified);
        const Ints high =
            scale(sums[r][vectors - 1], &block->scalers[vectors - 1], block->rectified);
        store_bytes(output + r * output_stride, low, high, &block->narrower, block->columns);
    }
}

static void gemm_q8(const CpuGemm *gemm) {
    Q8Block block = {.bias = gemm->weights,
                     .rectified = gemm->finish->rectified,
                     .narrower = narrower_make(gemm->finish)};
    for (size_t column = 0; column < gemm->columns; column += GEMM_COLUMNS) {
        const int32_t *multipliers = block.bias + GEMM_COLUMNS;
        const int32_t *shifts = multipliers + GEMM_COLUMNS;
        UNROLLED for (size_t v = 0; v < GEMM_VECTORS; v++) {
            block.scalers[v] = scaler_make(ints_load(multipliers + v * CPU_LANES),
                                           ints_load(shifts + v * CPU_LANES));
        }
        block.weights = (const int8_t *)(shifts + GEMM_COLUMNS);
        block.output = (uint8_t *)gemm->output + column;
        block.columns = smaller(gemm->columns - column, GEMM_COLUMNS);
        SWEEP_ROWS(gemm, Q8_ROWS, block.columns, q8_tile, &block)
        block.bias = (const int32_t *)(block.weights + gemm->depth * GEMM_COLUMNS);
    }
}

INLINE void f32_tile(size_t rows, size_t vectors, const CpuGemm *gemm, size_t row, size_t column) {
    const size_t stride = gemm->input_stride / sizeof(float);
    const float *input = (const float *)gemm->input + row * stride;
    const float *weights = (const float *)gemm->weights + column * (gemm->depth + 1);
    Floats sums[MOST_ROWS][GEMM_VECTORS];
    UNROLLED for (size_t r = 0; r < rows; r++) {
        UNROLLED for (size_t v = 0; v < vectors; v++) {
            sums[r][v] = floats_load(weights + v * CPU_LANES);
        }
    }
    const float *const end = input + gemm->depth;
    do {
        weights += GEMM_COLUMNS;
        UNROLLED for (size_t r = 0; r < rows; r++) {
            const Floats value = floats_splat(input[r * stride]);
            UNROLLED for (size_t v = 0; v < vectors; v++) {
                sums[r][v] =
                    floats_multiply_add(sums[r][v], value, floats_load(weights + v * CPU_LANES));
            }
        }
    } while (++input != end);

    const CpuOutput finish = *gemm->finish;
    const size_t columns = gemm->columns - column;
    const size_t output_stride = gemm->output_stride / sizeof(float);
    float *output = (float *)gemm->output + row * output_stride + column;
    UNROLLED for (size_t r = 0; r < rows; r++) {
        UNROLLED for (size_t v = 0; v < vectors; v++) {
            store_floats(output + r * output_stride + v * CPU_LANES, sums[r][v], &finish,
                         columns - v * CPU_LANES);
        }
    }
}

static void gemm_f32(const CpuGemm *gemm) {
    for (size_t column = 0; column < gemm->columns; column += GEMM_COLUMNS) {
        SWEEP_ROWS(gemm, F32_ROWS, gemm->columns - column, f32_tile, column)
    }
}

static void gemm_input(const uint8_t *restrict input, size_t count, uint8_t flip,
                       void *restrict output) {
    GemmInput *values = output;
    for (size_t i = 0; i < count; i++) {
        values[i] = (GemmInput)(int8_t)(input[i] ^ flip);
    }
}
