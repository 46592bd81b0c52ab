#include "bridges/onnxruntime/context.h"

#include <inttypes.h>

#include "os/os.h"

enum { IMAGE_ALIGNMENT = 16, SHAPES_TEXT = 200 };

/* ONNX's code for each element type that a port may have. */
static const unsigned ONNX_TYPES[] = {
    [SPLICE_FLOAT32] = 1,  [SPLICE_UINT8] = 2,    [SPLICE_INT8] = 3,    [SPLICE_UINT16] = 4,
    [SPLICE_INT16] = 5,    [SPLICE_INT32] = 6,    [SPLICE_INT64] = 7,   [SPLICE_BOOL] = 9,
    [SPLICE_FLOAT16] = 10, [SPLICE_FLOAT64] = 11, [SPLICE_UINT32] = 12, [SPLICE_UINT64] = 13};

/* An input or an output of the node, in ONNX Runtime's order. */
typedef struct Port {
    uint32_t index; /* In the model. */
    /* The rest describe an input during a run. */
    const void *data;
    unsigned type;
    size_t rank;
    int64_t dims[SPLICE_MAX_RANK];
} Port;

typedef struct Ports {
    Port *items;
    size_t count;
} Ports;

typedef struct Context {
    OrtNodeComputeInfo table;
    const OrtApi *api;
    SplicePool pool;
    OsMutex
        running; /* A session may run on several threads, and a model's calls must not overlap. */
    SpliceModel *model;
    uint32_t entry; /* The one that ran last. */
    Ports inputs;
    Ports outputs;
} Context;

SpliceStatus from_onnx(const OrtApi *api, OrtStatus *status, SpliceError *error) {
    if (!status) {
        return SPLICE_OK;
    }
    (void)SPLICE_FAIL(error, SPLICE_FAILED, "%s", api->GetErrorMessage(status));
    api->ReleaseStatus(status);
    return SPLICE_FAILED;
}

OrtStatus *to_onnx(const OrtApi *api, SpliceStatus status, const SpliceError *error) {
    if (status == SPLICE_OK) {
        return NULL;
    }
    char message[sizeof error->message + sizeof "splice: "];
    (void)snprintf(message, sizeof message, "splice: %s", error->message);
    const bool is_argument = status == SPLICE_INVALID_ARGUMENT;
    return api->CreateStatus(is_argument ? ONNX_INVALID_ARGUMENT : ONNX_PROVIDER_FAILED, message);
}

/* Reads an attribute if it fits in `room` bytes, and returns its size either way. An attribute that
 * is missing, or of another type, has the size 0. */
static size_t read_attribute(const OrtApi *api, const OrtNode *node, const char *name,
                             unsigned type, void *data, size_t room) {
    const OrtOpAttr *attribute = NULL;
    size_t size = 0;
    if (from_onnx(api, api->Node_GetAttributeByName(node, name, &attribute), NULL) == SPLICE_OK &&
        attribute) {
        (void)from_onnx(api, api->ReadOpAttr(attribute, type, data, room, &size), NULL);
    }
    return size;
}

bool ep_context_is_ours(const OrtApi *api, const OrtNode *node) {
    const char *type = "";
    char source[sizeof PROVIDER_NAME] = "";
    return from_onnx(api, api->Node_GetOperatorType(node, &type), NULL) == SPLICE_OK &&
           strcmp(type, "EPContext") == 0 &&
           read_attribute(api, node, "source", ONNX_STRING_ATTRIBUTE, source, sizeof source - 1) &&
           strcmp(source, PROVIDER_NAME) == 0;
}

