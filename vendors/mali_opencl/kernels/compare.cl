/* Comparisons. The features QUANTIZED and ND are as in binary.cl. */
#include "requantize.cl"
#include "walk.cl"

KERNEL(compare, MaliBinary) {
    const Run run = run_of(&p->walk, id);
    Values a = to_values(LOAD_FIRST(run)), b = to_values(LOAD_SECOND(run));
#if QUANTIZED
    a = rescale((a - p->zero_points[0]) * (1 << p->headroom), p->input_scales[0]);
    b = rescale((b - p->zero_points[1]) * (1 << p->headroom), p->input_scales[1]);
#endif
    const int4 relation = convert_int4(a < b)    ? (int4)MALI_LESS
                          : convert_int4(a == b) ? (int4)MALI_EQUAL
                          : convert_int4(a > b)  ? (int4)MALI_GREATER
                                                 : (int4)MALI_UNORDERED;
    STORE_RUN(run, min(relation & p->function, (int4)1));
}
