// liboptfleet: LLVM pass-ordering environments, served by a fleet of workers.
//
//   source    a program's IR, compiled on this host
//   fleet     a connection to a broker, or a private fleet of its own
//   program   a source that the fleet has loaded, with its starting state and baselines
//   env       one episode at a time on a program: the actions so far, and the state they led to
//
// Errors.    A call that can fail returns a status and, unless `error` is null, fills it in.
// Ownership. A `T *` argument is borrowed for the call. A `T **` one either receives a new object
//            or, in a _destroy or _close call, is set to null. Objects may be destroyed in any
//            order.
// Options.   A struct that starts with `size` may grow in later releases: set `size` to its sizeof,
//            and zero whatever you do not use. A null pointer stands for all defaults.
// Threads.   One thread at a time may use a fleet and the objects made from it. Sources may be made
//            and shared by any thread. The library installs no signal or exit handler.
// fork().    A child cannot use its parent's fleet: calls fail, and closing it leaves the parent's
//            untouched. The child may connect to optfleet_endpoint() instead.
#ifndef OPTFLEET_H
#define OPTFLEET_H

#include <optfleet/dataset.h>
#include <optfleet/status.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct optfleet optfleet_t;
typedef struct optfleet_source optfleet_source_t;
typedef struct optfleet_program optfleet_program_t;
typedef struct optfleet_env optfleet_env_t;

// Asked about every 50 ms while a call waits, and after a signal. True ends the call with
// OPTFLEET_INTERRUPTED. It must not use the fleet.
typedef bool (*optfleet_interrupt_t)(void *context);

// A state's id: 40 hex digits and a NUL.
typedef struct {
    char text[41];
} optfleet_id_t;

// ---- Names ----------------------------------------------------------------------------------

// This library's version, such as "0.1.0".
const char *optfleet_version(void);

// An outcome's name, such as "PASS" or "OPT_FAILED".
const char *optfleet_outcome_name(optfleet_outcome_t outcome);

// The number of standard actions. They are in CompilerGym's order.
size_t optfleet_action_count(void);

// A standard action's name, such as "-gvn". Null past the last index.
const char *optfleet_action_flag(size_t index);

// What it runs, in the syntax of `opt -passes=`. Null past the last index.
const char *optfleet_action_pipeline(size_t index);

// How it differs from CompilerGym's pass, or why it needs care. Null if there is nothing to say.
const char *optfleet_action_note(size_t index);

// True if it can change what a program does.
bool optfleet_action_is_unsafe(size_t index);

// True if it is neither unsafe nor a pass that few people use.
bool optfleet_action_is_sound(size_t index);

typedef enum {
    OPTFLEET_NONE = 0,
    OPTFLEET_INTEGER = 1,
    OPTFLEET_TEXT = 2,
    OPTFLEET_BYTES = 3,
    OPTFLEET_VECTOR = 4, // little-endian int64 values
    OPTFLEET_REALS = 5,  // doubles
} optfleet_kind_t;

// The name of an observation space. Null past the last index.
const char *optfleet_space_name(size_t index);

// The kind of that space's values.
optfleet_kind_t optfleet_space_kind(size_t index);

// The number of elements in them, if they are vectors.
size_t optfleet_space_length(size_t index);

// The name of a reward space. Null past the last index.
const char *optfleet_reward_name(size_t index);

// An observation. `data` points into the message as it arrived: it has no alignment and no NUL, so
// copy it out with memcpy().
typedef struct {
    optfleet_kind_t kind;
    int64_t integer;
    const void *data;
    size_t bytes;
} optfleet_value_t;

// ---- Fleets ---------------------------------------------------------------------------------

