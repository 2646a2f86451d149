// A fleet that is shared, and whose members come and go: fairness, credit, draining, and the
// report.
#include "tests/c/broker/sim.h"

#include <cjson/cJSON.h>

static void flood(actor_t *client, size_t count, const char *more_actions) {
    for (size_t i = 0; i < count; i++) {
        char actions[200];
        text_print(actions, sizeof actions, "pass%zu %s", i, more_actions);
        ask_step(client, "p", "", actions);
    }
}

// The longest that any of `client`'s single steps takes, the first included.
static int64_t slowest_single_step(sim_t *sim, actor_t *client) {
    int64_t slowest_ms = 0;
    char before[200] = "";
    for (size_t i = 0; i < 20; i++) {
        int64_t start_ms = sim->now_ms;
        const ask_t *ask = ask_step(client, "p", before, "x");
        while (ask->answers == 0) {
            sim_advance(sim, 1);
        }
        ask_check(ask, 1);
        slowest_ms = sim->now_ms - start_ms > slowest_ms ? sim->now_ms - start_ms : slowest_ms;
        memcpy(before + 2 * i, "x ", sizeof "x ");
    }
    return slowest_ms;
}

// A pass takes 1 ms, so the queues of a batch alone would cost each step 128 ms.
static void a_huge_batch_does_not_starve_single_steps(void) {
    const char *tails[] = {"", "a b c d e f g"};
    for (size_t i = 0; i < COUNT_OF(tails); i++) {
        sim_t *sim = sim_new(2);
        actor_t *modest = sim_add(sim, ROLE_CLIENT);
        sim_step(sim, "p", "", "");
        flood(sim->client, 3000, tails[i]);
        sim_advance(sim, 50);
        int64_t slowest_ms = slowest_single_step(sim, modest);
        CHECK(slowest_ms <= (i == 0 ? 24 : 64));
        CHECK(sim->open_asks > 1000);
        sim_settle(sim);
        // Nor does the batch lose more than a tenth by it.
        CHECK(sim->now_ms < (i == 0 ? 3000 : 8 * 3000) / 2 * 11 / 10);
        sim_destroy(&sim);
    }
}

static void a_gone_clients_batch_is_not_run(void) {
    sim_t *sim = sim_new(2);
    actor_t *gone = sim_add(sim, ROLE_CLIENT);
    sim_step(sim, "p", "", "");
    flood(gone, 3000, "");
    sim_advance(sim, 20);
    sim_disconnect(gone);
    sim_advance(sim, 2000);
    CHECK(sim->workers[0]->worker.passes + sim->workers[1]->worker.passes < 60);
    CHECK(sim_number(sim, "counters", "abandoned") > 2900);
    sim_destroy(&sim);
}

static void a_draining_worker_ends_one_item_and_hands_over_its_states(void) {
    sim_t *sim = sim_new(1);
    actor_t *leaver = sim->workers[0];
    sim_step(sim, "p", "", "a b");
    const ask_t *running = ask_step(sim->client, "p", "a b", "slow");
    const ask_t *queued = ask_step(sim->client, "p", "a b", "c");
    sim_advance(sim, 5);
    actor_t *heir = sim_add(sim, ROLE_WORKER);
    leaver->worker.draining = true;
    leaver->greet_ms = 0;
    sim_advance(sim, 10);
    ask_check(queued, 1);
    sim_settle(sim);
    ask_check(running, 1);
    flood(sim->client, 100, "");
    sim_settle(sim);
    CHECK_EQUAL(leaver->worker.passes, 3);
    CHECK_EQUAL(heir->worker.passes, 101);
    CHECK_EQUAL(heir->worker.replayed + (size_t)sim_number(sim, "counters", "retries"), 0);
    sim_destroy(&sim);
}

static void a_broker_that_is_behind_blames_no_worker_for_silence(void) {
    sim_t *sim = sim_new(2);
    sim_step(sim, "p", "", "");
    flood(sim->client, 100, "");
    sim_advance(sim, 5);
    sim->workers[0]->lagging = true;
    int64_t moves = sim_number(sim, "counters", "moves");
    for (size_t i = 0; i < 100; i++) {
        broker_fall_behind(sim->broker);
        sim_advance(sim, 10);
    }
    CHECK_EQUAL(sim_number(sim, "counters", "stalls") + sim_number(sim, "counters", "moves"),
                moves);
    sim_advance(sim, 1100);
    CHECK_EQUAL(sim_number(sim, "counters", "stalls"), 1);
    sim_destroy(&sim);
}

