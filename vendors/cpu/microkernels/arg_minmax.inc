/* ARG_MAX and ARG_MIN, for reduce.c. Each element becomes an int32 key, of which the first largest
 * wins. A NaN beats any number. */
#include "cpu/float_key.h"

INLINE int32_t key_at(Type type, Kind kind, const char *run, size_t at, uint8_t flip) {
    if (type == F32) {
        int32_t bits;
        memcpy(&bits, run + at * sizeof bits, sizeof bits);
        return cpu_float_key(kind == MAX ? bits : bits ^ INT32_MIN);
    }
    const int32_t value = type == I8    ? (int8_t)(run[at] ^ flip)
                          : type == I16 ? ((const int16_t *)run)[at]
                                        : ((const int32_t *)run)[at];
    return kind == MAX ? value : ~value;
}

/* The compiler vectorises the loop over a block of channels. */
INLINE void search_across(Type type, Kind kind, const CpuReduce *given) {
    enum { BLOCK = 256 };
    const CpuReduce job = *given;
    for (size_t i = 0; i < job.outputs; i++) {
        for (size_t first = 0; first < job.channels; first += BLOCK) {
            const size_t count = kit_min(job.channels - first, BLOCK);
            int32_t *indices = (int32_t *)(job.output + i * job.output_step) + first;
            int32_t bests[BLOCK];
            for (size_t channel = 0; channel < count; channel++) {
                bests[channel] = INT32_MIN;
                indices[channel] = 0;
            }
            for (size_t x = 0; x < job.width; x++) {
                const char *pixel = job.input + i * job.input_step + x * job.pixel_stride;
                INDEPENDENT for (size_t channel = 0; channel < count; channel++) {
                    const int32_t key = key_at(type, kind, pixel, first + channel, job.flip);
                    const int32_t wins = -(key > bests[channel]);
                    indices[channel] ^= (indices[channel] ^ (int32_t)x) & wins;
                    bests[channel] ^= (bests[channel] ^ key) & wins;
                }
            }
        }
    }
}

/* The index is in the low half of each candidate, inverted so that the first of equals wins. */
INLINE size_t search_short_run(Type type, Kind kind, const char *run, size_t count, uint8_t flip) {
    int64_t best = INT64_MIN;
    ROLLED for (size_t at = 0; at < count; at++) {
        const int64_t candidate =
            key_at(type, kind, run, at, flip) * (INT64_C(1) << 32) + ~(uint32_t)at;
        best = candidate > best ? candidate : best;
    }
    return ~(uint32_t)best;
}

/* Finds the extreme, and then the first vector that holds it. */
INLINE size_t search_long_run(Type type, Kind kind, const char *run, size_t count, uint8_t flip) {
    const float real = type == F32 ? reduce_floats(kind, (const float *)run, count) : 0;
    const int32_t whole = type == F32 ? 0 : (int32_t)reduce_integers(type, kind, run, count, flip);
    if (type == I8) {
        return (size_t)((const char *)memchr(run, (uint8_t)whole ^ flip, count) - run);
    }
    const size_t width = VECTOR_BYTES / size_of(type);
    size_t at = 0;
    for (; at + width < count; at += width) {
        const Ints x = ints_load(run + at * size_of(type));
        Ints matches = x == whole;
        if (type == F32) {
            matches = equal((Floats)x, floats_splat(real)) | ~equal((Floats)x, (Floats)x);
        } else if (type == I16) {
            matches = (Ints)((Words)x == (int16_t)whole) != 0;
        }
        if (!all_negative(~matches)) {
            break;
        }
    }
    return at +
           search_short_run(type, kind, run + at * size_of(type), kit_min(width, count - at), flip);
}

INLINE void search_along(Type type, Kind kind, const CpuReduce *given) {
    const CpuReduce job = *given;
    for (size_t i = 0; i < job.outputs; i++) {
        const char *run = job.input + i * job.input_step;
        *(int32_t *)(job.output + i * job.output_step) =
            (int32_t)(job.width <= CPU_BLOCK
                          ? search_short_run(type, kind, run, job.width, job.flip)
                          : search_long_run(type, kind, run, job.width, job.flip));
    }
}

/* clang-format off */
#define SEARCHES(X)                                                                                \
    X(f32_reduce_arg_max, F32, MAX)                                                                \
    X(f32_reduce_arg_min, F32, MIN)                                                                \
    X(i8_reduce_arg_max, I8, MAX)                                                                  \
    X(i8_reduce_arg_min, I8, MIN)                                                                  \
    X(i16_reduce_arg_max, I16, MAX)                                                                \
    X(i16_reduce_arg_min, I16, MIN)                                                                \
    X(i32_reduce_arg_max, I32, MAX)                                                                \
    X(i32_reduce_arg_min, I32, MIN)
/* clang-format on */

#define DEFINE_SEARCH(name, type, kind)                                                            \
    static void MICROKERNEL(name)(const CpuReduce *job) { search_across(type, kind, job); }        \
    static void MICROKERNEL(name##_along)(const CpuReduce *job) { search_along(type, kind, job); }
SEARCHES(DEFINE_SEARCH)
