#include "logger/record/gym.h"

#include "client/observe/value.h"
#include "common/env/catalog.h"
#include "common/env/vector.h"
#include "logger/read/format.h"
#include "logger/record/pickle.h"

#include <math.h>

const char GYM_TABLES[] =
    "CREATE TABLE IF NOT EXISTS States (\n"
    "    benchmark_uri TEXT NOT NULL,\n"
    "    done INTEGER NOT NULL,\n"
    "    ir_instruction_count_oz_reward REAL NULLABLE,\n"
    "    state_id TEXT NOT NULL,\n"
    "    actions TEXT NOT NULL,\n"
    "    PRIMARY KEY (benchmark_uri, actions),\n"
    "    FOREIGN KEY (state_id) REFERENCES Observations(state_id) ON UPDATE CASCADE\n"
    ");\n"
    "CREATE TABLE IF NOT EXISTS Observations (\n"
    "    state_id TEXT NOT NULL,\n"
    "    ir_instruction_count INTEGER NOT NULL,\n"
    "    compressed_llvm_ir BLOB NOT NULL,\n"
    "    pickled_compressed_programl BLOB NOT NULL,\n"
    "    autophase TEXT NOT NULL,\n"
    "    instcount TEXT NOT NULL,\n"
    "    PRIMARY KEY (state_id)\n"
    ");\n";

enum { GYM_COUNT, GYM_IR, GYM_GRAPH, GYM_AUTOPHASE, GYM_INSTCOUNT };
const char *const GYM_SPACES[GYM_SPACE_COUNT] = {"IrInstructionCount", "Ir", "Programl",
                                                 "Autophase", "InstCount"};

#define TRACK_BYTES (32 * MIB)

// An episode so far.
typedef struct {
    bool standard; // and so it has rows
    uint64_t steps;
    step_t at;
    double divisor;
    float reward; // CompilerGym sums in float32
    buffer_t uri;
    buffer_t actions;
} track_t;

struct gym {
    replay_t *replay;
    table_t *tracks;   // by episode
    table_t *divisors; // by program
};

static void destroy_track(void *value) {
    track_t *track = value;
    buffer_release(&track->uri);
    buffer_release(&track->actions);
    free(track);
}

gym_t *gym_new(replay_t *replay) {
    gym_t *gym = memory_new(1, sizeof *gym);
    *gym = (gym_t){replay, table_new(TRACK_BYTES, destroy_track), table_new(MIB, free)};
    return gym;
}

void gym_destroy(gym_t **gym) {
    if (*gym) {
        table_destroy(&(*gym)->tracks);
        table_destroy(&(*gym)->divisors);
        free(*gym);
        *gym = NULL;
    }
}

