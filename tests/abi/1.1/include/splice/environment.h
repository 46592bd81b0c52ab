/* For frameworks and applications: finding and loading vendor libraries.
 *
 * In this header, dispatch.h and runtime.h:
 *
 * - `error` may be NULL, and so may the argument of any function that destroys.
 * - The caller owns each handle that a call makes, and destroys it once. An object lives on inside
 *   Splice while others depend on it, so handles may be destroyed in any order.
 * - Any thread may make any call. Calls on one handle may overlap unless its comment forbids it.
 */
#ifndef SPLICE_ENVIRONMENT_H
#define SPLICE_ENVIRONMENT_H

#include "splice/validation.h"

SPLICE_BEGIN_DECLS

/* An allocator, a logger, and lists of vendor libraries and custom operators. Adding to a list must
 * not overlap any other use of the environment. */
typedef struct SpliceEnvironment SpliceEnvironment;

/* One entry in the list of vendor libraries, whether or not it loaded. It belongs to the
 * environment. */
typedef struct SpliceLibrary SpliceLibrary;

typedef struct SpliceEnvironmentOptions {
    uint32_t struct_size;
    uint32_t must_understand;
    /* The struct is copied. Its `context` must outlive every object made from the environment.
     * NULL: use the heap. */
    const SpliceAllocator *allocator;
    /* Receives vendors' messages, on any thread. NULL: they are dropped. */
    void (*Log)(void *context, SpliceLogLevel level, const char *message);
    void *log_context;
} SpliceEnvironmentOptions;

/* Strings belong to the environment. */
typedef struct SpliceLibraryInfo {
    uint32_t struct_size;
    SpliceStatus status;
    const char *id;      /* Empty for a directory that could not be read. */
    const char *path;    /* Empty for a vendor that is linked in. */
    const char *message; /* Why it did not load, with the path; empty if it did. */
    /* The host's copy of the vendor's root table, or NULL if the library did not load. */
    const SpliceVendor *vendor;
} SpliceLibraryInfo;

/* A constant name for a status, such as "out of memory". */
SPLICE_API const char *SpliceStatusName(SpliceStatus status);

/* Makes an environment with no libraries. `options` may be NULL. */
SPLICE_API SpliceStatus SpliceEnvironmentCreate(const SpliceEnvironmentOptions *options,
                                                SpliceEnvironment **environment,
                                                SpliceError *error);
SPLICE_API void SpliceEnvironmentDestroy(SpliceEnvironment *environment);

/* Adds every libsplice_vendor_<id>.so in a directory, in order of name. A library that fails to
 * load is listed with its cause, and does not fail the call. A directory that cannot be read fails
 * the call, and is listed too. */
SPLICE_API SpliceStatus SpliceEnvironmentAddDirectory(SpliceEnvironment *environment,
                                                      const char *path, SpliceError *error);

/* Adds one libsplice_vendor_<id>.so. If it fails to load, it is listed and the call fails. If
 * several files have the same vendor id, the first wins, even if it is broken. The later files are
 * never opened. */
SPLICE_API SpliceStatus SpliceEnvironmentAddLibrary(SpliceEnvironment *environment,
                                                    const char *path, SpliceError *error);

/* As SpliceEnvironmentAddLibrary, for a vendor that is linked into the program. */
SPLICE_API SpliceStatus SpliceEnvironmentAddVendor(SpliceEnvironment *environment, const char *id,
                                                   SpliceVendorEntry entry, SpliceError *error);

/* The entry numbered `index`, in the order of adding, or NULL past the end. */
SPLICE_API SpliceLibrary *SpliceEnvironmentGetLibrary(const SpliceEnvironment *environment,
                                                      uint32_t index);

/* Finds a loaded vendor. Fails with the reason that it did not load, or with SPLICE_NOT_FOUND. */
SPLICE_API SpliceStatus SpliceEnvironmentFindLibrary(const SpliceEnvironment *environment,
                                                     const char *id, SpliceLibrary **library,
                                                     SpliceError *error);

SPLICE_API void SpliceLibraryGetInfo(const SpliceLibrary *library, SpliceLibraryInfo *info);

/* For hosts that call a vendor's functions directly. The first returns the root table to pass to
 * those functions, or NULL if the library did not load. The second returns the host services that
 * Splice would pass. Both results belong to the environment. */
SPLICE_API const SpliceVendor *SpliceLibraryGetVendor(const SpliceLibrary *library);
SPLICE_API const SpliceHost *SpliceEnvironmentGetHost(const SpliceEnvironment *environment);

/* Registers a custom operator under a new name. The table is copied; its name and context must stay
 * valid until its Unregister is called. Unregister is called only if this call succeeds. */
SPLICE_API SpliceStatus SpliceEnvironmentAddCustomOperator(SpliceEnvironment *environment,
                                                           const SpliceCustomOperator *custom,
                                                           SpliceError *error);

/* Registers every operator of a library that defines SPLICE_CUSTOM_OPERATORS_ENTRY. On failure,
 * none is registered. */
SPLICE_API SpliceStatus SpliceEnvironmentAddCustomOperatorLibrary(SpliceEnvironment *environment,
                                                                  const char *path,
                                                                  SpliceError *error);

/* The environment's copy of a registered operator's table, or NULL. */
SPLICE_API const SpliceCustomOperator *
SpliceEnvironmentFindCustomOperator(const SpliceEnvironment *environment, const char *name);

SPLICE_END_DECLS
#endif
