#include "client/search/search.h"

#include "client/search/winner.h"
#include "client/util/sized.h"
#include "common/os/clock.h"

#include <math.h>

enum {
    DEFAULT_BUDGET_MS = 10000,
    REPORT_INTERVAL_MS = 100,
    CANDIDATES_PER_WORKER = 4,
    ENDING_PERCENT = 95,
    // The part of the budget in which a guided search decides for each function.
    REFINE_BYTES_PERCENT = 15,
    REFINE_INSTRUCTIONS_PERCENT = 50,
    REFINE_END_PERCENT = 90,
    // While it is above its goal, a search tries this many candidates, or as many as add up to
    // this many instructions if that is more.
    CANDIDATES_FOR_GOAL = 48,
    INSTRUCTIONS_FOR_GOAL = 200000,
    // One pass that hangs must not use up the budget. This is about twenty times what the whole of
    // default<Oz> takes.
    LEAST_TIMEOUT_MS = 1500,
    TIMEOUT_MS_PER_INSTRUCTION = 1,
};

status_t optfleet_search_start(optfleet_program_t *program,
                               const optfleet_search_options_t *options, optfleet_search_t **search,
                               err_t *error) {
    optfleet_search_t made = {0};
    optfleet_search_options_t *own = &made.options;
    *search = NULL;
    TRY(sized_copy(own, sizeof *own, options, error));
    TRY(strategy_find(own->strategy, &made.strategy, error));
    TRY(reward_for_objective(own->objective ? own->objective : "IrInstructionCount", &made.reward,
                             error));
    if (!own->budget_ms && !own->max_evaluations) {
        own->budget_ms = DEFAULT_BUDGET_MS;
    }
    made.planner.openings.at = arena_new(&made.texts, own->opening_count, sizeof(char *));
    for (size_t i = 0; i < own->opening_count; i++) {
        made.planner.openings.at[made.planner.openings.count++] =
            arena_copy(&made.texts, slice_of(own->openings[i])).data;
    }
    made.program = program_retain(program);
    *search = memcpy(memory_new(1, sizeof made), &made, sizeof made);
    return OPTFLEET_OK;
}

static void report(optfleet_search_t *search, int64_t now_ms) {
    search->reported_ms = now_ms;
    search->progress.elapsed_ms = (uint64_t)(now_ms - search->start_ms);
    if (!search->progress.finished) {
        search->progress.best = (int64_t)search->planner.climb.best.cost;
    }
    if (search->options.progress) {
        search->options.progress(&search->progress, search->options.progress_context);
    }
}

void search_report(optfleet_search_t *search, int64_t now_ms) {
    if (search->progress.evaluations > 0 && now_ms - search->reported_ms >= REPORT_INTERVAL_MS) {
        report(search, now_ms);
    }
}

static optfleet_env_t *candidate(const optfleet_search_t *search, size_t age) {
    return search->ring[(search->progress.evaluations + age) % search->ring_size];
}

static double share_spent(const optfleet_search_t *search, int64_t now_ms) {
    const optfleet_search_options_t *options = &search->options;
    double time = (double)(now_ms - search->start_ms) / (double)options->budget_ms;
    double count = (double)search->progress.evaluations / (double)options->max_evaluations;
    double share = fmax(options->budget_ms ? time : 0, options->max_evaluations ? count : 0);
    bool above_goal = options->goal > 0 &&
                      search->planner.climb.best.cost > (uint64_t)options->goal &&
                      strategy_starts_from_baseline(search->strategy);
    double least = fmax(CANDIDATES_FOR_GOAL,
                        INSTRUCTIONS_FOR_GOAL / fmax((double)search->program->instructions, 200));
    return above_goal ? fmin(share, (double)search->progress.evaluations / least) : share;
}

// The first candidate is always waited for. By default that is the baseline's own sequence, so the
// result is never worse than the baseline.
static bool has_spent(const optfleet_search_t *search, int64_t now_ms, uint64_t percent) {
    return search->progress.evaluations > 0 && share_spent(search, now_ms) >= (double)percent / 100;
}

static bool is_refining(const optfleet_search_t *search) {
    return search->refine.tuner && !search->refine.over;
}

static bool wants_to_refine(const optfleet_search_t *search, int64_t now_ms) {
    bool bytes = SPACES[search->reward.cost.space].lowered;
    return strategy_starts_from_baseline(search->strategy) && !search->has_coroutines &&
           !search->refine.tuner &&
           search->planner.opened >= search->planner.openings.count + MOVE_OPENINGS &&
           has_spent(search, now_ms, bytes ? REFINE_BYTES_PERCENT : REFINE_INSTRUCTIONS_PERCENT) &&
           !has_spent(search, now_ms, REFINE_END_PERCENT);
}

static uint64_t step_timeout_ms(const optfleet_program_t *program) {
    uint64_t own_ms = LEAST_TIMEOUT_MS + program->instructions * TIMEOUT_MS_PER_INSTRUCTION;
    return program->fleet->step_timeout_ms ? program->fleet->step_timeout_ms : own_ms;
}

