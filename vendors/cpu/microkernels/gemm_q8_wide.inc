/* Finishing a tile of gemm_q8.inc, where a strip is one vector, and stores have masks. */

INLINE void q8_finish(size_t rows, size_t strips, Ints sums[][PER_TILE], const CpuPixel *pixels,
                      const Q8Block *block, Rounding rounding) {
    char *output = block->output;
    const size_t last_columns = block->columns - (strips - 1) * STRIP;
    Bytes results[MOST_TILE_ROWS][PER_TILE];
    UNROLLED for (size_t r = 0; r < rows; r++) {
        UNROLLED for (size_t s = 0; s < strips; s++) {
            const Ints values = scale(sums[r][s], &block->scalers[s], rounding);
            results[r][s] = saturate(&values, &block->narrower);
        }
    }
    if (__builtin_expect(block->limits, 0)) {
        UNROLLED for (size_t r = 0; r < rows; r++) {
            UNROLLED for (size_t s = 0; s < strips; s++) {
                results[r][s] = limit(results[r][s], &block->narrower);
            }
        }
    }
    UNROLLED for (size_t r = 0; r < rows; r++) {
        char *pixel = output + pixels[r].output;
        UNROLLED for (size_t s = 0; s < strips; s++) {
            bytes_store_some(pixel + s * STRIP, results[r][s],
                             s + 1 < strips ? STRIP : last_columns);
        }
    }
}

/* Scales of one half or more are rare, so tiles of every size share this. */
static __attribute__((noinline)) void q8_finish_any(size_t rows, size_t strips,
                                                    Ints sums[][PER_TILE], const CpuPixel *pixels,
                                                    const Q8Block *block) {
    for (size_t r = 0; r < rows; r++) {
        if (strips == 2) {
            q8_finish(1, 2, sums + r, pixels + r, block, GENERAL);
        } else {
            q8_finish(1, 1, sums + r, pixels + r, block, GENERAL);
        }
    }
}
