/* The 8-bit matrix product, over q8_multiply: a register tile, swept down each block of columns. */
#include "cpu/microkernels/finish.h"
#include "cpu/microkernels/tiles.h"

typedef struct Q8Block {
    Ints biases[PER_TILE];
    Scaler scalers[PER_TILE];
    Narrower narrower;
    bool limits; /* Usually the scales leave an activation nothing to do. */
    Rounding rounding;
    const StripHeader *header;
    char *output;
    size_t columns;
} Q8Block;

#if VECTOR_BYTES == 64
#include "cpu/microkernels/gemm_q8_wide.inc"
#else
#include "cpu/microkernels/gemm_q8_narrow.inc"
#endif

INLINE void q8_tile(size_t rows, size_t strips, const CpuGemm *gemm, const Q8Block *block,
                    size_t row) {
    const CpuPixel *pixels = gemm->pixels + row;
    const size_t vectors = strips * PER_STRIP;
    Ints sums[MOST_TILE_ROWS][PER_TILE];
    UNROLLED for (size_t r = 0; r < MOST_TILE_ROWS; r++) {
        UNROLLED for (size_t v = 0; v < vectors; v++) { sums[r][v] = block->biases[v]; }
    }
#ifdef Q8_REARRANGES
    q8_arrange(rows, strips, sums);
#endif
    MULTIPLY_SEGMENTS(q8_multiply, Q8Input, int8_t, gemm, block->header + 1);
#ifdef Q8_REARRANGES
    q8_restore(rows, strips, sums);
#endif
    if (__builtin_expect(gemm->row_terms != NULL, 0)) {
        UNROLLED for (size_t r = 0; r < rows; r++) {
            UNROLLED for (size_t v = 0; v < vectors; v++) {
                sums[r][v] += gemm->row_terms[row + r];
            }
        }
    }
    if (__builtin_expect(block->rounding == RECTIFIED, 1)) {
        q8_finish(rows, strips, sums, pixels, block, RECTIFIED);
    } else if (__builtin_expect(block->rounding == RIGHTWARD, 1)) {
        q8_finish(rows, strips, sums, pixels, block, RIGHTWARD);
    } else {
        Ints spilt[MOST_TILE_ROWS][PER_TILE];
        UNROLLED for (size_t r = 0; r < rows; r++) {
            UNROLLED for (size_t v = 0; v < vectors; v++) { spilt[r][v] = sums[r][v]; }
        }
        q8_finish_any(rows, strips, spilt, pixels, block);
    }
}

static __attribute__((noinline)) void q8_narrow_block(const CpuGemm *gemm, const Q8Block *block) {
    SWEEP_ROWS(gemm->rows, Q8_ROWS, q8_tile, 1, gemm, block)
}

static __attribute__((noinline)) void q8_wide_block(const CpuGemm *gemm, const Q8Block *block) {
    SWEEP_ROWS(gemm->rows, Q8_ROWS, q8_tile, Q8_STRIPS, gemm, block)
}

static void q8_gemm(const CpuGemm *gemm) {
    Q8Block block;
    block.limits = gemm->finish.low > INT8_MIN || gemm->finish.high < INT8_MAX;
    block.narrower = narrower_make(&gemm->finish);
    for (size_t column = 0; column < gemm->columns; column += Q8_STRIPS * STRIP) {
        const char *strip = gemm->weights + column / STRIP * gemm->strip_size;
        block.header = (const StripHeader *)strip;
        block.output = gemm->output + column;
        block.columns = kit_min(gemm->columns - column, Q8_STRIPS * STRIP);
        const bool wide = Q8_STRIPS > 1 && block.columns > STRIP;
        bool rightward = true;
        for (size_t s = 0; s <= wide; s++) {
            const StripHeader *header = (const StripHeader *)(strip + s * gemm->strip_size);
            memcpy(&block.biases[s * PER_STRIP], (*header)[CPU_BIASES], sizeof **header);
            rightward &= strip_scalers(header, &block.scalers[s * PER_STRIP]);
        }
        block.rounding = rounding_for(rightward, &gemm->finish);
        (wide ? q8_wide_block : q8_narrow_block)(gemm, &block);
    }
}

#ifndef HAS_Q8_STAGE
static void q8_stage(const void *restrict from, size_t count, void *restrict to) {
    for (size_t i = 0; i < count; i++) {
        ((Q8Input *)to)[i] = ((const int8_t *)from)[i];
    }
}
#endif

static void q8_sum_rows(const CpuGemm *gemm, size_t depth, int32_t factor, int32_t *terms) {
    for (size_t row = 0; row < gemm->rows; row++) {
        int32_t sum = 0;
        for (size_t segment = 0; segment < gemm->segment_count; segment++) {
            const Q8Input *values =
                (const Q8Input *)(gemm->input + gemm->segments[segment] + gemm->pixels[row].input);
            for (size_t k = 0; k < depth; k++) {
                sum += values[k];
            }
        }
        terms[row] = sum * factor;
    }
}

#define Q8_GEMM_KERNEL                                                                             \
    {"q8_gemm_" ISA,                                                                               \
     {STRIP, Q8_INPUT_OFFSET},                                                                     \
     Q8_STEP,                                                                                      \
     sizeof(Q8Input),                                                                              \
     1,                                                                                            \
     Q8_SPEED,                                                                                     \
     q8_gemm,                                                                                      \
     q8_stage,                                                                                     \
     q8_sum_rows}
