#include "cli/log/session.h"

#include "cli/commands.h"
#include "common/os/file.h"
#include "log/merge.h"
#include "log/queries.h"

static status_t open_fleet(void *context, optfleet_t **fleet, err_t *err) {
    log_session_t *session = context;
    TRY(cli_open(&session->cli, err));
    const char *own = link_fingerprint(session->cli.fleet->shards[0].link);
    sqlite3_stmt *query = reader_query(session->reader, QUERY_FINGERPRINTS, 0, 0);
    status_t status = OPTFLEET_OK;
    while (reader_next(session->reader, query)) {
        // A log's fingerprint may lack the last parts. Each replay checks the ids in any case.
        if (*own && !slice_starts_with(slice_of(own), column_text(query, 0))) {
            status = err_set(err, OPTFLEET_REFUSED,
                             "%s has rows from a fleet with '%s', and this one has '%s'; to replay "
                             "them, --connect to such a fleet",
                             session->reader->path, column_text(query, 0), own);
        }
    }
    *fleet = status == OPTFLEET_OK ? session->cli.fleet : NULL;
    return status;
}

void log_session_init(log_session_t *session, const char *command) {
    static const char *const NAMES[] = {"connect", "workers",      "keys",
                                        "cpu",     "step-timeout", "memory-mb"};
    *session = (log_session_t){.fetcher = {.open = open_fleet, .context = session}};
    cli_init(&session->cli, command);
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        session->fleet_flags[i] = cli_flag(&session->cli, NAMES[i]);
    }
}

status_t log_session_open(log_session_t *session, err_t *err) {
    if (session->operands.count != 1) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT, "name one log, such as run.db");
    }
    status_t status = reader_open(session->operands.words[0], &session->reader, err);
    session->fetcher.reader = session->reader;
    return status == OPTFLEET_OK ? status : OPTFLEET_FAILED; // the file's fault, and no misuse
}

int log_session_finish(log_session_t *session, status_t status, const err_t *err) {
    int exit_status = cli_report_error(&session->cli, status, err);
    reader_close(&session->reader);
    argv_release(&session->operands);
    return cli_finish(&session->cli, exit_status);
}

static status_t merge_all(const argv_t *paths, const char *output, err_t *err) {
    if (!output || paths->count == 0) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT,
                       "name some logs, and with -o the one to add them to");
    }
    for (size_t i = 0; i < paths->count; i++) {
        reader_t *reader = NULL;
        if (file_is_same(paths->words[i], output)) {
            return err_set(err, OPTFLEET_BAD_ARGUMENT, "%s is the output; name it only after -o",
                           output);
        }
        TRY(reader_open(paths->words[i], &reader, err) ? OPTFLEET_FAILED : OPTFLEET_OK);
        reader_close(&reader);
    }
    database_t *database = NULL;
    status_t status = database_open(&(database_options_t){output, .wait_ms = 1000}, &database, err);
    for (size_t i = 0; i < paths->count && status == OPTFLEET_OK; i++) {
        status = merge_log(database, paths->words[i], false, err);
    }
    database_close(&database);
    return status == OPTFLEET_OK ? status : OPTFLEET_FAILED;
}

static int merge_command(int argc, char **argv) {
    log_session_t session;
    log_session_init(&session, "log merge");
    const char *output = NULL;
    const flag_t flags[] = {
        {"output", 'o', FLAG_TEXT, &output, "DB", .help = "the log to create or add to"},
        {0},
    };
    const usage_t usage = {
        .command = "optfleet log merge",
        .operands = "DB...",
        .about = "Adds logs to one. A row that it has already is not added again.",
        .examples = "  optfleet log merge node-*.db -o all.db\n",
        .groups = {flags},
    };
    int exit_status = EXIT_SUCCESS;
    if (!flags_parse(&usage, argc, argv, &session.operands, &exit_status)) {
        argv_release(&session.operands);
        return exit_status;
    }
    err_t err;
    return log_session_finish(&session, merge_all(&session.operands, output, &err), &err);
}

int log_command(int argc, char **argv) {
    static const command_t COMMANDS[] = {
        {"info", log_info_command, "counts, outcomes, the best sequences, and which passes help"},
        {"tail", log_tail_command, "follow transitions as they are committed"},
        {"export", log_export_command,
         "write Parquet, CSV, JSON Lines, NumPy or CompilerGym's formats"},
        {"verify", log_verify_command, "check the file, and replay a sample"},
        {"merge", merge_command, "add logs to one"},
    };
    return commands_dispatch("optfleet log", "Reads transition logs.", COMMANDS, COUNT_OF(COMMANDS),
                             argc, argv);
}
