#include "cli/search/ledger.h"

#include "cli/search/report.h"
#include "common/os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static status_t append(const char *path, slice_t text, err_t *err) {
    int fd = path ? open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666) : -1;
    bool written = fd >= 0 && file_write_all(fd, text);
    int cause = errno;
    file_close(fd);
    return written || !path
               ? OPTFLEET_OK
               : err_set(err, OPTFLEET_SYSTEM, "cannot write %s: %s", path, strerror(cause));
}

static void keep(ledger_t *ledger, cJSON *result) {
    cJSON_AddItemToArray(ledger->results, result);
    table_put(ledger->done, slice_of(result_text(result, "benchmark")), result, 0);
}

static status_t keep_line(ledger_t *ledger, slice_t line, size_t number, err_t *err) {
    cJSON *result = cJSON_ParseWithLength(line.data, line.size);
    if (result_is_whole(result) &&
        strcmp(result_text(result, "objective"), ledger->objective) == 0) {
        keep(ledger, result);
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
        return append(ledger->results_path, slice_of("\n"), err);
    }
    slice_t lead = slice_head(slice_of("{\"benchmark\":"), strlen(at));
    bool cut_short = memcmp(at, lead.data, lead.size) == 0 && !text_ends_with(at, "}");
    return cut_short && truncate(ledger->results_path, at - text.data) == 0 ? OPTFLEET_OK
                                                                            : err->status;
}

static status_t read_results(ledger_t *ledger, err_t *err) {
    TRY(append(ledger->results_path, slice_of(""), err));
    buffer_t text = {0};
    status_t status = file_read(ledger->results_path, 4096 * MIB, &text, err);
    if (status == OPTFLEET_OK) {
        status = keep_lines(ledger, buffer_slice(&text), err);
    }
    buffer_release(&text);
    return status;
}

static status_t start_csv(const ledger_t *ledger, err_t *err) {
    buffer_t text = {0};
    buffer_append_text(&text, RESULT_CSV_HEADER);
    for (const cJSON *at = ledger->results->child; at; at = at->next) {
        result_write_csv(at, &text);
    }
    status_t status = file_write(ledger->csv_path, buffer_slice(&text), err);
    buffer_release(&text);
    return status;
}

status_t ledger_open(ledger_t *ledger, err_t *err) {
    ledger->results = cJSON_CreateArray();
    ledger->failures = cJSON_CreateArray();
    ledger->done = table_new(TABLE_UNLIMITED, NULL);
    if (ledger->resume && !ledger->results_path) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT,
                       "--resume needs the --results of the earlier run");
    }
    if (ledger->report_path) {
        TRY(file_check_writable(ledger->report_path, err));
    }
    if (ledger->results_path) {
        TRY(read_results(ledger, err));
    }
    return ledger->csv_path ? start_csv(ledger, err) : OPTFLEET_OK;
}

bool ledger_has(const ledger_t *ledger, const char *benchmark) {
    return ledger->resume && table_get(ledger->done, slice_of(benchmark));
}

status_t ledger_add(ledger_t *ledger, cJSON **result, err_t *err) {
    const cJSON *added = *result;
    keep(ledger, *result);
    *result = NULL;
    if (cJSON_IsTrue(cJSON_GetObjectItem(added, "interrupted"))) {
        return OPTFLEET_OK;
    }
    char *json = memory_check(cJSON_PrintUnformatted(added));
    buffer_t text = {0};
    buffer_append_text(&text, json);
    buffer_append_text(&text, "\n");
    status_t status = append(ledger->results_path, buffer_slice(&text), err);
    text.size = 0;
    result_write_csv(added, &text);
    if (status == OPTFLEET_OK) {
        status = append(ledger->csv_path, buffer_slice(&text), err);
    }
    buffer_release(&text);
    free(json);
    return status;
}

void ledger_add_failure(ledger_t *ledger, const char *benchmark, const err_t *cause) {
    cJSON *failure = cJSON_CreateObject();
    cJSON_AddStringToObject(failure, "benchmark", benchmark);
    cJSON_AddStringToObject(failure, "message", cause->message);
    cJSON_AddItemToArray(ledger->failures, failure);
}

status_t ledger_write_report(const ledger_t *ledger, err_t *err) {
    if (!ledger->report_path) {
        return OPTFLEET_OK;
    }
    buffer_t page = {0};
    report_write(ledger->results, ledger->failures, ledger->objective, &page);
    status_t status = file_write(ledger->report_path, buffer_slice(&page), err);
    buffer_release(&page);
    return status;
}

void ledger_release(ledger_t *ledger) {
    table_destroy(&ledger->done);
    cJSON_Delete(ledger->results);
    cJSON_Delete(ledger->failures);
}
