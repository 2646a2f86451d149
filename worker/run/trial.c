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
    const contest_t *contest;
    const char *folder;
    argv_t env;
    bool laid;
    bool expects;
    conduct_t *seen;
    trial_t *trial;
    err_t *err;
} court_t;

typedef struct {
    const executable_t *executable;
    const char *name;
} party_t;

size_t conduct_bytes(const recipe_t *recipe) {
    return sizeof(conduct_t) + recipe->outputs.count * sizeof(digest_t);
}

static status_t condemn(court_t *court, outcome_t outcome, status_t status) {
    court->trial->outcome = outcome;
    return status;
}

static errand_t errand_of(const court_t *court, const argv_t *words) {
    const site_t *site = court->site;
    return (errand_t){words,           &court->env,    NULL, site->recipe->timeout_ms,
                      site->memory_mb, site->interrupt};
}

static status_t run_script(court_t *court, party_t party, const script_t *script, const char *kind,
                           outcome_t outcome) {
    for (size_t i = 0; i < script->count; i++) {
        errand_t errand = errand_of(court, &script->at[i]);
        execution_t execution = sandbox_run(court->site->sandbox, &errand);
        if (!execution_succeeded(&execution)) {
            char who[96];
            text_print(who, sizeof who, "%s command %zu of %s", kind, i + 1, party.name);
            return condemn(
                court, outcome,
                sandbox_explain(court->site->sandbox, &errand, &execution, who, court->err));
        }
    }
    return OPTFLEET_OK;
}

static status_t check(court_t *court, party_t party) {
    return run_script(court, party, &court->site->recipe->check, "check", OPTFLEET_EVAL_FAILED);
}

// Setup commands run once, and again only after a run that has changed one of its inputs.
static status_t prepare(court_t *court, party_t party) {
    const site_t *site = court->site;
    if (!court->laid || desk_is_disturbed(site->desk, court->folder, site->recipe)) {
        TRY(desk_lay(site->desk, court->folder, site->recipe, court->err));
        TRY(desk_install(court->folder, party.executable->path, court->err));
        TRY(run_script(court, party, &site->recipe->setup, "setup", OPTFLEET_EXEC_FAILED));
        desk_note_inputs(site->desk, court->folder, site->recipe);
        court->laid = true;
    }
    desk_remove_outputs(court->folder, site->recipe);
    return desk_install(court->folder, party.executable->path, court->err);
}

static status_t witness(court_t *court, party_t party, int wait_status) {
    const argv_t *outputs = &court->site->recipe->outputs;
    court->seen->wait_status = wait_status;
    if (!court->site->recipe->ignore_stdout) {
        court->seen->output = sandbox_output(court->site->sandbox);
    }
    for (size_t i = 0; i < outputs->count; i++) {
        int fd = desk_open_output(court->folder, outputs->words[i]);
        court->seen->files[i] = sandbox_digest_file(fd);
        file_close(fd);
        if (!digest_is_set(&court->seen->files[i])) {
            return condemn(court, OPTFLEET_EVAL_FAILED,
                           err_set(court->err, OPTFLEET_FAILED, "%s did not write the file %.200s",
                                   party.name, outputs->words[i]));
        }
    }
    return OPTFLEET_OK;
}

static status_t compare(court_t *court, party_t party) {
    const conduct_t *expected = court->contest->expected;
    const conduct_t *seen = court->seen;
    const argv_t *outputs = &court->site->recipe->outputs;
    const char *what = NULL;
    for (size_t i = 0; i < outputs->count; i++) {
        what = digest_equal(&seen->files[i], &expected->files[i]) ? what : outputs->words[i];
    }
    what = digest_equal(&seen->output, &expected->output) ? what : "standard output";
    what = seen->wait_status == expected->wait_status ? what : "exit status";
    if (!what) {
        return OPTFLEET_OK;
    }
    bool itself = court->contest->own_is_reference && party.executable == court->contest->own;
    return condemn(court, OPTFLEET_EVAL_FAILED,
                   err_set(court->err, OPTFLEET_FAILED, "wrong output: the %.200s of %s differs %s",
                           what, party.name,
                           itself ? "from run to run, so nothing can be checked against it"
                                  : "from that of the unoptimised build"));
}

