#include "client/episode/diary.h"

#include "client/episode/env.h"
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
    if (notes->count == DIARY_MOST_NOTES || bytes > DIARY_NOTE_BYTES) {
        return err_set(
            err, OPTFLEET_OVERLOADED,
            "an environment holds at most %d tags, or values for a step, of 1 MiB in all",
            DIARY_MOST_NOTES);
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
    notes_t *notes = &env->diary.for_next_step;
    for (size_t i = 0; i < notes->count; i++) {
        notes->at[i].episode = row->episode;
        notes->at[i].step_number = row->step + 1;
    }
    journal_add(journal_of(env), &env->diary.declaration, row, notes->at, notes->count);
    if (notes->count > 0) {
        notes_clear(notes);
    }
}

static void settle(optfleet_env_t *env) {
    diary_t *diary = &env->diary;
    if (!diary->holding.list) {
        return;
    }
    list_remove(&diary->holding);
    write_row(env, &diary->held);
    arena_release(&diary->held_texts);
}

// With an `episode` of 0, all of them.
static void settle_in(optfleet_t *fleet, uint64_t episode) {
    LIST_EACH (node, &fleet->holding) {
        optfleet_env_t *env = LIST_OWNER(node, optfleet_env_t, diary.holding);
        if (!episode || env->diary.held.episode == episode) {
            settle(env);
        }
    }
}

void diary_settle_all(optfleet_t *fleet) {
    settle_in(fleet, 0);
}

// One that is too long for a message is left out, which a reader sees from the states.
static void write_prefix(const optfleet_env_t *env, episode_t *episode) {
    size_t known = env->place.logged_depth;
    size_t count = optfleet_env_depth(env) - known;
    if (count == 0 || count > WIRE_MAX_PATH) {
        return;
    }
    move_t *moves = episode->prefix.at = memory_new(count, sizeof *moves);
    size_t bytes = 0;
    for (const trail_t *at = env->trail; at && at->depth > known; at = at->before) {
        const action_t *action = at->action;
        moves[at->depth - known - 1] =
            (move_t){action->name, action->pipeline, (uint64_t)(action->index + 1), at->step.state,
                     at->step.instructions};
        bytes += action->name.size + action->pipeline.size;
    }
    episode->prefix.count = bytes <= PREFIX_BYTES ? count : 0;
}

static void declare(optfleet_env_t *env) {
    diary_t *diary = &env->diary;
    rules_t *rules = env->rules;
    if (diary->declaration.episode.number && diary->next_step == env->place.steps) {
        return;
    }
    if (env->place.episode) {
        settle_in(env->fleet, env->place.episode); // a parent's rows come before its child's
    }
    rules_describe(rules);
    const char *reward = rules->rewards ? rules->reward.name : timing_reward_name(env);
    diary->next_step = env->place.steps;
    diary->declaration = (declaration_t){
        .episode = {.number = ++env->fleet->episodes,
                    .benchmark = env->program->source->name,
                    .start = env->program->start,
                    .instructions = env->program->instructions,
                    .reward_space = slice_of(diary->reward_name ? diary->reward_name : reward),
                    .parent = env->place.episode,
                    .parent_steps = env->place.logged_steps,
                    .first_step = env->place.steps,
                    .environment = rules->settings_id,
                    .vector_space = slice_of(rules->vector_space)},
        .source = env->program->source,
        .settings = slice_of(rules->settings),
    };
    episode_t *episode = &diary->declaration.episode;
    write_prefix(env, episode);
    for (size_t i = 0; i < diary->tags.count; i++) {
        diary->tags.at[i].episode = episode->number;
    }
    if (episode->prefix.count > 0 || diary->tags.count > 0) {
        journal_add(journal_of(env), &diary->declaration, NULL, diary->tags.at, diary->tags.count);
    }
    free(episode->prefix.at);
    episode->prefix.at = NULL;
}

slice_t diary_pack(const optfleet_env_t *env, const optfleet_value_t *observation) {
    if (!env->program->shard->logging || !env->rules->vector_space) {
        return (slice_t){0};
    }
    return vector_pack(observation->kind == OPTFLEET_INTEGER
                           ? TABLE_KEY(observation->integer)
                           : (slice_t){observation->data, observation->bytes});
}

static void hold(optfleet_env_t *env, row_t row) {
    diary_t *diary = &env->diary;
    slice_t *texts[] = {&row.action, &row.pipeline, &row.message, &row.vector, &row.next_vector};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        *texts[i] = texts[i]->data ? arena_copy(&diary->held_texts, *texts[i]) : *texts[i];
    }
    diary->held = row;
    list_append(&env->fleet->holding, &diary->holding);
}

void diary_add(optfleet_env_t *env, const action_t *action, row_t row, slice_t next_vector,
               bool waits) {
    diary_t *diary = &env->diary;
    declare(env);
    row.episode = env->place.episode = diary->declaration.episode.number;
    row.step = env->place.steps;
    row.action = action->name;
    row.pipeline = action->pipeline;
    row.action_number = (uint64_t)(action->index + 1);
    slice_t first = {0};
    if (env->trail) {
        row.vector = env->trail->vector;
    } else if (env->rules->vector_space) {
        row.vector = first = diary_pack(env, program_fact(env->program, env->rules->observation));
    }
    if (!digest_equal(&row.state, &row.next_state)) {
        row.next_vector = next_vector;
    } else if (!row.vector.data) {
        row.vector = next_vector;
    }
    row.reward = diary->reward_name ? NAN : row.reward;
    diary->next_step = env->place.logged_steps = row.step + 1;
    if (diary->reward_name && waits) {
        hold(env, row);
    } else {
        write_row(env, &row);
    }
    free((void *)first.data);
}

