/* `abuse_server ROUNDS RECORDING...` feeds recorded requests straight to splice-host's server. In
 * each round it damages one request, or fails one allocation. Every request must get one reply, and
 * nothing may leak. It prints how many rounds had a request refused, and how many had none. */
#include "damage.h"
#include "host/server.h"

typedef struct Tape {
    const uint8_t *bytes;
    size_t left;
} Tape;

static size_t play(void *context, void *bytes, size_t size) {
    Tape *tape = context;
    size = size < tape->left ? size : tape->left;
    memcpy(bytes, tape->bytes, size);
    *tape = (Tape){tape->bytes + size, tape->left - size};
    return size;
}

typedef struct Tally {
    atomic_uint replies;
    atomic_uint refusals;
} Tally;

static void count_reply(void *context, const Writer *frame) {
    Tally *tally = context;
    CHECK(!frame->failed);
    if (frame_op(frame) != OP_LOG) {
        tally->replies++;
        tally->refusals += load_u32(frame->bytes + FRAME_HEADER_SIZE) != SPLICE_OK;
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

/* Damages the request numbered `victim`, counted from 1. */
static void replay(Tape tape, uint32_t victim, uint64_t seed, Counter *counter, Tally *tally) {
    const FrameSource source = {&tape, play, NULL};
    const int descriptors = count_descriptors();
    Server server = {.allocator = &counter->allocator,
                     .send = count_reply,
                     .context = tally,
                     .directories = (const char *const[]){NULL}};
    counter->largest = 1 << 22;
    server_open(&server);
    FrameHeader header;
    for (uint32_t number = 1; frame_read_header(&source, &header) == FRAME_GOOD; number++) {
        uint8_t *whole = frame_allocate(os_heap(), header.size);
        CHECK(whole && frame_read_message(&source, header.size, whole) == FRAME_GOOD);
        if (number == victim) {
            header.size = damage_message(whole, header.size, &seed);
            header.op = seed % 16 ? header.op : OP_LIST + (uint32_t)(seed / 16 % OP_COUNT);
        }
        /* With no room to spare, so that the sanitizer sees any read past the end. */
        uint8_t *message = counter->allocator.Allocate(counter, header.size + !header.size, 16);
        if (message) {
            memcpy(message, whole, header.size);
        }
        free(whole);
        server_answer(&server, &header, message, -1);
        release_inputs(&server);
        CHECK(tally->replies == number);
    }
    server_close(&server);
    CHECK(counter->live == 0 && count_descriptors() == descriptors);
}

int main(int count, char **arguments) {
    CHECK(count >= 3);
    unsigned outcomes[2] = {0, 0};
    for (int i = 2; i < count; i++) {
        Tape tape;
        void *recording = read_file(arguments[i], &tape.left);
        tape.bytes = recording;
        Counter counter;
        Tally clean = {0, 0};
        counter_start(&counter);
        replay(tape, 0, 0, &counter, &clean);
        CHECK(clean.replies > 0 && clean.refusals == 0);
        const uint64_t allocations = counter.calls;
        for (uint64_t round = strtoul(arguments[1], NULL, 10); round > 0; round--) {
            uint64_t seed = round;
            const uint32_t choice = next_random(&seed);
            Tally tally = {0, 0};
            counter_start(&counter);
            counter.failing_call = round % 4 ? 0 : 1 + choice % allocations;
            replay(tape, round % 4 ? 1 + choice % clean.replies : 0, seed, &counter, &tally);
            outcomes[tally.refusals == 0]++;
        }
        free(recording);
    }
    printf("%u %u\n", outcomes[0], outcomes[1]);
    return 0;
}
