#include "client/env/episode_log.h"

#include "common/env/vector.h"

#include <math.h>

enum { MOST_NOTES = 256 };
#define NOTE_BYTES MIB
#define PREFIX_BYTES (16 * MIB)

static void notes_clear(notes_t *notes) {
    for (size_t i = 0; i < notes->count; i++) {
        free((void *)notes->at[i].name.data);
    }
    free(notes->at);
    *notes = (notes_t){0};
}

static void notes_remove(notes_t *notes, slice_t name) {
    for (size_t i = 0; i < notes->count; i++) {
        if (slice_equal(notes->at[i].name, name)) {
            free((void *)notes->at[i].name.data);
            notes->at[i] = notes->at[--notes->count];
            return;
        }
    }
}

static status_t notes_put(notes_t *notes, note_t note, err_t *err) {
    notes_remove(notes, note.name);
    size_t bytes = note.value.data.size;
    for (size_t i = 0; i < notes->count; i++) {
        bytes += notes->at[i].value.data.size;
    }
    if (notes->count == MOST_NOTES || bytes > NOTE_BYTES) {
        return err_set(
            err, OPTFLEET_OVERLOADED,
            "an environment holds at most %d tags, or values for a step, of 1 MiB in all",
            MOST_NOTES);
    }
    buffer_t block = {0};
    buffer_append(&block, note.name.data, note.name.size);
    if (note.value.data.size > 0) {
        buffer_append(&block, note.value.data.data, note.value.data.size);
    }
    note.name.data = block.data;
    note.value.data.data = block.data + note.name.size;
    notes->at = memory_check(realloc(notes->at, (notes->count + 1) * sizeof note));
    notes->at[notes->count++] = note;
    return OPTFLEET_OK;
}

static void write_row(episode_log_t *log, journal_t *journal, const row_t *row) {
    notes_t *notes = &log->for_next_step;
    for (size_t i = 0; i < notes->count; i++) {
        notes->at[i].episode = row->episode;
        notes->at[i].step_number = row->step + 1;
    }
    journal_add(journal, &log->declaration, row, notes->at, notes->count);
    notes_clear(notes);
}

// Writes the row that is held, if any.
static void settle(episode_log_t *log) {
    if (log->holding.list) {
        list_remove(&log->holding);
        write_row(log, log->held_for, &log->held);
        arena_release(&log->held_texts);
    }
}

// With an `episode` of 0, all of them.
static void settle_in(optfleet_t *fleet, uint64_t episode) {
    LIST_EACH (node, &fleet->holding) {
        episode_log_t *log = LIST_OWNER(node, episode_log_t, holding);
        if (!episode || log->held.episode == episode) {
            settle(log);
        }
    }
}

void episode_log_settle_all(optfleet_t *fleet) {
    settle_in(fleet, 0);
}

// One that is too long for a message is left out, which a reader sees from the states.
static void write_prefix(const episode_view_t *view, episode_t *episode) {
    size_t known = view->position.logged_depth;
    size_t count = history_depth(view->history) - known;
    if (count == 0 || count > WIRE_MAX_PATH) {
        return;
    }
    move_t *moves = episode->prefix.at = memory_new(count, sizeof *moves);
    size_t bytes = 0;
    for (const history_t *at = view->history; at && at->depth > known; at = at->before) {
        const action_t *action = at->action;
        moves[at->depth - known - 1] =
            (move_t){action->name, action->pipeline, (uint64_t)(action->index + 1), at->step.state,
                     at->step.instructions};
        bytes += action->name.size + action->pipeline.size;
    }
    episode->prefix.count = bytes <= PREFIX_BYTES ? count : 0;
}

