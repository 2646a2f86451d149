#include "cli/search/ledger.h"

#include "cli/search/report.h"
#include "cli/search/resume.h"
#include "common/os/diag.h"
#include "common/os/file.h"

#include <unistd.h>

static bool is_interrupted(const cJSON *result) {
    return cJSON_IsTrue(cJSON_GetObjectItem(result, "interrupted"));
}

// Without --resume, a program that is named twice has two results.
static void keep(ledger_t *ledger, cJSON *result) {
    slice_t benchmark = slice_of(result_text(result, "benchmark"));
    cJSON *before = table_get(ledger->latest, benchmark);
    if (before && ledger->resume) {
        cJSON_AddItemToArray(ledger->outdated, cJSON_DetachItemViaPointer(ledger->results, before));
    }
    cJSON_AddItemToArray(ledger->results, result);
    table_put(ledger->latest, benchmark, result, 0);
}

static status_t keep_line(ledger_t *ledger, slice_t line, size_t number, err_t *err) {
    cJSON *result = cJSON_ParseWithLength(line.data, line.size);
    if (result_is_whole(result) &&
        strcmp(result_text(result, "objective"), ledger->objective) == 0) {
        digest_t key = resume_key(result);
        table_put(ledger->earlier, TABLE_KEY(key), result, 0);
        keep(ledger, result);
        ledger->has_resumed = true;
        return OPTFLEET_OK;
    }
    cJSON_Delete(result);
    return err_set(err, OPTFLEET_BAD_ARGUMENT,
                   "line %zu of %s is not a search result for %s; name another file", number,
                   ledger->results_path, ledger->objective);
}

static status_t keep_lines(ledger_t *ledger, slice_t text, err_t *err) {
    if (text.size > 0 && !ledger->resume) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT, "%s is not empty; add --resume, or remove it",
                       ledger->results_path);
    }
    size_t number = 1;
    const char *at = text.data;
    for (const char *end = NULL; (end = strchr(at, '\n')); at = end + 1, number++) {
        if (at + strspn(at, " \t\r") < end) {
            TRY(keep_line(ledger, (slice_t){at, (size_t)(end - at)}, number, err));
        }
    }
    if (!*at) {
        return OPTFLEET_OK;
    }
    // A last line without its end was saved by an editor, or cut short by a crash.
    if (keep_line(ledger, slice_of(at), number, err) == OPTFLEET_OK) {
        return file_append(ledger->results_fd, ledger->results_path, slice_of("\n"), err);
    }
    slice_t lead = slice_head(slice_of("{\"benchmark\":"), strlen(at));
    bool cut_short = memcmp(at, lead.data, lead.size) == 0 && !text_ends_with(at, "}");
    return cut_short && truncate(ledger->results_path, at - text.data) == 0 ? OPTFLEET_OK
                                                                            : err->status;
}

static status_t read_results(ledger_t *ledger, err_t *err) {
    TRY(file_open_end(ledger->results_path, &ledger->results_fd, err));
    if (file_is_stream(ledger->results_path)) {
        return OPTFLEET_OK;
    }
    buffer_t text = {0};
    status_t status = file_read(ledger->results_path, 4096 * MIB, &text, err);
    if (status == OPTFLEET_OK) {
        status = keep_lines(ledger, buffer_slice(&text), err);
    }
    buffer_release(&text);
    return status;
}

// As a new string: `path` itself if that loses nothing, or else a free name beside it.
static char *place_unfinished(const ledger_t *ledger, const char *path) {
    if (!file_has_content(path) || (ledger->has_resumed && ledger->added > 0)) {
        return text_copy(slice_of(path));
    }
    const char *suffix = strrchr(basename(path), '.');
    suffix = suffix ? suffix : "";
    char *stem = text_format("%.*s.partial", (int)(strlen(path) - strlen(suffix)), path);
    char *beside = file_unused_name(stem, suffix);
    free(stem);
    return beside;
}

static status_t write_csv(const ledger_t *ledger, const char *path, err_t *err) {
    buffer_t text = {0};
    buffer_append_text(&text, RESULT_CSV_HEADER);
    for (const cJSON *at = ledger->results->child; at; at = at->next) {
        if (!is_interrupted(at)) {
            result_write_csv(at, &text);
        }
    }
    status_t status = file_is_stream(path)
                          ? file_append(ledger->rows_fd, path, buffer_slice(&text), err)
                          : file_write(path, buffer_slice(&text), err);
    buffer_release(&text);
    return status;
}

status_t ledger_open(ledger_t *ledger, err_t *err) {
    ledger->results = cJSON_CreateArray();
    ledger->outdated = cJSON_CreateArray();
    ledger->failures = cJSON_CreateArray();
    ledger->latest = table_new(TABLE_UNLIMITED, NULL);
    ledger->earlier = table_new(TABLE_UNLIMITED, NULL);
    ledger->results_fd = ledger->rows_fd = -1;
    if (ledger->resume && !ledger->results_path) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT,
                       "--resume needs the --results of the earlier run");
    }
    TRY(ledger->report_path ? file_check_writable(ledger->report_path, err) : OPTFLEET_OK);
    TRY(ledger->csv_path ? file_check_writable(ledger->csv_path, err) : OPTFLEET_OK);
    TRY(ledger->results_path ? read_results(ledger, err) : OPTFLEET_OK);
    if (!ledger->csv_path || !file_is_stream(ledger->csv_path)) {
        return OPTFLEET_OK;
    }
    ledger->rows_path = text_copy(slice_of(ledger->csv_path));
    TRY(file_open_end(ledger->rows_path, &ledger->rows_fd, err));
    return write_csv(ledger, ledger->rows_path, err);
}

