#include "cli/search/hunt.h"

#include "client/program/program.h"
#include "client/program/reference.h"
#include "common/os/clock.h"
#include "common/os/diag.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

enum { REDRAW_MS = 100, NEW_LINE_MS = 2000 };

void meter_erase(meter_t *meter) {
    if (meter->is_open) {
        (void)fputs("\r\033[K", stderr);
    }
    meter->is_open = false;
}

// On a terminal one line is redrawn. Elsewhere a new one is added now and then.
static void meter_show(meter_t *meter, const optfleet_progress_t *progress) {
    if (meter->quiet || clock_now_ms() < meter->next_ms) {
        return;
    }
    meter_erase(meter);
    meter->is_open = isatty(STDERR_FILENO);
    meter->next_ms = clock_now_ms() + (meter->is_open ? REDRAW_MS / 2 : NEW_LINE_MS);
    char place[48] = "";
    if (meter->total > 1) {
        text_print(place, sizeof place, "[%zu/%zu] ", meter->finished + 1, meter->total);
    }
    (void)fprintf(stderr,
                  "%s%5.1f s  best %" PRId64 "  -Oz %" PRId64 " (%.3fx)  %" PRIu64
                  " candidates  %" PRIu64 " steps%s",
                  place, (double)progress->elapsed_ms / 1000, progress->best, progress->baseline,
                  progress->best ? (double)progress->baseline / (double)progress->best : 1,
                  progress->evaluations, progress->steps, meter->is_open ? "" : "\n");
}

static void on_progress(const optfleet_progress_t *progress, void *opaque) {
    hunt_t *hunt = opaque;
    // After a fall back, the gains beyond the winner's were not real.
    while (hunt->curve->child &&
           hunt->curve->child->prev->child->next->valuedouble < (double)progress->best) {
        cJSON_Delete(cJSON_DetachItemViaPointer(hunt->curve, hunt->curve->child->prev));
    }
    if (!hunt->curve->child || progress->best != hunt->progress.best) {
        const double point[] = {(double)progress->elapsed_ms / 1000, (double)progress->best};
        cJSON_AddItemToArray(hunt->curve, cJSON_CreateDoubleArray(point, 2));
    }
    hunt->progress = *progress;
    if (!progress->finished) {
        meter_show(hunt->meter, progress);
    }
}

// A failure here must not cost the search.
static int64_t measure_clang(const hunt_t *hunt, client_t *client, char *const *paths, size_t count,
                             const char *objective) {
    query_t query;
    if (query_parse(slice_of(objective), &query, NULL) != OPTFLEET_OK ||
        !SPACES[query.space].lowered) {
        return -1;
    }
    if (query.space == SPACE_TEXT && optfleet_source_is_runnable(hunt->program->source)) {
        return -1; // that is an executable's size, which objects do not compare with
    }
    optfleet_source_options_t options = client_sources(client, paths, count);
    sections_t sections;
    err_t err;
    status_t status = reference_measure(&options, &sections, &err);
    free((void *)options.inputs);
    if (status != OPTFLEET_OK && status != OPTFLEET_NOT_FOUND) {
        diag("search", "no size from clang -Oz: %s", err.message);
    }
    return status == OPTFLEET_OK ? (int64_t)sections_size(&sections, query.space) : -1;
}

status_t hunt_begin(hunt_t *hunt, client_t *client, char *const *paths, size_t count,
                    optfleet_search_options_t options, err_t *err) {
    hunt->clang_bytes = measure_clang(hunt, client, paths, count, options.objective);
    hunt->curve = cJSON_CreateArray();
    options.progress = on_progress;
    options.progress_context = hunt;
    return optfleet_search_start(hunt->program, &options, &hunt->search, err);
}

status_t hunt_conclude(hunt_t *hunt, const char *objective, cJSON **result, err_t *err) {
    meter_erase(hunt->meter);
    TRY(optfleet_search_finish(&hunt->search, &hunt->best, err));
    *result = result_new(optfleet_program_name(hunt->program), objective, hunt->best,
                         &hunt->progress, &hunt->curve);
    if (hunt->clang_bytes >= 0) {
        cJSON_AddNumberToObject(*result, "clang_oz", (double)hunt->clang_bytes);
    }
    return OPTFLEET_OK;
}

void hunt_release(hunt_t *hunt) {
    optfleet_search_finish(&hunt->search, NULL, NULL);
    optfleet_env_destroy(&hunt->best);
    optfleet_program_destroy(&hunt->program);
    cJSON_Delete(hunt->curve);
    free(hunt->output);
    *hunt = (hunt_t){0};
}
