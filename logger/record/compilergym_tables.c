#include "logger/record/compilergym_tables.h"

#include "client/observe/value.h"
#include "common/env/catalog.h"
#include "common/env/vector.h"
#include "log/format.h"
#include "logger/record/pickle.h"

#include <math.h>

enum {
    COMPILERGYM_COUNT,
    COMPILERGYM_IR,
    COMPILERGYM_GRAPH,
    COMPILERGYM_AUTOPHASE,
    COMPILERGYM_INSTCOUNT
};
const char *const COMPILERGYM_SPACES[COMPILERGYM_SPACE_COUNT] = {
    "IrInstructionCount", "Ir", "Programl", "Autophase", "InstCount"};

#define EPISODE_PROGRESS_BYTES (32 * MIB)

// An episode so far.
typedef struct {
    bool standard; // and so it has rows
    uint64_t steps;
    step_t at;
    double divisor;
    float reward; // CompilerGym sums in float32
    buffer_t uri;
    buffer_t actions;
} episode_progress_t;

struct tables {
    fetcher_t *fetcher;
    table_t *episodes; // by episode
    table_t *divisors; // by program
};

static void destroy_progress(void *value) {
    episode_progress_t *progress = value;
    buffer_release(&progress->uri);
    buffer_release(&progress->actions);
    free(progress);
}

compilergym_tables_t *compilergym_new(fetcher_t *fetcher) {
    compilergym_tables_t *tables = memory_new(1, sizeof *tables);
    *tables = (compilergym_tables_t){fetcher, table_new(EPISODE_PROGRESS_BYTES, destroy_progress),
                                     table_new(MIB, free)};
    return tables;
}

void compilergym_destroy(compilergym_tables_t **tables) {
    if (*tables) {
        table_destroy(&(*tables)->episodes);
        table_destroy(&(*tables)->divisors);
        free(*tables);
        *tables = NULL;
    }
}

int compilergym_action(slice_t name, slice_t pipeline) {
    int found = -1;
    for (int i = 0; i < CATALOG_SIZE; i++) {
        if (slice_is(name, CATALOG[i].flag)) {
            return i;
        }
        found = found < 0 && slice_is(pipeline, CATALOG[i].pipeline) ? i : found;
    }
    return found;
}

// A dataset's name ends in -v and a number.
void compilergym_append_uri(buffer_t *out, slice_t benchmark) {
    const char *slash = memchr(benchmark.data, '/', benchmark.size);
    const char *at = slash;
    while (at && at > benchmark.data && at[-1] >= '0' && at[-1] <= '9') {
        at--;
    }
    if (at != slash && at - benchmark.data > 2 && at[-1] == 'v' && at[-2] == '-') {
        buffer_append_text(out, "benchmark://");
    }
    buffer_append(out, benchmark.data, benchmark.size);
}

status_t compilergym_divisor(compilergym_tables_t *tables, uint64_t program, step_t start,
                             double *divisor, err_t *err) {
    double *known = table_get(tables->divisors, TABLE_KEY(program));
    if (!known) {
        int64_t baseline = 0;
        status_t status = fetch_baseline(tables->fetcher, program, &start.state, &baseline, err);
        TRY(status == OPTFLEET_FAILED ? OPTFLEET_OK : status);
        known = memory_new(1, sizeof *known);
        *known =
            status == OPTFLEET_OK ? fmax((double)start.instructions - (double)baseline, 1) : NAN;
        table_put(tables->divisors, TABLE_KEY(program), known, sizeof *known);
    }
    *divisor = *known;
    return OPTFLEET_OK;
}

static void advance(episode_progress_t *progress, slice_t name, slice_t pipeline, step_t to) {
    int action = compilergym_action(name, pipeline);
    progress->standard = progress->standard && action >= 0;
    if (progress->standard) {
        buffer_append_text(&progress->actions, progress->actions.size ? " " : "");
        format_integer(&progress->actions, action);
    }
    double gain = (double)progress->at.instructions - (double)to.instructions;
    progress->reward = (float)(progress->reward + gain / progress->divisor);
    progress->at = to;
}

static status_t rebuild_progress(compilergym_tables_t *tables, state_ref_t ref, arena_t *arena,
                                 episode_progress_t *progress, err_t *err) {
    action_path_t path;
    status_t status = action_path_read(tables->fetcher->reader, ref, arena, &path, err);
    *progress = (episode_progress_t){
        .standard = status == OPTFLEET_OK, .steps = ref.steps, .at = path.start};
    if (!progress->standard) {
        return status == OPTFLEET_FAILED ? OPTFLEET_OK : status;
    }
    TRY(compilergym_divisor(tables, ref.program, path.start, &progress->divisor, err));
    compilergym_append_uri(&progress->uri, path.benchmark);
    for (size_t i = 0; i < path.moves.count; i++) {
        const move_t *move = &path.moves.at[i];
        advance(progress, move->action, move->pipeline, (step_t){move->state, move->instructions});
    }
    return OPTFLEET_OK;
}

