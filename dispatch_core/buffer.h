#ifndef SPLICE_CORE_BUFFER_H
#define SPLICE_CORE_BUFFER_H

#include "objects.h"

/* Whether SpliceBufferCreate can make this kind, with these SPLICE_MEMORY_* flags, for `device`. */
bool buffer_can_create(const SpliceDeviceContext *device, SpliceBufferKind kind, uint64_t flags);

/* SpliceBufferImport, for host memory. */
SpliceStatus buffer_wrap(SpliceEnvironment *environment, const void *address, uint64_t size,
                         SpliceAccess access, SpliceBuffer **buffer, SpliceError *error);

#endif