typedef struct {
    size_t size;

    // Of a broker, or the path of its endpoint file. Several, between commas, share the programs
    // out. Null starts a private fleet that ends with this process.
    const char *endpoint;

    // For a private fleet.
    uint64_t workers;  // default: all usable cores
    const char *log;   // an SQLite file that gets every step
    uint64_t cache_mb; // default: 512
    bool no_cache;     // no step is reused
    const char *cpu;   // default: generic

    // Limits of each action; 0 leaves them to the workers.
    uint64_t step_timeout_ms;
    uint64_t memory_mb;

    uint64_t connect_timeout_ms; // default: 5 s, or for an endpoint file `patience_ms`
    uint64_t patience_ms;        // without a broker, a worker or the logger; default: 60 s
    optfleet_interrupt_t interrupt;
    void *interrupt_context;

    const char *keys; // a file from `optfleet keygen`; default: $OPTFLEET_KEYS

    // For a private fleet's log: the logger's --record, --commit-interval and --batch-rows.
    const char *record;
    uint64_t commit_interval_ms;
    uint64_t batch_rows;

    // For a private fleet: a folder that keeps its results for later fleets, and the limit on it.
    const char *cache_dir;
    uint64_t cache_dir_mb; // default: 4096
} optfleet_options_t;

// Connects to the broker at `endpoint`, or without one starts a private fleet.
optfleet_status_t optfleet_open(const optfleet_options_t *options, optfleet_t **fleet,
                                optfleet_error_t *error);

// Returns once every step taken so far is in the log. After a failure the rows are kept.
optfleet_status_t optfleet_flush(optfleet_t *fleet, optfleet_error_t *error);

// Flushes, disconnects, and stops a private fleet. If the flush fails, the fleet stays open.
optfleet_status_t optfleet_close(optfleet_t **fleet, optfleet_error_t *error);

// Closes without the flush.
void optfleet_abandon(optfleet_t **fleet);

// Sends what is queued and takes in what has arrived, without waiting.
optfleet_status_t optfleet_poll(optfleet_t *fleet, optfleet_error_t *error);

// The broker's view of the fleet, as JSON that the caller releases with free().
optfleet_status_t optfleet_report(optfleet_t *fleet, char **json, optfleet_error_t *error);

// Where other processes connect to this fleet.
const char *optfleet_endpoint(const optfleet_t *fleet);

// The number of workers, as last heard.
uint64_t optfleet_worker_count(const optfleet_t *fleet);

// The major version of the workers' LLVM, or 0 until one has joined.
unsigned optfleet_llvm_major(const optfleet_t *fleet);

// ---- Sources and programs ---------------------------------------------------------------------

typedef struct {
    const char *path; // a C, C++, .ll, .bc or .toml file, or a URI such as builtin-v0/sort
    const void *data; // if not null, the content; `path` then only gives its name and language
    size_t bytes;
} optfleet_input_t;

typedef struct {
    size_t size;
    const optfleet_input_t *inputs; // linked into one module
    size_t input_count;
    const char *const *cflags; // for clang, such as "-Iinclude" or "-DNDEBUG"
    size_t cflag_count;
    const char *name;    // in results and logs; default: the paths, joined by '+'
    unsigned llvm_major; // picks the clang; pass optfleet_llvm_major()
    optfleet_interrupt_t interrupt;
    void *interrupt_context;
} optfleet_source_options_t;

// Reads the inputs, and compiles those that are C or C++.
optfleet_status_t optfleet_source_new(const optfleet_source_options_t *options,
                                      optfleet_source_t **source, optfleet_error_t *error);

// Releases a source. Programs that were made from it stay valid.
void optfleet_source_destroy(optfleet_source_t **source);

// What results and logs call it.
const char *optfleet_source_name(const optfleet_source_t *source);

// True if it has a manifest, which says how to run it.
bool optfleet_source_is_runnable(const optfleet_source_t *source);

// The files from which, in this order, an equal source can be made anywhere: each input as IR, then
// any manifest as "run://manifest" and its inputs as "run://inputs/NAME". All null past the last.
optfleet_input_t optfleet_source_file(const optfleet_source_t *source, size_t index);

// Starts loading, and does not wait: a failure shows in the first call that needs the program.
optfleet_program_t *optfleet_program_new(optfleet_t *fleet, optfleet_source_t *source);

// Waits until the program is loaded, or has failed to load.
optfleet_status_t optfleet_program_wait(optfleet_program_t *program, optfleet_error_t *error);

