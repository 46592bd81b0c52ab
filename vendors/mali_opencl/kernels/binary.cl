/* Arithmetic on two inputs. MaliBinary.function chooses it, unless a feature does.
 *
 * QUANTIZED              The operands are 8-bit, with scales.
 * POW, ATAN2             These are for floats.
 * DIV                    It divides integers. A divisor of zero is a fault.
 * FLOOR_DIV, FLOOR_MOD   These are for floats, and as DIV for integers.
 * ND                     See walk.cl. */
#include "requantize.cl"
#include "walk.cl"

#if QUANTIZED

INLINE Values combine(const MaliBinary *p, Values a, Values b, global int *fault) {
    a -= p->zero_points[0];
    b -= p->zero_points[1];
    Values mixed = a * b, own = 0;
    if (p->function != MALI_MUL) {
        own = rescale(a * (1 << p->headroom), p->input_scales[0]);
    }
    if (p->function != MALI_MUL && p->function != MALI_PRELU) {
        const Values other = rescale(b * (1 << p->headroom), p->input_scales[1]);
        mixed = p->function == MALI_ADD ? own + other : own - other;
        mixed = p->function == MALI_SQUARED_DIFFERENCE ? mixed * mixed : mixed;
    }
    mixed = rescale(mixed, p->output_scale);
    return clamp_quantized(p->function == MALI_PRELU ? (a < 0 ? mixed : own) : mixed, p->range);
}

#elif IS_REAL(FIRST) && (POW || ATAN2 || FLOOR_DIV || FLOOR_MOD)

/* The quotient comes from the exact remainder, since a division that is off by an ulp could cross
 * an integer. */
INLINE float apply(float a, float b) {
#if POW
    return pow(a, b);
#elif ATAN2
    return atan2(a, b);
#else
    const float rest = fmod(a, b);
    const bool crosses_zero = rest != 0 && (rest < 0) != (b < 0);
#if FLOOR_MOD
    return crosses_zero ? rest + b : rest;
#else
    return isnan(rest) || isinf(b) ? floor(a / b) : rint((a - rest) / b) - (crosses_zero ? 1 : 0);
#endif
#endif
}

INLINE Values combine(const MaliBinary *p, Values a, Values b, global int *fault) {
    return (Values)(apply(a.x, b.x), apply(a.y, b.y), apply(a.z, b.z), apply(a.w, b.w));
}

#elif IS_REAL(FIRST)

INLINE Values apply(int function, Values a, Values b) {
    switch (function) {
    case MALI_ADD:
        return a + b;
    case MALI_SUB:
        return a - b;
    case MALI_MUL:
        return a * b;
    case MALI_DIV:
        return a / b;
    case MALI_MAXIMUM:
        return maximum(a, b);
    case MALI_MINIMUM:
        return minimum(a, b);
    case MALI_PRELU:
        return a >= 0.0f ? a : a * b;
    default:
        return (a - b) * (a - b);
    }
}

INLINE Values combine(const MaliBinary *p, Values a, Values b, global int *fault) {
    return clamp_real(apply(p->function, a, b), p->range);
}

#else

INLINE Values apply(int function, Values a, Values b, global int *fault) {
#if DIV || FLOOR_DIV || FLOOR_MOD
    if (any(b == 0)) {
        report(fault);
    }
    /* The most negative number divided by -1 would overflow. */
    const Values quotient =
        b == -1 ? WRAPPED((Values)0, -, a) : a / (b == 0 || b == -1 ? (Values)1 : b);
    const Values rest = WRAPPED(a, -, WRAPPED(quotient, *, b));
    const Values crosses_zero = rest != 0 && (rest ^ b) < 0;
#if FLOOR_MOD
    return crosses_zero ? rest + b : rest;
#elif FLOOR_DIV
    return crosses_zero ? quotient - 1 : quotient;
#else
    return quotient;
#endif
#else
    switch (function) {
    case MALI_ADD:
        return WRAPPED(a, +, b);
    case MALI_SUB:
        return WRAPPED(a, -, b);
    case MALI_MUL:
        return WRAPPED(a, *, b);
    case MALI_MAXIMUM:
        return max(a, b);
    case MALI_MINIMUM:
        return min(a, b);
    case MALI_XOR:
        return a ^ b;
    case MALI_RIGHT_SHIFT:
        return a >> clamp(b, (Values)0, (Values)(8 * sizeof(FIRST) - 1));
    default:
        return WRAPPED(WRAPPED(a, -, b), *, WRAPPED(a, -, b));
    }
#endif
}

/* The activation sees the value after it has wrapped round. */
INLINE Values combine(const MaliBinary *p, Values a, Values b, global int *fault) {
    Values values = to_values(CONVERT(RESULT, apply(p->function, a, b, fault)));
    if (p->range.low > -FLT_MAX) {
        values = max(values, (Values)(int)p->range.low);
    }
    return p->range.high < FLT_MAX ? min(values, (Values)(int)p->range.high) : values;
}

#endif

KERNEL(binary, MaliBinary) {
    const Run run = run_of(&p->walk, id);
    STORE_RUN(run, combine(p, to_values(LOAD_FIRST(run)), to_values(LOAD_SECOND(run)), fault));
}
