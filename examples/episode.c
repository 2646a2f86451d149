// One episode on a private fleet, with a fork halfway.
//
//     cc episode.c $(pkg-config --cflags --libs optfleet) -o episode && ./episode [PROGRAM]
#include <optfleet.h>
#include <stdio.h>
#include <stdlib.h>

static optfleet_error_t error;

static void check(optfleet_status_t status) {
    if (status != OPTFLEET_OK) {
        fprintf(stderr, "%s\n", error.message);
        exit(EXIT_FAILURE);
    }
}

static void take(optfleet_env_t *env, const char *action) {
    optfleet_request_t request = {
        .size = sizeof request, .actions = &(optfleet_action_t){.text = action}, .action_count = 1};
    const optfleet_result_t *result = NULL;
    check(optfleet_env_run(env, &request, &result, &error));
    printf("%-14s %s  reward %6.3f  %5llu instructions  %s\n", action,
           optfleet_outcome_name(result->outcome), result->reward,
           (unsigned long long)optfleet_env_instructions(env), optfleet_env_state(env).text);
}

int main(int argc, char **argv) {
    optfleet_t *fleet = NULL;
    optfleet_program_t *program = NULL;
    optfleet_env_t *env = NULL;
    optfleet_env_options_t options = {.size = sizeof options, .reward = "IrInstructionCountOz"};
    check(optfleet_open(NULL, &fleet, &error));
    check(optfleet_program_load(fleet, argc > 1 ? argv[1] : "builtin-v0/sort", &program, &error));
    check(optfleet_env_new(fleet, &options, &env, &error));
    check(optfleet_env_reset(env, program, NULL, &error));

    take(env, "-sroa");
    optfleet_env_t *twin = optfleet_env_fork(env);
    take(env, "-instcombine");
    take(twin, "-instcombine"); // the same reward and id

    optfleet_env_destroy(&twin);
    optfleet_env_destroy(&env);
    optfleet_program_destroy(&program);
    check(optfleet_close(&fleet, &error));
    return EXIT_SUCCESS;
}
