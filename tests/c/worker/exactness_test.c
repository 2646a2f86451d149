// The differential test: every episode is played in four ways, each in a process of its own, and
// all must pass through the same states. docs/exactness.md gives the method.
//
//     worker_exactness_test [EPISODES [FIRST_SEED [PATTERN]]]
//
// PATTERN is an absolute glob of C and C++ files that replace the usual programs.
#include "common/base/table.h"
#include "common/os/file.h"
#include "tests/c/worker/episode.h"
#include "tests/c/worker/fixture.h"

#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

enum {
    QUICK_EPISODES = 4,
    QUICK_FIRST_SEED = 12, // these four have the C++ program and one of Csmith's among them
    PLAYER_LIMIT_MS = 1800000,
    EPISODES_PER_CSMITH = 4
};

static const char *const PLAY_NAMES[PLAY_COUNT] = {"plain", "quick", "moved", "sequence"};

typedef struct {
    glob_t files;
    table_t *compiled; // path to buffer_t
    char *csmith;
    table_t *text_of_state;
    table_t *state_of_text;
    uint64_t steps;
    uint64_t changes;
    uint64_t failed_steps;
    uint64_t unhashable_steps;
    uint64_t cut_short;
    uint64_t faults;
} campaign_t;

static void destroy_buffer(void *buffer) {
    buffer_release(buffer);
    free(buffer);
}

// Csmith leaves a file in its working folder, which main() has made a scratch one.
static buffer_t generate(const campaign_t *campaign, uint64_t seed) {
    argv_t argv = {0};
    argv_add(&argv, "%s", campaign->csmith);
    argv_add(&argv, "--seed");
    argv_add(&argv, "%" PRIu64, seed);
    argv_add(&argv, "--max-funcs");
    argv_add(&argv, "3");
    buffer_t source = fixture_run(&argv, (slice_t){0});
    buffer_t bitcode = fixture_compile("-", buffer_slice(&source), "-I/usr/include/csmith");
    buffer_release(&source);
    return bitcode;
}

static slice_t choose_program(campaign_t *campaign, uint64_t seed, char *name, size_t size) {
    bool generated = campaign->csmith && seed % EPISODES_PER_CSMITH == 0;
    if (generated) {
        text_print(name, size, "csmith %" PRIu64, seed);
    } else {
        // A sequence that is prime, so that a few seeds are spread over the list.
        text_print(name, size, "%s",
                   campaign->files.gl_pathv[seed * 101 % campaign->files.gl_pathc]);
    }
    buffer_t *bitcode = table_get(campaign->compiled, slice_of(name));
    if (!bitcode) {
        bitcode = memory_new(1, sizeof *bitcode);
        *bitcode = generated ? generate(campaign, seed) : fixture_compile(name, (slice_t){0}, NULL);
        table_put(campaign->compiled, slice_of(name), bitcode, bitcode->size);
    }
    return buffer_slice(bitcode);
}

static process_run_t run_player(play_t play, uint64_t seed, slice_t program) {
    argv_t argv = {0};
    argv_add(&argv, "/proc/%d/exe", (int)getpid());
    argv_add(&argv, "--play");
    argv_add(&argv, "%d", (int)play);
    argv_add(&argv, "%" PRIu64, seed);
    process_run_t run = {.input = program, .timeout_ms = PLAYER_LIMIT_MS};
    err_t err;
    CHECK_OK(process_run(&argv, &run, &err), err);
    argv_release(&argv);
    return run;
}

// What is wrong with `record`, given the plain player's; null if nothing.
static const char *fault_of(campaign_t *campaign, const record_t *record, const record_t *plain) {
    if (record->unseen) {
        return plain->failed ? "no failure, unlike the plain player" : NULL;
    }
    if (!digest_equal(&record->state, &plain->state) || record->failed != plain->failed) {
        return "another state than the plain player's";
    }
    if (!digest_equal(&record->features, &plain->features)) {
        return "other features than the plain player's";
    }
    if (!digest_equal(&record->saved, &plain->saved)) {
        return "other bitcode than the plain player's";
    }
    if (!fixture_agrees(campaign->text_of_state, &record->state, &record->printed)) {
        return "one id with two texts";
    }
    if (!fixture_agrees(campaign->state_of_text, &record->printed, &record->state)) {
        return "one text with two ids";
    }
    return record->unsaved ? "a saved state that loads to another id" : NULL;
}

// Returns the episode's first fault, with its step and player, or null.
static const char *judge(campaign_t *campaign, const process_run_t *runs, size_t *step,
                         play_t *play) {
    const record_t *plain = (const record_t *)runs[PLAY_PLAIN].output.data;
    for (*step = 0; *step <= EPISODE_STEPS; ++*step) {
        size_t end = (*step + 1) * sizeof(record_t);
        bool ended = runs[PLAY_PLAIN].output.size < end;
        for (*play = 0; *play < PLAY_COUNT; ++*play) {
            const process_run_t *run = &runs[*play];
            if ((run->output.size < end) != ended && !(ended && *play == PLAY_SEQUENCE)) {
                return "another end than the plain player's";
            }
            const char *fault =
                ended
                    ? NULL
                    : fault_of(campaign, (const record_t *)run->output.data + *step, &plain[*step]);
            if (fault) {
                return fault;
            }
        }
        if (ended) {
            *play = PLAY_PLAIN;
            return *step == 0 ? "no start" : NULL;
        }
        campaign->steps += *step > 0;
        campaign->changes +=
            *step > 0 && !digest_equal(&plain[*step].state, &plain[*step - 1].state);
        campaign->unhashable_steps += *step > 0 && plain[*step].unhashable;
        campaign->failed_steps += plain[*step].failed;
    }
    for (*play = 0; *play < PLAY_COUNT; ++*play) {
        if (runs[*play].wait_status != 0) {
            --*step;
            return "a bad exit status";
        }
    }
    return NULL;
}