// The caller puts it back, with its new size.
static status_t take_progress(compilergym_tables_t *tables, state_ref_t ref,
                              episode_progress_t **progress, err_t *err) {
    *progress = table_take(tables->episodes, TABLE_KEY(ref.episode));
    if (*progress && (*progress)->steps == ref.steps) {
        return OPTFLEET_OK;
    }
    if (*progress) {
        destroy_progress(*progress);
    }
    SCOPED_ARENA arena = {0};
    *progress = memory_new(1, sizeof **progress);
    status_t status = rebuild_progress(tables, ref, &arena, *progress, err);
    if (status != OPTFLEET_OK) {
        destroy_progress(*progress);
    }
    return status;
}

static void put_progress(compilergym_tables_t *tables, uint64_t episode,
                         episode_progress_t *progress) {
    table_put(tables->episodes, TABLE_KEY(episode), progress,
              sizeof *progress + progress->uri.capacity + progress->actions.capacity);
}

static void add_row(const episode_progress_t *progress, bool done, row_batch_t *batch,
                    digest_t *state) {
    if (progress->standard) {
        digest_hex_t id = digest_hex(&progress->at.state);
        const value_t cells[] = {cell_text(buffer_slice(&progress->uri)), cell_integer(done),
                                 cell_text(slice_of(id.text)),
                                 cell_text(buffer_slice(&progress->actions))};
        row_batch_add(batch, ROW_BATCH_STATE, cells, COUNT_OF(cells), progress->reward);
        *state = progress->at.state;
    }
}

status_t compilergym_add_start(compilergym_tables_t *tables, state_ref_t ref, row_batch_t *batch,
                               digest_t *state, err_t *err) {
    episode_progress_t *progress = NULL;
    TRY(take_progress(tables, ref, &progress, err));
    add_row(progress, false, batch, state);
    put_progress(tables, ref.episode, progress);
    return OPTFLEET_OK;
}

status_t compilergym_add_step(compilergym_tables_t *tables, const logged_step_t *step,
                              row_batch_t *batch, digest_t *state, err_t *err) {
    episode_progress_t *progress = NULL;
    TRY(take_progress(tables, step->before, &progress, err));
    episode_progress_t was = *progress;
    if (step->pipeline.size > 0) { // the terminal action has no index, and leads nowhere new
        advance(progress, step->action, step->pipeline, step->after);
        add_row(progress, step->done, batch, state);
    }
    if (!step->passed) { // an episode that goes on does so without that action
        progress->standard = was.standard;
        progress->actions.size = was.actions.size;
    }
    progress->steps++;
    put_progress(tables, step->before.episode, progress);
    return OPTFLEET_OK;
}

static slice_t vector_text(const value_t *vector, buffer_t *text) {
    slice_t packed = vector_pack(vector->data);
    format_vector(text, packed, " ");
    free((void *)packed.data);
    return buffer_slice(text);
}

status_t compilergym_add_observation(const digest_t *state, const value_t *values,
                                     row_batch_t *batch, err_t *err) {
    enum { PICKLE, GRAPH, IR, AUTOPHASE, INSTCOUNT, BUFFER_COUNT };
    buffer_t buffers[BUFFER_COUNT] = {0};
    status_t status = pickle_graph(values[COMPILERGYM_GRAPH].data, &buffers[PICKLE], err);
    if (status == OPTFLEET_OK) {
        zlib_compress(buffer_slice(&buffers[PICKLE]), &buffers[GRAPH]);
        zlib_compress(values[COMPILERGYM_IR].data, &buffers[IR]);
        digest_hex_t id = digest_hex(state);
        const value_t cells[] = {
            cell_text(slice_of(id.text)),
            values[COMPILERGYM_COUNT],
            cell_bytes(buffer_slice(&buffers[IR])),
            cell_bytes(buffer_slice(&buffers[GRAPH])),
            cell_text(vector_text(&values[COMPILERGYM_AUTOPHASE], &buffers[AUTOPHASE])),
            cell_text(vector_text(&values[COMPILERGYM_INSTCOUNT], &buffers[INSTCOUNT]))};
        row_batch_add(batch, ROW_BATCH_OBSERVATION, cells, COUNT_OF(cells), 0);
    }
    for (size_t i = 0; i < BUFFER_COUNT; i++) {
        buffer_release(&buffers[i]);
    }
    return status;
}
