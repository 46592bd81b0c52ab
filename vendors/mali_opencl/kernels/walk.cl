/* Finds a work item's place in a MaliWalk. A place is an int4, with an offset for each operand.
 *
 * ND: the walk has over MALI_SIMPLE_AXES axes. The simple form covers whole tensors, and the
 * broadcasting of a scalar, a row or a column. */
#include "common.cl"

#if ND
#define AXES MALI_AXES
#else
#define AXES MALI_SIMPLE_AXES
#endif

INLINE int4 as_place(const int *offsets) {
    return (int4)(offsets[0], offsets[1], offsets[2], offsets[3]);
}

INLINE int4 strides_of(const MaliWalk *walk, int axis) {
    return as_place(walk->strides + axis * MALI_OPERANDS);
}

/* The place of element `index` of the axes from `first` outwards. The walk has at most `axes`. */
INLINE int4 place_of(const MaliWalk *walk, int first, int axes, uint index) {
    int4 at = as_place(walk->starts);
#pragma unroll
    for (int axis = 0; axis < MALI_AXES; axis++) {
        if (axis >= first && axis < axes && axis < walk->rank) {
            uint outer = 0;
            if (axis + 1 < axes && axis + 1 < walk->rank) {
                outer = index / walk->dims[axis];
            }
            at += (int4)(index - outer * walk->dims[axis]) * strides_of(walk, axis);
            index = outer;
        }
    }
    return at;
}

/* One vector along a walk's innermost axis. */
typedef struct Run {
    int4 at;
    int4 stride;
    int count; /* The number of elements that are left along that axis. */
} Run;

INLINE Run run_of(const MaliWalk *walk, uint index) {
    const uint runs = divide_up(walk->dims[0], MALI_LANES);
    uint outer = 0;
    if (walk->rank > 1) {
        outer = index / runs;
    }
    const int inner = (index - outer * runs) * MALI_LANES;
    const int4 stride = strides_of(walk, 0);
    const Run run = {place_of(walk, 1, AXES, outer) + (int4)inner * stride, stride,
                     walk->dims[0] - inner};
    return run;
}

#define LOAD_FIRST(run) LOAD(FIRST, first, run.at.x, run.stride.x, run.count)
#define LOAD_SECOND(run) LOAD(SECOND, second, run.at.y, run.stride.y, run.count)
#define LOAD_THIRD(run) LOAD(THIRD, third, run.at.z, run.stride.z, run.count)
#define STORE_RUN(run, values) STORE(run.at.w, run.stride.w, run.count, values)
