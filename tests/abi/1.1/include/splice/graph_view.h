/* Graph views: a read-only description of operators and tensors that a vendor prepares at load.
 *
 * The host guarantees the structure: indices are in range, operators come in an order that can be
 * executed, each tensor has one writer, and constants have the size of their shape. Whether an
 * operator's types, shapes and attributes make sense is for the vendor to check.
 */
#ifndef SPLICE_GRAPH_VIEW_H
#define SPLICE_GRAPH_VIEW_H

#include "splice/tensor.h"

SPLICE_BEGIN_DECLS

typedef uint32_t SpliceAttributeType;
enum {
    SPLICE_ATTRIBUTE_INT = 1,   /* `values` is int64_t[count]. Flags and enumerations too. */
    SPLICE_ATTRIBUTE_FLOAT = 2, /* `values` is float[count]. */
    SPLICE_ATTRIBUTE_BYTES = 3  /* `values` is uint8_t[count]. */
};

/* An attribute that is absent is zero, or an empty list. One that is present and that the vendor
 * does not know makes the operator unsupported. operators.h lists the names. */
typedef struct SpliceAttribute {
    uint32_t struct_size;
    SpliceAttributeType type;
    const char *name;
    const void *values;
    uint64_t count;
} SpliceAttribute;

/* The tensor index of an optional input that is omitted. */
enum { SPLICE_NO_TENSOR = -1 };

typedef struct SpliceOperator {
    uint32_t struct_size;
    uint32_t must_understand;
    int32_t code; /* One of SPLICE_OP_* in operators.h. */
    /* TFLite's operator version. It tells nothing that the types and attributes do not. */
    int32_t version;
    uint32_t input_count;
    uint32_t output_count;
    uint32_t intermediate_count;
    uint32_t attribute_count;
    const int32_t *inputs; /* Indices into the graph's tensors, in TFLite's order. */
    const int32_t *outputs;
    /* Tensors with no storage, which hold the quantisation of internal results. */
    const int32_t *intermediates;
    const SpliceAttribute *const *attributes;
    const char *custom_name; /* These three are set for SPLICE_OP_CUSTOM only. */
    const void *custom_options;
    uint64_t custom_options_size;
} SpliceOperator;

typedef struct SpliceGraph {
    uint32_t struct_size;
    uint32_t must_understand;
    const char *name;
    const SpliceTensor *const *tensors;
    const SpliceOperator *const *operators;
    /* The graph's ports, as tensor indices. No tensor appears in two ports, every output is written
     * by an operator, and only an entry point has states. */
    const int32_t *inputs;
    const int32_t *outputs;
    const int32_t *states; /* Operators list these among their inputs and update them in place. */
    uint32_t tensor_count;
    uint32_t operator_count;
    uint32_t input_count;
    uint32_t output_count;
    uint32_t state_count;
    uint32_t reserved;
} SpliceGraph;

typedef struct SpliceGraphView {
    uint32_t struct_size;
    uint32_t must_understand;
    uint32_t graph_count;
    /* The first `entry_count` graphs are entry points. The rest are subgraphs, which control-flow
     * operators name by their index here. */
    uint32_t entry_count;
    const SpliceGraph *const *graphs;
} SpliceGraphView;

SPLICE_END_DECLS
#endif
