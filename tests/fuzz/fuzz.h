/* A fuzz target is one function. libFuzzer drives it, or else replay.c does. */
#ifndef SPLICE_TESTS_FUZZ_H
#define SPLICE_TESTS_FUZZ_H

#include "support.h"

/* Requests above this fail, which also bounds the work that an input can ask for. */
enum { FUZZ_LARGEST = 1 << 20 };

/* Each target defines this. `data` has no room to spare, is aligned for a plan, and may be changed.
 * All memory comes from `counter`. */
SpliceStatus fuzz_target(uint8_t *data, size_t size, Counter *counter, SpliceError *error);

/* Loads the vendors for good, so that their coverage counts and each input finds them quickly. */
void fuzz_start(void);

/* Runs the target on a copy. It must succeed or give a message, and must leak nothing. */
SpliceStatus fuzz_try(const uint8_t *data, size_t size, Counter *counter, SpliceError *error);

/* Those of this build. The list ends with NULL. */
extern const char *const FUZZ_VENDOR_DIRS[];

/* The library of one of those vendors. Returns false if there is none. */
enum { FUZZ_PATH_CAPACITY = 4096 };
bool fuzz_find_vendor(const char *file_name, char path[FUZZ_PATH_CAPACITY]);

/* An environment with all of those vendors. Destroy it even after a failure. */
SpliceStatus fuzz_environment(Counter *counter, SpliceEnvironment **environment,
                              SpliceError *error);

/* Whether an input names an option that has the demanding vendor use descriptors of the test's. */
bool fuzz_names_a_descriptor(const uint8_t *data, size_t size);

/* Runs the first entry point on buffers of its own choosing, blocking and then submitted. */
SpliceStatus fuzz_invoke(SpliceDeviceContext *device, SpliceExecutable *executable,
                         SpliceError *error);

/* Starts the vendor, loads the source on its first device, and does the same. */
SpliceStatus fuzz_execute(SpliceEnvironment *environment, const char *id,
                          const SpliceExecutableSource *source, SpliceError *error);

#endif
