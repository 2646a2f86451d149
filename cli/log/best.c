#include "cli/log/best.h"

#include "cli/json.h"
#include "client/env/program.h"
#include "common/env/catalog.h"
#include "common/env/pipeline.h"
#include "common/os/diag.h"
#include "log/queries.h"

#include <math.h>

enum { OPT_LIMIT_MS = 120000 };

typedef ARRAY_OF(state_ref_t) state_refs_t;

// All at once, so that no read is open during the replays.
static state_refs_t read_refs(reader_t *reader, const char *sql) {
    state_refs_t refs = {0};
    size_t capacity = 0;
    for (sqlite3_stmt *query = reader_query(reader, sql, 0, 0); reader_next(reader, query);) {
        refs.at = memory_grow(refs.at, &capacity, refs.count + 1, sizeof(state_ref_t));
        refs.at[refs.count++] = state_ref_read(query);
    }
    return refs;
}

// A line that cannot be made is reported, and the others go on.
static status_t put_each(export_t *export, const char *sql,
                         status_t (*put)(export_t *, state_ref_t, arena_t *, void *, err_t *),
                         void *context, err_t *err) {
    state_refs_t refs = read_refs(export->session.reader, sql);
    status_t status = OPTFLEET_OK;
    size_t failed = 0;
    for (size_t i = 0; i < refs.count && status == OPTFLEET_OK; i++) {
        SCOPED_ARENA arena = {0};
        status = put(export, refs.at[i], &arena, context, err);
        if (status == OPTFLEET_FAILED && failed++ == 0) {
            diag("log export", "%s", err->message);
        }
        status =
            status == OPTFLEET_OK || status == OPTFLEET_FAILED ? export_drain(export, err) : status;
    }
    if (failed > 0) {
        diag("log export", "%zu of %zu lines are left out", failed, refs.count);
    }
    free(refs.at);
    return status;
}

static status_t read_ir(export_t *export, state_ref_t ref, arena_t *arena, slice_t *ir,
                        err_t *err) {
    slice_t name = slice_of("Ir");
    fetch_t fetch = {.call.item.observe = {&name, 1}, .ref = ref};
    status_t status = fetch_run(&export->session.fetcher, &fetch, err);
    if (fetch.result) {
        *ir = arena_copy(arena, fetch.result->values.at[0].data);
    }
    fetch_release(&fetch);
    return status;
}

static char *find_opt(const export_t *export) {
    unsigned major = optfleet_llvm_major(export->session.fetcher.fleet);
    SCOPED_TEXT name =
        export->opt ? text_copy(slice_of(export->opt)) : text_format("opt-%u", major);
    char *found = strchr(name, '/') ? text_copy(slice_of(name)) : process_find_in_path(name);
    return found || export->opt ? found : process_find_in_path("opt");
}

static bool loads_as(export_t *export, slice_t bitcode, const digest_t *state) {
    optfleet_source_options_t options = {
        .size = sizeof options,
        .inputs = &(optfleet_input_t){"output.bc", bitcode.data, bitcode.size},
        .input_count = 1};
    optfleet_source_t *source = NULL;
    if (optfleet_source_new(&options, &source, NULL) != OPTFLEET_OK) {
        return false;
    }
    err_t err;
    optfleet_program_t *program = optfleet_program_new(export->session.fetcher.fleet, source);
    bool equal =
        optfleet_program_wait(program, &err) == OPTFLEET_OK && digest_equal(&program->start, state);
    optfleet_program_destroy(&program);
    optfleet_source_destroy(&source);
    return equal;
}

// Steps are canonicalised one by one and opt's passes are not, so the two can come apart. Gives
// null if opt reaches the same state, and otherwise why the line is not checked.
static const char *check_with_opt(export_t *export, const char *passes, slice_t input,
                                  const digest_t *state) {
    char *opt = find_opt(export);
    if (!opt) {
        return "no opt was found";
    }
    SCOPED_ARGV argv = {0};
    argv_add(&argv, "%s", opt);
    argv_add(&argv, "-passes=%s", passes);
    SCOPED_RUN run = {.input = input, .timeout_ms = OPT_LIMIT_MS};
    err_t err;
    const char *doubt = process_run(&argv, &run, &err) != OPTFLEET_OK || run.wait_status != 0
                            ? "opt failed"
                        : loads_as(export, buffer_slice(&run.output), state) ? NULL
                                                                             : "opt gives other IR";
    free(opt);
    return doubt;
}

// A file's pipelines are checked again, since opt would run a pass that writes files.
static bool join_passes(const action_path_t *path, buffer_t *passes) {
    bool safe = true;
    buffer_append_text(passes, path->moves.count ? "" : "no-op-module");
    for (size_t i = 0; i < path->moves.count; i++) {
        slice_t pipeline = path->moves.at[i].pipeline;
        err_t err;
        safe =
            safe && pipeline_check(pipeline, &err) == OPTFLEET_OK && !strchr(pipeline.data, '\'');
        // LLVM takes a loop adaptor only at the top or among function passes.
        bool is_loop =
            slice_starts_with(pipeline, "loop(") || slice_starts_with(pipeline, "loop-mssa(");
        buffer_print(passes, "%s%s%s%s", i ? ",module(" : "module(", is_loop ? "function(" : "",
                     pipeline.data, is_loop ? "))" : ")");
    }
    return safe;
}

