#include "client/net/journal.h"
#include "client/net/wait_timeout.h"
#include "common/base/random.h"
#include "common/wire/decode.h"
#include "tests/c/check.h"

// The logger's side of the protocol, over a network that may lose messages.
typedef struct {
    journal_t journal;
    declaration_t episodes[3];
    uint64_t stored;
    size_t messages;
    int64_t now_ms;
} rig_t;

static void add_rows(rig_t *rig, size_t count) {
    for (size_t i = 0; i < count; i++) {
        uint64_t number = rig->journal.next % COUNT_OF(rig->episodes) + 1;
        rig->episodes[number - 1].episode.number = number;
        journal_add(&rig->journal, &rig->episodes[number - 1],
                    &(row_t){.episode = number, .step = rig->journal.next}, NULL, 0);
    }
}

static void store(rig_t *rig, const message_t *log) {
    CHECK(log->base <= rig->stored);
    for (size_t i = 0; i < log->rows.count; i++) {
        const row_t *row = &log->rows.at[i];
        bool declared = false;
        for (size_t j = 0; j < log->episodes.count; j++) {
            declared = declared || log->episodes.at[j].number == row->episode;
        }
        CHECK(declared);
        CHECK_EQUAL(row->step, log->first + i);
        rig->stored += log->first + i == rig->stored;
    }
}

static bool send_one(rig_t *rig, bool urgent, bool arrives) {
    buffer_t frame = {0};
    bool sent = journal_take(&rig->journal, (message_t){0}, rig->now_ms, urgent, &frame);
    if (sent && arrives) {
        arena_t arena = {0};
        message_t log;
        err_t err;
        CHECK_OK(decode_message(buffer_slice(&frame), &arena, &log, &err), err);
        store(rig, &log);
        arena_release(&arena);
    }
    rig->messages += sent;
    buffer_release(&frame);
    return sent;
}

static void rows_wait_for_company_unless_urgent(void) {
    rig_t rig = {.now_ms = 1000};
    add_rows(&rig, 1);
    CHECK(send_one(&rig, false, true));
    add_rows(&rig, 1);
    rig.now_ms += JOURNAL_GATHER_MS - 1;
    CHECK(!send_one(&rig, false, true));
    rig.now_ms++;
    CHECK(send_one(&rig, false, true));
    add_rows(&rig, 1);
    CHECK(send_one(&rig, true, true));
    CHECK_EQUAL(rig.stored, 3);
    journal_release(&rig.journal);
}

static void rows_are_kept_until_acknowledged(void) {
    rig_t rig = {0};
    add_rows(&rig, 10);
    CHECK(send_one(&rig, true, true));
    CHECK(!journal_acknowledge(&rig.journal, &(message_t){.next = 9}, 0));
    CHECK_EQUAL(journal_unsaved(&rig.journal), 10);
    CHECK(journal_acknowledge(&rig.journal, &(message_t){.next = 10}, 0));
    CHECK_EQUAL(journal_unsaved(&rig.journal), 0);
    CHECK_EQUAL(rig.journal.bytes, 0);
}

static void an_absent_logger_gets_one_message_for_each_timeout(void) {
    rig_t rig = {0};
    for (size_t i = 0; i < 2 * JOURNAL_WINDOW; i++) {
        add_rows(&rig, 1);
        send_one(&rig, true, false);
    }
    CHECK_EQUAL(rig.messages, JOURNAL_WINDOW);
    for (; rig.now_ms <= 10 * JOURNAL_RESEND_MS; rig.now_ms++) {
        send_one(&rig, true, false);
    }
    CHECK_EQUAL(rig.messages, JOURNAL_WINDOW + 10);
    journal_release(&rig.journal);
}

static void every_row_arrives_in_order_whatever_is_lost(void) {
    for (uint64_t seed = 0; seed < 50; seed++) {
        random_t random = {seed};
        rig_t rig = {0};
        for (int turn = 0; turn < 300 || journal_unsaved(&rig.journal) > 0; turn++) {
            CHECK(turn < 100000);
            rig.now_ms += (int64_t)random_below(&random, 100);
            add_rows(&rig, turn < 300 ? random_below(&random, turn % 100 ? 5 : 5000) : 0);
            send_one(&rig, random_below(&random, 2), random_below(&random, 5) > 0);
            if (random_below(&random, 3) == 0) {
                journal_acknowledge(&rig.journal, &(message_t){.next = rig.stored}, rig.now_ms);
            } else if (random_below(&random, 50) == 0) {
                journal_rewind(&rig.journal);
            }
        }
        CHECK_EQUAL(rig.stored, rig.journal.next);
        CHECK_EQUAL(rig.journal.bytes, 0);
    }
}

static void patience_ends_at_its_limit_and_blames_the_broker_first(void) {
    wait_timeout_t timeout = {.limit_ms = 1000};
    CHECK_EQUAL(wait_timeout_spend(&timeout, 500), MISSING_NOTHING);
    CHECK_EQUAL(wait_timeout_spend(&timeout, 499), MISSING_NOTHING);
    CHECK_EQUAL(wait_timeout_spend(&timeout, 1), MISSING_BROKER);
    timeout.without_ms[MISSING_BROKER] = timeout.without_ms[MISSING_WORKER] = 0;
    CHECK_EQUAL(wait_timeout_spend(&timeout, 1), MISSING_LOGGER);
}

static void a_suspended_process_does_not_run_out_of_patience(void) {
    CHECK_EQUAL(wait_timeout_spend(&(wait_timeout_t){.limit_ms = 1000}, 3600000), MISSING_NOTHING);
}

TEST_MAIN(TEST(rows_wait_for_company_unless_urgent), TEST(rows_are_kept_until_acknowledged),
          TEST(an_absent_logger_gets_one_message_for_each_timeout),
          TEST(every_row_arrives_in_order_whatever_is_lost),
          TEST(patience_ends_at_its_limit_and_blames_the_broker_first),
          TEST(a_suspended_process_does_not_run_out_of_patience))
