/* A .splice file: its header, its settings and its plan, loaded and run on the vendors it names. */
#include "fuzz.h"
#include "splice/model.h"

enum { SIZE_AT = 12, CHECKSUM_AT = 16, BODY_AT = 24 };

/* So that the parsers behind the checksum see the damage. */
static void mend(uint8_t *data, size_t size) {
    if (size >= BODY_AT) {
        const uint64_t checksum = SpliceImageChecksum(data + BODY_AT, size - BODY_AT);
        memcpy(data + SIZE_AT, &(uint32_t){(uint32_t)size}, sizeof(uint32_t));
        memcpy(data + CHECKSUM_AT, &checksum, sizeof checksum);
    }
}

SpliceStatus fuzz_target(uint8_t *data, size_t size, Counter *counter, SpliceError *error) {
    const SpliceEnvironmentOptions services = {.struct_size = sizeof services,
                                               .allocator = &counter->allocator};
    const SpliceModelOptions options = {.struct_size = sizeof options,
                                        .data = data,
                                        .size = size,
                                        .library_dirs = FUZZ_VENDOR_DIRS,
                                        .environment = &services,
                                        .threads = counter->failing_call ? 2 : 1};
    if (fuzz_names_a_descriptor(data, size)) {
        return SPLICE_FAIL(error, SPLICE_UNSUPPORTED, "passed over");
    }
    mend(data, size);
    SpliceModel *model;
    SPLICE_TRY(SpliceModelOpen(&options, &model, error));
    SpliceStatus status = SpliceModelLoad(model, NULL, 0, error);
    status = status ? status : SpliceModelRun(model, error);
    SpliceModelClose(model);
    return status;
}