// Compiles one path or URI, loads it and waits.
optfleet_status_t optfleet_program_load(optfleet_t *fleet, const char *path,
                                        optfleet_program_t **program, optfleet_error_t *error);

// Releases a program. Episodes on it go on.
void optfleet_program_destroy(optfleet_program_t **program);

// The name of its source.
const char *optfleet_program_name(const optfleet_program_t *program);

// What loading had to repair, or null.
const char *optfleet_program_notice(const optfleet_program_t *program);

// ---- Environments -----------------------------------------------------------------------------

typedef struct {
    size_t size;
    const char *observation;    // returned by each reset and step; default: none
    const char *reward;         // default: none, and every reward is 0
    const char *const *actions; // flags or pipelines; default: the standard actions
    size_t action_count;
    bool terminal_action;       // one more action, last, that ends the episode
    uint64_t max_episode_steps; // from then on, steps are truncated
    double failure_reward;
    bool continue_on_failure; // a failed step does not terminate the episode
    uint64_t step_timeout_ms; // default: the fleet's
    uint64_t memory_mb;
    const char *description; // text, such as JSON, that the log keeps with the other options
} optfleet_env_options_t;

// With a null `text`, an index into the action space. Otherwise an index in digits, a flag such as
// "-gvn" or "-Oz", or a pipeline such as "function(sroa,gvn)".
typedef struct {
    int64_t index;
    const char *text;
} optfleet_action_t;

typedef struct {
    size_t size;
    const optfleet_action_t *actions; // in order, up to the first that fails; may be none
    size_t action_count;
    const char *const *observe; // spaces to observe afterwards
    size_t observe_count;
    bool skip_observation;  // leave out the environment's own
    bool unlogged;          // a replay or a probe, which writes no rows
    const char *own_reward; // names a reward that the caller computes: optfleet_env_set_reward()
    const struct optfleet_measure *measure; // see <optfleet/runtime.h>

    // Only the last state is wanted, which is faster. Unless the fleet logs, the history may then
    // have no id and no count for the others, and the environment cannot be rewound to them.
    bool last_only;
} optfleet_request_t;

// Owned by the environment, and valid until its next request. Later releases may add members.
typedef struct {
    optfleet_outcome_t outcome;
    const char *message; // why a step failed, or ""
    size_t passed;       // actions that passed; after a failure, the index of the one that failed
    double reward;       // of all the actions together
    bool terminated;
    bool truncated;
    bool had_no_effect; // the state's id is as before
    optfleet_value_t observation;
    const optfleet_value_t *values; // one for each space in `observe`
    size_t value_count;
    double run_reward; // the part of `reward` that a run earned, or that is its failure's penalty
} optfleet_result_t;

// Makes an environment. It has no episode until its first reset.
optfleet_status_t optfleet_env_new(optfleet_t *fleet, const optfleet_env_options_t *options,
                                   optfleet_env_t **env, optfleet_error_t *error);

// Drops any request under way. Steps that were taken still reach the log.
void optfleet_env_destroy(optfleet_env_t **env);

// An exact copy, in a new episode. It takes no message and constant time.
optfleet_env_t *optfleet_env_fork(const optfleet_env_t *env);

// Goes back, as a new episode, to the state after the first `depth` actions.
optfleet_status_t optfleet_env_rewind(optfleet_env_t *env, size_t depth, optfleet_error_t *error);

// Goes on, as a new episode, with `steps` steps counted. A checkpoint is restored by an unlogged
// replay of the actions that passed, and then this, which accounts for those that failed.
optfleet_status_t optfleet_env_resume(optfleet_env_t *env, uint64_t steps, optfleet_error_t *error);

// Starts an episode on `program`.
//
// This and the next three wait for their result. If one fails or is interrupted, the environment is
// as it was. `result` may be null.
optfleet_status_t optfleet_env_reset(optfleet_env_t *env, optfleet_program_t *program,
                                     const optfleet_result_t **result, optfleet_error_t *error);

// Takes a request's actions, and then observes its spaces.
optfleet_status_t optfleet_env_run(optfleet_env_t *env, const optfleet_request_t *request,
                                   const optfleet_result_t **result, optfleet_error_t *error);