static SpliceStatus read_image(Context *self, const OrtNode *node, SpliceModelOptions *options,
                               SpliceError *error) {
    static const char NAME[] = "ep_cache_context";
    int64_t embeds = 1;
    read_attribute(self->api, node, "embed_mode", ONNX_INT_ATTRIBUTE, &embeds, sizeof embeds);
    const size_t size = read_attribute(self->api, node, NAME, ONNX_STRING_ATTRIBUTE, NULL, 0);
    if (embeds != 1 || size == 0) {
        return SPLICE_FAIL(error, SPLICE_CORRUPT, "an EPContext node has no plan inside it");
    }
    void *image = SplicePoolAllocateAligned(&self->pool, size, 1, IMAGE_ALIGNMENT);
    if (!image) {
        return SPLICE_NO_MEMORY(error);
    }
    options->data = image;
    options->size = read_attribute(self->api, node, NAME, ONNX_STRING_ATTRIBUTE, image, size);
    return SPLICE_OK;
}

/* ONNX Runtime chooses the order of a fused node's ports, so they are matched by name. */
static SpliceStatus find_ports(Context *self, const OrtNode *node, bool are_inputs,
                               SpliceError *error) {
    const OrtApi *api = self->api;
    Ports *ports = are_inputs ? &self->inputs : &self->outputs;
    SPLICE_TRY(from_onnx(
        api, (are_inputs ? api->Node_GetNumInputs : api->Node_GetNumOutputs)(node, &ports->count),
        error));
    ports->items = SplicePoolAllocate(&self->pool, ports->count, sizeof(Port));
    const OrtValueInfo **infos =
        (const OrtValueInfo **)SplicePoolAllocate(&self->pool, ports->count, sizeof(void *));
    if (!ports->items || !infos) {
        return SPLICE_NO_MEMORY(error);
    }
    SPLICE_TRY(from_onnx(
        api, (are_inputs ? api->Node_GetInputs : api->Node_GetOutputs)(node, infos, ports->count),
        error));
    for (size_t i = 0; i < ports->count; i++) {
        const char *name = "";
        if (infos[i]) {
            SPLICE_TRY(from_onnx(api, api->GetValueInfoName(infos[i], &name), error));
        }
        SPLICE_TRY((are_inputs ? SpliceModelFindInput : SpliceModelFindOutput)(
            self->model, name, &ports->items[i].index, error));
    }
    const SpliceTensor *missing = NULL;
    if (are_inputs && SpliceModelGetInput(self->model, (uint32_t)ports->count, &missing)) {
        return SPLICE_FAIL(error, SPLICE_CORRUPT, "an EPContext node lacks an input of its plan");
    }
    return SPLICE_OK;
}

static SpliceStatus describe_value(const OrtApi *api, const OrtValue *value, Port *port,
                                   SpliceError *error) {
    OrtTensorTypeAndShapeInfo *info;
    SPLICE_TRY(from_onnx(api, api->GetTensorTypeAndShape(value, &info), error));
    OrtStatus *status = api->GetTensorElementType(info, &port->type);
    status = status ? status : api->GetDimensionsCount(info, &port->rank);
    status = status ? status : api->GetDimensions(info, port->dims, SPLICE_MAX_RANK);
    api->ReleaseTensorTypeAndShapeInfo(info);
    return from_onnx(api, status ? status : api->GetTensorData(value, &port->data), error);
}

static bool has_type(const SpliceTensor *tensor, unsigned type) {
    return tensor->element_type < sizeof ONNX_TYPES / sizeof *ONNX_TYPES &&
           ONNX_TYPES[tensor->element_type] == type;
}

/* Selects an entry, and returns whether it was compiled for this run's inputs. */
static bool try_entry(Context *self, uint32_t entry) {
    bool fits = SpliceModelSelectEntry(self->model, entry, NULL) == SPLICE_OK;
    for (size_t i = 0; fits && i < self->inputs.count; i++) {
        const Port *port = &self->inputs.items[i];
        const SpliceTensor *tensor = NULL;
        SpliceModelGetInput(self->model, port->index, &tensor);
        fits = tensor && has_type(tensor, port->type) && tensor->rank == port->rank;
        for (size_t axis = 0; fits && axis < port->rank; axis++) {
            fits = tensor->dims[axis] == port->dims[axis];
        }
    }
    self->entry = fits ? entry : self->entry;
    return fits;
}

