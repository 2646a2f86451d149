// Spreads the budget over the units, on several threads. Each thread waits for a compiler most of
// the time, and holds the one lock for all else.
#include "cli/tune/project.h"

#include "common/os/clock.h"
#include "common/os/diag.h"
#include "common/os/progress.h"
#include "common/os/signals.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <unistd.h>

enum { POLL_MS = 100, SAVE_MS = 2000, VERIFY_MS = 60000 };

#define MOST_KEPT_BYTES (1024 * MIB)

// A unit's share of the time follows what it has lately saved, plus this share of its code.
static const double EXPECTED_GAIN = 0.01;
static const double GAIN_DECAY = 0.8; // with each batch

// Compiles that a unit still needs once the budget is spent: the last check, and verifying.
static const double FINAL_COMPILES = 2;

typedef struct {
    project_t *project;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    size_t threads; // that are running
    size_t next;    // unit to prepare
    size_t kept_bytes;
    int64_t start_ms;
    double search_ms;
    bool ending; // after Ctrl-C
    bool unsaved;
} schedule_t;

static void *prepare_units(void *context) {
    schedule_t *schedule = context;
    pthread_mutex_lock(&schedule->lock);
    while (schedule->next < schedule->project->count && !project_is_stopped(schedule->project)) {
        tuned_unit_t *unit = &schedule->project->units[schedule->next++];
        pthread_mutex_unlock(&schedule->lock);
        int64_t start_ms = clock_now_ms();
        if (unit->failure.status == OPTFLEET_OK) {
            unit_prepare(unit, &unit->failure);
        }
        unit->whole_ms = (double)(clock_now_ms() - start_ms);
        pthread_mutex_lock(&schedule->lock);
    }
    schedule->threads--;
    pthread_cond_broadcast(&schedule->changed);
    pthread_mutex_unlock(&schedule->lock);
    return NULL;
}

static double share_spent(const schedule_t *schedule) {
    const project_t *project = schedule->project;
    double time = (double)(clock_now_ms() - schedule->start_ms) / schedule->search_ms;
    double count = project->most_candidates
                       ? (double)project->candidates / (double)project->most_candidates
                       : 0;
    return schedule->ending || signals_stop_count() > 0 ? 1 : fmax(time, count);
}

// A batch that has begun goes first, so that few units are under way at once.
static tuned_unit_t *choose(const project_t *project, bool *any_running) {
    tuned_unit_t *chosen = NULL;
    double most = -1;
    for (tuned_unit_t *unit = project->units; unit < project->units + project->count; unit++) {
        *any_running = *any_running || unit->running > 0;
        double claim = (EXPECTED_GAIN * (double)unit->baseline.code_bytes + unit->recent_gain) /
                       (unit->spent_ms + 1);
        claim = unit->issued < unit->batch ? INFINITY : unit->running ? -1 : claim;
        if (unit->tuner && !unit->over && claim > most) {
            chosen = unit;
            most = claim;
        }
    }
    return chosen;
}

// Returns the cost. `recipe` gets the recipe as it would be stored.
static double verify(schedule_t *schedule, tuned_unit_t *unit, const char *text,
                     unit_recipe_t *recipe) {
    unit->running++;
    pthread_mutex_unlock(&schedule->lock);
    double cost = project_verify(schedule->project, unit, text, recipe);
    pthread_mutex_lock(&schedule->lock);
    unit->running--;
    unit->verified_ms = clock_now_ms();
    return cost;
}

// The compiler may have changed since a recipe was stored, and other units may have.
static void verify_stored(schedule_t *schedule, tuned_unit_t *unit) {
    unit_recipe_t *const stored[] = {&unit->earlier, &unit->found};
    for (size_t i = 0; i < COUNT_OF(stored); i++) {
        unit_recipe_t recipe = {0};
        double cost = stored[i]->text ? verify(schedule, unit, stored[i]->text, &recipe) : INFINITY;
        recipe.untested = stored[i]->untested;
        if (!project_is_stopped(schedule->project)) {
            recipes_assign(stored[i], cost < unit->kept_cost ? &recipe : NULL);
        }
        unit->kept_cost = fmin(unit->kept_cost, cost);
        recipes_assign(&recipe, NULL);
    }
}

