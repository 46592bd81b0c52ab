/* A loaded plan, as sessions see it. */
#ifndef SPLICE_CORE_PLAN_H
#define SPLICE_CORE_PLAN_H

#include "objects.h"

/* Indices into the plan's tensors. */
typedef struct TensorList {
    const int32_t *items;
    uint32_t count;
} TensorList;

typedef struct PlanStep {
    const char *vendor;
    uint32_t device_index;
    SpliceGraphView graph_view;
    SpliceExecutableSource source;
    TensorList ports[PORT_SCRATCH]; /* Inputs, outputs and states. */
    SpliceExecutable *executable;
} PlanStep;

struct SplicePlan {
    References references;
    SpliceEnvironment *environment;
    SplicePool pool;
    const SpliceTensor *const *tensors;
    uint32_t tensor_count;
    PlanStep *steps;
    uint32_t step_count;
    TensorList inputs;
    TensorList outputs;
};

/* Reads and checks a plan's bytes into `plan`, whose pool is set. Loads nothing. */
SpliceStatus plan_read(SplicePlan *plan, const void *data, uint64_t size, SpliceError *error);

#endif
