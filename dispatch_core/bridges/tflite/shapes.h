/* Shapes in TFLite's tensors. */
#ifndef SPLICE_BRIDGES_TFLITE_SHAPES_H
#define SPLICE_BRIDGES_TFLITE_SHAPES_H

#include "bridges/tflite/view.h"

bool shape_matches(const TflTensor *theirs, const SpliceTensor *ours);

SpliceStatus shape_set(TflContext *context, int index, const SpliceTensor *ours,
                       SpliceError *error);

/* Tensors that have been added to the graph for its kernels to use. It starts zeroed. */
typedef struct Spares {
    int next;
    int end;
} Spares;

/* Carries the shapes of a partition's inputs through its nodes, which TFLite no longer prepares.
 * Each node's own kernel does the sum, so the result is what it would be with no delegate. */
SpliceStatus shapes_propagate(TflContext *context, const Node *nodes, int count, Spares *spares,
                              SpliceError *error);

#endif
