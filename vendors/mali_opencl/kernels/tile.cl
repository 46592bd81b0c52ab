/* The inner loop of matrix products and convolutions. A work item keeps ROWS x COLUMNS sums in
 * registers. In each step it loads four vectors of weights, and then for each row 128 bits of
 * input, which it uses on all of them. The loop tests nothing but its count: the host pads any
 * operand that is not whole steps and whole tiles.
 *
 * COMPUTED    The weights are a tensor, and not packed. COLUMNS is 4.
 * ADJOINT     Such a tensor has a row for each column of the result.
 * BLOCKWISE   The weights have a scale for each block.
 * HALF        It multiplies in float16.
 * ASYMMETRIC  8-bit weights have a zero point.
 * KR8, KR4    A step of 8-bit input has this many terms, and not 16.
 *
 * operators/packing.c describes packed weights. */
#include "dot.cl"
#include "epilogue.cl"
#include "walk.cl"

#define WIDE(name) PASTE(name, COLUMNS)
typedef WIDE(VALUE) Sums;
typedef WIDE(int) Words;

typedef struct Tile {
    Sums sums[ROWS];
    int row_totals[ROWS]; /* The sums of each operand alone, for the other's zero point. */
    Sums column_totals;
    int2 halves[ROWS]; /* With HALF, the sums of this block. */
} Tile;

/* ---- One step of one row ---- */

#if HALF

#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define STEP 8
#define VECTORS 4
typedef Words Weights; /* Two terms of each column. */

INLINE half2 add_pair(half2 x, int first, int second, half2 sums) {
    return x.y * as_half2(second) + (x.x * as_half2(first) + sums);
}

/* Only a block's products are added up in float16. The host has scaled the weights so that those
 * sums cannot overflow. */
INLINE void add_row(Tile *tile, int row, Operand input, const Weights *w) {
    int4 x = *ADDRESS(int4, input, 0);
    half2 low = as_half2(tile->halves[row].x), high = as_half2(tile->halves[row].y);
#pragma unroll
    for (int i = 0; i < VECTORS; i++, x = x.yzwx) {
        low = add_pair(as_half2(x.x), w[i].x, w[i].z, low);
        high = add_pair(as_half2(x.x), w[i].y, w[i].w, high);
    }
    tile->halves[row] = (int2)(as_int(low), as_int(high));
}

INLINE void end_block(Tile *tile) {
#pragma unroll
    for (int i = 0; i < ROWS; i++) {
        const half2 low = as_half2(tile->halves[i].x), high = as_half2(tile->halves[i].y);
        tile->sums[i] += (float4)((float)low.x, (float)low.y, (float)high.x, (float)high.y);
        tile->halves[i] = 0;
    }
}

#elif IS_REAL(FIRST)

#define STEP 4
#define VECTORS 4
typedef Sums Weights;
#define LOAD_STEP(storage, from) convert_float4(PASTE(read4_, storage)(ADDRESS(storage, from, 0)))

INLINE void add_row(Tile *tile, int row, Operand input, const Weights *w) {
    const float4 x = LOAD_STEP(FIRST, input);
    tile->sums[row] += x.s0 * w[0];
    tile->sums[row] += x.s1 * w[1];
    tile->sums[row] += x.s2 * w[2];
    tile->sums[row] += x.s3 * w[3];
}

#else

#if KR4
#define VECTORS 1
#define LOAD_WORDS(from) (int4)(*ADDRESS(int, from, 0))
#elif KR8
#define VECTORS 2
#define LOAD_WORDS(from) (*ADDRESS(int2, from, 0)).xyxy
#else
#define VECTORS 4
#define LOAD_WORDS(from) *ADDRESS(int4, from, 0)
#endif
#define STEP (4 * VECTORS)
typedef Words Weights; /* Four terms of each column. */
#define LOAD_STEP(storage, from) SIGNED_BYTES(LOAD_WORDS(from))

INLINE Sums add_products(int x, Words w, Sums sums) {
#if !defined(DOT)
    return sums + BYTE_OF(x, 0) * BYTE_OF(w, 0) + BYTE_OF(x, 1) * BYTE_OF(w, 1) +
           BYTE_OF(x, 2) * BYTE_OF(w, 2) + BYTE_OF(x, 3) * BYTE_OF(w, 3);
#elif COLUMNS == 8
    return (Sums)(DOT4(x, w.lo, sums.lo), DOT4(x, w.hi, sums.hi));
#else
    return DOT4(x, w, sums);
#endif
}

INLINE void add_row(Tile *tile, int row, Operand input, const Weights *w) {
    int4 x = LOAD_STEP(FIRST, input);
#pragma unroll
    for (int i = 0; i < VECTORS; i++, x = x.yzwx) {
        tile->sums[row] = add_products(x.x, w[i], tile->sums[row]);
#if ASYMMETRIC
        tile->row_totals[row] = add_products(x.x, REPEATED(1), tile->row_totals[row]).s0;
#endif
    }
}

