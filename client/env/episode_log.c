#include "client/env/episode_log.h"

#include "client/env/env.h"
#include "common/env/vector.h"

#include <math.h>

#define PREFIX_BYTES (16 * MIB)

static journal_t *journal_of(const optfleet_env_t *env) {
    return &env->program->shard->journal;
}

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
    if (notes->count == EPISODE_LOG_MOST_NOTES || bytes > EPISODE_LOG_NOTE_BYTES) {
        return err_set(
            err, OPTFLEET_OVERLOADED,
            "an environment holds at most %d tags, or values for a step, of 1 MiB in all",
            EPISODE_LOG_MOST_NOTES);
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

static void write_row(optfleet_env_t *env, const row_t *row) {
    notes_t *notes = &env->episode_log.for_next_step;
    for (size_t i = 0; i < notes->count; i++) {
        notes->at[i].episode = row->episode;
        notes->at[i].step_number = row->step + 1;
    }
    journal_add(journal_of(env), &env->episode_log.declaration, row, notes->at, notes->count);
    if (notes->count > 0) {
        notes_clear(notes);
    }
}

static void settle(optfleet_env_t *env) {
    episode_log_t *episode_log = &env->episode_log;
    if (!episode_log->holding.list) {
        return;
    }
    list_remove(&episode_log->holding);
    write_row(env, &episode_log->held);
    arena_release(&episode_log->held_texts);
}

// With an `episode` of 0, all of them.
static void settle_in(optfleet_t *fleet, uint64_t episode) {
    LIST_EACH (node, &fleet->holding) {
        optfleet_env_t *env = LIST_OWNER(node, optfleet_env_t, episode_log.holding);
        if (!episode || env->episode_log.held.episode == episode) {
            settle(env);
        }
    }
}

void episode_log_settle_all(optfleet_t *fleet) {
    settle_in(fleet, 0);
}

// One that is too long for a message is left out, which a reader sees from the states.
static void write_prefix(const optfleet_env_t *env, episode_t *episode) {
    size_t known = env->position.logged_depth;
    size_t count = optfleet_env_depth(env) - known;
    if (count == 0 || count > WIRE_MAX_PATH) {
        return;
    }
    move_t *moves = episode->prefix.at = memory_new(count, sizeof *moves);
    size_t bytes = 0;
    for (const history_t *at = env->history; at && at->depth > known; at = at->before) {
        const action_t *action = at->action;
        moves[at->depth - known - 1] =
            (move_t){action->name, action->pipeline, (uint64_t)(action->index + 1), at->step.state,
                     at->step.instructions};
        bytes += action->name.size + action->pipeline.size;
    }
    episode->prefix.count = bytes <= PREFIX_BYTES ? count : 0;
}

static void declare(optfleet_env_t *env) {
    episode_log_t *episode_log = &env->episode_log;
    env_config_t *config = env->config;
    if (episode_log->declaration.episode.number && episode_log->next_step == env->position.steps) {
        return;
    }
    if (env->position.episode) {
        settle_in(env->fleet, env->position.episode); // a parent's rows come before its child's
    }
    env_config_describe(config);
    const char *reward = config->rewards ? config->reward.name : timing_reward_name(env);
    episode_log->next_step = env->position.steps;
    episode_log->declaration = (declaration_t){
        .episode = {.number = ++env->fleet->episodes,
                    .benchmark = env->program->source->name,
                    .start = env->program->start,
                    .instructions = env->program->instructions,
                    .reward_space =
                        slice_of(episode_log->reward_name ? episode_log->reward_name : reward),
                    .parent = env->position.episode,
                    .parent_steps = env->position.logged_steps,
                    .first_step = env->position.steps,
                    .environment = config->settings_id,
                    .vector_space = slice_of(config->vector_space)},
        .source = env->program->source,
        .settings = slice_of(config->settings),
    };
    episode_t *episode = &episode_log->declaration.episode;
    write_prefix(env, episode);
    for (size_t i = 0; i < episode_log->tags.count; i++) {
        episode_log->tags.at[i].episode = episode->number;
    }
    if (episode->prefix.count > 0 || episode_log->tags.count > 0) {
        journal_add(journal_of(env), &episode_log->declaration, NULL, episode_log->tags.at,
                    episode_log->tags.count);
    }
    free(episode->prefix.at);
    episode->prefix.at = NULL;
}

slice_t episode_log_pack(const optfleet_env_t *env, const optfleet_value_t *observation) {
    if (!env->program->shard->logging || !env->config->vector_space) {
        return (slice_t){0};
    }
    return vector_pack(observation->kind == OPTFLEET_INTEGER
                           ? TABLE_KEY(observation->integer)
                           : (slice_t){observation->data, observation->bytes});
}

static void hold(optfleet_env_t *env, row_t row) {
    episode_log_t *episode_log = &env->episode_log;
    slice_t *texts[] = {&row.action, &row.pipeline, &row.message, &row.vector, &row.next_vector};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        *texts[i] = texts[i]->data ? arena_copy(&episode_log->held_texts, *texts[i]) : *texts[i];
    }
    episode_log->held = row;
    list_append(&env->fleet->holding, &episode_log->holding);
}

