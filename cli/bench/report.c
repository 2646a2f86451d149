// The commands that read saved results: info and compare.
#include "cli/bench/commands.h"
#include "cli/bench/summary.h"
#include "cli/cli.h"
#include "cli/json.h"
#include "common/os/diag.h"

#include <math.h>
#include <stdio.h>

typedef enum { SAME, IMPROVED, WORSENED, NOISY, UNMATCHED, VERDICT_COUNT } verdict_t;

static const char *const VERDICTS[VERDICT_COUNT] = {"unchanged", "improved", "worsened", "noisy",
                                                    "unmatched"};

static int complain(status_t status, const err_t *err) {
    return cli_report_error(&(cli_t){.command = "bench"}, status, err);
}

int bench_info_command(int argc, char **argv) {
    bool json = false;
    const flag_t flags[] = {{"json", 0, FLAG_SWITCH, &json, .help = "print JSON, in seconds"}, {0}};
    const usage_t usage = {
        .command = "optfleet bench info",
        .operands = "RESULTS...",
        .about = "Pools the samples of earlier runs. Each operand is an --outdir or a file in one.",
        .groups = {flags},
    };
    SCOPED_ARGV paths = {0};
    int exit_status = EXIT_SUCCESS;
    if (flags_parse(&usage, argc, argv, &paths, &exit_status)) {
        summary_t summary = {0};
        status_t status = OPTFLEET_OK;
        err_t err;
        for (size_t i = 0; i < paths.count && status == OPTFLEET_OK; i++) {
            status = summary_read(&summary, paths.words[i], &err);
        }
        exit_status = paths.count ? complain(status, &err)
                                  : flags_misuse(&usage, "name a folder that --outdir filled");
        if (exit_status == EXIT_SUCCESS) {
            summary_print(&summary, json);
        }
        summary_release(&summary);
    }
    return exit_status;
}

static double mean_of(const series_t *series) {
    return series ? statistics_mean(series->samples, series->count) : (double)NAN;
}

// Of the mean of `series`, or of its differences from `paired`.
static double squared_error(const series_t *series, const series_t *paired) {
    double mean = mean_of(series) - (paired ? mean_of(paired) : 0);
    double sum = 0;
    for (size_t i = 0; i < series->count; i++) {
        double deviation = series->samples[i] - (paired ? paired->samples[i] : 0) - mean;
        sum += deviation * deviation;
    }
    return sum / (double)(series->count - 1) / (double)series->count;
}

// Half the 95% confidence interval of the difference of the means. Runs with the same flags time
// the same operations in the same order, and pairing takes out how much those differ.
static double noise_of(const series_t *base, const series_t *new) {
    size_t least = base->count < new->count ? base->count : new->count;
    if (least < 2) {
        return (double)INFINITY;
    }
    return statistics_student(least - 1) *
           sqrt(base->count == new->count ? squared_error(new, base)
                                          : squared_error(base, NULL) + squared_error(new, NULL));
}

static double change_of(const series_t *base, const series_t *new) {
    return (mean_of(base) / mean_of(new) - 1) * 100;
}

static verdict_t judge(const series_t *base, const series_t *new, uint64_t threshold) {
    if (!base || !new) {
        return UNMATCHED;
    }
    if ((double)new->failures * (double)base->count > (double)base->failures * (double)new->count) {
        return WORSENED; // a larger share fails
    }
    double change = change_of(base, new);
    if (isnan(change) || fabs(change) <= (double)threshold) {
        return SAME;
    }
    if (fabs(mean_of(new) - mean_of(base)) <= noise_of(base, new)) {
        return NOISY;
    }
    return change > 0 ? IMPROVED : WORSENED;
}

static cJSON *compare_row(const series_t *base, const series_t *new, verdict_t verdict) {
    cJSON *row = cJSON_CreateObject();
    cJSON_AddStringToObject(row, "name", (new ? new : base)->label);
    cJSON_AddNumberToObject(row, "max",
                            new ? statistics_quantile(new->samples, new->count, 1) : (double)NAN);
    cJSON_AddNumberToObject(row, "mean", mean_of(new));
    cJSON_AddNumberToObject(row, "ops", 1 / mean_of(new));
    cJSON_AddNumberToObject(row, "base_ops", 1 / mean_of(base));
    cJSON_AddNumberToObject(row, "change", change_of(base, new));
    cJSON_AddNumberToObject(row, "failures", new ? (double)new->failures : 0);
    cJSON_AddStringToObject(row, "verdict", VERDICTS[verdict]);
    return row;
}

