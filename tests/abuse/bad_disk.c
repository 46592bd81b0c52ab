/* Preloaded, this lets a write to a file under BAD_DISK go half way. Then the disk is full, or with
 * BAD_DISK_KILLS the process is killed. */
#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { HEADER_SIZE = 8 }; /* A write of no more than this is let through. */

static bool is_on_the_disk(int descriptor) {
    const char *disk = getenv("BAD_DISK");
    char path[64];
    char found[4096] = "";
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    return disk && readlink(path, found, sizeof found - 1) > 0 &&
           strncmp(found, disk, strlen(disk)) == 0;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
ssize_t write(int descriptor, const void *bytes, size_t size) {
    if (size <= HEADER_SIZE || !is_on_the_disk(descriptor)) {
        return syscall(SYS_write, descriptor, bytes, size);
    }
    (void)syscall(SYS_write, descriptor, bytes, size / 2);
    if (getenv("BAD_DISK_KILLS")) {
        (void)raise(SIGKILL);
    }
    errno = ENOSPC;
    return -1;
}