void episode_log_add(optfleet_env_t *env, const action_t *action, row_t row, slice_t next_vector,
                     bool waits) {
    episode_log_t *episode_log = &env->episode_log;
    declare(env);
    row.episode = env->position.episode = episode_log->declaration.episode.number;
    row.step = env->position.steps;
    row.action = action->name;
    row.pipeline = action->pipeline;
    row.action_number = (uint64_t)(action->index + 1);
    slice_t first = {0};
    if (env->history) {
        row.vector = env->history->vector;
    } else if (env->config->vector_space) {
        row.vector = first =
            episode_log_pack(env, program_fact(env->program, env->config->observation));
    }
    if (!digest_equal(&row.state, &row.next_state)) {
        row.next_vector = next_vector;
    } else if (!row.vector.data) {
        row.vector = next_vector;
    }
    row.reward = episode_log->reward_name ? NAN : row.reward;
    episode_log->next_step = env->position.logged_steps = row.step + 1;
    if (episode_log->reward_name && waits) {
        hold(env, row);
    } else {
        write_row(env, &row);
    }
    free((void *)first.data);
}

void episode_log_begin_request(optfleet_env_t *env, const char *own_reward) {
    episode_log_t *episode_log = &env->episode_log;
    settle(env);
    if (own_reward && episode_log->reward_name &&
        strcmp(own_reward, episode_log->reward_name) == 0) {
        return;
    }
    if (own_reward || episode_log->reward_name) {
        // An episode has one reward space, so the rest is another.
        bool has_rows = episode_log->next_step > episode_log->declaration.episode.first_step;
        episode_log->declaration.episode.number *= !has_rows;
        free(episode_log->reward_name);
        episode_log->reward_name =
            own_reward ? text_copy(slice_head(slice_of(own_reward), WIRE_MAX_NAME_BYTES)) : NULL;
        const char *reward =
            env->config->rewards ? env->config->reward.name : timing_reward_name(env);
        episode_log->declaration.episode.reward_space =
            slice_of(own_reward ? episode_log->reward_name : reward);
        episode_log->declaration.chunk = 0;
    }
}

void optfleet_env_set_reward(optfleet_env_t *env, double reward, bool terminated, bool truncated) {
    episode_log_t *episode_log = &env->episode_log;
    if (episode_log->holding.list) {
        episode_log->held.reward = reward;
        episode_log->held.terminated |= terminated;
        episode_log->held.truncated |= truncated;
        settle(env);
        session_send_log(env->fleet);
    }
}

void episode_log_end_episode(optfleet_env_t *env) {
    settle(env);
    notes_clear(&env->episode_log.for_next_step);
    env->episode_log.declaration = (declaration_t){0};
    env->episode_log.next_step = 0;
}

void episode_log_inherit(episode_log_t *twin, const episode_log_t *parent) {
    for (size_t i = 0; i < parent->tags.count; i++) {
        notes_put(&twin->tags, parent->tags.at[i], NULL);
    }
    for (size_t i = 0; i < parent->for_next_step.count && !parent->holding.list; i++) {
        notes_put(&twin->for_next_step, parent->for_next_step.at[i], NULL);
    }
}

void episode_log_release(episode_log_t *episode_log) {
    notes_clear(&episode_log->tags);
    free(episode_log->reward_name);
}

static status_t make_note(const char *name, optfleet_datum_t datum, note_t *note, err_t *err) {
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
        size_t count = datum.count < EPISODE_LOG_NOTE_BYTES ? datum.count : EPISODE_LOG_NOTE_BYTES;
        slice_t data = {count ? (const char *)datum.reals : "", count * sizeof(double)};
        note->value = (value_t){.kind = VALUE_BYTES, .data = data};
    } else if (datum.kind != OPTFLEET_DATUM_NONE) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT, "the value of '%s' has no kind, or no data",
                       name);
    }
    return note->value.data.size <= EPISODE_LOG_NOTE_BYTES
               ? OPTFLEET_OK
               : err_set(err, OPTFLEET_OVERLOADED, "the value of '%s' is over 1 MiB", name);
}

static status_t attach_now(optfleet_env_t *env, optfleet_scope_t scope, note_t note, err_t *err) {
    episode_log_t *episode_log = &env->episode_log;
    if (!env->program) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT, "reset the environment first");
    }
    const episode_t *episode = &episode_log->declaration.episode;
    bool has_row = episode->number && episode_log->next_step > episode->first_step &&
                   episode_log->next_step == env->position.steps;
    if (!env->program->shard->logging || (scope == OPTFLEET_LAST_STEP && !has_row)) {
        return OPTFLEET_OK;
    }
    if (!episode_log->holding.list) {
        declare(env);
    }
    note.episode = episode->number;
    note.step_number = scope == OPTFLEET_LAST_STEP ? episode_log->next_step : 0;
    journal_add(journal_of(env), &episode_log->declaration, NULL, &note, 1);
    return OPTFLEET_OK;
}

status_t optfleet_env_attach(optfleet_env_t *env, optfleet_scope_t scope, const char *name,
                             optfleet_datum_t datum, err_t *error) {
    note_t note;
    TRY(make_note(name, datum, &note, error));
    switch (scope) {
    case OPTFLEET_TAG:
        if (datum.kind == OPTFLEET_DATUM_NONE) {
            notes_remove(&env->episode_log.tags, note.name);
            return OPTFLEET_OK;
        }
        TRY(notes_put(&env->episode_log.tags, note, error));
        // The episode may be in the log already, with no step yet.
        const episode_t *episode = &env->episode_log.declaration.episode;
        return episode->number && env->episode_log.next_step == episode->first_step
                   ? attach_now(env, OPTFLEET_EPISODE, note, error)
                   : OPTFLEET_OK;
    case OPTFLEET_NEXT_STEP:
        settle(env);
        return notes_put(&env->episode_log.for_next_step, note, error);
    case OPTFLEET_EPISODE:
    case OPTFLEET_LAST_STEP:
        return attach_now(env, scope, note, error);
    }
    return err_set(error, OPTFLEET_BAD_ARGUMENT, "%d is not an optfleet_scope_t", (int)scope);
}
