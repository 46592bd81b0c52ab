/* The compiler interface: asks which operators a target supports, and compiles them to bytecode.
 *
 * Neither call needs an instance, a driver or a device, so both work when cross-compiling. A vendor
 * without this interface runs only bytecode that was made elsewhere.
 */
#ifndef SPLICE_VENDOR_COMPILER_H
#define SPLICE_VENDOR_COMPILER_H

#include "splice/vendor_dispatch.h"

SPLICE_BEGIN_DECLS

/* The request, and everything it points to, is borrowed until the call returns. */
typedef struct SpliceCompileRequest {
    uint32_t struct_size;
    uint32_t must_understand;
    const SpliceHost *host;
    const SpliceOptions *options;
    const char *target; /* As in SpliceCapabilities. Empty: the vendor's default. */
    const SpliceGraphView *graph_view;
} SpliceCompileRequest;

/* Takes the next `size` bytes of bytecode, and copies them. The vendor may call it only during
 * Compile, and on the same thread. If it fails, Compile returns the same status. */
typedef SpliceStatus (*SpliceWriteFunction)(void *context, const void *bytes, uint64_t size,
                                            SpliceError *error);

typedef struct SpliceCompilerInterface {
    uint32_t struct_size;

    /* Fills in verdicts[i], which the host owns, for operator i of the view's first graph. That
     * graph is the whole model; any set of supported operators may then become a partition.
     * Declining an operator does not make the call fail. [any] */
    SpliceStatus (*Support)(const SpliceVendor *vendor, const SpliceCompileRequest *request,
                            SpliceVerdict *const *verdicts, SpliceError *error);

    /* Writes bytecode with the view's entry points, and their ports in the same order. The bytecode
     * records the compiler's version and the target. A graph that is beyond the compiler's limits
     * is SPLICE_OUT_OF_MEMORY or SPLICE_UNSUPPORTED, and the host then splits it. This is NULL if
     * the vendor's devices load only graph views. [any] */
    SpliceStatus (*Compile)(const SpliceVendor *vendor, const SpliceCompileRequest *request,
                            SpliceWriteFunction write, void *write_context, SpliceError *error);
} SpliceCompilerInterface;

SPLICE_END_DECLS
#endif
