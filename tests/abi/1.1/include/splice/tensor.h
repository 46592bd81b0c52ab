/* Tensors: element types, shapes and quantisation. */
#ifndef SPLICE_TENSOR_H
#define SPLICE_TENSOR_H

#include "splice/base.h"

SPLICE_BEGIN_DECLS

enum {
    SPLICE_MAX_RANK = 8,
    SPLICE_MAX_TENSOR_BYTES = 0x7fffffff /* Also bounds the product of the non-zero dimensions. */
};

/* The values are TFLite's. Elements are little-endian. Sub-byte elements are packed from the low
 * bits up, with no gap between rows. */
typedef uint32_t SpliceElementType;
enum {
    SPLICE_FLOAT32 = 0,
    SPLICE_FLOAT16 = 1,
    SPLICE_INT32 = 2,
    SPLICE_UINT8 = 3,
    SPLICE_INT64 = 4,
    SPLICE_BOOL = 6, /* One byte: zero is false. */
    SPLICE_INT16 = 7,
    SPLICE_COMPLEX64 = 8,
    SPLICE_INT8 = 9,
    SPLICE_FLOAT64 = 10,
    SPLICE_COMPLEX128 = 11,
    SPLICE_UINT64 = 12,
    SPLICE_UINT32 = 15,
    SPLICE_UINT16 = 16,
    SPLICE_INT4 = 17,
    SPLICE_BFLOAT16 = 18,
    SPLICE_INT2 = 19
};

/* Each scheme means: real value = scale * (stored value - zero point). */
typedef uint32_t SpliceQuantizationScheme;
enum {
    SPLICE_PER_TENSOR = 1, /* One scale and zero point. */
    SPLICE_PER_AXIS = 2,   /* One scale and zero point for each index along `axis`. */
    /* One scale and zero point for each `block_size` consecutive elements along `axis`. The blocks
     * are in row-major order. */
    SPLICE_PER_BLOCK = 3,
    /* Since 1.1, for constants. As SPLICE_PER_BLOCK, but every zero point is 0, and the scales are
     * the float16 `half_scales`, which may be negative. `count` is 0. */
    SPLICE_PER_BLOCK_HALF = 4
};

typedef struct SpliceQuantization {
    uint32_t struct_size;
    SpliceQuantizationScheme scheme; /* An unknown scheme is unsupported. */
    uint32_t count;
    uint32_t axis;
    const float *scales; /* `count` finite values, none negative. */
    const int32_t *zero_points;
    uint64_t block_size;
    const uint16_t *half_scales; /* Finite, and aligned to 16 bytes. NULL in other schemes. */
    uint64_t half_scale_count;
} SpliceQuantization;

/* Bits of SpliceTensor.must_understand. */
enum {
    /* Dimension i varies from min_dims[i] to dims[i]; SpliceInvokeOptions gives the actual shapes.
     */
    SPLICE_TENSOR_DYNAMIC = 1
};

typedef struct SpliceTensor {
    uint32_t struct_size;
    uint32_t must_understand;
    SpliceElementType element_type;
    uint32_t rank;
    const int32_t *dims;                    /* Outermost first. A zero makes the tensor empty. */
    const int32_t *min_dims;                /* NULL without SPLICE_TENSOR_DYNAMIC. */
    const SpliceQuantization *quantization; /* NULL for a tensor that is not quantised. */
    const char *name;                       /* For messages; may be empty. */
    /* A constant's value or a state's initial value, dense and aligned to 16 bytes; else NULL. */
    const void *data;
    uint64_t data_size;
} SpliceTensor;

SPLICE_END_DECLS
#endif
