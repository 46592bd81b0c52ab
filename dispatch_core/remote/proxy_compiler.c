/* The compiler interface. */
#include "remote/proxy.h"

/* After success, the caller ends the call and disconnects. */
static SpliceStatus ask(const SpliceVendor *vendor, const SpliceCompileRequest *given, Op op,
                        Rpc *call, SpliceError *error) {
    SpliceCompileRequest request;
    SpliceOptions options;
    Connection *connection;
    SPLICE_TRY(core_accept(&request, sizeof request, given, 0, "SpliceCompileRequest", error));
    SPLICE_TRY(core_accept(&options, sizeof options, request.options, 0, "SpliceOptions", error));
    SPLICE_TRY(proxy_connect(vendor, &connection, error));
    rpc_begin(call, connection, op, op == OP_SUPPORT ? "Support" : "Compile");
    put_u64(&call->request, connection->library);
    put_options(&call->request, &options);
    put_string(&call->request, request.target);
    put_view(&call->request, request.graph_view);
    (void)rpc_make(call);
    return SPLICE_OK;
}

static SpliceStatus end(const SpliceVendor *vendor, Rpc *call, SpliceError *error) {
    const SpliceStatus status = rpc_end(call, error);
    proxy_disconnect(vendor, call->connection);
    return status;
}

static bool is_registered_here(const SpliceHost *host, const SpliceOperator *op) {
    return op->code == SPLICE_OP_CUSTOM && op->custom_name &&
           SPLICE_HAS_FIELD(SpliceHost, host, FindCustomOperator) &&
           host->FindCustomOperator(host->context, op->custom_name);
}

static SpliceStatus support(const SpliceVendor *vendor, const SpliceCompileRequest *request,
                            SpliceVerdict *const *verdicts, SpliceError *error) {
    Rpc call;
    SPLICE_TRY(ask(vendor, request, OP_SUPPORT, &call, error));
    const SpliceGraph *graph = request->graph_view->graphs[0];
    for (uint32_t i = 0; i < graph->operator_count && call.reply.status == SPLICE_OK; i++) {
        SpliceVerdict verdict = get_verdict(&call.reply);
        if (!verdict.supported && is_registered_here(request->host, graph->operators[i])) {
            (void)snprintf(verdict.reason, sizeof verdict.reason,
                           "it is in another process, and the custom operator is in this one");
        }
        SpliceStructCopy(verdicts[i], &verdict);
    }
    return end(vendor, &call, error);
}

static SpliceStatus compile(const SpliceVendor *vendor, const SpliceCompileRequest *request,
                            SpliceWriteFunction write, void *write_context, SpliceError *error) {
    Rpc call;
    SPLICE_TRY(ask(vendor, request, OP_COMPILE, &call, error));
    while (call.status == SPLICE_OK && get_flag(&call.reply)) {
        uint32_t size;
        const void *bytes = get_bytes(&call.reply, &size);
        if (bytes) {
            rpc_check(&call, write(write_context, bytes, size, &call.error));
        }
    }
    return end(vendor, &call, error);
}

void proxy_fill_compiler(Proxy *self) {
    self->compiler = (SpliceCompilerInterface){sizeof self->compiler, support,
                                               self->features & FEATURE_COMPILE ? compile : NULL};
    self->root.compiler = self->features & FEATURE_SUPPORT ? &self->compiler : NULL;
}
