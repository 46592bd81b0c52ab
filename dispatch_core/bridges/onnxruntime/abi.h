/* The part of ONNX Runtime's C interface that a plugin execution provider uses, at API version 24.
 *
 * It is declared here so that Splice builds without ONNX Runtime's headers. A test includes those
 * first, and checks the place and the type of every member below against them.
 */
#ifndef SPLICE_BRIDGES_ONNXRUNTIME_ABI_H
#define SPLICE_BRIDGES_ONNXRUNTIME_ABI_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    ONNX_API_VERSION = 24,
    ONNX_INVALID_ARGUMENT = 2, /* Two error codes. */
    ONNX_PROVIDER_FAILED = 11,
    ONNX_INT_ATTRIBUTE = 1,
    ONNX_STRING_ATTRIBUTE = 5,
    ONNX_CPU_DEVICE = 0
};

#ifndef ORT_API_VERSION
typedef struct OnnxApi OrtApi;
typedef struct OnnxApiBase OrtApiBase;
typedef struct OnnxEpApi OrtEpApi;
typedef struct OnnxEpFactory OrtEpFactory;
typedef struct OnnxEp OrtEp;
typedef struct OnnxNodeComputeInfo OrtNodeComputeInfo;

typedef struct OrtDataTransferImpl OrtDataTransferImpl;
typedef struct OrtEpDevice OrtEpDevice;
typedef struct OrtEpGraphSupportInfo OrtEpGraphSupportInfo;
typedef struct OrtGraph OrtGraph;
typedef struct OrtHardwareDevice OrtHardwareDevice;
typedef struct OrtKernelContext OrtKernelContext;
typedef struct OrtKeyValuePairs OrtKeyValuePairs;
typedef struct OrtLogger OrtLogger;
typedef struct OrtNode OrtNode;
typedef struct OrtNodeComputeContext OrtNodeComputeContext;
typedef struct OrtNodeFusionOptions OrtNodeFusionOptions;
typedef struct OrtOpAttr OrtOpAttr;
typedef struct OrtSessionOptions OrtSessionOptions;
typedef struct OrtStatus OrtStatus; /* NULL means success. Its receiver releases it. */
typedef struct OrtTensorTypeAndShapeInfo OrtTensorTypeAndShapeInfo;
typedef struct OrtValue OrtValue;
typedef struct OrtValueInfo OrtValueInfo;
#endif

/* The functions of a table that are not used, between those numbered `after` and `before`. */
#define ONNX_UNUSED(after, before) const void *unused_##after[(before) - (after) - 1]

struct OnnxApiBase {
    const OrtApi *(*GetApi)(uint32_t version);
};

struct OnnxApi {
    OrtStatus *(*CreateStatus)(unsigned code, const char *message);
    ONNX_UNUSED(0, 2);
    const char *(*GetErrorMessage)(const OrtStatus *);
    ONNX_UNUSED(2, 51);
    OrtStatus *(*GetTensorMutableData)(OrtValue *, void **data);
    ONNX_UNUSED(51, 60);
    OrtStatus *(*GetTensorElementType)(const OrtTensorTypeAndShapeInfo *, unsigned *type);
    OrtStatus *(*GetDimensionsCount)(const OrtTensorTypeAndShapeInfo *, size_t *rank);
    OrtStatus *(*GetDimensions)(const OrtTensorTypeAndShapeInfo *, int64_t *dims, size_t rank);
    ONNX_UNUSED(62, 65);
    OrtStatus *(*GetTensorTypeAndShape)(const OrtValue *, OrtTensorTypeAndShapeInfo **info);
    ONNX_UNUSED(65, 90);
    OrtStatus *(*KernelContext_GetInput)(const OrtKernelContext *, size_t index,
                                         const OrtValue **value);
    OrtStatus *(*KernelContext_GetOutput)(OrtKernelContext *, size_t index, const int64_t *dims,
                                          size_t rank, OrtValue **value);
    ONNX_UNUSED(91, 93);
    void (*ReleaseStatus)(OrtStatus *);
    ONNX_UNUSED(93, 99);
    void (*ReleaseTensorTypeAndShapeInfo)(OrtTensorTypeAndShapeInfo *);
    ONNX_UNUSED(99, 272);
    /* If `room` is too small it fails, and still sets `size`. */
    OrtStatus *(*ReadOpAttr)(const OrtOpAttr *, unsigned type, void *data, size_t room,
                             size_t *size);
    ONNX_UNUSED(272, 289);
    OrtStatus *(*GetValueInfoName)(const OrtValueInfo *, const char **name);
    ONNX_UNUSED(289, 298);
    void (*GetKeyValuePairs)(const OrtKeyValuePairs *, const char *const **keys,
                             const char *const **values, size_t *count);
    ONNX_UNUSED(298, 300);
    void (*ReleaseKeyValuePairs)(OrtKeyValuePairs *);
    ONNX_UNUSED(300, 307);
    unsigned (*HardwareDevice_Type)(const OrtHardwareDevice *);
    ONNX_UNUSED(307, 317);
    const OrtEpApi *(*GetEpApi)(void);
    ONNX_UNUSED(317, 344);
    OrtStatus *(*Graph_GetNumNodes)(const OrtGraph *, size_t *count);
    OrtStatus *(*Graph_GetNodes)(const OrtGraph *, const OrtNode **nodes, size_t count);
    ONNX_UNUSED(345, 350);
    OrtStatus *(*Node_GetOperatorType)(const OrtNode *, const char **type);
    ONNX_UNUSED(350, 353);
    OrtStatus *(*Node_GetNumInputs)(const OrtNode *, size_t *count);
    OrtStatus *(*Node_GetInputs)(const OrtNode *, const OrtValueInfo **inputs, size_t count);
    OrtStatus *(*Node_GetNumOutputs)(const OrtNode *, size_t *count);
    OrtStatus *(*Node_GetOutputs)(const OrtNode *, const OrtValueInfo **outputs, size_t count);
    ONNX_UNUSED(356, 361);
    OrtStatus *(*Node_GetAttributeByName)(const OrtNode *, const char *name,
                                          const OrtOpAttr **attribute);
    ONNX_UNUSED(361, 378);
    OrtStatus *(*GetTensorData)(const OrtValue *, const void **data);
    OrtStatus *(*GetSessionOptionsConfigEntries)(const OrtSessionOptions *,
                                                 OrtKeyValuePairs **entries);
};

