/* Nearest-neighbour resizing, or with the feature BILINEAR, bilinear. TFLite interpolates int8 in
 * fixed point, and uint8 in floats whose rounding affects the result, so no product may be fused
 * with its sum. */
#include "common.cl"

#pragma OPENCL FP_CONTRACT OFF

INLINE MaliSample load_sample(Operand table, int at) {
    const int4 words = *ADDRESS(int4, table, at);
    const MaliSample sample = {words.x, words.y, as_float(words.z), words.w};
    return sample;
}

KERNEL(resize, MaliResize) {
    const uint runs = divide_up(p->channels, MALI_LANES);
    const uint pixel = id / runs, line = pixel / p->width, image = line / p->height;
    const int channel = (id - pixel * runs) * MALI_LANES;
    const MaliSample row = load_sample(table, line - image * p->height);
    const MaliSample column = load_sample(table, p->height + pixel - line * p->width);
    const int count = p->channels - channel;
#define LOAD_PIXEL(y, x)                                                                           \
    to_values(                                                                                     \
        LOAD(FIRST, first,                                                                         \
             ((image * p->input_height + (y)) * p->input_width + (x)) * p->channels + channel, 1,  \
             count))

#if !BILINEAR
    const Values values = LOAD_PIXEL(row.first, column.first);
#else
    Values values = 0;
    float4 real = 0;
    for (int corner = 0; corner < 4; corner++) {
        const int below = corner % 2, right = corner / 2;
        const Values source =
            LOAD_PIXEL(below ? row.second : row.first, right ? column.second : column.first);
#if IS(FIRST, i8)
        values += source * ((below ? row.fixed_weight : MALI_RESIZE_ONE - row.fixed_weight) *
                            (right ? column.fixed_weight : MALI_RESIZE_ONE - column.fixed_weight));
#else
        const float row_weight = below ? row.weight : 1 - row.weight;
        const float column_weight = right ? column.weight : 1 - column.weight;
        if (row_weight != 0 && column_weight != 0) { /* 0 times infinity would be NaN. */
            real += convert_float4(source) * row_weight * column_weight;
        }
#endif
    }
#if IS(FIRST, i8)
    const int whole = MALI_RESIZE_ONE * MALI_RESIZE_ONE;
    values = (values > 0 ? values + whole / 2 : values - whole / 2) / whole;
#elif IS(FIRST, u8)
    values = clamp(convert_int4(real + 0.5f), (int4)0, (int4)255);
#else
    values = real;
#endif
#endif
    STORE(pixel * p->channels + channel, 1, count, values);
}
