/* Matrix products, fully connected layers and 1x1 convolutions. tile.cl lists the features. */
#include "tile.cl"

KERNEL(gemm, MaliProduct) {
    Share share = share_of(p, second, id);
    const int overlap = overlap_of(share.row_tile * ROWS, p->rows);
    const int row = share.row_tile * ROWS - overlap;
    const Destination to = destination_of(p, &share, row, row * p->result_pitch, overlap);
    first.offset = OFFSET(FIRST, first, share.at.x + row * p->input_pitch + share.start);
    Tile tile;
    clear(&tile);
    add_terms(&tile, p, &first, p->input_pitch * (uint)sizeof(FIRST), &share.weights);
    store_tile(&tile, p, to, result, table);
}
