// Random episodes must give the same ids on a fleet that reuses nothing and on one that caches,
// evicts, moves states and loses its workers; step by step, and as one sequence.
//
// OPTFLEET_AGREEMENT_PROGRAMS, a list separated by spaces, replaces the quick slice with 32
// episodes of 100 steps on each.
#include "common/base/memory.h"
#include "common/base/random.h"
#include "tests/c/client/stage.h"

#include <stdio.h>

enum { MOST_ENVS = 32, MOST_STEPS = 100, KILL_INTERVAL = 25 };

typedef struct {
    size_t envs;
    size_t steps;
    optfleet_action_t actions[MOST_ENVS][MOST_STEPS];
} plan_t;

static void send_actions(optfleet_env_t *env, const optfleet_action_t *actions, size_t count) {
    err_t err;
    CHECK_OK(optfleet_env_send(
                 env, &(optfleet_request_t){sizeof(optfleet_request_t), actions, count}, &err),
             err);
}

static const optfleet_result_t *receive(optfleet_env_t *env) {
    const optfleet_result_t *result = NULL;
    err_t err;
    CHECK_OK(optfleet_env_receive(env, &result, &err), err);
    return result;
}

// The cached fleet then knows every step, and a fresh one knows none.
static void check_as_one_sequence(const stage_t *stage, optfleet_env_t *stepped) {
    optfleet_move_t moves[MOST_STEPS];
    optfleet_action_t actions[MOST_STEPS];
    size_t count = optfleet_env_depth(stepped);
    optfleet_env_history(stepped, moves);
    for (size_t i = 0; i < count; i++) {
        actions[i] = moves[i].action;
    }
    optfleet_env_t *env = stage_env(stage, (optfleet_env_options_t){0});
    send_actions(env, actions, count);
    CHECK_EQUAL(receive(env)->passed, count);
    CHECK(same_state(env, stepped));
    optfleet_env_destroy(&env);
}

static void play(const plan_t *plan, const char *program) {
    stage_t stages[] = {stage_open((optfleet_options_t){.no_cache = true, .workers = 1}, program),
                        stage_open((optfleet_options_t){.cache_mb = 1}, program)};
    optfleet_env_t *envs[2][MOST_ENVS] = {0};
    for (size_t i = 0; i < 2 * plan->envs; i++) {
        envs[i % 2][i / 2] = stage_env(&stages[i % 2], (optfleet_env_options_t){0});
    }
    for (size_t step = 0; step < plan->steps; step++) {
        for (size_t i = 0; i < 2 * plan->envs; i++) {
            send_actions(envs[i % 2][i / 2], &plan->actions[i / 2][step], 1);
        }
        CHECK(optfleet_poll(stages[1].fleet, NULL) == OPTFLEET_OK);
        if (step % KILL_INTERVAL == KILL_INTERVAL - 1) {
            stage_kill_workers(&stages[1]);
        }
        for (size_t i = 0; i < plan->envs; i++) {
            CHECK(same_result(receive(envs[0][i]), receive(envs[1][i])));
            CHECK(same_state(envs[0][i], envs[1][i]));
        }
    }
    for (size_t i = 0; i < 2 * plan->envs; i++) {
        check_as_one_sequence(&stages[i % 2], envs[i % 2][i / 2]);
        optfleet_env_destroy(&envs[i % 2][i / 2]);
    }
    stage_close(&stages[0]);
    stage_close(&stages[1]);
}

static void every_fleet_gives_the_same_ids(void) {
    const char *chosen = getenv("OPTFLEET_AGREEMENT_PROGRAMS");
    char *programs = text_copy(slice_of(chosen ? chosen : "builtin-v0/hash builtin-v0/ledger"));
    plan_t *plan = memory_new(1, sizeof *plan);
    plan->envs = chosen ? MOST_ENVS : 6;
    plan->steps = chosen ? MOST_STEPS : 60;
    random_t random = {1};
    char *rest = NULL;
    for (char *name = strtok_r(programs, " ", &rest); name; name = strtok_r(NULL, " ", &rest)) {
        for (size_t i = 0; i < plan->envs * plan->steps; i++) {
            plan->actions[i / plan->steps][i % plan->steps].index =
                (int64_t)random_below(&random, optfleet_action_count());
        }
        play(plan, name);
        printf("  %zu episodes agree on %s\n", plan->envs, name);
    }
    free(plan);
    free(programs);
}

TEST_MAIN(TEST(every_fleet_gives_the_same_ids))
