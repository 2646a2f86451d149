#include "cli/validate/claims.h"

#include "cli/search/result.h"
#include "client/search/winner.h"
#include "common/base/table.h"
#include "common/os/file.h"

#include <math.h>
#include <strings.h>
#include <unistd.h>

#define MOST_FILE_BYTES (256 * MIB)
#define BLANKS " \t\r\n"

enum { COLUMN_BENCHMARK, COLUMN_REWARD, COLUMN_WALLTIME, COLUMN_COMMAND, COLUMN_COUNT };

static const char *const COLUMNS[COLUMN_COUNT] = {"benchmark", "reward", "walltime", "commandline"};

static bool is_frame(slice_t word) {
    static const char *const FRAME[] = {"opt", "input.bc",  "input.ll", "-S",
                                        "-o",  "output.bc", "output.ll"};
    bool found = false;
    for (size_t i = 0; i < COUNT_OF(FRAME); i++) {
        found = found || slice_is(word, FRAME[i]);
    }
    return found;
}

// A program linked from files is named "a.c+b.c", and a name may itself hold a '+'.
static void split_name(const char *name, argv_t *inputs) {
    const char *start = name;
    for (const char *at = access(name, F_OK) ? strchr(name, '+') : NULL; at;
         at = strchr(at + 1, '+')) {
        SCOPED_TEXT path = text_copy((slice_t){start, (size_t)(at - start)});
        if (at[1] != '+' && access(path, F_OK) == 0) {
            argv_add(inputs, "%s", path);
            start = at + 1;
        }
    }
    argv_add(inputs, "%s", start);
}

static void read_words(const cJSON *result, const char *key, argv_t *words) {
    const cJSON *array = cJSON_GetObjectItem(result, key);
    if (cJSON_IsArray(array) && cJSON_IsString(array->child)) {
        argv_release(words);
        for (const cJSON *at = array->child; cJSON_IsString(at); at = at->next) {
            argv_add(words, "%s", at->valuestring);
        }
    }
}

claim_t *claims_add(claims_t *claims, const char *benchmark, const char *actions) {
    claims->at = memory_grow(claims->at, &claims->capacity, claims->count + 1, sizeof(claim_t));
    claim_t *claim = &claims->at[claims->count++];
    *claim = (claim_t){text_copy(slice_of(benchmark)), .reward = NAN};
    split_name(benchmark, &claim->inputs);
    for (const char *at = actions + strspn(actions, BLANKS); *at; at += strspn(at, BLANKS)) {
        slice_t word = {at, strcspn(at, BLANKS)};
        if (!is_frame(word)) {
            argv_add(&claim->actions, "%.*s", SLICE_ARGS(word));
        }
        at += word.size;
    }
    return claim;
}

bool claims_is_file(const char *operand) {
    const char *suffix = strrchr(operand, '.');
    return strcmp(operand, "-") == 0 ||
           (suffix && (strcasecmp(suffix, ".csv") == 0 || strcasecmp(suffix, ".jsonl") == 0));
}

// Returns where the next row starts, or null if a quote is left open.
static const char *read_row(const char *at, argv_t *fields) {
    SCOPED_BUFFER field = {0};
    bool quoted = false;
    for (bool ended = false; !ended; at += *at != '\0') {
        ended = !*at || (!quoted && (*at == '\n' || *at == '\r'));
        if (ended || (!quoted && *at == ',')) {
            argv_add(fields, "%.*s", SLICE_ARGS(buffer_slice(&field)));
            field.size = 0;
        } else if (*at == '"' && !(quoted && at[1] == '"')) {
            quoted = !quoted;
        } else {
            at += *at == '"';
            buffer_append(&field, at, 1);
        }
    }
    return quoted ? NULL : at;
}

// Returns false, and leaves `order` as it is, unless the row names all the columns.
static bool read_header(const argv_t *fields, size_t order[COLUMN_COUNT]) {
    size_t found[COLUMN_COUNT];
    for (size_t column = 0; column < COLUMN_COUNT; column++) {
        size_t i = 0;
        while (i < fields->count && strcasecmp(fields->words[i], COLUMNS[column]) != 0) {
            i++;
        }
        if (i == fields->count) {
            return false;
        }
        found[column] = i;
    }
    memcpy(order, found, sizeof found);
    return true;
}