#endif

/* ---- The weights of one step ---- */

typedef struct Cursor {
    Operand at;
    uint stride; /* The bytes between packed entries, or between a tensor's rows. */
} Cursor;

INLINE Operand next(Cursor *cursor) {
    const Operand entry = moved(cursor->at, 0);
    cursor->at.offset += cursor->stride;
    return entry;
}

#define ENTRY_SIZE (IS(SECOND, i4) ? 2 * COLUMNS : 4 * COLUMNS)

INLINE void load_weights(Cursor *cursor, Weights *w) {
#if ADJOINT
    /* Each column reads a row of the tensor. Transposing those in registers costs nothing. */
    const Operand at0 = cursor->at, at1 = moved(at0, cursor->stride);
    const Operand at2 = moved(at1, cursor->stride), at3 = moved(at2, cursor->stride);
    Weights a = LOAD_STEP(SECOND, at0), b = LOAD_STEP(SECOND, at1);
    Weights c = LOAD_STEP(SECOND, at2), d = LOAD_STEP(SECOND, at3);
    cursor->at.offset += STEP * (uint)sizeof(SECOND);
#pragma unroll
    for (int i = 0; i < VECTORS; i++, a = a.yzwx, b = b.yzwx, c = c.yzwx, d = d.yzwx) {
        w[i] = (Weights)(a.x, b.x, c.x, d.x);
    }
#elif COMPUTED
#pragma unroll
    for (int i = 0; i < VECTORS; i++) {
        const Operand row = next(cursor);
        w[i] = LOAD_STEP(SECOND, row);
    }
#elif IS(SECOND, f16) && !HALF
#pragma unroll
    for (int i = 0; i < VECTORS; i += 2) {
        const Operand entry = next(cursor);
#if COLUMNS == 8
        const float16 both = vloada_half16(0, (global half *)ADDRESS(f16, entry, 0));
#else
        const float8 both = vloada_half8(0, (global half *)ADDRESS(f16, entry, 0));
#endif
        w[i] = both.lo;
        w[i + 1] = both.hi;
    }
#elif IS_REAL(FIRST) && !IS_REAL(SECOND)
    const Operand entry = next(cursor);
#if IS(SECOND, i8)
    const Words words = *ADDRESS(Words, entry, 0);
#else
    /* Each nibble moves to the top of a byte, which takes three instructions for eight weights. The
     * host divides the multipliers by 16 to make up for that. */
#if COLUMNS == 8
    const int4 nibbles = *ADDRESS(int4, entry, 0);
#else
    const int2 nibbles = *ADDRESS(int2, entry, 0);
#endif
    const Words words = (Words)(nibbles << 4, nibbles) & REPEATED(0xf0);
#endif
#pragma unroll
    for (int i = 0; i < VECTORS; i++) {
        w[i] = WIDE(convert_float)(BYTE_OF(words, i));
    }
#else
#pragma unroll
    for (int i = 0; i < VECTORS; i++) {
        const Operand entry = next(cursor);
        w[i] = *ADDRESS(Weights, entry, 0);
    }
#endif
}

/* ---- The loop ---- */

INLINE void clear(Tile *tile) {
#pragma unroll
    for (int i = 0; i < ROWS; i++) {
        tile->sums[i] = 0;
        tile->row_totals[i] = 0;
        tile->halves[i] = 0;
    }
    tile->column_totals = 0;
}

/* Adds `depth` terms to each sum, and moves `input` past them. Its rows are `pitch` bytes apart. */
INLINE void add_steps(Tile *tile, Operand *input, uint pitch, Cursor *weights, Sums scales,
                      uint depth) {
    const uint end = OFFSET(FIRST, *input, depth);
    do {
        Weights w[VECTORS];
        load_weights(weights, w);
#pragma unroll
        for (int i = 0; i < VECTORS; i++) {
#if BLOCKWISE && ROWS > 1
            w[i] *= scales;
#elif COMPUTED && !IS_REAL(FIRST)
            tile->column_totals = add_products(REPEATED(1), w[i], tile->column_totals);
#endif
        }
        uint row = input->offset;
        UNROLL(ROWS, (add_row(tile, i, operand(input->buffer, row), w), row += pitch))
        input->offset = OFFSET(FIRST, *input, STEP);
    } while (input->offset != end);
}

/* Adds one split of one tap. */
INLINE void add_terms(Tile *tile, const MaliProduct *p, Operand *input, uint pitch,
                      Cursor *weights) {
#if BLOCKWISE || HALF
    const uint end = OFFSET(FIRST, *input, p->split_depth);
    do {
#if HALF
        add_steps(tile, input, pitch, weights, 0, p->block_size);
        end_block(tile);
#else
        const Operand entry = next(weights);
        const Sums scales = WIDE(vloada_half)(0, (global half *)ADDRESS(f16, entry, 0));
#if ROWS > 1
        add_steps(tile, input, pitch, weights, scales, p->block_size);
#else
        /* One row has the registers to scale the block's sums, and not each of its weights. */
        Tile block;
        clear(&block);
        add_steps(&block, input, pitch, weights, scales, p->block_size);
        tile->sums[0] += block.sums[0] * scales;
#endif
#endif
    } while (input->offset != end);
#else
    add_steps(tile, input, pitch, weights, 0, p->split_depth);
#endif
}

