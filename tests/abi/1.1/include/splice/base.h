/* Versions, statuses, errors and allocation: what every other Splice header builds on.
 *
 * Conventions that hold in all headers:
 *
 * - A struct that starts with `struct_size` grows only at its end. Whoever allocates it zeroes it
 *   and sets the size; the other side reads and writes no byte beyond that size. An argument that
 *   is only read is never shorter than it was in version 1.0.
 * - A new field that changes the meaning of older ones also sets a bit in `must_understand`. Refuse
 *   a struct that carries a bit you do not know, with SPLICE_UNSUPPORTED.
 * - A pointer argument is borrowed until the call returns, and is not NULL, unless its comment says
 *   otherwise. Strings are UTF-8 and end in a zero byte.
 * - A call that fails leaves its result arguments and every object as they were.
 */
#ifndef SPLICE_BASE_H
#define SPLICE_BASE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define SPLICE_BEGIN_DECLS extern "C" {
#define SPLICE_END_DECLS }
#else
#define SPLICE_BEGIN_DECLS
#define SPLICE_END_DECLS
#endif

#ifdef __GNUC__
#define SPLICE_API __attribute__((visibility("default")))
#else
#define SPLICE_API
#endif

/* True if `object`, a `Type` that the other side of the ABI made, is long enough to hold
 * `field`. */
#define SPLICE_HAS_FIELD(Type, object, field)                                                      \
    ((object)->struct_size >= offsetof(Type, field) + sizeof((object)->field))

#define SPLICE_VERSION_MAJOR(version) ((uint32_t)(version) >> 16)
#define SPLICE_VERSION_MINOR(version) ((uint32_t)(version) & 0xffffu)

SPLICE_BEGIN_DECLS

/* The major version is in the high 16 bits, and the minor in the low 16. A host and a vendor with
 * the same major version are compatible, whichever is newer. */
enum { SPLICE_ABI_VERSION = 0x00010001 };

/* Treat a value that you do not know as SPLICE_FAILED. */
typedef int32_t SpliceStatus;
enum {
    SPLICE_OK = 0,
    SPLICE_FAILED = 1,           /* None of the causes below. */
    SPLICE_INVALID_ARGUMENT = 2, /* The caller broke the function's contract. */
    SPLICE_WRONG_STATE = 3,      /* The call is not legal at this point in the object's life. */
    SPLICE_UNSUPPORTED = 4,      /* A valid request that this implementation does not support. */
    SPLICE_NOT_FOUND = 5,
    SPLICE_OUT_OF_MEMORY = 6, /* Host memory, device memory or a device's budget ran out. */
    SPLICE_INCOMPATIBLE = 7,  /* Made for another version or target. */
    SPLICE_CORRUPT = 8,       /* Bytes that do not follow their format. */
    SPLICE_UNAVAILABLE = 9,   /* The driver or the hardware is absent. */

    /* The next three mean that work did not finish. Its outputs and states hold unspecified
     * values. */
    SPLICE_CANCELLED = 10, /* The work has stopped, and its buffers may be freed. */
    /* From a wait, the work is still running and using its buffers. From work that passed its own
     * deadline, it means the same as SPLICE_CANCELLED. */
    SPLICE_TIMED_OUT = 11,
    SPLICE_DEVICE_LOST = 12 /* Buffers may be freed once they are unregistered. Only detaching and
                               tearing down still succeed on this device context. */
};

/* Receives the error message of a call that fails. The caller owns it, usually on the stack; a call
 * that succeeds need not touch it. This struct never grows. */
enum { SPLICE_ERROR_CAPACITY = 1024 };
typedef struct SpliceError {
    char message[SPLICE_ERROR_CAPACITY];
} SpliceError;

/* A source of host memory. Both functions may be called from any thread at any time. */
typedef struct SpliceAllocator {
    uint32_t struct_size;
    void *context;
    /* Returns uninitialised memory, or NULL. `size` is not zero; `alignment` is a power of two. */
    void *(*Allocate)(void *context, uint64_t size, uint64_t alignment);
    /* Frees memory that Allocate returned. Ignores NULL. */
    void (*Free)(void *context, void *memory);
} SpliceAllocator;

/* Bits of SpliceOptions.flags. Each is a hint, which a vendor may ignore. */
enum {
    /* The host will use no virtual device, so the vendor need not start a driver that has only
     * virtual devices. The instance may omit the virtual devices that come after its last real one,
     * even if that leaves it with no devices. */
    SPLICE_REAL_DEVICES_ONLY = 1
};

/* Settings for one vendor instance or one compilation. */
typedef struct SpliceOptions {
    uint32_t struct_size;
    uint32_t must_understand;
    /* The maximum number of host threads to compute on, including the caller's. 0 lets the vendor
     * choose. */
    uint32_t threads;
    uint32_t count;
    const char *const *keys; /* Defined by the vendor, which refuses a key it does not know. */
    const char *const *values;
    uint64_t flags; /* Since 1.1. */
} SpliceOptions;

SPLICE_END_DECLS
#endif
