/* Softmax of each row of floats.
 *
 * MASKED     It first adds the second operand.
 * LOGARITHM  It gives the logarithm of the softmax.
 * TEAM       See team.cl. */
#include "team.cl"
#include "walk.cl"

/* Inputs are negated if beta is negative, so that the largest has the largest exponential. */
INLINE float4 load_scores(const MaliRows *p, Operand first, Operand second, int4 at, int i) {
    float4 x = LOAD(FIRST, first, at.x + i, 1, p->depth - i);
#if MASKED
    x += LOAD(SECOND, second, at.y + i, 1, p->depth - i);
#endif
    return p->parameter < 0 ? -x : x;
}

KERNEL(softmax, MaliRows) {
    const int4 at = place_of(&p->rows, 0, MALI_BATCH_AXES, id);
    const float beta = fabs(p->parameter);
    /* The peak is subtracted so that no exponential overflows. A NaN reaches every result through
     * the sum. */
    float4 peak = -INFINITY;
    FOR_EACH_VECTOR(i, p->depth) { peak = fmax(peak, load_scores(p, first, second, at, i)); }
    COMBINE_LANES(peak, fmax);
    COMBINE_TEAM(peak, fmax);
    float4 sum = 0;
    FOR_EACH_VECTOR(i, p->depth) {
        const float4 powers = exp((load_scores(p, first, second, at, i) - peak) * beta);
        sum += first_lanes(p->depth - i) ? powers : (float4)0;
    }
    COMBINE_LANES(sum, sum_of);
    COMBINE_TEAM(sum, sum_of);
#if LOGARITHM
    const float logarithm = log(sum.x);
#define FINISH(x) ((x) - logarithm)
#else
    const float reciprocal = 1 / sum.x;
#define FINISH(x) (exp((x) * beta) * reciprocal)
#endif
    FOR_EACH_VECTOR(i, p->depth) {
        STORE(at.w + i, 1, p->depth - i, FINISH(load_scores(p, first, second, at, i) - peak));
    }
}
