// The search for the fastest sequence: a hill climb from default<O3>.
//
// Timings are noisy and hosts differ, so no time is ever compared with an earlier one. A candidate
// meets the best so far in turn on one core, and replaces it only after winning a longer rematch.
#include "client/env/env.h"

#include "client/util/sized.h"
#include "common/base/random.h"
#include "common/env/catalog.h"
#include "common/os/clock.h"

enum {
    DEFAULT_BUDGET_MS = 10000,
    DEFAULT_RUNS = 3,
    DEFAULT_CONFIRMATION_RUNS = 20,
    LEAST_REMATCH_RUNS = 8,
    MOST_IN_FLIGHT = 256,
    LONGEST = 64,
    MOST_ADDED = 3,
    LEAST_TIMEOUT_MS = 5000,
};

#define BASELINE "default<O3>"

static const double LEAST_GAIN = 1.005;

// Drawn as often as all the standard actions together.
static const char *const FOR_SPEED[] = {
    BASELINE,
    "default<O2>",
    "lto<O3>",
    "-loop-unroll",
    "-loop-rotate",
    "-licm",
    "-loop-unswitch",
    "-loop-vectorize",
    "-slp-vectorizer",
    "-inline",
    "-gvn",
    "-gvn-hoist",
    "-jump-threading",
    "-indvars",
    "-loop-versioning",
    "-reg2mem",
    "-sroa",
    "-instcombine",
    "-simplifycfg",
    "-argpromotion",
    "-tailcallelim",
    "-sink",
    "-speculative-execution",
    "-reassociate",
    "-loop-distribute",
    "-slsr",
    "dfa-jump-threading",
};

typedef struct {
    optfleet_runtime_search_options_t options;
    optfleet_runtime_report_t report;
    random_t random;
    int64_t start_ms;
    uint64_t proposed;
    optfleet_env_t *root;
    optfleet_env_t *baseline;
    optfleet_env_t *best;
    optfleet_env_t *ring[MOST_IN_FLIGHT];
    size_t ring_size;
} runtime_search_t;

static const char *draw(runtime_search_t *search) {
    if (random_below(&search->random, 2)) {
        return FOR_SPEED[random_below(&search->random, COUNT_OF(FOR_SPEED))];
    }
    size_t index = 0;
    do {
        index = random_below(&search->random, CATALOG_SIZE);
    } while (optfleet_action_is_unsafe(index) && !search->options.unsafe);
    return CATALOG[index].flag;
}

// The best sequence without its idle actions, perhaps less one more, and with a few new ones in one
// place. Returns its length.
static size_t mutate(runtime_search_t *search, optfleet_action_t actions[LONGEST + MOST_ADDED]) {
    size_t depth = optfleet_env_depth(search->best);
    optfleet_move_t *moves = memory_new(depth + 1, sizeof *moves);
    optfleet_env_history(search->best, moves);
    size_t dropped = depth > 1 ? random_below(&search->random, 4 * depth) : depth;
    size_t count = 0;
    for (size_t i = 0; i < depth && count < LONGEST; i++) {
        if (!moves[i].had_no_effect && i != dropped) {
            actions[count++] = (optfleet_action_t){.text = moves[i].action.text};
        }
    }
    free(moves);
    size_t added = 1 + random_below(&search->random, MOST_ADDED);
    size_t at = random_below(&search->random, count + 1);
    memmove(actions + at + added, actions + at, (count - at) * sizeof *actions);
    for (size_t i = 0; i < added; i++) {
        actions[at + i] = (optfleet_action_t){.text = draw(search)};
    }
    return count + added;
}

// `words` gets those of a sequence between blanks. The caller frees the result.
static optfleet_action_t *split(const char *sequence, argv_t *words) {
    for (const char *at = sequence + strspn(sequence, " \t\n"); *at; at += strspn(at, " \t\n")) {
        argv_add(words, "%.*s", (int)strcspn(at, " \t\n"), at);
        at += strcspn(at, " \t\n");
    }
    optfleet_action_t *actions = memory_new(words->count + 1, sizeof *actions);
    for (size_t i = 0; i < words->count; i++) {
        actions[i].text = words->words[i];
    }
    return actions;
}

