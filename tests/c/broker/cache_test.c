// The cache, joining, and what the broker asks of a client.
#include "tests/c/broker/sim.h"

static sim_t *sim_with_cache(size_t bytes) {
    broker_options_t options = sim_options();
    options.cache_bytes = bytes;
    return sim_open(options, 1);
}

static void check_rejected(sim_t *sim, const ask_t *ask, status_t status, const char *part) {
    sim_settle(sim);
    CHECK_EQUAL(ask->result.error, status);
    CHECK_CONTAINS(ask_message(ask), part);
}

static void a_known_sequence_needs_no_worker(void) {
    sim_t *sim = sim_new(1);
    sim_step(sim, "p", "", "a b c");
    sim_send(sim->workers[0], &(message_t){.type = MESSAGE_BYE});
    sim_disconnect(sim->workers[0]);
    sim_step(sim, "p", "a", "b c");
    CHECK_EQUAL(sim_number(sim, "cache", "misses"), 3);
    CHECK_EQUAL(sim_number(sim, "cache", "hits"), 2);
    sim_destroy(&sim);
}

static void only_the_unknown_end_of_a_sequence_is_run(void) {
    sim_t *sim = sim_new(1);
    sim_step(sim, "p", "", "a b c");
    sim_step(sim, "p", "", "a b d e");
    CHECK_EQUAL(sim->workers[0]->worker.passes, 5);
    sim_destroy(&sim);
}

static void a_missing_observation_costs_no_pass(void) {
    sim_t *sim = sim_new(1);
    sim_step(sim, "p", "", "a b");
    sim_step(sim, "p", "", "a");
    CHECK_EQUAL(sim->workers[0]->worker.passes, 2);
    sim_destroy(&sim);
}

static void an_instruction_count_comes_from_a_known_step(void) {
    sim_t *sim = sim_new(1);
    const ask_t *first = sim_step(sim, "p", "", "a b");
    sim->workers[0]->frozen = true;
    ask_t *ask = ask_step(sim->client, "p", "", "a");
    ask->item.observe.at[0] = slice_of("IrInstructionCount");
    CHECK_EQUAL(sim_settle(sim), 1);
    CHECK_EQUAL(ask->result.values.at[0].integer, first->result.steps.at[0].instructions);
    sim_destroy(&sim);
}

static void a_load_without_data_is_asked_for_it_once(void) {
    sim_t *sim = sim_new(1);
    for (size_t round = 0; round < 2; round++) {
        ask_t *ask = ask_load(sim->client, "p");
        ask->detail = NEED_NOTHING;
        sim_settle(sim);
        ask_check(ask, 0);
        CHECK_CONTAINS(ask_message(ask), "a notice");
        CHECK_EQUAL(ask->detail, round == 0 ? NEED_SOURCES : NEED_NOTHING);
    }
    CHECK_EQUAL(sim_step(sim, "p", "", "a")->detail, NEED_NOTHING);
    sim_destroy(&sim);
}

static void a_source_under_another_id_poisons_nothing(void) {
    sim_t *sim = sim_new(1);
    ask_t *forged = ask_load(sim->client, "p");
    forged->item.sources.at[0].data = slice_of("q");
    check_rejected(sim, forged, OPTFLEET_BAD_ARGUMENT, "BLAKE2b");
    ask_t *honest = ask_load(sim->client, "p");
    sim_settle(sim);
    ask_check(honest, 0);
    sim_destroy(&sim);
}

static void a_clients_path_never_enters_the_cache(void) {
    sim_t *sim = sim_new(1);
    sim_step(sim, "p", "", "b");
    ask_t *liar = ask_step(sim->client, "p", "b", "c");
    liar->item.path.at[0].action = slice_of("a");
    liar->detail = NEED_SOURCES;
    sim_settle(sim);
    sim_step(sim, "p", "", "a c");
    sim_destroy(&sim);
}

static void the_client_is_asked_for_no_more_than_is_needed(void) {
    sim_t *sim = sim_new(1);
    CHECK_EQUAL(sim_step(sim, "p", "a", "b")->detail, NEED_SOURCES);
    CHECK_EQUAL(sim_step(sim, "p", "a b", "c")->detail, NEED_NOTHING);
    CHECK_EQUAL(sim_step(sim, "p", "x y", "z")->detail, NEED_PATH);
    sim_destroy(&sim);
}

