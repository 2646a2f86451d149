#include "logger/commit_timer.h"
#include "tests/c/check.h"

static void note_rows(commit_timer_t *timer, size_t count, int64_t now_ms) {
    message_t log = {.type = MESSAGE_LOG, .rows.count = count};
    CHECK(commit_timer_note(timer, &log, now_ms, NULL) == OPTFLEET_OK);
}

static void a_group_ends_as_soon_as_nothing_is_waiting(void) {
    commit_timer_t timer = {.batch_rows = 100};
    CHECK(!commit_timer_end_group(&timer, true, 0));
    CHECK_EQUAL(commit_timer_wait_ms(&timer, 0), COMMIT_TIMER_IDLE_MS);
    note_rows(&timer, 1, 7);
    CHECK(!commit_timer_end_group(&timer, false, 8));
    CHECK_EQUAL(commit_timer_wait_ms(&timer, 8), 0);
    CHECK(commit_timer_end_group(&timer, true, 8));
    CHECK(!commit_timer_end_group(&timer, true, 8));
}

static void under_load_a_group_ends_by_size_or_by_age(void) {
    commit_timer_t timer = {.batch_rows = 100};
    note_rows(&timer, 99, 0);
    CHECK(!commit_timer_end_group(&timer, false, 0));
    note_rows(&timer, 1, 0);
    CHECK(commit_timer_end_group(&timer, false, 0));
    note_rows(&timer, 1, 10);
    CHECK(!commit_timer_end_group(&timer, false, 9 + COMMIT_TIMER_GROUP_MS));
    CHECK(commit_timer_end_group(&timer, false, 10 + COMMIT_TIMER_GROUP_MS));
}

static void an_interval_counts_from_the_first_message(void) {
    commit_timer_t timer = {.interval_ms = 1000, .batch_rows = 100};
    note_rows(&timer, 1, 0);
    CHECK_EQUAL(commit_timer_wait_ms(&timer, 0), COMMIT_TIMER_IDLE_MS);
    note_rows(&timer, 1, 990);
    CHECK_EQUAL(commit_timer_wait_ms(&timer, 990), 10);
    CHECK(!commit_timer_end_group(&timer, true, 999));
    CHECK(commit_timer_end_group(&timer, true, 1000));
}

static void a_taken_place_is_retried_for_ten_seconds_after_each_welcome(void) {
    commit_timer_t timer = {0};
    err_t err;
    message_t taken = {
        .type = MESSAGE_REFUSED, .error = OPTFLEET_OVERLOADED, .message = slice_of("taken")};
    CHECK_OK(commit_timer_note(&timer, &taken, 0, &err), err);
    CHECK_OK(commit_timer_note(&timer, &(message_t){.type = MESSAGE_WELCOME}, 500, &err), err);
    CHECK_OK(commit_timer_note(&timer, &taken, 60000, &err), err);
    CHECK_OK(commit_timer_note(&timer, &taken, 69999, &err), err);
    CHECK(commit_timer_note(&timer, &taken, 70000, &err) == OPTFLEET_REFUSED);
    CHECK_CONTAINS(err.message, "taken");
}

TEST_MAIN(TEST(a_group_ends_as_soon_as_nothing_is_waiting),
          TEST(under_load_a_group_ends_by_size_or_by_age),
          TEST(an_interval_counts_from_the_first_message),
          TEST(a_taken_place_is_retried_for_ten_seconds_after_each_welcome))
