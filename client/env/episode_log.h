// What an environment tells the log: its episodes, rows, feature vectors, tags and values.
//
// An episode in the log is a run of logged steps. It names the logged episode that it continues,
// and carries as a prefix any unlogged actions since, so the log alone can replay it. A parent's
// rows are always written before its child's.
#ifndef CLIENT_ENV_EPISODE_LOG_H
#define CLIENT_ENV_EPISODE_LOG_H

#include "client/env/env_config.h"
#include "client/env/history.h"

// Each owns its name and data, in one block.
typedef ARRAY_OF(note_t) notes_t;

// All zeroes is the start.
typedef struct {
    declaration_t declaration; // its number is 0 until the episode is in the log
    uint64_t next_step;        // that would continue that episode
    notes_t tags;
    notes_t for_next_step;

    char *own_reward; // the reward's name, while the caller computes it
    node_t holding;   // in the fleet's list, while a row waits for that reward
    journal_t *held_for;
    row_t held;
    arena_t held_texts;
} episode_log_t;

// The episode as it stands.
typedef struct {
    optfleet_program_t *program;
    env_config_t *config;
    const history_t *history;
    log_position_t position;
    const char *reward_name; // unless the caller computes the reward; may be null
} episode_view_t;

// Before a logged request. `own_reward` may be null.
void episode_log_begin_request(episode_log_t *log, const char *own_reward, const char *reward_name);

// Logs the step that the episode is about to take, and returns the episode's number. `next_vector`
// is what was observed afterwards, if anything. With `waits`, a row whose reward the caller
// computes is held for episode_log_set_reward().
uint64_t episode_log_add(episode_log_t *log, const episode_view_t *view, const action_t *action,
                         row_t row, slice_t next_vector, bool waits);
void episode_log_set_reward(episode_log_t *log, double reward, bool terminated, bool truncated);

// A caller's value as a note, which borrows from it.
status_t episode_log_make_note(const char *name, optfleet_datum_t datum, note_t *note, err_t *err);

// As optfleet_env_attach(). A tag without a value is removed.
status_t episode_log_attach(episode_log_t *log, const episode_view_t *view, optfleet_scope_t scope,
                            note_t note, bool has_value, err_t *err);

// The environment's own observation in the log's compact form, which the caller frees. Empty unless
// the fleet logs, and the observation is numbers.
slice_t episode_log_pack(const episode_view_t *view, const optfleet_value_t *observation);

void episode_log_end_episode(episode_log_t *log);
void episode_log_inherit(episode_log_t *fork, const episode_log_t *parent);
void episode_log_release(episode_log_t *log);

// Writes, without rewards, the rows that a fleet's environments hold.
void episode_log_settle_all(optfleet_t *fleet);

#endif