/* ---- A work item's share ---- */

typedef struct Share {
    int4 at; /* Where its product's operands start. */
    int row_tile, column;
    int start;  /* The first term of its split. */
    int matrix; /* Counts the splits and the batches. */
    Cursor weights;
} Share;

/* Consecutive work items cover a band of column tiles, and then move to the next row tile. So a
 * warp reads few rows of the input, and adjacent weights. The last band may be narrower. */
INLINE Share share_of(const MaliProduct *p, Operand weights, uint id) {
    const uint tiles = p->row_tiles * p->column_tiles;
    const uint matrix = id / tiles;
    const uint split = matrix / p->batch_count;
    id -= matrix * tiles;
    const uint band = id / (MALI_BAND * p->row_tiles) * MALI_BAND;
    const uint width = min((uint)MALI_BAND, p->column_tiles - band);
    id -= band * p->row_tiles;
    Share self;
    self.at = place_of(&p->batches, 0, MALI_BATCH_AXES, matrix - split * p->batch_count);
    self.row_tile = id / width;
    id -= self.row_tile * width;
    self.column = (band + id) * COLUMNS;
    self.start = split * p->split_depth;
    self.matrix = matrix;
    self.weights.at = weights;
#if ADJOINT
    self.weights.at.offset =
        OFFSET(SECOND, weights, self.at.y + self.column * p->weights_pitch + self.start);
#elif COMPUTED
    self.weights.at.offset =
        OFFSET(SECOND, weights, self.at.y + self.start * p->weights_pitch + self.column);
#else
    const uint entry = self.at.y + band * p->entries + split * p->split_entries * width + id;
    self.weights.at.offset += entry * ENTRY_SIZE;
#endif
#if COMPUTED
    self.weights.stride = p->weights_pitch * (uint)sizeof(SECOND);
#else
    self.weights.stride = width * ENTRY_SIZE;
#endif
    return self;
}

/* The number of rows by which a tile moves back to end within `length`. It then overlaps the tile
 * before it, and does not store those rows. */
INLINE int overlap_of(int row, int length) { return max(row + ROWS - length, 0); }

/* All that a work item must remember through its loop, which has few registers to spare. */
typedef struct Destination {
    int at;     /* The tile's place in the result. */
    int terms;  /* Its place in the table. */
    int extent; /* 16 times the number of its columns that exist, plus its overlap. */
} Destination;

/* With split-K, the result is a matrix of sums for each split, whose rows are whole tiles. */
INLINE int result_pitch_of(const MaliProduct *p) {
    return p->splits > 1 ? p->column_tiles * COLUMNS : p->result_pitch;
}

/* For a tile whose first row is number `row`, and lies at `at` in its product's result. */
INLINE Destination destination_of(const MaliProduct *p, const Share *share, int row, int at,
                                  int overlap) {
    at = p->splits > 1 ? (share->matrix * p->rows + row) * result_pitch_of(p) : share->at.w + at;
    const Destination self = {at + share->column, share->at.z + share->column,
                              min(p->columns - share->column, COLUMNS) * 16 + overlap};
    return self;
}

/* Stores four sums of a row, from `column` on. */
INLINE void store_row(const Tile *tile, const MaliProduct *p, Destination to, Operand result,
                      Terms terms, int row, int column) {
    Sums wide = tile->sums[row];
#if ASYMMETRIC
    wide -= p->weights_zero_point * tile->row_totals[row];
#endif
#if COMPUTED && !IS_REAL(FIRST)
    wide -= p->input_zero_point * tile->column_totals;
#endif
#if COLUMNS == 8
    const Values sums = column ? wide.hi : wide.lo;
#else
    const Values sums = wide;
#endif
    const int at = to.at + row * result_pitch_of(p) + column, count = (to.extent >> 4) - column;
    if (row < (to.extent & 15) || (column > 0 && count <= 0)) {
        return;
    }
    if (p->splits > 1) {
        *(global Values *)ADDRESS(Value, result, at) = sums;
    } else {
        STORE(at, 1, count, apply_terms(&p->epilogue, terms, sums));
    }
}

INLINE void store_tile(const Tile *tile, const MaliProduct *p, Destination to, Operand result,
                       Operand table) {
    const Terms terms = load_terms(&p->epilogue, table, to.terms);
    UNROLL(ROWS, store_row(tile, p, to, result, terms, i, 0))
#if COLUMNS == 8
    const Terms others = load_terms(&p->epilogue, table, to.terms + MALI_LANES);
    UNROLL(ROWS, store_row(tile, p, to, result, others, i, MALI_LANES))
#endif
}
