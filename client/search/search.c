// Runs a strategy on the fleet: keeps a ring of candidates in flight, and takes their results in
// the order they were sent, so that timing does not steer the search.
#include "client/episode/env.h"
#include "client/search/climb.h"
#include "client/sized.h"
#include "common/os/clock.h"

enum {
    DEFAULT_BUDGET_MS = 10000,
    REPORT_INTERVAL_MS = 100,
    CANDIDATES_PER_WORKER = 6,
    MOST_CANDIDATES = 1024,
    // One pass that hangs must not use up the budget. This is about twenty times what the whole of
    // default<Oz> takes.
    LEAST_TIMEOUT_MS = 1500,
    TIMEOUT_MS_PER_INSTRUCTION = 1,
};

typedef struct {
    optfleet_search_options_t options;
    reward_t reward; // that the log gets; its cost is the objective
    optfleet_program_t *program;
    optfleet_env_t *ring[MOST_CANDIDATES];
    size_t ring_size;
    uint64_t sent;
    climb_t climb;
    optfleet_progress_t progress;
    int64_t start_ms;
    int64_t reported_ms;
} search_t;

static void report(search_t *search, int64_t now_ms) {
    search->reported_ms = now_ms;
    search->progress.elapsed_ms = (uint64_t)(now_ms - search->start_ms);
    search->progress.best = (int64_t)search->climb.best.cost;
    if (search->options.progress) {
        search->options.progress(&search->progress, search->options.progress_context);
    }
}

static optfleet_env_t *oldest(const search_t *search) {
    return search->ring[search->progress.evaluations % search->ring_size];
}

// The baseline's own sequence is always waited for, so the result is never worse than that.
static bool is_spent(const search_t *search, int64_t now_ms) {
    const optfleet_search_options_t *options = &search->options;
    uint64_t evaluations = search->progress.evaluations;
    return evaluations > 0 &&
           ((options->budget_ms && (uint64_t)(now_ms - search->start_ms) >= options->budget_ms) ||
            (options->max_evaluations && evaluations >= options->max_evaluations));
}

static bool has_arrived(void *opaque) {
    search_t *search = opaque;
    int64_t now_ms = clock_now_ms();
    if (now_ms - search->reported_ms >= REPORT_INTERVAL_MS) {
        report(search, now_ms);
    }
    return optfleet_env_arrival(oldest(search)) || is_spent(search, now_ms);
}

static status_t fill_ring(search_t *search, err_t *err) {
    while (search->sent < search->progress.evaluations + search->ring_size) {
        optfleet_env_t *env = search->ring[search->sent++ % search->ring_size];
        proposal_t proposal;
        climb_propose(&search->climb, &proposal);
        env_begin(env, search->program, proposal.prefix,
                  proposal.prefix ? proposal.prefix->place : (place_t){0});
        optfleet_request_t request = {sizeof request, proposal.actions, proposal.count};
        TRY(optfleet_env_send(env, &request, err));
    }
    return OPTFLEET_OK;
}

static status_t take_oldest(search_t *search, err_t *err) {
    optfleet_env_t *env = oldest(search);
    uint64_t steps_before = env->place.steps;
    const optfleet_result_t *result = NULL;
    status_t status = optfleet_env_receive(env, &result, err);
    search->progress.evaluations++;
    if (status == OPTFLEET_OK) {
        search->progress.steps += env->place.steps - steps_before;
        climb_learn(&search->climb, env->trail, result->passed);
    }
    return status == OPTFLEET_FAILED ? OPTFLEET_OK : status; // that costs only this candidate
}

static status_t explore(search_t *search, err_t *err) {
    while (!is_spent(search, clock_now_ms())) {
        TRY(fill_ring(search, err));
        TRY(session_wait(search->program->fleet, (wait_t){has_arrived, search}, err));
        if (optfleet_env_arrival(oldest(search))) {
            TRY(take_oldest(search, err));
        }
    }
    return OPTFLEET_OK;
}