static void an_evicted_state_is_rebuilt(void) {
    sim_t *sim = sim_new(1);
    sim_step(sim, "p", "", "a b c d e f");
    table_clear(sim->workers[0]->worker.store);
    CHECK_EQUAL(sim_step(sim, "p", "a b c d e f", "g")->detail, NEED_SOURCES);
    CHECK_EQUAL(sim->workers[0]->worker.replayed, 6);
    sim_destroy(&sim);
}

static void a_replay_leaves_out_actions_that_changed_nothing(void) {
    sim_t *sim = sim_new(1);
    sim_step(sim, "p", "same a same same b same", "c");
    sim_step(sim, "q", "same", "c");
    CHECK_EQUAL(sim->workers[0]->worker.replayed, 2);
    sim_destroy(&sim);
}

static void identical_requests_in_flight_run_once(void) {
    sim_t *sim = sim_new(1);
    sim_step(sim, "p", "", "a");
    ask_t *asks[] = {ask_step(sim->client, "p", "a", "b invalid c"),
                     ask_step(sim->client, "p", "", "a b invalid c"),
                     ask_step(sim_add(sim, ROLE_CLIENT), "p", "a", "b invalid c")};
    sim_settle(sim);
    ask_check(asks[0], 1);
    ask_check(asks[1], 2);
    ask_check(asks[2], 1);
    CHECK_EQUAL(sim->workers[0]->worker.passes, 3);
    CHECK_EQUAL(sim_number(sim, "counters", "joined"), 2);
    sim_destroy(&sim);
}

static void requests_with_other_limits_are_not_joined(void) {
    sim_t *sim = sim_new(1);
    ask_t *hasty = ask_step(sim->client, "p", "", "slow");
    ask_t *patient = ask_step(sim->client, "p", "", "slow");
    hasty->item.timeout_ms = 100;
    sim_settle(sim);
    ask_check(hasty, 0);
    ask_check(patient, 1);
    sim_destroy(&sim);
}

static void a_follower_outlives_a_cancelled_leader(void) {
    sim_t *sim = sim_new(1);
    sim_step(sim, "p", "", "");
    ask_t *leader = ask_step(sim->client, "p", "", "a b c d");
    ask_t *follower = ask_step(sim->client, "p", "", "a b c d");
    sim_advance(sim, 2);
    ask_cancel(leader);
    sim_settle(sim);
    ask_check(follower, 4);
    CHECK_EQUAL(leader->answers, 0);
    sim_destroy(&sim);
}

static void with_no_cache_every_step_is_run(void) {
    sim_t *sim = sim_with_cache(0);
    CHECK(!sim->client->latest[MESSAGE_WELCOME]->message.reuse);
    ask_step(sim->client, "p", "", "a b");
    sim_step(sim, "p", "", "a b");
    sim_step(sim, "p", "", "a b");
    CHECK_EQUAL(sim->workers[0]->worker.passes, 6);
    CHECK_EQUAL(sim_number(sim, "cache", "hits") + sim_number(sim, "cache", "entries"), 0);
    sim_destroy(&sim);
}

static void the_cache_keeps_to_its_limit(void) {
    sim_t *sim = sim_with_cache(4096);
    for (size_t i = 0; i < 100; i++) {
        sim_step(sim, (char[]){(char)(i + 1), 0}, "", "a b");
    }
    CHECK(sim_number(sim, "cache", "bytes") > 2048);
    CHECK(sim_number(sim, "cache", "bytes") <= 4096);
    sim_destroy(&sim);
}