static void try_episode(campaign_t *campaign, uint64_t seed) {
    char name[512];
    slice_t program = choose_program(campaign, seed, name, sizeof name);
    process_run_t runs[PLAY_COUNT];
    for (play_t play = 0; play < PLAY_COUNT; play++) {
        runs[play] = run_player(play, seed, program);
    }
    const char *actions[EPISODE_STEPS];
    episode_actions(seed, actions);
    size_t step = 0;
    play_t play = PLAY_PLAIN;
    const char *fault = judge(campaign, runs, &step, &play);
    if (fault || step <= EPISODE_STEPS) {
        char end[64];
        process_describe_end(runs[play].wait_status, end, sizeof end);
        printf("%s: seed %" PRIu64 ", %s, step %zu (%s): the %s player had %s, and %s\n%.2000s",
               fault ? "FAULT" : "cut short", seed, name, step, step ? actions[step - 1] : "load",
               PLAY_NAMES[play], fault ? fault : "the same end as the others", end,
               buffer_slice(&runs[play].errors).data);
        (void)fflush(stdout);
        ++*(fault ? &campaign->faults : &campaign->cut_short);
    }
    for (play = 0; play < PLAY_COUNT; play++) {
        buffer_release(&runs[play].output);
        buffer_release(&runs[play].errors);
    }
}

static void find_programs(campaign_t *campaign, const char *pattern) {
    if (pattern) {
        CHECK(glob(pattern, 0, NULL, &campaign->files) == 0);
        return;
    }
    CHECK(glob(SOURCE_FOLDER "/programs/builtin-v0/*.c*", 0, NULL, &campaign->files) == 0);
    if (glob("/usr/share/doc/zlib1g-dev/examples/{gun,enough}.c", GLOB_APPEND | GLOB_BRACE, NULL,
             &campaign->files) != 0) {
        printf("skipping gun.c and enough.c: zlib's examples are not installed\n");
    }
    if (access("/usr/include/csmith/csmith.h", R_OK) == 0) {
        campaign->csmith = process_find_in_path("csmith");
    }
    if (!campaign->csmith) {
        printf("skipping Csmith programs: Csmith is not installed\n");
    }
}

static bool run_trial(uint64_t episodes, uint64_t first_seed, const char *pattern) {
    campaign_t campaign = {.compiled = table_new(16 * MIB, destroy_buffer),
                           .text_of_state = table_new(TABLE_UNLIMITED, free),
                           .state_of_text = table_new(TABLE_UNLIMITED, free)};
    find_programs(&campaign, pattern);
    for (uint64_t i = 0; i < episodes; i++) {
        try_episode(&campaign, first_seed + i);
    }
    printf("%" PRIu64 " episodes, %" PRIu64 " cut short; %" PRIu64 " steps, %" PRIu64
           " with an effect, %" PRIu64 " failed, %" PRIu64 " unhashable; %zu states; %" PRIu64
           " faults\n",
           episodes, campaign.cut_short, campaign.steps, campaign.changes, campaign.failed_steps,
           campaign.unhashable_steps, table_count(campaign.text_of_state), campaign.faults);
    globfree(&campaign.files);
    free(campaign.csmith);
    table_destroy(&campaign.compiled);
    table_destroy(&campaign.text_of_state);
    table_destroy(&campaign.state_of_text);
    // Players that all die at once agree too, so most of the steps must have been taken.
    return campaign.faults == 0 && campaign.changes > 0 &&
           campaign.steps * 10 >= episodes * EPISODE_STEPS * 8;
}

int main(int argc, char **argv) {
    if (argc == 4 && strcmp(argv[1], "--play") == 0) {
        episode_play((play_t)strtoul(argv[2], NULL, 10), strtoull(argv[3], NULL, 10));
        return EXIT_SUCCESS;
    }
    char scratch[] = "/tmp/optfleet-exactness-XXXXXX";
    CHECK(mkdtemp(scratch) && chdir(scratch) == 0);
    bool exact = false;
    if (argc > 1) {
        exact = run_trial(strtoull(argv[1], NULL, 10), argc > 2 ? strtoull(argv[2], NULL, 10) : 1,
                          argc > 3 ? argv[3] : NULL);
    } else {
        exact = run_trial(QUICK_EPISODES, QUICK_FIRST_SEED, NULL) &&
                run_trial(QUICK_EPISODES, 1, SOURCE_FOLDER "/tests/c/worker/programs/*.c");
    }
    file_remove_folder(scratch);
    return exact ? EXIT_SUCCESS : EXIT_FAILURE;
}
