/* Convolution, as a matrix product for each tap. A row tile is adjacent pixels of one line. The
 * host has padded the input. It has the features of tile.cl, and one more:
 *
 * MASKED  The input is not padded, and ROWS is 1. Floats skip the taps that fall outside it. 8-bit
 *         types read the third operand there, which is a pixel of the input's zero point. */
#include "tile.cl"

INLINE bool is_inside(const MaliAxis *axis, int output, int tap) {
    return (uint)(output * axis->stride + tap * axis->dilation - axis->padding) < axis->input;
}

KERNEL(conv, MaliProduct) {
    Share share = share_of(p, second, id);
    const uint line = (uint)share.row_tile / p->line_tiles, image = line / p->y.output;
    const int y = line - image * p->y.output;
    const int overlap = overlap_of((share.row_tile - line * p->line_tiles) * ROWS, p->x.output);
    const int x = (share.row_tile - line * p->line_tiles) * ROWS - overlap;
    const Destination to =
        destination_of(p, &share, line * p->x.output + x,
                       image * p->result_image + y * p->result_line + x * p->result_pitch, overlap);
    first.offset = OFFSET(FIRST, first,
                          share.at.x + image * p->input_image + y * p->y.stride * p->input_line +
                              x * p->x.stride * p->input_pitch + share.start);
    Tile tile;
    clear(&tile);
    const uint pitch = (uint)p->x.stride * p->input_pitch * (uint)sizeof(FIRST);
    const uint x_step = (uint)p->x.dilation * p->input_pitch;
    const uint y_step = (uint)p->y.dilation * p->input_line - p->x.taps * x_step;
    /* One register counts both taps: x in its lower half, and y above. */
    for (uint tap = 0; tap >> 16 < p->y.taps;) {
#if MASKED
        const bool is_hit = is_inside(&p->y, y, tap >> 16) && is_inside(&p->x, x, tap & 0xffff);
        Operand input = moved(first, 0);
        if (is_hit) {
            add_terms(&tile, p, &input, pitch, &share.weights);
        } else if (IS_REAL(FIRST)) {
            share.weights.at.offset += p->tap_entries * share.weights.stride;
        } else {
            input = moved(third, 0);
            add_terms(&tile, p, &input, pitch, &share.weights);
        }
        first.offset = OFFSET(FIRST, first, p->split_depth);
#else
        add_terms(&tile, p, &first, pitch, &share.weights);
#endif
        const bool ends_line = (tap & 0xffff) == p->x.taps - 1;
        first.offset = OFFSET(FIRST, first, x_step - p->split_depth + (ends_line ? y_step : 0));
        tap = (ends_line ? tap | 0xffff : tap) + 1;
    }
    store_tile(&tile, p, to, result, table);
}
