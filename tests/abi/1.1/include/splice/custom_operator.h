/* Custom operators: application code that implements a SPLICE_OP_CUSTOM operator, identified by
 * name.
 *
 * They run in host memory, on vendors that ask the host for them. The reference vendor does.
 */
#ifndef SPLICE_CUSTOM_OPERATOR_H
#define SPLICE_CUSTOM_OPERATOR_H

#include "splice/tensor.h"

/* Starts the definition of a custom operator library's one exported function. */
#define SPLICE_CUSTOM_OPERATORS_ENTRY()                                                            \
    SPLICE_BEGIN_DECLS                                                                             \
    SPLICE_API const SpliceCustomOperator *const *SpliceCustomOperatorsQuery(uint32_t);            \
    SPLICE_END_DECLS                                                                               \
    const SpliceCustomOperator *const *SpliceCustomOperatorsQuery(uint32_t host_abi_version)

SPLICE_BEGIN_DECLS

/* The tensors of one use of an operator. An input that is left out is NULL. */
typedef struct SpliceCustomNode {
    uint32_t struct_size;
    uint32_t must_understand;
    uint32_t input_count;
    uint32_t output_count;
    const SpliceTensor *const *inputs;
    const SpliceTensor *const *outputs;
} SpliceCustomNode;

/* This struct never grows. */
typedef struct SpliceShape {
    uint32_t rank;
    int32_t dims[SPLICE_MAX_RANK];
} SpliceShape;

/* Each node that uses the operator gets Init, Prepare, any number of Invokes, and then Free. Any
 * thread may make these calls. The planner also calls Init, Prepare and Free, to learn the output
 * shapes. Only Invoke is required.
 */
typedef struct SpliceCustomOperator {
    uint32_t struct_size;
    uint32_t must_understand;
    const char *name;
    void *context;

    /* Reads the model's option bytes, which are untrusted. `*state` starts as `context`. */
    SpliceStatus (*Init)(void *context, const void *options, uint64_t size, void **state,
                         SpliceError *error);

    /* Checks the node's types and shapes, which are untrusted, and sets the shape of each output.
     * On entry, `shapes` holds the output shapes that the model declares. */
    SpliceStatus (*Prepare)(void *state, const SpliceCustomNode *node, SpliceShape *shapes,
                            SpliceError *error);

    /* Writes every output. The data is dense. Sessions of one plan may call this at the same time.
     */
    SpliceStatus (*Invoke)(void *state, const SpliceCustomNode *node, const void *const *inputs,
                           void *const *outputs, SpliceError *error);

    /* Frees a node's `state`. It is called only if Init succeeded. */
    void (*Free)(void *state);

    /* Called once, when the environment that registered the operator is gone. */
    void (*Unregister)(void *context);
} SpliceCustomOperator;

/* A library's entry point. Returns a constant array that ends with NULL; or NULL, if the host and
 * the library have different major versions. */
typedef const SpliceCustomOperator *const *(*SpliceCustomOperatorsEntry)(uint32_t host_abi_version);

SPLICE_END_DECLS
#endif
