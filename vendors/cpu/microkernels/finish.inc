/* Turning sums into results, and storing as many as there is room for. */

enum { BLOCK = 2 * CPU_LANES };

INLINE Ints scale(Ints sums, const Scaler *scaler, bool rectified) {
    return rectified ? scale_rectified(sums, scaler) : scale_any(sums, scaler);
}

INLINE void store_bytes(uint8_t *output, Ints low, Ints high, const Narrower *narrower,
                        size_t count) {
    if (count >= BLOCK) {
        narrow(output, low, high, narrower);
    } else if (count == CPU_LANES) {
        uint8_t bytes[BLOCK]; /* A copy of fixed size, so this stays in a register. */
        narrow(bytes, low, high, narrower);
        memcpy(output, bytes, CPU_LANES);
    } else {
        uint8_t rest[BLOCK];
        narrow(rest, low, high, narrower);
        memcpy(output, rest, count);
    }
}

INLINE void store_floats(float *output, Floats values, const CpuOutput *finish, size_t count) {
    values = floats_clamp(values, floats_splat(finish->real_low), floats_splat(finish->real_high));
    if (count >= CPU_LANES) {
        floats_store(output, values);
    } else {
        float rest[CPU_LANES];
        floats_store(rest, values);
        memcpy(output, rest, count * sizeof(float));
    }
}
