/* The root of the vendor ABI. A vendor is a back end, or plugin. Its library includes this header
 * and defines one function:
 *
 *     SPLICE_VENDOR_ENTRY(acme) { return &acme_vendor; }
 *
 * The comment on each vendor function ends with the threads that may call it. Any thread may make
 * any call; the tag says what else can be running meanwhile.
 *
 * [control]     No other control call on the same instance. Invocations may be running.
 * [invocation]  No other call on the same invocation context.
 * [buffer]      No other call on the same buffer, and no work that uses it.
 * [any]         Anything.
 *
 * The host destroys children before their parents, and always passes an `error`.
 */
#ifndef SPLICE_VENDOR_H
#define SPLICE_VENDOR_H

#include "splice/extensions.h"
#include "splice/operators.h"
#include "splice/vendor_async.h"
#include "splice/vendor_buffers.h"
#include "splice/vendor_compiler.h"
#include "splice/vendor_dispatch.h"
#include "splice/vendor_graph.h"

/* Starts the definition of the entry point. In libsplice_vendor_<id>.so it is SpliceVendorQuery.
 * With SPLICE_VENDOR_STATIC defined it is SpliceVendorQuery_<id>, so that several vendors can be
 * linked into one program. */
#ifdef SPLICE_VENDOR_STATIC
#define SPLICE_VENDOR_SYMBOL(id) SpliceVendorQuery_##id
#else
#define SPLICE_VENDOR_SYMBOL(id) SpliceVendorQuery
#endif
#define SPLICE_VENDOR_ENTRY(id)                                                                    \
    SPLICE_BEGIN_DECLS                                                                             \
    SPLICE_API const SpliceVendor *SPLICE_VENDOR_SYMBOL(id)(uint32_t host_abi_version);            \
    SPLICE_END_DECLS                                                                               \
    const SpliceVendor *SPLICE_VENDOR_SYMBOL(id)(uint32_t host_abi_version)

SPLICE_BEGIN_DECLS

/* A vendor's root table. It, and everything it points to, is constant for as long as the library is
 * loaded. The first two fields keep their place in every major version. */
struct SpliceVendor {
    uint32_t struct_size;
    uint32_t abi_version; /* SPLICE_ABI_VERSION as the vendor was compiled. */
    const char *id;       /* Lower-case letters, digits and '_', as in the library's file name. */
    const char *name;     /* A name to show to users. */
    const char *version;  /* The vendor's own version number. */

    const SpliceDispatchInterface *dispatch;
    const SpliceCompilerInterface *compiler; /* This and the rest may be NULL. */
    const SpliceAsyncInterface *async;
    const SpliceGraphInterface *graph;
    const SpliceBufferHandlers *buffer_handlers;

    /* Returns the constant table of the extension called `name`, or NULL. [any] */
    const void *(*GetExtension)(const SpliceVendor *vendor, const char *name);
};

/* The entry point. It has no side effect, and touches no driver. A vendor that serves several major
 * versions returns the table for the host's version. Any other vendor returns its only table.
 * [any] */
typedef const SpliceVendor *(*SpliceVendorEntry)(uint32_t host_abi_version);

SPLICE_END_DECLS
#endif