void diary_begin_request(optfleet_env_t *env, const char *own_reward) {
    diary_t *diary = &env->diary;
    settle(env);
    if (own_reward && diary->reward_name && strcmp(own_reward, diary->reward_name) == 0) {
        return;
    }
    if (own_reward || diary->reward_name) {
        // An episode has one reward space, so the rest is another.
        bool has_rows = diary->next_step > diary->declaration.episode.first_step;
        diary->declaration.episode.number *= !has_rows;
        free(diary->reward_name);
        diary->reward_name =
            own_reward ? text_copy(slice_head(slice_of(own_reward), WIRE_MAX_NAME_BYTES)) : NULL;
        const char *reward =
            env->rules->rewards ? env->rules->reward.name : timing_reward_name(env);
        diary->declaration.episode.reward_space =
            slice_of(own_reward ? diary->reward_name : reward);
        diary->declaration.chunk = 0;
    }
}

void optfleet_env_set_reward(optfleet_env_t *env, double reward, bool terminated, bool truncated) {
    diary_t *diary = &env->diary;
    if (diary->holding.list) {
        diary->held.reward = reward;
        diary->held.terminated |= terminated;
        diary->held.truncated |= truncated;
        settle(env);
        session_send_log(env->fleet);
    }
}

void diary_end_episode(optfleet_env_t *env) {
    settle(env);
    notes_clear(&env->diary.for_next_step);
    env->diary.declaration = (declaration_t){0};
    env->diary.next_step = 0;
}

void diary_inherit(diary_t *twin, const diary_t *parent) {
    for (size_t i = 0; i < parent->tags.count; i++) {
        notes_put(&twin->tags, parent->tags.at[i], NULL);
    }
    for (size_t i = 0; i < parent->for_next_step.count && !parent->holding.list; i++) {
        notes_put(&twin->for_next_step, parent->for_next_step.at[i], NULL);
    }
}

void diary_release(diary_t *diary) {
    notes_clear(&diary->tags);
    free(diary->reward_name);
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
        size_t count = datum.count < DIARY_NOTE_BYTES ? datum.count : DIARY_NOTE_BYTES;
        slice_t data = {count ? (const char *)datum.reals : "", count * sizeof(double)};
        note->value = (value_t){.kind = VALUE_BYTES, .data = data};
    } else if (datum.kind != OPTFLEET_DATUM_NONE) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT, "the value of '%s' has no kind, or no data",
                       name);
    }
    return note->value.data.size <= DIARY_NOTE_BYTES
               ? OPTFLEET_OK
               : err_set(err, OPTFLEET_OVERLOADED, "the value of '%s' is over 1 MiB", name);
}

static status_t attach_now(optfleet_env_t *env, optfleet_scope_t scope, note_t note, err_t *err) {
    diary_t *diary = &env->diary;
    if (!env->program) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT, "reset the environment first");
    }
    const episode_t *episode = &diary->declaration.episode;
    bool has_row = episode->number && diary->next_step > episode->first_step &&
                   diary->next_step == env->place.steps;
    if (!env->program->shard->logging || (scope == OPTFLEET_LAST_STEP && !has_row)) {
        return OPTFLEET_OK;
    }
    if (!diary->holding.list) {
        declare(env);
    }
    note.episode = episode->number;
    note.step_number = scope == OPTFLEET_LAST_STEP ? diary->next_step : 0;
    journal_add(journal_of(env), &diary->declaration, NULL, &note, 1);
    return OPTFLEET_OK;
}

status_t optfleet_env_attach(optfleet_env_t *env, optfleet_scope_t scope, const char *name,
                             optfleet_datum_t datum, err_t *error) {
    note_t note;
    TRY(make_note(name, datum, &note, error));
    switch (scope) {
    case OPTFLEET_TAG:
        if (datum.kind == OPTFLEET_DATUM_NONE) {
            notes_remove(&env->diary.tags, note.name);
            return OPTFLEET_OK;
        }
        TRY(notes_put(&env->diary.tags, note, error));
        // The episode may be in the log already, with no step yet.
        const episode_t *episode = &env->diary.declaration.episode;
        return episode->number && env->diary.next_step == episode->first_step
                   ? attach_now(env, OPTFLEET_EPISODE, note, error)
                   : OPTFLEET_OK;
    case OPTFLEET_NEXT_STEP:
        settle(env);
        return notes_put(&env->diary.for_next_step, note, error);
    case OPTFLEET_EPISODE:
    case OPTFLEET_LAST_STEP:
        return attach_now(env, scope, note, error);
    }
    return err_set(error, OPTFLEET_BAD_ARGUMENT, "%d is not an optfleet_scope_t", (int)scope);
}
