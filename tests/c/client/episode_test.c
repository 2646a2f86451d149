#include "tests/c/client/stage.h"

#include <math.h>
#include <sys/wait.h>
#include <unistd.h>

static const char SORT[] = "builtin-v0/sort";
static const optfleet_env_options_t USUAL = {0};

static void parent_and_fork_have_the_same_future(void) {
    stage_t stage = stage_open((optfleet_options_t){.no_cache = true}, SORT);
    optfleet_env_t *env = stage_env(&stage, USUAL);
    stage_take(env, "-sroa");
    optfleet_env_t *twin = optfleet_env_fork(env);
    const optfleet_result_t *first = stage_take(env, "-loop-rotate");
    CHECK(!first->had_no_effect);
    CHECK(!same_state(env, twin));
    CHECK(same_result(first, stage_take(twin, "-loop-rotate")));
    CHECK(same_state(env, twin));
    optfleet_env_destroy(&env);
    optfleet_env_destroy(&twin);
    stage_close(&stage);
}

static void a_crash_in_the_parent_leaves_the_fork_exact(void) {
    stage_t stage = stage_open((optfleet_options_t){.workers = 1}, SORT);
    optfleet_env_t *env = stage_env(&stage, (optfleet_env_options_t){.failure_reward = -5});
    stage_take(env, "-sroa -gvn");
    optfleet_env_t *twin = optfleet_env_fork(env);
    const optfleet_result_t *crash = stage_take(env, "trigger-crash-module -instcombine");
    CHECK_EQUAL(crash->outcome, OPTFLEET_OPT_FAILED);
    CHECK(crash->terminated && crash->reward == -5 && crash->passed == 0);
    CHECK_CONTAINS(crash->message, "crashed");
    CHECK(same_state(env, twin));
    const optfleet_value_t *kept = &stage_take(twin, "")->observation;
    CHECK(kept->bytes == 56 * 8 && memcmp(kept->data, crash->observation.data, kept->bytes) == 0);

    stage_t other = stage_open((optfleet_options_t){0}, SORT);
    optfleet_env_t *witness = stage_env(&other, USUAL);
    stage_take(witness, "-sroa -gvn");
    CHECK(same_result(stage_take(twin, "-instcombine"), stage_take(witness, "-instcombine")));
    CHECK(same_state(twin, witness));
    optfleet_env_destroy(&witness);
    optfleet_env_destroy(&twin);
    optfleet_env_destroy(&env);
    stage_close(&other);
    stage_close(&stage);
}

static void a_bad_action_says_where_and_changes_nothing(void) {
    stage_t stage = stage_open((optfleet_options_t){0}, SORT);
    optfleet_env_t *env = stage_env(&stage, USUAL);
    optfleet_id_t before = optfleet_env_state(env);
    err_t err;
    CHECK_EQUAL(optfleet_env_step(env, 124, NULL, &err), OPTFLEET_BAD_ACTION);
    CHECK_EQUAL(optfleet_env_step(env, -1, NULL, NULL), OPTFLEET_BAD_ACTION);
    CHECK_OK(stage_send(env, "-sroa function(gvn,nonsense)", &err), err);
    CHECK_EQUAL(optfleet_env_receive(env, NULL, &err), OPTFLEET_BAD_ACTION);
    CHECK_CONTAINS(err.message, "column 14");
    CHECK_CONTAINS(optfleet_env_state(env).text, before.text);
    CHECK_EQUAL(optfleet_env_steps(env), 0);
    CHECK(stage_take(env, "-sroa")->reward > 0);
    optfleet_env_destroy(&env);
    stage_close(&stage);
}

