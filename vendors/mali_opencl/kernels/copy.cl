/* Copies a strided region. This serves slices, joins, transposes, padding and look-ups. If the
 * result has another type it is a cast, which saturates floats and wraps integers round.
 *
 * GATHER  The second operand has indices, which are added to the first operand's place. One that is
 *         out of range is a fault.
 * UPDATE  They are added to the result's place instead, and clamped.
 * ND      See walk.cl. */
#include "coordinates.cl"
#include "walk.cl"

#if IS(RESULT, b8)
#define CAST(values) ((to_values(values) != (Value)0) & 1)
#elif IS_REAL(FIRST) && !IS_REAL(RESULT)
/* OpenCL says that NaN gives 0, but Mesa 22.3 gives the least integer. */
INLINE float4 without_nan(float4 values) { return isnan(values) ? (float4)0 : values; }
#define CAST(values) PASTE(convert_, PASTE(PASTE(VECTOR_, RESULT), _sat))(without_nan(values))
#else
#define CAST(values) (values)
#endif

KERNEL(copy, MaliCopy) {
    Run run = run_of(&p->walk, id);
    int offset = 0;
#if GATHER
    if (!add_coordinates(&p->coordinates, second, run.at.y, &offset)) {
        report(fault);
    }
    run.at.x += offset;
#elif UPDATE
    add_coordinates(&p->coordinates, second, 0, &offset);
    run.at.w += offset;
#endif
    STORE_RUN(run, CAST(LOAD_FIRST(run)));
}
