/* The structs that hosts and vendors exchange about devices, executables and invocations. */
#ifndef SPLICE_DEVICE_H
#define SPLICE_DEVICE_H

#include "splice/buffer.h"
#include "splice/graph_view.h"

SPLICE_BEGIN_DECLS

typedef uint32_t SpliceDeviceClass;
enum {
    SPLICE_DEVICE_OTHER = 0,
    SPLICE_DEVICE_CPU = 1,
    SPLICE_DEVICE_GPU = 2,
    SPLICE_DEVICE_NPU = 3,
    SPLICE_DEVICE_DSP = 4
};

/* Bits of SpliceCapabilities.flags. */
enum {
    SPLICE_CAN_LOAD_GRAPH_VIEW = 0x01,
    SPLICE_CAN_LOAD_BYTECODE = 0x02,
    SPLICE_CAN_RUN_ASYNC = 0x04,
    SPLICE_CAN_CHAIN = 0x08,
    /* A simulator, or a GPU API that runs on the CPU. Used only when asked for by name. */
    SPLICE_IS_VIRTUAL = 0x10,
    /* Built for coverage and not for speed. Used for what every other device declines. */
    SPLICE_IS_FALLBACK = 0x20,
    SPLICE_HAS_DEDICATED_MEMORY = 0x40,
    /* A hint that zero-copy use of host memory works best if no other buffer shares its pages. */
    SPLICE_IMPORTS_PAGES = 0x80
};

/* Strings and arrays belong to the vendor and last until Shutdown. */
typedef struct SpliceCapabilities {
    uint32_t struct_size;
    uint32_t must_understand;
    uint64_t flags;
    const char *name;   /* A name to show to users, such as "Mali-G78" or "x86-64 with AVX2". */
    const char *target; /* The `target` to give the compiler for this device. */
    const SpliceBufferKind *buffer_kinds; /* The kinds that RegisterTensorBuffer accepts. */
    uint32_t buffer_kind_count;
    SpliceDeviceClass device_class;
    /* Bytes available for executables and buffers. 0: limited only by host memory. */
    uint64_t memory_budget;
    uint64_t launch_ns; /* Estimated fixed cost of an invocation. 0: unknown. */
    /* The estimated bandwidth of copies to and from device memory. 0: unknown. */
    uint64_t copy_bytes_per_second;
} SpliceCapabilities;

typedef uint32_t SpliceExecutableFormat;
enum {
    SPLICE_EXECUTABLE_GRAPH_VIEW = 1,      /* In `graph_view`. */
    SPLICE_EXECUTABLE_BYTECODE = 2,        /* `size` bytes at `bytecode`, with any alignment. */
    SPLICE_EXECUTABLE_BYTECODE_IN_FILE = 3 /* `size` bytes at `offset` in `descriptor`. */
};

/* How long the source stays valid and unchanged. A graph view always stays valid until the
 * executable is unloaded. */
typedef uint32_t SpliceLifetime;
enum { SPLICE_UNTIL_UNLOAD = 0, SPLICE_UNTIL_RETURN = 1 };

typedef struct SpliceExecutableSource {
    uint32_t struct_size;
    uint32_t must_understand;
    SpliceExecutableFormat format;
    SpliceLifetime lifetime;
    const SpliceGraphView *graph_view;
    const void *bytecode;
    uint64_t offset;
    uint64_t size;
    /* The caller keeps ownership. A vendor that needs it for longer duplicates it. */
    int32_t descriptor;
    uint32_t reserved;
} SpliceExecutableSource;

/* One function of an executable. It has four kinds of port, each numbered from zero:
 *
 * input    Only read.
 * output   Wholly written by every invocation.
 * state    Read and written, and carried from one invocation to the next.
 * scratch  Working memory. Others use it between invocations, so its contents are lost.
 */
typedef struct SpliceEntryPoint {
    uint32_t struct_size;
    uint32_t must_understand;
    const char *name; /* Owned by the vendor, and valid until the executable is unloaded. */
    uint32_t input_count;
    uint32_t output_count;
    uint32_t state_count;
    uint32_t scratch_count;
    /* Since 1.1. The bytes that the vendor holds apart from the ports' buffers, wherever it got
     * them: from the host's allocator, an SDK's heap or a device. An estimate will do, and 0 means
     * none or unknown. The first is held once, such as packed weights. The second is held by each
     * invocation context. */
    uint64_t executable_bytes;
    uint64_t context_bytes;
} SpliceEntryPoint;

/* Bits of SpliceInvokeOptions.must_understand. */
enum { SPLICE_INVOKE_SHAPES = 1 /* `input_dims` and `output_dims` are set. */ };

typedef struct SpliceInvokeOptions {
    uint32_t struct_size;
    uint32_t must_understand;
    int64_t priority; /* A hint: higher goes first, and 0 is normal. */
    /* A hint: the time on the host's clock after which the work may time out. 0: no deadline. */
    uint64_t deadline_ns;
    /* For dynamic tensors. `input_dims` gives the actual dimensions of each input, and
     * `output_dims` receives those of each output. `output_dims` must stay valid until the work has
     * finished. */
    const int32_t *const *input_dims;
    int32_t *const *output_dims;
} SpliceInvokeOptions;

/* The type in which an operator's float32 values are stored or computed. Treat a value that you do
 * not know as a reason not to use the operator. */
typedef uint32_t SplicePrecision;
enum { SPLICE_PRECISION_FULL = 0, SPLICE_PRECISION_FLOAT16 = 1, SPLICE_PRECISION_BFLOAT16 = 2 };

/* Bits of SpliceVerdict.must_understand. */
enum {
    /* The precision is reduced, although none of the vendor's options asked for that. The host then
     * needs its user's consent. Set the bit even if the verdict is too short for `precision`. */
    SPLICE_VERDICT_REDUCED_PRECISION = 1
};

/* A compiler's answer to the support query for one operator. */
enum { SPLICE_REASON_CAPACITY = 168 };
typedef struct SpliceVerdict {
    uint32_t struct_size;
    uint32_t must_understand;
    uint32_t supported;
    uint32_t exact;        /* The result is bit-exact with the specification's arithmetic. */
    uint64_t estimated_ns; /* 0: unknown. */
    char reason[SPLICE_REASON_CAPACITY]; /* Why the operator is declined, if it is not supported. */
    SplicePrecision precision;           /* Since 1.1. A reduced one is never exact. */
    uint32_t reserved;
} SpliceVerdict;

SPLICE_END_DECLS
#endif
