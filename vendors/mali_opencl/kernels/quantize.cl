/* Quantises floats by searching a table that the host makes with the specification's arithmetic.
 * OpenCL's division may be off by 2.5 ulp, which would move some results by one LSB. */
#include "walk.cl"

/* Entry n is the smallest float that quantises to n LSBs above the type's minimum. The search never
 * reads entry 0, which holds the result for NaN. */
KERNEL(quantize, MaliUnary) {
    const Run run = run_of(&p->walk, id);
    const float4 x = LOAD_FIRST(run);
    int4 steps = 0;
    for (int bit = 128; bit > 0; bit /= 2) {
        const int4 at = steps + bit;
        const float4 thresholds = (float4)(READ(f32, table, at.x), READ(f32, table, at.y),
                                           READ(f32, table, at.z), READ(f32, table, at.w));
        steps = x >= thresholds ? at : steps;
    }
    STORE_RUN(run, (isnan(x) ? (int4)(int)READ(f32, table, 0) : steps) + p->range.least);
}
