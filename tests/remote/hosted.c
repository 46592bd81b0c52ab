/* Stands in for SpliceEnvironmentAddDirectory, so that a test's vendors run in HOSTED_PROGRAM with
 * HOSTED_FLAGS. */
#include "splice/remote.h"
#include "support.h"

SpliceStatus add_hosted(SpliceEnvironment *environment, const char *path,
                        SpliceError *error) __asm__("__wrap_SpliceEnvironmentAddDirectory");

SpliceStatus add_hosted(SpliceEnvironment *environment, const char *path, SpliceError *error) {
    const char *const command[] = {getenv("HOSTED_PROGRAM"), NULL};
    const char *flags = getenv("HOSTED_FLAGS");
    CHECK(command[0] && flags);
    const SpliceHosting hosting = {.struct_size = sizeof hosting,
                                   .flags = strtoul(flags, NULL, 10),
                                   .timeout_ns = UINT64_C(60000000000),
                                   .command = command};
    return SpliceEnvironmentAddHostedDirectory(environment, &hosting, path, error);
}
