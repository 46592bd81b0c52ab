/* Copies of sized structs, after which no byte can be touched. They are never freed. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* `size` bytes of `from`, and then `growth` bytes of a later version's fields. */
static void *fenced(const void *from, size_t size, size_t growth) {
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    const uint32_t total = (uint32_t)(size + growth);
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED || mprotect(pages + page, page, PROT_NONE) != 0) {
        abort();
    }
    char *copy = memcpy(pages + page - total, from, size);
    memset(copy + size, 0xa5, growth);
    return memcpy(copy, &total, sizeof total);
}