// Returns what is wrong with the row, or null.
static const char *add_row(claims_t *claims, const argv_t *fields, size_t order[COLUMN_COUNT]) {
    bool blank = true;
    for (size_t i = 0; i < fields->count; i++) {
        blank = blank && fields->words[i][strspn(fields->words[i], BLANKS)] == '\0';
    }
    if (blank || read_header(fields, order)) {
        return NULL;
    }
    if (fields->count != COLUMN_COUNT) {
        return "does not have the four fields benchmark,reward,walltime,commandline";
    }
    for (size_t column = 0; column < COLUMN_COUNT; column++) {
        if (order[column] >= COLUMN_COUNT) {
            return "has fewer fields than the header";
        }
    }
    const char *text = fields->words[order[COLUMN_REWARD]];
    char *end = NULL;
    double reward = strtod(text, &end);
    if (end[strspn(end, BLANKS)] != '\0' || !isfinite(reward)) {
        return "has a reward that is not a number";
    }
    claims_add(claims, fields->words[order[COLUMN_BENCHMARK]], fields->words[order[COLUMN_COMMAND]])
        ->reward = end == text ? NAN : reward;
    return NULL;
}

static status_t read_csv(claims_t *claims, const char *at, const char *path, err_t *err) {
    size_t order[COLUMN_COUNT] = {COLUMN_BENCHMARK, COLUMN_REWARD, COLUMN_WALLTIME, COLUMN_COMMAND};
    for (size_t number = 1; *at; number++) {
        SCOPED_ARGV fields = {0};
        at = read_row(at, &fields);
        const char *fault = at ? add_row(claims, &fields, order) : "leaves a quote open";
        if (fault) {
            return err_set(err, OPTFLEET_BAD_ARGUMENT, "row %zu of %s %s", number, path, fault);
        }
        at += at[-1] == '\r' && *at == '\n';
    }
    return OPTFLEET_OK;
}

static void release_claim(claim_t *claim) {
    free(claim->benchmark);
    free(claim->state_id);
    free(claim->program_id);
    argv_release(&claim->inputs);
    argv_release(&claim->cflags);
    argv_release(&claim->actions);
}

// After a program has changed, a resumed search adds a line for it. The earlier lines then speak
// of a program that is gone.
static void drop_outdated(claims_t *claims, size_t first) {
    table_t *latest = table_new(TABLE_UNLIMITED, free);
    for (const claim_t *claim = claims->at + first; claim < claims->at + claims->count; claim++) {
        if (*claim->program_id) {
            table_put(latest, slice_of(claim->benchmark), text_copy(slice_of(claim->program_id)),
                      0);
        } else {
            table_remove(latest, slice_of(claim->benchmark));
        }
    }
    size_t kept = first;
    for (size_t i = first; i < claims->count; i++) {
        const char *program_id = table_get(latest, slice_of(claims->at[i].benchmark));
        if (program_id && strcmp(program_id, claims->at[i].program_id) != 0) {
            release_claim(&claims->at[i]);
        } else {
            claims->at[kept++] = claims->at[i];
        }
    }
    claims->count = kept;
    table_destroy(&latest);
}

static status_t read_lines(claims_t *claims, const char *at, const char *path, err_t *err) {
    size_t first = claims->count;
    for (size_t number = 1; *at; number++, at += strspn(at, BLANKS)) {
        cJSON *result = cJSON_ParseWithOpts(at, &at, false);
        bool whole = result_is_whole(result) && result_text(result, "state_id");
        if (whole) {
            SCOPED_BUFFER actions = {0};
            result_write_actions(result, &actions);
            claim_t *claim = claims_add(claims, result_text(result, "benchmark"), actions.data);
            claim->state_id = text_copy(slice_of(result_text(result, "state_id")));
            claim->program_id = text_copy(slice_of(result_text(result, "program_id")));
            claim->unrunnable =
                slice_starts_with(slice_of(result_text(result, "not_run")), WINNER_NO_REFERENCE);
            read_words(result, "inputs", &claim->inputs);
            read_words(result, "cflags", &claim->cflags);
        }
        cJSON_Delete(result);
        if (!whole) {
            return err_set(err, OPTFLEET_BAD_ARGUMENT,
                           "line %zu of %s is not a result of 'optfleet search'", number, path);
        }
    }
    drop_outdated(claims, first);
    return OPTFLEET_OK;
}

status_t claims_read(claims_t *claims, const char *path, err_t *err) {
    SCOPED_BUFFER text = {0};
    status_t status =
        file_read(strcmp(path, "-") ? path : "/dev/stdin", MOST_FILE_BYTES, &text, err);
    const char *at = buffer_slice(&text).data;
    if (status == OPTFLEET_OK && strlen(at) != text.size) {
        status = err_set(err, OPTFLEET_BAD_ARGUMENT, "%s is not text; save it as UTF-8", path);
    }
    if (status == OPTFLEET_OK) {
        at = slice_skip_bom(slice_of(at)).data;
        status = at[strspn(at, BLANKS)] == '{' ? read_lines(claims, at, path, err)
                                               : read_csv(claims, at, path, err);
    }
    return status;
}

void claims_release(claims_t *claims) {
    for (size_t i = 0; i < claims->count; i++) {
        release_claim(&claims->at[i]);
    }
    free(claims->at);
}
