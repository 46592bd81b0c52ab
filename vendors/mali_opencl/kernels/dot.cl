/* DOT(a, b, sum) adds the four products of two words of signed bytes. It is defined only where the
 * device has an instruction for that. The host chooses, since some compilers define the macros of
 * extensions that their device lacks. */

#if DOT_PRODUCT == 3
#pragma OPENCL EXTENSION cl_arm_integer_dot_product_accumulate_int8 : enable
#define DOT(a, b, sum) arm_dot_acc(as_char4(a), as_char4(b), (sum))
#elif DOT_PRODUCT == 2
#pragma OPENCL EXTENSION cl_arm_integer_dot_product_int8 : enable
#define DOT(a, b, sum) (arm_dot(as_char4(a), as_char4(b)) + (sum))
#elif DOT_PRODUCT == 1 && defined(__opencl_c_integer_dot_product_input_4x8bit_packed)
#define DOT(a, b, sum) (dot_4x8packed_ss_int(as_uint(a), as_uint(b)) + (sum))
#elif DOT_PRODUCT == 1 /* The compiler may offer Khronos's function only to OpenCL C 3.0. */
#define DOT(a, b, sum)                                                                             \
    (BYTE_OF(a, 0) * BYTE_OF(b, 0) + BYTE_OF(a, 1) * BYTE_OF(b, 1) +                               \
     BYTE_OF(a, 2) * BYTE_OF(b, 2) + BYTE_OF(a, 3) * BYTE_OF(b, 3) + (sum))
#endif

#ifdef DOT
#define DOT4(a, b, sums)                                                                           \
    (int4)(DOT(a, (b).x, (sums).x), DOT(a, (b).y, (sums).y), DOT(a, (b).z, (sums).z),              \
           DOT(a, (b).w, (sums).w))
#endif

/* Byte `index` of each word, with its sign. */
#define BYTE_OF(words, index) ((words) << (24 - 8 * (index)) >> 24)

/* uint8 is moved into the signed range, by subtracting 128. */
#define SIGNED_BYTES(words) ((words) ^ (IS(FIRST, u8) ? REPEATED(128) : 0))

/* A word whose four bytes are `value`. */
#define REPEATED(value) as_int((uint)(uchar)(value) * 0x01010101u)
