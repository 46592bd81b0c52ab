/* build_programs [KERNEL OPTIONS SOURCE]...
 *
 * Prints the first OpenCL device's name, version and extensions, and whether it has an instruction
 * for dot products. It then builds each program, so
 * that the driver prints its statistics. A line of "== " and the program's number comes first. */
#include <stdio.h>

#include "mali_opencl/opencl.h"

#define DECLARE(slot, Result, name, ...) Result cl##name(__VA_ARGS__);
CL_FUNCTIONS(DECLARE)

static char text[1 << 18];

static int build(ClContext *context, ClDevice *device, char *const *arguments) {
    FILE *file = fopen(arguments[2], "r");
    if (!file) {
        perror(arguments[2]);
        return 1;
    }
    const size_t size = fread(text, 1, sizeof text, file);
    (void)fclose(file);
    const char *const source = text;
    int32_t code;
    ClProgram *program = clCreateProgramWithSource(context, 1, &source, &size, &code);
    if (code || clBuildProgram(program, 1, &device, arguments[1], NULL, NULL)) {
        (void)clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof text, text, NULL);
        (void)puts(text);
        return 1;
    }
    (void)clReleaseKernel(clCreateKernel(program, arguments[0], &code));
    (void)clReleaseProgram(program);
    return code != CL_SUCCESS;
}

int main(int count, char **arguments) {
    (void)setvbuf(stdout, NULL, _IONBF, 0);
    ClPlatform *platform;
    ClDevice *device;
    if (clGetPlatformIDs(1, &platform, NULL) ||
        clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 1, &device, NULL)) {
        (void)puts("there is no OpenCL device");
        return 1;
    }
    const uint32_t queries[] = {CL_DEVICE_NAME, CL_DEVICE_VERSION, CL_DEVICE_EXTENSIONS};
    for (size_t i = 0; i < sizeof queries / sizeof *queries; i++) {
        (void)clGetDeviceInfo(device, queries[i], sizeof text, text, NULL);
        (void)printf("device: %s\n", text);
    }
    uint32_t accelerated[6] = {0};
    (void)clGetDeviceInfo(device, CL_DEVICE_PACKED_DOT_PRODUCT_ACCELERATION, sizeof accelerated,
                          accelerated, NULL);
    (void)printf("device: %u\n", (unsigned)accelerated[0]);
    int32_t code;
    ClContext *context = clCreateContext(NULL, 1, &device, NULL, NULL, &code);
    for (int i = 1; !code && i + 2 < count; i += 3) {
        (void)printf("== %d\n", i / 3);
        code = build(context, device, arguments + i);
    }
    return code != CL_SUCCESS;
}
