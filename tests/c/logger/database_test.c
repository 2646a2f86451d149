#include "common/os/file.h"
#include "tests/c/logger/fixture.h"

#include <sys/stat.h>
#include <unistd.h>

static digest_t digest_of_file(const char *path, const char *suffix) {
    char *name = text_format("%s%s", path, suffix);
    buffer_t content = {0};
    bool found = file_read(name, 16 * MIB, &content, NULL) == OPTFLEET_OK;
    digest_t digest = found ? digest_of(buffer_slice(&content)) : (digest_t){0};
    buffer_release(&content);
    free(name);
    return digest;
}

static void check_refused(const char *path, const schema_t *schema, const char *reason) {
    database_t *database = NULL;
    err_t err;
    CHECK(database_open(&(database_options_t){path, schema}, &database, &err) != OPTFLEET_OK);
    CHECK(!database);
    CHECK_CONTAINS(err.message, reason);
}

static void check_refused_untouched(fixture_t *f, const char *reason) {
    const char *files = fixture_files(f);
    digest_t before[] = {digest_of_file(f->path, ""), digest_of_file(f->path, "-wal")};
    check_refused(f->path, NULL, reason);
    digest_t after[] = {digest_of_file(f->path, ""), digest_of_file(f->path, "-wal")};
    CHECK(digest_is_set(&before[0]));
    CHECK(digest_equal(&before[0], &after[0]) && digest_equal(&before[1], &after[1]));
    CHECK_TEXT(fixture_files(f), files);
}

static fixture_t *with_closed_log(void) {
    fixture_t *f = fixture_new();
    fixture_open(f);
    fixture_send(f, fixture_rows(f, "aa", 0, 5));
    fixture_close(f);
    return f;
}

static void a_new_log_is_marked_and_uses_a_wal(void) {
    fixture_t *f = with_closed_log();
    CHECK_TEXT(fixture_files(f), "run.db");
    CHECK_TEXT(fixture_query(f, "PRAGMA application_id; PRAGMA user_version; PRAGMA journal_mode"),
               "1330007124;1;wal");
    fixture_destroy(&f);
}

static void on_a_network_even_a_wal_log_gets_a_rollback_journal(void) {
    fixture_t *f = with_closed_log();
    f->as_on_network = true;
    fixture_open(f);
    fixture_send(f, fixture_rows(f, "aa", 5, 5));
    CHECK_TEXT(fixture_files(f), "run.db");
    CHECK_TEXT(fixture_query(f, "PRAGMA journal_mode"), "delete");
    fixture_check_rows(f, "aa", 10);
    fixture_destroy(&f);
}

static void a_foreign_file_is_refused_untouched(void) {
    fixture_t *f = fixture_new();
    fixture_query(f, "PRAGMA journal_mode = WAL; CREATE TABLE Transitions (x)");
    check_refused_untouched(f, "is not an optfleet log");
    const char *const contents[] = {"x", "SQLite format 3",
                                    fixture_query(f, "SELECT hex(zeroblob(999))")};
    for (size_t i = 0; i < COUNT_OF(contents); i++) {
        CHECK(file_write(f->path, slice_of(contents[i]), NULL) == OPTFLEET_OK);
        check_refused_untouched(f, "is not an optfleet log");
    }
    fixture_destroy(&f);
}

static void a_newer_log_is_refused_untouched(void) {
    fixture_t *f = with_closed_log();
    fixture_query(f, "PRAGMA user_version = 1000");
    check_refused_untouched(f, "schema version 1000");
    fixture_destroy(&f);
}

