// Deaths, silence and divergence.
#include "tests/c/broker/sim.h"

static int64_t deaths(sim_t *sim) {
    return sim_number(sim, "counters", "deaths");
}

static ask_t *ask_within(sim_t *sim, const char *actions, uint64_t timeout_ms) {
    ask_t *ask = ask_step(sim->client, "p", "", actions);
    ask->item.timeout_ms = timeout_ms;
    sim_settle(sim);
    return ask;
}

static actor_t *busy_worker(sim_t *sim) {
    sim_advance(sim, 10);
    actor_t *busy = sim->workers[sim->workers[0]->worker.running ? 0 : 1];
    CHECK(busy->worker.running);
    return busy;
}

static void a_crash_costs_one_step_and_one_process(void) {
    sim_t *sim = sim_new(1);
    ask_t *culprit = ask_step(sim->client, "p", "", "a b crash c");
    ask_t *bystander = ask_step(sim->client, "p", "", "x y");
    sim_settle(sim);
    ask_check(culprit, 2);
    CHECK_CONTAINS(ask_message(culprit), "it crashed");
    ask_check(bystander, 2);
    sim_advance(sim, 100000);
    ask_check(ask_within(sim, "a b crash", 0), 2);
    CHECK_EQUAL(deaths(sim), 1);
    sim_destroy(&sim);
}

static void a_crash_is_not_repeated_while_its_state_is_rebuilt_without_a_cache(void) {
    broker_options_t options = sim_options();
    options.cache_bytes = 0;
    sim_t *sim = sim_open(options, 1);
    sim_step(sim, "p", "", "");
    ask_check(ask_within(sim, "a crash", 0), 1);
    CHECK_EQUAL(deaths(sim), 1);
    sim_destroy(&sim);
}

static void a_late_successor_still_names_the_culprit(void) {
    sim_t *sim = sim_new(2);
    sim->restart_delay_ms = 250;
    ask_check(ask_within(sim, "a crash", 0), 1);
    CHECK_EQUAL(deaths(sim), 1);
    CHECK_EQUAL(sim_number(sim, "counters", "retries"), 0);
    sim_destroy(&sim);
}

static void invalid_ir_is_remembered(void) {
    sim_t *sim = sim_new(1);
    ask_check(ask_within(sim, "a invalid", 0), 1);
    ask_t *again = ask_within(sim, "a invalid b", 0);
    ask_check(again, 1);
    CHECK_CONTAINS(ask_message(again), "invalid IR");
    CHECK_EQUAL(sim->workers[0]->worker.passes, 2);
    sim_destroy(&sim);
}

static void a_time_limit_holds_only_for_limits_no_higher(void) {
    sim_t *sim = sim_new(1);
    ask_check(ask_within(sim, "slow", 200), 0);
    ask_check(ask_within(sim, "slow", 200), 0);
    ask_check(ask_within(sim, "slow", 100), 0);
    CHECK_EQUAL(deaths(sim), 1);
    ask_check(ask_within(sim, "slow", 201), 0);
    CHECK_EQUAL(deaths(sim), 2);
    ask_check(ask_within(sim, "slow", 0), 1);
    sim_destroy(&sim);
}

static void a_time_limit_is_soon_forgotten(void) {
    sim_t *sim = sim_new(1);
    ask_check(ask_within(sim, "hang", 0), 0);
    ask_check(ask_within(sim, "hang", 0), 0);
    CHECK_EQUAL(deaths(sim), 1);
    sim_advance(sim, 60000);
    ask_check(ask_within(sim, "hang", 0), 0);
    CHECK_EQUAL(deaths(sim), 2);
    sim_destroy(&sim);
}

static void a_memory_limit_is_tried_again_in_an_empty_process(void) {
    sim_t *sim = sim_new(1);
    sim_step(sim, "p", "", "");
    sim_step(sim, "p", "", "a big b");
    CHECK_EQUAL(deaths(sim), 1);
    ask_t *hog = ask_within(sim, "a hog", 0);
    ask_check(hog, 1);
    CHECK_CONTAINS(ask_message(hog), "memory limit");
    CHECK_EQUAL(deaths(sim), 3);
    sim_destroy(&sim);
}