static cJSON *compare_all(const summary_t *base, const summary_t *new, uint64_t threshold) {
    cJSON *json = cJSON_CreateObject();
    cJSON *rows = cJSON_AddArrayToObject(json, "rows");
    size_t counts[VERDICT_COUNT] = {0};
    for (size_t i = 0; i < new->count; i++) {
        const series_t *before = summary_find(base, new->series[i].label);
        verdict_t verdict = judge(before, &new->series[i], threshold);
        cJSON_AddItemToArray(rows, compare_row(before, &new->series[i], verdict));
        counts[verdict]++;
    }
    for (size_t i = 0; i < base->count; i++) {
        if (!summary_find(new, base->series[i].label)) {
            cJSON_AddItemToArray(rows, compare_row(&base->series[i], NULL, UNMATCHED));
            counts[UNMATCHED]++;
        }
    }
    for (size_t i = 0; i < VERDICT_COUNT; i++) {
        cJSON_AddNumberToObject(json, VERDICTS[i], (double)counts[i]);
    }
    return json;
}

static void print_row(const cJSON *row) {
    printf("| ");
    for (const char *at = cJSON_GetObjectItem(row, "name")->valuestring; *at; at++) {
        printf("%s%c", strchr("\\`*[]<>|&", *at) ? "\\" : "", *at);
    }
    printf(" | %s | %s |", duration_of(json_number(row, "max")).text,
           duration_of(json_number(row, "mean")).text);
    static const char *const RATES[] = {"ops", "base_ops"};
    for (size_t i = 0; i < COUNT_OF(RATES); i++) {
        double rate = json_number(row, RATES[i]);
        (void)(isnan(rate) ? printf(" - |") : printf(" %.*f |", rate < 100 ? 2 : 0, rate));
    }
    if (!isnan(json_number(row, "change"))) {
        printf(" %+.1f%%", json_number(row, "change"));
    }
    const char *verdict = cJSON_GetObjectItem(row, "verdict")->valuestring;
    if (strcmp(verdict, VERDICTS[SAME]) != 0) {
        printf(" %s", verdict);
    }
    if (json_number(row, "failures") > 0) {
        printf(" (%.0f failed)", json_number(row, "failures"));
    }
    printf(" |\n");
}

static void print_markdown(const cJSON *json, uint64_t threshold) {
    printf("| name | max | mean | ops | base ops | change |\n|---|---|---|---|---|---|\n");
    for (const cJSON *row = cJSON_GetObjectItem(json, "rows")->child; row; row = row->next) {
        print_row(row);
    }
    printf("\nBeyond %d%% and beyond noise: %.0f improved, %.0f worsened. Within noise: %.0f. In "
           "one run only: %.0f.\n",
           (int)threshold, json_number(json, "improved"), json_number(json, "worsened"),
           json_number(json, "noisy"), json_number(json, "unmatched"));
}

static status_t read_both(const argv_t *paths, summary_t *base, summary_t *new, err_t *err) {
    TRY(summary_read(base, paths->words[0], err));
    TRY(summary_read(new, paths->words[1], err));
    for (size_t i = 0; i < new->count; i++) {
        if (summary_find(base, new->series[i].label)) {
            return OPTFLEET_OK;
        }
    }
    return err_set(err, OPTFLEET_BAD_ARGUMENT,
                   "%s and %s have no row in common; run the same benchmark for both",
                   paths->words[0], paths->words[1]);
}

static int compare(const argv_t *paths, uint64_t threshold, bool as_json) {
    summary_t base = {0};
    summary_t new = {0};
    err_t err;
    int exit_status = complain(read_both(paths, &base, &new, &err), &err);
    if (exit_status == EXIT_SUCCESS) {
        if (base.subject_sum != new.subject_sum) {
            diag("bench", "these runs differ in their programs, --env or --seed, so a change may "
                          "come from that; give both the same operands and flags");
        }
        cJSON *json = compare_all(&base, &new, threshold);
        exit_status = json_number(json, "worsened") > 0 ? EXIT_FAILURE : EXIT_SUCCESS;
        if (as_json) {
            json_print(&json);
        } else {
            print_markdown(json, threshold);
            cJSON_Delete(json);
        }
    }
    summary_release(&base);
    summary_release(&new);
    return exit_status;
}

int bench_compare_command(int argc, char **argv) {
    uint64_t threshold = 5;
    bool json = false;
    const flag_t flags[] = {
        {"threshold", 0, FLAG_NUMBER, &threshold, "PERCENT",
         "the change in operations a second that counts (default: 5)", .most = 100},
        {"json", 0, FLAG_SWITCH, &json, .help = "print JSON, not Markdown"},
        {0},
    };
    const usage_t usage = {
        .command = "optfleet bench compare",
        .operands = "BASE NEW",
        .about =
            "Compares two runs, each an --outdir or a file in one. Exits 1 if a row is slower\n"
            "beyond both the threshold and noise, or fails more often.",
        .groups = {flags},
    };
    SCOPED_ARGV paths = {0};
    int exit_status = EXIT_SUCCESS;
    if (flags_parse(&usage, argc, argv, &paths, &exit_status)) {
        exit_status = paths.count == 2 ? compare(&paths, threshold, json)
                                       : flags_misuse(&usage, "name two runs, BASE and NEW");
    }
    return exit_status;
}
