#include "common/env/recipe.h"

#include "common/env/space.h"

#define MOST_TIMEOUT_MS (1ULL << 40)
#define MOST_BLOB_BYTES (4 * MIB)

typedef struct {
    recipe_t *recipe;
    const blob_t *files;
    size_t count;
    size_t setup_capacity;
    size_t check_capacity;
    argv_t *open; // the command that a "word" goes on with
} reader_t;

void recipe_write(buffer_t *blob, const char *key, const char *value) {
    buffer_append_text(blob, key);
    buffer_append_text(blob, " ");
    buffer_append(blob, value, strlen(value) + 1);
}

static status_t check_name(const char *name, err_t *err) {
    for (const char *at = name;; at++) {
        slice_t part = {at, strcspn(at, "/")};
        at += part.size;
        if (slice_is(part, "..") || *name == '/' || !*name) {
            return err_set(err, OPTFLEET_BAD_ARGUMENT, "'%.200s' is not inside the run's folder",
                           name);
        }
        if (!*at) {
            return OPTFLEET_OK;
        }
    }
}

// `value` is the id in hex, a blank and the name.
static status_t read_input(reader_t *reader, const char *value, err_t *err) {
    recipe_t *recipe = reader->recipe;
    size_t index = recipe->inputs.count + 1;
    slice_t data = index < reader->count ? reader->files[index].data : (slice_t){0};
    digest_t id = digest_of(data.data ? data : slice_of(""));
    if (index >= reader->count || !slice_starts_with(slice_of(value), digest_hex(&id).text) ||
        value[DIGEST_HEX_SIZE - 1] != ' ') {
        return err_set(err, OPTFLEET_BAD_ARGUMENT, "file %zu is not the input '%.200s'", index,
                       value);
    }
    const char *name = value + DIGEST_HEX_SIZE;
    recipe->inputs.at[recipe->inputs.count++] =
        (blob_t){id, slice_of(name), arena_copy(&recipe->arena, data)};
    recipe->bytes += data.size;
    return check_name(name, err);
}

static argv_t *begin_command(script_t *script, size_t *capacity) {
    script->at = memory_grow(script->at, capacity, script->count + 1, sizeof *script->at);
    script->at[script->count] = (argv_t){0};
    return &script->at[script->count++];
}

// Null for a key that adds to no list.
static argv_t *list_for(reader_t *reader, slice_t key) {
    recipe_t *recipe = reader->recipe;
    if (slice_is(key, "setup")) {
        return reader->open = begin_command(&recipe->setup, &reader->setup_capacity);
    }
    if (slice_is(key, "check")) {
        return reader->open = begin_command(&recipe->check, &reader->check_capacity);
    }
    const struct {
        const char *key;
        argv_t *list;
    } lists[] = {{"word", reader->open},
                 {"ldflag", &recipe->ldflags},
                 {"arg", &recipe->command},
                 {"env", &recipe->env},
                 {"output", &recipe->outputs}};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        if (slice_is(key, lists[i].key)) {
            return lists[i].list;
        }
    }
    return NULL;
}

static status_t read_entry(reader_t *reader, const char *entry, err_t *err) {
    recipe_t *recipe = reader->recipe;
    slice_t key = {entry, strcspn(entry, " ")};
    const char *value = entry + key.size + (entry[key.size] == ' ');
    argv_t *list = list_for(reader, key);
    if (list) {
        argv_add(list, "%s", value);
        return list == &recipe->outputs ? check_name(value, err) : OPTFLEET_OK;
    }
    if (slice_is(key, "input")) {
        return read_input(reader, value, err);
    }
    if (slice_is(key, "stdin")) {
        recipe->stdin_name = value;
        return check_name(value, err);
    }
    if (slice_is(key, "ignore_stdout")) {
        recipe->ignore_stdout = true;
        return OPTFLEET_OK;
    }
    if (slice_is(key, "timeout_ms")) {
        recipe->timeout_ms = strtoull(value, NULL, 10);
        return OPTFLEET_OK;
    }
    return err_set(err, OPTFLEET_BAD_ARGUMENT,
                   "this worker does not know a manifest's '%.*s'; upgrade it",
                   SLICE_ARGS(slice_head(key, 60)));
}

status_t recipe_read(const digest_t *id, const blob_t *files, size_t count, recipe_t *recipe,
                     err_t *err) {
    *recipe = (recipe_t){0};
    slice_t blob = count ? files[0].data : (slice_t){0};
    if (blob.size > 0 && blob.size <= MOST_BLOB_BYTES) {
        recipe->id = digest_of(blob);
    }
    if (!digest_is_set(id) || !digest_equal(&recipe->id, id)) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT,
                       "the first of 'files' must be the manifest, of at most %zu MiB",
                       MOST_BLOB_BYTES / MIB);
    }
    blob = arena_copy(&recipe->arena, blob);
    recipe->bytes = 2 * blob.size;
    recipe->inputs.at = arena_new(&recipe->arena, count, sizeof(blob_t));
    argv_add(&recipe->command, "./" RECIPE_PROGRAM);
    reader_t reader = {recipe, files, count};
    for (const char *at = blob.data; at < blob.data + blob.size; at += strlen(at) + 1) {
        TRY(read_entry(&reader, at, err));
    }
    return recipe->timeout_ms > 0 && recipe->timeout_ms <= MOST_TIMEOUT_MS
               ? OPTFLEET_OK
               : err_set(err, OPTFLEET_BAD_ARGUMENT, "a manifest needs a timeout_ms of 1 to 2^40");
}

static void release_script(script_t *script) {
    for (size_t i = 0; i < script->count; i++) {
        argv_release(&script->at[i]);
    }
    free(script->at);
}

void recipe_release(recipe_t *recipe) {
    argv_t *lists[] = {&recipe->ldflags, &recipe->command, &recipe->outputs, &recipe->env};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        argv_release(lists[i]);
    }
    release_script(&recipe->setup);
    release_script(&recipe->check);
    arena_release(&recipe->arena);
    *recipe = (recipe_t){0};
}

status_t order_check(const order_t *order, err_t *err) {
    if (order->mode == MODE_NONE) {
        return OPTFLEET_OK;
    }
    if (order->mode >= MODE_UNKNOWN || order->sanitizer >= SANITIZER_UNKNOWN) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT,
                       "a run's mode is build, check or run, and its sanitizer address, memory or "
                       "thread");
    }
    if (!digest_is_set(&order->manifest) || !digest_is_set(&order->origin)) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT, "a run needs a 'manifest' and an 'origin'");
    }
    if (order->codegen_level >= CODEGEN_LEVELS || order->runs > WIRE_MAX_RUNS ||
        order->warmups > WIRE_MAX_RUNS) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT,
                       "codegen_level is 0 to 3, and there are at most %d runs and warm-ups",
                       WIRE_MAX_RUNS);
    }
    return OPTFLEET_OK;
}
