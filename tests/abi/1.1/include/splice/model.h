/* For applications: running a .splice file, which `splice compile` writes.
 *
 *     SpliceModelOpen, SpliceModelLoad, fill the inputs, SpliceModelRun, read the outputs
 *
 * A file has one or more entries, each a signature at one set of input shapes. They share their
 * weights and variables. The calls below act on the selected entry, which at first is entry 0.
 *
 * environment.h has the rules for errors. Calls on one model must not overlap.
 */
#ifndef SPLICE_MODEL_H
#define SPLICE_MODEL_H

#include "splice/runtime.h"

SPLICE_BEGIN_DECLS

/* A validated .splice image, with its own environment and an instance of each vendor that it
 * uses. */
typedef struct SpliceModel SpliceModel;

/* Bits of SpliceModelOptions.must_understand. */
enum {
    /* Since 1.1. An input and an output with the same name in their signature, and the same type
     * and shape, share one buffer, such as a KV cache. This cache starts as zeros, each run updates
     * it in place, and all entries share it.
     */
    SPLICE_UPDATE_IN_PLACE = 1,
    /* Since 1.1, and only with the flag above. A cache stays in a device's own memory if the device
     * can update it there. It then has no address: to read or write it, lock the buffer that
     * SpliceSessionGetInput gives. */
    SPLICE_CACHE_ON_DEVICE = 2
};

/* Each list ends with NULL, and may itself be NULL. */
typedef struct SpliceModelOptions {
    uint32_t struct_size;
    uint32_t must_understand;
    /* The image is the file at `path`, or else `size` bytes at `data`, and is untrusted. A file is
     * read into memory, so it may change once SpliceModelOpen returns. `data` is used in place, and
     * may be a mapping that processes share. It must be aligned to 16 bytes, and stay unchanged
     * until the model is closed.
     */
    const char *path;
    const void *data;
    uint64_t size;
    /* A vendor is looked for among those linked in, then in `library_dirs`, on SPLICE_LIBRARY_PATH,
     * among the vendors installed with Splice, and beside libsplice.so.1. Only those that the plan
     * names are loaded. */
    const SpliceVendorEntry *linked_vendors;
    const char *const *library_dirs;
    /* Vendors' options, each as "vendor.key=value". They replace any that the image has. */
    const char *const *settings;
    const SpliceEnvironmentOptions *environment; /* An allocator and a logger. May be NULL. */
    uint32_t threads;                            /* As in SpliceOptions. */
    uint32_t reserved;
} SpliceModelOptions;

/* The host memory that a model needs. Constants stay in the image, and are not counted. */
typedef struct SpliceArenaInfo {
    uint32_t struct_size;
    uint32_t reserved;
    uint64_t size; /* The smallest arena that works, in bytes. It is the sum of the fields below. */
    uint64_t activation_bytes; /* Inputs, outputs, states, intermediate tensors and scratch. */
    uint64_t graph_bytes;      /* The descriptions of tensors and operators. */
    uint64_t vendor_bytes;     /* What vendors make at load, such as packed weights. */
    uint64_t session_bytes;    /* Invocation contexts, buffers and their bindings. */
    uint64_t spare_bytes;      /* Padding, and memory that is used only during loading. */
} SpliceArenaInfo;

/* Checks the image, and finds and initialises its vendors. A damaged image is SPLICE_CORRUPT, one
 * in another format SPLICE_INCOMPATIBLE, and a missing file or vendor SPLICE_NOT_FOUND. */
SPLICE_API SpliceStatus SpliceModelOpen(const SpliceModelOptions *options, SpliceModel **model,
                                        SpliceError *error);

/* Frees the model. Whatever was made from its plan or environment must be destroyed first. */
SPLICE_API void SpliceModelClose(SpliceModel *model);

/* Fills `info` with the arena size that SpliceModelLoad needs on this machine, with these vendors
 * and settings. If the model is already loaded in an arena, this only looks the figures up. Before
 * loading, it does a dry run on the heap. */
SPLICE_API SpliceStatus SpliceModelMeasure(SpliceModel *model, SpliceArenaInfo *info,
                                           SpliceError *error);

/* Loads each entry's plan and creates its session. Call it only once. If `arena` is NULL, memory
 * comes from the allocator.
 *
 * Otherwise all the host memory that plans and sessions need comes from `arena`, and partitions run
 * one after another. The arena is aligned to 8 bytes, and belongs to the model until the model is
 * closed. If it is too small, this returns SPLICE_OUT_OF_MEMORY with the required size in the
 * message. */
SPLICE_API SpliceStatus SpliceModelLoad(SpliceModel *model, void *arena, uint64_t size,
                                        SpliceError *error);

/* These return the dense data of an input or output, or NULL if `index` is out of range, the
 * model is not loaded, or it is a cache on a device. The address is valid until the model is
 * closed. `tensor` receives the tensor's description, and may be NULL. */
SPLICE_API void *SpliceModelGetInput(const SpliceModel *model, uint32_t index,
                                     const SpliceTensor **tensor);
SPLICE_API const void *SpliceModelGetOutput(const SpliceModel *model, uint32_t index,
                                            const SpliceTensor **tensor);

/* Runs one inference. Inputs keep their contents. */
SPLICE_API SpliceStatus SpliceModelRun(SpliceModel *model, SpliceError *error);

/* Since 1.1. Returns the state of every entry to its initial value, and each cache to zeros. */
SPLICE_API SpliceStatus SpliceModelReset(SpliceModel *model, SpliceError *error);

/* The selected entry's session, or NULL before loading. Use it to profile the entry, or to reach
 * that entry's own state. */
SPLICE_API SpliceSession *SpliceModelGetSession(const SpliceModel *model);

/* The model's environment, to which custom operators may be added before loading. */
SPLICE_API SpliceEnvironment *SpliceModelGetEnvironment(const SpliceModel *model);

/* An alternative to SpliceModelLoad, for a caller that creates its own sessions. It loads only the
 * selected entry's plan, using the allocator. The caller destroys the plan. */
SPLICE_API SpliceStatus SpliceModelLoadPlan(SpliceModel *model, SplicePlan **plan,
                                            SpliceError *error);

/* ---- Entries and names. All are since 1.1, and need no loading. ---- */

typedef struct SpliceInputShape {
    const char *name;
    const int32_t *dims;
    uint64_t rank;
} SpliceInputShape;

SPLICE_API uint32_t SpliceModelGetEntryCount(const SpliceModel *model);

/* The name of an entry's signature, which is empty if it has none. NULL if `entry` is out of
 * range. */
SPLICE_API const char *SpliceModelGetSignature(const SpliceModel *model, uint32_t entry);

/* Finds the first entry of a signature whose named inputs have these shapes, or returns
 * SPLICE_NOT_FOUND. A NULL `signature` means the signature of entry 0. */
SPLICE_API SpliceStatus SpliceModelFindEntry(const SpliceModel *model, const char *signature,
                                             const SpliceInputShape *shapes, uint32_t shape_count,
                                             uint32_t *entry, SpliceError *error);
SPLICE_API SpliceStatus SpliceModelSelectEntry(SpliceModel *model, uint32_t entry,
                                               SpliceError *error);

/* Finds the index of an input or output by its name, or by its name in the signature. */
SPLICE_API SpliceStatus SpliceModelFindInput(const SpliceModel *model, const char *name,
                                             uint32_t *index, SpliceError *error);
SPLICE_API SpliceStatus SpliceModelFindOutput(const SpliceModel *model, const char *name,
                                              uint32_t *index, SpliceError *error);

SPLICE_END_DECLS
#endif