static queries_t baseline_of(const optfleet_search_t *search) {
    return (queries_t){(query_t *)&search->reward.baseline, 1};
}

bool search_is_due(const optfleet_search_t *search, int64_t now_ms) {
    switch (search->stage) {
    case STAGE_LOAD:
        return program_is_settled(search->program, (queries_t){0});
    case STAGE_BASELINE:
        return optfleet_env_arrival(search->ring[0]) &&
               program_is_settled(search->program, baseline_of(search));
    case STAGE_EXPLORE:
        if (is_refining(search)) {
            return refine_is_due(&search->refine) || has_spent(search, now_ms, 100);
        }
        return search->planner.in_flight == 0 || optfleet_env_arrival(candidate(search, 0)) ||
               has_spent(search, now_ms, 100);
    default:
        return false;
    }
}

// Passes that few people use are tried only on a program whose output can be checked.
static limits_t limits_of(const optfleet_search_t *search) {
    risk_t checked = search->program->source->manifest ? RISK_UNPROVEN : RISK_NONE;
    return (limits_t){search->options.unsafe ? RISK_UNSAFE : checked,
                      optfleet_llvm_major(search->program->fleet)};
}

static bool has_coroutines(const optfleet_source_t *source) {
    bool found = false;
    for (size_t i = 0; i < source->count && !found; i++) {
        slice_t file = source->files[i].data;
        found = memmem(file.data, file.size, "llvm.coro.id", strlen("llvm.coro.id"));
    }
    return found;
}

static status_t ask_for_baseline(optfleet_search_t *search, int64_t now_ms, err_t *err) {
    optfleet_program_t *program = search->program;
    optfleet_t *fleet = program->fleet;
    TRY(program_check(program, (queries_t){0}, err));
    limits_t limits = limits_of(search);
    const char *moves[MOVE_COUNT];
    for (size_t i = 0; i < MOVE_COUNT; i++) {
        const char *allowed = move_restrict(slice_of(move_name(i)), limits, &search->texts);
        moves[i] = allowed ? allowed : move_name(i);
    }
    optfleet_env_options_t options = {
        .size = sizeof options,
        .reward = search->reward.name,
        .actions = moves,
        .action_count = MOVE_COUNT,
        .step_timeout_ms = step_timeout_ms(program),
    };
    uint64_t workers = search->options.workers ? search->options.workers : program->shard->workers;
    workers = workers < MOST_IN_FLIGHT / CANDIDATES_PER_WORKER
                  ? workers + !workers
                  : MOST_IN_FLIGHT / CANDIDATES_PER_WORKER;
    search->ring_size = workers * CANDIDATES_PER_WORKER;
    search->ring = memory_new(search->ring_size, sizeof(optfleet_env_t *));
    TRY(optfleet_env_new(fleet, &options, &search->ring[0], err));
    program_want(program, baseline_of(search));
    search->start_ms = now_ms;
    search->stage = STAGE_BASELINE;
    return optfleet_env_send_reset(search->ring[0], program, err);
}

static status_t take_baseline(optfleet_search_t *search, err_t *err) {
    const optfleet_program_t *program = search->program;
    TRY(optfleet_env_receive(search->ring[0], NULL, err));
    TRY(program_check(program, baseline_of(search), err));
    search->progress.initial = program_fact(program, search->reward.cost)->integer;
    search->progress.baseline = program_fact(program, search->reward.baseline)->integer;
    climb_init(&search->planner.climb, env_current(search->ring[0]),
               (uint64_t)search->progress.initial, search->options.seed, limits_of(search));
    search->planner.opening_limits = limits_of(search);
    if (program->source->manifest) {
        search->planner.opening_limits.most_risk = RISK_UNSAFE; // the caller's own, and checked
    }
    search->has_coroutines = has_coroutines(program->source);
    for (size_t i = 1; i < search->ring_size; i++) {
        search->ring[i] = optfleet_env_fork(search->ring[0]);
    }
    search->stage = STAGE_EXPLORE;
    return OPTFLEET_OK;
}

static status_t fill_ring(optfleet_search_t *search, err_t *err) {
    planner_t *planner = &search->planner;
    while (planner->in_flight < search->ring_size) {
        proposal_t proposal = {0};
        if (!strategy_propose(search->strategy, planner, &proposal)) {
            break;
        }
        // Other passes may copy a coroutine's suspension points until coro-early has marked them.
        bool is_baseline = search->progress.evaluations + planner->in_flight == 0 &&
                           strategy_starts_from_baseline(search->strategy);
        if (search->has_coroutines && !proposal.prefix && !is_baseline) {
            proposal_prepend(&proposal, "-coro-early");
        }
        optfleet_env_t *env = candidate(search, planner->in_flight);
        env_begin(env, search->program, proposal.prefix,
                  proposal.prefix ? proposal.prefix->position : (log_position_t){0});
        optfleet_request_t request = {sizeof request, proposal.actions, proposal.count};
        status_t status = optfleet_env_send(env, &request, err);
        arena_release(&proposal.words);
        TRY(status);
        planner->in_flight++;
    }
    return OPTFLEET_OK;
}

