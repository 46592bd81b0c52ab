/* Adds up the partial sums of a split-K product, which are [split][batch][row][column]. FIRST is
 * f32 or i32. Here `column_tiles` counts vectors. */
#include "epilogue.cl"
#include "walk.cl"

KERNEL(split_k_sum, MaliProduct) {
    const uint line = id / p->column_tiles, batch = line / p->rows;
    const int column = (id - line * p->column_tiles) * MALI_LANES;
    if (column >= p->columns) {
        return;
    }
    const uint vectors = p->batch_count * p->rows * p->column_tiles;
    Values sums = 0;
    for (int split = 0; split < p->splits; split++) {
        const Values part = *ADDRESS(Values, first, split * vectors + id);
#if IS_REAL(FIRST)
        sums += part;
#else
        sums = WRAPPED(sums, +, part);
#endif
    }
    const int4 at = place_of(&p->batches, 0, MALI_BATCH_AXES, batch);
    const uint row = line - batch * p->rows, own_line = row / p->x.output;
    const uint image = own_line / p->y.output;
    STORE(at.w + image * p->result_image + (own_line - image * p->y.output) * p->result_line +
              (row - own_line * p->x.output) * p->result_pitch + column,
          1, p->columns - column,
          apply_terms(&p->epilogue, load_terms(&p->epilogue, table, at.z + column), sums));
}
