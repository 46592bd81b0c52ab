/* Host services: all that a vendor needs from Splice, so that it links none of it. */
#ifndef SPLICE_HOST_H
#define SPLICE_HOST_H

#include "splice/buffer.h"
#include "splice/custom_operator.h"
#include "splice/event.h"

SPLICE_BEGIN_DECLS

typedef uint32_t SpliceLogLevel;
enum { SPLICE_LOG_DEBUG = 0, SPLICE_LOG_INFO = 1, SPLICE_LOG_WARNING = 2 };

/* One request to the memory planner. The block is in use from step `first` to `last` inclusive.
 * This struct never grows. */
typedef struct SpliceMemoryBlock {
    uint32_t first;
    uint32_t last;
    uint64_t size;
    uint64_t alignment; /* A power of two. */
    uint64_t offset;    /* Set by the planner. */
} SpliceMemoryBlock;

/* This table, and everything it points to, is valid until Shutdown returns. A table passed to a
 * compiler call is valid until that call returns. Every function is legal from any thread at any
 * time. */
typedef struct SpliceHost {
    uint32_t struct_size;
    uint32_t abi_version;
    void *context;
    const SpliceAllocator *allocator;
    const SpliceEventServices *events; /* NULL in a host that never calls the async interface. */

    /* Logs a message that is not a failure. Vendors never print. */
    void (*Log)(void *context, SpliceLogLevel level, const char *message);

    /* Reads the monotonic clock, in nanoseconds, that deadlines and profiles use. */
    uint64_t (*Now)(void *context);

    /* Sets each block's offset so that blocks in use at the same step do not overlap, and `total`
     * to the bytes that they span. It allocates temporary memory. */
    SpliceStatus (*PlanMemory)(void *context, SpliceMemoryBlock *blocks, uint32_t count,
                               uint64_t *total, SpliceError *error);

    /* Makes a range of a registered buffer coherent and gives its address, which is valid until
     * UnlockBuffer. A buffer of a device kind allows only one lock at a time. */
    SpliceStatus (*LockBuffer)(SpliceBuffer *buffer, SpliceAccess mode, uint64_t offset,
                               uint64_t size, void **address, SpliceError *error);

    /* Ends a lock, and makes what was written under it visible to devices. */
    SpliceStatus (*UnlockBuffer)(SpliceBuffer *buffer, SpliceError *error);

    /* Returns the application's custom operator of this name, or NULL. The operator is valid for as
     * long as this table is. */
    const SpliceCustomOperator *(*FindCustomOperator)(void *context, const char *name);
} SpliceHost;

SPLICE_END_DECLS
#endif
