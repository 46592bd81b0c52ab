/* Inline helpers for hosts and vendors. Nothing here is part of the ABI. */
#ifndef SPLICE_HELPERS_H
#define SPLICE_HELPERS_H

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "splice/tensor.h"

#ifdef __GNUC__
#define SPLICE_PRINTF(format_index, first) __attribute__((format(printf, format_index, first)))
#else
#define SPLICE_PRINTF(format_index, first)
#endif

/* Returns from the enclosing function if `call` fails. */
#define SPLICE_TRY(call)                                                                           \
    do {                                                                                           \
        const SpliceStatus splice_try_status = (call);                                             \
        if (splice_try_status != SPLICE_OK) {                                                      \
            return splice_try_status;                                                              \
        }                                                                                          \
    } while (0)

/* Writes a printf-style message to `error`, which may be NULL, and evaluates to `status`. */
#define SPLICE_FAIL(error, status, ...)                                                            \
    (SpliceErrorSet((error), __VA_ARGS__), (SpliceStatus)(status))

SPLICE_PRINTF(2, 3) static inline void SpliceErrorSet(SpliceError *error, const char *format, ...) {
    if (error) {
        va_list arguments;
        va_start(arguments, format);
        (void)vsnprintf(error->message, sizeof error->message, format, arguments);
        va_end(arguments);
    }
}

/* Puts a printf-style context and ": " in front of the message that `error` already holds. */
SPLICE_PRINTF(2, 3)
static inline void SpliceErrorPrefix(SpliceError *error, const char *format, ...) {
    char context[SPLICE_ERROR_CAPACITY / 4];
    va_list arguments;
    size_t length;
    if (!error) {
        return;
    }
    va_start(arguments, format);
    (void)vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
    length = strlen(context);
    memmove(error->message + length + 2, error->message, sizeof error->message - length - 2);
    memcpy(error->message, context, length);
    error->message[length] = ':';
    error->message[length + 1] = ' ';
    error->message[sizeof error->message - 1] = '\0';
}

/* Copies between two structs that start with `struct_size`, and may differ in length. `to` keeps
 * its own size, and any fields that `from` lacks are zeroed. */
static inline void SpliceStructCopy(void *to, const void *from) {
    const uint32_t header = sizeof(uint32_t);
    uint32_t to_size;
    uint32_t from_size;
    memcpy(&to_size, to, header);
    memcpy(&from_size, from, header);
    if (to_size > header) {
        memset((char *)to + header, 0, to_size - header);
    }
    if (to_size > header && from_size > header) {
        memcpy((char *)to + header, (const char *)from + header,
               (to_size < from_size ? to_size : from_size) - header);
    }
}

/* The width of an element in bits, or 0 for a type that this header does not know. */
static inline uint32_t SpliceElementBits(SpliceElementType type) {
    switch (type) {
    case SPLICE_INT2:
        return 2;
    case SPLICE_INT4:
        return 4;
    case SPLICE_BOOL:
    case SPLICE_INT8:
    case SPLICE_UINT8:
        return 8;
    case SPLICE_FLOAT16:
    case SPLICE_BFLOAT16:
    case SPLICE_INT16:
    case SPLICE_UINT16:
        return 16;
    case SPLICE_FLOAT32:
    case SPLICE_INT32:
    case SPLICE_UINT32:
        return 32;
    case SPLICE_FLOAT64:
    case SPLICE_INT64:
    case SPLICE_UINT64:
    case SPLICE_COMPLEX64:
        return 64;
    case SPLICE_COMPLEX128:
        return 128;
    default:
        return 0;
    }
}

/* A tensor's element count and size in bytes. Neither overflows for a tensor that came from a
 * host. */
static inline size_t SpliceTensorElements(const SpliceTensor *tensor) {
    size_t count = 1;
    for (uint32_t i = 0; i < tensor->rank; i++) {
        count *= (size_t)tensor->dims[i];
    }
    return count;
}

static inline size_t SpliceTensorBytes(const SpliceTensor *tensor) {
    const uint64_t elements = SpliceTensorElements(tensor);
    return (size_t)((elements * SpliceElementBits(tensor->element_type) + 7) / 8);
}

/* A group of allocations that are freed together, so that an object has one clean-up path. Start
 * with `SplicePool pool = {allocator, NULL}`. */
typedef struct SplicePool {
    const SpliceAllocator *allocator;
    void *newest;
} SplicePool;

/* Returns `count * size` zeroed bytes, or NULL. `alignment` is a power of two, at least 8. */
static inline void *SplicePoolAllocateAligned(SplicePool *pool, uint64_t count, uint64_t size,
                                              uint32_t alignment) {
    char *block;
    if (size != 0 && count > (SIZE_MAX / 2) / size) {
        return NULL;
    }
    /* The first `alignment` bytes hold the link to the block before. */
    block = (char *)pool->allocator->Allocate(pool->allocator->context, alignment + count * size,
                                              alignment);
    if (!block) {
        return NULL;
    }
    memcpy(block, (const void *)&pool->newest, sizeof pool->newest);
    pool->newest = block;
    return memset(block + alignment, 0, (size_t)(count * size));
}

static inline void *SplicePoolAllocate(SplicePool *pool, uint64_t count, uint64_t size) {
    return SplicePoolAllocateAligned(pool, count, size, 8);
}

/* Takes the pool by value, because the struct that holds it is often one of its allocations. */
static inline void SplicePoolFree(SplicePool pool) {
    while (pool.newest) {
        void *block = pool.newest;
        memcpy((void *)&pool.newest, block, sizeof pool.newest);
        pool.allocator->Free(pool.allocator->context, block);
    }
}

#define SPLICE_NO_MEMORY(error) SPLICE_FAIL((error), SPLICE_OUT_OF_MEMORY, "out of host memory")

#endif
