// Seeded random episodes through the public API. A round is one step of every environment, and ends
// with a line of JSON whose digest covers every state, reward and observation so far.
#include "cli/cli.h"
#include "common/base/digest.h"
#include "common/base/random.h"
#include "common/os/clock.h"
#include "common/os/signals.h"
#include "tests/soak/load.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct {
    uint64_t env_count;
    uint64_t rounds;
    uint64_t episode_steps;
    uint64_t action_count;
    uint64_t group;
    bool churn;
    const char *observation;
    optfleet_program_t **programs;
    size_t program_count;
    optfleet_env_t **envs;
    random_t random;
    uint64_t failures;
    digest_t digest;
    buffer_t seen;
} training_t;

static status_t renew(training_t *training, size_t index, err_t *err) {
    optfleet_env_t **env = &training->envs[index];
    if (optfleet_env_steps(*env) % training->episode_steps == 0) {
        size_t choice = random_below(&training->random, training->program_count);
        TRY(optfleet_env_reset(*env, training->programs[choice], NULL, err));
    }
    if (training->churn) {
        optfleet_env_t *twin = optfleet_env_fork(*env);
        optfleet_env_destroy(env);
        *env = twin;
    }
    return OPTFLEET_OK;
}

// A reset sends whatever is queued, so all of those come first, and the steps leave as one message.
static status_t send_steps(training_t *training, size_t first, size_t end, err_t *err) {
    for (size_t i = first; i < end; i++) {
        TRY(renew(training, i, err));
    }
    for (size_t i = first; i < end; i++) {
        optfleet_action_t action = {
            (int64_t)random_below(&training->random, training->action_count)};
        optfleet_request_t request = {
            .size = sizeof request, .actions = &action, .action_count = 1};
        TRY(optfleet_env_send(training->envs[i], &request, err));
    }
    return OPTFLEET_OK;
}

static status_t receive_step(training_t *training, size_t index, err_t *err) {
    const optfleet_result_t *result = NULL;
    TRY(optfleet_env_receive(training->envs[index], &result, err));
    training->failures += result->outcome != OPTFLEET_PASS;
    optfleet_id_t state = optfleet_env_state(training->envs[index]);
    buffer_append(&training->seen, &state, sizeof state);
    buffer_append(&training->seen, &result->reward, sizeof result->reward);
    buffer_append(&training->seen, result->observation.data, result->observation.bytes);
    return OPTFLEET_OK;
}

// A group takes its next step as soon as it has its results, while the other groups are busy.
static status_t play_round(training_t *training, bool last, err_t *err) {
    training->seen.size = 0;
    buffer_append(&training->seen, &training->digest, sizeof training->digest);
    for (size_t first = 0; first < training->env_count; first += training->group) {
        size_t end = first + training->group;
        end = end < training->env_count ? end : training->env_count;
        for (size_t i = first; i < end; i++) {
            TRY(receive_step(training, i, err));
        }
        if (!last) {
            TRY(send_steps(training, first, end, err));
        }
    }
    training->digest = digest_of(buffer_slice(&training->seen));
    return OPTFLEET_OK;
}

static status_t prepare(training_t *training, cli_t *cli, const argv_t *paths, err_t *err) {
    TRY(cli_open(cli, err));
    for (size_t i = 0; i < paths->count; i++) {
        TRY(cli_load(cli, &paths->words[i], 1, &training->programs[i], err));
    }
    optfleet_env_options_t options = {.size = sizeof options,
                                      .observation = training->observation,
                                      .reward = "IrInstructionCount",
                                      .continue_on_failure = true};
    TRY(optfleet_env_new(cli->fleet, &options, &training->envs[0], err));
    for (size_t i = 1; i < training->env_count; i++) {
        training->envs[i] = optfleet_env_fork(training->envs[0]);
    }
    return send_steps(training, 0, training->env_count, err);
}

static status_t train(training_t *training, cli_t *cli, const argv_t *paths, err_t *err) {
    cli->stops_handled = 1; // the first stop signal ends the run after a whole round
    TRY(prepare(training, cli, paths, err));
    bool last = false;
    for (uint64_t round = 1; !last; round++) {
        last = round == training->rounds || signals_stop_count() > 0;
        TRY(play_round(training, last, err));
        printf("{\"round\": %" PRIu64 ", \"ms\": %" PRId64 ", \"failures\": %" PRIu64
               ", \"digest\": \"%s\"}\n",
               round, clock_now_ms(), training->failures, digest_hex(&training->digest).text);
        (void)fflush(stdout);
    }
    return OPTFLEET_OK;
}

static int run(training_t *training, cli_t *cli, const argv_t *paths) {
    training->program_count = paths->count;
    training->programs = (optfleet_program_t **)memory_new(paths->count, sizeof(void *));
    training->envs = (optfleet_env_t **)memory_new(training->env_count, sizeof(void *));
    err_t err;
    int exit_status = cli_report_error(cli, train(training, cli, paths, &err), &err);
    for (size_t i = 0; i < training->env_count; i++) {
        optfleet_env_destroy(&training->envs[i]);
    }
    for (size_t i = 0; i < paths->count; i++) {
        optfleet_program_destroy(&training->programs[i]);
    }
    free((void *)training->envs);
    free((void *)training->programs);
    buffer_release(&training->seen);
    return exit_status;
}

int train_command(int argc, char **argv) {
    cli_t cli;
    cli_init(&cli, "train");
    training_t training = {.env_count = 64,
                           .rounds = 1000000,
                           .episode_steps = 45,
                           .action_count = optfleet_action_count(),
                           .group = 1 << 20};
    const flag_t flags[] = {
        {"envs", 0, FLAG_NUMBER, &training.env_count, "N", "default: 64", .least = 1,
         .most = 1 << 20},
        {"rounds", 0, FLAG_NUMBER, &training.rounds, "N", "default: a million, or until SIGTERM",
         .least = 1},
        {"episode-steps", 0, FLAG_NUMBER, &training.episode_steps, "N", "default: 45", .least = 1},
        {"actions", 0, FLAG_NUMBER, &training.action_count, "N", "use only the first N",
         .least = 1},
        {"group", 0, FLAG_NUMBER, &training.group, "N",
         "environments that step together (default: all)", .least = 1, .most = 1 << 20},
        {"observe", 0, FLAG_TEXT, &training.observation, "SPACE", .help = "default: none"},
        {"churn", 0, FLAG_SWITCH, &training.churn, .help = "fork and close before each step"},
        {0},
    };
    const usage_t usage = {.command = "fleet-load train",
                           .operands = "PROGRAM...",
                           .about = "Plays random episodes.",
                           .groups = {flags, cli.fleet_flags}};
    argv_t paths = {0};
    int exit_status = EXIT_SUCCESS;
    if (flags_parse(&usage, argc, argv, &paths, &exit_status)) {
        exit_status =
            paths.count ? run(&training, &cli, &paths) : flags_misuse(&usage, "name a program");
    }
    argv_release(&paths);
    return cli_finish(&cli, exit_status);
}