static void keep_best(schedule_t *schedule, tuned_unit_t *unit) {
    double searched = 0;
    const char *text = tuner_best(unit->tuner, &searched);
    if (!text || searched >= fmin(unit->verified_cost, unit->kept_cost)) {
        return;
    }
    unit->verified_cost = searched;
    unit_recipe_t recipe = {0};
    double cost = verify(schedule, unit, text, &recipe);
    if (cost < unit->kept_cost) {
        unit->kept_cost = cost;
        recipes_assign(&unit->found, &recipe);
        schedule->unsaved = true;
    }
    recipes_assign(&recipe, NULL);
}

static void plan_batch(schedule_t *schedule, tuned_unit_t *unit) {
    unit->batch = unit->issued = 0;
    if (unit->spent_ms == 0) {
        unit->spent_ms = 1;
        unit->over = share_spent(schedule) >= 1; // its turn has come too late
        if (!unit->over) {
            verify_stored(schedule, unit);
            unit->verified_ms = clock_now_ms();
        }
        return;
    }
    size_t batch = tuner_plan(unit->tuner, share_spent(schedule));
    double gain = tuner_gain(unit->tuner);
    unit->recent_gain = unit->recent_gain * GAIN_DECAY + gain - unit->gain;
    unit->gain = gain;
    if (batch == 0 || clock_now_ms() - unit->verified_ms > VERIFY_MS) {
        keep_best(schedule, unit);
    }
    schedule->kept_bytes += unit_kept_bytes(unit) - unit->counted_bytes;
    if (batch == 0 || schedule->kept_bytes > MOST_KEPT_BYTES) {
        schedule->kept_bytes -= unit_kept_bytes(unit);
        unit_forget(unit);
    }
    unit->counted_bytes = unit_kept_bytes(unit);
    unit->batch = batch;
    unit->over = batch == 0;
    if (unit->over && unit->failure.status != OPTFLEET_OK) {
        diag("tune", "no candidate for %s could be built: %s", unit->name, unit->failure.message);
    }
}

static void run_candidate(schedule_t *schedule, tuned_unit_t *unit) {
    size_t index = unit->issued++;
    if (index > 0 && share_spent(schedule) >= 1) {
        return;
    }
    const candidate_t *candidate = tuner_candidate(unit->tuner, index);
    unit->running++;
    pthread_mutex_unlock(&schedule->lock);
    int64_t start_ms = clock_now_ms();
    measurement_t measurement = {0};
    err_t err;
    status_t status = unit_measure(unit, candidate, &measurement, &err);
    pthread_mutex_lock(&schedule->lock);
    unit->running--;
    // With a limit on candidates, size stands in for time, so that one job repeats its results.
    unit->spent_ms += schedule->project->most_candidates ? (double)unit->baseline.code_bytes
                                                         : (double)(clock_now_ms() - start_ms);
    schedule->project->candidates++;
    if (status == OPTFLEET_OK &&
        (candidate->partial || project_can_link(schedule->project, unit, &measurement))) {
        tuner_report(unit->tuner, index, buffer_slice(&measurement.table), measurement.bytes);
    }
    unit->any_built = unit->any_built || status == OPTFLEET_OK;
    unit->failure = unit->any_built || status == OPTFLEET_INTERRUPTED ? (err_t){0} : err;
    measurement_release(&measurement);
}

static void *tune_units(void *context) {
    schedule_t *schedule = context;
    pthread_mutex_lock(&schedule->lock);
    for (bool going = true; going && !project_is_stopped(schedule->project);) {
        going = false;
        tuned_unit_t *unit = choose(schedule->project, &going);
        if (unit) {
            (unit->issued < unit->batch ? run_candidate : plan_batch)(schedule, unit);
            pthread_cond_broadcast(&schedule->changed);
            going = true;
        } else if (going) {
            pthread_cond_wait(&schedule->changed, &schedule->lock);
        }
    }
    schedule->threads--;
    pthread_cond_broadcast(&schedule->changed);
    pthread_mutex_unlock(&schedule->lock);
    return NULL;
}