static status_t propose(runtime_search_t *search, optfleet_env_t **env, err_t *err) {
    optfleet_action_t mutant[LONGEST + MOST_ADDED];
    optfleet_measure_t measure = {sizeof measure, search->options.runs, search->best};
    optfleet_request_t request = {.size = sizeof request, .measure = &measure};
    SCOPED_ARGV words = {0};
    optfleet_action_t *opening = NULL;
    if (search->proposed < search->options.opening_count) {
        request.actions = opening = split(search->options.openings[search->proposed], &words);
        request.action_count = words.count;
    } else {
        request.actions = mutant;
        request.action_count = mutate(search, mutant);
    }
    search->proposed++;
    *env = optfleet_env_fork(search->root);
    status_t status = optfleet_env_send(*env, &request, err);
    free(opening);
    return status;
}

// `*run` lasts until the next request of `env`.
static status_t meet(optfleet_env_t *env, const optfleet_env_t *rival, uint64_t runs,
                     const optfleet_run_t **run, err_t *err) {
    optfleet_measure_t measure = {sizeof measure, runs, rival};
    TRY(optfleet_env_run(
        env, &(optfleet_request_t){sizeof(optfleet_request_t), .measure = &measure}, NULL, err));
    *run = optfleet_env_last_run(env);
    return OPTFLEET_OK;
}

static status_t judge(runtime_search_t *search, optfleet_env_t **candidate, err_t *err) {
    status_t status = optfleet_env_receive(*candidate, NULL, err);
    const optfleet_run_t *run = optfleet_env_last_run(*candidate);
    search->report.evaluations++;
    search->report.steps += optfleet_env_steps(*candidate);
    if (status == OPTFLEET_OK && run->outcome == OPTFLEET_PASS &&
        run->paired_speedup > LEAST_GAIN) {
        uint64_t runs = search->options.runs;
        status = meet(*candidate, search->best,
                      runs > LEAST_REMATCH_RUNS ? runs : LEAST_REMATCH_RUNS, &run, err);
        if (status == OPTFLEET_OK && run->outcome == OPTFLEET_PASS && run->paired_low > 1) {
            optfleet_env_destroy(&search->best);
            search->best = optfleet_env_fork(*candidate);
        }
    }
    search->report.rejected +=
        status == OPTFLEET_OK ? run->outcome != OPTFLEET_PASS : status == OPTFLEET_FAILED;
    optfleet_env_destroy(candidate);
    return status == OPTFLEET_FAILED ? OPTFLEET_OK : status;
}

static bool is_late(const runtime_search_t *search) {
    uint64_t budget_ms = search->options.budget_ms;
    return budget_ms && (uint64_t)(clock_now_ms() - search->start_ms) >= budget_ms;
}

static bool is_due(void *opaque) {
    const runtime_search_t *search = opaque;
    bool arrived = false;
    for (size_t i = 0; i < search->ring_size; i++) {
        arrived = arrived || (search->ring[i] && optfleet_env_arrival(search->ring[i]));
    }
    return arrived || is_late(search);
}

static status_t climb(runtime_search_t *search, err_t *err) {
    uint64_t most = search->options.max_evaluations ? search->options.max_evaluations : UINT64_MAX;
    while (!is_late(search) && search->report.evaluations < most) {
        for (size_t i = 0; i < search->ring_size; i++) {
            if (!search->ring[i] && search->proposed + 1 < most) { // the baseline counts as one
                TRY(propose(search, &search->ring[i], err));
            }
        }
        TRY(session_wait(search->root->fleet, (wait_t){is_due, search}, err));
        for (size_t i = 0; i < search->ring_size && !is_late(search); i++) {
            if (search->ring[i] && optfleet_env_arrival(search->ring[i])) {
                TRY(judge(search, &search->ring[i], err));
            }
        }
    }
    return OPTFLEET_OK;
}

static status_t check_start(const runtime_search_t *search, const optfleet_run_t *run,
                            const char *when, err_t *err) {
    return run->outcome == OPTFLEET_PASS
               ? OPTFLEET_OK
               : err_set(err, OPTFLEET_BAD_PROGRAM, "%.300s fails %s, with %s: %s",
                         optfleet_program_name(search->root->program), when,
                         OUTCOME_NAMES[run->outcome], run->message);
}