int gym_action(slice_t name, slice_t pipeline) {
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
void gym_append_uri(buffer_t *out, slice_t benchmark) {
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

status_t gym_divisor(gym_t *gym, uint64_t program, step_t start, double *divisor, err_t *err) {
    double *known = table_get(gym->divisors, TABLE_KEY(program));
    if (!known) {
        int64_t baseline = 0;
        status_t status = replay_baseline(gym->replay, program, &start.state, &baseline, err);
        TRY(status == OPTFLEET_FAILED ? OPTFLEET_OK : status);
        known = memory_new(1, sizeof *known);
        *known =
            status == OPTFLEET_OK ? fmax((double)start.instructions - (double)baseline, 1) : NAN;
        table_put(gym->divisors, TABLE_KEY(program), known, sizeof *known);
    }
    *divisor = *known;
    return OPTFLEET_OK;
}

static void advance(track_t *track, slice_t name, slice_t pipeline, step_t to) {
    int action = gym_action(name, pipeline);
    track->standard = track->standard && action >= 0;
    if (track->standard) {
        buffer_append_text(&track->actions, track->actions.size ? " " : "");
        format_integer(&track->actions, action);
    }
    double gain = (double)track->at.instructions - (double)to.instructions;
    track->reward = (float)(track->reward + gain / track->divisor);
    track->at = to;
}

static status_t retrace(gym_t *gym, spot_t spot, arena_t *arena, track_t *track, err_t *err) {
    way_t way;
    status_t status = way_read(gym->replay->reader, spot, arena, &way, err);
    *track = (track_t){.standard = status == OPTFLEET_OK, .steps = spot.steps, .at = way.start};
    if (!track->standard) {
        return status == OPTFLEET_FAILED ? OPTFLEET_OK : status;
    }
    TRY(gym_divisor(gym, spot.program, way.start, &track->divisor, err));
    gym_append_uri(&track->uri, way.benchmark);
    for (size_t i = 0; i < way.moves.count; i++) {
        const move_t *move = &way.moves.at[i];
        advance(track, move->action, move->pipeline, (step_t){move->state, move->instructions});
    }
    return OPTFLEET_OK;
}

// The caller puts it back, with its new size.
static status_t take_track(gym_t *gym, spot_t spot, track_t **track, err_t *err) {
    *track = table_take(gym->tracks, TABLE_KEY(spot.episode));
    if (*track && (*track)->steps == spot.steps) {
        return OPTFLEET_OK;
    }
    if (*track) {
        destroy_track(*track);
    }
    arena_t arena = {0};
    *track = memory_new(1, sizeof **track);
    status_t status = retrace(gym, spot, &arena, *track, err);
    arena_release(&arena);
    if (status != OPTFLEET_OK) {
        destroy_track(*track);
    }
    return status;
}

static void put_track(gym_t *gym, uint64_t episode, track_t *track) {
    table_put(gym->tracks, TABLE_KEY(episode), track,
              sizeof *track + track->uri.capacity + track->actions.capacity);
}

static void add_row(const track_t *track, bool done, crop_t *crop, digest_t *state) {
    if (track->standard) {
        digest_hex_t id = digest_hex(&track->at.state);
        const value_t cells[] = {cell_text(buffer_slice(&track->uri)), cell_integer(done),
                                 cell_text(slice_of(id.text)),
                                 cell_text(buffer_slice(&track->actions))};
        crop_add(crop, CROP_STATE, cells, COUNT_OF(cells), track->reward);
        *state = track->at.state;
    }
}

status_t gym_add_start(gym_t *gym, spot_t spot, crop_t *crop, digest_t *state, err_t *err) {
    track_t *track = NULL;
    TRY(take_track(gym, spot, &track, err));
    add_row(track, false, crop, state);
    put_track(gym, spot.episode, track);
    return OPTFLEET_OK;
}

status_t gym_add_step(gym_t *gym, const stride_t *stride, crop_t *crop, digest_t *state,
                      err_t *err) {
    track_t *track = NULL;
    TRY(take_track(gym, stride->before, &track, err));
    track_t was = *track;
    if (stride->pipeline.size > 0) { // the terminal action has no index, and leads nowhere new
        advance(track, stride->action, stride->pipeline, stride->after);
        add_row(track, stride->done, crop, state);
    }
    if (!stride->passed) { // an episode that goes on does so without that action
        track->standard = was.standard;
        track->actions.size = was.actions.size;
    }
    track->steps++;
    put_track(gym, stride->before.episode, track);
    return OPTFLEET_OK;
}

static slice_t spell(const value_t *vector, buffer_t *text) {
    slice_t packed = vector_pack(vector->data);
    format_vector(text, packed, " ");
    free((void *)packed.data);
    return buffer_slice(text);
}

status_t gym_add_observation(const digest_t *state, const value_t *values, crop_t *crop,
                             err_t *err) {
    enum { PICKLE, GRAPH, IR, AUTOPHASE, INSTCOUNT, BUFFER_COUNT };
    buffer_t buffers[BUFFER_COUNT] = {0};
    status_t status = pickle_graph(values[GYM_GRAPH].data, &buffers[PICKLE], err);
    if (status == OPTFLEET_OK) {
        crop_compress(buffer_slice(&buffers[PICKLE]), &buffers[GRAPH]);
        crop_compress(values[GYM_IR].data, &buffers[IR]);
        digest_hex_t id = digest_hex(state);
        const value_t cells[] = {cell_text(slice_of(id.text)),
                                 values[GYM_COUNT],
                                 cell_bytes(buffer_slice(&buffers[IR])),
                                 cell_bytes(buffer_slice(&buffers[GRAPH])),
                                 cell_text(spell(&values[GYM_AUTOPHASE], &buffers[AUTOPHASE])),
                                 cell_text(spell(&values[GYM_INSTCOUNT], &buffers[INSTCOUNT]))};
        crop_add(crop, CROP_OBSERVATION, cells, COUNT_OF(cells), 0);
    }
    for (size_t i = 0; i < BUFFER_COUNT; i++) {
        buffer_release(&buffers[i]);
    }
    return status;
}
