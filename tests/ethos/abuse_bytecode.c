/* `abuse_bytecode VENDOR_DIR ROUNDS FILE...` damages each bytecode in that many seeded ways, and
 * mends its checksum so that the parsers behind it see the damage. Each attempt must fail with a
 * message or run, and must leak nothing. It prints how many failed and how many ran. */
#include "ethos_u_sim/npu/disassemble.h"
#include "support.h"

enum { CHECKSUM = 8, BODY = 12, MOST_PORTS = 8, HEAD_AND_TAIL = 128 };

typedef SpliceStatus (*Require)(SpliceInvocationContext *, uint32_t, SpliceRequirements *,
                                SpliceError *);
typedef SpliceStatus (*Attach)(SpliceInvocationContext *, uint32_t, SpliceRegistration *,
                               SpliceError *);

static void mend_checksum(uint8_t *bytes, size_t size) {
    uint32_t low = 1;
    uint32_t high = 0;
    for (size_t i = BODY; i < size; i++) {
        low = (low + bytes[i]) % 65521;
        high = (high + low) % 65521;
    }
    memcpy(bytes + CHECKSUM, &(uint32_t){high << 16 | low}, 4);
}

/* Most damage goes to the commands, and the rest to the weights or to the tables around them. */
static void damage(uint8_t *bytes, size_t size, EthosBytes payload, uint64_t *random) {
    const uint32_t choice = next_random(random);
    const size_t anywhere = next_random(random);
    const size_t at = choice % 8 == 0   ? anywhere % size
                      : choice % 8 == 1 ? anywhere % HEAD_AND_TAIL
                      : choice % 8 == 2 ? size - 1 - anywhere % HEAD_AND_TAIL
                                        : (size_t)(payload.data - bytes) + anywhere % payload.size;
    const uint8_t values[] = {0, 0xff, (uint8_t)(bytes[at] ^ 1 << (choice >> 8) % 8),
                              (uint8_t)(bytes[at] + 1)};
    bytes[at] = values[(choice >> 16) % 4];
}

static SpliceStatus provide(SpliceDeviceContext *device, SpliceInvocationContext *invocation,
                            uint32_t count, Require require, Attach attach, SpliceError *error) {
    for (uint32_t i = 0; i < count; i++) {
        SpliceRequirements needs = {.struct_size = sizeof needs};
        SpliceBuffer *buffer;
        SpliceRegistration *registration;
        SPLICE_TRY(require(invocation, i, &needs, error));
        SPLICE_TRY(SpliceBufferCreate(device, &needs, NULL, &buffer, error));
        CHECK(!SpliceDispatchRegisterTensorBuffer(device, buffer, &registration, error));
        CHECK(!attach(invocation, i, registration, error));
        SpliceDispatchUnregisterTensorBuffer(registration);
        SpliceBufferDestroy(buffer);
    }
    return SPLICE_OK;
}

static SpliceStatus run(SpliceDeviceContext *device, SpliceExecutable *executable,
                        SpliceInvocationContext *invocation, SpliceError *error) {
    SpliceEntryPoint entry = {.struct_size = sizeof entry};
    SpliceEvent *events[MOST_PORTS];
    SPLICE_TRY(SpliceDispatchGetEntryPoint(executable, 0, &entry, error));
    SPLICE_TRY(provide(device, invocation, entry.input_count, SpliceDispatchGetInputRequirements,
                       SpliceDispatchAttachInput, error));
    SPLICE_TRY(provide(device, invocation, entry.output_count, SpliceDispatchGetOutputRequirements,
                       SpliceDispatchAttachOutput, error));
    SPLICE_TRY(provide(device, invocation, entry.scratch_count,
                       SpliceDispatchGetScratchRequirements, SpliceDispatchAttachScratch, error));
    CHECK(entry.output_count <= MOST_PORTS);
    SPLICE_TRY(SpliceDispatchInvokeAsync(invocation, NULL, events, error));
    for (uint32_t i = 0; i < entry.output_count; i++) {
        CHECK(await_event(events[i], error) == SPLICE_OK);
    }
    return SPLICE_OK;
}

