#include "common/base/random.h"
#include "tests/c/logger/fixture.h"

#include <math.h>

static fixture_t *opened(void) {
    fixture_t *f = fixture_new();
    fixture_open(f);
    return f;
}

static uint64_t send_rows(fixture_t *f, uint64_t first, size_t count) {
    const answer_t *answer = fixture_send(f, fixture_rows(f, "aa", first, count));
    CHECK_TEXT(answer->name, "aa");
    CHECK_TEXT(answer->message, "");
    return answer->next;
}

static void every_field_reaches_the_view(void) {
    fixture_t *f = opened();
    message_t log = fixture_rows(f, "aa", 0, 2);
    log.episodes.at[0].parent = 7; // never declared
    log.episodes.at[0].first_step = 4;
    log.rows.at[0] = (row_t){1,        4,  {{0xab}}, slice_of("-gvn"), slice_of("function(gvn)"), 1,
                             {{0xcd}}, 99, 0.25,     .truncated = true};
    log.rows.at[1] =
        (row_t){1,   5,    {{0xcd}}, slice_of("x"),       slice_of("y"),         0, {{0xcd}}, 99,
                NAN, true, false,    OPTFLEET_OPT_FAILED, slice_of("it crashed")};
    CHECK_EQUAL(fixture_send(f, log)->next, 2);
#define ZEROES "00000000000000000000000000000000000000"
    CHECK_TEXT(fixture_query(f, "SELECT episode_id, step, benchmark_uri, state_id, action, "
                                "next_state_id, reward, terminated, truncated, outcome "
                                "FROM Transitions"),
               "aa-1|4|builtin-v0/sort|ab" ZEROES "|-gvn|cd" ZEROES "|0.25|0|1|PASS;"
               "aa-1|5|builtin-v0/sort|cd" ZEROES "|x|cd" ZEROES "|NULL|1|0|OPT_FAILED");
    CHECK_TEXT(fixture_query(f, "SELECT cursor, pipeline, action_index, instructions, message, "
                                "parent_episode_id, reward_space FROM Transitions"),
               "1|function(gvn)|0|99|NULL|aa-7|IrInstructionCount;"
               "2|y|NULL|99|it crashed|aa-7|IrInstructionCount");
    CHECK_TEXT(fixture_query(f, "SELECT name, fingerprint, next FROM Clients;"
                                "SELECT instructions FROM Programs;"
                                "SELECT first_step FROM Episodes; SELECT sequence FROM Steps"),
               "aa|a fingerprint|2;1000;4;0;1");
    fixture_destroy(&f);
}

static void the_view_names_every_outcome(void) {
    fixture_t *f = opened();
    for (uint64_t code = 0; code == 0 || OUTCOME_NAMES[code - 1]; code++) {
        message_t log = fixture_rows(f, "aa", code, 1);
        log.rows.at[0].outcome = (outcome_t)code;
        fixture_send(f, log);
        CHECK_TEXT(fixture_query(f, "SELECT outcome FROM Transitions ORDER BY cursor DESC LIMIT 1"),
                   OUTCOME_NAMES[code] ? OUTCOME_NAMES[code] : "UNKNOWN");
    }
    CHECK_TEXT(fixture_query(f, "SELECT min(outcome) FROM Steps"), "-1");
    fixture_destroy(&f);
}

static void nothing_is_answered_or_visible_before_the_commit(void) {
    fixture_t *f = opened();
    for (uint64_t first = 0; first < 15; first += 5) {
        message_t log = fixture_rows(f, "aa", first, 5);
        sink_add(f->sink, &log);
    }
    CHECK_EQUAL(f->answer_count, 0);
    fixture_check_rows(f, "aa", 0);
    fixture_commit(f);
    CHECK_EQUAL(f->answer_count, 1);
    CHECK_EQUAL(f->answers[0].next, 15);
    fixture_check_rows(f, "aa", 15);
    fixture_destroy(&f);
}

