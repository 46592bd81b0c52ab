/* The specification's integer arithmetic. Rounding uses sign bits, since oclgrind gets a sum wrong
 * if one term is a comparison. */
#include "common.cl"

/* As kit_high_multiply, for a `multiplier` that is not negative. Mali multiplies 32 bits at a time,
 * so this works in halves of 16 bits. */
INLINE int4 high_multiply(int4 value, int4 multiplier) {
    const int4 top = value >> 16, factor_top = multiplier >> 16;
    const uint4 bottom = as_uint4(value) & 0xffff, factor_bottom = as_uint4(multiplier) & 0xffff;
    const int4 upper = top * as_int4(factor_bottom);
    const uint4 lower = bottom * as_uint4(factor_top) + (bottom * factor_bottom >> 16) +
                        (as_uint4(upper) & 0x7fff) + 0x4000;
    return as_int4(as_uint4(top * (factor_top + factor_top)) + as_uint4(upper >> 15) +
                   (lower >> 15));
}

/* As kit_rescale, for shifts that are not positive. */
INLINE int4 scale_down(int4 value, int4 multiplier, int4 shift) {
    const int4 high = high_multiply(value, multiplier);
    const uint4 bits = as_uint4(-shift);
    const int4 size = as_int4((as_uint4(max(high, -high)) + ((uint4)1 << bits >> 1)) >> bits);
    return high < 0 ? -size : size;
}

/* The first step of kit_rescale. It does nothing for shifts that are not positive. */
INLINE int4 scale_up(int4 value, int4 shift) {
    const int4 bits = max(shift, (int4)0);
    const int4 shifted = value << bits;
    return shifted >> bits == value ? shifted : (value >> 31) ^ INT_MAX;
}

INLINE int4 rescale(int4 value, MaliScale scale) {
    if (scale.shift > 0) {
        value = scale_up(value, scale.shift);
    }
    return scale_down(value, scale.multiplier, min(scale.shift, 0));
}

/* Applies an activation to values that are relative to the zero point, and then adds that. */
INLINE int4 clamp_quantized(int4 values, MaliRange range) {
    const int4 zero = range.zero_point; /* oclgrind miscomputes a clamp with scalar bounds. */
    return clamp(values, range.least - zero, range.most - zero) + zero;
}
