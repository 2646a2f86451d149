#include "common/os/file.h"
#include "tests/c/logger/fixture.h"
#include "tests/c/logger/stand.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>

static void send_rows(stand_t *stand, fixture_t *f, uint64_t first, size_t count) {
    message_t log = fixture_rows(f, "aa", first, count);
    stand_send(stand, &log);
}

static void skip_to(stand_t *stand, message_type_t type) {
    packet_t *packet = stand_expect(stand, type);
    packet_release(&packet);
}

static void check_ends_with_one_line(stand_t *stand, int exit_status, const char *part) {
    CHECK_EQUAL(stand_finish(stand, 0), W_EXITCODE(exit_status, 0));
    CHECK_CONTAINS(stand->errors, part);
    CHECK(strchr(stand->errors, '\n') == stand->errors + strlen(stand->errors) - 1);
}

static void sigterm_commits_answers_and_leaves_one_file(void) {
    fixture_t *f = fixture_new();
    stand_t stand;
    stand_start(&stand, f->folder, f->path, "--commit-interval=30s");
    stand_welcome(&stand);
    send_rows(&stand, f, 0, 25);
    // The hello that this asks for shows that the rows before it have been read.
    stand_send(&stand, &(message_t){.type = MESSAGE_WHO});
    stand_welcome(&stand);
    skip_to(&stand, MESSAGE_PING);
    fixture_check_rows(f, "aa", 0);
    kill(stand.pid, SIGTERM);
    CHECK_EQUAL(stand_expect_next(&stand), 25);
    CHECK_EQUAL(stand_finish(&stand, 0), 0);
    CHECK_TEXT(stand.errors, "");
    CHECK_TEXT(fixture_files(f), "run.db");
    fixture_check_rows(f, "aa", 25);
    fixture_destroy(&f);
}

static void sigkill_in_mid_stream_loses_and_repeats_nothing(void) {
    fixture_t *f = fixture_new();
    stand_t stand;
    uint64_t next = 0;
    for (int life = 0; life < 10; life++) {
        stand_start(&stand, f->folder, f->path, "--batch-rows=40");
        stand_welcome(&stand);
        for (uint64_t i = 0; i < 30; i++) {
            send_rows(&stand, f, next + i * 17, 17);
        }
        next = stand_expect_next(&stand);
        stand_finish(&stand, SIGKILL);
    }
    fixture_open(f);
    uint64_t stored = fixture_send(f, fixture_rows(f, "aa", 0, 0))->next;
    CHECK(stored >= next && next >= 170);
    fixture_check_rows(f, "aa", stored);
    fixture_destroy(&f);
}

static void a_second_process_cannot_take_a_running_loggers_file(void) {
    fixture_t *f = fixture_new();
    stand_t stand;
    stand_start(&stand, f->folder, f->path, NULL);
    stand_welcome(&stand);
    err_t err;
    CHECK(database_open(&(database_options_t){f->path}, &f->database, &err) == OPTFLEET_REFUSED);
    send_rows(&stand, f, 0, 5);
    CHECK_EQUAL(stand_expect_next(&stand), 5);
    CHECK_EQUAL(stand_finish(&stand, SIGTERM), 0);
    fixture_destroy(&f);
}

static void a_limit_on_file_size_pushes_back_while_pings_go_on(void) {
    fixture_t *f = fixture_new();
    stand_t stand;
    struct rlimit usual;
    stand_start(&stand, f->folder, f->path, NULL);
    stand_welcome(&stand);
    CHECK(getrlimit(RLIMIT_FSIZE, &usual) == 0);
    CHECK(prlimit(stand.pid, RLIMIT_FSIZE, &(struct rlimit){65536, usual.rlim_max}, NULL) == 0);
    send_rows(&stand, f, 0, 2000);
    packet_t *logged = stand_expect(&stand, MESSAGE_LOGGED);
    CHECK(logged->message.next == 0 && slice_starts_with(logged->message.message, "cannot write"));
    packet_release(&logged);
    skip_to(&stand, MESSAGE_PING);
    CHECK(prlimit(stand.pid, RLIMIT_FSIZE, &usual, NULL) == 0);
    send_rows(&stand, f, 0, 2000);
    CHECK_EQUAL(stand_expect_next(&stand), 2000);
    CHECK_EQUAL(stand_finish(&stand, SIGTERM), 0);
    CHECK_CONTAINS(stand.errors, "limit on file size");
    CHECK_CONTAINS(stand.errors, "run.db again");
    fixture_check_rows(f, "aa", 2000);
    fixture_destroy(&f);
}

static void a_taken_place_is_retried_but_another_refusal_is_final(void) {
    fixture_t *f = fixture_new();
    stand_t stand;
    stand_start(&stand, f->folder, f->path, NULL);
    skip_to(&stand, MESSAGE_HELLO);
    stand_send(&stand, &(message_t){.type = MESSAGE_REFUSED, .error = OPTFLEET_OVERLOADED});
    skip_to(&stand, MESSAGE_HELLO);
    stand_send(&stand, &(message_t){.type = MESSAGE_REFUSED,
                                    .error = OPTFLEET_REFUSED,
                                    .message = slice_of("start it with --logging")});
    check_ends_with_one_line(&stand, 1, "optfleet logger: start it with --logging");
    fixture_destroy(&f);
}

static void bad_input_gets_one_line(void) {
    fixture_t *f = fixture_new();
    stand_t stand;
    stand_start(&stand, f->folder, "", NULL);
    check_ends_with_one_line(&stand, 2, "--db");
    stand_start(&stand, f->folder, f->path, "--commit-interval=1m");
    check_ends_with_one_line(&stand, 2, "limited to 30s");
    stand_start(&stand, f->folder, f->path, "--connect=nonsense");
    check_ends_with_one_line(&stand, 1, "an endpoint is");
    CHECK(file_write(f->path, slice_of("notes"), NULL) == OPTFLEET_OK);
    stand_start(&stand, f->folder, f->path, NULL);
    check_ends_with_one_line(&stand, 1, "not an optfleet log");
    fixture_destroy(&f);
}

TEST_MAIN(TEST(sigterm_commits_answers_and_leaves_one_file),
          TEST(sigkill_in_mid_stream_loses_and_repeats_nothing),
          TEST(a_second_process_cannot_take_a_running_loggers_file),
          TEST(a_limit_on_file_size_pushes_back_while_pings_go_on),
          TEST(a_taken_place_is_retried_but_another_refusal_is_final),
          TEST(bad_input_gets_one_line))
