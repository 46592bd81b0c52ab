/* For frameworks and applications: vendors that run in another process, or on another machine.
 *
 * The program splice-host loads the vendor, and a proxy represents the vendor in this process.
 * Everything in dispatch.h and runtime.h then works as usual. If the process dies or hangs, each
 * call on the objects that it held returns SPLICE_DEVICE_LOST, and the next Initialize starts a new
 * process.
 */
#ifndef SPLICE_REMOTE_H
#define SPLICE_REMOTE_H

#include "splice/environment.h"

SPLICE_BEGIN_DECLS

/* Bits of SpliceHosting.flags. */
enum {
    /* The command is splice-host itself, on this machine, so buffers can be shared memory. Without
     * this flag, all data is copied through the command's standard input and output. */
    SPLICE_HOSTING_LOCAL = 1,
    /* For testing a vendor. Every buffer is copied whole to the vendor before each invocation, and
     * back after it. Stray writes and missing writes by the vendor are then visible in this
     * process. */
    SPLICE_HOSTING_MIRROR = 2
};

/* This struct is copied, with everything it points to. Each list of strings ends with NULL. */
typedef struct SpliceHosting {
    uint32_t struct_size;
    uint32_t must_understand;
    uint64_t flags;
    uint64_t timeout_ns;        /* A call that takes longer counts as hung. 0: no limit. */
    const char *const *command; /* Starts splice-host, as in {"ssh", "board", "splice-host"}. */
    /* The command's environment, as NAME=VALUE. NULL inherits this process's. */
    const char *const *variables;
    const char *const *ids; /* Only these vendors are added. NULL adds them all. */
    const void *reserved;
} SpliceHosting;

/* As SpliceEnvironmentAddLibrary and SpliceEnvironmentAddDirectory, with paths as splice-host sees
 * them. A NULL directory means splice-host's own search path. No library is opened in this process.
 * If the command does not start a splice-host, the status is SPLICE_DEVICE_LOST and nothing is
 * listed.
 *
 * A vendor's process runs while the vendor has an instance, or a compiler call is in progress. */
SPLICE_API SpliceStatus SpliceEnvironmentAddHostedLibrary(SpliceEnvironment *environment,
                                                          const SpliceHosting *hosting,
                                                          const char *path, SpliceError *error);
SPLICE_API SpliceStatus SpliceEnvironmentAddHostedDirectory(SpliceEnvironment *environment,
                                                            const SpliceHosting *hosting,
                                                            const char *path, SpliceError *error);

SPLICE_END_DECLS
#endif
