/* Finishing a tile of gemm_q8.inc, where two strips make a block of results. */

/* 16 results, not yet limited, which are a row of two strips or two rows of one. */
INLINE Bytes q8_results(size_t rows, size_t strips, Ints sums[][PER_TILE], size_t first,
                        const Q8Block *block, Rounding rounding) {
    Ints values[PER_BLOCK];
    UNROLLED for (size_t i = 0; i < PER_BLOCK; i++) {
        const size_t v = i % (strips * PER_STRIP);
        const size_t r = kit_min(first + i / (strips * PER_STRIP), rows - 1);
        values[i] = scale(sums[r][v], &block->scalers[v], rounding);
    }
    return saturate(values, &block->narrower);
}

/* Scales of one half or more are rare, so tiles of every size share this. */
static __attribute__((noinline)) void q8_finish_any(size_t rows, size_t strips,
                                                    Ints sums[][PER_TILE], const CpuPixel *pixels,
                                                    const Q8Block *block) {
    const size_t columns = block->columns;
    for (size_t r = 0; r < rows; r += 2 / strips) {
        if (strips == 2) {
            bytes_store_some(block->output + pixels[r].output,
                             limit(q8_results(rows, 2, sums, r, block, GENERAL), &block->narrower),
                             columns);
            continue;
        }
        const Bytes results = limit(q8_results(rows, 1, sums, r, block, GENERAL), &block->narrower);
        for (size_t i = 0; i < 2 && r + i < rows; i++) {
            copy_some(block->output + pixels[r + i].output, (const char *)&results + i * STRIP,
                      columns, 1, CPU_BLOCK);
        }
    }
}

INLINE void q8_finish(size_t rows, size_t strips, Ints sums[][PER_TILE], const CpuPixel *pixels,
                      const Q8Block *block, Rounding rounding) {
    char *output = block->output;
    Bytes results[MOST_TILE_ROWS];
    UNROLLED for (size_t r = 0; r < rows; r += 2 / strips) {
        results[r] = q8_results(rows, strips, sums, r, block, rounding);
    }
    if (__builtin_expect(block->limits, 0)) {
        UNROLLED for (size_t r = 0; r < rows; r += 2 / strips) {
            results[r] = limit(results[r], &block->narrower);
        }
    }
    if (__builtin_expect(block->columns == strips * STRIP, 1)) {
        UNROLLED for (size_t r = 0; r < rows; r++) {
            if (strips == 2) {
                bytes_store(output + pixels[r].output, results[r]);
            } else {
                bytes_store_half(output + pixels[r].output, results[r - r % 2], r % 2);
            }
        }
        return;
    }
    Bytes spilt[MOST_TILE_ROWS];
    UNROLLED for (size_t r = 0; r < rows; r += 2 / strips) { spilt[r * strips / 2] = results[r]; }
    const size_t columns = block->columns;
    ROLLED for (size_t r = 0; r < rows; r++) {
        copy_some(output + pixels[r].output, (const char *)spilt + r * strips * STRIP, columns, 1,
                  strips * STRIP);
    }
}
