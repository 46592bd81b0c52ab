/* For frameworks and applications: running a plan, which is a model already cut into partitions.
 *
 * environment.h has the rules for handles and threads.
 */
#ifndef SPLICE_RUNTIME_H
#define SPLICE_RUNTIME_H

#include "splice/dispatch.h"

SPLICE_BEGIN_DECLS

/* A plan whose executables are loaded on their devices. It holds the weights, and never changes. */
typedef struct SplicePlan SplicePlan;

/* The memory, bindings and state for running a plan. Calls on one session must not overlap; a
 * plan's sessions may run at the same time. */
typedef struct SpliceSession SpliceSession;

typedef struct SplicePlanSource {
    uint32_t struct_size;
    uint32_t must_understand;
    /* The serialised plan. It is untrusted, and aligned to 16 bytes. It is used in place, so it
     * must stay unchanged until the plan and its sessions are all destroyed. */
    const void *data;
    uint64_t size;
    SpliceDispatch *const *vendors; /* An instance of each vendor that the plan names. */
    uint64_t vendor_count;
    /* Since 1.1, and usually NULL: a plan's constants then lie in `data`, after its FlatBuffer. A
     * tool that has just made a plan gives their addresses here instead, so that none is copied.
     * Each is aligned to 16, holds as many bytes as the plan says, and lasts as long as `data`. */
    const void *const *constants;
    uint64_t constant_count;
    /* Since 1.1, and may be NULL. Loaded plans, such as the other signatures of a model. Where one
     * runs on a device of the same instance, this plan uses its device context. The two can then
     * share that device's buffers, and its copy of their weights. */
    SplicePlan *const *siblings;
    uint64_t sibling_count;
} SplicePlanSource;

typedef struct SpliceSessionOptions {
    uint32_t struct_size;
    uint32_t must_understand;
    /* The caller's dense buffers, one for each input or output. Partitions use them directly where
     * their requirements allow, and a buffer that is a file descriptor can serve as host memory
     * through its mapping. For a NULL array or entry, the session provides host memory.
     *
     * An input and an output may be the same SpliceBuffer, which a run then updates. Where that is
     * not safe in place, each run first copies the input, and SpliceSessionGetCopy says why. */
    SpliceBuffer *const *inputs;
    SpliceBuffer *const *outputs;
} SpliceSessionOptions;

typedef struct SpliceSessionInfo {
    uint32_t struct_size;
    uint32_t copy_count;
    uint64_t arena_bytes; /* Host memory for tensors and scratch, shared where lifetimes allow. */
    uint64_t unshared_bytes; /* What the arena would take with no reuse between partitions. */
    uint64_t device_bytes;   /* Buffers of other kinds. */
    uint64_t copied_bytes;   /* The total over all runs so far. */
    /* The number of state ports. If it is 0, any two sessions give the same results. */
    uint32_t state_count;
    uint32_t chained_steps; /* Steps that run as part of a chain. */
    /* Since 1.1. What the vendors report that they hold besides, such as packed weights. */
    uint64_t vendor_bytes;
} SpliceSessionInfo;

/* A step is one run of a partition. This value replaces a step's index to mean the application, or
 * a constant in the plan. */
enum { SPLICE_NO_STEP = -1 };

/* A copy that every run makes, because no one buffer meets the requirements of both sides. */
typedef struct SpliceCopyInfo {
    uint32_t struct_size;
    uint32_t reserved;
    const SpliceTensor *tensor; /* It belongs to the plan. */
    const char *reason;         /* A static string. */
    uint64_t bytes;
    int32_t from_step;
    int32_t to_step; /* The first step that reads the copy. */
} SpliceCopyInfo;

/* As SpliceSpanFunction, with the index of the step that ran the kernel. */
typedef void (*SpliceStepSpanFunction)(void *context, uint32_t step, const SpliceSpan *span);

/* Checks the plan, and loads each partition on its device. Consecutive steps on a device that
 * supports chains are merged into one. Copies, spans and messages identify a chain by the index of
 * its first step. */
SPLICE_API SpliceStatus SplicePlanLoad(SpliceEnvironment *environment,
                                       const SplicePlanSource *source, SplicePlan **plan,
                                       SpliceError *error);
SPLICE_API void SplicePlanDestroy(SplicePlan *plan);

/* The model's input or output numbered `index`, or NULL past the end. It belongs to the plan. */
SPLICE_API const SpliceTensor *SplicePlanGetInput(const SplicePlan *plan, uint32_t index);
SPLICE_API const SpliceTensor *SplicePlanGetOutput(const SplicePlan *plan, uint32_t index);

/* Reconciles the ports' buffer requirements, lays out memory, attaches every port and resets state.
 * `options` may be NULL.
 */
SPLICE_API SpliceStatus SpliceSessionCreate(SplicePlan *plan, const SpliceSessionOptions *options,
                                            SpliceSession **session, SpliceError *error);
SPLICE_API void SpliceSessionDestroy(SpliceSession *session);

/* The buffer of the input or output numbered `index`, or NULL past the end. It belongs to the
 * session. Inputs keep their contents across runs. */
SPLICE_API SpliceBuffer *SpliceSessionGetInput(const SpliceSession *session, uint32_t index);
SPLICE_API SpliceBuffer *SpliceSessionGetOutput(const SpliceSession *session, uint32_t index);

