#include "bridges/settings.h"

#include <dlfcn.h>
#include <stdlib.h>

#include "os/os.h"

/* The installed directory of the bundled vendors, relative to that of the bridges. */
static const char BUNDLED[] = SPLICE_BUNDLED_VENDORS;

bool bridge_number(const char *text, uint32_t *number) {
    const size_t length = strlen(text);
    if (length == 0 || length > 9 || strspn(text, "0123456789") != length) {
        return false;
    }
    *number = (uint32_t)strtoul(text, NULL, 10);
    return true;
}

const char **bridge_split(const char *text, const char *separators, SplicePool *pool) {
    const size_t length = text ? strlen(text) : 0;
    char *copy = SplicePoolAllocate(pool, length + 1, 1);
    /* Every other character may start a part, and the list ends with NULL. */
    const char **parts = (const char **)SplicePoolAllocate(pool, length / 2 + 2, sizeof *parts);
    if (!copy || !parts) {
        return NULL;
    }
    const char **next = parts;
    for (size_t i = 0; i < length; i++) {
        if (!strchr(separators, text[i])) {
            copy[i] = text[i];
            if (i == 0 || !copy[i - 1]) {
                *next++ = &copy[i];
            }
        }
    }
    return parts;
}

const char **bridge_directories(SplicePool *pool) {
    const char **directories = bridge_split(os_variable("SPLICE_LIBRARY_PATH"), ":", pool);
    Dl_info self;
    const char *slash = dladdr(BUNDLED, &self) ? strrchr(self.dli_fname, '/') : NULL;
    if (!directories || !slash) {
        return directories;
    }
    const size_t length = (size_t)(slash + 1 - self.dli_fname);
    char *bundled = SplicePoolAllocate(pool, length + sizeof BUNDLED, 1);
    if (!bundled) {
        return NULL;
    }
    memcpy(bundled, self.dli_fname, length);
    memcpy(bundled + length, BUNDLED, sizeof BUNDLED);
    return bridge_join(directories, (const char *[]){bundled, NULL}, pool);
}

static size_t length_of(const char *const *list) {
    size_t length = 0;
    while (list[length]) {
        length++;
    }
    return length;
}

const char **bridge_join(const char *const *first, const char *const *second, SplicePool *pool) {
    if (!first || !second) {
        return NULL;
    }
    const size_t head = length_of(first);
    const size_t total = head + length_of(second);
    const char **joined = (const char **)SplicePoolAllocate(pool, total + 1, sizeof *joined);
    for (size_t i = 0; joined && i < total; i++) {
        joined[i] = i < head ? first[i] : second[i - head];
    }
    return joined;
}

SpliceStatus bridge_threads(const char *name, const char *text, uint32_t *threads,
                            SpliceError *error) {
    return bridge_number(text, threads) && *threads > 0
               ? SPLICE_OK
               : SPLICE_FAIL(error, SPLICE_INVALID_ARGUMENT,
                             "%s must be a whole number from 1, and is '%.80s'", name, text);
}

SpliceStatus bridge_read_environment(SplicePool *pool, SpliceModelOptions *options,
                                     SpliceError *error) {
    const char *threads = os_variable("SPLICE_THREADS");
    if (threads && *threads) {
        SPLICE_TRY(bridge_threads("SPLICE_THREADS", threads, &options->threads, error));
    }
    options->settings = bridge_split(os_variable("SPLICE_OPTIONS"), " \t\n", pool);
    options->library_dirs = bridge_directories(pool);
    return options->settings && options->library_dirs ? SPLICE_OK : SPLICE_NO_MEMORY(error);
}
