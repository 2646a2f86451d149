// The handshake, signs of life, the log relay and the status report.
#include "tests/c/broker/sim.h"

#include <cjson/cJSON.h>

static actor_t *add_manual(sim_t *sim, role_t role) {
    actor_t *actor = sim_add(sim, role);
    actor->manual = true;
    return actor;
}

static void check_refused(actor_t *actor, const message_t *message, status_t status,
                          const char *part) {
    const message_t *refused = sim_exchange(actor, message, MESSAGE_REFUSED);
    CHECK_EQUAL(refused->error, status);
    CHECK_CONTAINS(arena_copy(&actor->sim->arena, refused->message).data, part);
}

static sim_t *sim_logging(void) {
    broker_options_t options = sim_options();
    options.logging = true;
    return sim_open(options, 0);
}

static void send_log(actor_t *client) {
    sim_send(client, &(message_t){.type = MESSAGE_LOG, .name = slice_of(client->name), .first = 5});
    sim_advance(client->sim, 1);
}

static const char *text_in(const cJSON *object, const char *name) {
    return cJSON_GetStringValue(cJSON_GetObjectItem(object, name));
}

static void a_welcome_and_a_pong_describe_the_fleet(void) {
    sim_t *sim = sim_new(2);
    message_t hello = sim_hello(sim->client);
    const message_t *welcome = sim_exchange(sim->client, &hello, MESSAGE_WELCOME);
    CHECK_EQUAL(welcome->version, PROTOCOL_VERSION);
    CHECK_EQUAL(welcome->workers, 2);
    CHECK_EQUAL(welcome->credit_items, WIRE_MAX_ITEMS);
    CHECK_EQUAL(welcome->credit_bytes, WIRE_CREDIT_BYTES);
    CHECK(welcome->reuse && !welcome->logging && slice_is(welcome->fingerprint, SIM_FINGERPRINT));
    const message_t *pong =
        sim_exchange(sim->client, &(message_t){.type = MESSAGE_PING}, MESSAGE_PONG);
    CHECK(pong->workers == 2 && slice_is(pong->fingerprint, SIM_FINGERPRINT));
    sim_destroy(&sim);
}

static void a_stranger_is_asked_who_it_is(void) {
    sim_t *sim = sim_new(1);
    sim_exchange(add_manual(sim, ROLE_CLIENT), &(message_t){.type = MESSAGE_STATUS}, MESSAGE_WHO);
    sim_destroy(&sim);
}

static void another_fingerprint_is_refused_with_both_named(void) {
    sim_t *sim = sim_new(1);
    for (role_t role = ROLE_CLIENT; role <= ROLE_WORKER; role++) {
        actor_t *other = add_manual(sim, role);
        message_t hello = sim_hello(other);
        hello.fingerprint = slice_of("LLVM 19.1.7");
        check_refused(other, &hello, OPTFLEET_REFUSED, "LLVM 19.1.7");
        check_refused(other, &hello, OPTFLEET_REFUSED, SIM_FINGERPRINT);
    }
    CHECK_EQUAL(sim_worker_count(sim), 1);
    sim_destroy(&sim);
}

static void a_faulty_hello_is_refused(void) {
    sim_t *sim = sim_new(1);
    actor_t *other = add_manual(sim, ROLE_WORKER);
    const message_t good = sim_hello(other);
    message_t hello = good;
    hello.version = 9;
    check_refused(other, &hello, OPTFLEET_REFUSED, "protocol 1 and this peer 9");
    hello = good;
    hello.name = (slice_t){0};
    check_refused(other, &hello, OPTFLEET_BAD_MESSAGE, "'name'");
    hello = good;
    hello.role = ROLE_UNKNOWN;
    check_refused(other, &hello, OPTFLEET_BAD_MESSAGE, "'role'");
    hello = good;
    hello.fingerprint = (slice_t){0};
    check_refused(other, &hello, OPTFLEET_BAD_MESSAGE, "'fingerprint'");
    sim_destroy(&sim);
}

