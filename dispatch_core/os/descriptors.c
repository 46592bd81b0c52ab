/* Descriptors on Linux: waiting for them, and mapping them. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/dma-buf.h>
#include <linux/sync_file.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "os/os.h"
#include "splice/helpers.h"

enum { NS_PER_SECOND = 1000000000 };

static SpliceStatus fail(const char *what, SpliceError *error) {
    const int code = errno;
    SpliceStatus status = SPLICE_FAILED;
    if (code == EMFILE || code == ENFILE || code == ENOMEM) {
        status = SPLICE_OUT_OF_MEMORY;
    } else if (code == EBADF || code == EACCES || code == ENODEV) {
        status = SPLICE_INVALID_ARGUMENT;
    }
    return SPLICE_FAIL(error, status, "cannot %s: %s", what, strerror(code));
}

SpliceStatus os_duplicate(int32_t descriptor, int32_t *copy, SpliceError *error) {
    const int made = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    if (made < 0) {
        return fail("duplicate the descriptor", error);
    }
    *copy = made;
    return SPLICE_OK;
}

void os_close(int32_t descriptor) {
    if (descriptor >= 0) {
        close(descriptor);
    }
}

/* A flag is an eventfd semaphore. Raising it sets the maximum count, so it stays readable even if
 * someone reads from it. */
SpliceStatus os_flag_create(int32_t *descriptor, SpliceError *error) {
    *descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK | EFD_SEMAPHORE);
    return *descriptor < 0 ? fail("make an event's descriptor", error) : SPLICE_OK;
}

void os_flag_raise(int32_t descriptor) { (void)eventfd_write(descriptor, UINT64_MAX - 1); }

_Static_assert(sizeof(OsWatch) == sizeof(struct pollfd) &&
                   offsetof(OsWatch, descriptor) == offsetof(struct pollfd, fd),
               "OsWatch stands for a pollfd");

uint32_t os_wait(OsWatch *watches, uint32_t count, uint64_t timeout_ns) {
    struct pollfd *entries = (struct pollfd *)watches;
    for (uint32_t i = 0; i < count; i++) {
        entries[i].events = POLLIN;
    }
    const uint64_t begin = os_now_ns();
    for (uint64_t waited = 0;;) {
        const uint64_t left = timeout_ns - waited;
        const struct timespec limit = {(time_t)(left / NS_PER_SECOND),
                                       (long)(left % NS_PER_SECOND)};
        const bool forever = left / NS_PER_SECOND > INT32_MAX;
        const int ready = ppoll(entries, count, forever ? NULL : &limit, NULL);
        for (uint32_t i = 0; ready > 0 && i < count; i++) {
            if (entries[i].revents) {
                return i;
            }
        }
        waited = os_now_ns() - begin;
        if (waited >= timeout_ns) {
            return count;
        }
    }
}

SpliceStatus os_outcome(int32_t descriptor, SpliceError *error) {
    struct pollfd entry = {.fd = descriptor, .events = POLLIN};
    if (poll(&entry, 1, 0) == 1 && !(entry.revents & POLLIN)) {
        return SPLICE_FAIL(error, SPLICE_FAILED,
                           "the event's descriptor was hung up before it became readable");
    }
    struct sync_file_info fence = {.num_fences = 0};
    unsigned request = SYNC_IOC_FILE_INFO; /* As a constant, it would overflow musl's int. */
    if (ioctl(descriptor, request, &fence) == 0 && fence.status < 0) {
        return SPLICE_FAIL(error, SPLICE_FAILED, "the fence failed: %s", strerror(-fence.status));
    }
    return SPLICE_OK;
}

SpliceStatus os_shared_memory_create(uint64_t size, int32_t *descriptor, SpliceError *error) {
    /* Android's C library wraps this call only from API level 30. */
    const int file = (int)syscall(SYS_memfd_create, "splice", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    /* The seal stops a process that receives the descriptor from truncating the file under the
     * mapping. */
    if (file < 0 || ftruncate(file, (off_t)size) != 0 ||
        fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK) != 0) {
        const SpliceStatus status = fail("make shared memory", error);
        os_close(file);
        return status;
    }
    *descriptor = file;
    return SPLICE_OK;
}

