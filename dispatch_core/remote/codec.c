/* An initialiser list does not order its calls, so each field is read by a statement of its own. */
#include "remote/codec.h"

#include "remote/protocol.h"

void put_options(Writer *writer, const SpliceOptions *options) {
    put_u32(writer, options->threads);
    put_u64(writer, options->flags);
    put_u32(writer, options->count);
    for (uint32_t i = 0; i < options->count; i++) {
        put_string(writer, options->keys[i]);
        put_string(writer, options->values[i]);
    }
}

SpliceOptions get_options(Reader *reader) {
    SpliceOptions options = {.struct_size = sizeof options};
    options.threads = get_u32(reader);
    options.flags = get_u64(reader);
    const char **strings = (const char **)get_room(reader, &options.count, 2 * sizeof(char *));
    for (uint32_t i = 0; i < options.count; i++) {
        strings[i] = get_string(reader);
        strings[options.count + i] = get_string(reader);
    }
    options.keys = strings;
    options.values = strings ? strings + options.count : NULL;
    return options;
}

void put_verdict(Writer *writer, const SpliceVerdict *verdict) {
    put_u32(writer, verdict->must_understand);
    put_u32(writer, verdict->precision);
    put_u32(writer, verdict->supported);
    put_u32(writer, verdict->exact);
    put_u64(writer, verdict->estimated_ns);
    put_string(writer, verdict->reason);
}

SpliceVerdict get_verdict(Reader *reader) {
    SpliceVerdict verdict = {.struct_size = sizeof verdict};
    verdict.must_understand = get_u32(reader);
    verdict.precision = get_u32(reader);
    verdict.supported = get_u32(reader);
    verdict.exact = get_u32(reader);
    verdict.estimated_ns = get_u64(reader);
    (void)snprintf(verdict.reason, sizeof verdict.reason, "%s", get_string(reader));
    return verdict;
}

void put_capabilities(Writer *writer, const SpliceCapabilities *capabilities) {
    put_u64(writer, capabilities->flags);
    put_string(writer, capabilities->name);
    put_string(writer, capabilities->target);
    put_array(writer, capabilities->buffer_kinds, capabilities->buffer_kind_count, 4);
    put_u32(writer, capabilities->device_class);
    put_u64(writer, capabilities->memory_budget);
    put_u64(writer, capabilities->launch_ns);
    put_u64(writer, capabilities->copy_bytes_per_second);
}

SpliceCapabilities get_capabilities(Reader *reader) {
    SpliceCapabilities capabilities = {.struct_size = sizeof capabilities};
    capabilities.flags = get_u64(reader);
    capabilities.name = get_string_copy(reader);
    capabilities.target = get_string_copy(reader);
    capabilities.buffer_kinds = get_array(reader, &capabilities.buffer_kind_count, 4);
    capabilities.device_class = get_u32(reader);
    capabilities.memory_budget = get_u64(reader);
    capabilities.launch_ns = get_u64(reader);
    capabilities.copy_bytes_per_second = get_u64(reader);
    return capabilities;
}

void put_entry_point(Writer *writer, const SpliceEntryPoint *entry) {
    put_string(writer, entry->name);
    put_u32(writer, entry->input_count);
    put_u32(writer, entry->output_count);
    put_u32(writer, entry->state_count);
    put_u32(writer, entry->scratch_count);
    put_u64(writer, entry->executable_bytes);
    put_u64(writer, entry->context_bytes);
}

SpliceEntryPoint get_entry_point(Reader *reader) {
    SpliceEntryPoint entry = {.struct_size = sizeof entry};
    entry.name = get_string_copy(reader);
    entry.input_count = get_below(reader, MAX_PORTS);
    entry.output_count = get_below(reader, MAX_PORTS);
    entry.state_count = get_below(reader, MAX_PORTS);
    entry.scratch_count = get_below(reader, MAX_PORTS);
    entry.executable_bytes = get_u64(reader);
    entry.context_bytes = get_u64(reader);
    return entry;
}

