/* Average pooling, or with the feature MAXIMUM, maximum pooling. Both ignore padding. */
#include "requantize.cl"

KERNEL(pool, MaliPool) {
    const MaliWindow *window = &p->window;
    const uint runs = divide_up(window->channels, MALI_LANES);
    const uint pixel = id / runs, line = pixel / window->x.output, image = line / window->y.output;
    const int channel = (id - pixel * runs) * MALI_LANES;
    const int2 origin =
        (int2)((pixel - line * window->x.output) * window->x.stride - window->x.padding,
               (line - image * window->y.output) * window->y.stride - window->y.padding);
    const int2 begin = max(origin, (int2)0);
    const int2 end = min(origin + (int2)(window->x.taps, window->y.taps),
                         (int2)(window->x.input, window->y.input));
    const int count = window->channels - channel;

#if !MAXIMUM
    Values total = 0;
#elif IS_REAL(FIRST)
    Values total = -INFINITY;
#else
    Values total = INT_MIN;
#endif
    for (int y = begin.y; y < end.y; y++) {
        for (int x = begin.x; x < end.x; x++) {
            const int source = (image * window->y.input + y) * window->x.input + x;
            const Values values =
                to_values(LOAD(FIRST, first, source * window->channels + channel, 1, count));
#if MAXIMUM
            total = maximum(total, values);
#else
            total += values;
#endif
        }
    }
#if !MAXIMUM
    const int terms = (end.x - begin.x) * (end.y - begin.y);
#if IS_REAL(FIRST)
    total /= (float)terms;
#else
    total = (total > 0 ? total + terms / 2 : total - terms / 2) / terms;
#endif
#endif
#if IS_REAL(FIRST)
    total = clamp_real(total, p->range);
#else
    total = clamp_quantized(total - p->range.zero_point, p->range);
#endif
    STORE(pixel * window->channels + channel, 1, count, total);
}