static bool knows_baseline(void *opaque) {
    search_t *search = opaque;
    return program_is_settled(search->program, (queries_t){&search->reward.baseline, 1});
}

static status_t prepare(search_t *search, err_t *err) {
    optfleet_program_t *program = search->program;
    optfleet_t *fleet = program->fleet;
    TRY(optfleet_program_wait(program, err));
    uint64_t timeout_ms = LEAST_TIMEOUT_MS + program->instructions * TIMEOUT_MS_PER_INSTRUCTION;
    optfleet_env_options_t options = {
        .size = sizeof options,
        .reward = search->reward.name,
        .step_timeout_ms = fleet->step_timeout_ms ? fleet->step_timeout_ms : timeout_ms,
    };
    TRY(optfleet_env_new(fleet, &options, &search->ring[0], err));
    queries_t baseline = {&search->reward.baseline, 1};
    program_want(program, baseline);
    TRY(optfleet_env_reset(search->ring[0], program, NULL, err));
    TRY(session_wait(fleet, (wait_t){knows_baseline, search}, err));
    TRY(program_check(program, baseline, err));
    search->progress.initial = program_fact(program, search->reward.cost)->integer;
    search->progress.baseline = program_fact(program, search->reward.baseline)->integer;
    climb_init(&search->climb, env_current(search->ring[0]), (uint64_t)search->progress.initial,
               search->options.seed, search->options.unsafe);
    uint64_t workers = program->shard->workers;
    uint64_t wanted = (workers ? workers : 1) * CANDIDATES_PER_WORKER;
    for (search->ring_size = 1;
         search->ring_size < wanted && search->ring_size < MOST_CANDIDATES;) {
        search->ring[search->ring_size++] = optfleet_env_fork(search->ring[0]);
    }
    return OPTFLEET_OK;
}

// Leaving out steps that changed nothing, or were undone, gives the same state.
static optfleet_env_t *make_winner(const search_t *search) {
    const sequence_t *best = &search->climb.best;
    const digest_t *from = &search->program->start;
    trail_t *trail = NULL;
    for (size_t i = 0; i < best->count; i++) {
        trail_push(&trail, best->steps[i]->action, from, best->steps[i]->step,
                   best->steps[i]->place);
        from = &trail->step.state;
    }
    optfleet_env_t *winner = optfleet_env_fork(search->ring[0]);
    env_begin(winner, search->program, trail, trail ? trail->place : (place_t){0});
    trail_release(&trail);
    return winner;
}

static status_t run(search_t *search, optfleet_env_t **best, err_t *err) {
    TRY(prepare(search, err));
    status_t status = explore(search, err);
    search->progress.interrupted = status == OPTFLEET_INTERRUPTED;
    if (!search->progress.interrupted) {
        TRY(status);
    }
    *best = make_winner(search);
    search->progress.finished = true;
    report(search, clock_now_ms());
    return OPTFLEET_OK;
}

status_t optfleet_search(optfleet_program_t *program, const optfleet_search_options_t *options,
                         optfleet_env_t **best, err_t *error) {
    optfleet_search_options_t own;
    *best = NULL;
    TRY(sized_copy(&own, sizeof own, options, error));
    reward_t reward;
    TRY(reward_for_objective(own.objective ? own.objective : "IrInstructionCount", &reward, error));
    if (!own.budget_ms && !own.max_evaluations) {
        own.budget_ms = DEFAULT_BUDGET_MS;
    }
    search_t *search = memory_new(1, sizeof *search);
    search->options = own;
    search->reward = reward;
    search->program = program;
    search->start_ms = clock_now_ms();
    status_t status = run(search, best, error);
    for (size_t i = 0; i < MOST_CANDIDATES; i++) {
        optfleet_env_destroy(&search->ring[i]);
    }
    climb_release(&search->climb);
    free(search);
    return status;
}
