/* The prelude of every kernel. The host builds a variant of a kernel by defining:
 *
 *     FIRST, SECOND, THIRD, RESULT   the storage type of each operand that it uses, such as f32
 *     ROWS, COLUMNS                  its register tile, if it has one
 *     DOT_PRODUCT                    the device's dot product; see dot.cl
 *
 * and any of the features that the top of the kernel's file lists.
 *
 * No private array or kernel argument is indexed at run time. A Mali compiler would move it from
 * registers to memory, and Mesa 22.3's CPU compiler crashes. So loops over them are unrolled. Mesa
 * ignores the pragma and unrolls only short loops, so long ones use UNROLL. */
#include "parameters.h"

#define PASTE_(a, b) a##b
#define PASTE(a, b) PASTE_(a, b)
#define INLINE static inline __attribute__((always_inline))

/* Runs `statement`, with `i` counting up to a constant `count` of at most 16. */
/* clang-format off */
#define UNROLL(count, statement)                                                                   \
    UNROLL_4(0, count, statement) UNROLL_4(4, count, statement)                                    \
    UNROLL_4(8, count, statement) UNROLL_4(12, count, statement)
#define UNROLL_4(from, count, statement)                                                           \
    UNROLL_1(from, count, statement) UNROLL_1(from + 1, count, statement)                          \
    UNROLL_1(from + 2, count, statement) UNROLL_1(from + 3, count, statement)
/* clang-format on */
#define UNROLL_1(index, count, statement)                                                          \
    if (index < (count)) {                                                                         \
        const int i = index;                                                                       \
        statement;                                                                                 \
    }

#ifndef SECOND
#define SECOND u8
#endif
#ifndef THIRD
#define THIRD u8
#endif

/* ---- Storage types ---- */

#define KIND_f32 1
#define KIND_f16 2
#define KIND_i4 3
#define KIND_i8 4
#define KIND_u8 5
#define KIND_b8 6
#define KIND_i16 7
#define KIND_u16 8
#define KIND_i32 9
#define KIND_u32 10
#define KIND_i64 11
#define IS(operand, storage) (PASTE(KIND_, operand) == KIND_##storage)
#define IS_REAL(operand) (IS(operand, f32) || IS(operand, f16))

typedef float f32;
typedef ushort f16; /* Only its bits: `half` needs an extension. */
typedef uchar i4;   /* Two elements. */
typedef char i8;
typedef uchar u8;
typedef uchar b8; /* A boolean. */
typedef short i16;
typedef ushort u16;
typedef int i32;
typedef uint u32;
typedef long i64;

/* The vectors in which they are loaded and stored. */
#define VECTOR_f32 float4
#define VECTOR_f16 float4
#define VECTOR_i8 char4
#define VECTOR_u8 uchar4
#define VECTOR_b8 uchar4
#define VECTOR_i16 short4
#define VECTOR_u16 ushort4
#define VECTOR_i32 int4
#define VECTOR_u32 uint4
#define VECTOR_i64 long4
#define CONVERT(storage, values) PASTE(convert_, PASTE(VECTOR_, storage))(values)

/* A tensor is addressed by a 32-bit offset from the start of its buffer. Mali has no fast 64-bit
 * arithmetic, and a pointer takes two registers. */
typedef struct Operand {
    global uchar *buffer;
    uint offset; /* In bytes. */
} Operand;

#define OFFSET(storage, operand, at) ((operand).offset + (uint)(at) * (uint)sizeof(storage))
#define ADDRESS(storage, operand, at)                                                              \
    ((global storage *)((operand).buffer + OFFSET(storage, operand, at)))

/* Mesa reads a vector in one access only if it knows that the address is aligned. It splits vload4
 * into four. */
#define PLAIN_ACCESS(name, Vector)                                                                 \
    INLINE Vector read4_##name(global name *from) { return *(global Vector *)from; }               \
    INLINE void write4_##name(global name *to, Vector values) { *(global Vector *)to = values; }   \
    INLINE name read_##name(global name *from) { return *from; }                                   \
    INLINE void write_##name(global name *to, name value) { *to = value; }

INLINE float4 read4_f16(global f16 *from) { return vloada_half4(0, (global half *)from); }
INLINE void write4_f16(global f16 *to, float4 values) {
    vstorea_half4(values, 0, (global half *)to);
}
INLINE float read_f16(global f16 *from) { return vload_half(0, (global half *)from); }
INLINE void write_f16(global f16 *to, float value) { vstore_half(value, 0, (global half *)to); }

INLINE bool is_whole(int at, int stride, int count) {
    return stride == 1 && count >= MALI_LANES && (at & (MALI_LANES - 1)) == 0;
}

/* These access at most `count` elements, `stride` apart, so tensors need no padding. A load fills
 * the other lanes with its first element. */
#define STRIDED_ACCESS(name, Vector)                                                               \
    INLINE Vector load_##name(Operand from, int at, int stride, int count) {                       \
        if (is_whole(at, stride, count)) {                                                         \
            return read4_##name(ADDRESS(name, from, at));                                          \
        }                                                                                          \
        Vector values = read_##name(ADDRESS(name, from, at));                                      \
        if (stride != 0 && count > 1) {                                                            \
            values.y = read_##name(ADDRESS(name, from, at + stride));                              \
            values.z = read_##name(ADDRESS(name, from, count > 2 ? at + 2 * stride : at));         \
            values.w = read_##name(ADDRESS(name, from, count > 3 ? at + 3 * stride : at));         \
        }                                                                                          \
        return values;                                                                             \
    }                                                                                              \
    INLINE void store_##name(Operand to, int at, int stride, int count, Vector values) {           \
        if (is_whole(at, stride, count)) {                                                         \
            write4_##name(ADDRESS(name, to, at), values);                                          \
            return;                                                                                \
        }                                                                                          \
        write_##name(ADDRESS(name, to, at), values.x);                                             \
        if (count > 1) {                                                                           \
            write_##name(ADDRESS(name, to, at + stride), values.y);                                \
        }                                                                                          \
        if (count > 2) {                                                                           \
            write_##name(ADDRESS(name, to, at + 2 * stride), values.z);                            \
        }                                                                                          \
        if (count > 3) {                                                                           \
            write_##name(ADDRESS(name, to, at + 3 * stride), values.w);                            \
        }                                                                                          \
    }