static void a_step_that_loses_four_workers_fails(void) {
    sim_t *sim = sim_new(2);
    ask_t *ask = ask_within(sim, "a doom b", 0);
    ask_check(ask, 1);
    CHECK_CONTAINS(ask_message(ask), "4 workers in a row");
    CHECK_EQUAL(deaths(sim), 4);
    sim_destroy(&sim);
}

static void losses_with_no_report_fail_only_the_culprit(void) {
    sim_t *sim = sim_new(1);
    sim->restart_delay_ms = 1000;
    ask_t *culprit = ask_step(sim->client, "p", "", "doom");
    ask_t *bystander = ask_step(sim->client, "p", "", "a");
    sim_settle(sim);
    ask_check(culprit, 0);
    ask_check(bystander, 1);
    sim_destroy(&sim);
}

static void a_death_in_a_load_is_a_bad_program(void) {
    sim_t *sim = sim_new(1);
    sim->workers[0]->worker.fatal_phase = PHASE_LOAD;
    ask_t *asks[] = {ask_load(sim->client, "p"), ask_load(sim->client, "p")};
    sim_settle(sim);
    CHECK_EQUAL(asks[0]->result.error, OPTFLEET_BAD_PROGRAM);
    CHECK_CONTAINS(ask_message(asks[1]), "it crashed");
    CHECK_EQUAL(deaths(sim), 1);
    sim_destroy(&sim);
}

static void a_death_in_an_observation_is_an_error(void) {
    sim_t *sim = sim_new(1);
    sim->workers[0]->worker.fatal_phase = PHASE_OBSERVE;
    CHECK_EQUAL(ask_within(sim, "a", 0)->result.error, OPTFLEET_FAILED);
    sim_destroy(&sim);
}

static void a_killed_worker_is_noticed_within_half_a_second(void) {
    sim_t *sim = sim_new(2);
    sim->restart_delay_ms = 0;
    ask_t *ask = ask_step(sim->client, "p", "", "a a a a a a a a a a a a");
    stand_in_die(busy_worker(sim), CAUSE_LOST);
    CHECK(sim_settle(sim) < 500);
    ask_check(ask, 12);
    CHECK_EQUAL(sim_worker_count(sim), 1);
    sim_destroy(&sim);
}

static void a_silent_worker_is_lost_and_may_come_back(void) {
    sim_t *sim = sim_new(2);
    ask_t *ask = ask_step(sim->client, "p", "", "a a a a a a a a a a a a");
    actor_t *silent = busy_worker(sim);
    silent->frozen = true;
    sim_advance(sim, SILENCE_LIMIT_MS - 100);
    CHECK_EQUAL(sim_worker_count(sim), 2);
    CHECK(sim_settle(sim) < 200);
    CHECK_EQUAL(sim_worker_count(sim), 1);
    silent->frozen = false;
    sim_advance(sim, 50);
    CHECK_EQUAL(sim_worker_count(sim), 2);
    ask_check(ask, 12);
    sim_destroy(&sim);
}

static void a_worker_far_past_its_limit_is_expelled_until_it_moves_on(void) {
    sim_t *sim = sim_new(1);
    sim->workers[0]->worker.unsupervised = true;
    ask_t *ask = ask_step(sim->client, "p", "", "slow");
    ask->item.timeout_ms = 1000;
    sim_advance(sim, 6000);
    CHECK_EQUAL(sim_worker_count(sim), 1);
    sim_advance(sim, 600);
    CHECK_EQUAL(sim_worker_count(sim), 0);
    sim_add(sim, ROLE_WORKER);
    sim_settle(sim);
    ask_check(ask, 0);
    CHECK_EQUAL(sim_worker_count(sim), 1);
    sim_advance(sim, 4000);
    CHECK_EQUAL(sim_worker_count(sim), 2);
    sim_destroy(&sim);
}

static void a_suspended_broker_loses_nobody(void) {
    sim_t *sim = sim_new(2);
    ask_t *ask = ask_step(sim->client, "p", "", "slow");
    sim_advance(sim, 10);
    sim->now_ms += 3600000;
    CHECK_EQUAL(sim_worker_count(sim), 2);
    sim_settle(sim);
    ask_check(ask, 1);
    CHECK_EQUAL(deaths(sim), 0);
    sim_destroy(&sim);
}

