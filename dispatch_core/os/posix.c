#include "os/os.h"

#include <dirent.h>
#include <dlfcn.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "splice/helpers.h"

static void *heap_allocate(void *context, uint64_t size, uint64_t alignment) {
    (void)context;
    void *memory = NULL;
    if (size > SIZE_MAX / 2 || alignment > SIZE_MAX / 2) {
        return NULL;
    }
    const size_t boundary = alignment < sizeof(void *) ? sizeof(void *) : (size_t)alignment;
    return posix_memalign(&memory, boundary, (size_t)size) == 0 ? memory : NULL;
}

static void heap_free(void *context, void *memory) {
    (void)context;
    free(memory);
}

const SpliceAllocator *os_heap(void) {
    static const SpliceAllocator heap = {sizeof heap, NULL, heap_allocate, heap_free};
    return &heap;
}

uint64_t os_now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000u + (uint64_t)now.tv_nsec;
}

_Static_assert(sizeof(pthread_mutex_t) <= sizeof(OsMutex), "OsMutex is too small");

void os_mutex_create(OsMutex *mutex) { pthread_mutex_init((pthread_mutex_t *)mutex, NULL); }
void os_mutex_destroy(OsMutex *mutex) { pthread_mutex_destroy((pthread_mutex_t *)mutex); }
void os_mutex_lock(OsMutex *mutex) { pthread_mutex_lock((pthread_mutex_t *)mutex); }
void os_mutex_unlock(OsMutex *mutex) { pthread_mutex_unlock((pthread_mutex_t *)mutex); }

_Static_assert(sizeof(pthread_t) <= sizeof(uint64_t), "OsThread is too small");

static void *thread_main(void *argument) {
    const OsThread *thread = argument;
    thread->run(thread->context);
    return NULL;
}

SpliceStatus os_thread_start(OsThread *thread, void (*run)(void *context), void *context,
                             SpliceError *error) {
    pthread_t id;
    thread->run = run;
    thread->context = context;
    const int code = pthread_create(&id, NULL, thread_main, thread);
    if (code != 0) {
        return SPLICE_FAIL(error, SPLICE_OUT_OF_MEMORY, "cannot start a thread: %s",
                           strerror(code));
    }
    memcpy(&thread->storage, &id, sizeof id);
    thread->started = true;
    return SPLICE_OK;
}

void os_thread_join(OsThread *thread) {
    if (!thread->started) {
        return;
    }
    pthread_t id;
    memcpy(&id, &thread->storage, sizeof id);
    if (pthread_equal(id, pthread_self())) {
        pthread_detach(id);
    } else {
        pthread_join(id, NULL);
    }
    thread->started = false;
}

static SpliceStatus fail_with_errno(SpliceError *error) {
    const int code = errno;
    return SPLICE_FAIL(error, code == ENOENT ? SPLICE_NOT_FOUND : SPLICE_FAILED, "%s",
                       strerror(code));
}

static bool segments_fit(int file, const ElfW(Ehdr) * header, uint64_t file_size) {
    for (unsigned i = 0; i < header->e_phnum; i++) {
        ElfW(Phdr) segment;
        const off_t at = (off_t)(header->e_phoff + i * sizeof segment);
        if (pread(file, &segment, sizeof segment, at) != (ssize_t)sizeof segment ||
            segment.p_filesz > file_size || segment.p_offset > file_size - segment.p_filesz) {
            return false;
        }
    }
    return true;
}

/* The ELF header of the program or library that holds this code. */
extern const ElfW(Ehdr) own_header __asm__("__ehdr_start");

const char *os_own_path(void) {
    Dl_info info;
    return dladdr(&own_header, &info) ? info.dli_fname : NULL;
}

bool os_file_exists(const char *path) { return access(path, F_OK) == 0; }

/* This is secure_getenv, which Android's C library lacks. */
const char *os_variable(const char *name) { return getauxval(AT_SECURE) ? NULL : getenv(name); }

/* dlopen reports a library for another processor as missing, and raises SIGBUS on a truncated one.
 * So check the file first. */
static SpliceStatus check_elf(int file, SpliceError *error) {
    struct stat status;
    ElfW(Ehdr) header;
    if (fstat(file, &status) != 0) {
        return fail_with_errno(error);
    }
    if (pread(file, &header, sizeof header, 0) != (ssize_t)sizeof header ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) {
        return SPLICE_FAIL(error, SPLICE_CORRUPT, "not a shared library (it has no ELF header)");
    }
    if (header.e_ident[EI_CLASS] != own_header.e_ident[EI_CLASS] ||
        header.e_machine != own_header.e_machine) {
        return SPLICE_FAIL(error, SPLICE_INCOMPATIBLE,
                           "built for another architecture (ELF machine %u; this program is %u)",
                           header.e_machine, own_header.e_machine);
    }
    if (!segments_fit(file, &header, (uint64_t)status.st_size)) {
        return SPLICE_FAIL(error, SPLICE_CORRUPT, "the library is truncated");
    }
    return SPLICE_OK;
}

SpliceStatus os_library_open(const char *path, void **handle, SpliceError *error) {
    /* An absolute path keeps dlopen from searching, and from reusing a library that had the same
     * relative path in another working directory. */
    char absolute[PATH_MAX];
    const int file =
        realpath(path, absolute) ? open(absolute, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (file < 0) {
        return fail_with_errno(error);
    }
    const SpliceStatus status = check_elf(file, error);
    close(file);
    SPLICE_TRY(status);

    *handle = dlopen(absolute, RTLD_NOW | RTLD_LOCAL);
    if (*handle) {
        return SPLICE_OK;
    }
    const char *cause = dlerror();
    const size_t length = strlen(absolute);
    if (strncmp(cause, absolute, length) == 0 && strncmp(cause + length, ": ", 2) == 0) {
        cause += length + 2;
    }
    return SPLICE_FAIL(error, SPLICE_FAILED, "%s", cause);
}

OsFunction os_library_function(void *handle, const char *name) {
    const void *address = dlsym(handle, name);
    OsFunction function;
    memcpy((void *)&function, (const void *)&address, sizeof function);
    return function;
}

void os_library_close(void *handle) { dlclose(handle); }

static int by_name(const struct dirent **first, const struct dirent **second) {
    return strcmp((*first)->d_name, (*second)->d_name);
}

SpliceStatus os_list_directory(const char *path, OsVisitor visit, void *context,
                               SpliceError *error) {
    struct dirent **entries = NULL;
    const int count = scandir(path, &entries, NULL, by_name);
    if (count < 0) {
        return fail_with_errno(error);
    }
    SpliceStatus status = SPLICE_OK;
    for (int i = 0; i < count; i++) {
        if (status == SPLICE_OK) {
            status = visit(context, entries[i]->d_name, error);
        }
        free(entries[i]);
    }
    free((void *)entries);
    return status;
}
