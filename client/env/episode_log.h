// What an environment tells the log: its episodes, rows, feature vectors, tags and values.
//
// An episode in the log is a run of logged steps. It names the logged episode that it continues,
// and carries as a prefix any unlogged actions since, so the log alone can replay it.
#ifndef CLIENT_ENV_EPISODE_LOG_H
#define CLIENT_ENV_EPISODE_LOG_H

#include "client/env/action.h"
#include "client/net/journal.h"

enum { EPISODE_LOG_MOST_NOTES = 256 };
#define EPISODE_LOG_NOTE_BYTES MIB

// Each owns its name and data, in one block.
typedef ARRAY_OF(note_t) notes_t;

// All zeroes is the start.
typedef struct {
    declaration_t declaration; // its number is 0 until the episode is in the log
    uint64_t next_step;        // that would continue that episode
    notes_t tags;
    notes_t for_next_step;

    char *reward_name; // while the caller computes rewards
    node_t holding;    // in the fleet's list, while a row waits for its reward
    row_t held;
    arena_t held_texts;
} episode_log_t;

// Logs the step that `env` is about to apply. `next_vector` is what it observed afterwards, if
// anything. With `waits`, the row is held for optfleet_env_set_reward().
void episode_log_add(optfleet_env_t *env, const action_t *action, row_t row, slice_t next_vector,
                     bool waits);

// The environment's own observation in the log's compact form, which the caller frees. Empty unless
// the fleet logs, and the observation is numbers.
slice_t episode_log_pack(const optfleet_env_t *env, const optfleet_value_t *observation);

// Before a logged request. `own_reward` may be null.
void episode_log_begin_request(optfleet_env_t *env, const char *own_reward);

void episode_log_end_episode(optfleet_env_t *env);
void episode_log_inherit(episode_log_t *twin, const episode_log_t *parent);
void episode_log_release(episode_log_t *episode_log);

// Lets go, without rewards, of the rows that a fleet's environments hold.
void episode_log_settle_all(optfleet_t *fleet);

#endif
