#include "plan/copy.h"

static uint32_t element_size(const SpliceTensor *tensor) {
    return SpliceElementBits(tensor->element_type) / 8;
}

bool copy_side_describe(const SpliceTensor *tensor, const SpliceRequirements *requirements,
                        CopySide *side) {
    const bool strided = requirements->layout == SPLICE_LAYOUT_STRIDED;
    if (strided && element_size(tensor) == 0) {
        return false;
    }
    uint64_t dense = element_size(tensor);
    uint64_t last = 0;
    for (uint32_t i = tensor->rank; i-- > 0;) {
        side->strides[i] = strided ? requirements->strides[i] : dense;
        if (side->strides[i] > UINT32_MAX) {
            return false;
        }
        dense *= (uint64_t)tensor->dims[i];
        last += side->strides[i] * (uint64_t)(tensor->dims[i] - 1);
    }
    const uint64_t bytes = SpliceTensorBytes(tensor);
    side->extent = strided && bytes ? last + element_size(tensor) : bytes;
    return side->extent <= requirements->size;
}

/* The number of outer dimensions that are left when the inner, dense ones are taken as one run. */
static uint32_t outer_rank(const SpliceTensor *tensor, const CopySide *side) {
    uint32_t rank = tensor->rank;
    uint64_t run = element_size(tensor);
    while (rank > 0 && (tensor->dims[rank - 1] == 1 || side->strides[rank - 1] == run)) {
        run *= (uint64_t)tensor->dims[--rank];
    }
    return rank;
}

bool copy_side_is_dense(const SpliceTensor *tensor, const CopySide *side) {
    return outer_rank(tensor, side) == 0;
}

static void copy_runs(const Copy *copy, uint32_t axis, uint32_t rank, size_t bytes,
                      const uint8_t *from, uint8_t *to) {
    if (axis == rank) {
        memcpy(to, from, bytes);
        return;
    }
    const size_t length = (size_t)copy->info.tensor->dims[axis];
    for (size_t i = 0; i < length; i++) {
        copy_runs(copy, axis + 1, rank, bytes / length, from + i * copy->from.strides[axis],
                  to + i * copy->to.strides[axis]);
    }
}

SpliceStatus copy_run(const Copy *copy, SpliceError *error) {
    if (copy->info.bytes == 0) {
        return SPLICE_OK;
    }
    void *from;
    void *to;
    SPLICE_TRY(
        SpliceBufferLock(copy->from.buffer, SPLICE_READ, 0, copy->from.extent, &from, error));
    SpliceStatus status =
        SpliceBufferLock(copy->to.buffer, SPLICE_WRITE, 0, copy->to.extent, &to, error);
    if (status == SPLICE_OK) {
        const uint32_t from_rank = outer_rank(copy->info.tensor, &copy->from);
        const uint32_t to_rank = outer_rank(copy->info.tensor, &copy->to);
        copy_runs(copy, 0, from_rank > to_rank ? from_rank : to_rank, (size_t)copy->info.bytes,
                  from, to);
        status = SpliceBufferUnlock(copy->to.buffer, error);
    }
    const SpliceStatus unlocked =
        SpliceBufferUnlock(copy->from.buffer, status == SPLICE_OK ? error : NULL);
    return status == SPLICE_OK ? unlocked : status;
}