// The bytes are the search's own estimate, until a recipe is verified.
static void show(const schedule_t *schedule, progress_line_t *line) {
    const project_t *project = schedule->project;
    if (schedule->search_ms <= 0) {
        progress_show(line, "compiling unit %zu of %zu", schedule->next, project->count);
        return;
    }
    double before = 0;
    double saved = 0;
    for (tuned_unit_t *unit = project->units; unit < project->units + project->count; unit++) {
        double cost = INFINITY;
        if (unit->tuner) {
            tuner_best(unit->tuner, &cost);
            saved += unit->baseline_cost - fmin(cost, unit->kept_cost);
        }
        before += (double)unit->baseline.bytes;
    }
    progress_show(line, "%5.0f s  %.0f bytes saved (%.1f%%)  %" PRIu64 " candidates",
                  (double)(clock_now_ms() - schedule->start_ms) / 1000, saved,
                  100 * saved / fmax(before, 1), project->candidates);
}

// Shows progress and saves the recipes until the threads have ended.
static status_t run_threads(schedule_t *schedule, void *(*work)(void *), err_t *err) {
    project_t *project = schedule->project;
    pthread_t *threads = memory_new(project->jobs, sizeof *threads);
    size_t started = 0;
    pthread_mutex_lock(&schedule->lock);
    while (started < project->jobs &&
           pthread_create(&threads[started], NULL, work, schedule) == 0) {
        started++;
    }
    schedule->threads = started;
    status_t status =
        started ? OPTFLEET_OK : err_set(err, OPTFLEET_SYSTEM, "cannot start a thread");
    int64_t saved_ms = clock_now_ms();
    progress_line_t line = {project->quiet, .next_ms = saved_ms + POLL_MS};
    while (schedule->threads > 0) {
        int64_t until_ns = clock_read_ns(CLOCK_REALTIME) + (int64_t)POLL_MS * 1000000;
        pthread_cond_timedwait(&schedule->changed, &schedule->lock,
                               &(struct timespec){until_ns / 1000000000, until_ns % 1000000000});
        int64_t now_ms = clock_now_ms();
        show(schedule, &line);
        if (schedule->search_ms > 0 && !schedule->ending && signals_stop_count() > 0) {
            progress_erase(&line);
            diag("tune", "stopping, to save what has been found; press Ctrl-C again to skip that");
            schedule->ending = true;
        }
        if (schedule->unsaved && now_ms - saved_ms >= SAVE_MS && status == OPTFLEET_OK) {
            status = project_save(project, err);
            schedule->ending = schedule->ending || status != OPTFLEET_OK;
            schedule->unsaved = false;
            saved_ms = now_ms;
        }
    }
    pthread_mutex_unlock(&schedule->lock);
    while (started > 0) {
        pthread_join(threads[--started], NULL);
    }
    progress_erase(&line);
    free(threads);
    return status;
}

status_t schedule_run(project_t *project, err_t *err) {
    schedule_t schedule = {project, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
    TRY(run_threads(&schedule, prepare_units, err));
    if (project_is_stopped(project)) {
        return err_set(err, OPTFLEET_INTERRUPTED, "interrupted before the search began");
    }
    tests_mark_units(project);
    TRY(project_begin(project, err));
    double final_ms = 0;
    for (size_t i = 0; i < project->count; i++) {
        final_ms += project->units[i].tuner ? project->units[i].whole_ms : 0;
    }
    final_ms *=
        FINAL_COMPILES / (double)(project->count < project->jobs ? project->count : project->jobs);
    schedule.search_ms =
        fmax((double)project->budget_ms - final_ms, (double)project->budget_ms / 2);
    schedule.start_ms = clock_now_ms();
    project->stops_handled = 1; // the first Ctrl-C only ends the budget
    if (!project->quiet) {
        diag("tune", "tuning %zu units for %g s", project->count,
             (double)project->budget_ms / 1000);
    }
    TRY(run_threads(&schedule, tune_units, err));
    return project_save(project, err);
}
