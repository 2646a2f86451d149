// `optfleet log export`: chooses the format, and replaces the output once it is whole.
#include "cli/log/arrow.h"
#include "cli/log/best.h"
#include "cli/log/rows.h"
#include "common/os/diag.h"
#include "common/os/file.h"
#include "common/os/signals.h"
#include "log/identify.h"
#include "log/merge.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

typedef enum {
    AS_JSONL,
    AS_CSV,
    AS_NUMPY,
    AS_PARQUET,
    AS_ARROW,
    AS_COMPILERGYM,
    AS_RESULTS,
    AS_COUNT
} export_format_t;

static const struct {
    const char *name;
    const char *suffix;
} FORMATS[AS_COUNT] = {
    {"jsonl", ".jsonl"}, {"csv", ".csv"},        {"npy", ".npy"}, {"parquet", ".parquet"},
    {"arrow", ".arrow"}, {"compilergym", ".db"}, {"results"}};

static bool needs_python(export_format_t as) {
    return as == AS_PARQUET || as == AS_ARROW;
}

// An empty `name` is a temporary file.
static status_t open_scratch(export_t *export, const char *name, database_t *database, err_t *err) {
    status_t status = database_open_scratch(database, name, err);
    export->scratch = reader_adopt(database->handle, database->path);
    return status;
}

static status_t backfill_into(export_t *export, database_t *database, err_t *err) {
    backfill_t backfill = {&export->spec, &export->session.fetcher, export->scratch,
                           .uses_vectors = true};
    status_t status = database_begin(database, err);
    for (log_offset_t offset = {export->after};
         status == OPTFLEET_OK && !log_offset_covers(offset, export->end);) {
        row_batch_t batch;
        status = backfill_next(&backfill, offset, export->end, &batch, err);
        status = status == OPTFLEET_OK ? row_batch_store(&batch, database, err) : status;
        offset = batch.offset;
        row_batch_release(&batch);
    }
    backfill_release(&backfill);
    TRY(status);
    if (backfill.missing > 0) {
        diag("log export", "%" PRIu64 " states have no row in Observations: %s", backfill.missing,
             backfill.last_failure.message);
    }
    return database_commit(database, err);
}

static status_t write_tables(export_t *export, const char *path, err_t *err) {
    database_t database = {.path = (char *)path};
    char *name = identify_plain_name(path);
    status_t status = open_scratch(export, name, &database, err);
    free(name);
    TRY(status);
    TRY(database_run(&database, SCHEMA_COMPILERGYM, err));
    // Attaching must not open and close the log while our own connection has locks on it.
    reader_close(&export->session.reader);
    TRY(merge_log(&database, export->session.operands.words[0], true, err));
    TRY(log_session_open(&export->session, err));
    export->spec.compilergym = true;
    return backfill_into(export, &database, err);
}

static status_t write_stream(export_t *export, export_format_t as, err_t *err) {
    if (export->spec.count > 0) {
        database_t database = {.path = "(a temporary file)"};
        TRY(open_scratch(export, "", &database, err));
        TRY(database_check(&database, schema_migrate(database.handle, &SCHEMA_OF_LOG, 0), err));
        TRY(backfill_into(export, &database, err));
    }
    TRY(as == AS_RESULTS ? export_results(export, err)
        : export->best   ? export_best(export, err)
        : as == AS_NUMPY ? export_numpy(export, err)
                         : export_rows(export, as == AS_CSV ? FORMAT_CSV : FORMAT_JSON, err));
    return export_drain(export, err);
}

static status_t write_draft(export_t *export, export_format_t as, const file_draft_t *draft,
                            err_t *err) {
    if (as == AS_COMPILERGYM) {
        return write_tables(export, draft->path, err);
    }
    export->fd = draft->fd;
    if (needs_python(as)) {
        pid_t converter = 0;
        TRY(arrow_start(export, FORMATS[as].name, &converter, err));
        return arrow_finish(export, converter, write_stream(export, AS_JSONL, err), err);
    }
    return write_stream(export, as, err);
}

static status_t write_file(export_t *export, export_format_t as, const char *path, err_t *err) {
    struct stat info;
    if (as == AS_COMPILERGYM && lstat(path, &info) == 0) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT,
                       "%s exists, and a database is never replaced; name a new file", path);
    }
    TRY(file_make_parents(path, err));
    TRY(file_check_writable(path, err));
    if (!file_is_stream(path)) {
        signals_catch_stop();
    }
    file_draft_t draft;
    status_t status = file_draft_open(path, &draft, err);
    status = status == OPTFLEET_OK ? write_draft(export, as, &draft, err) : status;
    reader_close(&export->scratch);
    return file_draft_close(&draft, status, err);
}

static bool has_suffix(const char *path) {
    const char *dot = strrchr(path, '.');
    return dot && !strchr(dot, '/');
}

