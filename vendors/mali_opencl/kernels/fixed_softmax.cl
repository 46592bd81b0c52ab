/* Softmax of each row of 8-bit values. The table holds kit_softmax_exp of each distance below the
 * row's maximum, and the rest follows kit_softmax_row. */
#include "common.cl"

INLINE int high_multiply(int a, int b) { return convert_int_sat(((long)a * b + (1L << 30)) >> 31); }

/* As kit_fixed_reciprocal. */
INLINE int reciprocal_of(int fraction) {
    const int halved = (int)(((uint)fraction + 0x80000000u) >> 1);
    int guess = 1515870810 + high_multiply(halved, -1010580540);
    for (int round = 0; round < 3; round++) {
        guess +=
            convert_int_sat(4L * high_multiply(guess, (1 << 29) - high_multiply(halved, guess)));
    }
    return convert_int_sat(2L * guess);
}

KERNEL(fixed_softmax, MaliRows) {
    const int start = id * p->depth, end = start + p->depth;
    const int lowest = IS(FIRST, i8) ? -128 : 0;
    int top = lowest;
    for (int i = start; i < end; i++) {
        top = max(top, (int)READ(FIRST, first, i));
    }
    ulong sum = 0;
    for (int i = start; i < end; i++) {
        sum += (READ(u32, table, top - READ(FIRST, first, i)) + 2048) >> 12;
    }
    const int zeros = clz(sum);
    const int reciprocal = reciprocal_of((int)(sum << zeros >> 32) & INT_MAX);
    /* This shift divides by the sum's power of two (in Q12), and converts from Q0 to units of
     * 1/256. */
    const int bits = 67 - zeros;
    for (int i = start; i < end; i++) {
        const long share = high_multiply(reciprocal, READ(i32, table, top - READ(FIRST, first, i)));
        *ADDRESS(RESULT, result, i) = (int)min((share + (1L << (bits - 1))) >> bits, 255L) + lowest;
    }
}