// Takes the action with that index in the action space.
optfleet_status_t optfleet_env_step(optfleet_env_t *env, int64_t action,
                                    const optfleet_result_t **result, optfleet_error_t *error);

// Observes the present state in any space. `value` is valid until the next request.
optfleet_status_t optfleet_env_observe(optfleet_env_t *env, const char *space,
                                       optfleet_value_t *value, optfleet_error_t *error);

// Starts optfleet_env_reset(), for optfleet_env_receive() to finish.
//
// Whatever is sent before the next wait or poll travels as one message. An environment is busy from
// a send until its receive or cancel, and changes only in the receive.
optfleet_status_t optfleet_env_send_reset(optfleet_env_t *env, optfleet_program_t *program,
                                          optfleet_error_t *error);

// Starts optfleet_env_run() in the same way. It waits only while the log is full.
optfleet_status_t optfleet_env_send(optfleet_env_t *env, const optfleet_request_t *request,
                                    optfleet_error_t *error);

// Applies and gives the result of what was sent, and waits for it if it must. If the wait fails,
// the environment stays busy and the call can be repeated.
optfleet_status_t optfleet_env_receive(optfleet_env_t *env, const optfleet_result_t **result,
                                       optfleet_error_t *error);

// Drops what was sent and not received, if anything. The episode stays as it was.
void optfleet_env_cancel(optfleet_env_t *env);

// True from a send until its receive or cancel.
bool optfleet_env_is_busy(const optfleet_env_t *env);

// 0 unless a receive would return at once. Otherwise lower for a result that arrived earlier.
uint64_t optfleet_env_arrival(const optfleet_env_t *env);

// Waits until `least` of the busy environments, which share a fleet, have their results.
optfleet_status_t optfleet_wait(optfleet_env_t *const *envs, size_t count, size_t least,
                                optfleet_error_t *error);

// Starts fetching what a reset to `program` needs, so that the reset will not have to wait.
void optfleet_env_prepare(const optfleet_env_t *env, optfleet_program_t *program);

// The size of the action space.
size_t optfleet_env_action_count(const optfleet_env_t *env);

// The flag or pipeline of an action. Null past the last index.
const char *optfleet_env_action_name(const optfleet_env_t *env, size_t index);

// The present state's id. Empty before the first reset.
optfleet_id_t optfleet_env_state(const optfleet_env_t *env);

// The present state's instruction count. 0 before the first reset.
uint64_t optfleet_env_instructions(const optfleet_env_t *env);

// The number of steps in the episode, failed ones too.
uint64_t optfleet_env_steps(const optfleet_env_t *env);

// The number of actions in the episode that passed.
size_t optfleet_env_depth(const optfleet_env_t *env);

typedef struct {
    optfleet_action_t action; // its index is -1 if the action is not in the action space
    const char *pipeline;
    optfleet_id_t state; // that it led to
    uint64_t instructions;
    bool had_no_effect;
} optfleet_move_t;

// Fills optfleet_env_depth() moves, oldest first. Their texts last until the episode changes.
void optfleet_env_history(const optfleet_env_t *env, optfleet_move_t *moves);

// The steps of the episode that failed, each with the state that it failed in. Returns their
// number, and fills `moves` unless that is null.
size_t optfleet_env_failures(const optfleet_env_t *env, optfleet_move_t *moves);

// Adds to that list, for restoring a checkpoint after its reset.
optfleet_status_t optfleet_env_add_failure(optfleet_env_t *env, optfleet_action_t action,
                                           const char *state_id, optfleet_error_t *error);

// ---- The log ----------------------------------------------------------------------------------

typedef enum {
    OPTFLEET_DATUM_NONE = 0,
    OPTFLEET_DATUM_INTEGER = 1,
    OPTFLEET_DATUM_REAL = 2,
    OPTFLEET_DATUM_TEXT = 3,
    OPTFLEET_DATUM_ARRAY = 4,
} optfleet_datum_kind_t;

// Only the members of its kind are read. At most 1 MiB.
typedef struct {
    optfleet_datum_kind_t kind;
    int64_t integer;
    double real;
    const char *text;
    const double *reals;
    size_t count;
} optfleet_datum_t;

