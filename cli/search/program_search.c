#include "cli/search/program_search.h"

#include "client/env/program.h"
#include "client/source/reference.h"
#include "common/os/clock.h"
#include "common/os/diag.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

static void meter_show(meter_t *meter, const optfleet_progress_t *progress) {
    char place[48] = "";
    if (meter->total > 1) {
        text_print(place, sizeof place, "[%zu/%zu] ", meter->finished + 1, meter->total);
    }
    progress_show(&meter->line,
                  "%s%5.1f s  best %" PRId64 "  -Oz %" PRId64 " (%.3fx)  %" PRIu64
                  " candidates  %" PRIu64 " steps",
                  place, (double)progress->elapsed_ms / 1000, progress->best, progress->baseline,
                  progress->best ? (double)progress->baseline / (double)progress->best : 1,
                  progress->evaluations, progress->steps);
}

static void on_progress(const optfleet_progress_t *progress, void *opaque) {
    program_search_t *item = opaque;
    // After a fall back, the gains beyond the winner's were not real.
    while (item->curve->child &&
           item->curve->child->prev->child->next->valuedouble < (double)progress->best) {
        cJSON_Delete(cJSON_DetachItemViaPointer(item->curve, item->curve->child->prev));
    }
    if (!item->curve->child || progress->best != item->progress.best) {
        const double point[] = {(double)progress->elapsed_ms / 1000, (double)progress->best};
        cJSON_AddItemToArray(item->curve, cJSON_CreateDoubleArray(point, 2));
    }
    item->progress = *progress;
    if (!progress->finished) {
        meter_show(item->meter, progress);
    }
}

// A failure here must not cost the search.
static int64_t measure_clang(const program_search_t *item, cli_t *cli, char *const *paths,
                             size_t count, const char *objective) {
    query_t query;
    if (query_parse(slice_of(objective), &query, NULL) != OPTFLEET_OK ||
        !SPACES[query.space].lowered) {
        return -1;
    }
    if (query.space == SPACE_TEXT && optfleet_source_is_runnable(item->program->source)) {
        return -1; // that is an executable's size, which objects do not compare with
    }
    optfleet_source_options_t options = cli_sources(cli, paths, count);
    sections_t sections;
    err_t err;
    status_t status = reference_measure(&options, &sections, &err);
    free((void *)options.inputs);
    if (status != OPTFLEET_OK && status != OPTFLEET_NOT_FOUND) {
        diag("search", "no size from clang -Oz: %s", err.message);
    }
    return status == OPTFLEET_OK ? (int64_t)sections_size(&sections, query.space) : -1;
}

status_t program_search_begin(program_search_t *item, cli_t *cli, char *const *paths, size_t count,
                              optfleet_search_options_t options, err_t *err) {
    item->clang_bytes = measure_clang(item, cli, paths, count, options.objective);
    item->curve = cJSON_CreateArray();
    options.goal = item->clang_bytes;
    options.progress = on_progress;
    options.progress_context = item;
    return optfleet_search_start(item->program, &options, &item->search, err);
}

// A module whose whole object is larger than clang's is of no use in a build, so it is not written.
static status_t compare_with_clang(const program_search_t *item, const char *objective,
                                   err_t *err) {
    int64_t excess = item->progress.best - item->clang_bytes;
    if (item->clang_bytes < 0 || excess <= 0) {
        return OPTFLEET_OK;
    }
    query_t query;
    TRY(query_parse(slice_of(objective), &query, err));
    bool refused = item->output && query.space == SPACE_OBJECT;
    status_t status = err_set(err, OPTFLEET_NOT_FOUND,
                              "the best for %s is %" PRId64 " bytes larger than clang -Oz's "
                              "object%s; keep clang's, or search for longer",
                              optfleet_program_name(item->program), excess,
                              refused ? ", and was not written" : "");
    if (refused) {
        return status;
    }
    diag("search", "%s", err->message);
    return OPTFLEET_OK;
}

status_t program_search_conclude(program_search_t *item, const char *objective, cJSON **result,
                                 err_t *err) {
    progress_erase(&item->meter->line);
    TRY(optfleet_search_finish(&item->search, &item->best, err));
    TRY(compare_with_clang(item, objective, err));
    *result = result_new(optfleet_program_name(item->program), objective, item->best,
                         &item->progress, &item->curve);
    if (item->clang_bytes >= 0) {
        cJSON_AddNumberToObject(*result, "clang_oz", (double)item->clang_bytes);
    }
    return OPTFLEET_OK;
}

void program_search_release(program_search_t *item) {
    optfleet_search_finish(&item->search, NULL, NULL);
    optfleet_env_destroy(&item->best);
    optfleet_program_destroy(&item->program);
    cJSON_Delete(item->curve);
    free(item->output);
    *item = (program_search_t){0};
}
