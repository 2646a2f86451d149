// The results of a whole run, and the files that each is added to as soon as it is known.
#ifndef CLI_SEARCH_LEDGER_H
#define CLI_SEARCH_LEDGER_H

#include "cli/search/result.h"
#include "common/base/table.h"

// The caller sets the first five members, and zeroes the rest.
typedef struct {
    const char *results_path; // JSON Lines
    const char *csv_path;
    const char *report_path;
    const char *objective;
    bool resume;

    cJSON *results; // those of earlier runs too
    cJSON *failures;
    table_t *done; // keys only: benchmarks
} ledger_t;

// Reads earlier results, and finds out whether each file can be written.
status_t ledger_open(ledger_t *ledger, err_t *err);

bool ledger_has(const ledger_t *ledger, const char *benchmark);

// Takes the result, on failure too. One that was interrupted is kept out of the files, so that a
// resumed run gives its program a whole budget.
status_t ledger_add(ledger_t *ledger, cJSON **result, err_t *err);
void ledger_add_failure(ledger_t *ledger, const char *benchmark, const err_t *cause);

status_t ledger_write_report(const ledger_t *ledger, err_t *err);
void ledger_release(ledger_t *ledger);

#endif
