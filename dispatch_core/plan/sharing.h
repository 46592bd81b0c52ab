/* An input and an output that the caller has bound to one buffer, such as a cache. */
#ifndef SPLICE_CORE_SHARING_H
#define SPLICE_CORE_SHARING_H

#include "plan/session.h"

/* Returns NULL if the plan's `output` can be written over its `input`, both in one buffer of this
 * kind, without changing what any step reads. Otherwise returns the reason why not. */
const char *sharing_conflict(const SpliceSession *session, int32_t input, int32_t output,
                             SpliceBufferKind kind);

/* Fills a cache with zeros. */
SpliceStatus sharing_clear(SpliceBuffer *buffer, SpliceError *error);

#endif
