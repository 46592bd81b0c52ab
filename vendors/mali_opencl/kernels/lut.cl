/* Any function of one byte, from a table that is indexed by the stored byte. The host makes the
 * table with the specification's arithmetic, so the results are exact on any device. */
#include "walk.cl"

KERNEL(lut, MaliUnary) {
    const Run run = run_of(&p->walk, id);
    const Values x = to_values(LOAD_FIRST(run));
    if (any(x < p->range.least)) {
        report(fault);
    }
    const int4 at = x & 255;
#define ENTRY(lane) READ(RESULT, table, at.lane)
#if IS_REAL(RESULT)
    STORE_RUN(run, (float4)(ENTRY(x), ENTRY(y), ENTRY(z), ENTRY(w)));
#else
    STORE_RUN(run, (int4)(ENTRY(x), ENTRY(y), ENTRY(z), ENTRY(w)));
#endif
}
