#include "bridges/tflite/shapes.h"

#include <stdlib.h>

#include "bridges/tflite/operators.h"

bool shape_matches(const TflTensor *theirs, const SpliceTensor *ours) {
    return theirs->shape && theirs->shape->count == (int)ours->rank &&
           memcmp(theirs->shape->items, ours->dims, ours->rank * sizeof *ours->dims) == 0;
}

SpliceStatus shape_set(TflContext *context, int index, const SpliceTensor *ours,
                       SpliceError *error) {
    TflInts *shape = malloc(sizeof *shape + ours->rank * sizeof *ours->dims);
    if (!shape) {
        return SPLICE_NO_MEMORY(error);
    }
    shape->count = (int)ours->rank;
    memcpy(shape->items, ours->dims, ours->rank * sizeof *ours->dims);
    if (context->resize(context, &context->tensors[index], shape) != TFL_OK) {
        return SPLICE_FAIL(error, SPLICE_FAILED, "TFLite could not resize tensor %d", index);
    }
    return SPLICE_OK;
}

/* A kernel may add this many tensors while it holds pointers to others. TFLite keeps room for them
 * before each `prepare` that it calls, so here they are added beforehand and lent out. */
enum { MOST_ADDED = 16 };

typedef struct Lender {
    TflContext context; /* A copy of TFLite's. */
    Spares *spares;
} Lender;

static TflStatus lend(TflContext *context, int count, int *first) {
    Spares *self = ((Lender *)context)->spares;
    if (count < 0 || count > self->end - self->next) {
        return TFL_ERROR;
    }
    if (first) {
        *first = self->next;
    }
    self->next += count;
    return TFL_OK;
}

static bool prepare(TflContext *context, Spares *spares, const Node *node) {
    if (spares->end - spares->next < MOST_ADDED) {
        if (context->add_tensors(context, 2 * MOST_ADDED, &spares->next) != TFL_OK) {
            return false;
        }
        spares->end = spares->next + 2 * MOST_ADDED;
    }
    Lender lender = {*context, spares};
    lender.context.add_tensors = lend;
    /* The kernel replaces this list, and the real node must keep its own. */
    TflNode copy = node->node;
    copy.temporaries = calloc(1, sizeof *copy.temporaries);
    const bool prepared = copy.temporaries && node->kernel.prepare &&
                          node->kernel.prepare(&lender.context, &copy) == TFL_OK;
    free(copy.temporaries);
    return prepared;
}

SpliceStatus shapes_propagate(TflContext *context, const Node *nodes, int count, Spares *spares,
                              SpliceError *error) {
    for (int i = 0; i < count; i++) {
        if (!prepare(context, spares, &nodes[i])) {
            return SPLICE_FAIL(error, SPLICE_INVALID_ARGUMENT,
                               "operator %d (%s) does not fit the new shapes", nodes[i].index,
                               operator_form(nodes[i].kernel.code)->name);
        }
    }
    return SPLICE_OK;
}
