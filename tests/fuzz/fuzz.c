/* What stands between a driver and a target. */
#include "fuzz.h"

#include <unistd.h>

const char *const FUZZ_VENDOR_DIRS[] = {
    BUILD_ROOT "/vendors/reference",       BUILD_ROOT "/vendors/cpu",
    BUILD_ROOT "/vendors/ethos_u_sim",     BUILD_ROOT "/vendors/mali_opencl",
    BUILD_ROOT "/tests/vendors/demanding", NULL,
};

bool fuzz_find_vendor(const char *file_name, char path[FUZZ_PATH_CAPACITY]) {
    for (const char *const *directory = FUZZ_VENDOR_DIRS; *directory; directory++) {
        (void)snprintf(path, FUZZ_PATH_CAPACITY, "%s/%s", *directory, file_name);
        if (access(path, R_OK) == 0) {
            return true;
        }
    }
    return false;
}

SpliceStatus fuzz_environment(Counter *counter, SpliceEnvironment **environment,
                              SpliceError *error) {
    *environment = NULL;
    SPLICE_TRY(open_environment("", counter, environment, error));
    for (const char *const *directory = FUZZ_VENDOR_DIRS; *directory; directory++) {
        SPLICE_TRY(SpliceEnvironmentAddDirectory(*environment, *directory, error));
    }
    return SPLICE_OK;
}

bool fuzz_names_a_descriptor(const uint8_t *data, size_t size) {
    return memmem(data, size, "gate", 4) || memmem(data, size, "started", 7);
}

void fuzz_start(void) {
    static SpliceEnvironment *held;
    SpliceError error;
    CHECK_OK(fuzz_environment(NULL, &held, &error));
}

SpliceStatus fuzz_try(const uint8_t *data, size_t size, Counter *counter, SpliceError *error) {
    error->message[0] = '\0';
    uint8_t *copy = copy_aligned(data, size);
    counter->largest = FUZZ_LARGEST;
    const SpliceStatus status = fuzz_target(copy, size, counter, error);
    free(copy);
    CHECK(status == SPLICE_OK || error->message[0]);
    CHECK(counter->live == 0);
    return status;
}
