// Affinity, balance and fairness.
#include "tests/c/broker/sim.h"

// Asks for one step of each of `count` episodes, which all start from one state.
static void ask_round(actor_t *client, size_t count, size_t round) {
    for (size_t i = 0; i < count; i++) {
        char before[256] = "";
        char action[32];
        for (size_t step = 0; step < round; step++) {
            size_t size = strlen(before);
            text_print(before + size, sizeof before - size, "a%zu ", i);
        }
        text_print(action, sizeof action, "a%zu", i);
        ask_step(client, "p", before, action);
    }
}

static sim_t *sim_loaded(size_t workers) {
    sim_t *sim = sim_new(workers);
    ask_load(sim->client, "p");
    sim_settle(sim);
    return sim;
}

static void check_all(const sim_t *sim) {
    for (size_t i = 0; i < sim->asks.count; i++) {
        ask_check(sim->asks.at[i], sim->asks.at[i]->item.actions.count);
    }
}

static void episodes_from_one_state_spread_evenly_and_then_stay(void) {
    sim_t *sim = sim_loaded(4);
    for (size_t round = 0; round < 10; round++) {
        ask_round(sim->client, 64, round);
        sim_settle(sim);
    }
    check_all(sim);
    for (size_t i = 0; i < 4; i++) {
        CHECK_EQUAL(sim->workers[i]->worker.passes, 160);
        CHECK(sim->workers[i]->worker.bases <= 1);
    }
    CHECK_EQUAL(sim_number(sim, "counters", "fetches"), 1);
    sim_destroy(&sim);
}

static void sequences_from_a_shared_prefix_spread_evenly(void) {
    sim_t *sim = sim_loaded(4);
    sim_step(sim, "p", "", "a b c");
    for (size_t i = 0; i < 40; i++) {
        char actions[128];
        text_print(actions, sizeof actions, "a b c x%zu d e f g h i j k l m n o p q r s t u v", i);
        ask_step(sim->client, "p", "", actions);
    }
    CHECK(sim_settle(sim) <= 40 * 20 / 4 + 10);
    check_all(sim);
    sim_destroy(&sim);
}

static void a_few_episodes_on_one_worker_come_to_use_a_new_one(void) {
    sim_t *sim = sim_loaded(1);
    ask_round(sim->client, 4, 0);
    sim_settle(sim);
    actor_t *added = sim_add(sim, ROLE_WORKER);
    size_t before = 0;
    for (size_t round = 1; round < 20; round++) {
        before = added->worker.passes;
        ask_round(sim->client, 4, round);
        sim_settle(sim);
    }
    CHECK_EQUAL(added->worker.passes - before, 2);
    CHECK_EQUAL(sim_number(sim, "counters", "moves"), 2);
    sim_destroy(&sim);
}

static void a_worker_that_joins_takes_from_anothers_queue(void) {
    sim_t *sim = sim_loaded(1);
    ask_round(sim->client, 60, 0);
    sim_advance(sim, 5);
    actor_t *added = sim_add(sim, ROLE_WORKER);
    CHECK(sim_settle(sim) < 35);
    check_all(sim);
    CHECK_EQUAL(sim->workers[0]->worker.passes + added->worker.passes, 60);
    sim_destroy(&sim);
}

static void work_waits_for_a_worker(void) {
    sim_t *sim = sim_new(0);
    ask_round(sim->client, 3, 0);
    sim_advance(sim, 20000);
    CHECK_EQUAL(sim_number(sim, "queue", "waiting"), 3);
    sim_add(sim, ROLE_WORKER);
    sim_settle(sim);
    check_all(sim);
    sim_destroy(&sim);
}

static void a_worker_that_leaves_hands_its_work_back(void) {
    sim_t *sim = sim_loaded(2);
    ask_round(sim->client, 40, 0);
    sim_advance(sim, 5);
    sim_send(sim->workers[0], &(message_t){.type = MESSAGE_BYE});
    sim_disconnect(sim->workers[0]);
    CHECK(sim_settle(sim) < 50);
    check_all(sim);
    CHECK_EQUAL(sim_number(sim, "counters", "retries"), 0);
    sim_destroy(&sim);
}

static void a_slow_program_does_not_hold_up_the_batch(void) {
    sim_t *sim = sim_loaded(2);
    ask_t *slow = ask_step(sim->client, "p", "", "slow");
    ask_round(sim->client, 64, 0);
    sim_advance(sim, 1050);
    CHECK_EQUAL(sim->open_asks, 1);
    ask_round(sim->client, 64, 1);
    sim_advance(sim, 80);
    CHECK_EQUAL(sim->open_asks, 1);
    CHECK_EQUAL(slow->answers, 0);
    sim_settle(sim);
    check_all(sim);
    ask_round(sim->client, 64, 2);
    CHECK(sim_settle(sim) < 40);
    sim_destroy(&sim);
}

static void a_cancelled_slow_pass_does_not_hold_up_the_next_step(void) {
    sim_t *sim = sim_loaded(2);
    ask_t *slow = ask_step(sim->client, "p", "", "slow");
    sim_advance(sim, 10);
    ask_cancel(slow);
    ask_round(sim->client, 8, 0);
    CHECK(sim_settle(sim) < 300);
    sim_advance(sim, SIM_SLOW_MS + PING_INTERVAL_MS);
    ask_round(sim->client, 64, 1);
    CHECK(sim_settle(sim) < 45);
    sim_destroy(&sim);
}

static void a_huge_batch_does_not_starve_another_client(void) {
    sim_t *sim = sim_loaded(1);
    ask_round(sim->client, 2000, 0);
    sim_advance(sim, 10);
    ask_t *single = ask_step(sim_add(sim, ROLE_CLIENT), "p", "", "x");
    sim_advance(sim, 140);
    ask_check(single, 1);
    sim_settle(sim);
    check_all(sim);
    CHECK_EQUAL(sim->workers[0]->worker.most_queued, 64);
    sim_destroy(&sim);
}

static void a_thousand_workers_share_a_batch(void) {
    sim_t *sim = sim_loaded(1000);
    ask_round(sim->client, 4000, 0);
    CHECK(sim_settle(sim) <= 8);
    check_all(sim);
    sim_destroy(&sim);
}

TEST_MAIN(TEST(episodes_from_one_state_spread_evenly_and_then_stay),
          TEST(sequences_from_a_shared_prefix_spread_evenly),
          TEST(a_few_episodes_on_one_worker_come_to_use_a_new_one),
          TEST(a_worker_that_joins_takes_from_anothers_queue), TEST(work_waits_for_a_worker),
          TEST(a_worker_that_leaves_hands_its_work_back),
          TEST(a_slow_program_does_not_hold_up_the_batch),
          TEST(a_cancelled_slow_pass_does_not_hold_up_the_next_step),
          TEST(a_huge_batch_does_not_starve_another_client), TEST(a_thousand_workers_share_a_batch))