#define ACCESS(name, Vector) PLAIN_ACCESS(name, Vector) STRIDED_ACCESS(name, Vector)
STRIDED_ACCESS(f16, float4)
ACCESS(f32, float4)
ACCESS(i8, char4)
ACCESS(u8, uchar4)
ACCESS(i16, short4)
ACCESS(u16, ushort4)
ACCESS(i32, int4)
ACCESS(u32, uint4)
ACCESS(i64, long4)

INLINE uchar4 load_b8(Operand from, int at, int stride, int count) {
    return min(load_u8(from, at, stride, count), (uchar4)1);
}
INLINE uchar read_b8(global b8 *from) { return *from != 0; }
INLINE void store_b8(Operand to, int at, int stride, int count, uchar4 values) {
    store_u8(to, at, stride, count, values);
}

#define READ(storage, from, at) PASTE(read_, storage)(ADDRESS(storage, from, at))
#define LOAD(storage, from, at, stride, count) PASTE(load_, storage)(from, at, stride, count)
#define STORE(at, stride, count, values)                                                           \
    PASTE(store_, RESULT)(result, at, stride, count, CONVERT(RESULT, values))

/* ---- The type that the first operand is computed in ---- */

#if IS_REAL(FIRST)
#define VALUE float
#elif IS(FIRST, i64)
#define VALUE long
#elif IS(FIRST, u32)
#define VALUE uint
#else
#define VALUE int
#endif
typedef VALUE Value;
typedef PASTE(VALUE, 4) Values;
#define to_values PASTE(PASTE(convert_, VALUE), 4)
#define as_values PASTE(PASTE(as_, VALUE), 4)

/* Signed overflow is undefined, so integers wrap round as unsigned ones. */
#if IS(FIRST, i64)
#define WRAPPED(a, sign, b) as_values(as_ulong4(a) sign as_ulong4(b))
#else
#define WRAPPED(a, sign, b) as_values(as_uint4(a) sign as_uint4(b))
#endif

#if IS_REAL(FIRST)
/* These give NaN if either operand is NaN. fmax and fmin ignore a NaN. So may a plain comparison,
 * because compilers turn it into fmax or fmin. */
INLINE Values maximum(Values a, Values b) { return isunordered(a, b) ? a + b : fmax(a, b); }
INLINE Values minimum(Values a, Values b) { return isunordered(a, b) ? a + b : fmin(a, b); }
#else
INLINE Values maximum(Values a, Values b) { return max(a, b); }
INLINE Values minimum(Values a, Values b) { return min(a, b); }
#endif

/* Applies an activation. NaN passes through. */
INLINE float4 clamp_real(float4 values, MaliRange range) {
    return isnan(values) ? values : fmin(fmax(values, (float4)range.low), (float4)range.high);
}

/* All bits are set in the first `count` lanes. */
INLINE int4 first_lanes(int count) { return (int4)(0, 1, 2, 3) < (int4)count; }

INLINE uint divide_up(uint a, uint b) { return (a - 1) / b + 1; }

/* ---- Kernels ---- */

/* With the feature TEAM, a work-group is MALI_TEAM work items that compute one item together.
 * Otherwise work items are independent, and any work-group size gives the same results. */
#if TEAM
#define KERNEL_START                                                                               \
    local int4 shared[MALI_TEAM];                                                                  \
    const uint id = get_group_id(0);
#else
#define KERNEL_START                                                                               \
    local int4 *const shared = 0;                                                                  \
    const uint id = get_global_id(0);                                                              \
    if (id >= items) {                                                                             \
        return;                                                                                    \
    }
#endif

#define ITEM(Parameters)                                                                           \
    INLINE void item(uint id, Operand first, Operand second, Operand third, Operand result,        \
                     Operand table, global int *fault, local int4 *shared, const Parameters *p)

/* Defines a kernel. The body that follows computes item `id`. Operands are aligned to 64 bytes.
 * They may lie in one buffer. */
#define KERNEL(name, Parameters)                                                                   \
    ITEM(Parameters);                                                                              \
    kernel void name(global uchar *first, global uchar *second, global uchar *third,               \
                     global uchar *result, global uchar *table, global int *faults, uint4 offsets, \
                     uint items, uint launch, Parameters p) {                                      \
        KERNEL_START                                                                               \
        item(id, operand(first, offsets.x), operand(second, offsets.y), operand(third, offsets.z), \
             operand(result, offsets.w), operand(table, 0), faults + launch, shared, &p);          \
    }                                                                                              \
    ITEM(Parameters)

INLINE Operand operand(global uchar *buffer, uint offset) {
    const Operand self = {buffer, offset};
    return self;
}

/* Use this, and do not copy an Operand and then change the copy: Mesa 22.3 may lose the change. */
INLINE Operand moved(Operand from, uint bytes) { return operand(from.buffer, from.offset + bytes); }

/* Makes the run fail with the message that the host gave this launch. */
INLINE void report(global int *fault) { atomic_or(fault, 1); }