static void resends_and_overlaps_store_each_row_once(void) {
    fixture_t *f = opened();
    CHECK_EQUAL(send_rows(f, 0, 15), 15);
    CHECK_EQUAL(send_rows(f, 0, 15), 15);
    CHECK_EQUAL(send_rows(f, 3, 4), 15);
    CHECK_EQUAL(send_rows(f, 8, 17), 25);
    fixture_check_rows(f, "aa", 25);
    CHECK_TEXT(fixture_query(f, "SELECT count(*) FROM Episodes; SELECT count(*) FROM Programs;"
                                "SELECT DISTINCT parent_episode_id FROM Transitions"),
               "3;1;NULL");
    fixture_destroy(&f);
}

static void a_gap_is_answered_but_not_stored(void) {
    fixture_t *f = opened();
    CHECK_EQUAL(send_rows(f, 1, 5), 0);
    CHECK_EQUAL(send_rows(f, 0, 5), 5);
    CHECK_EQUAL(send_rows(f, 6, 5), 5);
    fixture_check_rows(f, "aa", 5);
    fixture_destroy(&f);
}

static void a_new_file_starts_at_the_clients_base(void) {
    fixture_t *f = opened();
    message_t log = fixture_rows(f, "aa", 100, 5);
    log.base = 102;
    CHECK_EQUAL(fixture_send(f, log)->next, 105);
    CHECK_TEXT(fixture_query(f, "SELECT episode_id, step FROM Transitions"),
               "aa-11|2;aa-11|3;aa-11|4");
    fixture_destroy(&f);
}

static void a_restart_keeps_commits_and_drops_the_open_group(void) {
    fixture_t *f = opened();
    send_rows(f, 0, 15);
    message_t log = fixture_rows(f, "aa", 15, 10);
    sink_add(f->sink, &log);
    fixture_close(f);
    CHECK_TEXT(fixture_files(f), "run.db");
    fixture_open(f);
    CHECK_EQUAL(send_rows(f, 0, 0), 15);
    CHECK_EQUAL(send_rows(f, 0, 30), 30);
    fixture_check_rows(f, "aa", 30);
    fixture_destroy(&f);
}

static void check_harms_only_its_sender(message_t (*spoil)(message_t), const char *complaint) {
    fixture_t *f = opened();
    message_t logs[] = {fixture_rows(f, "aa", 0, 5), spoil(fixture_rows(f, "bb", 0, 15)),
                        fixture_rows(f, "aa", 5, 5)};
    for (size_t i = 0; i < COUNT_OF(logs); i++) {
        sink_add(f->sink, &logs[i]);
    }
    fixture_commit(f);
    CHECK_EQUAL(f->answer_count, 2);
    CHECK_EQUAL(f->answers[0].next, 10);
    CHECK_TEXT(f->answers[0].message, "");
    CHECK_EQUAL(f->answers[1].next, logs[1].base);
    CHECK_CONTAINS(f->answers[1].message, complaint);
    CHECK_TEXT(fixture_query(f, "SELECT name FROM Clients; SELECT count(*) FROM Steps"), "aa;10");
    fixture_destroy(&f);
}

static message_t without_last_episode(message_t log) {
    log.episodes.count--;
    return log;
}

static message_t with_episode_zero(message_t log) {
    log.episodes.at[0].number = 0;
    return log;
}

static message_t without_name(message_t log) {
    log.name = (slice_t){0};
    return log;
}

static message_t with_binary_name(message_t log) {
    log.name = slice_of("b\xff");
    return log;
}

static message_t at_the_last_number(message_t log) {
    log.first = log.base = (uint64_t)1 << 62;
    return log;
}

static void a_bad_message_harms_only_its_sender(void) {
    check_harms_only_its_sender(without_last_episode, "row 10 names episode 2");
    check_harms_only_its_sender(with_episode_zero, "number episodes from 1");
    check_harms_only_its_sender(without_name, "needs a 'name'");
    check_harms_only_its_sender(with_binary_name, "needs a 'name'");
    check_harms_only_its_sender(at_the_last_number, "past 2^62");
}