static status_t choose(const export_t *export, const char *format, const char *output,
                       export_format_t *as, err_t *err) {
    bool is_plain = !output || !has_suffix(output) || text_ends_with(output, ".json");
    *as = !format && is_plain ? AS_JSONL : AS_COUNT;
    for (export_format_t i = 0; i < AS_COUNT; i++) {
        if (format ? strcmp(format, FORMATS[i].name) == 0
                   : output && FORMATS[i].suffix && text_ends_with(output, FORMATS[i].suffix)) {
            *as = i;
        }
    }
    const char *misuse = NULL;
    if (*as == AS_COUNT) {
        misuse = format ? "the formats are jsonl, csv, npy, parquet, arrow, compilergym and results"
                        : "end the output's name in .jsonl, .csv, .npy, .parquet, .arrow or .db, "
                          "or give --format";
    } else if (export->best && *as != AS_JSONL && *as != AS_RESULTS && !needs_python(*as)) {
        misuse = "--best goes with the formats jsonl, parquet, arrow and results";
    } else if ((export->spec.count || export->after) && (export->best || *as >= AS_COMPILERGYM)) {
        misuse =
            "--observe and --after go with jsonl, csv, npy, parquet and arrow, and not with --best";
    } else if (export->spec.compilergym) {
        misuse = "compilergym is no observation; give it to --format";
    } else if (!output && (*as == AS_COMPILERGYM || *as == AS_NUMPY || needs_python(*as))) {
        misuse = "this format needs a file; name one with -o";
    }
    for (size_t i = 0; *as == AS_NUMPY && i < export->spec.count; i++) {
        const space_info_t *space = &SPACES[export->spec.spaces[i].query.space];
        misuse = space->shape == SHAPE_INTEGER || space->length
                     ? misuse
                     : "npy takes only observations of fixed size; use jsonl";
    }
    return misuse ? err_set(err, OPTFLEET_BAD_ARGUMENT, "%s", misuse) : OPTFLEET_OK;
}

static status_t run(export_t *export, const argv_t *spaces, const char *format, const char *output,
                    err_t *err) {
    export_format_t as = AS_JSONL;
    output = output && strcmp(output, "-") == 0 ? NULL : output;
    for (size_t i = 0; i < spaces->count; i++) {
        TRY(record_spec_add(&export->spec, spaces->words[i], err));
    }
    TRY(choose(export, format, output, &as, err));
    TRY(outputs_add_table(&export->session.cli.outputs, "-o", output, err));
    TRY(outputs_spare(&export->session.cli.outputs, export->opt, err));
    TRY(log_session_open(&export->session, err));
    reader_t *reader = export->session.reader;
    if (reader->has_steps) {
        export->end = backfill_end(reader);
    } else if (export->best || export->spec.count || export->after || as == AS_NUMPY ||
               needs_python(as)) {
        return reader_need_steps(reader, err);
    }
    TRY(needs_python(as) ? arrow_check(err) : OPTFLEET_OK);
    export->fd = STDOUT_FILENO;
    return output ? write_file(export, as, output, err) : write_stream(export, as, err);
}

int log_export_command(int argc, char **argv) {
    export_t export = {0};
    log_session_init(&export.session, "log export");
    const char *format = NULL;
    const char *output = NULL;
    SCOPED_ARGV spaces = {0};
    const flag_t flags[] = {
        {"output", 'o', FLAG_TEXT, &output, "FILE", .help = "default: standard output"},
        {"format", 0, FLAG_TEXT, &format, "NAME",
         .help = "jsonl, csv, npy, parquet, arrow, compilergym or results (default: by FILE's "
                 "suffix, or jsonl)"},
        {"observe", 0, FLAG_WORDS, &spaces, "SPACE,...",
         "add these; what the log lacks is replayed", .prefix = ""},
        {"after", 0, FLAG_NUMBER, &export.after, "CURSOR", "only later rows",
         .most = (uint64_t)1 << 62},
        {"best", 0, FLAG_SWITCH, &export.best,
         .help = "a line for each program, with its best sequence"},
        {"opt", 0, FLAG_TEXT, &export.opt, "PATH",
         .help = "the opt that checks --best (default: that of the fleet's LLVM)"},
        {0},
    };
    const usage_t usage = {
        .command = "optfleet log export",
        .operands = "DB",
        .about = "Writes a log in another format.",
        .examples = "  optfleet log export run.db --observe Autophase -o run.npy\n"
                    "  optfleet log export run.db -o run.parquet\n"
                    "  optfleet log export run.db --best -o best.jsonl\n",
        .groups = {flags, export.session.fleet_flags},
    };
    int exit_status = EXIT_SUCCESS;
    err_t err;
    bool goes_on = flags_parse(&usage, argc, argv, &export.session.operands, &exit_status);
    status_t status = goes_on ? run(&export, &spaces, format, output, &err) : OPTFLEET_OK;
    reader_close(&export.scratch);
    buffer_release(&export.out);
    int ending = log_session_finish(&export.session, status, &err);
    return goes_on ? ending : exit_status;
}