static void a_newer_version_that_is_only_in_the_wal_is_refused_untouched(void) {
    fixture_t *f = with_closed_log();
    sqlite3 *newer = NULL;
    CHECK(sqlite3_open(f->path, &newer) == SQLITE_OK);
    sqlite3_db_config(newer, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    CHECK(sqlite3_exec(newer, "PRAGMA user_version = 1000", NULL, NULL, NULL) == SQLITE_OK);
    sqlite3_close(newer);
    CHECK_CONTAINS(fixture_files(f), "run.db-wal");
    check_refused_untouched(f, "schema version 1000");
    fixture_destroy(&f);
}

static void a_truncated_log_is_refused_untouched(void) {
    fixture_t *f = with_closed_log();
    CHECK(truncate(f->path, 6000) == 0);
    check_refused_untouched(f, "log to a new file");
    fixture_destroy(&f);
}

static void what_is_not_a_regular_file_is_refused(void) {
    fixture_t *f = fixture_new();
    CHECK(mkfifo(f->path, 0600) == 0);
    check_refused(f->path, NULL, "not a regular file");
    check_refused(f->folder, NULL, "not a regular file");
    check_refused("", NULL, "not a regular file");
    fixture_destroy(&f);
}

static void a_second_writer_is_refused_under_any_name(void) {
    fixture_t *f = fixture_new();
    char *alias = text_format("%s/alias.db", f->folder);
    fixture_open(f);
    CHECK(symlink(f->path, alias) == 0);
    check_refused(f->path, NULL, "another logger is writing");
    check_refused(alias, NULL, "another logger is writing");
    free(alias);
    fixture_destroy(&f);
}

static void paths_are_text_and_their_folders_are_made(void) {
    static const char *const NAMES[] = {":memory:", "file:x.db?mode=memory", "a/b c/it's%20.db"};
    fixture_t *f = fixture_new();
    CHECK(chdir(f->folder) == 0);
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        err_t err;
        struct stat info;
        CHECK_OK(database_open(&(database_options_t){NAMES[i]}, &f->database, &err), err);
        fixture_close(f);
        CHECK(stat(NAMES[i], &info) == 0 && info.st_size > 0);
        unlink(NAMES[i]);
    }
    CHECK(rmdir("a/b c") == 0 && rmdir("a") == 0 && chdir("/") == 0);
    CHECK_TEXT(fixture_files(f), "");
    fixture_destroy(&f);
}

static void later_steps_are_applied_once_and_all_or_nothing(void) {
    const char *steps[] = {"never run again", "ALTER TABLE Programs ADD COLUMN size DEFAULT 7",
                           "not SQL"};
    fixture_t *f = with_closed_log();
    check_refused(f->path, &(schema_t){steps, 3}, "syntax error");
    CHECK_TEXT(fixture_query(f, "PRAGMA user_version"), "1");
    database_options_t options = {f->path, &(schema_t){steps, 2}};
    for (int round = 0; round < 2; round++) {
        err_t err;
        CHECK_OK(database_open(&options, &f->database, &err), err);
        fixture_close(f);
    }
    CHECK_TEXT(fixture_query(f, "PRAGMA user_version; SELECT size FROM Programs"), "2;7");
    fixture_check_rows(f, "aa", 5);
    fixture_destroy(&f);
}

// Logs out there were made by exactly this text. To change the schema, add a step.
static void released_steps_are_never_edited(void) {
    digest_t digest = digest_of(slice_of(SCHEMA_OF_LOG.steps[0]));
    CHECK_TEXT(digest_hex(&digest).text, "1159be3895dad958501772486508e1ff5d7cab36");
}

TEST_MAIN(TEST(a_new_log_is_marked_and_uses_a_wal),
          TEST(on_a_network_even_a_wal_log_gets_a_rollback_journal),
          TEST(a_foreign_file_is_refused_untouched), TEST(a_newer_log_is_refused_untouched),
          TEST(a_newer_version_that_is_only_in_the_wal_is_refused_untouched),
          TEST(a_truncated_log_is_refused_untouched), TEST(what_is_not_a_regular_file_is_refused),
          TEST(a_second_writer_is_refused_under_any_name),
          TEST(paths_are_text_and_their_folders_are_made),
          TEST(later_steps_are_applied_once_and_all_or_nothing),
          TEST(released_steps_are_never_edited))
