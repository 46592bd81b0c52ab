/* The compiler interface. */
#include "validation/layer.h"

typedef struct Request {
    SpliceCompileRequest given;
    Services services;
} Request;

static bool accept(Call *call, Request *self, const SpliceCompileRequest *request) {
    if (!host_sized(call, request, "SpliceCompileRequest")) {
        return false;
    }
    self->given = (SpliceCompileRequest){.struct_size = sizeof self->given};
    SpliceStructCopy(&self->given, request);
    const SpliceHost *host = self->given.host;
    self->given.host = &self->services.given;
    return services_open(call, &self->services, host) &&
           host_sized(call, self->given.options, "SpliceOptions") &&
           host_view(call, self->given.graph_view);
}

static bool check_precision(Call *call, const SpliceVerdict *verdict, uint32_t index,
                            const SpliceOptions *options) {
    if (!verdict->supported || !SPLICE_HAS_FIELD(SpliceVerdict, verdict, precision)) {
        return true;
    }
    const bool is_marked = verdict->must_understand & SPLICE_VERDICT_REDUCED_PRECISION;
    return vendor_keeps(call, !verdict->precision || is_marked || options->count, "5.9",
                        "operator %" PRIu32 " has a reduced precision that no option asked for, "
                        "and lacks SPLICE_VERDICT_REDUCED_PRECISION",
                        index) &&
           vendor_keeps(call, verdict->precision || !is_marked, "5.9",
                        "it does not say which reduced precision operator %" PRIu32 " has",
                        index) &&
           vendor_keeps(call, !verdict->precision || !verdict->exact, "5.6",
                        "operator %" PRIu32 " has a reduced precision, and is called exact", index);
}

static void ask(Call *call, const Request *request, SpliceVerdict *const *verdicts, Fenced *answers,
                SpliceVerdict **pointers) {
    const VendorTables *inner = &call->layer->inner;
    const uint32_t count = request->given.graph_view->graphs[0]->operator_count;
    for (uint32_t i = 0; i < count; i++) {
        if (!host_sized(call, verdicts[i], "SpliceVerdict")) {
            return;
        }
        fence_open(&answers[i], verdicts[i]);
        pointers[i] = &answers[i].verdict;
    }
    bool good = call_returned(
        call, inner->compiler.Support(inner->original, &request->given, pointers, &call->said));
    services_close(call, &request->services, "4.3");
    for (uint32_t i = 0; good && i < count; i++) {
        const SpliceVerdict *verdict = pointers[i];
        good = fence_close(call, &answers[i], verdicts[i], "SpliceVerdict") &&
               vendor_keeps(call,
                            verdict->supported || verdict->reason[0] ||
                                !SPLICE_HAS_FIELD(SpliceVerdict, verdict, reason),
                            "5.5", "it declined operator %" PRIu32 " and gave no reason", i) &&
               vendor_keeps(call, memchr(verdict->reason, 0, sizeof verdict->reason), "5.5",
                            "its reason for operator %" PRIu32 " does not end in a zero byte", i) &&
               check_precision(call, verdict, i, request->given.options);
    }
}

static SpliceStatus support(const SpliceVendor *vendor, const SpliceCompileRequest *request,
                            SpliceVerdict *const *verdicts, SpliceError *error) {
    Call call;
    Request own;
    call_begin(&call, layer_of(vendor), "Support", error);
    if (accept(&call, &own, request)) {
        const size_t count = own.given.graph_view->graphs[0]->operator_count;
        Fenced *answers = layer_allocate(&call, 1 + count * (sizeof *answers + sizeof(void *)));
        if (answers) {
            ask(&call, &own, verdicts, answers, (SpliceVerdict **)(answers + count));
        }
        layer_free(answers);
    }
    return call_end(&call);
}

typedef struct Writer {
    SpliceWriteFunction write;
    void *context;
    SpliceStatus failure;
} Writer;

static SpliceStatus pass_on(void *context, const void *bytes, uint64_t size, SpliceError *error) {
    Writer *self = context;
    const SpliceStatus status = self->write(self->context, bytes, size, error);
    self->failure = self->failure ? self->failure : status;
    return status;
}

static SpliceStatus compile(const SpliceVendor *vendor, const SpliceCompileRequest *request,
                            SpliceWriteFunction write, void *write_context, SpliceError *error) {
    const VendorTables *inner = &layer_of(vendor)->inner;
    Call call;
    Request own;
    call_begin(&call, layer_of(vendor), "Compile", error);
    if (accept(&call, &own, request)) {
        Writer writer = {write, write_context, SPLICE_OK};
        const SpliceStatus status =
            inner->compiler.Compile(inner->original, &own.given, pass_on, &writer, &call.said);
        (void)call_returned(&call, status);
        (void)vendor_keeps(&call, !writer.failure || status == writer.failure, "4.1",
                           "writing failed with '%s', and it returned '%s'",
                           SpliceStatusName(writer.failure), SpliceStatusName(status));
        services_close(&call, &own.services, "4.3");
    }
    return call_end(&call);
}

void compiler_install(const VendorTables *inner, VendorTables *outer) {
    outer->compiler.Support = support;
    outer->compiler.Compile = inner->compiler.Compile ? compile : NULL;
}