struct OnnxEpApi {
    OrtStatus *(*CreateEpDevice)(OrtEpFactory *, const OrtHardwareDevice *,
                                 const OrtKeyValuePairs *metadata, const OrtKeyValuePairs *options,
                                 OrtEpDevice **device);
    ONNX_UNUSED(0, 2);
    OrtStatus *(*EpGraphSupportInfo_AddNodesToFuse)(OrtEpGraphSupportInfo *,
                                                    const OrtNode *const *nodes, size_t count,
                                                    const OrtNodeFusionOptions *);
};

/* The provider fills in the three tables below. The slots that it leaves NULL are optional. */

struct OnnxEpFactory {
    uint32_t ort_version_supported;
    const char *(*GetName)(const OrtEpFactory *);
    const char *(*GetVendor)(const OrtEpFactory *);
    OrtStatus *(*GetSupportedDevices)(OrtEpFactory *, const OrtHardwareDevice *const *hardware,
                                      size_t count, OrtEpDevice **devices, size_t room,
                                      size_t *made);
    OrtStatus *(*CreateEp)(OrtEpFactory *, const OrtHardwareDevice *const *hardware,
                           const OrtKeyValuePairs *const *metadata, size_t count,
                           const OrtSessionOptions *, const OrtLogger *, OrtEp **provider);
    void (*ReleaseEp)(OrtEpFactory *, OrtEp *);
    uint32_t (*GetVendorId)(const OrtEpFactory *);
    const char *(*GetVersion)(const OrtEpFactory *);
    ONNX_UNUSED(7, 11);
    OrtStatus *(*CreateDataTransfer)(OrtEpFactory *, OrtDataTransferImpl **transfer);
    bool (*IsStreamAware)(const OrtEpFactory *);
    ONNX_UNUSED(12, 18);
};

struct OnnxEp {
    uint32_t ort_version_supported;
    const char *(*GetName)(const OrtEp *);
    OrtStatus *(*GetCapability)(OrtEp *, const OrtGraph *, OrtEpGraphSupportInfo *);
    OrtStatus *(*Compile)(OrtEp *, const OrtGraph **graphs, const OrtNode **fused_nodes,
                          size_t count, OrtNodeComputeInfo **infos, OrtNode **context_nodes);
    void (*ReleaseNodeComputeInfos)(OrtEp *, OrtNodeComputeInfo **infos, size_t count);
    ONNX_UNUSED(4, 15);
};

struct OnnxNodeComputeInfo {
    uint32_t ort_version_supported;
    OrtStatus *(*CreateState)(OrtNodeComputeInfo *, OrtNodeComputeContext *, void **state);
    OrtStatus *(*Compute)(OrtNodeComputeInfo *, void *state, OrtKernelContext *);
    void (*ReleaseState)(OrtNodeComputeInfo *, void *state);
};

__attribute__((visibility("default"))) OrtStatus *
CreateEpFactories(const char *name, const OrtApiBase *base, const OrtLogger *logger,
                  OrtEpFactory **factories, size_t room, size_t *count);
__attribute__((visibility("default"))) OrtStatus *ReleaseEpFactory(OrtEpFactory *factory);

#endif
