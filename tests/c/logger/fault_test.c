#include "tests/c/logger/fixture.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

// SQLite's hook for system calls passes no context.
static struct {
    int writes_left; // negative: no fault is planned
    int error;
    bool lasting;
    bool met;
} disk = {.writes_left = -1};

static ssize_t faulty_pwrite(int fd, const void *data, size_t size, off_t offset) {
    if (disk.writes_left == 0) {
        disk.writes_left = disk.lasting ? 0 : -1;
        disk.met = true;
        errno = disk.error;
        return -1;
    }
    disk.writes_left -= disk.writes_left > 0;
    return pwrite(fd, data, size, offset);
}

static void hook_writes(void) {
    sqlite3_vfs *vfs = sqlite3_vfs_find(NULL);
    vfs->xSetSystemCall(vfs, "pwrite", (sqlite3_syscall_ptr)faulty_pwrite);
    vfs->xSetSystemCall(vfs, "pwrite64", (sqlite3_syscall_ptr)faulty_pwrite);
}

static fixture_t *with_five_rows(bool as_on_network) {
    fixture_t *f = fixture_new();
    f->as_on_network = as_on_network;
    fixture_open(f);
    CHECK_EQUAL(fixture_send(f, fixture_rows(f, "aa", 0, 5))->next, 5);
    return f;
}

// New actions, episodes and a new client: ids that a rollback takes away.
static void send_group(fixture_t *f) {
    message_t logs[] = {fixture_rows(f, "aa", 5, 35), fixture_rows(f, "bb", 0, 130),
                        fixture_rows(f, "aa", 40, 20)};
    for (size_t i = 0; i < COUNT_OF(logs); i++) {
        sink_add(f->sink, &logs[i]);
    }
    fixture_commit(f);
    CHECK_EQUAL(f->answer_count, 2);
}

static void check_pushed_back(const fixture_t *f, const char *cure) {
    CHECK_EQUAL(f->answers[0].next, 5);
    CHECK_EQUAL(f->answers[1].next, 0);
    CHECK_CONTAINS(f->answers[0].message, f->path);
    CHECK_CONTAINS(f->answers[0].message, cure);
    CHECK_CONTAINS(f->answers[1].message, cure);
    CHECK_CONTAINS(sink_fault(f->sink), cure);
}

static void check_resumes(fixture_t *f) {
    send_group(f);
    CHECK_EQUAL(f->answers[0].next, 60);
    CHECK_EQUAL(f->answers[1].next, 130);
    CHECK_TEXT(f->answers[0].message, "");
    CHECK(!sink_fault(f->sink));
    fixture_check_rows(f, "aa", 60);
    fixture_check_rows(f, "bb", 130);
}

static void run_sql(fixture_t *f, const char *sql) {
    err_t err;
    CHECK_OK(database_run(f->database, sql, &err), err);
}

// Fails write 1, then write 2, and so on until the group meets no fault.
static void sweep_writes(bool as_on_network, int error, bool lasting, const char *cure) {
    hook_writes();
    int write = 0;
    for (disk.met = true; disk.met; write++) {
        fixture_t *f = with_five_rows(as_on_network);
        // A small cache spills, so that writes also fail in the middle of the group.
        run_sql(f, "PRAGMA cache_size = 12; PRAGMA cache_spill = 12; PRAGMA synchronous = OFF");
        disk.writes_left = write;
        disk.error = error;
        disk.lasting = lasting;
        disk.met = false;
        send_group(f);
        disk.writes_left = -1;
        if (disk.met) {
            check_pushed_back(f, cure);
            fixture_check_rows(f, "aa", 5);
        }
        check_resumes(f);
        fixture_destroy(&f);
    }
    CHECK(write > 10);
}

static void a_disk_that_fills_at_any_write_loses_nothing(void) {
    sweep_writes(false, ENOSPC, true, "free some space");
}

static void one_io_error_at_any_write_loses_nothing(void) {
    sweep_writes(false, EIO, false, "check its disk");
}

