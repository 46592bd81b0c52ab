/* Functions of one number. Each of the features below is a costly function. With none of them,
 * MaliUnary.function chooses a cheap one. */
#include "walk.cl"

#if EXP
#define FUNCTION(x) exp(x)
#elif LOG
#define FUNCTION(x) log(x)
#elif SIN
#define FUNCTION(x) sin(x)
#elif COS
#define FUNCTION(x) cos(x)
#elif TANH
#define FUNCTION(x) tanh(x)
#elif LOGISTIC
#define FUNCTION(x) (1.0f / (1.0f + exp(-(x))))
#elif ELU
#define FUNCTION(x) ((x) < 0.0f ? expm1(x) : (x))
#elif GELU
#define FUNCTION(x) ((x) * normal_distribution(x))

/* Formula 7.1.26 of Abramowitz and Stegun, whose error here is under 2^-23. Mesa's erfc spills. */
INLINE float4 normal_distribution(float4 x) {
    const float4 t = 1.0f / (1.0f + 0.3275911f * M_SQRT1_2_F * fabs(x));
    const float4 series =
        0.254829592f +
        t * (-0.284496736f + t * (1.421413741f + t * (-1.453152027f + t * 1.061405429f)));
    const float4 tail = 0.5f * t * series * exp(-0.5f * x * x);
    return x < 0.0f ? tail : 1.0f - tail;
}
#elif GELU_TANH
#define FUNCTION(x) (0.5f * (x) * (1.0f + tanh(0.79788456f * ((x) + 0.044715f * (x) * (x) * (x)))))
#endif

INLINE Values apply(const MaliUnary *p, Values x) {
#ifdef FUNCTION
    return FUNCTION(x);
#elif IS_REAL(FIRST)
    switch (p->function) {
    case MALI_CLIP:
        return clamp_real(x, p->range);
    case MALI_LEAKY_RELU:
        return x > 0.0f ? x : x * p->slope;
    case MALI_HARD_SWISH: /* A large x would overflow if it were multiplied by 6. */
        return x >= 3.0f ? x : x * fmax(x + 3.0f, 0.0f) / 6.0f;
    case MALI_ABS:
        return fabs(x);
    case MALI_NEG:
        return -x;
    case MALI_SIGN:
        return x > 0.0f ? (Values)1 : x < 0.0f ? (Values)-1 : x == 0.0f ? (Values)0 : x;
    case MALI_SQUARE:
        return x * x;
    case MALI_SQRT:
        return sqrt(x);
    case MALI_RSQRT:
        return rsqrt(x);
    case MALI_FLOOR:
        return floor(x);
    case MALI_CEIL:
        return ceil(x);
    default:
        return rint(x);
    }
#else
    const Values negated = WRAPPED((Values)0, -, x);
    switch (p->function) {
    case MALI_ABS:
        return max(x, negated);
    case MALI_NEG:
        return negated;
    case MALI_SIGN:
        return clamp(x, (Values)-1, (Values)1);
    default:
        return x ^ 1;
    }
#endif
}

KERNEL(unary, MaliUnary) {
    const Run run = run_of(&p->walk, id);
    STORE_RUN(run, apply(p, to_values(LOAD_FIRST(run))));
}
