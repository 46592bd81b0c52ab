/* count_heap_calls MODEL: prints the calls that the whole process makes to glibc's heap, from
 * loading the plan to the last of several runs: first with an arena, and then without. */
#include <errno.h>
#include <malloc.h>

#include "splice/model.h"
#include "support.h"

static atomic_size_t calls;

/* A sanitizer replaces the heap itself, and then nothing is counted. */
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
void *real_malloc(size_t size) __asm__("__libc_malloc");
void *real_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *real_realloc(void *memory, size_t size) __asm__("__libc_realloc");
void *real_memalign(size_t alignment, size_t size) __asm__("__libc_memalign");
void real_free(void *memory) __asm__("__libc_free");

static void *counted(void *memory) {
    calls++;
    return memory;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
void *malloc(size_t size) { return counted(real_malloc(size)); }
void *calloc(size_t count, size_t size) { return counted(real_calloc(count, size)); }
void *realloc(void *memory, size_t size) { return counted(real_realloc(memory, size)); }
void *memalign(size_t alignment, size_t size) { return counted(real_memalign(alignment, size)); }
void *aligned_alloc(size_t alignment, size_t size) { return memalign(alignment, size); }
void free(void *memory) { real_free(counted(memory)); }

int posix_memalign(void **memory, size_t alignment, size_t size) {
    *memory = memalign(alignment, size);
    return *memory ? 0 : ENOMEM;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
#endif

static size_t count(const char *path, bool in_arena) {
    SpliceError error;
    const SpliceModelOptions options = {.struct_size = sizeof options, .path = path, .threads = 2};
    SpliceModel *model;
    SpliceArenaInfo needs = {.struct_size = sizeof needs};
    CHECK_OK(SpliceModelOpen(&options, &model, &error));
    CHECK_OK(SpliceModelMeasure(model, &needs, &error));
    void *arena = in_arena ? malloc((size_t)needs.size) : NULL;

    const size_t before = calls;
    CHECK_OK(SpliceModelLoad(model, arena, needs.size, &error));
    const SpliceTensor *tensor;
    void *input;
    for (uint32_t i = 0; (input = SpliceModelGetInput(model, i, &tensor)); i++) {
        memset(input, 0, SpliceTensorBytes(tensor));
    }
    for (int run = 0; in_arena && run < 2; run++) {
        CHECK_OK(SpliceModelRun(model, &error));
        CHECK_OK(SpliceSessionReset(SpliceModelGetSession(model), &error));
    }
    const size_t made = calls - before;

    SpliceModelClose(model);
    free(arena);
    return made;
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    const size_t with_arena = count(argv[1], true);
    printf("%zu %zu\n", with_arena, count(argv[1], false));
    return 0;
}
