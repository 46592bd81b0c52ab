/* Depthwise convolution: one block of channels at a time, over the whole image. */

enum { COMMON_TAPS = 9 }; /* 3x3, for which the loop over taps is unrolled. */

_Static_assert(CPU_DEPTHWISE_BLOCK == 2 * CPU_LANES, "a block of channels is two vectors");

INLINE void q8_channels(const CpuDepthwise *job, size_t taps, const size_t *offsets, size_t channel,
                        const int32_t *packed, bool rectified) {
    const int32_t *multipliers = packed + BLOCK;
    const int32_t *shifts = multipliers + BLOCK;
    const int16_t *weights = (const int16_t *)(shifts + BLOCK);
    const Scaler low_scaler = scaler_make(ints_load(multipliers), ints_load(shifts));
    const Scaler high_scaler =
        scaler_make(ints_load(multipliers + CPU_LANES), ints_load(shifts + CPU_LANES));
    const Narrower narrower = narrower_make(job->finish);
    const CpuDepthwise shape = *job; /* A copy, which the stores below cannot alias. */
    uint8_t *output = (uint8_t *)shape.output + channel;
    for (size_t row = 0; row < shape.rows; row++) {
        const int8_t *input = (const int8_t *)shape.input + row * shape.row_step + channel;
        for (size_t pixel = 0; pixel < shape.pixels; pixel++) {
            Pair sums = pair_zero();
            _Pragma("GCC unroll 4") for (size_t tap = 0; tap + 1 < taps; tap += 2) {
                sums = pair_multiply(sums, input + offsets[tap], input + offsets[tap + 1], true,
                                     weights + tap * BLOCK);
            }
            if (taps % 2) {
                sums = pair_multiply(sums, input + offsets[taps - 1], NULL, false,
                                     weights + (taps - 1) * BLOCK);
            }
            Ints low;
            Ints high;
            pair_split(sums, &low, &high);
            low = scale(ints_add(low, ints_load(packed)), &low_scaler, rectified);
            high = scale(ints_add(high, ints_load(packed + CPU_LANES)), &high_scaler, rectified);
            store_bytes(output, low, high, &narrower, shape.channels - channel);
            input += shape.pixel_step;
            output += shape.channels;
        }
    }
}

static void depthwise_q8(const CpuDepthwise *job) {
    size_t offsets[COMMON_TAPS];
    memcpy(offsets, job->tap_offsets, smaller(job->taps, COMMON_TAPS) * sizeof *offsets);
    const int32_t *packed = job->weights;
    for (size_t channel = 0; channel < job->channels; channel += BLOCK) {
        if (job->taps != COMMON_TAPS) {
            q8_channels(job, job->taps, job->tap_offsets, channel, packed, job->finish->rectified);
        } else if (job->finish->rectified) {
            q8_channels(job, COMMON_TAPS, offsets, channel, packed, true);
        } else {
            q8_channels(job, COMMON_TAPS, offsets, channel, packed, false);
        }
        packed += (3 + (job->taps + 1) / 2) * BLOCK;
    }
}

INLINE void f32_channels(const CpuDepthwise *job, size_t taps, const size_t *offsets,
                         size_t vectors, size_t channel, const float *packed) {
    const CpuDepthwise shape = *job;
    const CpuOutput finish = *job->finish;
    float *output = (float *)shape.output + channel;
    for (size_t row = 0; row < shape.rows; row++) {
        const char *input =
            (const char *)shape.input + row * shape.row_step + channel * sizeof(float);
        for (size_t pixel = 0; pixel < shape.pixels; pixel++) {
            UNROLLED for (size_t v = 0; v < vectors; v++) {
                const size_t lane = v * CPU_LANES;
                Floats sum = floats_load(packed + lane);
                _Pragma("GCC unroll 9") for (size_t tap = 0; tap < taps; tap++) {
                    sum = floats_multiply_add(
                        sum, floats_load((const float *)(input + offsets[tap]) + lane),
                        floats_load(packed + (tap + 1) * BLOCK + lane));
                }
                store_floats(output + lane, sum, &finish, shape.channels - channel - lane);
            }
            input += shape.pixel_step;
            output += shape.channels;
        }
    }
}

static void depthwise_f32(const CpuDepthwise *job) {
    size_t offsets[COMMON_TAPS];
    memcpy(offsets, job->tap_offsets, smaller(job->taps, COMMON_TAPS) * sizeof *offsets);
    const float *packed = job->weights;
    for (size_t channel = 0; channel < job->channels; channel += BLOCK) {
        const size_t vectors = job->channels - channel > CPU_LANES ? 2 : 1;
        if (job->taps != COMMON_TAPS) {
            f32_channels(job, job->taps, job->tap_offsets, vectors, channel, packed);
        } else if (vectors == 2) {
            f32_channels(job, COMMON_TAPS, offsets, 2, channel, packed);
        } else {
            f32_channels(job, COMMON_TAPS, offsets, 1, channel, packed);
        }
        packed += (1 + (job->taps + 1) / 2 * 2) * BLOCK;
    }
}
