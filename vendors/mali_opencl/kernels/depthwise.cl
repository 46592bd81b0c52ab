/* Depthwise convolution. A work item computes four channels of ROWS adjacent pixels. Each tap has
 * `epilogue.pitch` weights, and an 8-bit weight takes a word.
 *
 * TAPS3, TAPS5  The window has this width, and no dilation. Each input is then loaded once for all
 *               the taps that read it.
 * STRIDE2       With those, the stride is 2 and not 1.
 * DOTTED        A word holds the weight in its channel's byte, and zeros, so that a dot product
 *               picks the input's byte and widens it too. Otherwise it holds the weight less its
 *               zero point.
 * ASYMMETRIC    With DOTTED, the weights have a zero point.
 * EDGE          It allows any number of channels, and a depth multiplier. */
#include "dot.cl"
#include "epilogue.cl"
#include "walk.cl"

#if TAPS3
#define TAPS 3
#elif TAPS5
#define TAPS 5
#else
#define TAPS 1
#endif
#if STRIDE2
#define STRIDE 2
#else
#define STRIDE 1
#endif

#if IS_REAL(FIRST)
typedef float4 Input;
#define TO_INPUT(stored) (stored)
#else
typedef int Input;
#define TO_INPUT(stored) SIGNED_BYTES(as_int(stored))
#endif

/* `pixel` points at `channel`, or with EDGE, at the pixel's first channel. */
INLINE Input load_input(const MaliDepthwise *p, Operand pixel, int channel) {
#if EDGE
    const int4 at =
        min(channel + (int4)(0, 1, 2, 3), (int4)(p->window.channels - 1)) / p->multiplier;
    return TO_INPUT(CONVERT(FIRST, (Values)(READ(FIRST, pixel, at.x), READ(FIRST, pixel, at.y),
                                            READ(FIRST, pixel, at.z), READ(FIRST, pixel, at.w))));
#else
    return TO_INPUT(PASTE(read4_, FIRST)(ADDRESS(FIRST, pixel, 0)));
#endif
}

/* Adds the products of input `index` of a line, for each pixel that has a tap on it. */
INLINE void add_products(const MaliDepthwise *p, Input x, int index, const Values *w,
                         Values *sums) {
#pragma unroll
    for (int i = 0; i < ROWS; i++) {
        const int tap = index - i * STRIDE;
        if (tap >= 0 && tap < TAPS) {
#if IS_REAL(FIRST)
            sums[i] += x * w[tap];
#elif !DOTTED
            sums[i] += convert_int4(as_char4(x)) * w[tap];
#else
            sums[i] = DOT4(x, w[tap], sums[i]);
#if ASYMMETRIC
            sums[i] = DOT4(x, as_place(p->zero_words), sums[i]);
#endif
#endif
        }
    }
}

/* Adds input `index` of those that the tile reads from a line of `length` pixels, starting at pixel
 * `x`. Floats skip padding, which is right even if a weight is infinite. 8-bit padding is the
 * input's zero point, which the host has folded into the bias. */
INLINE void add_input(const MaliDepthwise *p, int index, Operand *pixel, uint length, uint *x,
                      int channel, const Values *w, Values *sums) {
#if IS_REAL(FIRST)
    if (*x < length) {
        add_products(p, load_input(p, *pixel, channel), index, w, sums);
    }
#else
    Input input = REPEATED(p->input_zero_point);
    if (*x < length) {
        input = load_input(p, *pixel, channel);
    }
    add_products(p, input, index, w, sums);
#endif
    *x += TAPS > 1 ? 1 : p->window.x.stride;
    pixel->offset += p->input_step;
}

INLINE void add_taps(const MaliDepthwise *p, Operand line, uint length, uint x, int channel,
                     Operand *weights, Values *sums) {
    Values w[TAPS];
#pragma unroll
    for (int i = 0; i < TAPS; i++) {
        w[i] = PASTE(read4_, SECOND)(ADDRESS(SECOND, *weights, 0));
        weights->offset = OFFSET(SECOND, *weights, p->epilogue.pitch);
    }
    line.offset = OFFSET(FIRST, line, x * p->depth);
    UNROLL((ROWS - 1) * STRIDE + TAPS, add_input(p, i, &line, length, &x, channel, w, sums))
}

KERNEL(depthwise, MaliDepthwise) {
    const MaliWindow *window = &p->window;
    const uint runs = divide_up(window->channels, MALI_LANES);
    const uint tiles = divide_up(window->x.output, ROWS);
    const uint tile = id / runs, line = tile / tiles, image = line / window->y.output;
    const int channel = (id - tile * runs) * MALI_LANES;
    const int column = (tile - line * tiles) * ROWS;
    const int top = (line - image * window->y.output) * window->y.stride - window->y.padding;
    const int left = column * window->x.stride - window->x.padding;
    Values sums[ROWS];
#pragma unroll
    for (int i = 0; i < ROWS; i++) {
        sums[i] = 0;
    }
#if !EDGE
    first.offset = OFFSET(FIRST, first, channel);
#endif
    second.offset = OFFSET(SECOND, second, channel);
    first.offset =
        OFFSET(FIRST, first, (image * window->y.input + top) * window->x.input * p->depth);
    const uint y_step = (uint)window->y.dilation * window->x.input * p->depth;
    for (int ty = 0; ty < window->y.taps; ty++, first.offset = OFFSET(FIRST, first, y_step)) {
        const uint length =
            (uint)(top + ty * window->y.dilation) < window->y.input ? window->x.input : 0;
#if TAPS > 1
        add_taps(p, first, length, left, channel, &second, sums);
#else
        for (int tx = 0; tx < window->x.taps; tx++) {
            add_taps(p, first, length, left + tx * window->x.dilation, channel, &second, sums);
        }
#endif
    }
    const Terms terms = load_terms(&p->epilogue, table, channel);
    const int at = (line * window->x.output + column) * window->channels + channel;
    UNROLL(ROWS, if (i < window->x.output - column)
                     STORE(at + i * window->channels, 1, window->channels - channel,
                           apply_terms(&p->epilogue, terms, sums[i])))
}
