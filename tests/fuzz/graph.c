/* A graph executable: decoded, judged by every compiler, and run on the vendors that load views. */
#include "fuzz.h"

static SpliceStatus judge(SpliceLibrary *library, const SpliceGraphView *view, SpliceError *error) {
    const uint32_t count = view->graphs[0]->operator_count;
    SpliceVerdict *verdicts = calloc(count + 1, sizeof *verdicts);
    SpliceVerdict **pointers = (SpliceVerdict **)calloc(count + 1, sizeof(SpliceVerdict *));
    CHECK(verdicts && pointers);
    for (uint32_t i = 0; i < count; i++) {
        verdicts[i].struct_size = sizeof *verdicts;
        pointers[i] = &verdicts[i];
    }
    const SpliceStatus status = SpliceDispatchSupport(library, NULL, NULL, view, pointers, error);
    for (uint32_t i = 0; status == SPLICE_OK && i < count; i++) {
        CHECK(verdicts[i].supported || verdicts[i].reason[0]);
    }
    free((void *)pointers);
    free(verdicts);
    return status;
}

static SpliceStatus use(SpliceEnvironment *environment, const SpliceGraphView *view,
                        SpliceError *error) {
    static const char *const compilers[] = {"reference", "cpu", "mali_opencl"};
    for (size_t i = 0; i < sizeof compilers / sizeof *compilers; i++) {
        SpliceLibrary *library;
        SPLICE_TRY(SpliceEnvironmentFindLibrary(environment, compilers[i], &library, error));
        SPLICE_TRY(judge(library, view, error));
    }
    const SpliceExecutableSource source = {
        .struct_size = sizeof source, .format = SPLICE_EXECUTABLE_GRAPH_VIEW, .graph_view = view};
    const SpliceStatus status = fuzz_execute(environment, "cpu", &source, error);
    const SpliceStatus fallback = fuzz_execute(environment, "reference", &source, error);
    return fallback || status == SPLICE_UNSUPPORTED ? fallback : status;
}

SpliceStatus fuzz_target(uint8_t *data, size_t size, Counter *counter, SpliceError *error) {
    SpliceEnvironment *environment;
    SpliceGraphView *view = NULL;
    SpliceStatus status = fuzz_environment(counter, &environment, error);
    status = status ? status : SpliceGraphViewDecode(environment, data, size, &view, error);
    status = status ? status : use(environment, view, error);
    SpliceGraphViewDestroy(view);
    SpliceEnvironmentDestroy(environment);
    return status;
}
