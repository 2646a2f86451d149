#include "cli/search/report.h"

#include "common/base/table.h"

#include <math.h>
#include <stdio.h>

enum { WIDTH = 820, HEIGHT = 280, LEFT = 56, TOP = 12, TICKS = 4 };
enum { SAMPLES = 200, MOST_CURVES = 60, MOST_PASSES = 20 };

static const char HEAD[] =
    "<!doctype html><html lang=en><meta charset=utf-8>"
    "<meta name=viewport content='width=device-width'><title>optfleet search</title><style>"
    ":root{color-scheme:light dark;--ink:#2a6fd6;--faint:#8884}"
    "body{font:15px/1.5 system-ui,sans-serif;max-width:60em;margin:2em auto;padding:0 1em}"
    "h2{margin-top:1.8em}table{border-collapse:collapse;width:100%}"
    "th,td{padding:.25em .6em;border-bottom:1px solid var(--faint);text-align:right;"
    "vertical-align:top;font-variant-numeric:tabular-nums}"
    "th:first-child,td:first-child,.text{text-align:left;overflow-wrap:anywhere}"
    "summary{cursor:pointer}code{font-size:13px}td.bar{width:20%}"
    ".bar div{height:.8em;margin-top:.35em;background:var(--ink);border-radius:0 3px 3px 0}"
    "svg{width:100%}svg text{fill:currentColor;font-size:12px}line{stroke:var(--faint)}"
    "polyline{fill:none;stroke:#888;opacity:.55}polyline:hover{stroke-width:3;opacity:1}"
    "polyline.mean{stroke:var(--ink);stroke-width:3;opacity:1}</style>\n";

static void put_text(buffer_t *page, const char *text) {
    for (const char *at = text; *at; at++) {
        strchr("&<>\"'", *at) ? buffer_print(page, "&#%d;", *at) : buffer_append(page, at, 1);
    }
}

// Baseline over the best cost after `seconds`; 1 before there was one.
static double ratio_at(const cJSON *result, double seconds) {
    const cJSON *curve = cJSON_GetObjectItem(result, "curve");
    double ratio = 1;
    for (const cJSON *at = curve ? curve->child : NULL; at; at = at->next) {
        if (cJSON_GetNumberValue(cJSON_GetArrayItem(at, 0)) <= seconds) {
            ratio = fmax(json_number(result, "baseline"), 1) /
                    fmax(cJSON_GetNumberValue(cJSON_GetArrayItem(at, 1)), 1);
        }
    }
    return ratio;
}

typedef struct {
    double seconds;
    double lowest;
    double highest;
} axes_t;

static axes_t axes_of(const cJSON *results) {
    axes_t axes = {0.001, 1, 1.02};
    for (const cJSON *at = results->child; at; at = at->next) {
        axes.seconds = fmax(axes.seconds, json_number(at, "seconds"));
        axes.lowest = fmin(axes.lowest, json_number(at, "ratio"));
        axes.highest = fmax(axes.highest, json_number(at, "ratio"));
    }
    return axes;
}

static void put_curve(buffer_t *page, axes_t axes, const double ratios[SAMPLES + 1],
                      const char *kind, const char *title) {
    buffer_print(page, "<polyline class='%s' points='", kind);
    for (int i = 0; i <= SAMPLES; i++) {
        double share = fmax((ratios[i] - axes.lowest) / (axes.highest - axes.lowest), 0);
        buffer_print(page, "%.1f,%.1f ", LEFT + (double)(WIDTH * i) / SAMPLES,
                     TOP + HEIGHT * (1 - share));
    }
    buffer_print(page, "'><title>");
    put_text(page, title);
    buffer_print(page, "</title></polyline>\n");
}

static void put_progress(buffer_t *page, const cJSON *results, axes_t axes) {
    buffer_print(
        page,
        "<h2>Progress</h2><p>-Oz / best so far. Each grey line is a program, and the blue one "
        "their geometric mean.</p><svg viewBox='0 0 %d %d' role=img aria-label=Progress>",
        LEFT + WIDTH + 30, TOP + HEIGHT + 30);
    for (int i = 0; i <= TICKS; i++) {
        int y = TOP + HEIGHT - HEIGHT * i / TICKS;
        buffer_print(page,
                     "<line x1=%d x2=%d y1=%d y2=%d /><text x=%d y=%d text-anchor=end>%.3f</text>",
                     LEFT, LEFT + WIDTH, y, y, LEFT - 8, y + 4,
                     axes.lowest + (axes.highest - axes.lowest) * i / TICKS);
        buffer_print(page, "<text x=%d y=%d text-anchor=middle>%.1f s</text>",
                     LEFT + WIDTH * i / TICKS, TOP + HEIGHT + 22, axes.seconds * i / TICKS);
    }
    double mean[SAMPLES + 1] = {0};
    int count = 0;
    for (const cJSON *at = results->child; at; at = at->next, count++) {
        double ratios[SAMPLES + 1];
        for (int i = 0; i <= SAMPLES; i++) {
            ratios[i] = ratio_at(at, i == SAMPLES ? INFINITY : axes.seconds * i / SAMPLES);
            mean[i] += log(ratios[i]);
        }
        if (count < MOST_CURVES) {
            put_curve(page, axes, ratios, "", result_text(at, "benchmark"));
        }
    }
    for (int i = 0; i <= SAMPLES; i++) {
        mean[i] = exp(mean[i] / count);
    }
    put_curve(page, axes, mean, "mean", "geometric mean");
    buffer_print(page, "</svg>\n");
}

