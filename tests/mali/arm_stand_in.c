/* Dresses the installed OpenCL driver as a GPU with Arm's extensions, so that the vendor's code for
 * them runs somewhere. It shows that code to be consistent, and nothing about Arm's own driver.
 * Functions that are not defined here are found in the library that this one is linked to. */
#include <dlfcn.h>
#include <string.h>

#include "mali_opencl/opencl.h"

#define DECLARE(Result, name, ...) Result cl##name(__VA_ARGS__);
CL_FUNCTIONS(DECLARE)

#define REAL(name) ((__typeof__(&cl##name))dlsym(RTLD_NEXT, "cl" #name))

/* For the tests to read. */
int host_imports;

static const char EXTENSIONS[] =
    "cl_arm_import_memory_host cl_arm_integer_dot_product_accumulate_int8";

/* The function adds DOT_ERROR, so that a test can tell whether kernels call it. */
static const char DOT[] = "int arm_dot_acc(char4 a, char4 b, int sum) {\n"
                          "    const int4 p = convert_int4(a) * convert_int4(b);\n"
                          "    return sum + p.x + p.y + p.z + p.w + " DOT_ERROR ";\n"
                          "}\n";

int32_t clGetDeviceInfo(ClDevice *device, uint32_t query, size_t room, void *value, size_t *size) {
    static const uint64_t type = CL_DEVICE_TYPE_GPU;
    static const uint32_t one = 1;
    const void *answer = &one;
    size_t length = sizeof one;
    if (query == CL_DEVICE_EXTENSIONS) {
        answer = EXTENSIONS;
        length = sizeof EXTENSIONS;
    } else if (query == CL_DEVICE_TYPE) {
        answer = &type;
        length = sizeof type;
    } else if (query != CL_DEVICE_MAX_COMPUTE_UNITS) {
        return REAL(GetDeviceInfo)(device, query, room, value, size);
    }
    if (value && room >= length) {
        memcpy(value, answer, length);
    }
    if (size) {
        *size = length;
    }
    return CL_SUCCESS;
}

static ClMemory *import(ClContext *context, uint64_t flags, const intptr_t *properties,
                        void *memory, size_t size, int32_t *code) {
    host_imports += properties[0] == CL_IMPORT_TYPE_ARM && properties[1] == CL_IMPORT_TYPE_HOST_ARM;
    return clCreateBuffer(context, flags | CL_MEM_USE_HOST_PTR, size, memory, code);
}

void *clGetExtensionFunctionAddressForPlatform(ClPlatform *platform, const char *name) {
    (void)platform;
    return strcmp(name, "clImportMemoryARM") == 0 ? (void *)import : NULL;
}

ClProgram *clCreateProgramWithSource(ClContext *context, uint32_t count, const char *const *parts,
                                     const size_t *lengths, int32_t *code) {
    const char *all[16] = {DOT};
    memcpy(all + 1, parts, count * sizeof *parts);
    return REAL(CreateProgramWithSource)(context, count + 1, all, lengths, code);
}
