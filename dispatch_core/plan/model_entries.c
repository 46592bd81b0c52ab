/* A model's entries: choosing one by its signature and shapes, and running it. */
#include "plan/fields.h"
#include "plan/model.h"
#include "plan/sharing.h"

SplicePlanSource model_source(const SpliceModel *model, uint32_t entry) {
    SplicePlanSource source = {.struct_size = sizeof source,
                               .vendors = model->instances,
                               .vendor_count = model->vendor_count};
    source.data = SpliceImageGetPlan(&model->image, entry, &source.size);
    return source;
}

uint32_t SpliceModelGetEntryCount(const SpliceModel *model) {
    return model ? model->entry_count : 0;
}

/* Whether the plan has an input of this name and shape. */
static bool has_input(FlatTable root, const SpliceInputShape *wanted) {
    const FlatVector tensors = flat_vector(root, PLAN_TENSORS, 4);
    const FlatVector inputs = flat_vector(root, PLAN_INPUTS, sizeof(int32_t));
    const uint32_t index = plan_find_port(root, PORT_INPUT, wanted->name);
    if (index >= inputs.count || ((const uint32_t *)inputs.items)[index] >= tensors.count) {
        return false;
    }
    const FlatTable tensor =
        flat_item(root.reader, tensors, ((const uint32_t *)inputs.items)[index]);
    const FlatVector dims = flat_vector(tensor, TENSOR_DIMS, sizeof(int32_t));
    return dims.count == wanted->rank &&
           (!dims.count || memcmp(dims.items, wanted->dims, dims.count * sizeof(int32_t)) == 0);
}

/* This cannot fail: each plan was already opened once, to find its vendors. */
static FlatTable root_of(const SpliceModel *model, uint32_t entry, FlatReader *reader) {
    const SplicePlanSource source = model_source(model, entry);
    FlatTable root = {.reader = reader};
    *reader = (FlatReader){.damaged = true};
    (void)plan_open(reader, &source, &root, NULL);
    return root;
}

const char *SpliceModelGetSignature(const SpliceModel *model, uint32_t entry) {
    FlatReader reader;
    return entry < SpliceModelGetEntryCount(model)
               ? flat_string(root_of(model, entry, &reader), PLAN_SIGNATURE, "")
               : NULL;
}

SpliceStatus SpliceModelFindEntry(const SpliceModel *model, const char *signature,
                                  const SpliceInputShape *shapes, uint32_t shape_count,
                                  uint32_t *entry, SpliceError *error) {
    REQUIRE(model && entry && (shapes || !shape_count), error);
    for (uint32_t i = 0; i < shape_count; i++) {
        REQUIRE(shapes[i].name && (shapes[i].dims || !shapes[i].rank), error);
    }
    signature = signature ? signature : SpliceModelGetSignature(model, 0);
    uint32_t namesakes = 0;
    for (uint32_t index = 0; index < model->entry_count; index++) {
        FlatReader reader;
        const FlatTable root = root_of(model, index, &reader);
        bool fits = strcmp(flat_string(root, PLAN_SIGNATURE, ""), signature) == 0;
        namesakes += fits;
        for (uint32_t i = 0; fits && i < shape_count; i++) {
            fits = has_input(root, &shapes[i]);
        }
        if (fits) {
            *entry = index;
            return SPLICE_OK;
        }
    }
    return SPLICE_FAIL(error, SPLICE_NOT_FOUND,
                       namesakes ? "the signature '%s' was not compiled with inputs of these names "
                                   "and shapes; `splice inspect` lists the file's entries"
                                 : "the file has no signature '%s'; `splice inspect` lists its "
                                   "entries",
                       signature);
}

SpliceStatus SpliceModelSelectEntry(SpliceModel *model, uint32_t entry, SpliceError *error) {
    REQUIRE(model, error);
    if (entry >= model->entry_count) {
        return SPLICE_FAIL(error, SPLICE_NOT_FOUND,
                           "there is no entry %" PRIu32 "; the file has %" PRIu32 ", from 0", entry,
                           model->entry_count);
    }
    model->selected = entry;
    return SPLICE_OK;
}

static SpliceStatus find_port(const SpliceModel *model, PortKind kind, const char *name,
                              uint32_t *index, SpliceError *error) {
    REQUIRE(model && name && index, error);
    FlatReader reader;
    const uint32_t found = plan_find_port(root_of(model, model->selected, &reader), kind, name);
    if (found == UINT32_MAX) {
        return SPLICE_FAIL(error, SPLICE_NOT_FOUND, "there is no %s '%s'",
                           kind == PORT_INPUT ? "input" : "output", name);
    }
    *index = found;
    return SPLICE_OK;
}

SpliceStatus SpliceModelFindInput(const SpliceModel *model, const char *name, uint32_t *index,
                                  SpliceError *error) {
    return find_port(model, PORT_INPUT, name, index, error);
}

SpliceStatus SpliceModelFindOutput(const SpliceModel *model, const char *name, uint32_t *index,
                                   SpliceError *error) {
    return find_port(model, PORT_OUTPUT, name, index, error);
}

/* Of the entries whose last run came after run number `run`, the one that ran first. Or NULL. */
static const ModelEntry *first_after(const SpliceModel *model, uint64_t run) {
    const ModelEntry *first = NULL;
    for (uint32_t i = 0; run != model->run_count && i < model->entry_count; i++) {
        const ModelEntry *each = &model->entries[i];
        if (each->last_run > run && (!first || each->last_run < first->last_run)) {
            first = each;
        }
    }
    return first;
}

static SpliceStatus check_loaded(const SpliceModel *model, SpliceError *error) {
    REQUIRE(model, error);
    return SpliceModelGetSession(model)
               ? SPLICE_OK
               : SPLICE_FAIL(error, SPLICE_WRONG_STATE, "the model is not loaded");
}

SpliceStatus SpliceModelRun(SpliceModel *model, SpliceError *error) {
    SPLICE_TRY(check_loaded(model, error));
    ModelEntry *entry = &model->entries[model->selected];
    /* It takes the state of each entry that has run since it did, oldest first. */
    for (const ModelEntry *other = entry; (other = first_after(model, other->last_run));) {
        SPLICE_TRY(SpliceSessionCopyState(entry->session, other->session, error));
    }
    entry->last_run = ++model->run_count;
    return SpliceSessionRun(entry->session, error);
}

SpliceStatus SpliceModelReset(SpliceModel *model, SpliceError *error) {
    SPLICE_TRY(check_loaded(model, error));
    model->run_count = 0;
    for (uint32_t i = 0; i < model->entry_count; i++) {
        model->entries[i].last_run = 0;
    }
    for (uint32_t i = 0; i < model->entry_count; i++) {
        SPLICE_TRY(SpliceSessionReset(model->entries[i].session, error));
    }
    for (const ModelCache *cache = model->caches; cache; cache = cache->next) {
        SPLICE_TRY(sharing_clear(cache->buffer, error));
    }
    return SPLICE_OK;
}

SpliceSession *SpliceModelGetSession(const SpliceModel *model) {
    return model ? model->entries[model->selected].session : NULL;
}
