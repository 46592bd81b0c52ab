/* Applies a layer's bias, scale and activation to the sums of four channels. */
#include "requantize.cl"

typedef struct Terms {
    Values bias, multiplier;
    int4 shift;
} Terms;

INLINE Values load_term(Operand table, int at) {
    return *(global Values *)ADDRESS(Value, table, at);
}

/* `at` is a multiple of 4. */
INLINE Terms load_terms(const MaliEpilogue *p, Operand table, int at) {
    Terms loaded = {load_term(table, at), load_term(table, at + p->pitch), (int4)0};
#if !IS_REAL(FIRST)
    loaded.shift = load_term(table, at + 2 * p->pitch);
#endif
    return loaded;
}

INLINE Values apply_terms(const MaliEpilogue *p, Terms terms, Values sums) {
#if IS_REAL(FIRST)
    return clamp_real(sums * terms.multiplier + terms.bias, p->range);
#else
    sums = WRAPPED(sums, +, terms.bias);
    if (p->shifts_left) {
        sums = scale_up(sums, terms.shift);
    }
    return clamp_quantized(scale_down(sums, terms.multiplier, min(terms.shift, (int4)0)), p->range);
#endif
}
