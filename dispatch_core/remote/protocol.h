/* What a proxy and splice-host say to each other. frame.h says how messages are delimited, and
 * wire.h how values are written.
 *
 * splice-host speaks first, with OP_HELLO. The proxy then sends requests, any number at a time.
 * Each gets a reply with the same operation and serial number: a status, and then either a message
 * or the results. The proxy chooses the number of each new object, from 1, so it can destroy an
 * object even if it could not read the reply.
 *
 * Below, "new" is a new object's number, a noun such as "device" is an existing object's number,
 * and the results follow "->". codec.h defines the structs. A "sequence" has a 1 before each item,
 * and a 0 after the last.
 */
#ifndef SPLICE_CORE_REMOTE_PROTOCOL_H
#define SPLICE_CORE_REMOTE_PROTOCOL_H

/* Both sides must have the same version. It is the first value of OP_HELLO in every version. */
enum { PROTOCOL_VERSION = 4 };

typedef enum Op {
    /* From splice-host, with serial number 0. */
    OP_HELLO, /* status 0, version */
    OP_LOG,   /* level, message */
    OP_CRASH, /* signal */

    OP_LIST,    /* directory, or "" for its own -> sequence of paths */
    OP_OPEN,    /* new, path -> ABI version, FEATURE bits, name, version, compatibility, message */
    OP_DESTROY, /* any object */

    OP_SUPPORT, /* library, options, target, view -> a verdict for each operator */
    OP_COMPILE, /* library, options, target, view -> sequence of bytes */

    OP_INITIALIZE,   /* new, library, options -> device count */
    OP_CAPABILITIES, /* instance, index -> capabilities */
    OP_DEVICE,       /* new, instance, index */
    OP_LOAD,         /* new, device, format, lifetime, view or bytes -> entry points */
    OP_CHAIN,        /* new, device, edges, ports, nodes -> entry points */

    OP_MEMORY,   /* new, device, requirements, 0 or 1 and a tensor -> buffer info */
    OP_IMPORT,   /* new, device, buffer info whose handle is a memory object */
    OP_LOCK,     /* memory, mode, offset, size -> bytes, if the mode reads */
    OP_UNLOCK,   /* memory, bytes */
    OP_REGISTER, /* new, device, ROUTE, the vendor's kind, buffer info; perhaps a descriptor */

    /* "uploads" is a sequence of (registration, bytes). "downloads" is a sequence of (registration,
     * size), and the reply holds those bytes. */
    OP_INVOCATION,   /* new, executable, entry point */
    OP_REQUIREMENTS, /* invocation, port kind, index -> requirements */
    OP_ATTACH,       /* invocation, port kind, index, registration -> the size that it requires */
    OP_DETACH,       /* invocation, port kind, index */
    OP_INVOKE,       /* invocation, options, uploads, downloads -> bytes, spans */
    OP_RESET,        /* invocation, uploads, downloads -> bytes */
    OP_METRICS,      /* invocation -> sequence of metrics */
    OP_PROFILE,      /* invocation, 0 or 1 */

    OP_SUBMIT, /* new, invocation, options, uploads, for each input whether it has an event */
    OP_SIGNAL, /* submission, input, uploads, status, message */
    OP_AWAIT,  /* submission, output, downloads -> bytes, spans. Fails as the output's event does */
    OP_CANCEL, /* invocation */

    OP_COUNT
} Op;

/* The optional parts of a vendor's tables. */
enum {
    FEATURE_SUPPORT = 0x001,
    FEATURE_COMPILE = 0x002,
    FEATURE_ASYNC = 0x004,
    FEATURE_GRAPH = 0x008,
    FEATURE_HANDLERS = 0x010,
    FEATURE_IMPORT = 0x020,
    FEATURE_SCRATCH = 0x040,
    FEATURE_STATE = 0x080,
    FEATURE_METRICS = 0x100,
    FEATURE_PROFILE = 0x200
};

/* How the contents of a registered buffer reach the vendor. */
typedef enum Route {
    ROUTE_DEVICE,     /* They are there already. The handle is the number of a memory object. */
    ROUTE_DESCRIPTOR, /* The buffer's own descriptor is passed. */
    ROUTE_SHADOW,     /* The proxy copies them to and from shared memory, which is passed. */
    ROUTE_STREAM      /* They are uploaded and downloaded. */
} Route;

/* A copy of a buffer is aligned as the original is, up to COPY_ALIGNMENT, and lies between guard
 * bytes. The offset in its buffer info says where it begins. */
enum { COPY_ALIGNMENT = 65536, GUARD_SIZE = 64 };

enum { MAX_DEVICES = 1024, MAX_PORTS = 1 << 20 /* For each kind of port. */ };

#endif
