/* Looks up rows of small integers, and dequantises them. The first operand is their bytes, and the
 * second has the indices. One that is out of range is a fault.
 *
 * BLOCKWISE  The table has float16 scales. Otherwise it has MaliQuantizations. */
#include "common.cl"

INLINE float dequantize(const MaliEmbedding *p, Operand first, Operand table, uint at) {
    const uint per_byte = 8 / p->bits;
    const int field = READ(u8, first, at / per_byte) >> at % per_byte * p->bits;
    const int sign = p->is_signed << (p->bits - 1);
    const int stored = ((field & ((1 << p->bits) - 1)) ^ sign) - sign;
#if BLOCKWISE
    return stored * READ(f16, table, at / p->block_size);
#else
    global const MaliQuantization *block = ADDRESS(MaliQuantization, table, at / p->block_size);
    return (stored - block->zero_point) * block->scale;
#endif
}

KERNEL(embedding, MaliEmbedding) {
    const uint pick = id / p->length;
    const SECOND row = READ(SECOND, second, pick);
    if (row < 0 || row >= p->rows) {
        report(fault);
        return;
    }
    *ADDRESS(f32, result, id) = dequantize(p, first, table, id + ((uint)row - pick) * p->length);
}