static status_t line_up(runtime_search_t *search, optfleet_program_t *program, err_t *err) {
    TRY(optfleet_program_wait(program, err));
    optfleet_env_options_t options = {
        .size = sizeof options,
        .step_timeout_ms =
            program->fleet->step_timeout_ms ? 0 : LEAST_TIMEOUT_MS + 2 * program->instructions};
    optfleet_runtime_options_t runtime = {.size = sizeof runtime,
                                          .codegen = search->options.codegen};
    TRY(optfleet_env_new(program->fleet, &options, &search->root, err));
    TRY(optfleet_env_set_runtime(search->root, &runtime, err));
    TRY(optfleet_env_reset(search->root, program, NULL, err));
    const optfleet_run_t *run = NULL;
    TRY(meet(search->root, NULL, search->options.runs, &run, err));
    TRY(check_start(search, run, "before any pass", err));
    search->report.initial = run->estimate;

    search->baseline = optfleet_env_fork(search->root);
    optfleet_measure_t check = {.size = sizeof check, .untimed = true};
    optfleet_request_t request = {sizeof request, &(optfleet_action_t){.text = BASELINE}, 1,
                                  .measure = &check};
    TRY(optfleet_env_run(search->baseline, &request, NULL, err));
    TRY(check_start(search, optfleet_env_last_run(search->baseline), "after " BASELINE, err));
    search->best = optfleet_env_fork(search->baseline);
    search->report.evaluations = search->report.steps = 1;
    uint64_t workers = program->shard->workers;
    search->ring_size = workers < MOST_IN_FLIGHT ? workers + !workers : MOST_IN_FLIGHT;
    search->start_ms = clock_now_ms();
    return OPTFLEET_OK;
}

// The runs that chose the winner flatter it, so only new ones are reported.
static status_t confirm(runtime_search_t *search, err_t *err) {
    const optfleet_run_t *run = NULL;
    optfleet_runtime_report_t *report = &search->report;
    TRY(meet(search->best, search->baseline, search->options.confirmation_runs, &run, err));
    if (run->outcome == OPTFLEET_PASS && run->paired_speedup > 1) {
        report->baseline = run->estimate * run->speedup;
        report->speedup = run->paired_speedup;
        report->speedup_low = run->paired_low;
        report->speedup_high = run->paired_high;
    } else {
        optfleet_env_destroy(&search->best);
        search->best = optfleet_env_fork(search->baseline);
        TRY(meet(search->best, NULL, search->options.runs, &run, err));
        TRY(check_start(search, run, "after " BASELINE, err));
        report->baseline = run->estimate;
        report->speedup = report->speedup_low = report->speedup_high = 1;
    }
    report->best = run->estimate;
    text_print(report->host, sizeof report->host, "%s", run->host);
    return OPTFLEET_OK;
}

static void clear_ring(runtime_search_t *search) {
    for (size_t i = 0; i < search->ring_size; i++) {
        optfleet_env_destroy(&search->ring[i]);
    }
}

static status_t run_search(runtime_search_t *search, optfleet_program_t *program, err_t *err) {
    TRY(line_up(search, program, err));
    status_t status = climb(search, err);
    clear_ring(search);
    search->report.interrupted = status == OPTFLEET_INTERRUPTED;
    TRY(search->report.interrupted ? OPTFLEET_OK : status);
    if (search->options.confirming) {
        search->options.confirming(search->options.confirming_context);
    }
    TRY(confirm(search, err));
    search->report.elapsed_ms = (uint64_t)(clock_now_ms() - search->start_ms);
    return OPTFLEET_OK;
}

status_t optfleet_search_runtime(optfleet_program_t *program,
                                 const optfleet_runtime_search_options_t *options,
                                 optfleet_env_t **best, optfleet_runtime_report_t *report,
                                 err_t *error) {
    runtime_search_t search = {0};
    optfleet_runtime_search_options_t *own = &search.options;
    *best = NULL;
    TRY(sized_copy(own, sizeof *own, options, error));
    own->budget_ms = own->budget_ms || own->max_evaluations ? own->budget_ms : DEFAULT_BUDGET_MS;
    own->runs = own->runs ? own->runs : DEFAULT_RUNS;
    own->confirmation_runs =
        own->confirmation_runs > 1 ? own->confirmation_runs : DEFAULT_CONFIRMATION_RUNS;
    search.random.state = own->seed;
    status_t status = run_search(&search, program, error);
    if (status == OPTFLEET_OK) {
        *best = optfleet_env_fork(search.best);
    }
    if (status == OPTFLEET_OK && report) {
        search.report.size = report->size;
        memcpy(report, &search.report,
               report->size < sizeof *report ? report->size : sizeof *report);
    }
    optfleet_env_destroy(&search.best);
    optfleet_env_destroy(&search.baseline);
    optfleet_env_destroy(&search.root);
    return status;
}
