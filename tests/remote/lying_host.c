/* Makes a splice-host that damages its frame numbered LIE_AT, with the seed LIE_SEED. */
#include "damage.h"
#include "remote/frame.h"

typedef bool Write(int32_t stream, const void *bytes, size_t size, int32_t descriptor,
                   uint64_t deadline_ns);
Write write_truly __asm__("__real_os_stream_write");
Write write_falsely __asm__("__wrap_os_stream_write");

static uint64_t number_from(const char *variable) {
    const char *text = getenv(variable);
    return text ? strtoull(text, NULL, 10) : 0;
}

bool write_falsely(int32_t stream, const void *bytes, size_t size, int32_t descriptor,
                   uint64_t deadline_ns) {
    static uint64_t count;
    if (++count != number_from("LIE_AT")) {
        return write_truly(stream, bytes, size, descriptor, deadline_ns);
    }
    uint64_t seed = number_from("LIE_SEED");
    uint8_t *frame = (uint8_t *)bytes;
    uint8_t *message = frame + FRAME_HEADER_SIZE;
    const uint32_t before = load_u32(frame + 4);
    const uint32_t after = damage_message(message, before, &seed);
    store_u32(frame + 4, after);
    memmove(message + after, message + before, FRAME_TRAILER_SIZE);
    if (seed % 16 == 0) {
        frame[8 + seed / 16 % 8] ^= 1; /* Its operation or serial number. */
    }
    return write_truly(stream, frame, size - before + after, descriptor, deadline_ns);
}
