#include "worker/run/trial.h"

#include "common/os/file.h"

#include <sys/wait.h>

enum { EXIT_NOT_LOADED = 127 };

// By default a sanitizer exits with a status, which the unoptimised build might share.
static const char *const SANITIZER_SETTINGS[] = {
    "ASAN_OPTIONS=abort_on_error=1:detect_leaks=0",
    "MSAN_OPTIONS=abort_on_error=1",
    "TSAN_OPTIONS=abort_on_error=1:halt_on_error=1",
};

typedef struct {
    const site_t *site;
    const run_config_t *run_config;
    const char *folder;
    argv_t env;
    bool laid;
    bool expects;
    run_output_t *seen;
    trial_t *trial;
    err_t *err;
} run_context_t;

typedef struct {
    const executable_t *executable;
    const char *name;
} named_binary_t;

size_t run_output_bytes(const recipe_t *recipe) {
    return sizeof(run_output_t) + recipe->outputs.count * sizeof(digest_t);
}

static status_t condemn(run_context_t *run_context, outcome_t outcome, status_t status) {
    run_context->trial->outcome = outcome;
    return status;
}

static sandbox_command_t sandbox_command_of(const run_context_t *run_context, const argv_t *words) {
    const site_t *site = run_context->site;
    return (sandbox_command_t){words,           &run_context->env, NULL, site->recipe->timeout_ms,
                               site->memory_mb, site->interrupt};
}

static status_t run_script(run_context_t *run_context, named_binary_t named_binary,
                           const script_t *script, const char *kind, outcome_t outcome) {
    for (size_t i = 0; i < script->count; i++) {
        sandbox_command_t sandbox_command = sandbox_command_of(run_context, &script->at[i]);
        execution_t execution = sandbox_run(run_context->site->sandbox, &sandbox_command);
        if (!execution_succeeded(&execution)) {
            char who[96];
            text_print(who, sizeof who, "%s command %zu of %s", kind, i + 1, named_binary.name);
            return condemn(run_context, outcome,
                           sandbox_explain(run_context->site->sandbox, &sandbox_command, &execution,
                                           who, run_context->err));
        }
    }
    return OPTFLEET_OK;
}

static status_t check(run_context_t *run_context, named_binary_t named_binary) {
    return run_script(run_context, named_binary, &run_context->site->recipe->check, "check",
                      OPTFLEET_EVAL_FAILED);
}

// Setup commands run once, and again only after a run that has changed one of its inputs.
static status_t prepare(run_context_t *run_context, named_binary_t named_binary) {
    const site_t *site = run_context->site;
    if (!run_context->laid ||
        workdir_is_disturbed(site->workdir, run_context->folder, site->recipe)) {
        TRY(workdir_lay(site->workdir, run_context->folder, site->recipe, run_context->err));
        TRY(workdir_install(run_context->folder, named_binary.executable->path, run_context->err));
        TRY(run_script(run_context, named_binary, &site->recipe->setup, "setup",
                       OPTFLEET_EXEC_FAILED));
        workdir_note_inputs(site->workdir, run_context->folder, site->recipe);
        run_context->laid = true;
    }
    workdir_remove_outputs(run_context->folder, site->recipe);
    return workdir_install(run_context->folder, named_binary.executable->path, run_context->err);
}

static status_t witness(run_context_t *run_context, named_binary_t named_binary, int wait_status) {
    const argv_t *outputs = &run_context->site->recipe->outputs;
    run_context->seen->wait_status = wait_status;
    if (!run_context->site->recipe->ignore_stdout) {
        run_context->seen->output = sandbox_output(run_context->site->sandbox);
    }
    for (size_t i = 0; i < outputs->count; i++) {
        int fd = workdir_open_output(run_context->folder, outputs->words[i]);
        run_context->seen->files[i] = sandbox_digest_file(fd);
        file_close(fd);
        if (!digest_is_set(&run_context->seen->files[i])) {
            return condemn(run_context, OPTFLEET_EVAL_FAILED,
                           err_set(run_context->err, OPTFLEET_FAILED,
                                   "%s did not write the file %.200s", named_binary.name,
                                   outputs->words[i]));
        }
    }
    return OPTFLEET_OK;
}

static status_t compare(run_context_t *run_context, named_binary_t named_binary) {
    const run_output_t *expected = run_context->run_config->expected;
    const run_output_t *seen = run_context->seen;
    const argv_t *outputs = &run_context->site->recipe->outputs;
    const char *what = NULL;
    for (size_t i = 0; i < outputs->count; i++) {
        what = digest_equal(&seen->files[i], &expected->files[i]) ? what : outputs->words[i];
    }
    what = digest_equal(&seen->output, &expected->output) ? what : "standard output";
    what = seen->wait_status == expected->wait_status ? what : "exit status";
    if (!what) {
        return OPTFLEET_OK;
    }
    bool itself = run_context->run_config->own_is_reference &&
                  named_binary.executable == run_context->run_config->own;
    return condemn(run_context, OPTFLEET_EVAL_FAILED,
                   err_set(run_context->err, OPTFLEET_FAILED,
                           "wrong output: the %.200s of %s differs %s", what, named_binary.name,
                           itself ? "from run to run, so nothing can be checked against it"
                                  : "from that of the unoptimised build"));
}

