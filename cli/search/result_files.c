#include "cli/search/result_files.h"

#include "cli/search/report.h"
#include "cli/search/resume.h"
#include "common/os/diag.h"
#include "common/os/file.h"
#include "log/format.h"

#include <unistd.h>

static bool is_interrupted(const cJSON *result) {
    return cJSON_IsTrue(cJSON_GetObjectItem(result, "interrupted"));
}

// Without --resume, a program that is named twice has two results.
static void keep(result_files_t *files, cJSON *result) {
    slice_t benchmark = slice_of(result_text(result, "benchmark"));
    cJSON *before = table_get(files->latest, benchmark);
    if (before && files->resume) {
        cJSON_AddItemToArray(files->outdated, cJSON_DetachItemViaPointer(files->results, before));
    }
    cJSON_AddItemToArray(files->results, result);
    table_put(files->latest, benchmark, result, 0);
}

static status_t keep_line(result_files_t *files, slice_t line, size_t number, err_t *err) {
    cJSON *result = cJSON_ParseWithLength(line.data, line.size);
    if (result_is_whole(result) &&
        strcmp(result_text(result, "objective"), files->objective) == 0) {
        digest_t key = resume_key(result);
        table_put(files->earlier, TABLE_KEY(key), result, 0);
        keep(files, result);
        files->has_resumed = true;
        return OPTFLEET_OK;
    }
    cJSON_Delete(result);
    return err_set(err, OPTFLEET_BAD_ARGUMENT,
                   "line %zu of %s is not a search result for %s; name another file", number,
                   files->results_path, files->objective);
}

static status_t keep_lines(result_files_t *files, slice_t text, err_t *err) {
    if (text.size > 0 && !files->resume) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT, "%s is not empty; add --resume, or remove it",
                       files->results_path);
    }
    size_t number = 1;
    const char *at = text.data;
    for (const char *end = NULL; (end = strchr(at, '\n')); at = end + 1, number++) {
        if (at + strspn(at, " \t\r") < end) {
            TRY(keep_line(files, (slice_t){at, (size_t)(end - at)}, number, err));
        }
    }
    if (!*at) {
        return OPTFLEET_OK;
    }
    // A last line without its end was saved by an editor, or cut short by a crash.
    if (keep_line(files, slice_of(at), number, err) == OPTFLEET_OK) {
        return file_append(files->results_fd, files->results_path, slice_of("\n"), err);
    }
    slice_t lead = slice_head(slice_of("{\"benchmark\":"), strlen(at));
    bool cut_short = memcmp(at, lead.data, lead.size) == 0 && !text_ends_with(at, "}");
    return cut_short && truncate(files->results_path, at - text.data) == 0 ? OPTFLEET_OK
                                                                           : err->status;
}

static status_t read_results(result_files_t *files, err_t *err) {
    TRY(file_open_end(files->results_path, &files->results_fd, err));
    if (file_is_stream(files->results_path)) {
        return OPTFLEET_OK;
    }
    SCOPED_BUFFER text = {0};
    TRY(file_read(files->results_path, 4096 * MIB, &text, err));
    return keep_lines(files, buffer_slice(&text), err);
}

// As a new string: `path` itself if that loses nothing, or else a free name beside it.
static char *place_unfinished(const result_files_t *files, const char *path) {
    if (!file_has_content(path) || (files->has_resumed && files->added > 0)) {
        return text_copy(slice_of(path));
    }
    const char *suffix = strrchr(basename(path), '.');
    suffix = suffix ? suffix : "";
    SCOPED_TEXT stem = text_format("%.*s.partial", (int)(strlen(path) - strlen(suffix)), path);
    return file_unused_name(stem, suffix);
}

static status_t write_csv(const result_files_t *files, const char *path, err_t *err) {
    SCOPED_BUFFER text = {0};
    buffer_append_text(&text, FORMAT_RESULTS_HEADER);
    for (const cJSON *at = files->results->child; at; at = at->next) {
        if (!is_interrupted(at)) {
            result_write_csv(at, &text);
        }
    }
    return file_is_stream(path) ? file_append(files->rows_fd, path, buffer_slice(&text), err)
                                : file_write(path, buffer_slice(&text), err);
}