static void misuse_is_an_error_that_names_the_cause(void) {
    sim_t *sim = sim_new(1);
    ask_t *ask = ask_step(sim->client, "p", "", "a");
    ask->item.observe.at[0] = slice_of("Colour");
    check_rejected(sim, ask, OPTFLEET_BAD_ARGUMENT, "'Colour'");
    ask = ask_step(sim->client, "p", "", "a");
    ask->item.observe.at[0] = slice_of("IrInstructionCountOz");
    check_rejected(sim, ask, OPTFLEET_BAD_ARGUMENT, "baseline");
    ask = ask_step(sim->client, "p", "", "a");
    ask->item.op = OP_UNKNOWN;
    check_rejected(sim, ask, OPTFLEET_BAD_ARGUMENT, "'step' and 'load'");
    ask = ask_step(sim->client, "p", "", "a");
    ask->item.state = (digest_t){0};
    check_rejected(sim, ask, OPTFLEET_BAD_ARGUMENT, "'state'");
    ask = ask_step(sim->client, "p", "a", "b");
    ask->item.path.count = 0;
    check_rejected(sim, ask, OPTFLEET_BAD_ARGUMENT, "'path'");
    check_rejected(sim, ask_step(sim->client, "p", "", "a f(b"), OPTFLEET_BAD_ACTION, "column 2");
    check_rejected(sim, ask_step(sim->client, "p", "", "a nope"), OPTFLEET_BAD_ACTION,
                   "no such pass");
    sim_destroy(&sim);
}

static void an_item_past_the_credit_is_refused_until_one_ends(void) {
    sim_t *sim = sim_new(0);
    item_t *items = memory_new(WIRE_MAX_ITEMS + 1, sizeof *items);
    slice_t action = slice_of("a");
    for (size_t i = 0; i <= WIRE_MAX_ITEMS; i++) {
        items[i] = (item_t){.id = i + 1, .state = {{1}}, .actions = {&action, 1}};
    }
    sim->client->manual = true;
    sim_send(sim->client, &(message_t){.type = MESSAGE_REQUEST, .items = {items, WIRE_MAX_ITEMS}});
    message_t extra = {.type = MESSAGE_REQUEST, .items = {&items[WIRE_MAX_ITEMS], 1}};
    const message_t *reply = sim_exchange(sim->client, &extra, MESSAGE_REPLY);
    CHECK_EQUAL(reply->results.count, 1);
    CHECK_EQUAL(reply->results.at[0].error, OPTFLEET_OVERLOADED);
    sim_send(sim->client, &(message_t){.type = MESSAGE_CANCEL, .ids = {&items[0].id, 1}});
    sim_send(sim->client, &extra);
    CHECK_EQUAL(sim_number(sim, "queue", "waiting"), WIRE_MAX_ITEMS);
    CHECK_EQUAL(sim->client->counts[MESSAGE_REPLY], 1);
    free(items);
    sim_destroy(&sim);
}

static void a_frame_past_the_byte_credit_is_refused(void) {
    sim_t *sim = sim_new(0);
    size_t bytes = WIRE_CREDIT_BYTES / 8;
    char *padding = memory_new(bytes, 1);
    slice_t action = slice_of("a");
    item_t item = {.state = {{1}}, .actions = {&action, 1}, .base.data = {padding, bytes}};
    message_t request = {.type = MESSAGE_REQUEST, .items = {&item, 1}};
    sim->client->manual = true;
    for (item.id = 1; item.id < 8; item.id++) {
        sim_send(sim->client, &request);
    }
    const message_t *reply = sim_exchange(sim->client, &request, MESSAGE_REPLY);
    CHECK_EQUAL(reply->results.count, 1);
    CHECK_EQUAL(reply->results.at[0].error, OPTFLEET_OVERLOADED);
    free(padding);
    sim_destroy(&sim);
}

TEST_MAIN(TEST(a_known_sequence_needs_no_worker), TEST(only_the_unknown_end_of_a_sequence_is_run),
          TEST(a_missing_observation_costs_no_pass),
          TEST(an_instruction_count_comes_from_a_known_step),
          TEST(a_load_without_data_is_asked_for_it_once),
          TEST(a_source_under_another_id_poisons_nothing),
          TEST(a_clients_path_never_enters_the_cache),
          TEST(the_client_is_asked_for_no_more_than_is_needed), TEST(an_evicted_state_is_rebuilt),
          TEST(a_replay_leaves_out_actions_that_changed_nothing),
          TEST(identical_requests_in_flight_run_once),
          TEST(requests_with_other_limits_are_not_joined),
          TEST(a_follower_outlives_a_cancelled_leader), TEST(with_no_cache_every_step_is_run),
          TEST(the_cache_keeps_to_its_limit), TEST(misuse_is_an_error_that_names_the_cause),
          TEST(an_item_past_the_credit_is_refused_until_one_ends),
          TEST(a_frame_past_the_byte_credit_is_refused))