// Starts an episode in the log, unless the next step continues one.
static void declare(episode_log_t *log, const episode_view_t *view) {
    optfleet_program_t *program = view->program;
    if (log->declaration.episode.number && log->next_step == view->position.steps) {
        return;
    }
    if (view->position.episode) {
        settle_in(program->fleet, view->position.episode);
    }
    env_config_describe(view->config);
    log->next_step = view->position.steps;
    log->declaration = (declaration_t){
        .episode = {.number = ++program->fleet->episodes,
                    .benchmark = program->source->name,
                    .start = program->start,
                    .instructions = program->instructions,
                    .reward_space = slice_of(log->own_reward ? log->own_reward : view->reward_name),
                    .parent = view->position.episode,
                    .parent_steps = view->position.logged_steps,
                    .first_step = view->position.steps,
                    .environment = view->config->settings_id,
                    .vector_space = slice_of(view->config->vector_space)},
        .source = program->source,
        .settings = slice_of(view->config->settings),
    };
    episode_t *episode = &log->declaration.episode;
    write_prefix(view, episode);
    for (size_t i = 0; i < log->tags.count; i++) {
        log->tags.at[i].episode = episode->number;
    }
    if (episode->prefix.count > 0 || log->tags.count > 0) {
        journal_add(&program->shard->journal, &log->declaration, NULL, log->tags.at,
                    log->tags.count);
    }
    free(episode->prefix.at);
    episode->prefix.at = NULL;
}

slice_t episode_log_pack(const episode_view_t *view, const optfleet_value_t *observation) {
    if (!view->program->shard->logging || !view->config->vector_space) {
        return (slice_t){0};
    }
    return vector_pack(observation->kind == OPTFLEET_INTEGER
                           ? TABLE_KEY(observation->integer)
                           : (slice_t){observation->data, observation->bytes});
}

static void hold(episode_log_t *log, optfleet_program_t *program, row_t row) {
    slice_t *texts[] = {&row.action, &row.pipeline, &row.message, &row.vector, &row.next_vector};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        *texts[i] = texts[i]->data ? arena_copy(&log->held_texts, *texts[i]) : *texts[i];
    }
    log->held = row;
    log->held_for = &program->shard->journal;
    list_append(&program->fleet->holding, &log->holding);
}

uint64_t episode_log_add(episode_log_t *log, const episode_view_t *view, const action_t *action,
                         row_t row, slice_t next_vector, bool waits) {
    declare(log, view);
    row.episode = log->declaration.episode.number;
    row.step = view->position.steps;
    row.action = action->name;
    row.pipeline = action->pipeline;
    row.action_number = (uint64_t)(action->index + 1);
    slice_t first = {0};
    if (view->history) {
        row.vector = view->history->vector;
    } else if (view->config->vector_space) {
        row.vector = first =
            episode_log_pack(view, program_fact(view->program, view->config->observation));
    }
    if (!digest_equal(&row.state, &row.next_state)) {
        row.next_vector = next_vector;
    } else if (!row.vector.data) {
        row.vector = next_vector;
    }
    row.reward = log->own_reward ? NAN : row.reward;
    log->next_step = row.step + 1;
    if (log->own_reward && waits) {
        hold(log, view->program, row);
    } else {
        write_row(log, &view->program->shard->journal, &row);
    }
    free((void *)first.data);
    return row.episode;
}

void episode_log_begin_request(episode_log_t *log, const char *own_reward,
                               const char *reward_name) {
    settle(log);
    if (slice_equal(slice_of(own_reward), slice_of(log->own_reward)) &&
        !own_reward == !log->own_reward) {
        return;
    }
    // An episode has one reward space, so the rest is another.
    bool has_rows = log->next_step > log->declaration.episode.first_step;
    log->declaration.episode.number *= !has_rows;
    free(log->own_reward);
    log->own_reward =
        own_reward ? text_copy(slice_head(slice_of(own_reward), WIRE_MAX_NAME_BYTES)) : NULL;
    log->declaration.episode.reward_space = slice_of(own_reward ? log->own_reward : reward_name);
    log->declaration.chunk = 0;
}

void episode_log_set_reward(episode_log_t *log, double reward, bool terminated, bool truncated) {
    log->held.reward = reward;
    log->held.terminated |= terminated;
    log->held.truncated |= truncated;
    settle(log);
}

void episode_log_end_episode(episode_log_t *log) {
    settle(log);
    notes_clear(&log->for_next_step);
    log->declaration = (declaration_t){0};
    log->next_step = 0;
}