const cJSON *ledger_find(const ledger_t *ledger, digest_t key) {
    return table_get(ledger->earlier, TABLE_KEY(key));
}

const cJSON *ledger_latest(const ledger_t *ledger, const char *benchmark) {
    return table_get(ledger->latest, slice_of(benchmark));
}

static status_t add_line(const ledger_t *ledger, const cJSON *result, err_t *err) {
    char *json = memory_check(cJSON_PrintUnformatted(result));
    char *line = text_format("%s\n", json);
    status_t status = file_append(ledger->results_fd, ledger->results_path, slice_of(line), err);
    free(line);
    free(json);
    return status;
}

// Each row is written at once, so that a run which is killed leaves what it has found.
static status_t add_row(ledger_t *ledger, const cJSON *result, err_t *err) {
    if (ledger->rows_fd < 0) {
        if (!ledger->rows_path) {
            ledger->rows_path = place_unfinished(ledger, ledger->csv_path);
        }
        TRY(write_csv(ledger, ledger->rows_path, err));
        return file_open_end(ledger->rows_path, &ledger->rows_fd, err);
    }
    buffer_t row = {0};
    result_write_csv(result, &row);
    status_t status = file_append(ledger->rows_fd, ledger->rows_path, buffer_slice(&row), err);
    buffer_release(&row);
    return status;
}

status_t ledger_add(ledger_t *ledger, cJSON **result, err_t *err) {
    cJSON *added = *result;
    *result = NULL;
    if (is_interrupted(added)) {
        bool has_better = ledger_latest(ledger, result_text(added, "benchmark"));
        cJSON_AddItemToArray(has_better ? ledger->outdated : ledger->results, added);
        ledger->interrupted++;
        return OPTFLEET_OK;
    }
    keep(ledger, added);
    ledger->added++;
    TRY(ledger->results_path ? add_line(ledger, added, err) : OPTFLEET_OK);
    return ledger->csv_path ? add_row(ledger, added, err) : OPTFLEET_OK;
}

void ledger_add_failure(ledger_t *ledger, const char *benchmark, const err_t *cause) {
    cJSON *failure = cJSON_CreateObject();
    cJSON_AddStringToObject(failure, "benchmark", benchmark);
    cJSON_AddStringToObject(failure, "message", cause->message);
    cJSON_AddItemToArray(ledger->failures, failure);
}

static void tell_place(const char *path, const char *place) {
    if (strcmp(path, place) != 0) {
        diag("search", "the run did not finish, so %s is kept; the new results are in %s", path,
             place);
    }
}

static status_t close_csv(const ledger_t *ledger, bool finished, err_t *err) {
    const char *place = finished ? ledger->csv_path : ledger->rows_path;
    if (!place || file_is_stream(place)) {
        return OPTFLEET_OK;
    }
    TRY(write_csv(ledger, place, err)); // without the rows that later ones have outdated
    if (ledger->rows_path && strcmp(ledger->rows_path, place) != 0) {
        unlink(ledger->rows_path);
    }
    tell_place(ledger->csv_path, place);
    return OPTFLEET_OK;
}

static status_t write_report(const ledger_t *ledger, bool finished, err_t *err) {
    const char *path = ledger->report_path;
    bool has_news = ledger->added + ledger->interrupted > 0;
    if (!finished && !has_news && (file_has_content(path) || !ledger->failures->child)) {
        return OPTFLEET_OK;
    }
    char *place = finished ? text_copy(slice_of(path)) : place_unfinished(ledger, path);
    buffer_t page = {0};
    report_write(ledger->results, ledger->failures, ledger->objective, &page);
    status_t status = file_write(place, buffer_slice(&page), err);
    if (status == OPTFLEET_OK) {
        tell_place(path, place);
    }
    buffer_release(&page);
    free(place);
    return status;
}

status_t ledger_close(ledger_t *ledger, bool ended, err_t *err) {
    bool finished = ended && !ledger->failures->child && ledger->interrupted == 0;
    TRY(ledger->csv_path ? close_csv(ledger, finished, err) : OPTFLEET_OK);
    return ledger->report_path ? write_report(ledger, finished, err) : OPTFLEET_OK;
}

void ledger_release(ledger_t *ledger) {
    if (!ledger->results) {
        return;
    }
    file_close(ledger->results_fd);
    file_close(ledger->rows_fd);
    free(ledger->rows_path);
    table_destroy(&ledger->latest);
    table_destroy(&ledger->earlier);
    cJSON_Delete(ledger->results);
    cJSON_Delete(ledger->outdated);
    cJSON_Delete(ledger->failures);
}
