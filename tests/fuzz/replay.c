/* Drives a target with any compiler, the same way every time, and prints how many attempts failed
 * and how many ran.
 *
 * `TARGET 0 FILE...`       tries each file as it is.
 * `TARGET ROUNDS FILE...`  damages each in that many seeded ways.
 * `TARGET starve FILE...`  fails each allocation in turn, from the first to the last.
 */
#include "fuzz.h"

static unsigned long outcomes[2];
static SpliceError error;

static SpliceStatus attempt(const uint8_t *data, size_t size, Counter *counter) {
    const SpliceStatus status = fuzz_try(data, size, counter, &error);
    outcomes[status == SPLICE_OK]++;
    return status;
}

static void starve(const uint8_t *data, size_t size) {
    Counter counter;
    counter_start(&counter);
    const SpliceStatus usual = fuzz_try(data, size, &counter, &error);
    for (uint64_t call = 1; counter.calls >= counter.failing_call; call++) {
        counter_start(&counter);
        counter.failing_call = call;
        const SpliceStatus status = attempt(data, size, &counter);
        const bool is_due = status == SPLICE_OUT_OF_MEMORY && counter.calls >= call;
        CHECK_OK(is_due || status == usual ? SPLICE_OK : SPLICE_FAILED);
    }
}

/* These formats are mostly 32-bit fields, where small steps and extremes get furthest. Strings
 * put some of them at any offset. */
static void damage(uint8_t *data, size_t size, uint64_t *seed) {
    static const uint32_t extremes[] = {0,   1,      2,         8,          9,
                                        255, 0xffff, INT32_MAX, 0x80000000, UINT32_MAX};
    const size_t anywhere = next_random(seed) % (size - 3);
    const size_t at = next_random(seed) % 8 ? anywhere / 4 * 4 : anywhere;
    const uint32_t choice = next_random(seed);
    uint32_t word;
    memcpy(&word, data + at, sizeof word);
    if (choice % 3 == 0) {
        word ^= 1u << choice / 3 % 32;
    } else if (choice % 3 == 1) {
        word += choice / 3 % 9 - 4;
    } else {
        word = extremes[choice / 3 % (sizeof extremes / sizeof *extremes)];
    }
    memcpy(data + at, &word, sizeof word);
}

static void corrupt(const uint8_t *data, size_t size, uint64_t rounds) {
    CHECK(size >= 4);
    for (uint64_t round = 0; round < rounds; round++) {
        uint64_t seed = round * 7919 + size;
        const size_t length = round % 16 == 0 ? next_random(&seed) % size : size;
        uint8_t *copy = copy_aligned(data, length);
        for (uint64_t change = 0; length == size && change <= round % 2; change++) {
            damage(copy, size, &seed);
        }
        Counter counter;
        counter_start(&counter);
        (void)attempt(copy, length, &counter);
        free(copy);
    }
}

int main(int count, char **arguments) {
    CHECK(count >= 3);
    fuzz_start();
    const int descriptors = count_descriptors();
    const uint64_t rounds = strtoul(arguments[1], NULL, 10);
    for (int i = 2; i < count; i++) {
        size_t size;
        uint8_t *data = read_file(arguments[i], &size);
        Counter counter;
        counter_start(&counter);
        if (strcmp(arguments[1], "starve") == 0) {
            starve(data, size);
        } else if (rounds) {
            corrupt(data, size, rounds);
        } else {
            (void)attempt(data, size, &counter);
        }
        free(data);
    }
    CHECK(count_descriptors() == descriptors);
    printf("%lu %lu\n", outcomes[0], outcomes[1]);
    return 0;
}