void episode_log_inherit(episode_log_t *fork, const episode_log_t *parent) {
    for (size_t i = 0; i < parent->tags.count; i++) {
        notes_put(&fork->tags, parent->tags.at[i], NULL);
    }
    for (size_t i = 0; i < parent->for_next_step.count && !parent->holding.list; i++) {
        notes_put(&fork->for_next_step, parent->for_next_step.at[i], NULL);
    }
}

void episode_log_release(episode_log_t *log) {
    notes_clear(&log->tags);
    free(log->own_reward);
}

status_t episode_log_make_note(const char *name, optfleet_datum_t datum, note_t *note, err_t *err) {
    *note = (note_t){.name = slice_of(name), .real = NAN};
    if (note->name.size == 0 || note->name.size > WIRE_MAX_NAME_BYTES) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT, "the name of a tag or value has 1 to %d bytes",
                       WIRE_MAX_NAME_BYTES);
    }
    if (datum.kind == OPTFLEET_DATUM_INTEGER) {
        note->value = (value_t){.kind = VALUE_INTEGER, .integer = datum.integer};
    } else if (datum.kind == OPTFLEET_DATUM_REAL) {
        note->real = datum.real;
    } else if (datum.kind == OPTFLEET_DATUM_TEXT && datum.text) {
        note->value = (value_t){.kind = VALUE_TEXT, .data = slice_of(datum.text)};
    } else if (datum.kind == OPTFLEET_DATUM_ARRAY && (datum.reals || datum.count == 0)) {
        size_t count = datum.count < NOTE_BYTES ? datum.count : NOTE_BYTES;
        slice_t data = {count ? (const char *)datum.reals : "", count * sizeof(double)};
        note->value = (value_t){.kind = VALUE_BYTES, .data = data};
    } else if (datum.kind != OPTFLEET_DATUM_NONE) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT, "the value of '%s' has no kind, or no data",
                       name);
    }
    return note->value.data.size <= NOTE_BYTES
               ? OPTFLEET_OK
               : err_set(err, OPTFLEET_OVERLOADED, "the value of '%s' is over 1 MiB", name);
}

static status_t attach_now(episode_log_t *log, const episode_view_t *view, optfleet_scope_t scope,
                           note_t note, err_t *err) {
    if (!view->program) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT, "reset the environment first");
    }
    const episode_t *episode = &log->declaration.episode;
    bool has_row = episode->number && log->next_step > episode->first_step &&
                   log->next_step == view->position.steps;
    if (!view->program->shard->logging || (scope == OPTFLEET_LAST_STEP && !has_row)) {
        return OPTFLEET_OK;
    }
    if (!log->holding.list) {
        declare(log, view);
    }
    note.episode = episode->number;
    note.step_number = scope == OPTFLEET_LAST_STEP ? log->next_step : 0;
    journal_add(&view->program->shard->journal, &log->declaration, NULL, &note, 1);
    return OPTFLEET_OK;
}

status_t episode_log_attach(episode_log_t *log, const episode_view_t *view, optfleet_scope_t scope,
                            note_t note, bool has_value, err_t *err) {
    const episode_t *episode = &log->declaration.episode;
    switch (scope) {
    case OPTFLEET_TAG:
        if (!has_value) {
            notes_remove(&log->tags, note.name);
            return OPTFLEET_OK;
        }
        TRY(notes_put(&log->tags, note, err));
        // The episode may be in the log already, with no step yet.
        return episode->number && log->next_step == episode->first_step
                   ? attach_now(log, view, OPTFLEET_EPISODE, note, err)
                   : OPTFLEET_OK;
    case OPTFLEET_NEXT_STEP:
        settle(log);
        return notes_put(&log->for_next_step, note, err);
    case OPTFLEET_EPISODE:
    case OPTFLEET_LAST_STEP:
        return attach_now(log, view, scope, note, err);
    }
    return err_set(err, OPTFLEET_BAD_ARGUMENT, "%d is not an optfleet_scope_t", (int)scope);
}