static void append(char text[SHAPES_TEXT], const char *piece) {
    const size_t used = strlen(text);
    if ((size_t)snprintf(text + used, SHAPES_TEXT - used, "%s", piece) >= SHAPES_TEXT - used) {
        memcpy(text + SHAPES_TEXT - sizeof "...", "...", sizeof "...");
    }
}

static void append_shape(char text[SHAPES_TEXT], const int64_t *dims, size_t rank) {
    append(text, "(");
    for (size_t axis = 0; axis < rank && axis < SPLICE_MAX_RANK; axis++) {
        char number[32];
        (void)snprintf(number, sizeof number, "%s%" PRId64, axis ? ", " : "", dims[axis]);
        append(text, number);
    }
    append(text, ")");
}

static void widen_dims(const SpliceTensor *tensor, int64_t dims[SPLICE_MAX_RANK]) {
    for (uint32_t axis = 0; axis < tensor->rank; axis++) {
        dims[axis] = tensor->dims[axis];
    }
}

/* Lists an input's shape in each entry, and returns whether this run's is among them. */
static bool list_shapes(Context *self, const Port *port, char text[SHAPES_TEXT],
                        const char **name) {
    bool is_listed = false;
    for (uint32_t entry = 0; SpliceModelSelectEntry(self->model, entry, NULL) == SPLICE_OK;
         entry++) {
        const SpliceTensor *tensor = NULL;
        int64_t dims[SPLICE_MAX_RANK];
        if (SpliceModelGetInput(self->model, port->index, &tensor)) {
            widen_dims(tensor, dims);
            append(text, entry ? ", " : "");
            append_shape(text, dims, tensor->rank);
            is_listed |= has_type(tensor, port->type) && tensor->rank == port->rank &&
                         memcmp(dims, port->dims, port->rank * sizeof *dims) == 0;
            *name = tensor->name;
        }
    }
    return is_listed;
}

/* It blames the first input that suits no entry, or else the last. */
static SpliceStatus not_compiled(Context *self, SpliceError *error) {
    char given[SHAPES_TEXT] = "";
    char compiled[SHAPES_TEXT] = "";
    const char *name = "";
    bool is_listed = true;
    for (size_t i = 0; is_listed && i < self->inputs.count; i++) {
        const Port *port = &self->inputs.items[i];
        given[0] = compiled[0] = '\0';
        append_shape(given, port->dims, port->rank);
        is_listed = list_shapes(self, port, compiled, &name);
    }
    return SPLICE_FAIL(error, SPLICE_INVALID_ARGUMENT,
                       "'%.60s' has the shape %.80s, and was compiled for: %s%s", name, given,
                       compiled, is_listed ? "; but not with the other inputs' shapes" : "");
}

static SpliceStatus choose_entry(Context *self, const OrtKernelContext *call, SpliceError *error) {
    for (size_t i = 0; i < self->inputs.count; i++) {
        const OrtValue *value = NULL;
        SPLICE_TRY(from_onnx(self->api, self->api->KernelContext_GetInput(call, i, &value), error));
        if (!value) {
            return SPLICE_FAIL(error, SPLICE_INVALID_ARGUMENT, "input %zu has no value", i);
        }
        SPLICE_TRY(describe_value(self->api, value, &self->inputs.items[i], error));
    }
    bool found = try_entry(self, self->entry);
    for (uint32_t entry = 0; !found && entry < SpliceModelGetEntryCount(self->model); entry++) {
        found = try_entry(self, entry);
    }
    return found ? SPLICE_OK : not_compiled(self, error);
}

