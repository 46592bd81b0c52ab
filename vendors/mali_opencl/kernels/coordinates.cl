/* Reads indices that are known only at run time. They are the second operand. */
#include "common.cl"

/* Adds the offset of the indices from `at` on to `*offset`. Each is clamped to its valid range.
 * Returns false if any was outside it. */
INLINE bool add_coordinates(const MaliCoordinates *p, Operand indices, int at, int *offset) {
    bool is_valid = true;
#pragma unroll
    for (int i = 0; i < MALI_AXES; i++) {
        if (i < p->count) {
            const SECOND index = READ(SECOND, indices, at + i);
            is_valid &= index >= 0 && index <= p->lasts[i];
            *offset += (index < 0             ? 0
                        : index > p->lasts[i] ? p->lasts[i]
                                              : (int)index) *
                       p->strides[i];
        }
    }
    return is_valid;
}
