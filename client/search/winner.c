#include "client/search/winner.h"

// After so many wrong programs only sound passes are trusted, and after twice as many only clang's
// own sequence.
enum { REJECTIONS_PER_FALLBACK = 5 };

typedef struct {
    climb_t *climb;
    const optfleet_env_t *root;
    bool unsafe;
    optfleet_progress_t *progress;
    bool runs; // nothing has yet shown that the program cannot be checked
    bool start_fails;
    digest_t wrong[3 * REJECTIONS_PER_FALLBACK + 1];
} choice_t;

// An environment that has taken the first `count` steps. Leaving out those that changed nothing, or
// were undone, gives the same state.
static optfleet_env_t *follow(const choice_t *choice, const sequence_t *sequence, size_t count) {
    optfleet_program_t *program = choice->root->program;
    const digest_t *from = &program->start;
    history_t *history = NULL;
    for (size_t i = 0; i < count; i++) {
        const history_t *step = sequence->steps[i];
        history_push(&history, step->action, from, step->step, step->position);
        history->cost = step->cost;
        from = &history->step.state;
    }
    optfleet_env_t *env = optfleet_env_fork(choice->root);
    env_begin(env, program, history, history ? history->position : (log_position_t){0});
    history_release(&history);
    return env;
}

static bool is_eligible(const choice_t *choice, const sequence_t *sequence) {
    uint64_t rejected = choice->progress->rejected;
    uint64_t fallbacks = rejected / REJECTIONS_PER_FALLBACK;
    bool any_pass = choice->runs ? fallbacks == 0 : choice->unsafe;
    for (size_t i = 0; i < sequence->count; i++) {
        const history_t *step = sequence->steps[i];
        if (!any_pass && risk_of(step->action->pipeline, NULL) != RISK_NONE) {
            return false;
        }
        for (size_t k = 0; k < rejected; k++) {
            if (digest_equal(&step->step.state, &choice->wrong[k])) {
                return false;
            }
        }
    }
    return fallbacks < 2 ||
           (fallbacks == 2 && sequence->count == 1 &&
            slice_is(sequence->steps[0]->action->pipeline, BASELINE_PIPELINES[BASELINE_OZ]));
}

// With no eligible candidate, that is the program as it came.
static void find_cheapest(const choice_t *choice, sequence_t *cheapest) {
    const climb_t *climb = choice->climb;
    if (is_eligible(choice, &climb->best)) {
        *cheapest = climb->best;
        return;
    }
    *cheapest = (sequence_t){.cost = climb->start_cost};
    sequence_t sequence;
    for (size_t i = 0; i < climb->reserves.count; i++) {
        history_t *history = climb->reserves.at[i];
        if ((uint64_t)history->cost < cheapest->cost && climb_condense(climb, history, &sequence) &&
            is_eligible(choice, &sequence)) {
            *cheapest = sequence;
        }
    }
}

// Keeps the action only if it has an effect.
static status_t add_if_needed(optfleet_env_t **env, const char *action, err_t *err) {
    optfleet_env_t *next = optfleet_env_fork(*env);
    optfleet_request_t request = {sizeof request, &(optfleet_action_t){.text = action}, 1,
                                  .unlogged = true};
    const optfleet_result_t *result = NULL;
    status_t status = optfleet_env_run(next, &request, &result, err);
    if (status == OPTFLEET_OK && !result->had_no_effect) {
        optfleet_env_destroy(env);
        *env = optfleet_env_fork(next);
    }
    optfleet_env_destroy(&next);
    return status;
}

// A size is measured on a copy that has been marked and has had the required passes. The winner
// gets both, so that its file has that size. This is brief, so it ignores interrupts.
static status_t match_measurement(optfleet_env_t **env, err_t *err) {
    optfleet_t *fleet = (*env)->fleet;
    query_t cost = (*env)->config->reward.cost;
    interrupt_t interrupt = fleet->interrupt;
    fleet->interrupt = (interrupt_t){0};
    status_t status = cost.minsize ? add_if_needed(env, "minsize", err) : OPTFLEET_OK;
    if (status == OPTFLEET_OK && SPACES[cost.space].lowered) {
        status = add_if_needed(env, "default<O0>", err);
    }
    fleet->interrupt = interrupt;
    return status;
}

static void give_up_running(choice_t *choice, const char *cause, const char *detail) {
    choice->runs = false;
    text_print(choice->progress->not_run, sizeof choice->progress->not_run, "%s%s", cause, detail);
    text_make_utf8(choice->progress->not_run);
}

// False if the program is wrong, or if it turns out that none can be run. The unoptimised one runs
// twice, which shows an output that varies.
static bool passes(choice_t *choice, optfleet_env_t *env) {
    bool is_start = optfleet_env_depth(env) == 0;
    optfleet_measure_t measure = {sizeof measure, is_start ? 2 : 0, .untimed = !is_start};
    optfleet_request_t request = {sizeof request, .unlogged = true, .measure = &measure};
    err_t err;
    status_t status = optfleet_env_run(env, &request, NULL, &err);
    const optfleet_run_t *run = status == OPTFLEET_OK ? optfleet_env_last_run(env) : NULL;
    if (run && run->outcome == OPTFLEET_PASS) {
        return true;
    }
    if (is_start && status != OPTFLEET_INTERRUPTED) {
        choice->start_fails = true;
        give_up_running(choice, WINNER_NO_REFERENCE "fails: ", run ? run->message : err.message);
    } else if (!run && status != OPTFLEET_FAILED) {
        give_up_running(choice, "", err.message);
    }
    return false;
}

static bool prefix_passes(choice_t *choice, const sequence_t *sequence, size_t count) {
    optfleet_env_t *env = follow(choice, sequence, count);
    bool passed = passes(choice, env);
    optfleet_env_destroy(&env);
    return passed;
}

// Bisects for a step that made a right program wrong, which rules out all that went through it.
static void reject(choice_t *choice, const sequence_t *sequence) {
    if (!choice->runs || (choice->progress->rejected == 0 && !prefix_passes(choice, sequence, 0) &&
                          choice->start_fails)) {
        return;
    }
    if (sequence->count == 0) {
        give_up_running(choice, WINNER_NO_REFERENCE "has an output that varies", "");
        return;
    }
    size_t right = 0;
    size_t wrong = sequence->count;
    while (choice->runs && wrong - right > 1) {
        size_t middle = (right + wrong) / 2;
        *(prefix_passes(choice, sequence, middle) ? &right : &wrong) = middle;
    }
    choice->wrong[choice->progress->rejected++] = sequence->steps[wrong - 1]->step.state;
}

status_t winner_choose(climb_t *climb, const optfleet_env_t *root, bool unsafe,
                       optfleet_progress_t *progress, optfleet_env_t **winner, err_t *err) {
    choice_t choice = {climb, root, unsafe, progress, .runs = true};
    if (!root->program->source->manifest) {
        give_up_running(&choice, "it has no manifest", "");
    }
    for (;;) {
        sequence_t sequence;
        find_cheapest(&choice, &sequence);
        *winner = follow(&choice, &sequence, sequence.count);
        status_t status = match_measurement(winner, err);
        if (status == OPTFLEET_OK && (!choice.runs || passes(&choice, *winner))) {
            progress->output_checked = choice.runs;
            progress->best = (*winner)->history ? (*winner)->history->cost : progress->initial;
            return OPTFLEET_OK;
        }
        optfleet_env_destroy(winner);
        TRY(status);
        reject(&choice, &sequence);
    }
}
