/* One EPContext node: a .splice file with an entry for each set of shapes, loaded to run. */
#ifndef SPLICE_BRIDGES_ONNXRUNTIME_CONTEXT_H
#define SPLICE_BRIDGES_ONNXRUNTIME_CONTEXT_H

#include "bridges/onnxruntime/abi.h"
#include "splice/helpers.h"
#include "splice/model.h"

#define PROVIDER_NAME "SpliceExecutionProvider"

/* These two convert between the two sides' failures. The first releases `status`. */
SpliceStatus from_onnx(const OrtApi *api, OrtStatus *status, SpliceError *error);
OrtStatus *to_onnx(const OrtApi *api, SpliceStatus status, const SpliceError *error);

/* Whether `splice compile` wrote this node. */
bool ep_context_is_ours(const OrtApi *api, const OrtNode *node);

/* `node` has the file, and `fused` is what ONNX Runtime runs in its place. `settings` gives all the
 * options but the image. The result runs the node, until `ep_context_destroy`. */
SpliceStatus ep_context_create(const OrtApi *api, const OrtNode *node, const OrtNode *fused,
                               SpliceModelOptions settings, OrtNodeComputeInfo **context,
                               SpliceError *error);
void ep_context_destroy(OrtNodeComputeInfo *context);

#endif
