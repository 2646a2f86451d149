#include "broker/core/item.h"

#include "common/env/pipeline.h"
#include "common/env/recipe.h"

static status_t check_sources(const item_t *item, err_t *err) {
    size_t bytes = 0;
    for (size_t i = 0; i < item->sources.count; i++) {
        if (!digest_is_set(&item->sources.at[i].id)) {
            return err_set(err, OPTFLEET_BAD_ARGUMENT, "each source needs an 'id'");
        }
        bytes += item->sources.at[i].data.size;
    }
    for (size_t i = 0; i < item->run.files.count; i++) {
        bytes += item->run.files.at[i].data.size;
    }
    if (bytes > WIRE_MAX_PAYLOAD_BYTES) {
        return err_set(err, OPTFLEET_OVERLOADED, "a program's sources are limited to %zu MiB",
                       WIRE_MAX_PAYLOAD_BYTES / MIB);
    }
    return OPTFLEET_OK;
}

static status_t check_path(const item_t *item, err_t *err) {
    if (item->path.count == 0 && !digest_is_set(&item->origin)) {
        return OPTFLEET_OK;
    }
    if (item->path.count > WIRE_MAX_PATH) {
        return err_set(err, OPTFLEET_OVERLOADED, "a path is limited to %d hops, and has %zu",
                       WIRE_MAX_PATH, item->path.count);
    }
    const digest_t *last =
        item->path.count ? &item->path.at[item->path.count - 1].state : &item->origin;
    return digest_is_set(&item->origin) && digest_equal(last, &item->state)
               ? OPTFLEET_OK
               : err_set(err, OPTFLEET_BAD_ARGUMENT, "'path' must lead from 'origin' to 'state'");
}

static status_t check_spaces(const item_t *item, err_t *err) {
    for (size_t i = 0; i < item->observe.count; i++) {
        TRY(query_parse_wire(item->observe.at[i], &(query_t){0}, err));
    }
    return OPTFLEET_OK;
}

status_t item_check(const item_t *item, err_t *err) {
    TRY(check_sources(item, err));
    if (item->op == OP_LOAD) {
        bool only_sources = item->actions.count + item->observe.count + item->path.count == 0;
        return item->sources.count > 0 && only_sources
                   ? OPTFLEET_OK
                   : err_set(err, OPTFLEET_BAD_ARGUMENT,
                             "a load takes 'sources', and no 'actions', 'observe' or 'path'");
    }
    if (item->op != OP_STEP) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT,
                       "this broker knows only the ops 'step' and 'load'; upgrade it");
    }
    if (!digest_is_set(&item->state)) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT, "a step needs a 'state'");
    }
    TRY(check_path(item, err));
    TRY(order_check(&item->run, err));
    return check_spaces(item, err);
}

status_t item_check_content(const item_t *item, size_t first_action, err_t *err) {
    for (size_t i = first_action; i < item->actions.count; i++) {
        TRY(pipeline_check(item->actions.at[i], err));
    }
    for (size_t i = 0; i < item->sources.count; i++) {
        const blob_t *source = &item->sources.at[i];
        digest_t found = source->data.data ? digest_of(source->data) : source->id;
        if (!digest_equal(&found, &source->id)) {
            return err_set(err, OPTFLEET_BAD_ARGUMENT,
                           "the id of source '%.*s' must be the BLAKE2b-160 of its data, %s",
                           SLICE_ARGS(slice_head(source->name, 200)), digest_hex(&found).text);
        }
    }
    return OPTFLEET_OK;
}

bool item_has_sources(const item_t *item) {
    for (size_t i = 0; i < item->sources.count; i++) {
        if (!item->sources.at[i].data.data) {
            return false;
        }
    }
    return item->sources.count > 0;
}

query_t item_query(const item_t *item, size_t index) {
    query_t query;
    INVARIANT(query_parse(item->observe.at[index], &query, NULL) == OPTFLEET_OK);
    query.manifest = query.space == SPACE_TEXT ? item->run.manifest : query.manifest;
    return query;
}

bool item_is_shareable(const item_t *item) {
    for (size_t i = 0; i < item->observe.count; i++) {
        if (SPACES[item_query(item, i).space].uncacheable) {
            return false;
        }
    }
    return item->run.mode == MODE_NONE;
}

static void describe_texts(const slice_t *texts, size_t from, size_t to, buffer_t *key) {
    for (size_t i = from; i < to; i++) {
        buffer_append(key, &texts[i].size, sizeof texts[i].size);
        buffer_append(key, texts[i].data, texts[i].size);
    }
}

void item_describe(const item_t *item, const digest_t *state, size_t first_action, buffer_t *key) {
    const uint64_t head[] = {item->op,
                             item->timeout_ms,
                             item->memory_mb,
                             item->observe.count,
                             digest_is_set(&item->run.manifest),
                             item->unseen};
    buffer_append(key, head, sizeof head);
    if (item->op == OP_LOAD) {
        for (size_t i = 0; i < item->sources.count; i++) {
            buffer_append(key, &item->sources.at[i].id, sizeof(digest_t));
        }
        return;
    }
    buffer_append(key, state, sizeof *state);
    buffer_append(key, &item->run.manifest, digest_is_set(&item->run.manifest) ? DIGEST_BYTES : 0);
    describe_texts(item->observe.at, 0, item->observe.count, key);
    describe_texts(item->actions.at, first_action, item->actions.count, key);
}
