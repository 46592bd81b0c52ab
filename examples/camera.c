/* Runs a model of one input and one output on the application's own buffers, as a camera pipeline
 * does. Frames arrive in a ring of buffers, and each buffer has a session that reads it in place.
 *
 *     splice compile model.tflite -o model.splice
 *     cc camera.c $(splice config --cflags --libs) -o camera
 *     ./camera model.splice <frames.bin >results.bin
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <splice/helpers.h>
#include <splice/model.h>

/* Whole pages suit every vendor, and let a GPU's driver import the memory. */
enum { RING = 3, PAGE = 4096 };

typedef struct Memory {
    void *bytes;
    size_t size;
    SpliceBuffer *buffer;
} Memory;

typedef struct Slot {
    Memory frame, result;
    SpliceSession *session;
} Slot;

/* For a camera's dma-buf, the kind is SPLICE_BUFFER_DMA_BUF and the handle is its descriptor. */
static SpliceStatus allocate(SpliceModel *model, const SpliceTensor *tensor, Memory *memory,
                             SpliceError *error) {
    memory->size = SpliceTensorBytes(tensor);
    const size_t padded = (memory->size / PAGE + 1) * PAGE;
    memory->bytes = aligned_alloc(PAGE, padded);
    if (!memory->bytes) {
        return SPLICE_NO_MEMORY(error);
    }
    const SpliceBufferInfo info = {.struct_size = sizeof info,
                                   .kind = SPLICE_BUFFER_HOST,
                                   .access = SPLICE_READ_WRITE,
                                   .handle = (uintptr_t)memory->bytes,
                                   .size = padded};
    return SpliceBufferImport(SpliceModelGetEnvironment(model), NULL, &info, &memory->buffer,
                              error);
}

/* The sessions share the plan's weights. Each has its own state, if the model has any. */
static SpliceStatus prepare(SpliceModel *model, SplicePlan **plan, Slot ring[RING],
                            SpliceError *error) {
    SPLICE_TRY(SpliceModelLoadPlan(model, plan, error));
    const SpliceTensor *input = SplicePlanGetInput(*plan, 0);
    const SpliceTensor *output = SplicePlanGetOutput(*plan, 0);
    if (!input || !output || SplicePlanGetInput(*plan, 1) || SplicePlanGetOutput(*plan, 1)) {
        return SPLICE_FAIL(error, SPLICE_UNSUPPORTED,
                           "the model must have one input and one output");
    }
    for (Slot *slot = ring; slot < ring + RING; slot++) {
        SPLICE_TRY(allocate(model, input, &slot->frame, error));
        SPLICE_TRY(allocate(model, output, &slot->result, error));
        const SpliceSessionOptions options = {.struct_size = sizeof options,
                                              .inputs = &slot->frame.buffer,
                                              .outputs = &slot->result.buffer};
        SPLICE_TRY(SpliceSessionCreate(*plan, &options, &slot->session, error));
    }
    return SPLICE_OK;
}

static SpliceStatus stream(Slot ring[RING], SpliceError *error) {
    for (size_t count = 0;; count++) {
        const Slot *slot = &ring[count % RING];
        const size_t size = fread(slot->frame.bytes, 1, slot->frame.size, stdin); /* The camera. */
        if (size == 0) {
            return SPLICE_OK;
        }
        if (size < slot->frame.size) {
            return SPLICE_FAIL(error, SPLICE_FAILED, "a frame needs %zu bytes", slot->frame.size);
        }
        SPLICE_TRY(SpliceSessionRun(slot->session, error));
        if (fwrite(slot->result.bytes, slot->result.size, 1, stdout) != 1 || fflush(stdout) != 0) {
            return SPLICE_FAIL(error, SPLICE_FAILED, "cannot write a result");
        }
    }
}

/* Where a vendor cannot use a buffer in place, Splice copies it, and says why. */
static void print_copies(const SpliceSession *session) {
    SpliceCopyInfo copy = {.struct_size = sizeof copy};
    SpliceError end;
    for (uint32_t i = 0; SpliceSessionGetCopy(session, i, &copy, &end) == SPLICE_OK; i++) {
        (void)fprintf(stderr, "each run copies %" PRIu64 " bytes of '%s': %s\n", copy.bytes,
                      copy.tensor->name, copy.reason);
    }
}

/* Memory must outlive its buffer, and whatever uses that buffer. */
static void release(Slot *slot) {
    SpliceSessionDestroy(slot->session);
    SpliceBufferDestroy(slot->frame.buffer);
    SpliceBufferDestroy(slot->result.buffer);
    free(slot->frame.bytes);
    free(slot->result.bytes);
}

int main(int argc, char **argv) {
    if (argc != 2) {
        (void)fprintf(stderr, "usage: camera MODEL.splice <FRAMES >RESULTS\n");
        return 2;
    }
    const SpliceModelOptions options = {.struct_size = sizeof options, .path = argv[1]};
    SpliceModel *model = NULL;
    SplicePlan *plan = NULL;
    Slot ring[RING] = {0};
    SpliceError error;
    int failed = SpliceModelOpen(&options, &model, &error) || prepare(model, &plan, ring, &error);
    if (!failed) {
        print_copies(ring[0].session);
        failed = stream(ring, &error) != SPLICE_OK;
    }
    if (failed) {
        (void)fprintf(stderr, "%s\n", error.message);
    }
    for (int i = 0; i < RING; i++) {
        release(&ring[i]);
    }
    SplicePlanDestroy(plan);
    SpliceModelClose(model);
    return failed;
}
