/* Buffer handlers: how the host creates, imports and maps buffers of a vendor's device kinds. */
#ifndef SPLICE_VENDOR_BUFFERS_H
#define SPLICE_VENDOR_BUFFERS_H

#include "splice/vendor_dispatch.h"

SPLICE_BEGIN_DECLS

/* The vendor's record of one created or imported buffer. */
typedef struct SpliceVendorMemory SpliceVendorMemory;

typedef struct SpliceBufferHandlers {
    uint32_t struct_size;

    /* Allocates a buffer that meets `requirements`, of the kind in `info->kind`, and fills in the
     * rest of `info`. `tensor` is what it will hold, or NULL for scratch. [control] */
    SpliceStatus (*Create)(SpliceVendorDevice *device, const SpliceRequirements *requirements,
                           const SpliceTensor *tensor, SpliceBufferInfo *info,
                           SpliceVendorMemory **memory, SpliceError *error);

    /* Adopts the application's object that `info` describes. The application keeps it alive until
     * Destroy, and still owns it afterwards. May be NULL. [control] */
    SpliceStatus (*Import)(SpliceVendorDevice *device, const SpliceBufferInfo *info,
                           SpliceVendorMemory **memory, SpliceError *error);

    /* Gives a host address for a range of an unlocked buffer, valid until Unlock. With SPLICE_READ
     * the range holds everything that the device has written. [buffer] */
    SpliceStatus (*Lock)(SpliceVendorMemory *memory, SpliceAccess mode, uint64_t offset,
                         uint64_t size, void **address, SpliceError *error);

    /* Ends the lock, even on failure. After a SPLICE_WRITE lock, the device sees the bytes that
     * were written. [buffer] */
    SpliceStatus (*Unlock)(SpliceVendorMemory *memory, SpliceError *error);

    /* Frees the record, and what Create allocated. The buffer is neither registered nor locked when
     * this is called. [control]
     */
    void (*Destroy)(SpliceVendorMemory *memory);
} SpliceBufferHandlers;

SPLICE_END_DECLS
#endif