static SpliceStatus attempt(SpliceDeviceContext *device, const uint8_t *bytes, size_t size,
                            SpliceError *error) {
    const SpliceExecutableSource source = {.struct_size = sizeof source,
                                           .format = SPLICE_EXECUTABLE_BYTECODE,
                                           .bytecode = bytes,
                                           .size = size};
    SpliceExecutable *executable;
    SpliceInvocationContext *invocation;
    SPLICE_TRY(SpliceDispatchExecutableLoad(device, &source, &executable, error));
    CHECK(!SpliceDispatchInvocationContextCreate(executable, NULL, &invocation, error));
    const SpliceStatus status = run(device, executable, invocation, error);
    SpliceDispatchInvocationContextDestroy(invocation);
    SpliceDispatchExecutableUnload(executable);
    return status;
}

static void check_text(void *context, uint32_t offset, uint32_t sets_register, const char *name,
                       const char *details) {
    (void)context, (void)offset, (void)sets_register;
    CHECK(*name && (!*details || details[strlen(details) - 1] == '\n'));
}

/* In memory of its own, so that the sanitizer sees a read past its end. */
static void disassemble_part(EthosBytes payload, uint64_t *random) {
    const size_t size = next_random(random) % 4 ? payload.size : next_random(random) % 80;
    void *copy = copy_aligned(payload.data, size);
    const char *config;
    SpliceError error = {""};
    CHECK(!ethos_disassembler.Disassemble(copy, size, &config, check_text, NULL, &error) ||
          *error.message);
    free(copy);
}

static uint32_t abuse(SpliceDeviceContext *device, const char *path, uint32_t rounds) {
    SpliceError error;
    size_t size;
    uint8_t *good = read_file(path, &size);
    CHECK_OK(attempt(device, good, size, &error));
    const uint8_t *start = memmem(good, size, "COP", 3);
    CHECK(start);
    uint64_t random = size;
    uint32_t ran = 0;
    for (uint32_t round = 0; round < rounds; round++) {
        uint8_t *bytes = copy_aligned(good, size);
        const EthosBytes payload = {bytes + (start - good), ethos_word(start - 4)};
        for (uint32_t i = 0; i <= round % 3; i++) {
            damage(bytes, size, payload, &random);
        }
        const size_t kept = round % 50 ? size : BODY + next_random(&random) % (size - BODY);
        mend_checksum(bytes, kept);
        disassemble_part(payload, &random);
        *error.message = '\0';
        const SpliceStatus status = attempt(device, bytes, kept, &error);
        CHECK(status == SPLICE_OK || *error.message);
        ran += status == SPLICE_OK;
        free(bytes);
    }
    free(good);
    return ran;
}

int main(int count, char **arguments) {
    SpliceError error;
    Counter counter;
    counter_start(&counter);
    counter.largest = 8 << 20;
    SpliceEnvironment *environment;
    Instances instances;
    SpliceDeviceContext *device;
    CHECK(count >= 3);
    CHECK_OK(open_environment(arguments[1], &counter, &environment, &error));
    CHECK_OK(instances_open(environment, 1, &instances, &error));
    CHECK_OK(SpliceDispatchDeviceContextCreate(instances.all[0], 0, &device, &error));
    const uint32_t rounds = (uint32_t)strtoul(arguments[2], NULL, 10);
    uint32_t ran = 0;
    for (int i = 3; i < count; i++) {
        ran += abuse(device, arguments[i], rounds);
    }
    SpliceDispatchDeviceContextDestroy(device);
    instances_close(&instances);
    SpliceEnvironmentDestroy(environment);
    CHECK(counter.live == 0);
    printf("%u %u\n", (unsigned)(rounds * (uint32_t)(count - 3) - ran), (unsigned)ran);
    return 0;
}
