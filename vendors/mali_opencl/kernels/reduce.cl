/* Sums along any axes. Each lane computes one of four adjacent results.
 *
 * MAXIMUM, MINIMUM, PRODUCT   It takes that in place of the sum.
 * QUANTIZED                   It requantises the sum.
 * INNER                       The innermost axis is reduced, so the lanes share one result.
 * TEAM, ND                    See team.cl and walk.cl. */
#include "requantize.cl"
#include "team.cl"
#include "walk.cl"

#if MAXIMUM
#define combine maximum
#elif MINIMUM
#define combine minimum
#elif PRODUCT
#define combine(a, b) ((a) * (b))
#else
#define combine sum_of
#endif

KERNEL(reduce, MaliReduce) {
#if INNER
    const Run out = {place_of(&p->results, 0, AXES, id), (int4)0, 1};
#else
    const Run out = run_of(&p->results, id);
#endif
#if PRODUCT
    const Values identity = 1;
#elif !MAXIMUM && !MINIMUM
    const Values identity = 0;
#else
    const Values identity = to_values(LOAD_FIRST(out)); /* Any member will do. */
#endif
    Values total = identity;
    for (int step = MEMBER; step < p->steps; step += TEAM_SIZE) {
#if INNER
        Run in = run_of(&p->members, step);
        in.at += out.at;
        const Values loaded = to_values(LOAD_FIRST(in));
        total = combine(total, to_values(first_lanes(in.count)) != (Value)0 ? loaded : identity);
#else
        Run in = out;
        in.at += place_of(&p->members, 0, AXES, step);
        total = combine(total, to_values(LOAD_FIRST(in)));
#endif
    }
#if INNER
    COMBINE_LANES(total, combine);
#endif
    COMBINE_TEAM(total, combine);
#if QUANTIZED
    total = clamp_quantized(rescale(total - p->zero_points, p->scale), p->range);
#elif IS_REAL(FIRST)
    total = p->divisor == 1 ? total : total / p->divisor;
#endif
    if (MEMBER == 0) {
        STORE_RUN(out, total);
    }
}
