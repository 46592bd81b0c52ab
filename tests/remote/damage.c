#include "damage.h"

#include "remote/wire.h"

uint32_t damage_message(uint8_t *message, uint32_t size, uint64_t *seed) {
    static const uint32_t lengths[] = {0, 1, 9, 64, 0x10000, INT32_MAX, UINT32_MAX};
    if (size < 4) {
        return 0;
    }
    /* Strings put fields at any offset, but those that come first are aligned. */
    const uint32_t anywhere = next_random(seed) % (size - 3);
    uint8_t *at = message + (next_random(seed) % 2 ? anywhere : anywhere / 4 * 4);
    const uint32_t choice = next_random(seed);
    switch (next_random(seed) % 8) {
    case 0:
        return anywhere;
    case 1:
    case 2:
        *at ^= (uint8_t)(1 << choice % 8);
        break;
    case 3:
    case 4:
        store_u32(at, lengths[choice % (sizeof lengths / sizeof *lengths)]);
        break;
    default:
        store_u32(at, load_u32(at) + choice % 5 - 2);
    }
    return size;
}