static void add_opt(export_t *export, const action_path_t *path, slice_t input, cJSON *line) {
    SCOPED_BUFFER passes = {0};
    bool safe = join_passes(path, &passes);
    const char *doubt = safe ? check_with_opt(export, passes.data, input, &path->end.state)
                             : "a pipeline is refused";
    SCOPED_TEXT command = text_format("opt -passes='%s' input.ll -S -o output.ll", passes.data);
    cJSON_AddItemToObject(line, "opt", safe ? cJSON_CreateString(command) : cJSON_CreateNull());
    cJSON_AddBoolToObject(line, "opt_checked", !doubt);
    cJSON_AddItemToObject(line, "opt_note", doubt ? cJSON_CreateString(doubt) : cJSON_CreateNull());
}

static status_t put_best(export_t *export, state_ref_t ref, arena_t *arena, void *context,
                         err_t *err) {
    (void)context;
    action_path_t path;
    slice_t input = {0};
    slice_t output = {0};
    int64_t baseline = 0;
    TRY(action_path_read(export->session.reader, ref, arena, &path, err));
    action_path_shorten(&path);
    TRY(read_ir(export, (state_ref_t){.program = ref.program, .state = path.start.state}, arena,
                &input, err));
    TRY(read_ir(export, ref, arena, &output, err));
    TRY(fetch_baseline(&export->session.fetcher, ref.program, &path.start.state, &baseline, err));
    cJSON *line = cJSON_CreateObject();
    cJSON_AddItemToObject(line, "benchmark", json_of_slice(path.benchmark));
    cJSON *actions = cJSON_AddArrayToObject(line, "actions");
    for (size_t i = 0; i < path.moves.count; i++) {
        cJSON_AddItemToArray(actions, json_of_slice(path.moves.at[i].action));
    }
    cJSON_AddStringToObject(line, "state_id", digest_hex(&path.end.state).text);
    cJSON_AddNumberToObject(line, "initial", (double)path.start.instructions);
    cJSON_AddNumberToObject(line, "baseline", (double)baseline);
    cJSON_AddNumberToObject(line, "best", (double)path.end.instructions);
    add_opt(export, &path, input, line);
    cJSON_AddItemToObject(line, "input_ir", json_of_slice(input));
    cJSON_AddItemToObject(line, "output_ir", json_of_slice(output));
    SCOPED_TEXT text = memory_check(cJSON_PrintUnformatted(line));
    buffer_print(&export->out, "%s\n", text);
    cJSON_Delete(line);
    return OPTFLEET_OK;
}

status_t export_best(export_t *export, err_t *err) {
    return put_each(export, QUERY_BEST, put_best, NULL, err);
}

static bool add_flag(buffer_t *flags, long action) {
    if (action >= 0 && action < CATALOG_SIZE) {
        buffer_print(flags, "%s%s", flags->size ? " " : "", CATALOG[action].flag);
    }
    return action >= 0 && action < CATALOG_SIZE;
}

// As a search's --csv spells an action that has no flag.
static status_t add_pipeline(buffer_t *flags, slice_t pipeline, err_t *err) {
    TRY(pipeline_check(pipeline, err) ? OPTFLEET_FAILED : OPTFLEET_OK);
    buffer_append_text(flags, flags->size ? " " : "");
    buffer_append(flags, pipeline.data, pipeline.size);
    return OPTFLEET_OK;
}

static status_t put_episode(export_t *export, state_ref_t ref, arena_t *arena, void *tables,
                            err_t *err) {
    action_path_t path;
    double divisor = 0;
    TRY(action_path_read(export->session.reader, ref, arena, &path, err));
    TRY(compilergym_divisor(tables, ref.program, path.start, &divisor, err));
    SCOPED_BUFFER flags = {0};
    SCOPED_BUFFER uri = {0};
    status_t status = OPTFLEET_OK;
    for (size_t i = 0; i < path.moves.count && status == OPTFLEET_OK; i++) {
        const move_t *move = &path.moves.at[i];
        if (!add_flag(&flags, compilergym_action(move->action, move->pipeline))) {
            status = add_pipeline(&flags, move->pipeline, err);
        }
    }
    if (status == OPTFLEET_OK) {
        compilergym_append_uri(&uri, path.benchmark);
        format_result(&export->out, buffer_slice(&uri),
                      ((double)path.start.instructions - (double)path.end.instructions) / divisor,
                      0, buffer_slice(&flags));
    }
    return status;
}

// States has no episodes. The sequences that no other extends stand for them.
static status_t put_states(export_t *export, err_t *err) {
    reader_t *reader = export->session.reader;
    sqlite3_stmt *query = reader_query(reader, QUERY_COMPILERGYM_ENDS, 0, 0);
    while (reader_next(reader, query)) {
        SCOPED_BUFFER flags = {0};
        char *end = NULL;
        bool known = true;
        for (const char *at = column_text(query, 2); *at && known; at = end) {
            known = add_flag(&flags, strtol(at, &end, 10)) && end != at;
        }
        if (known) {
            bool has_reward = sqlite3_column_type(query, 1) != SQLITE_NULL;
            format_result(&export->out, column_bytes(query, 0),
                          has_reward ? sqlite3_column_double(query, 1) : NAN, 0,
                          buffer_slice(&flags));
        }
        TRY(export_drain(export, err));
    }
    return OPTFLEET_OK;
}

// The log has no times of steps, so `walltime` is 0.
status_t export_results(export_t *export, err_t *err) {
    buffer_append_text(&export->out, FORMAT_RESULTS_HEADER);
    if (!export->session.reader->has_steps) {
        return put_states(export, err);
    }
    compilergym_tables_t *tables = compilergym_new(&export->session.fetcher);
    status_t status =
        put_each(export, export->best ? QUERY_BEST : QUERY_EPISODE_ENDS, put_episode, tables, err);
    compilergym_destroy(&tables);
    return status;
}
