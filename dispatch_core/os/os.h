/* Everything that the core asks of an operating system. A port implements this file. */
#ifndef SPLICE_CORE_OS_H
#define SPLICE_CORE_OS_H

#include <stdbool.h>

#include "splice/base.h"

const SpliceAllocator *os_heap(void);
uint64_t os_now_ns(void);

typedef struct OsMutex {
    uint64_t storage[8];
} OsMutex;

void os_mutex_create(OsMutex *mutex);
void os_mutex_destroy(OsMutex *mutex);
void os_mutex_lock(OsMutex *mutex);
void os_mutex_unlock(OsMutex *mutex);

typedef void (*OsFunction)(void);

/* On failure these give the system's own words, without the path. */
SpliceStatus os_library_open(const char *path, void **handle, SpliceError *error);
OsFunction os_library_function(void *handle, const char *name);
void os_library_close(void *handle);

/* Calls `visit` with each name in a directory, in byte order, until it fails. */
typedef SpliceStatus (*OsVisitor)(void *context, const char *name, SpliceError *error);
SpliceStatus os_list_directory(const char *path, OsVisitor visit, void *context,
                               SpliceError *error);

#endif
