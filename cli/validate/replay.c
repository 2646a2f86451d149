#include "cli/validate/replay.h"

status_t replay_send(replay_t replay, const argv_t *actions, optfleet_env_t **env, err_t *err) {
    optfleet_action_t *taken = memory_new(actions->count + 1, sizeof *taken);
    for (size_t i = 0; i < actions->count; i++) {
        taken[i].text = actions->words[i];
    }
    optfleet_measure_t measure = {
        .size = sizeof measure, .untimed = true, .sanitizer = replay.sanitizer};
    optfleet_request_t request = {sizeof request, taken, actions->count, .unlogged = true,
                                  .measure = replay.runs ? &measure : NULL};
    *env = optfleet_env_fork(replay.start);
    status_t status = optfleet_env_send(*env, &request, err);
    free(taken);
    return status;
}

status_t replay_receive(optfleet_env_t **env, finding_t *finding, err_t *err) {
    const optfleet_result_t *result = NULL;
    status_t status = optfleet_env_receive(*env, &result, err);
    if (status == OPTFLEET_OK) {
        const optfleet_run_t *run = result->outcome ? NULL : optfleet_env_last_run(*env);
        *finding = (finding_t){run ? run->outcome : result->outcome, .reward = result->reward,
                               .state = optfleet_env_state(*env)};
        text_print(finding->message, sizeof finding->message, "%s",
                   run ? run->message : result->message);
        text_make_utf8(finding->message);
    }
    optfleet_env_destroy(env);
    return status;
}

status_t replay_run(replay_t replay, const argv_t *actions, finding_t *finding, err_t *err) {
    optfleet_env_t *env = NULL;
    status_t status = replay_send(replay, actions, &env, err);
    if (status == OPTFLEET_OK) {
        status = replay_receive(&env, finding, err);
    }
    optfleet_env_destroy(&env);
    return status;
}

// Removes `width` actions from `from` on, if the rest still end in `outcome`.
static status_t try_without(replay_t replay, outcome_t outcome, argv_t *actions, size_t from,
                            size_t width, bool *removed, err_t *err) {
    argv_t rest = {0};
    for (size_t i = 0; i < actions->count; i++) {
        if (i < from || i >= from + width) {
            argv_add(&rest, "%s", actions->words[i]);
        }
    }
    finding_t finding = {0};
    status_t status = replay_run(replay, &rest, &finding, err);
    *removed = status == OPTFLEET_OK && finding.outcome == outcome;
    argv_release(*removed ? actions : &rest);
    *actions = *removed ? rest : *actions;
    return status == OPTFLEET_FAILED ? OPTFLEET_OK : status;
}

// The first try is without any action, since the fault is most often the program's own.
status_t replay_shrink(replay_t replay, outcome_t outcome, argv_t *actions, err_t *err) {
    for (size_t width = actions->count; actions->count > 0;) {
        bool shrank = false;
        for (size_t from = 0; from < actions->count;) {
            bool removed = false;
            TRY(try_without(replay, outcome, actions, from, width, &removed, err));
            from += removed ? 0 : width;
            shrank = shrank || removed;
        }
        if (width == 1 && !shrank) {
            break;
        }
        width = (width + 1) / 2;
    }
    return OPTFLEET_OK;
}