/* Since 1.1. Creates a buffer of zeros for an input and an output of one type and shape, such as a
 * KV cache. It is in a device's own memory, and a session of this plan or of a sibling that is
 * given it for both updates it there. Unless a device prefers its own memory for this input and can
 * update it in place, `*buffer` is NULL: use host memory. */
SPLICE_API SpliceStatus SpliceSessionCreateCache(SpliceSession *session, uint32_t input,
                                                 uint32_t output, SpliceBuffer **buffer,
                                                 SpliceError *error);

/* Runs one inference, and returns when no work is left in flight, even after a failure. A step on
 * an accelerator is submitted with InvokeAsync when it can overlap another. Splice allocates only
 * for such submissions. So if each step depends on the previous one, a run allocates nothing and
 * starts no thread.
 */
SPLICE_API SpliceStatus SpliceSessionRun(SpliceSession *session, SpliceError *error);

/* Returns every state tensor to its initial value. */
SPLICE_API SpliceStatus SpliceSessionReset(SpliceSession *session, SpliceError *error);

/* Since 1.1. Copies each state tensor of `from` to the state tensor of `to` that has the same name,
 * if there is one. The sessions may belong to different plans of one model. Neither may be
 * running. */
SPLICE_API SpliceStatus SpliceSessionCopyState(SpliceSession *to, const SpliceSession *from,
                                               SpliceError *error);

SPLICE_API void SpliceSessionGetInfo(const SpliceSession *session, SpliceSessionInfo *info);
SPLICE_API SpliceStatus SpliceSessionGetCopy(const SpliceSession *session, uint32_t index,
                                             SpliceCopyInfo *copy, SpliceError *error);

/* Makes later runs report each kernel's time to `receive`. NULL turns profiling off, and `context`
 * must stay valid until then. While profiling is on, steps do not overlap. A chain, or a step whose
 * vendor has no profile extension, is reported as one span that lists no operators. */
SPLICE_API void SpliceSessionSetProfiler(SpliceSession *session, SpliceStepSpanFunction receive,
                                         void *context);

/* Calls `receive` for each metric that the vendor reports for a step's last run. A vendor with no
 * metrics extension reports none, and a chain's metrics are reported under its first step. */
SPLICE_API SpliceStatus SpliceSessionGetMetrics(SpliceSession *session, uint32_t step,
                                                SpliceMetricFunction receive, void *context,
                                                SpliceError *error);

/* ---- Images: the bytes of a .splice file. model.h is the short way to run one. ---- */

enum { SPLICE_IMAGE_VERSION = 2 }; /* Earlier versions are read too. */

/* The sections of an image. The pointers point into the image. */
typedef struct SpliceImage {
    uint32_t struct_size;
    uint32_t reserved;
    const void *plan; /* The first plan, as SplicePlanLoad takes it. */
    uint64_t plan_size;
    /* The options that bytecode was compiled with, each as "vendor.key=value" and a zero byte.
     * Each part is letters, digits, '_' and '-'. A value may also have ',', '+', and '.' after a
     * digit. So an image cannot name a path. */
    const char *settings;
    uint64_t settings_size;
    const char *description; /* JSON for tools, with no zero byte at its end. It may be empty. */
    uint64_t description_size;
    /* The rest are since 1.1. */
    const void *metadata; /* The model's embedded files, as a ZIP archive. It may be empty. */
    uint64_t metadata_size;
    const void *data; /* The whole image. */
    uint64_t size;
    /* One plan for each signature and set of shapes. The plans share their constants. */
    uint64_t plan_count;
} SpliceImage;

/* Checks the format, size and checksum of untrusted bytes, and finds their sections. */
SPLICE_API SpliceStatus SpliceImageRead(const void *data, uint64_t size, SpliceImage *image,
                                        SpliceError *error);

/* Since 1.1. Returns the plan numbered `index` and stores its length in `size`. Returns NULL if
 * `index` is out of range. */
SPLICE_API const void *SpliceImageGetPlan(const SpliceImage *image, uint64_t index, uint64_t *size);

/* The checksum that images carry: XXH64, with a seed of zero. */
SPLICE_API uint64_t SpliceImageChecksum(const void *data, uint64_t size);

/* ---- Graphs in their serialised form, as plans carry them ---- */

/* Checks untrusted bytes, aligned to 16, and makes a view that points into them. */
SPLICE_API SpliceStatus SpliceGraphViewDecode(SpliceEnvironment *environment, const void *data,
                                              uint64_t size, SpliceGraphView **view,
                                              SpliceError *error);

/* Since 1.1. As SpliceGraphViewDecode, with the addresses of the view's constants given as in
 * SplicePlanSource. */
SPLICE_API SpliceStatus SpliceGraphViewDecodeWithConstants(
    SpliceEnvironment *environment, const void *data, uint64_t size, const void *const *constants,
    uint64_t constant_count, SpliceGraphView **view, SpliceError *error);

/* Frees a view from SpliceGraphViewDecode, once no executable uses it. */
SPLICE_API void SpliceGraphViewDestroy(SpliceGraphView *view);

SPLICE_END_DECLS
#endif
