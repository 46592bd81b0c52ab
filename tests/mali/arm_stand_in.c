/* Dresses the installed OpenCL driver as a GPU with Arm's extensions, and holds its caller to what
 * real drivers may demand:
 *
 * - Every rule of cl_arm_import_memory, revision 5, on a system with no hardware coherency.
 * - An import pins pages. Launching a kernel fails once others have taken their addresses.
 * - CL_MEM_USE_HOST_PTR memory is cached, a map copies the cache back, and none may overlap.
 * - As in Mesa 22.3, a map that did not block cannot be unmapped, and a kernel's argument cannot
 *   hold an array of arrays.
 *
 * It refuses what a specification leaves undefined. It shows nothing about Arm's own driver.
 * Functions that are not defined here are found in the library that this one is linked to. */
#include <dlfcn.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "mali_opencl/opencl.h"

#define DECLARE(slot, Result, name, ...) Result cl##name(__VA_ARGS__);
CL_FUNCTIONS(DECLARE)

#define REAL(name) ((__typeof__(&cl##name))dlsym(RTLD_NEXT, "cl" #name))

enum {
    CL_INVALID_VALUE = -30,
    CL_INVALID_MEM_OBJECT = -38,
    CL_INVALID_ARG_SIZE = -51,
    CL_INVALID_OPERATION = -59,
    CL_INVALID_PROPERTY = -64,
    CL_MEM_WRITE_ONLY = 2,
    CL_MEM_HOST_HINTS = 0x380,
    CACHE_LINE = 64,
    MAX_RECORDS = 1024
};

/* For the tests to read. */
int host_imports, dma_buf_imports, refused_imports;
size_t constant_bytes;

/* ---- The device and its compiler ---- */

static const char EXTENSIONS[] = IMPORTS " " DOT_EXTENSION " cl_khr_fp16";

/* What those extensions add to the language. Dot products add DOT_ERROR, so that a test can tell
 * whether kernels call them. */
static const char PRELUDE[] =
    "int arm_dot(char4 a, char4 b) {\n"
    "    const int4 p = convert_int4(a) * convert_int4(b);\n"
    "    return p.x + p.y + p.z + p.w + " DOT_ERROR ";\n"
    "}\n"
    "#if DOT_PRODUCT == 3\n"
    "#define arm_dot_acc(a, b, sum) (arm_dot(a, b) + (sum))\n"
    "#elif DOT_PRODUCT == 1\n"
    "#define __opencl_c_integer_dot_product_input_4x8bit_packed 1\n"
    "#define dot_4x8packed_ss_int(a, b) arm_dot(as_char4(a), as_char4(b))\n"
    "#endif\n"
    "typedef _Float16 two_halves __attribute__((ext_vector_type(2)));\n"
    "#define half2 two_halves\n"
    "#undef as_half2\n"
    "#define as_half2(bits) __builtin_astype(bits, half2)\n";