static SpliceStatus copy_output(const Context *self, OrtKernelContext *call, size_t position,
                                SpliceError *error) {
    const OrtApi *api = self->api;
    const SpliceTensor *tensor = NULL;
    const void *ours =
        SpliceModelGetOutput(self->model, self->outputs.items[position].index, &tensor);
    if (!tensor) {
        return SPLICE_FAIL(error, SPLICE_CORRUPT, "the plan has no output %zu", position);
    }
    int64_t dims[SPLICE_MAX_RANK];
    widen_dims(tensor, dims);
    OrtValue *value = NULL;
    SPLICE_TRY(from_onnx(
        api, api->KernelContext_GetOutput(call, position, dims, tensor->rank, &value), error));
    /* The model declares the output's type, and so decides how large this buffer is. */
    Port declared = {0};
    SPLICE_TRY(value ? describe_value(api, value, &declared, error) : SPLICE_OK);
    if (!has_type(tensor, declared.type)) {
        return SPLICE_FAIL(error, SPLICE_CORRUPT, "'%.100s' has another type than in its plan",
                           tensor->name);
    }
    void *theirs;
    SPLICE_TRY(from_onnx(api, api->GetTensorMutableData(value, &theirs), error));
    if (SpliceTensorBytes(tensor)) {
        memcpy(theirs, ours, SpliceTensorBytes(tensor));
    }
    return SPLICE_OK;
}

/* ONNX Runtime's buffers change from run to run and a session's cannot, so both sides are copied.
 */
static SpliceStatus run(Context *self, OrtKernelContext *call, SpliceError *error) {
    SPLICE_TRY(choose_entry(self, call, error));
    for (size_t i = 0; i < self->inputs.count; i++) {
        const SpliceTensor *tensor;
        void *ours = SpliceModelGetInput(self->model, self->inputs.items[i].index, &tensor);
        if (SpliceTensorBytes(tensor)) {
            memcpy(ours, self->inputs.items[i].data, SpliceTensorBytes(tensor));
        }
    }
    SPLICE_TRY(SpliceModelRun(self->model, error));
    for (size_t i = 0; i < self->outputs.count; i++) {
        SPLICE_TRY(copy_output(self, call, i, error));
    }
    return SPLICE_OK;
}

static OrtStatus *compute(OrtNodeComputeInfo *table, void *state, OrtKernelContext *call) {
    (void)state;
    Context *self = (Context *)table;
    SpliceError error;
    os_mutex_lock(&self->running);
    const SpliceStatus status = run(self, call, &error);
    os_mutex_unlock(&self->running);
    return to_onnx(self->api, status, &error);
}

static OrtStatus *create_state(OrtNodeComputeInfo *table, OrtNodeComputeContext *node,
                               void **state) {
    (void)node;
    *state = table;
    return NULL;
}

static void release_state(OrtNodeComputeInfo *table, void *state) { (void)table, (void)state; }

static SpliceStatus load(Context *self, const OrtNode *node, const OrtNode *fused,
                         SpliceModelOptions *options, SpliceError *error) {
    SPLICE_TRY(read_image(self, node, options, error));
    SPLICE_TRY(SpliceModelOpen(options, &self->model, error));
    SPLICE_TRY(SpliceModelLoad(self->model, NULL, 0, error));
    SPLICE_TRY(find_ports(self, fused, true, error));
    return find_ports(self, fused, false, error);
}

SpliceStatus ep_context_create(const OrtApi *api, const OrtNode *node, const OrtNode *fused,
                               SpliceModelOptions settings, OrtNodeComputeInfo **context,
                               SpliceError *error) {
    SplicePool pool = {os_heap(), NULL};
    Context *self = SplicePoolAllocate(&pool, 1, sizeof *self);
    if (!self) {
        return SPLICE_NO_MEMORY(error);
    }
    *self = (Context){.table = {ONNX_API_VERSION, create_state, compute, release_state},
                      .api = api,
                      .pool = pool};
    os_mutex_create(&self->running);
    const SpliceStatus status = load(self, node, fused, &settings, error);
    if (status != SPLICE_OK) {
        ep_context_destroy(&self->table);
        return status;
    }
    *context = &self->table;
    return SPLICE_OK;
}

void ep_context_destroy(OrtNodeComputeInfo *context) {
    Context *self = (Context *)context;
    if (self) {
        SpliceModelClose(self->model);
        os_mutex_destroy(&self->running);
        SplicePoolFree(self->pool);
    }
}