static void with_a_rollback_journal_no_failed_write_loses_anything(void) {
    sweep_writes(true, ENOSPC, false, "free some space");
}

static void running_out_of_pages_in_any_statement_loses_nothing(void) {
    int extra = 0;
    for (bool failed = true; failed; extra++) {
        fixture_t *f = with_five_rows(false);
        char sql[64];
        long pages = strtol(fixture_query(f, "PRAGMA page_count"), NULL, 10);
        text_print(sql, sizeof sql, "PRAGMA max_page_count = %ld", pages + extra);
        run_sql(f, sql);
        send_group(f);
        failed = sink_fault(f->sink) != NULL;
        if (failed) {
            check_pushed_back(f, "free some space");
        }
        run_sql(f, "PRAGMA max_page_count = 1000000");
        check_resumes(f);
        fixture_destroy(&f);
    }
    CHECK(extra > 4);
}

static sqlite3 *hold(const fixture_t *f, const char *sql) {
    sqlite3 *other = NULL;
    CHECK(sqlite3_open(f->path, &other) == SQLITE_OK);
    CHECK(sqlite3_exec(other, sql, NULL, NULL, NULL) == SQLITE_OK);
    return other;
}

static void a_locked_file_pushes_back_until_it_is_free(void) {
    fixture_t *f = with_five_rows(false);
    sqlite3 *other = hold(f, "BEGIN IMMEDIATE");
    send_group(f);
    check_pushed_back(f, "database is locked; end the transaction");
    CHECK_CONTAINS(fixture_send(f, fixture_rows(f, "aa", 60, 5))->message, "locked"); // a gap
    CHECK_TEXT(fixture_send(f, fixture_rows(f, "aa", 0, 5))->message, "");            // a resend
    sqlite3_close(other);
    check_resumes(f);
    fixture_destroy(&f);
}

static void a_reader_holds_up_a_rollback_journal_but_not_a_wal(void) {
    for (int on_network = 0; on_network < 2; on_network++) {
        fixture_t *f = with_five_rows(on_network);
        sqlite3 *other = hold(f, "BEGIN; SELECT * FROM Transitions");
        send_group(f);
        CHECK_EQUAL(f->answers[0].next, on_network ? 5 : 60);
        sqlite3_close(other);
        check_resumes(f);
        fixture_destroy(&f);
    }
}

static void a_file_that_was_moved_away_takes_no_rows(void) {
    fixture_t *f = with_five_rows(false);
    char *elsewhere = text_format("%s/moved.db", f->folder);
    CHECK(rename(f->path, elsewhere) == 0);
    send_group(f);
    check_pushed_back(f, "moved or deleted");
    CHECK(rename(elsewhere, f->path) == 0);
    check_resumes(f);
    free(elsewhere);
    fixture_destroy(&f);
}

static void a_creation_that_fails_at_any_write_can_be_repeated(void) {
    hook_writes();
    int write = 0;
    for (disk.met = true; disk.met; write++) {
        fixture_t *f = fixture_new();
        disk.writes_left = write;
        disk.error = ENOSPC;
        disk.lasting = true;
        disk.met = false;
        database_open(&(database_options_t){.path = f->path}, &f->database, NULL);
        fixture_close(f);
        disk.writes_left = -1;
        fixture_open(f);
        CHECK_EQUAL(fixture_send(f, fixture_rows(f, "aa", 0, 5))->next, 5);
        fixture_destroy(&f);
    }
    CHECK(write > 10);
}

TEST_MAIN(TEST(a_disk_that_fills_at_any_write_loses_nothing),
          TEST(one_io_error_at_any_write_loses_nothing),
          TEST(with_a_rollback_journal_no_failed_write_loses_anything),
          TEST(running_out_of_pages_in_any_statement_loses_nothing),
          TEST(a_locked_file_pushes_back_until_it_is_free),
          TEST(a_reader_holds_up_a_rollback_journal_but_not_a_wal),
          TEST(a_file_that_was_moved_away_takes_no_rows),
          TEST(a_creation_that_fails_at_any_write_can_be_repeated))