static void a_malformed_frame_harms_nobody(void) {
    sim_t *sim = sim_new(1);
    ask_t *ask = ask_step(sim->client, "p", "", "a b");
    sim_advance(sim, 1);
    sim_send_bytes(sim->client, slice_of("\xdd\x7f\x7f\x7f\x7f"));
    sim_send(sim->client, &(message_t){.type = MESSAGE_UNKNOWN});
    sim_settle(sim);
    ask_check(ask, 2);
    CHECK_EQUAL(sim->client->counts[MESSAGE_REFUSED], 1);
    CHECK_EQUAL(sim->client->latest[MESSAGE_REFUSED]->message.error, OPTFLEET_BAD_MESSAGE);
    sim_destroy(&sim);
}

static void a_client_cannot_speak_as_a_worker(void) {
    sim_t *sim = sim_new(1);
    check_refused(sim->client, &(message_t){.type = MESSAGE_REPLY}, OPTFLEET_BAD_MESSAGE, "role");
    sim_destroy(&sim);
}

static void a_repeated_hello_starts_over_and_blames_nobody(void) {
    sim_t *sim = sim_new(1);
    ask_t *ask = ask_step(sim->client, "p", "", "a b c d e f g h");
    for (size_t i = 0; i < 12; i++) {
        sim_advance(sim, 4);
        actor_t *actor = i < 6 ? sim->workers[0] : sim->client;
        message_t hello = sim_hello(actor);
        sim_exchange(actor, &hello, MESSAGE_WELCOME);
    }
    sim_settle(sim);
    ask_check(ask, 8);
    CHECK_EQUAL(sim_number(sim, "counters", "retries"), 0);
    sim_destroy(&sim);
}

static void the_work_of_a_gone_client_is_dropped(void) {
    sim_t *sim = sim_new(1);
    actor_t *gone = sim_add(sim, ROLE_CLIENT);
    ask_step(gone, "p", "", "slow");
    ask_step(gone, "p", "", "a");
    sim_advance(sim, 10);
    CHECK_EQUAL(sim_number(sim, "queue", "running"), 2);
    sim_disconnect(gone);
    sim_advance(sim, 700);
    CHECK_EQUAL(sim_number(sim, "queue", "running"), 0);
    CHECK_EQUAL(sim->workers[0]->worker.queue.count, 0);
    sim_destroy(&sim);
}

static void a_paused_client_gets_its_answer_and_few_probes(void) {
    sim_t *sim = sim_new(1);
    sim_step(sim, "p", "", "");
    ask_t *ask = ask_step(sim->client, "p", "", "slow");
    sim_advance(sim, 1);
    sim->client->frozen = true;
    sim_advance(sim, 1000000);
    CHECK(sim->client->inbox.count <= 1002);
    sim->client->frozen = false;
    sim_step(sim, "p", "", "a");
    ask_check(ask, 1);
    sim_destroy(&sim);
}

static void a_client_whose_queue_is_full_is_forgotten(void) {
    sim_t *sim = sim_new(1);
    actor_t *stuck = sim_add(sim, ROLE_CLIENT);
    sim_advance(sim, 1);
    stuck->full = true;
    sim_advance(sim, PING_INTERVAL_MS);
    stuck->full = false;
    sim_exchange(stuck, &(message_t){.type = MESSAGE_PING}, MESSAGE_WHO);
    sim_destroy(&sim);
}

static void logs_and_acknowledgements_are_relayed(void) {
    sim_t *sim = sim_logging();
    actor_t *logger = sim_add(sim, ROLE_LOGGER);
    actor_t *other = sim_add(sim, ROLE_CLIENT);
    sim_advance(sim, 1);
    send_log(other);
    CHECK_EQUAL(logger->latest[MESSAGE_LOG]->message.first, 5);
    sim_send(logger,
             &(message_t){.type = MESSAGE_LOGGED, .name = slice_of(other->name), .next = 6});
    sim_send(logger, &(message_t){.type = MESSAGE_LOGGED});
    sim_advance(sim, 1);
    CHECK_EQUAL(other->latest[MESSAGE_LOGGED]->message.next, 6);
    CHECK_EQUAL(sim->client->counts[MESSAGE_LOGGED], 0);
    check_refused(sim->client, &(message_t){.type = MESSAGE_LOG, .name = slice_of(other->name)},
                  OPTFLEET_BAD_MESSAGE, "'name'");
    CHECK_EQUAL(logger->counts[MESSAGE_LOG], 1);
    sim_destroy(&sim);
}

