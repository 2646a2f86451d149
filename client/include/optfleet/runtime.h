// Building, running, checking and timing programs. It follows the conventions of <optfleet.h>.
//
// The spaces Runtime, CpuTime, RetiredInstructions, Buildtime, IsBuildable and IsRunnable need
// nothing from here. This header adds rewards for run time, comparisons, and a search.
#ifndef OPTFLEET_RUNTIME_H
#define OPTFLEET_RUNTIME_H

#include <optfleet.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef enum {
    OPTFLEET_CODEGEN_DEFAULT = 0, // level 2
    OPTFLEET_CODEGEN_O0 = 1,
    OPTFLEET_CODEGEN_O1 = 2,
    OPTFLEET_CODEGEN_O2 = 3,
    OPTFLEET_CODEGEN_O3 = 4,
} optfleet_codegen_t;

typedef enum {
    OPTFLEET_MEAN = 0,
    OPTFLEET_MEDIAN = 1,
    OPTFLEET_MINIMUM = 2,
} optfleet_estimator_t;

typedef enum {
    OPTFLEET_RUN_ON_REQUEST = 0, // only to observe; the rewards are the environment's own
    OPTFLEET_RUN_EACH_STEP = 1,  // the reward is the speed-up over the previous state, minus 1
    OPTFLEET_RUN_AT_END = 2,     // the terminal action's reward is minus the time in milliseconds
} optfleet_schedule_t;

typedef struct {
    size_t size;
    optfleet_schedule_t schedule;
    optfleet_codegen_t codegen;
    optfleet_estimator_t estimator;
    uint64_t runs; // default: 1
    uint64_t warmups;
    // Five rewards, by optfleet_outcome_t, for a step that fails. Default: `failure_reward`.
    const double *penalties;
    bool own_reward; // each step's row waits for optfleet_env_set_reward()
} optfleet_runtime_options_t;

// Sets how the environment runs programs. Forks and later episodes keep the options. With a
// schedule, a reset times the unoptimised build, and fails with OPTFLEET_BAD_PROGRAM if that does
// not pass. An unlogged step runs nothing.
optfleet_status_t optfleet_env_set_runtime(optfleet_env_t *env,
                                           const optfleet_runtime_options_t *options,
                                           optfleet_error_t *error);

// A request's `measure`: build and run the state that its actions lead to. What comes of that shows
// only in optfleet_env_last_run(), and fails no step.
typedef struct optfleet_measure {
    size_t size;
    uint64_t runs; // default: the environment's
    // Of the same program. Its present state is timed in turn with this one, on the same core.
    const optfleet_env_t *rival;
    bool untimed;          // only check the output, in one run that needs no core of its own
    const char *sanitizer; // "address", "memory" or "thread"
} optfleet_measure_t;

// Times are in seconds. The arrays have `count` elements. Later releases may add members.
typedef struct {
    optfleet_outcome_t outcome;
    const char *message; // at most 255 bytes
    bool ran;            // false if nothing was run; the samples are then the last of this binary
    bool binary_changed; // from the rival's, or the previous state's
    bool own_core;       // no other worker of the host used the core meanwhile
    bool offline;        // the program had no network
    const char *host;
    size_t count;
    const double *runtimes;
    const double *cpu_times;
    const double *started;        // since 1970
    const int64_t *instructions;  // retired; null where the kernel has no counter
    const double *rival_runtimes; // null without a rival
    double estimate;              // of `runtimes`; this and the following are NaN if unknown
    double deviation;             // their standard deviation
    double speedup;               // the rival's estimate over this one
    double paired_speedup;        // the geometric mean of the ratios of each round
    double paired_low;            // its 95% confidence interval
    double paired_high;
    double build_seconds; // only if Buildtime was observed
    double request_seconds;
} optfleet_run_t;

// The run of the latest request, if that called for one or was a step under a schedule. Otherwise
// null. It lasts until the next request.
const optfleet_run_t *optfleet_env_last_run(const optfleet_env_t *env);

typedef struct {
    size_t size;
    uint64_t budget_ms; // for candidates; default: 10 s, or no limit with `max_evaluations`
    uint64_t max_evaluations;
    uint64_t seed;
    bool unsafe;
    optfleet_codegen_t codegen;
    uint64_t runs;               // rounds in which a candidate meets the best so far; default: 3
    uint64_t confirmation_runs;  // rounds in which the winner meets default<O3>; default: 20
    const char *const *openings; // sequences to try first, each with blanks between its actions
    size_t opening_count;
    // Called before the confirmation, which an interrupt that is still asked for would end.
    void (*confirming)(void *context);
    void *confirming_context;
} optfleet_runtime_search_options_t;

// Set `size` to its sizeof. Times are in seconds.
typedef struct {
    size_t size;
    double initial;  // the unoptimised build's
    double baseline; // these two from the confirmation
    double best;
    double speedup; // over default<O3>, with its 95% confidence interval
    double speedup_low;
    double speedup_high;
    uint64_t evaluations;
    uint64_t rejected; // candidates that failed to build, run or give the right output
    uint64_t steps;    // log rows
    uint64_t elapsed_ms;
    bool interrupted;
    char host[256]; // of the confirmation
} optfleet_runtime_report_t;

// Looks for the fastest sequence whose program passes its check. `best` is a new environment that
// has taken it. An interrupt ends the search early, and the winner so far is still confirmed.
optfleet_status_t optfleet_search_runtime(optfleet_program_t *program,
                                          const optfleet_runtime_search_options_t *options,
                                          optfleet_env_t **best, optfleet_runtime_report_t *report,
                                          optfleet_error_t *error);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
