/* A file in the kit's disk cache, in the directory TMPDIR. It is read only if it is what would have
 * been written. An input of even length first has its checksum mended. */
#include "kit/device/cache.h"

#include <unistd.h>

#include "fuzz.h"

static void write_file(const char *path, const uint8_t *data, size_t size) {
    FILE *file = fopen(path, "wb");
    CHECK(file && fwrite(data, 1, size, file) == size && fclose(file) == 0);
}

static void check_file(const char *path, const uint8_t *data, size_t size) {
    size_t length;
    void *contents = read_file(path, &length);
    CHECK(length == size && memcmp(contents, data, size) == 0);
    free(contents);
}

SpliceStatus fuzz_target(uint8_t *data, size_t size, Counter *counter, SpliceError *error) {
    const char *directory = getenv("TMPDIR");
    const uint64_t key = (uint64_t)getpid();
    KitCache cache;
    char path[FUZZ_PATH_CAPACITY];
    CHECK(directory && kit_cache_open(&cache, NULL, "fuzz", directory, error) == SPLICE_OK);
    (void)snprintf(path, sizeof path, "%s/%016llx.entry", directory, (unsigned long long)key);
    if (size > sizeof key && size % 2 == 0) {
        const uint64_t checksum = kit_hash(key, data + sizeof key, size - sizeof key);
        memcpy(data, &checksum, sizeof checksum);
    }
    write_file(path, data, size);

    SplicePool pool = {&counter->allocator, NULL};
    size_t length;
    const void *bytes = kit_cache_read(&cache, "entry", key, &pool, &length);
    CHECK(unlink(path) == 0);
    if (bytes) {
        kit_cache_write(&cache, "entry", key, bytes, length);
        check_file(path, data, size);
        CHECK(unlink(path) == 0);
    }
    SplicePoolFree(pool);
    return bytes ? SPLICE_OK : SPLICE_FAIL(error, SPLICE_CORRUPT, "the entry is absent");
}