static status_t take_oldest(optfleet_search_t *search, err_t *err) {
    optfleet_env_t *env = candidate(search, 0);
    uint64_t steps_before = env->position.steps;
    const optfleet_result_t *result = NULL;
    status_t status = optfleet_env_receive(env, &result, err);
    search->progress.evaluations++;
    search->planner.in_flight--;
    if (status == OPTFLEET_OK) {
        search->progress.steps += env->position.steps - steps_before;
    }
    strategy_learn(search->strategy, &search->planner, env->history,
                   status == OPTFLEET_OK ? result->passed : 0);
    // These cost only this candidate. A change may have removed a call site that an action names.
    bool stale = status == OPTFLEET_BAD_ACTION && search->refine.over;
    return status == OPTFLEET_FAILED || stale ? OPTFLEET_OK : status;
}

static status_t refine(optfleet_search_t *search, int64_t now_ms, err_t *err) {
    climb_t *climb = &search->planner.climb;
    if (!search->refine.tuner) {
        search->refine_began = share_spent(search, now_ms);
        TRY(refine_begin(&search->refine, search->ring[0], climb, step_timeout_ms(search->program),
                         err));
    }
    double spent = (share_spent(search, now_ms) - search->refine_began) /
                   (REFINE_END_PERCENT / 100.0 - search->refine_began);
    TRY(refine_advance(&search->refine, climb, spent, &search->progress, err));
    if (search->refine.over) {
        climb_return_to_best(climb);
    }
    search->stage = has_spent(search, now_ms, 100) ? STAGE_OVER : search->stage;
    return OPTFLEET_OK;
}

// One result at a time, so that what is proposed does not depend on how many came together.
static status_t explore(optfleet_search_t *search, int64_t now_ms, err_t *err) {
    if (search->planner.in_flight > 0 && optfleet_env_arrival(candidate(search, 0))) {
        TRY(take_oldest(search, err));
    }
    if (is_refining(search) || wants_to_refine(search, now_ms)) {
        return search->planner.in_flight > 0 ? OPTFLEET_OK : refine(search, now_ms, err);
    }
    search->planner.ending = has_spent(search, now_ms, ENDING_PERCENT);
    bool spent = has_spent(search, now_ms, 100);
    if (!spent) {
        TRY(fill_ring(search, err));
    }
    if (spent || search->planner.in_flight == 0) {
        search->stage = STAGE_OVER;
    }
    return OPTFLEET_OK;
}

status_t search_advance(optfleet_search_t *search, int64_t now_ms, err_t *err) {
    err_t *failure = &search->failure;
    status_t status = search->stage == STAGE_LOAD       ? ask_for_baseline(search, now_ms, failure)
                      : search->stage == STAGE_BASELINE ? take_baseline(search, failure)
                                                        : explore(search, now_ms, failure);
    bool of_fleet = status == OPTFLEET_INTERRUPTED || status == OPTFLEET_UNAVAILABLE;
    failure->status = of_fleet ? OPTFLEET_OK : status;
    if (failure->status != OPTFLEET_OK) {
        search->stage = STAGE_OVER;
    }
    return of_fleet ? err_set(err, status, "%s", failure->message) : OPTFLEET_OK;
}

static status_t conclude(optfleet_search_t *search, optfleet_env_t **best, err_t *err) {
    if (search->failure.status != OPTFLEET_OK) {
        return err_set(err, search->failure.status, "%s", search->failure.message);
    }
    if (search->stage < STAGE_EXPLORE) {
        return err_set(err, OPTFLEET_INTERRUPTED, "interrupted before %s had a baseline",
                       optfleet_program_name(search->program));
    }
    for (size_t i = 0; i < search->ring_size; i++) {
        optfleet_env_cancel(search->ring[i]);
    }
    refine_release(&search->refine);
    optfleet_env_t *root = search->ring[0];
    env_begin(root, search->program, NULL, (log_position_t){0});
    int64_t end_ms = clock_now_ms();
    TRY(winner_choose(&search->planner.climb, root, search->options.unsafe, &search->progress, best,
                      err));
    search->progress.interrupted = search->stage != STAGE_OVER;
    search->progress.finished = true;
    report(search, end_ms);
    return OPTFLEET_OK;
}

status_t optfleet_search_finish(optfleet_search_t **search, optfleet_env_t **best, err_t *error) {
    optfleet_search_t *ended = *search;
    *search = NULL;
    status_t status = OPTFLEET_OK;
    if (best) {
        *best = NULL;
        status = conclude(ended, best, error);
    }
    if (ended) {
        for (size_t i = 0; i < ended->ring_size; i++) {
            optfleet_env_destroy(&ended->ring[i]);
        }
        refine_release(&ended->refine);
        climb_release(&ended->planner.climb);
        guide_release(&ended->planner.guide);
        optfleet_program_destroy(&ended->program);
        arena_release(&ended->texts);
        free(ended->ring);
        free(ended);
    }
    return status;
}