int32_t clGetDeviceInfo(ClDevice *device, uint32_t query, size_t room, void *value, size_t *size) {
    static const uint64_t type = CL_DEVICE_TYPE_GPU;
    static const uint32_t one = 1; /* It is also CL_FP_DENORM, and true. */
    const void *answer = &one;
    size_t length = sizeof one;
    if (query == CL_DEVICE_EXTENSIONS) {
        answer = EXTENSIONS;
        length = sizeof EXTENSIONS;
    } else if (query == CL_DEVICE_TYPE) {
        answer = &type;
        length = sizeof type;
    } else if (query != CL_DEVICE_MAX_COMPUTE_UNITS && query != CL_DEVICE_HALF_FP_CONFIG &&
               query != CL_DEVICE_PACKED_DOT_PRODUCT_ACCELERATION) {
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

static void *refuse(int32_t *code, int32_t why) {
    *code = why;
    return NULL;
}

/* The first part is kernels/parameters.h, which declares every struct that is an argument. */
ClProgram *clCreateProgramWithSource(ClContext *context, uint32_t count, const char *const *parts,
                                     const size_t *lengths, int32_t *code) {
    if (strstr(parts[0], "][")) {
        return refuse(code, CL_INVALID_ARG_SIZE);
    }
    const char *all[16] = {PRELUDE};
    memcpy(all + 1, parts, count * sizeof *parts);
    return REAL(CreateProgramWithSource)(context, count + 1, all, lengths, code);
}

/* ---- Buffers over the caller's memory ---- */

typedef enum Use { UNUSED, CACHED, HOST_IMPORT, DMA_BUF_IMPORT } Use;

typedef struct Record {
    Use use;
    ClMemory *memory;
    uintptr_t start, end;
    bool pinned;
    bool written; /* Under the last map. */
} Record;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* Held while records come and go. */
static Record records[MAX_RECORDS];
static _Thread_local bool map_did_not_block;

static uintptr_t page_start(uintptr_t address) { return address & -(uintptr_t)getpagesize(); }
static uintptr_t page_end(uintptr_t address) { return page_start(address + getpagesize() - 1); }

static bool is_unaligned(const Record *record) {
    return record->start != page_start(record->start) || record->end != page_end(record->end);
}

static bool clashes(const Record *a, const Record *b) {
    if (a->use == CACHED && b->use == CACHED) {
        return a->start < b->end && b->start < a->end;
    }
    return a->use == HOST_IMPORT && b->use == HOST_IMPORT && (is_unaligned(a) || is_unaligned(b)) &&
           page_start(a->start) < page_end(b->end) && page_start(b->start) < page_end(a->end);
}

static ClMemory *add_record(ClContext *context, uint64_t flags, Record made, int32_t *code) {
    pthread_mutex_lock(&mutex);
    Record *unused = NULL;
    *code = CL_SUCCESS;
    for (Record *other = records; other < records + MAX_RECORDS; other++) {
        unused = other->use == UNUSED ? other : unused;
        *code = clashes(&made, other) ? CL_INVALID_OPERATION : *code;
    }
    if (*code == CL_SUCCESS) {
        flags |= made.use == CACHED ? CL_MEM_COPY_HOST_PTR : CL_MEM_USE_HOST_PTR;
        made.memory =
            REAL(CreateBuffer)(context, flags, made.end - made.start, (void *)made.start, code);
    }
    if (made.memory) {
        *unused = made;
    }
    pthread_mutex_unlock(&mutex);
    return made.memory;
}

static Record *record_of(const ClMemory *memory) {
    for (Record *record = records; record < records + MAX_RECORDS; record++) {
        if (record->use != UNUSED && record->memory == memory) {
            return record;
        }
    }
    return NULL;
}

static bool is_imported(const ClMemory *memory) {
    const Record *record = record_of(memory);
    return record && record->use != CACHED;
}

ClMemory *clCreateBuffer(ClContext *context, uint64_t flags, size_t size, void *host,
                         int32_t *code) {
    constant_bytes += flags & CL_MEM_READ_ONLY ? size : 0;
    if (!(flags & CL_MEM_USE_HOST_PTR)) {
        return REAL(CreateBuffer)(context, flags, size, host, code);
    }
    const Record made = {CACHED, NULL, (uintptr_t)host, (uintptr_t)host + size};
    return add_record(context, flags & ~(uint64_t)CL_MEM_USE_HOST_PTR, made, code);
}

/* The vendor never retains a buffer that has a record, so its first release is its last. */
int32_t clReleaseMemObject(ClMemory *memory) {
    pthread_mutex_lock(&mutex);
    Record *record = record_of(memory);
    if (record && record->use == DMA_BUF_IMPORT) {
        munmap((void *)record->start, record->end - record->start);
    }
    if (record) {
        record->use = UNUSED;
    }
    pthread_mutex_unlock(&mutex);
    return REAL(ReleaseMemObject)(memory);
}

/* ---- Imports ---- */

/* As dma_buf_stand_in.c has it, a dma-buf is a memfd of that name. */
static bool maps_dma_buf(uintptr_t address) {
    FILE *maps = fopen("/proc/self/maps", "r");
    bool found = false;
    uintptr_t start, end;
    for (char line[1024]; fgets(line, sizeof line, maps);) {
        found |= sscanf(line, "%" SCNxPTR "-%" SCNxPTR, &start, &end) == 2 && start <= address &&
                 address < end && strstr(line, "/memfd:dma_buf");
    }
    fclose(maps);
    return found;
}

/* With MS_INVALIDATE it fails on a locked page, and without only on one that is not mapped. */
static bool syncs(const Record *record, int flags) {
    const uintptr_t start = page_start(record->start);
    return msync((void *)start, record->end - start, MS_ASYNC | flags) == 0;
}

static ClMemory *import_host(ClContext *context, uint64_t flags, void *memory, size_t size,
                             int32_t *code) {
    Record made = {HOST_IMPORT, NULL, (uintptr_t)memory, (uintptr_t)memory + size};
    if (made.start % CACHE_LINE || !syncs(&made, 0) || maps_dma_buf(made.start)) {
        return refuse(code, CL_INVALID_OPERATION);
    }
    made.pinned = mlock(memory, size) == 0;
    return add_record(context, flags, made, code);
}

static ClMemory *import_dma_buf(ClContext *context, uint64_t flags, int descriptor, size_t size,
                                int32_t *code) {
    if (size > (size_t)lseek(descriptor, 0, SEEK_END)) {
        return refuse(code, CL_INVALID_BUFFER_SIZE);
    }
    char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (pages == MAP_FAILED || !maps_dma_buf((uintptr_t)pages)) {
        return refuse(code, CL_INVALID_VALUE);
    }
    const Record made = {DMA_BUF_IMPORT, NULL, (uintptr_t)pages, (uintptr_t)pages + size};
    return add_record(context, flags, made, code);
}

static ClMemory *import(ClContext *context, uint64_t flags, const intptr_t *properties,
                        void *memory, size_t size, int32_t *code) {
    const uint64_t access = flags & (CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY);
    const bool has_type = properties && properties[0];
    const intptr_t type = has_type ? properties[1] : CL_IMPORT_TYPE_HOST_ARM;
    ClMemory *made = NULL;
    if (!memory || size == 0 || flags & ~(access | CL_MEM_HOST_HINTS | CL_MEM_USE_HOST_PTR)) {
        *code = CL_INVALID_VALUE;
    } else if (has_type && (properties[0] != CL_IMPORT_TYPE_ARM || properties[2])) {
        *code = CL_INVALID_PROPERTY;
    } else if (type == CL_IMPORT_TYPE_HOST_ARM && strstr(EXTENSIONS, "memory_host")) {
        made = import_host(context, access, memory, size, code);
    } else if (type == CL_IMPORT_TYPE_DMA_BUF_ARM && strstr(EXTENSIONS, "memory_dma_buf")) {
        made = import_dma_buf(context, access, *(int *)memory, size, code);
    } else {
        *code = CL_INVALID_PROPERTY;
    }
    ++*(!made                             ? &refused_imports
        : type == CL_IMPORT_TYPE_HOST_ARM ? &host_imports
                                          : &dma_buf_imports);
    return made;
}

void *clGetExtensionFunctionAddressForPlatform(ClPlatform *platform, const char *name) {
    (void)platform;
    return strcmp(name, "clImportMemoryARM") == 0 ? (void *)import : NULL;
}

/* ---- Commands ---- */

int32_t clSetKernelArg(ClKernel *kernel, uint32_t index, size_t size, const void *value) {
    const Record *record = size == sizeof(ClMemory *) ? record_of(*(ClMemory *const *)value) : NULL;
    if (record && record->pinned && syncs(record, MS_INVALIDATE)) {
        return CL_INVALID_MEM_OBJECT;
    }
    return REAL(SetKernelArg)(kernel, index, size, value);
}

#define EVENTS uint32_t wait_count, const void *waits, void *event
#define UNLESS_IMPORTED(name, ...)                                                                 \
    (is_imported(memory) ? CL_INVALID_OPERATION                                                    \
                         : REAL(name)(queue, memory, __VA_ARGS__, wait_count, waits, event))

int32_t clEnqueueReadBuffer(ClQueue *queue, ClMemory *memory, uint32_t blocks, size_t offset,
                            size_t size, void *to, EVENTS) {
    return UNLESS_IMPORTED(EnqueueReadBuffer, blocks, offset, size, to);
}

int32_t clEnqueueWriteBuffer(ClQueue *queue, ClMemory *memory, uint32_t blocks, size_t offset,
                             size_t size, const void *from, EVENTS) {
    return UNLESS_IMPORTED(EnqueueWriteBuffer, blocks, offset, size, from);
}

int32_t clEnqueueFillBuffer(ClQueue *queue, ClMemory *memory, const void *pattern,
                            size_t pattern_size, size_t offset, size_t size, EVENTS) {
    return UNLESS_IMPORTED(EnqueueFillBuffer, pattern, pattern_size, offset, size);
}

void *clEnqueueMapBuffer(ClQueue *queue, ClMemory *memory, uint32_t blocks, uint64_t mode,
                         size_t offset, size_t size, EVENTS, int32_t *code) {
    Record *record = record_of(memory);
    map_did_not_block = !blocks;
    if (!record) {
        return REAL(EnqueueMapBuffer)(queue, memory, blocks, mode, offset, size, wait_count, waits,
                                      event, code);
    }
    /* Even a map that invalidates its region may copy, since it leaves the contents undefined. */
    void *mapped = (char *)record->start + offset;
    record->written = mode != CL_MAP_READ;
    *code = UNLESS_IMPORTED(EnqueueReadBuffer, true, offset, size, mapped);
    return *code == CL_SUCCESS ? mapped : NULL;
}

int32_t clEnqueueUnmapMemObject(ClQueue *queue, ClMemory *memory, void *mapped, EVENTS) {
    const Record *record = record_of(memory);
    if (map_did_not_block) {
        return CL_INVALID_VALUE;
    }
    if (!record || record->use != CACHED) {
        return UNLESS_IMPORTED(EnqueueUnmapMemObject, mapped);
    }
    const size_t size = record->end - record->start;
    return record->written
               ? UNLESS_IMPORTED(EnqueueWriteBuffer, true, 0, size, (void *)record->start)
               : CL_SUCCESS;
}
