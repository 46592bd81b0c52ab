/* RMS normalisation of each row. The second operand has a weight for each column.
 *
 * L2    It divides by the row's length instead, and has no weights.
 * TEAM  See team.cl. */
#include "team.cl"

#define SHRINK 0x1p-80f /* The square of any float is finite after it is scaled by this. */

KERNEL(norm, MaliRows) {
    const int start = id * p->depth;
    float4 squares = 0, shrunk = 0;
    FOR_EACH_VECTOR(i, p->depth) {
        const int count = p->depth - i;
        const float4 x = first_lanes(count) ? LOAD(FIRST, first, start + i, 1, count) : (float4)0;
        squares += x * x;
        shrunk += (x * SHRINK) * (x * SHRINK);
    }
    COMBINE_LANES(squares, sum_of);
    COMBINE_TEAM(squares, sum_of);
#if L2
    COMBINE_LANES(shrunk, sum_of);
    COMBINE_TEAM(shrunk, sum_of);
    const float scale = isinf(squares.x) ? SHRINK : 1;
    const float length = sqrt(isinf(squares.x) ? shrunk.x : squares.x);
    const float factor = 1 / (length < p->parameter ? p->parameter : length);
#else
    const float factor = rsqrt(squares.x / p->depth + p->parameter);
#endif
    FOR_EACH_VECTOR(i, p->depth) {
        const int count = p->depth - i;
        const float4 x = LOAD(FIRST, first, start + i, 1, count);
#if L2
        STORE(start + i, 1, count, x * scale * factor);
#else
        STORE(start + i, 1, count, x * factor * LOAD(SECOND, second, i, 1, count));
#endif
    }
}