static void a_slow_step_meets_its_deadline_and_holds_up_nobody(void) {
    stage_t stage = stage_open((optfleet_options_t){0}, SORT);
    stage_t slow = {stage.fleet, stage_runaway(&stage)};
    optfleet_env_t *envs[9] = {stage_env(
        &slow, (optfleet_env_options_t){.reward = "IrInstructionCount", .step_timeout_ms = 4000})};
    for (size_t i = 1; i < COUNT_OF(envs); i++) {
        envs[i] = stage_env(&stage, USUAL);
    }
    static const char *const ACTIONS[] = {
        "-always-inline", "1", "8", "10", "24", "30", "39", "53", "111"};
    err_t err;
    for (size_t i = 0; i < COUNT_OF(envs); i++) {
        CHECK_OK(stage_send(envs[i], ACTIONS[i], &err), err);
    }
    CHECK_OK(optfleet_wait(envs, COUNT_OF(envs), COUNT_OF(envs), &err), err);
    for (size_t i = 1; i < COUNT_OF(envs); i++) {
        CHECK(optfleet_env_arrival(envs[i]) < optfleet_env_arrival(envs[0]));
    }
    const optfleet_result_t *result = NULL;
    CHECK_OK(optfleet_env_receive(envs[0], &result, &err), err);
    CHECK_EQUAL(result->outcome, OPTFLEET_OPT_FAILED);
    CHECK_CONTAINS(result->message, " limit of ");
    for (size_t i = 0; i < COUNT_OF(envs); i++) {
        optfleet_env_destroy(&envs[i]);
    }
    optfleet_program_destroy(&slow.program);
    stage_close(&stage);
}

static void each_reward_is_the_fall_in_cost_over_its_divisor(void) {
    stage_t stage = stage_open((optfleet_options_t){0}, SORT);
    optfleet_env_t *env = stage_env(&stage, USUAL);
    double start = (double)optfleet_env_instructions(env);
    CHECK(stage_take(env, "default<Oz>")->reward == 1);
    double fall = start - (double)optfleet_env_instructions(env);
    optfleet_value_t o3;
    err_t err;
    CHECK_OK(optfleet_env_observe(env, "IrInstructionCountO3", &o3, &err), err);
    const double expected[] = {fall, fall / start, fall / fmax(start - (double)o3.integer, 1), 1};
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        optfleet_env_destroy(&env);
        env = stage_env(&stage, (optfleet_env_options_t){.reward = optfleet_reward_name(i)});
        CHECK(stage_take(env, "-Oz")->reward == expected[i]);
    }
    optfleet_env_destroy(&env);
    stage_close(&stage);
}

static void an_episode_ends_by_its_limit_or_its_terminal_action(void) {
    stage_t stage = stage_open((optfleet_options_t){0}, SORT);
    static const char *const ACTIONS[] = {"-sroa", "loop-unroll<O3>", "trigger-verifier-error"};
    optfleet_env_t *env = stage_env(&stage, (optfleet_env_options_t){.actions = ACTIONS,
                                                                     .action_count = 3,
                                                                     .terminal_action = true,
                                                                     .continue_on_failure = true,
                                                                     .max_episode_steps = 3});
    const optfleet_result_t *result = stage_take(env, "0 2");
    CHECK(result->outcome == OPTFLEET_OPT_FAILED && !result->terminated && !result->truncated);
    CHECK(result->passed == 1 && result->reward > 0);
    optfleet_env_t *twin = optfleet_env_fork(env);
    result = stage_take(env, "1");
    CHECK(result->truncated && !result->terminated);
    CHECK(optfleet_env_steps(env) == 3 && optfleet_env_depth(env) == 2);
    result = stage_take(twin, "3 1");
    CHECK(result->terminated && result->outcome == OPTFLEET_PASS && result->had_no_effect);
    optfleet_env_destroy(&twin);
    optfleet_env_destroy(&env);
    stage_close(&stage);
}

static void a_rewind_returns_to_an_earlier_state(void) {
    stage_t stage = stage_open((optfleet_options_t){0}, SORT);
    optfleet_env_t *env = stage_env(&stage, USUAL);
    stage_take(env, "-sroa -barrier gvn");
    optfleet_move_t moves[3];
    optfleet_env_history(env, moves);
    CHECK(moves[0].action.index == 111 && moves[1].had_no_effect && moves[2].action.index == -1);
    err_t err;
    CHECK_EQUAL(optfleet_env_rewind(env, 4, &err), OPTFLEET_BAD_ARGUMENT);
    CHECK_OK(optfleet_env_rewind(env, 1, &err), err);
    CHECK_CONTAINS(optfleet_env_state(env).text, moves[0].state.text);
    stage_take(env, "-gvn");
    CHECK_CONTAINS(optfleet_env_state(env).text, moves[2].state.text);
    optfleet_env_destroy(&env);
    stage_close(&stage);
}

