/* Copies a strided region into the middle of a larger one, and fills the rest with the second
 * operand's one element. This serves PAD, and gives layers the input that their loops need. */
#include "walk.cl"

KERNEL(pad, MaliPad) {
    const MaliWalk *walk = &p->walk;
    const uint runs = divide_up(walk->dims[0], MALI_LANES);
    uint index = id / runs;
    const int inner = (id - index * runs) * MALI_LANES;
    int4 at = (int4)(inner - p->before[0], 0, 0, inner) * strides_of(walk, 0);
    bool is_inside = true;
#pragma unroll
    for (int axis = 1; axis < MALI_AXES; axis++) {
        if (axis < walk->rank) {
            const uint outer = index / walk->dims[axis], own = index - outer * walk->dims[axis];
            is_inside &= own - p->before[axis] < p->lengths[axis];
            at += (int4)(own - p->before[axis], 0, 0, own) * strides_of(walk, axis);
            index = outer;
        }
    }
    /* The lanes from `skipped` up to `end` are inside. */
    const int skipped = clamp(p->before[0] - inner, 0, (int)MALI_LANES);
    const int end = min(p->before[0] + p->lengths[0] - inner, (int)MALI_LANES);
    Values values = READ(SECOND, second, 0);
    if (is_inside && skipped < end) {
        const int stride = walk->strides[MALI_FIRST];
        Values x = to_values(LOAD(FIRST, first, at.x + skipped * stride, stride, end - skipped));
        x = skipped & 1 ? x.wxyz : x;
        x = skipped & 2 ? x.zwxy : x;
        values = to_values(first_lanes(end) & ~first_lanes(skipped)) != (Value)0 ? x : values;
    }
    STORE(at.w, 1, walk->dims[0] - inner, values);
}
