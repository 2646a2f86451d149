// The results of a whole run, and the files that hold them.
//
// The JSON Lines file is only ever added to. The CSV and the report show the latest result of each
// program. They take the place of earlier ones only when that loses nothing: if the run has
// finished, or it has resumed and so holds the earlier results too. Until then they go beside them.
#ifndef CLI_SEARCH_RESULT_FILES_H
#define CLI_SEARCH_RESULT_FILES_H

#include "cli/search/result.h"
#include "common/base/digest.h"
#include "common/base/table.h"

// The caller sets the first five members, and zeroes the rest.
typedef struct {
    const char *results_path; // JSON Lines
    const char *csv_path;
    const char *report_path;
    const char *objective;
    bool resume;

    cJSON *results; // the latest of each program, of earlier runs too
    cJSON *outdated;
    cJSON *failures;
    table_t *latest;  // of `results`, by benchmark
    table_t *earlier; // all that the file had, by resume_key()
    size_t added;
    size_t interrupted;
    int results_fd;
    int rows_fd;
    char *rows_path; // where rows of the CSV go as they come; null before the first
    bool has_resumed;
} result_files_t;

// Reads earlier results, and finds out whether each file can be written.
status_t result_files_open(result_files_t *files, err_t *err);

// A result of an earlier run, or null.
const cJSON *result_files_find(const result_files_t *files, digest_t key);

// The latest result under this name, or null.
const cJSON *result_files_latest(const result_files_t *files, const char *benchmark);

// Takes the result, on failure too. One that was interrupted is kept out of the files, so that a
// resumed run gives its program a whole budget.
status_t result_files_add(result_files_t *files, cJSON **result, err_t *err);
void result_files_add_failure(result_files_t *files, const char *benchmark, const err_t *cause);

// Completes the CSV and the report. `ended` says that the run got to the end of its programs.
status_t result_files_close(result_files_t *files, bool ended, err_t *err);
void result_files_release(result_files_t *files);

#endif
