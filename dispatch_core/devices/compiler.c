/* Calls to a vendor's in-library compiler. */
#include "base/objects.h"
#include "devices/graph_check.h"

static SpliceStatus make_request(const SpliceLibrary *library, const SpliceOptions *given,
                                 const char *target, const SpliceGraphView *view,
                                 SpliceOptions *options, SpliceCompileRequest *request,
                                 SpliceError *error) {
    SPLICE_TRY(library_accept_options(library, given, options, error));
    SPLICE_TRY(graph_view_check(&library->environment->allocator, view, error));
    *request = (SpliceCompileRequest){
        .struct_size = sizeof *request,
        .host = &library->environment->host,
        .options = options,
        .target = target ? target : "",
        .graph_view = view,
    };
    return SPLICE_OK;
}

SpliceStatus SpliceDispatchSupport(SpliceLibrary *library, const SpliceOptions *options,
                                   const char *target, const SpliceGraphView *view,
                                   SpliceVerdict *const *verdicts, SpliceError *error) {
    REQUIRE(library && view, error);
    SpliceOptions settings;
    SpliceCompileRequest request;
    SPLICE_TRY(make_request(library, options, target, view, &settings, &request, error));
    if (!library->tables.compiler.Support) {
        return SPLICE_FAIL(error, SPLICE_UNSUPPORTED,
                           "%s has no compiler, and runs only precompiled models", library->id);
    }
    const uint32_t count = view->graphs[0]->operator_count;
    for (uint32_t i = 0; i < count; i++) {
        REQUIRE(verdicts && verdicts[i] && SPLICE_HAS_FIELD(SpliceVerdict, verdicts[i], reason),
                error);
        const SpliceVerdict blank = {.struct_size = sizeof blank};
        SpliceStructCopy(verdicts[i], &blank);
    }
    SpliceError said = {""};
    const SpliceStatus status =
        library->tables.compiler.Support(library->tables.original, &request, verdicts, &said);
    SPLICE_TRY(core_vendor_result(library, "Support", status, &said, error));
    for (uint32_t i = 0; i < count; i++) {
        SpliceVerdict *verdict = verdicts[i];
        verdict->reason[sizeof verdict->reason - 1] = '\0';
        const bool has_precision = SPLICE_HAS_FIELD(SpliceVerdict, verdict, precision);
        const uint32_t known =
            has_precision && verdict->precision ? SPLICE_VERDICT_REDUCED_PRECISION : 0;
        if (verdict->must_understand & ~known ||
            (has_precision && verdict->precision > SPLICE_PRECISION_BFLOAT16)) {
            verdict->supported = 0;
            (void)snprintf(verdict->reason, sizeof verdict->reason, "it needs a newer Splice");
        }
    }
    return SPLICE_OK;
}

SpliceStatus SpliceDispatchCompile(SpliceLibrary *library, const SpliceOptions *options,
                                   const char *target, const SpliceGraphView *view,
                                   SpliceWriteFunction write, void *write_context,
                                   SpliceError *error) {
    REQUIRE(library && view && write, error);
    SpliceOptions settings;
    SpliceCompileRequest request;
    SPLICE_TRY(make_request(library, options, target, view, &settings, &request, error));
    if (!library->tables.compiler.Compile) {
        return SPLICE_FAIL(error, SPLICE_UNSUPPORTED, "%s does not compile to bytecode",
                           library->id);
    }
    SpliceError said = {""};
    const SpliceStatus status = library->tables.compiler.Compile(library->tables.original, &request,
                                                                 write, write_context, &said);
    return core_vendor_result(library, "Compile", status, &said, error);
}