static void hostile_text_stays_text(void) {
    fixture_t *f = opened();
    message_t log = fixture_rows(f, "a';--", 0, 3);
    log.episodes.at[0].benchmark = slice_of("'); DROP TABLE Steps; -- %s \xc3\xa9");
    log.rows.at[0].action = (slice_t){"a\0b\xff\xc3", 5};
    log.rows.at[1].action = slice_of("007");
    log.rows.at[2].action = (slice_t){0};
    log.rows.at[2].message = slice_of("two\nlines\xed\xa0\x80");
    CHECK_EQUAL(fixture_send(f, log)->next, 3);
    CHECK_TEXT(fixture_query(f, "SELECT DISTINCT episode_id, benchmark_uri FROM Transitions"),
               "a';---1|'); DROP TABLE Steps; -- %s \xc3\xa9");
    CHECK_TEXT(fixture_query(f, "SELECT action, typeof(action), message FROM Transitions"),
               "a?b??|text|NULL;007|text|NULL;|text|two\nlines???");
    fixture_destroy(&f);
}

static void actions_that_differ_only_in_where_their_text_splits_stay_apart(void) {
    fixture_t *f = opened();
    message_t log = fixture_rows(f, "aa", 0, 3);
    for (size_t i = 0; i < 3; i++) {
        log.rows.at[i].action = slice_of(i < 2 ? "ab" : "a");
        log.rows.at[i].pipeline = slice_of(i < 2 ? "c" : "bc");
        log.rows.at[i].action_number = 0;
    }
    fixture_send(f, log);
    CHECK_TEXT(fixture_query(f, "SELECT action FROM Transitions; SELECT count(*) FROM Actions"),
               "ab;ab;a;2");
    fixture_destroy(&f);
}

static void a_range_of_cursors_scans_nothing(void) {
    fixture_t *f = opened();
    const char *plan = fixture_query(
        f, "EXPLAIN QUERY PLAN SELECT * FROM Transitions WHERE cursor > 5 ORDER BY cursor LIMIT 9");
    CHECK_CONTAINS(plan, "(rowid>?)");
    CHECK(!strstr(plan, "SCAN") && !strstr(plan, "TEMP B-TREE"));
    fixture_destroy(&f);
}

static void lost_answers_and_restarts_leave_each_row_once(void) {
    static const char *const NAMES[] = {"aa", "bb", "cc"};
    fixture_t *f = opened();
    random_t random = {1};
    uint64_t acknowledged[COUNT_OF(NAMES)] = {0};
    for (int turn = 0; turn < 600; turn++) {
        size_t who = random_below(&random, COUNT_OF(NAMES));
        uint64_t first = acknowledged[who] + random_below(&random, 2) * random_below(&random, 20);
        message_t log = fixture_rows(f, NAMES[who], first, random_below(&random, 20));
        log.base = acknowledged[who];
        sink_add(f->sink, &log);
        size_t event = random_below(&random, 30);
        if (event == 0) {
            fixture_close(f);
            fixture_open(f);
        } else if (event < 8) {
            fixture_commit(f);
            for (size_t i = 0; event > 2 && i < f->answer_count; i++) {
                acknowledged[f->answers[i].name[0] - 'a'] = f->answers[i].next;
            }
        }
    }
    fixture_commit(f);
    for (size_t who = 0; who < COUNT_OF(NAMES); who++) {
        uint64_t stored = fixture_send(f, fixture_rows(f, NAMES[who], 0, 0))->next;
        CHECK(stored >= acknowledged[who] && stored > 100);
        fixture_check_rows(f, NAMES[who], stored);
    }
    fixture_destroy(&f);
}

TEST_MAIN(TEST(every_field_reaches_the_view), TEST(the_view_names_every_outcome),
          TEST(nothing_is_answered_or_visible_before_the_commit),
          TEST(resends_and_overlaps_store_each_row_once), TEST(a_gap_is_answered_but_not_stored),
          TEST(a_new_file_starts_at_the_clients_base),
          TEST(a_restart_keeps_commits_and_drops_the_open_group),
          TEST(a_bad_message_harms_only_its_sender), TEST(hostile_text_stays_text),
          TEST(actions_that_differ_only_in_where_their_text_splits_stay_apart),
          TEST(a_range_of_cursors_scans_nothing),
          TEST(lost_answers_and_restarts_leave_each_row_once))