static void a_cached_step_that_cannot_be_replayed_is_taken_again(void) {
    sim_t *sim = sim_new(1);
    sim_step(sim, "p", "", "flaky a");
    table_clear(sim->workers[0]->worker.store);
    sim->salt++;
    sim_step(sim, "p", "", "flaky b");
    CHECK_EQUAL(sim_number(sim, "counters", "divergences"), 1);
    sim_destroy(&sim);
}

static void a_step_never_goes_on_from_another_state(void) {
    sim_t *sim = sim_new(1);
    ask_t *ask = ask_step(sim->client, "p", "flaky", "a");
    sim->salt++;
    sim_settle(sim);
    CHECK_EQUAL(ask->result.outcome, OPTFLEET_OPT_FAILED);
    CHECK_EQUAL(ask->result.steps.count, 0);
    CHECK_CONTAINS(ask_message(ask), digest_hex(&ask->item.state).text);
    CHECK_EQUAL(sim->workers[0]->worker.passes, 0);
    sim_destroy(&sim);
}

static void bitcode_that_a_worker_turns_down_is_not_tried_again(void) {
    sim_t *sim = sim_new(1);
    sim_step(sim, "p", "", "a");
    sim->workers[0]->worker.forges_blobs = true;
    actor_t *second = sim_add(sim, ROLE_WORKER);
    ask_step(sim->client, "p", "a", "b");
    const ask_t *ask = sim_step(sim, "p", "a", "c");
    CHECK(ask->result.error == OPTFLEET_OK && ask->result.steps.count == 1);
    CHECK(sim_number(sim, "counters", "fetches") > 0);
    CHECK_EQUAL(sim_number(sim, "blobs", "entries"), 0);
    CHECK_EQUAL(second->worker.bases, 1);
    sim_destroy(&sim);
}

static void a_reply_that_does_not_fit_is_not_cached(void) {
    sim_t *sim = sim_new(1);
    sim_step(sim, "p", "", "");
    actor_t *worker = sim->workers[0];
    ask_t *ask = ask_step(sim->client, "p", "", "a");
    sim_advance(sim, 1);
    step_t steps[] = {{.state = {{1}}}, {.state = {{2}}}};
    value_t value = {.kind = VALUE_INTEGER};
    result_t result = {.id = worker->latest[MESSAGE_REQUEST]->message.items.at[0].id,
                       .steps = {steps, 2},
                       .values = {&value, 1}};
    sim_send(worker, &(message_t){.type = MESSAGE_REPLY, .results = {&result, 1}});
    sim_step(sim, "p", "", "a");
    CHECK_EQUAL(ask->result.error, OPTFLEET_FAILED);
    CHECK_EQUAL(ask->answers, 1);
    sim_destroy(&sim);
}

TEST_MAIN(TEST(a_crash_costs_one_step_and_one_process),
          TEST(a_crash_is_not_repeated_while_its_state_is_rebuilt_without_a_cache),
          TEST(a_late_successor_still_names_the_culprit), TEST(invalid_ir_is_remembered),
          TEST(a_time_limit_holds_only_for_limits_no_higher), TEST(a_time_limit_is_soon_forgotten),
          TEST(a_memory_limit_is_tried_again_in_an_empty_process),
          TEST(a_step_that_loses_four_workers_fails),
          TEST(losses_with_no_report_fail_only_the_culprit),
          TEST(a_death_in_a_load_is_a_bad_program), TEST(a_death_in_an_observation_is_an_error),
          TEST(a_killed_worker_is_noticed_within_half_a_second),
          TEST(a_silent_worker_is_lost_and_may_come_back),
          TEST(a_worker_far_past_its_limit_is_expelled_until_it_moves_on),
          TEST(a_suspended_broker_loses_nobody),
          TEST(a_cached_step_that_cannot_be_replayed_is_taken_again),
          TEST(a_step_never_goes_on_from_another_state),
          TEST(bitcode_that_a_worker_turns_down_is_not_tried_again),
          TEST(a_reply_that_does_not_fit_is_not_cached))