static void a_client_from_before_a_restart_has_no_say_in_the_fingerprint(void) {
    sim_t *sim = sim_new(0);
    actor_t *stale = sim_add(sim, ROLE_CLIENT);
    stale->manual = true;
    message_t hello = sim_hello(stale);
    hello.fingerprint = slice_of("LLVM 19.1.7");
    CHECK_EQUAL(sim_exchange(stale, &hello, MESSAGE_WELCOME)->fingerprint.size, 0);
    sim_add(sim, ROLE_WORKER);
    sim_step(sim, "p", "", "a");
    CHECK_EQUAL(stale->counts[MESSAGE_REFUSED], 1);
    const char *why = arena_copy(&sim->arena, stale->latest[MESSAGE_REFUSED]->message.message).data;
    CHECK_CONTAINS(why, "LLVM 19.1.7");
    CHECK_CONTAINS(why, SIM_FINGERPRINT);
    sim_exchange(stale, &(message_t){.type = MESSAGE_PING}, MESSAGE_WHO);
    sim_destroy(&sim);
}

// Returns how many items were refused.
static size_t request_long_items(actor_t *client, uint64_t first_id, size_t count) {
    static slice_t actions[WIRE_MAX_ACTIONS];
    for (size_t i = 0; i < COUNT_OF(actions); i++) {
        actions[i] = slice_of("a");
    }
    for (uint64_t id = first_id; id < first_id + count; id++) {
        item_t item = {
            .id = id, .state = digest_of(TABLE_KEY(id)), .actions = {actions, COUNT_OF(actions)}};
        sim_send(client, &(message_t){.type = MESSAGE_REQUEST, .items = {&item, 1}});
    }
    return (size_t)sim_number(client->sim, "counters", "overloads");
}

// Each item is 128 KiB on the wire, and 3 MiB at the broker.
static void credit_counts_a_request_as_it_is_once_decoded(void) {
    broker_options_t options = sim_options();
    options.cache_bytes = 0;
    sim_t *sim = sim_open(options, 0);
    sim->client->manual = true;
    CHECK_EQUAL(request_long_items(sim->client, 1, 150), 0);
    CHECK(request_long_items(sim->client, 1000, 30) > 0);
    sim_destroy(&sim);
}

static void a_small_frame_that_decodes_to_a_large_one_is_refused(void) {
    sim_t *sim = sim_new(0);
    buffer_t frame = {0};
    buffer_append_text(&frame, "\x8f\xa4type\xa7request");
    for (size_t key = 1; key < 15; key++) {
        buffer_append_text(&frame, "\xa5items\xdc\xff\xff");
        for (size_t i = 0; i < 0xffff; i++) {
            buffer_append_text(&frame, "\xc0");
        }
    }
    sim_send_bytes(sim->client, buffer_slice(&frame));
    sim_advance(sim, 1);
    CHECK_EQUAL(sim->client->counts[MESSAGE_REFUSED], 1);
    CHECK_CONTAINS(
        arena_copy(&sim->arena, sim->client->latest[MESSAGE_REFUSED]->message.message).data,
        "64 MiB to decode");
    buffer_release(&frame);
    sim_destroy(&sim);
}

static void the_report_has_jobs_failures_and_the_logs_lag(void) {
    broker_options_t options = sim_options();
    options.logging = true;
    sim_t *sim = sim_open(options, 1);
    ask_step(sim->client, "p", "", "a crash");
    sim_settle(sim);
    ask_step(sim->client, "p", "", "slow");
    row_t rows[3] = {0};
    message_t log = {.type = MESSAGE_LOG,
                     .name = slice_of(sim->client->name),
                     .first = 10,
                     .base = 10,
                     .rows = {rows, 3}};
    sim_send(sim->client, &log);
    sim_advance(sim, 700);
    const cJSON *report = sim_report(sim);
    const cJSON *worker = cJSON_GetObjectItem(report, "workers")->child;
    const cJSON *failure = cJSON_GetObjectItem(report, "failures")->child;
    CHECK_CONTAINS(cJSON_GetObjectItem(worker, "job")->valuestring, "slow");
    CHECK(cJSON_GetObjectItem(worker, "job_ms")->valuedouble > 690);
    CHECK_CONTAINS(cJSON_GetObjectItem(failure, "action")->valuestring, "crash");
    CHECK_EQUAL(sim_number(sim, "log", "lag_rows"), 3);
    CHECK_EQUAL(sim_number(sim, "log", "lag_ms"), 700);

    actor_t *logger = sim_add(sim, ROLE_LOGGER);
    sim_advance(sim, 1);
    sim_send(logger, &(message_t){.type = MESSAGE_LOGGED, .name = log.name, .next = 13});
    CHECK_EQUAL(sim_number(sim, "log", "lag_rows") + sim_number(sim, "log", "lag_ms"), 0);
    CHECK_EQUAL(sim_number(sim, "counters", "rows_saved"), 3);
    sim_destroy(&sim);
}

TEST_MAIN(TEST(a_huge_batch_does_not_starve_single_steps), TEST(a_gone_clients_batch_is_not_run),
          TEST(a_draining_worker_ends_one_item_and_hands_over_its_states),
          TEST(a_broker_that_is_behind_blames_no_worker_for_silence),
          TEST(a_client_from_before_a_restart_has_no_say_in_the_fingerprint),
          TEST(credit_counts_a_request_as_it_is_once_decoded),
          TEST(a_small_frame_that_decodes_to_a_large_one_is_refused),
          TEST(the_report_has_jobs_failures_and_the_logs_lag))
