/* A model: model.c opens it, model_vendors.c finds its vendors, model_loading.c loads it, and
 * model_entries.c runs it. */
#ifndef SPLICE_CORE_MODEL_H
#define SPLICE_CORE_MODEL_H

#include "plan/session.h"
#include "splice/model.h"

/* A vendor that the plan names, and what it is initialised with. */
typedef struct ModelVendor {
    SpliceLibrary *library;
    SpliceOptions options;
    struct ModelVendor *next;
} ModelVendor;

typedef struct ModelEntry {
    SpliceSession *session;
    uint64_t last_run; /* The model's `run_count` after this entry last ran, or 0. */
} ModelEntry;

/* The buffer that serves every input and output of this name, type and shape. */
typedef struct ModelCache {
    const char *name;
    const SpliceTensor *tensor;
    SpliceBuffer *buffer;
    struct ModelCache *next;
} ModelCache;

struct SpliceModel {
    SplicePool pool;
    SpliceEnvironment *environment;
    OsMapping mapping; /* The copy of the file, if a path was given. */
    SpliceImage image;

    ModelVendor *vendors;
    /* In the order of the vendor list. NULL while a vendor is not running. */
    SpliceDispatch **instances;
    uint32_t vendor_count;

    /* Vendors keep the allocator that they were initialised with. So the environment gets a
     * forwarding allocator, which uses `arena` while a plan is being loaded into it, and
     * `allocator` at other times. */
    SpliceAllocator allocator;
    OsForkHook fork_hook;
    OsMutex allocating; /* Guards the next two fields. */
    Arena arena;
    bool fills_arena;

    ModelEntry *entries;
    SplicePlan **plans; /* For each entry. They are set only while the model is being loaded. */
    uint32_t entry_count;
    uint32_t selected;
    uint64_t run_count;

    bool updates_in_place;
    bool caches_on_device;
    ModelCache *caches;
    SplicePool cache_pool;

    SpliceArenaInfo measured; /* Its size is 0 until it is known. */
    bool lent_plan;           /* The caller has used SpliceModelLoadPlan. */
};

/* Loads the library of each vendor that the plan names, and keeps its settings. */
SpliceStatus model_find_vendors(SpliceModel *model, const SpliceModelOptions *options,
                                SpliceError *error);

/* Initialises each vendor that is not running. */
SpliceStatus model_start_vendors(SpliceModel *model, SpliceError *error);
void model_stop_vendors(SpliceModel *model);

SplicePlanSource model_source(const SpliceModel *model, uint32_t entry);

/* Destroys the entries' sessions and the caches. */
void model_unload(SpliceModel *model);

/* model_add_caches creates the caches that a plan updates. Call it for every plan first.
 * model_bind_caches then lists, in `options`, the caches that a plan's session uses. */
SpliceStatus model_add_caches(SpliceModel *model, SplicePlan *plan, SpliceError *error);
SpliceStatus model_bind_caches(SpliceModel *model, const SplicePlan *plan,
                               SpliceSessionOptions *options, SpliceError *error);
void model_free_caches(SpliceModel *model);

#endif