typedef enum {
    OPTFLEET_TAG = 0,       // each episode, forks too, whose first step is still to come
    OPTFLEET_EPISODE = 1,   // this episode, which then is in the log even if it takes no step
    OPTFLEET_NEXT_STEP = 2, // the next logged step, unless a reset comes first
    OPTFLEET_LAST_STEP = 3, // this episode's latest step, if that was logged
} optfleet_scope_t;

// Puts a named value in the log, in place of any of that name there. A tag of no kind is removed.
// Never waits, and stores nothing if the fleet does not log.
optfleet_status_t optfleet_env_attach(optfleet_env_t *env, optfleet_scope_t scope, const char *name,
                                      optfleet_datum_t datum, optfleet_error_t *error);

// After a request with `own_reward`, whose last row waits for this and whose other rows have no
// reward. The flags are added to the step's own. A row that still waits at the next logged request,
// reset or close is stored without a reward; a flush leaves it waiting.
void optfleet_env_set_reward(optfleet_env_t *env, double reward, bool terminated, bool truncated);

// ---- Search -----------------------------------------------------------------------------------

// Later releases may add members.
typedef struct {
    int64_t initial; // costs: unoptimised, after default<Oz>, and the lowest found
    int64_t baseline;
    int64_t best;
    uint64_t evaluations; // candidates
    uint64_t steps;       // log rows
    uint64_t elapsed_ms;
    bool interrupted;
    bool finished;

    // Once it has finished:
    bool output_checked; // the winner ran, and gave the unoptimised build's output
    uint64_t rejected;   // cheaper candidates that ran and did not
    char not_run[256];   // why the output was not checked, or ""
} optfleet_progress_t;

typedef struct {
    size_t size;
    const char *objective;    // IrInstructionCount (the default), or a size in bytes
    uint64_t budget_ms;       // default: 10 s, or no limit with `max_evaluations`
    uint64_t max_evaluations; // with this alone, equal seeds and worker counts give equal results
    uint64_t seed;
    bool unsafe; // also try the actions that can change what a program does
    // Called about ten times a second, and once more with `finished` set. Must not use the fleet.
    void (*progress)(const optfleet_progress_t *progress, void *context);
    void *progress_context;
    const char *strategy; // "guided", the default; or as baselines "random", "greedy" or "hill"
    const char *const *openings; // sequences to try first, each as actions between blanks
    size_t opening_count;
    uint64_t workers; // how many it should keep busy; default: all
    // Unless 0: while its best costs more, a guided search overruns its budget, up to 48
    // candidates on a large program and 1,000 on a small one.
    int64_t goal;
} optfleet_search_options_t;

// Looks for the sequence with the lowest cost. `best` is a new environment that has taken it. Once
// the baseline is known, an interrupt ends the search early and is no error.
//
// A winner with a manifest is run, and gives way to the next best if its output is wrong. One that
// cannot be run, also because an interrupt is still asked for, has met only sound passes: the
// others are left out of `openings` too. `unsafe` lifts that rule.
optfleet_status_t optfleet_search(optfleet_program_t *program,
                                  const optfleet_search_options_t *options, optfleet_env_t **best,
                                  optfleet_error_t *error);

// A search that is under way.
typedef struct optfleet_search optfleet_search_t;

// Starts optfleet_search(), so that many can be under way at once. A search goes on only during a
// wait for it, and its budget starts once its program is loaded.
optfleet_status_t optfleet_search_start(optfleet_program_t *program,
                                        const optfleet_search_options_t *options,
                                        optfleet_search_t **search, optfleet_error_t *error);

// Returns when one of the searches, which share a fleet, is over. `over` is its index.
optfleet_status_t optfleet_search_wait(optfleet_search_t *const *searches, size_t count,
                                       size_t *over, optfleet_error_t *error);

// Destroys a search, over or not, and gives its winner or why it has none. It waits while the
// winner is checked. With a null `best` it only destroys.
optfleet_status_t optfleet_search_finish(optfleet_search_t **search, optfleet_env_t **best,
                                         optfleet_error_t *error);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
