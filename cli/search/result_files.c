#include "cli/search/result_files.h"

#include "cli/search/report.h"
#include "cli/search/resume.h"
#include "common/os/diag.h"
#include "common/os/file.h"

#include <unistd.h>

static bool is_interrupted(const cJSON *result) {
    return cJSON_IsTrue(cJSON_GetObjectItem(result, "interrupted"));
}

// Without --resume, a program that is named twice has two results.
static void keep(result_files_t *result_files, cJSON *result) {
    slice_t benchmark = slice_of(result_text(result, "benchmark"));
    cJSON *before = table_get(result_files->latest, benchmark);
    if (before && result_files->resume) {
        cJSON_AddItemToArray(result_files->outdated,
                             cJSON_DetachItemViaPointer(result_files->results, before));
    }
    cJSON_AddItemToArray(result_files->results, result);
    table_put(result_files->latest, benchmark, result, 0);
}

static status_t keep_line(result_files_t *result_files, slice_t line, size_t number, err_t *err) {
    cJSON *result = cJSON_ParseWithLength(line.data, line.size);
    if (result_is_whole(result) &&
        strcmp(result_text(result, "objective"), result_files->objective) == 0) {
        digest_t key = resume_key(result);
        table_put(result_files->earlier, TABLE_KEY(key), result, 0);
        keep(result_files, result);
        result_files->has_resumed = true;
        return OPTFLEET_OK;
    }
    cJSON_Delete(result);
    return err_set(err, OPTFLEET_BAD_ARGUMENT,
                   "line %zu of %s is not a search result for %s; name another file", number,
                   result_files->results_path, result_files->objective);
}

static status_t keep_lines(result_files_t *result_files, slice_t text, err_t *err) {
    if (text.size > 0 && !result_files->resume) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT, "%s is not empty; add --resume, or remove it",
                       result_files->results_path);
    }
    size_t number = 1;
    const char *at = text.data;
    for (const char *end = NULL; (end = strchr(at, '\n')); at = end + 1, number++) {
        if (at + strspn(at, " \t\r") < end) {
            TRY(keep_line(result_files, (slice_t){at, (size_t)(end - at)}, number, err));
        }
    }
    if (!*at) {
        return OPTFLEET_OK;
    }
    // A last line without its end was saved by an editor, or cut short by a crash.
    if (keep_line(result_files, slice_of(at), number, err) == OPTFLEET_OK) {
        return file_append(result_files->results_fd, result_files->results_path, slice_of("\n"),
                           err);
    }
    slice_t lead = slice_head(slice_of("{\"benchmark\":"), strlen(at));
    bool cut_short = memcmp(at, lead.data, lead.size) == 0 && !text_ends_with(at, "}");
    return cut_short && truncate(result_files->results_path, at - text.data) == 0 ? OPTFLEET_OK
                                                                                  : err->status;
}

static status_t read_results(result_files_t *result_files, err_t *err) {
    TRY(file_open_end(result_files->results_path, &result_files->results_fd, err));
    if (file_is_stream(result_files->results_path)) {
        return OPTFLEET_OK;
    }
    buffer_t text = {0};
    status_t status = file_read(result_files->results_path, 4096 * MIB, &text, err);
    if (status == OPTFLEET_OK) {
        status = keep_lines(result_files, buffer_slice(&text), err);
    }
    buffer_release(&text);
    return status;
}

// As a new string: `path` itself if that loses nothing, or else a free name beside it.
static char *place_unfinished(const result_files_t *result_files, const char *path) {
    if (!file_has_content(path) || (result_files->has_resumed && result_files->added > 0)) {
        return text_copy(slice_of(path));
    }
    const char *suffix = strrchr(basename(path), '.');
    suffix = suffix ? suffix : "";
    char *stem = text_format("%.*s.partial", (int)(strlen(path) - strlen(suffix)), path);
    char *beside = file_unused_name(stem, suffix);
    free(stem);
    return beside;
}

static status_t write_csv(const result_files_t *result_files, const char *path, err_t *err) {
    buffer_t text = {0};
    buffer_append_text(&text, RESULT_CSV_HEADER);
    for (const cJSON *at = result_files->results->child; at; at = at->next) {
        if (!is_interrupted(at)) {
            result_write_csv(at, &text);
        }
    }
    status_t status = file_is_stream(path)
                          ? file_append(result_files->rows_fd, path, buffer_slice(&text), err)
                          : file_write(path, buffer_slice(&text), err);
    buffer_release(&text);
    return status;
}

status_t result_files_open(result_files_t *result_files, err_t *err) {
    result_files->results = cJSON_CreateArray();
    result_files->outdated = cJSON_CreateArray();
    result_files->failures = cJSON_CreateArray();
    result_files->latest = table_new(TABLE_UNLIMITED, NULL);
    result_files->earlier = table_new(TABLE_UNLIMITED, NULL);
    result_files->results_fd = result_files->rows_fd = -1;
    if (result_files->resume && !result_files->results_path) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT,
                       "--resume needs the --results of the earlier run");
    }
    TRY(result_files->report_path ? file_check_writable(result_files->report_path, err)
                                  : OPTFLEET_OK);
    TRY(result_files->csv_path ? file_check_writable(result_files->csv_path, err) : OPTFLEET_OK);
    TRY(result_files->results_path ? read_results(result_files, err) : OPTFLEET_OK);
    if (!result_files->csv_path || !file_is_stream(result_files->csv_path)) {
        return OPTFLEET_OK;
    }
    result_files->rows_path = text_copy(slice_of(result_files->csv_path));
    TRY(file_open_end(result_files->rows_path, &result_files->rows_fd, err));
    return write_csv(result_files, result_files->rows_path, err);
}