// Any exit status is right if the unoptimised build gives it, but for the dynamic loader's.
static bool ended_well(const run_context_t *run_context, const execution_t *execution) {
    int status = execution->wait_status;
    if (execution->ending != ENDING_OWN || !WIFEXITED(status)) {
        return false;
    }
    return run_context->expects ? status == 0 || run_context->run_config->expected->wait_status != 0
                                : WEXITSTATUS(status) != EXIT_NOT_LOADED;
}

// The first run of all sets what is expected, unless that is known. `sample` may be null.
static status_t run_once(run_context_t *run_context, named_binary_t named_binary,
                         sample_t *sample) {
    const site_t *site = run_context->site;
    if (interrupt_asked(site->interrupt)) {
        return err_set(run_context->err, OPTFLEET_INTERRUPTED, "cancelled");
    }
    TRY(prepare(run_context, named_binary));
    sandbox_command_t sandbox_command = sandbox_command_of(run_context, &site->recipe->command);
    sandbox_command.stdin_name = site->recipe->stdin_name;
    execution_t execution = sandbox_run(site->sandbox, &sandbox_command);
    run_context->trial->offline = execution.offline;
    if (!ended_well(run_context, &execution)) {
        return condemn(run_context, OPTFLEET_EXEC_FAILED,
                       sandbox_explain(site->sandbox, &sandbox_command, &execution,
                                       named_binary.name, run_context->err));
    }
    if (sample) {
        *sample = (sample_t){execution.wall_ns, execution.cpu_ns, execution.instructions,
                             execution.started_us};
    }
    TRY(witness(run_context, named_binary, execution.wait_status));
    if (!run_context->expects) {
        memcpy(run_context->run_config->expected, run_context->seen,
               run_output_bytes(site->recipe));
        run_context->expects = true;
    }
    return compare(run_context, named_binary);
}

// Who goes first alternates, so that a steady drift favours neither.
static status_t run_rounds(run_context_t *run_context, named_binary_t own) {
    const run_config_t *run_config = run_context->run_config;
    trial_t *trial = run_context->trial;
    named_binary_t rival = {run_config->rival, "the build to compare with"};
    uint64_t rounds = run_config->warmups + run_config->runs;
    for (uint64_t round = 0; round < rounds; round++) {
        bool timed = round >= run_config->warmups;
        sample_t *own_sample = timed ? &trial->samples.at[round - run_config->warmups] : NULL;
        sample_t *rival_sample =
            timed ? &trial->rival_samples.at[round - run_config->warmups] : NULL;
        bool rival_first = run_context->expects && (round + run_config->rival_first) % 2 == 1;
        if (rival.executable && rival_first) {
            TRY(run_once(run_context, rival, rival_sample));
        }
        TRY(run_once(run_context, own, own_sample));
        if (round + 1 == rounds) {
            TRY(check(run_context, own));
        }
        if (rival.executable && !rival_first) {
            TRY(run_once(run_context, rival, rival_sample));
        }
    }
    trial->samples.count = run_config->runs;
    trial->rival_samples.count = rival.executable ? run_config->runs : 0;
    return OPTFLEET_OK;
}

static status_t hear(run_context_t *run_context) {
    const run_config_t *run_config = run_context->run_config;
    named_binary_t reference = {run_config->reference, "the unoptimised build"};
    if (!run_context->expects && !run_config->own_is_reference) {
        TRY(run_once(run_context, reference, NULL));
        TRY(check(run_context, reference));
        run_config->expected->known = true;
        run_context->laid = false;
    }
    TRY(run_rounds(run_context, (named_binary_t){run_config->own, run_config->own_is_reference
                                                                      ? reference.name
                                                                      : "the program"}));
    run_config->expected->known = true;
    return OPTFLEET_OK;
}

status_t trial_run(const site_t *site, const run_config_t *run_config, trial_t *trial, err_t *err) {
    run_context_t run_context = {site,
                                 run_config,
                                 sandbox_run_folder(site->sandbox),
                                 .expects = run_config->expected->known,
                                 .seen = memory_new(1, run_output_bytes(site->recipe)),
                                 .trial = trial,
                                 .err = err};
    for (size_t i = 0; i < site->recipe->env.count; i++) {
        argv_add(&run_context.env, "%s", site->recipe->env.words[i]);
    }
    for (size_t i = 0; run_config->sanitized && i < COUNT_OF(SANITIZER_SETTINGS); i++) {
        argv_add(&run_context.env, "%s", SANITIZER_SETTINGS[i]);
    }
    status_t status = hear(&run_context);
    argv_release(&run_context.env);
    free(run_context.seen);
    return status;
}