// Any exit status is right if the unoptimised build gives it, but for the dynamic loader's.
static bool ended_well(const court_t *court, const execution_t *execution) {
    int status = execution->wait_status;
    if (execution->ending != ENDING_OWN || !WIFEXITED(status)) {
        return false;
    }
    return court->expects ? status == 0 || court->contest->expected->wait_status != 0
                          : WEXITSTATUS(status) != EXIT_NOT_LOADED;
}

// The first run of all sets what is expected, unless that is known. `sample` may be null.
static status_t run_once(court_t *court, party_t party, sample_t *sample) {
    const site_t *site = court->site;
    if (interrupt_asked(site->interrupt)) {
        return err_set(court->err, OPTFLEET_INTERRUPTED, "cancelled");
    }
    TRY(prepare(court, party));
    errand_t errand = errand_of(court, &site->recipe->command);
    errand.stdin_name = site->recipe->stdin_name;
    execution_t execution = sandbox_run(site->sandbox, &errand);
    court->trial->offline = execution.offline;
    if (!ended_well(court, &execution)) {
        return condemn(court, OPTFLEET_EXEC_FAILED,
                       sandbox_explain(site->sandbox, &errand, &execution, party.name, court->err));
    }
    if (sample) {
        *sample = (sample_t){execution.wall_ns, execution.cpu_ns, execution.instructions,
                             execution.started_us};
    }
    TRY(witness(court, party, execution.wait_status));
    if (!court->expects) {
        memcpy(court->contest->expected, court->seen, conduct_bytes(site->recipe));
        court->expects = true;
    }
    return compare(court, party);
}

// Who goes first alternates, so that a steady drift favours neither.
static status_t run_rounds(court_t *court, party_t own) {
    const contest_t *contest = court->contest;
    trial_t *trial = court->trial;
    party_t rival = {contest->rival, "the build to compare with"};
    uint64_t rounds = contest->warmups + contest->runs;
    for (uint64_t round = 0; round < rounds; round++) {
        bool timed = round >= contest->warmups;
        sample_t *own_sample = timed ? &trial->samples.at[round - contest->warmups] : NULL;
        sample_t *rival_sample = timed ? &trial->rival_samples.at[round - contest->warmups] : NULL;
        bool rival_first = court->expects && (round + contest->rival_first) % 2 == 1;
        if (rival.executable && rival_first) {
            TRY(run_once(court, rival, rival_sample));
        }
        TRY(run_once(court, own, own_sample));
        if (round + 1 == rounds) {
            TRY(check(court, own));
        }
        if (rival.executable && !rival_first) {
            TRY(run_once(court, rival, rival_sample));
        }
    }
    trial->samples.count = contest->runs;
    trial->rival_samples.count = rival.executable ? contest->runs : 0;
    return OPTFLEET_OK;
}

static status_t hear(court_t *court) {
    const contest_t *contest = court->contest;
    party_t reference = {contest->reference, "the unoptimised build"};
    if (!court->expects && !contest->own_is_reference) {
        TRY(run_once(court, reference, NULL));
        TRY(check(court, reference));
        contest->expected->known = true;
        court->laid = false;
    }
    TRY(run_rounds(court, (party_t){contest->own,
                                    contest->own_is_reference ? reference.name : "the program"}));
    contest->expected->known = true;
    return OPTFLEET_OK;
}

status_t trial_hold(const site_t *site, const contest_t *contest, trial_t *trial, err_t *err) {
    court_t court = {site,
                     contest,
                     sandbox_run_folder(site->sandbox),
                     .expects = contest->expected->known,
                     .seen = memory_new(1, conduct_bytes(site->recipe)),
                     .trial = trial,
                     .err = err};
    for (size_t i = 0; i < site->recipe->env.count; i++) {
        argv_add(&court.env, "%s", site->recipe->env.words[i]);
    }
    for (size_t i = 0; contest->sanitized && i < COUNT_OF(SANITIZER_SETTINGS); i++) {
        argv_add(&court.env, "%s", SANITIZER_SETTINGS[i]);
    }
    status_t status = hear(&court);
    argv_release(&court.env);
    free(court.seen);
    return status;
}
