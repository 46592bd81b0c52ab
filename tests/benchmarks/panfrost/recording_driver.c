/* An OpenCL driver that computes nothing, and writes each program that it is given to a file in
 * FOLDER: a line with the kernel's name, a line of options, and the source. It describes itself by
 * NAME, VERSION, EXTENSIONS and HAS_DOT_PRODUCT, so the vendor chooses as it would on that GPU. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "mali_opencl/opencl.h"

struct ClProgram {
    char *source;
    char *options; /* NULL once it has been written. */
};

static char object; /* Stands for every other kind. */

static int32_t answer(const void *value, size_t length, size_t room, void *to, size_t *size) {
    if (to && room >= length) {
        memcpy(to, value, length);
    }
    if (size) {
        *size = length;
    }
    return CL_SUCCESS;
}

static int32_t list_one(void **found, uint32_t *count) {
    *found = &object;
    *count = 1;
    return CL_SUCCESS;
}

static void *create(int32_t *code) {
    *code = CL_SUCCESS;
    return &object;
}

int32_t clGetPlatformIDs(uint32_t room, void **found, uint32_t *count) {
    return list_one(found, count);
}

int32_t clGetDeviceIDs(void *platform, uint64_t type, uint32_t room, void **found,
                       uint32_t *count) {
    return list_one(found, count);
}

int32_t clGetDeviceInfo(void *device, uint32_t query, size_t room, void *to, size_t *size) {
#define ANSWER(...) answer(&(__VA_ARGS__), sizeof(__VA_ARGS__), room, to, size)
    switch (query) {
    case CL_DEVICE_NAME:
        return ANSWER(NAME);
    case CL_DEVICE_VERSION:
        return ANSWER(VERSION);
    case CL_DEVICE_EXTENSIONS:
        return ANSWER(EXTENSIONS);
    case CL_DEVICE_TYPE:
        return ANSWER((uint64_t){CL_DEVICE_TYPE_GPU});
    case CL_DEVICE_GLOBAL_MEM_SIZE:
        return ANSWER((uint64_t){UINT64_C(8) << 30});
    case CL_DEVICE_MAX_COMPUTE_UNITS:
        return ANSWER((uint32_t){4}); /* As in an RK3588. */
    case CL_DEVICE_PACKED_DOT_PRODUCT_ACCELERATION:
        return ANSWER((uint32_t){HAS_DOT_PRODUCT});
    default:
        return ANSWER((uint32_t){0});
    }
}

ClProgram *clCreateProgramWithSource(void *context, uint32_t count, const char *const *parts,
                                     const size_t *lengths, int32_t *code) {
    ClProgram *self = calloc(1, sizeof *self);
    size_t size;
    FILE *text = open_memstream(&self->source, &size);
    for (uint32_t i = 0; i < count; i++) {
        (void)fputs(parts[i], text);
    }
    *code = fclose(text);
    return self;
}

int32_t clBuildProgram(ClProgram *self, uint32_t count, void *devices, const char *options,
                       void *callback, void *context) {
    self->options = strdup(options);
    return CL_SUCCESS;
}

void *clCreateKernel(ClProgram *self, const char *name, int32_t *code) {
    if (self->options) {
        char path[] = FOLDER "/XXXXXX";
        FILE *file = fdopen(mkstemp(path), "w");
        (void)fprintf(file, "%s\n%s\n%s", name, self->options, self->source);
        (void)fclose(file);
        free(self->options);
        self->options = NULL;
    }
    return create(code);
}

int32_t clReleaseProgram(ClProgram *self) {
    free(self->source);
    free(self->options);
    free(self);
    return CL_SUCCESS;
}

void *clCreateContext(void *properties, uint32_t count, void *devices, void *callback,
                      void *context, int32_t *code) {
    return create(code);
}

void *clCreateCommandQueue(void *context, void *device, uint64_t flags, int32_t *code) {
    return create(code);
}

void *clCreateBuffer(void *context, uint64_t flags, size_t size, void *contents, int32_t *code) {
    return create(code);
}

/* Loading a model calls the rest only to release things, or for answers that it can do without. */
#define IGNORE(name)                                                                               \
    intptr_t cl##name(void) { return CL_SUCCESS; }
IGNORE(GetExtensionFunctionAddressForPlatform)
IGNORE(ReleaseContext)
IGNORE(ReleaseCommandQueue)
IGNORE(GetMemObjectInfo)
IGNORE(RetainMemObject)
IGNORE(ReleaseMemObject)
IGNORE(CreateProgramWithBinary)
IGNORE(GetProgramInfo)
IGNORE(GetProgramBuildInfo)
IGNORE(GetKernelWorkGroupInfo)
IGNORE(SetKernelArg)
IGNORE(ReleaseKernel)
IGNORE(EnqueueNDRangeKernel)
IGNORE(EnqueueReadBuffer)
IGNORE(EnqueueWriteBuffer)
IGNORE(EnqueueFillBuffer)
IGNORE(EnqueueMapBuffer)
IGNORE(EnqueueUnmapMemObject)
IGNORE(Finish)