static void a_log_that_cannot_be_delivered_is_dropped_and_counted(void) {
    sim_t *sim = sim_logging();
    send_log(sim->client);
    actor_t *logger = sim_add(sim, ROLE_LOGGER);
    sim_advance(sim, 1);
    logger->full = true;
    send_log(sim->client);
    logger->full = false;
    send_log(sim->client);
    CHECK_EQUAL(logger->counts[MESSAGE_LOG], 1);
    CHECK_EQUAL(sim_number(sim, "counters", "logs_dropped"), 2);
    sim_destroy(&sim);
}

static void a_logger_is_refused_without_logging(void) {
    sim_t *sim = sim_new(1);
    actor_t *logger = add_manual(sim, ROLE_LOGGER);
    message_t hello = sim_hello(logger);
    check_refused(logger, &hello, OPTFLEET_REFUSED, "--logging");
    sim_destroy(&sim);
}

static void a_second_logger_must_wait_for_the_first_to_go(void) {
    sim_t *sim = sim_logging();
    actor_t *first = sim_add(sim, ROLE_LOGGER);
    actor_t *second = add_manual(sim, ROLE_LOGGER);
    message_t hello = sim_hello(second);
    sim_advance(sim, 1);
    check_refused(second, &hello, OPTFLEET_OVERLOADED, "has a logger");
    first->frozen = true;
    sim_advance(sim, SILENCE_LIMIT_MS + 10);
    sim_exchange(second, &hello, MESSAGE_WELCOME);
    CHECK_EQUAL(sim_number(sim, "logger", "pid"), second->pid);
    sim_destroy(&sim);
}

static void the_report_names_the_processes_and_the_llvm_version(void) {
    sim_t *sim = sim_new(0);
    CHECK(cJSON_IsNull(cJSON_GetObjectItem(sim_report(sim), "llvm_version")));
    const actor_t *worker = sim_add(sim, ROLE_WORKER);
    sim_advance(sim, 1);
    const cJSON *report = sim_report(sim);
    const cJSON *listed = cJSON_GetArrayItem(cJSON_GetObjectItem(report, "workers"), 0);
    CHECK(slice_is(slice_of(text_in(report, "llvm_version")), "22.1.8"));
    CHECK(cJSON_IsNull(cJSON_GetObjectItem(report, "logger")));
    CHECK_CONTAINS(text_in(cJSON_GetObjectItem(report, "broker"), "host"), "hub");
    CHECK_CONTAINS(text_in(listed, "host"), "node");
    CHECK_EQUAL(cJSON_GetNumberValue(cJSON_GetObjectItem(listed, "pid")), worker->pid);
    sim_destroy(&sim);
}

TEST_MAIN(TEST(a_welcome_and_a_pong_describe_the_fleet), TEST(a_stranger_is_asked_who_it_is),
          TEST(another_fingerprint_is_refused_with_both_named), TEST(a_faulty_hello_is_refused),
          TEST(a_malformed_frame_harms_nobody), TEST(a_client_cannot_speak_as_a_worker),
          TEST(a_repeated_hello_starts_over_and_blames_nobody),
          TEST(the_work_of_a_gone_client_is_dropped),
          TEST(a_paused_client_gets_its_answer_and_few_probes),
          TEST(a_client_whose_queue_is_full_is_forgotten),
          TEST(logs_and_acknowledgements_are_relayed),
          TEST(a_log_that_cannot_be_delivered_is_dropped_and_counted),
          TEST(a_logger_is_refused_without_logging),
          TEST(a_second_logger_must_wait_for_the_first_to_go),
          TEST(the_report_names_the_processes_and_the_llvm_version))
