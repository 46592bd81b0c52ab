#ifndef SPLICE_CORE_BUFFER_H
#define SPLICE_CORE_BUFFER_H

#include "base/objects.h"

/* The kind that SpliceBufferCreate would make for `device`, or 0 if it can make none. */
SpliceBufferKind buffer_kind_to_create(const SpliceDeviceContext *device,
                                       const SpliceRequirements *requirements);

/* SpliceBufferImport, for host memory. */
SpliceStatus buffer_wrap(SpliceEnvironment *environment, const void *address, uint64_t size,
                         SpliceAccess access, SpliceBuffer **buffer, SpliceError *error);

/* Whether this is a kind of the device's own, which its handlers create. `device` may be NULL. */
bool device_handles_kind(const SpliceDeviceContext *device, SpliceBufferKind kind);

#endif