const cJSON *result_files_find(const result_files_t *result_files, digest_t key) {
    return table_get(result_files->earlier, TABLE_KEY(key));
}

const cJSON *result_files_latest(const result_files_t *result_files, const char *benchmark) {
    return table_get(result_files->latest, slice_of(benchmark));
}

static status_t add_line(const result_files_t *result_files, const cJSON *result, err_t *err) {
    char *json = memory_check(cJSON_PrintUnformatted(result));
    char *line = text_format("%s\n", json);
    status_t status =
        file_append(result_files->results_fd, result_files->results_path, slice_of(line), err);
    free(line);
    free(json);
    return status;
}

// Each row is written at once, so that a run which is killed leaves what it has found.
static status_t add_row(result_files_t *result_files, const cJSON *result, err_t *err) {
    if (result_files->rows_fd < 0) {
        if (!result_files->rows_path) {
            result_files->rows_path = place_unfinished(result_files, result_files->csv_path);
        }
        TRY(write_csv(result_files, result_files->rows_path, err));
        return file_open_end(result_files->rows_path, &result_files->rows_fd, err);
    }
    buffer_t row = {0};
    result_write_csv(result, &row);
    status_t status =
        file_append(result_files->rows_fd, result_files->rows_path, buffer_slice(&row), err);
    buffer_release(&row);
    return status;
}

status_t result_files_add(result_files_t *result_files, cJSON **result, err_t *err) {
    cJSON *added = *result;
    *result = NULL;
    if (is_interrupted(added)) {
        bool has_better = result_files_latest(result_files, result_text(added, "benchmark"));
        cJSON_AddItemToArray(has_better ? result_files->outdated : result_files->results, added);
        result_files->interrupted++;
        return OPTFLEET_OK;
    }
    keep(result_files, added);
    result_files->added++;
    TRY(result_files->results_path ? add_line(result_files, added, err) : OPTFLEET_OK);
    return result_files->csv_path ? add_row(result_files, added, err) : OPTFLEET_OK;
}

void result_files_add_failure(result_files_t *result_files, const char *benchmark,
                              const err_t *cause) {
    cJSON *failure = cJSON_CreateObject();
    cJSON_AddStringToObject(failure, "benchmark", benchmark);
    cJSON_AddStringToObject(failure, "message", cause->message);
    cJSON_AddItemToArray(result_files->failures, failure);
}

static void tell_place(const char *path, const char *place) {
    if (strcmp(path, place) != 0) {
        diag("search", "the run did not finish, so %s is kept; the new results are in %s", path,
             place);
    }
}

static status_t close_csv(const result_files_t *result_files, bool finished, err_t *err) {
    const char *place = finished ? result_files->csv_path : result_files->rows_path;
    if (!place || file_is_stream(place)) {
        return OPTFLEET_OK;
    }
    TRY(write_csv(result_files, place, err)); // without the rows that later ones have outdated
    if (result_files->rows_path && strcmp(result_files->rows_path, place) != 0) {
        unlink(result_files->rows_path);
    }
    tell_place(result_files->csv_path, place);
    return OPTFLEET_OK;
}

static status_t write_report(const result_files_t *result_files, bool finished, err_t *err) {
    const char *path = result_files->report_path;
    bool has_news = result_files->added + result_files->interrupted > 0;
    if (!finished && !has_news && (file_has_content(path) || !result_files->failures->child)) {
        return OPTFLEET_OK;
    }
    char *place = finished ? text_copy(slice_of(path)) : place_unfinished(result_files, path);
    buffer_t page = {0};
    report_write(result_files->results, result_files->failures, result_files->objective, &page);
    status_t status = file_write(place, buffer_slice(&page), err);
    if (status == OPTFLEET_OK) {
        tell_place(path, place);
    }
    buffer_release(&page);
    free(place);
    return status;
}

status_t result_files_close(result_files_t *result_files, bool ended, err_t *err) {
    bool finished = ended && !result_files->failures->child && result_files->interrupted == 0;
    TRY(result_files->csv_path ? close_csv(result_files, finished, err) : OPTFLEET_OK);
    return result_files->report_path ? write_report(result_files, finished, err) : OPTFLEET_OK;
}

void result_files_release(result_files_t *result_files) {
    if (!result_files->results) {
        return;
    }
    file_close(result_files->results_fd);
    file_close(result_files->rows_fd);
    free(result_files->rows_path);
    table_destroy(&result_files->latest);
    table_destroy(&result_files->earlier);
    cJSON_Delete(result_files->results);
    cJSON_Delete(result_files->outdated);
    cJSON_Delete(result_files->failures);
}