static bool is_set(void *flag) {
    return *(bool *)flag;
}

static void an_interrupted_step_leaves_the_environment_usable(void) {
    bool interrupted = false;
    stage_t stage = stage_open(
        (optfleet_options_t){.interrupt = is_set, .interrupt_context = &interrupted}, SORT);
    stage_t slow = {stage.fleet, stage_runaway(&stage)};
    optfleet_env_t *env =
        stage_env(&slow, (optfleet_env_options_t){.reward = "IrInstructionCount"});
    interrupted = true;
    CHECK_EQUAL(optfleet_env_step(env, 4, NULL, NULL), OPTFLEET_INTERRUPTED);
    interrupted = false;
    CHECK(!optfleet_env_is_busy(env) && optfleet_env_steps(env) == 0);
    CHECK_EQUAL(stage_take(env, "-dce")->outcome, OPTFLEET_PASS);
    optfleet_program_destroy(&slow.program);
    stage_close(&stage);
    err_t err;
    CHECK_EQUAL(optfleet_env_step(env, 1, NULL, &err), OPTFLEET_BAD_ARGUMENT);
    CHECK_CONTAINS(err.message, "closed");
    optfleet_env_destroy(&env);
}

static void a_forked_child_cannot_use_or_stop_its_parents_fleet(void) {
    stage_t stage = stage_open((optfleet_options_t){0}, SORT);
    optfleet_env_t *env = stage_env(&stage, USUAL);
    pid_t child = fork();
    if (child == 0) {
        err_t err;
        CHECK_EQUAL(optfleet_env_step(env, 111, NULL, &err), OPTFLEET_BAD_ARGUMENT);
        CHECK_CONTAINS(err.message, "fork()");
        stage_close(&stage);
        _exit(0);
    }
    int wait_status = -1;
    CHECK(waitpid(child, &wait_status, 0) == child && wait_status == 0);
    CHECK(stage_take(env, "-sroa")->reward > 0);
    optfleet_env_destroy(&env);
    stage_close(&stage);
}

static void options_from_older_and_newer_programs_are_understood(void) {
    stage_t stage = stage_open((optfleet_options_t){0}, SORT);
    struct {
        optfleet_env_options_t known;
        uint64_t added;
    } newer = {{.size = sizeof newer}, 0};
    optfleet_env_options_t older = {.size = sizeof(size_t), .observation = "never read"};
    const optfleet_env_options_t *accepted[] = {NULL, &older, &newer.known};
    optfleet_env_t *env = NULL;
    err_t err;
    for (size_t i = 0; i < COUNT_OF(accepted); i++) {
        CHECK_OK(optfleet_env_new(stage.fleet, accepted[i], &env, &err), err);
        optfleet_env_destroy(&env);
    }
    newer.added = 1;
    CHECK_EQUAL(optfleet_env_new(stage.fleet, &newer.known, &env, &err), OPTFLEET_BAD_ARGUMENT);
    CHECK_CONTAINS(err.message, "upgrade");
    stage_close(&stage);
}

TEST_MAIN(TEST(parent_and_fork_have_the_same_future),
          TEST(a_crash_in_the_parent_leaves_the_fork_exact),
          TEST(a_bad_action_says_where_and_changes_nothing),
          TEST(a_slow_step_meets_its_deadline_and_holds_up_nobody),
          TEST(each_reward_is_the_fall_in_cost_over_its_divisor),
          TEST(an_episode_ends_by_its_limit_or_its_terminal_action),
          TEST(a_rewind_returns_to_an_earlier_state),
          TEST(an_interrupted_step_leaves_the_environment_usable),
          TEST(a_forked_child_cannot_use_or_stop_its_parents_fleet),
          TEST(options_from_older_and_newer_programs_are_understood))