status_t result_files_open(result_files_t *files, err_t *err) {
    files->results = cJSON_CreateArray();
    files->outdated = cJSON_CreateArray();
    files->failures = cJSON_CreateArray();
    files->latest = table_new(TABLE_UNLIMITED, NULL);
    files->earlier = table_new(TABLE_UNLIMITED, NULL);
    files->results_fd = files->rows_fd = -1;
    if (files->resume && !files->results_path) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT,
                       "--resume needs the --results of the earlier run");
    }
    TRY(files->report_path ? file_check_writable(files->report_path, err) : OPTFLEET_OK);
    TRY(files->csv_path ? file_check_writable(files->csv_path, err) : OPTFLEET_OK);
    TRY(files->results_path ? read_results(files, err) : OPTFLEET_OK);
    if (!files->csv_path || !file_is_stream(files->csv_path)) {
        return OPTFLEET_OK;
    }
    files->rows_path = text_copy(slice_of(files->csv_path));
    TRY(file_open_end(files->rows_path, &files->rows_fd, err));
    return write_csv(files, files->rows_path, err);
}

const cJSON *result_files_find(const result_files_t *files, digest_t key) {
    return table_get(files->earlier, TABLE_KEY(key));
}

const cJSON *result_files_latest(const result_files_t *files, const char *benchmark) {
    return table_get(files->latest, slice_of(benchmark));
}

static status_t add_line(const result_files_t *files, const cJSON *result, err_t *err) {
    SCOPED_TEXT json = memory_check(cJSON_PrintUnformatted(result));
    SCOPED_TEXT line = text_format("%s\n", json);
    return file_append(files->results_fd, files->results_path, slice_of(line), err);
}

// Each row is written at once, so that a run which is killed leaves what it has found.
static status_t add_row(result_files_t *files, const cJSON *result, err_t *err) {
    if (files->rows_fd < 0) {
        if (!files->rows_path) {
            files->rows_path = place_unfinished(files, files->csv_path);
        }
        TRY(write_csv(files, files->rows_path, err));
        return file_open_end(files->rows_path, &files->rows_fd, err);
    }
    SCOPED_BUFFER row = {0};
    result_write_csv(result, &row);
    return file_append(files->rows_fd, files->rows_path, buffer_slice(&row), err);
}

status_t result_files_add(result_files_t *files, cJSON **result, err_t *err) {
    cJSON *added = *result;
    *result = NULL;
    if (is_interrupted(added)) {
        bool has_better = result_files_latest(files, result_text(added, "benchmark"));
        cJSON_AddItemToArray(has_better ? files->outdated : files->results, added);
        files->interrupted++;
        return OPTFLEET_OK;
    }
    keep(files, added);
    files->added++;
    TRY(files->results_path ? add_line(files, added, err) : OPTFLEET_OK);
    return files->csv_path ? add_row(files, added, err) : OPTFLEET_OK;
}

void result_files_add_failure(result_files_t *files, const char *benchmark, const err_t *cause) {
    cJSON *failure = cJSON_CreateObject();
    cJSON_AddStringToObject(failure, "benchmark", benchmark);
    cJSON_AddStringToObject(failure, "message", cause->message);
    cJSON_AddItemToArray(files->failures, failure);
}

static void tell_place(const char *path, const char *place) {
    if (strcmp(path, place) != 0) {
        diag("search", "the run did not finish, so %s is kept; the new results are in %s", path,
             place);
    }
}

static status_t close_csv(const result_files_t *files, bool finished, err_t *err) {
    const char *place = finished ? files->csv_path : files->rows_path;
    if (!place || file_is_stream(place)) {
        return OPTFLEET_OK;
    }
    TRY(write_csv(files, place, err)); // without the rows that later ones have outdated
    if (files->rows_path && strcmp(files->rows_path, place) != 0) {
        unlink(files->rows_path);
    }
    tell_place(files->csv_path, place);
    return OPTFLEET_OK;
}

static status_t write_report(const result_files_t *files, bool finished, err_t *err) {
    const char *path = files->report_path;
    bool has_results = files->added + files->interrupted > 0;
    if (!finished && !has_results && (file_has_content(path) || !files->failures->child)) {
        return OPTFLEET_OK;
    }
    SCOPED_TEXT place = finished ? text_copy(slice_of(path)) : place_unfinished(files, path);
    SCOPED_BUFFER page = {0};
    report_write(files->results, files->failures, files->objective, &page);
    TRY(file_write(place, buffer_slice(&page), err));
    tell_place(path, place);
    return OPTFLEET_OK;
}

status_t result_files_close(result_files_t *files, bool ended, err_t *err) {
    bool finished = ended && !files->failures->child && files->interrupted == 0;
    TRY(files->csv_path ? close_csv(files, finished, err) : OPTFLEET_OK);
    return files->report_path ? write_report(files, finished, err) : OPTFLEET_OK;
}

void result_files_release(result_files_t *files) {
    if (!files->results) {
        return;
    }
    file_close(files->results_fd);
    file_close(files->rows_fd);
    free(files->rows_path);
    table_destroy(&files->latest);
    table_destroy(&files->earlier);
    cJSON_Delete(files->results);
    cJSON_Delete(files->outdated);
    cJSON_Delete(files->failures);
}
