#include "bridges/litert/invocation.h"

#include <sys/mman.h>
#include <unistd.h>

#include "bridges/settings.h"
#include "bridges/types.h"
#include "os/os.h"
#include "splice/model.h"

enum { IMAGE_ALIGNMENT = 16 };

static const char *const SIDE_NAMES[SIDES] = {"input", "output"};

/* LiteRT may change a port's buffer before any run, but a session's buffers cannot change without
 * losing its state. So each run copies between LiteRT's buffer and the session's. */
typedef struct Port {
    const SpliceTensor *tensor;
    void *ours;
    LrtBuffer *theirs;
} Port;

struct Invocation {
    SplicePool pool;
    const LrtServices *services;
    SpliceModel *model;
    Port *ports[SIDES];
    int counts[SIDES];
};

/* LiteRT does not pass the model's size, so this can check only that the bytecode is in mapped
 * memory. */
static bool is_present(const LrtBytecode *bytecode) {
    const uintptr_t base = (uintptr_t)bytecode->base;
    const uintptr_t room = UINTPTR_MAX - base;
    if (!base || bytecode->offset > room || bytecode->size > room - bytecode->offset) {
        return false;
    }
    const uintptr_t start = base + bytecode->offset;
    const uintptr_t into_page = start % (uintptr_t)sysconf(_SC_PAGESIZE);
    return msync((void *)(start - into_page), into_page + bytecode->size, MS_ASYNC) == 0;
}

static SpliceStatus find_image(const LrtBytecode *bytecode, SplicePool *pool,
                               SpliceModelOptions *options, SpliceError *error) {
    if (!is_present(bytecode)) {
        return SPLICE_FAIL(error, SPLICE_CORRUPT, "the model places its plan outside itself");
    }
    options->data = bytecode->base + bytecode->offset;
    options->size = bytecode->size;
    if ((uintptr_t)options->data % IMAGE_ALIGNMENT != 0) {
        void *copy = SplicePoolAllocateAligned(pool, bytecode->size, 1, IMAGE_ALIGNMENT);
        if (!copy) {
            return SPLICE_NO_MEMORY(error);
        }
        options->data = memcpy(copy, options->data, bytecode->size);
    }
    return SPLICE_OK;
}

static Port port_of(const SpliceModel *model, Side side, int index) {
    Port port = {0};
    port.ours = side == INPUTS ? SpliceModelGetInput(model, (uint32_t)index, &port.tensor)
                               : (void *)SpliceModelGetOutput(model, (uint32_t)index, &port.tensor);
    return port;
}

static SpliceStatus find_ports(Invocation *self, Side side, int count, SpliceError *error) {
    int planned = 0;
    while (port_of(self->model, side, planned).tensor) {
        planned++;
    }
    if (planned != count) {
        return SPLICE_FAIL(error, SPLICE_CORRUPT, "the model has %d %ss, and its plan has %d",
                           count, SIDE_NAMES[side], planned);
    }
    self->ports[side] = SplicePoolAllocate(&self->pool, (uint64_t)count, sizeof(Port));
    if (!self->ports[side]) {
        return SPLICE_NO_MEMORY(error);
    }
    self->counts[side] = count;
    for (int i = 0; i < count; i++) {
        self->ports[side][i] = port_of(self->model, side, i);
    }
    return SPLICE_OK;
}

static SpliceStatus load(Invocation *self, const LrtBytecode *bytecode, const int counts[SIDES],
                         SpliceError *error) {
    const LrtHeader *header = &self->services->header;
    if (header->major != LRT_MAJOR || header->size < sizeof *self->services) {
        return SPLICE_FAIL(error, SPLICE_INCOMPATIBLE,
                           "LiteRT's services have version %d.%d, and this library needs %d.x",
                           header->major, header->minor, LRT_MAJOR);
    }
    SpliceModelOptions options = {.struct_size = sizeof options};
    SPLICE_TRY(find_image(bytecode, &self->pool, &options, error));
    /* CompiledModel has no way to pass settings on. */
    SPLICE_TRY(bridge_read_environment(&self->pool, &options, error));
    SPLICE_TRY(SpliceModelOpen(&options, &self->model, error));
    SPLICE_TRY(SpliceModelLoad(self->model, NULL, 0, error));
    SPLICE_TRY(find_ports(self, INPUTS, counts[INPUTS], error));
    return find_ports(self, OUTPUTS, counts[OUTPUTS], error);
}