SpliceStatus os_map(int32_t descriptor, uint64_t offset, uint64_t size, bool writable,
                    OsMapping *mapping, SpliceError *error) {
    struct stat file;
    if (fstat(descriptor, &file) != 0) {
        return fail("examine the descriptor", error);
    }
    /* Touching a mapping past the end of its file raises SIGBUS. Devices do not give a size. */
    if ((S_ISREG(file.st_mode) || file.st_size) && offset + size > (uint64_t)file.st_size) {
        return SPLICE_FAIL(error, SPLICE_INVALID_ARGUMENT,
                           "the descriptor holds %" PRIu64
                           " bytes, and the buffer ends at %" PRIu64,
                           (uint64_t)file.st_size, offset + size);
    }
    if (size > SIZE_MAX / 2) {
        return SPLICE_FAIL(error, SPLICE_OUT_OF_MEMORY, "the buffer is too large to map");
    }
    const size_t lead = (size_t)(offset % (uint64_t)sysconf(_SC_PAGESIZE));
    const size_t length = lead + (size ? (size_t)size : 1);
    void *pages = mmap(NULL, length, PROT_READ | (writable ? PROT_WRITE : 0), MAP_SHARED,
                       descriptor, (off_t)(offset - lead));
    if (pages == MAP_FAILED) {
        return fail("map the descriptor", error);
    }
    *mapping = (OsMapping){(uint8_t *)pages + lead, pages, length};
    return SPLICE_OK;
}

/* Lowers `size` if the file has shrunk since it was measured. */
static SpliceStatus read_pages(int descriptor, OsMapping *mapping, uint64_t *size,
                               SpliceError *error) {
    if (*size > SIZE_MAX / 2) {
        return SPLICE_FAIL(error, SPLICE_OUT_OF_MEMORY, "the file is too large to read");
    }
    const size_t length = *size ? (size_t)*size : 1;
    /* Every page is about to be written, and one call is quicker than a fault for each. */
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE;
    uint8_t *pages = mmap(NULL, length, PROT_READ | PROT_WRITE, flags, -1, 0);
    if (pages == MAP_FAILED) {
        return fail("read the file", error);
    }
    for (size_t done = 0; done < *size;) {
        const ssize_t count = read(descriptor, pages + done, length - done);
        if (count > 0) {
            done += (size_t)count;
        } else if (count == 0) {
            *size = done;
        } else if (errno != EINTR) {
            const SpliceStatus status = fail("read the file", error);
            munmap(pages, length);
            return status;
        }
    }
    (void)mprotect(pages, length, PROT_READ);
    *mapping = (OsMapping){pages, pages, length};
    return SPLICE_OK;
}

SpliceStatus os_read_file(const char *path, uint64_t limit, OsMapping *mapping, uint64_t *size,
                          SpliceError *error) {
    struct stat file;
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    SpliceStatus status;
    if (descriptor < 0 || fstat(descriptor, &file) != 0) {
        const int code = errno;
        status = SPLICE_FAIL(error, code == ENOENT ? SPLICE_NOT_FOUND : SPLICE_FAILED, "%s",
                             strerror(code));
    } else if (!S_ISREG(file.st_mode)) {
        status = SPLICE_FAIL(error, SPLICE_INVALID_ARGUMENT, "it is not a regular file");
    } else {
        *size = (uint64_t)file.st_size < limit ? (uint64_t)file.st_size : limit;
        status = read_pages(descriptor, mapping, size, error);
    }
    os_close(descriptor);
    return status;
}

void os_unmap(const OsMapping *mapping) {
    if (mapping->pages) {
        munmap(mapping->pages, mapping->length);
    }
}

uint64_t os_page_size(void) { return (uint64_t)sysconf(_SC_PAGESIZE); }

/* A dma-buf fails a sync request with no direction with EINVAL, and an unknown request with ENOTTY.
 * Other files do not know the sync request, but some return EINVAL for every unknown request. So
 * both requests are tried. */
bool os_is_dma_buf(int32_t descriptor) {
    struct dma_buf_sync request = {0};
    return ioctl(descriptor, DMA_BUF_IOCTL_SYNC, &request) != 0 && errno == EINVAL &&
           ioctl(descriptor, _IO(DMA_BUF_BASE, 0xff), &request) != 0 && errno == ENOTTY;
}

SpliceStatus os_dma_buf_sync(int32_t descriptor, SpliceAccess mode, bool ending,
                             SpliceError *error) {
    struct dma_buf_sync request = {(mode & SPLICE_READ ? DMA_BUF_SYNC_READ : 0) |
                                   (mode & SPLICE_WRITE ? DMA_BUF_SYNC_WRITE : 0) |
                                   (ending ? DMA_BUF_SYNC_END : DMA_BUF_SYNC_START)};
    while (ioctl(descriptor, DMA_BUF_IOCTL_SYNC, &request) != 0) {
        if (errno != EINTR && errno != EAGAIN) {
            return fail("synchronise the dma-buf", error);
        }
    }
    return SPLICE_OK;
}