static void put_bar(buffer_t *page, double share) {
    buffer_print(page, "<td class=bar><div style='width:%.1f%%'></div>\n", 100 * fmax(share, 0));
}

static void put_programs(buffer_t *page, const cJSON *results, axes_t axes) {
    buffer_print(
        page, "<h2>Programs</h2><p>Open a name for its sequence. The score is (O0 &minus; best) / "
              "(O0 &minus; Oz).</p><table><tr><th>program<th>-O0<th>-Oz<th>best<th>score"
              "<th>output<th>-Oz / best<th>");
    for (const cJSON *at = results->child; at; at = at->next) {
        SCOPED_BUFFER actions = {0};
        result_write_actions(at, &actions);
        buffer_print(page, "<tr><td><details><summary>");
        put_text(page, result_text(at, "benchmark"));
        buffer_print(page, "</summary><code>");
        put_text(page, actions.data);
        buffer_print(page, "</code></details><td>%.0f<td>%.0f<td>%.0f", json_number(at, "initial"),
                     json_number(at, "baseline"), json_number(at, "best"));
        double score = json_number(at, "score");
        isnan(score) ? buffer_print(page, "<td title='-Oz is no smaller than -O0'>none")
                     : buffer_print(page, "<td>%.3f", score);
        buffer_print(page, "<td>%s<td>%.3f", result_is_checked(at) ? "right" : "not run",
                     json_number(at, "ratio"));
        put_bar(page, (json_number(at, "ratio") - 1) / (axes.highest - 1));
    }
    buffer_print(page, "</table>\n");
}

typedef struct {
    const char *name;
    const cJSON *last_winner;
    double winners;
    double removed; // instructions, by all its uses but as a first action
} pass_tally_t;

typedef struct {
    table_t *by_name;
    pass_tally_t **at;
    size_t count;
    size_t capacity;
} tallies_t;

static void tally_winner(tallies_t *tallies, const cJSON *result) {
    const cJSON *counts = cJSON_GetObjectItem(result, "instructions");
    const cJSON *after = counts ? counts->child : NULL;
    double before = NAN;
    for (const cJSON *action = cJSON_GetObjectItem(result, "actions")->child; action && after;
         action = action->next, after = after->next) {
        pass_tally_t *tally = table_get(tallies->by_name, slice_of(action->valuestring));
        if (!tally) {
            tally = memory_new(1, sizeof *tally);
            tally->name = action->valuestring;
            table_put(tallies->by_name, slice_of(tally->name), tally, 0);
            tallies->at = memory_grow(tallies->at, &tallies->capacity, tallies->count + 1,
                                      sizeof(pass_tally_t *));
            tallies->at[tallies->count++] = tally;
        }
        tally->winners += tally->last_winner != result;
        tally->last_winner = result;
        tally->removed += isnan(before) ? 0 : before - after->valuedouble;
        before = after->valuedouble;
    }
}

static int compare_tallies(const void *a, const void *b) {
    const pass_tally_t *left = *(pass_tally_t *const *)a;
    const pass_tally_t *right = *(pass_tally_t *const *)b;
    double difference = right->winners != left->winners ? right->winners - left->winners
                                                        : right->removed - left->removed;
    return (difference > 0) - (difference < 0);
}

static void put_passes(buffer_t *page, const cJSON *results) {
    tallies_t tallies = {.by_name = table_new(TABLE_UNLIMITED, free)};
    for (const cJSON *at = results->child; at; at = at->next) {
        tally_winner(&tallies, at);
    }
    if (tallies.count > 0) {
        qsort(tallies.at, tallies.count, sizeof(pass_tally_t *), compare_tallies);
    }
    buffer_print(
        page, "<h2>Passes that mattered</h2><p>The actions that most winners hold, and the "
              "instructions that they removed there. A sequence's first action is not counted, and "
              "one that adds instructions opens the way for a later one.</p>"
              "<table><tr><th>action<th>removed<th>winners<th>");
    for (size_t i = 0; i < tallies.count && i < MOST_PASSES; i++) {
        buffer_print(page, "<tr><td><code>");
        put_text(page, tallies.at[i]->name);
        buffer_print(page, "</code><td>%.0f<td>%.0f", tallies.at[i]->removed,
                     tallies.at[i]->winners);
        put_bar(page, tallies.at[i]->winners / tallies.at[0]->winners);
    }
    buffer_print(page, "</table>\n");
    table_destroy(&tallies.by_name);
    free(tallies.at);
}

static void put_failures(buffer_t *page, const cJSON *failures) {
    buffer_print(page, "<h2>Failed</h2><table>");
    for (const cJSON *at = failures->child; at; at = at->next) {
        buffer_print(page, "<tr><td>");
        put_text(page, result_text(at, "benchmark"));
        buffer_print(page, "<td class=text>");
        put_text(page, result_text(at, "message"));
    }
    buffer_print(page, "</table>\n");
}

void report_write(const cJSON *results, const cJSON *failures, const char *objective,
                  buffer_t *page) {
    buffer_append_text(page, HEAD);
    buffer_print(page, "<h1>optfleet search</h1><p>Objective: ");
    put_text(page, objective);
    buffer_print(page, ". Programs: %d searched, %d failed.", cJSON_GetArraySize(results),
                 cJSON_GetArraySize(failures));
    if (results->child) {
        buffer_print(page, " Geometric mean of -Oz / best: <b>%.3f</b>.</p>",
                     results_mean_ratio(results));
        axes_t axes = axes_of(results);
        put_progress(page, results, axes);
        put_programs(page, results, axes);
        put_passes(page, results);
    }
    if (failures->child) {
        put_failures(page, failures);
    }
}