SpliceStatus invocation_create(const LrtServices *services, const LrtBytecode *bytecode,
                               const int counts[SIDES], Invocation **invocation,
                               SpliceError *error) {
    SplicePool pool = {os_heap(), NULL};
    Invocation *self = SplicePoolAllocate(&pool, 1, sizeof *self);
    if (!self) {
        return SPLICE_NO_MEMORY(error);
    }
    *self = (Invocation){.pool = pool, .services = services};
    const SpliceStatus status = load(self, bytecode, counts, error);
    if (status != SPLICE_OK) {
        invocation_destroy(self);
        return status;
    }
    *invocation = self;
    return SPLICE_OK;
}

void invocation_destroy(Invocation *self) {
    if (self) {
        SpliceModelClose(self->model);
        SplicePoolFree(self->pool);
    }
}

static SpliceStatus check_index(const Invocation *self, Side side, int index, SpliceError *error) {
    return index >= 0 && index < self->counts[side]
               ? SPLICE_OK
               : SPLICE_FAIL(error, SPLICE_INVALID_ARGUMENT, "the plan has no %s %d",
                             SIDE_NAMES[side], index);
}

SpliceStatus invocation_requirements(const Invocation *self, Side side, int index,
                                     const LrtTensorType *type, LrtRequirements **requirements,
                                     SpliceError *error) {
    SPLICE_TRY(check_index(self, side, index, error));
    const SpliceTensor *tensor = self->ports[side][index].tensor;
    SpliceElementType element_type;
    if (!bridge_element_type(type->element_type, &element_type) ||
        element_type != tensor->element_type || type->rank != tensor->rank ||
        (tensor->rank && memcmp(type->dims, tensor->dims, tensor->rank * sizeof(int32_t)) != 0)) {
        return SPLICE_FAIL(error, SPLICE_INVALID_ARGUMENT,
                           "%s %d has another type or shape than the plan was compiled for",
                           SIDE_NAMES[side], index);
    }
    const int kind = LRT_HOST_MEMORY;
    if (self->services->create_requirements(1, &kind, SpliceTensorBytes(tensor), 0, NULL,
                                            requirements) != LRT_OK) {
        return SPLICE_FAIL(error, SPLICE_FAILED, "LiteRT refused the requirements of %s %d",
                           SIDE_NAMES[side], index);
    }
    return SPLICE_OK;
}

SpliceStatus invocation_attach(Invocation *self, Side side, int index, LrtBuffer *buffer,
                               SpliceError *error) {
    SPLICE_TRY(check_index(self, side, index, error));
    Port *port = &self->ports[side][index];
    const size_t needed = SpliceTensorBytes(port->tensor);
    size_t size = 0;
    port->theirs = NULL;
    if (self->services->get_buffer_size(buffer, &size) != LRT_OK || size < needed) {
        return SPLICE_FAIL(error, SPLICE_INVALID_ARGUMENT,
                           "%s %d needs %zu bytes, and its buffer holds %zu", SIDE_NAMES[side],
                           index, needed, size);
    }
    port->theirs = buffer;
    return SPLICE_OK;
}

void invocation_detach(Invocation *self, Side side, int index, const LrtBuffer *buffer) {
    if (check_index(self, side, index, NULL) == SPLICE_OK &&
        self->ports[side][index].theirs == buffer) {
        self->ports[side][index].theirs = NULL;
    }
}

static SpliceStatus copy_ports(const Invocation *self, Side side, SpliceError *error) {
    const int mode = side == INPUTS ? LRT_LOCK_TO_READ : LRT_LOCK_TO_WRITE;
    for (int i = 0; i < self->counts[side]; i++) {
        const Port *port = &self->ports[side][i];
        void *theirs;
        if (!port->theirs || self->services->lock(port->theirs, &theirs, mode) != LRT_OK) {
            return SPLICE_FAIL(error, SPLICE_WRONG_STATE, "%s %d has no buffer that can be locked",
                               SIDE_NAMES[side], i);
        }
        memcpy(side == INPUTS ? port->ours : theirs, side == INPUTS ? theirs : port->ours,
               SpliceTensorBytes(port->tensor));
        if (self->services->unlock(port->theirs) != LRT_OK) {
            return SPLICE_FAIL(error, SPLICE_FAILED, "LiteRT could not unlock %s %d",
                               SIDE_NAMES[side], i);
        }
    }
    return SPLICE_OK;
}

SpliceStatus invocation_run(Invocation *self, SpliceError *error) {
    SPLICE_TRY(copy_ports(self, INPUTS, error));
    SPLICE_TRY(SpliceModelRun(self->model, error));
    return copy_ports(self, OUTPUTS, error);
}