void put_requirements(Writer *writer, const SpliceRequirements *requirements) {
    put_u32(writer, requirements->layout);
    put_u32(writer, requirements->kind_count);
    for (uint32_t i = 0; i < requirements->kind_count; i++) {
        put_u32(writer, requirements->kinds[i]);
    }
    put_u64(writer, requirements->size);
    put_u64(writer, requirements->alignment);
    put_u64(writer, requirements->flags);
    put_u64(writer, requirements->opaque_tag);
    for (int axis = 0; axis < SPLICE_MAX_RANK; axis++) {
        put_u64(writer, requirements->strides[axis]);
    }
}

SpliceRequirements get_requirements(Reader *reader) {
    SpliceRequirements requirements = {.struct_size = sizeof requirements};
    requirements.layout = get_u32(reader);
    requirements.kind_count = get_below(reader, SPLICE_MAX_BUFFER_KINDS + 1);
    for (uint32_t i = 0; i < requirements.kind_count; i++) {
        requirements.kinds[i] = get_u32(reader);
    }
    requirements.size = get_u64(reader);
    requirements.alignment = get_u64(reader);
    requirements.flags = get_u64(reader);
    requirements.opaque_tag = get_u64(reader);
    for (int axis = 0; axis < SPLICE_MAX_RANK; axis++) {
        requirements.strides[axis] = get_u64(reader);
    }
    return requirements;
}

void put_buffer_info(Writer *writer, const SpliceBufferInfo *info) {
    put_u32(writer, info->kind);
    put_u32(writer, info->access);
    put_u64(writer, info->handle);
    put_u64(writer, info->offset);
    put_u64(writer, info->size);
    put_u64(writer, info->flags);
}

SpliceBufferInfo get_buffer_info(Reader *reader) {
    SpliceBufferInfo info = {.struct_size = sizeof info};
    info.kind = get_u32(reader);
    info.access = get_u32(reader);
    info.handle = get_u64(reader);
    info.offset = get_u64(reader);
    info.size = get_u64(reader);
    info.flags = get_u64(reader);
    (void)reader_expect(reader, info.offset <= INT64_MAX && info.size <= INT64_MAX - info.offset);
    return info;
}

void put_invoke_options(Writer *writer, const SpliceInvokeOptions *options, uint64_t now_ns) {
    put_u64(writer, (uint64_t)options->priority);
    put_u32(writer, options->deadline_ns != 0);
    put_u64(writer, options->deadline_ns > now_ns ? options->deadline_ns - now_ns : 0);
}

SpliceInvokeOptions get_invoke_options(Reader *reader, uint64_t now_ns) {
    SpliceInvokeOptions options = {.struct_size = sizeof options};
    options.priority = (int64_t)get_u64(reader);
    const bool has_deadline = get_flag(reader);
    const uint64_t left = get_u64(reader);
    if (has_deadline && left < UINT64_MAX - now_ns) {
        options.deadline_ns = left ? now_ns + left : 1;
    }
    return options;
}

void put_metric(Writer *writer, const SpliceMetric *metric) {
    uint64_t bits;
    memcpy(&bits, &metric->value, sizeof bits);
    put_u32(writer, metric->flags);
    put_string(writer, metric->name);
    put_string(writer, metric->unit);
    put_u64(writer, bits);
}

SpliceMetric get_metric(Reader *reader) {
    SpliceMetric metric = {.struct_size = sizeof metric};
    metric.flags = get_u32(reader);
    metric.name = get_string(reader);
    metric.unit = get_string(reader);
    const uint64_t bits = get_u64(reader);
    memcpy(&metric.value, &bits, sizeof bits);
    return metric;
}

void put_span(Writer *writer, const SpliceSpan *span) {
    put_array(writer, span->operators, span->operator_count, 4);
    put_string(writer, span->kernel);
    put_u64(writer, span->begin_ns);
    put_u64(writer, span->end_ns);
}

SpliceSpan get_span(Reader *reader) {
    SpliceSpan span = {.struct_size = sizeof span};
    span.operators = get_array(reader, &span.operator_count, 4);
    span.kernel = get_string(reader);
    span.begin_ns = get_u64(reader);
    span.end_ns = get_u64(reader);
    return span;
}
