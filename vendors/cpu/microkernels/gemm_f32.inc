/* The float matrix product, over f32_multiply: a register tile, swept down each block of columns.
 */
#include "cpu/microkernels/tiles.h"

INLINE void f32_tile(size_t rows, size_t strips, const CpuGemm *gemm, size_t column, size_t row) {
    const CpuPixel *pixels = gemm->pixels + row;
    const char *strip = gemm->weights + column / STRIP * gemm->strip_size;
    const size_t vectors = strips * PER_STRIP;
    Floats sums[MOST_TILE_ROWS][PER_TILE];
    UNROLLED for (size_t v = 0; v < vectors; v++) {
        const Floats bias =
            floats_load(strip + v / PER_STRIP * gemm->strip_size + v % PER_STRIP * VECTOR_BYTES);
        UNROLLED for (size_t r = 0; r < rows; r++) { sums[r][v] = bias; }
    }
    MULTIPLY_SEGMENTS(f32_multiply, F32Input, F32Input, gemm, strip + STRIP * sizeof(float));

    const Floats low = floats_splat(gemm->finish.real_low);
    const Floats high = floats_splat(gemm->finish.real_high);
    const size_t columns = gemm->columns - column;
    char *output = gemm->output + column * sizeof(float);
    if (columns >= strips * STRIP) {
        UNROLLED for (size_t r = 0; r < rows; r++) {
            char *pixel = output + pixels[r].output;
            UNROLLED for (size_t v = 0; v < vectors; v++) {
                floats_store(pixel + v * VECTOR_BYTES, clamp(sums[r][v], low, high));
            }
        }
        return;
    }
#ifdef HAS_MASKS
    UNROLLED for (size_t r = 0; r < rows; r++) {
        UNROLLED for (size_t v = 0; v < vectors; v++) {
            floats_store_some(output + pixels[r].output + v * VECTOR_BYTES,
                              clamp(sums[r][v], low, high), columns - v * LANES);
        }
    }
#else
    Floats results[MOST_TILE_ROWS][PER_TILE];
    UNROLLED for (size_t r = 0; r < rows; r++) {
        UNROLLED for (size_t v = 0; v < vectors; v++) {
            results[r][v] = clamp(sums[r][v], low, high);
        }
    }
    ROLLED for (size_t r = 0; r < rows; r++) {
        copy_some(output + pixels[r].output, results[r], columns * sizeof(float), sizeof(float),
                  vectors * VECTOR_BYTES);
    }
#endif
}

static __attribute__((noinline)) void f32_narrow_block(const CpuGemm *gemm, size_t column) {
    SWEEP_ROWS(gemm->rows, F32_ROWS, f32_tile, 1, gemm, column)
}

static __attribute__((noinline)) void f32_wide_block(const CpuGemm *gemm, size_t column) {
    SWEEP_ROWS(gemm->rows, F32_ROWS, f32_tile, F32_STRIPS, gemm, column)
}

static void f32_gemm(const CpuGemm *gemm) {
    for (size_t column = 0; column < gemm->columns; column += F32_STRIPS * STRIP) {
        const bool wide = F32_STRIPS > 1 && gemm->columns - column > STRIP;
        (wide ? f32_wide_block : f32_narrow_block)(gemm, column);
    }
}

static void f32_stage(const void *restrict from, size_t count, void *restrict to) {
    for (size_t i = 0; i < count; i++) {
        ((F32Input *)to)[i] = (F32Input)((const float *)from)[i];
    }
}

#define F32_GEMM_KERNEL(name, speed)                                                               \
    {name, {STRIP, 0}, 1, sizeof(F32Input), sizeof(F32Input), speed, f32_gemm, f32_stage, NULL}
