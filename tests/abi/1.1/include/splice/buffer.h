/* Buffers, and what a port requires of the buffer attached to it. */
#ifndef SPLICE_BUFFER_H
#define SPLICE_BUFFER_H

#include "splice/tensor.h"

SPLICE_BEGIN_DECLS

/* The host's record of some memory. Vendors reach its contents through SpliceHost.LockBuffer. */
typedef struct SpliceBuffer SpliceBuffer;

/* The kind of a buffer, which determines what SpliceBufferInfo.handle holds. */
typedef uint32_t SpliceBufferKind;
enum {
    SPLICE_BUFFER_HOST = 1,          /* An address. Always coherent; needs no lock. */
    SPLICE_BUFFER_SHARED_MEMORY = 2, /* A descriptor that mmap accepts. */
    SPLICE_BUFFER_DMA_BUF = 3,       /* A dma-buf descriptor. */
    SPLICE_BUFFER_AHARDWAREBUFFER = 4,

    /* Kinds from this value up are device kinds. Such a buffer belongs to the device context whose
     * buffer handlers made it. */
    SPLICE_BUFFER_FIRST_DEVICE_KIND = 0x100,
    SPLICE_BUFFER_OPENCL = 0x100, /* A cl_mem. */
    SPLICE_BUFFER_GL_BUFFER = 0x101,
    SPLICE_BUFFER_GL_TEXTURE = 0x102,

    /* A vendor numbers its own kinds from here. They cannot clash with another vendor's. */
    SPLICE_BUFFER_FIRST_VENDOR_KIND = 0x10000
};

/* The access that a buffer allows, or that a lock asks for. Under a SPLICE_WRITE lock the range
 * starts with unspecified contents, so the lock's holder must write every byte that it needs. */
typedef uint32_t SpliceAccess;
enum { SPLICE_READ = 1, SPLICE_WRITE = 2, SPLICE_READ_WRITE = 3 };

/* Bits of `flags`. In SpliceBufferInfo they describe a buffer, and in SpliceRequirements they state
 * what a port requires. */
enum { SPLICE_MEMORY_CONTIGUOUS = 1 /* Physically contiguous. */ };

typedef struct SpliceBufferInfo {
    uint32_t struct_size;
    uint32_t must_understand;
    SpliceBufferKind kind;
    SpliceAccess access;
    uint64_t handle;
    uint64_t offset; /* In bytes, from the start of the memory that `handle` names. */
    uint64_t size;
    uint64_t flags;
} SpliceBufferInfo;

typedef uint32_t SpliceLayout;
enum {
    SPLICE_LAYOUT_DENSE = 0,   /* Row-major with no gaps. */
    SPLICE_LAYOUT_STRIDED = 1, /* As `strides` says. Bytes in the gaps have no meaning. */
    SPLICE_LAYOUT_OPAQUE = 2   /* Device-specific, for device kinds. Appears dense when locked. */
};

enum { SPLICE_MAX_BUFFER_KINDS = 8 };

typedef struct SpliceRequirements {
    uint32_t struct_size;
    uint32_t must_understand;
    SpliceLayout layout;
    uint32_t kind_count;
    SpliceBufferKind kinds[SPLICE_MAX_BUFFER_KINDS]; /* Most preferred first. */
    uint64_t size; /* The minimum size in bytes, padding included. */
    /* A power of two. It applies to the address of host memory, and to the offset of other
     * kinds. */
    uint64_t alignment;
    uint64_t flags;
    uint64_t opaque_tag; /* Two opaque layouts are the same if their tags are equal. */
    uint64_t strides[SPLICE_MAX_RANK]; /* In bytes, for each dimension; zero past the rank. */
} SpliceRequirements;

SPLICE_END_DECLS
#endif
