/* What a proxy says to splice-host, fed straight to its server. Each request gets one reply. */
#include "host/server.h"
#include "tape.h"

/* Whatever directory a request names, it gets a vendor of this build. */
typedef SpliceStatus Open(const char *path, void **library, SpliceError *error);
Open open_anywhere __asm__("__real_os_library_open");
Open open_in_build __asm__("__wrap_os_library_open");

SpliceStatus open_in_build(const char *path, void **library, SpliceError *error) {
    char own[FUZZ_PATH_CAPACITY];
    const char *slash = strrchr(path, '/');
    return fuzz_find_vendor(slash ? slash + 1 : path, own)
               ? open_anywhere(own, library, error)
               : SPLICE_FAIL(error, SPLICE_NOT_FOUND, "this build has no such vendor");
}

enum { SERIAL_AT = 12 }; /* In a frame. Only a notice has the serial number 0. */

typedef struct Tally {
    uint32_t replies;
    SpliceStatus first_refusal;
    SpliceError *error;
} Tally;

static void count_reply(void *context, const Writer *frame) {
    Tally *tally = context;
    CHECK(!frame->failed);
    if (load_u32(frame->bytes + SERIAL_AT) != 0) {
        Reader reply = {.bytes = frame->bytes + FRAME_HEADER_SIZE,
                        .size = frame->size - FRAME_HEADER_SIZE};
        const SpliceStatus status = (SpliceStatus)get_u32(&reply);
        tally->replies++;
        if (status != SPLICE_OK && tally->first_refusal == SPLICE_OK) {
            tally->first_refusal = SPLICE_FAIL(tally->error, status, "%s", get_string(&reply));
        }
    }
}

/* On one thread, an input that waited for a later request would wait for ever. */
static void release_inputs(Server *server) {
    for (size_t bucket = 0; bucket < SERVER_BUCKETS; bucket++) {
        for (Object *object = server->table[bucket]; object; object = object->next) {
            if (object->kind == KIND_SUBMISSION) {
                submission_abandon(object);
            }
        }
    }
}

SpliceStatus fuzz_target(uint8_t *data, size_t size, Counter *counter, SpliceError *error) {
    if (fuzz_names_a_descriptor(data, size)) {
        return SPLICE_FAIL(error, SPLICE_UNSUPPORTED, "passed over");
    }
    Tape tape = {data, size};
    Tally tally = {0, SPLICE_OK, error};
    Server server = {.allocator = &counter->allocator,
                     .send = count_reply,
                     .context = &tally,
                     .directories = FUZZ_VENDOR_DIRS};
    server_open(&server);
    FrameHeader header;
    const uint8_t *recorded;
    for (uint32_t number = 1; (recorded = tape_next(&tape, &header)); number++) {
        /* With no room to spare, so that the sanitizer sees any read past the end. */
        uint8_t *message =
            counter->allocator.Allocate(counter, header.size + !header.size, WIRE_ALIGNMENT);
        if (message) {
            memcpy(message, recorded, header.size);
        }
        header.serial = number;
        server_answer(&server, &header, message, -1);
        release_inputs(&server);
        CHECK(tally.replies == number);
    }
    server_close(&server);
    return tally.first_refusal;
}
