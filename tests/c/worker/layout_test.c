// Looks for passes whose result depends on addresses: each standard action runs on the same states
// in several shuffled heaps. One that varies must be among those that workers run in a fixed heap.
//
//     worker_layout_test [STATES [FIRST_SEED [PATTERN]]]
//
// PATTERN is an absolute glob of C, C++ and IR files that replace the usual programs.
#include "common/base/random.h"
#include "common/env/catalog.h"
#include "common/os/file.h"
#include "tests/c/worker/fixture.h"
#include "worker/step/isolated.h"
#include "worker/step/traits.h"

#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LAYOUTS = 6, LAYOUTS_IF_IDLE = 2, MOST_RANDOM_STEPS = 24, MOST_SECONDS = 600 };

#define LOOPS_FILE SOURCE_FOLDER "/tests/c/worker/programs/loops.c"
#define USUAL_PROGRAMS "{" LOOPS_FILE "," SOURCE_FOLDER "/programs/builtin-v0/*.c*}"

// Most loop passes act only on loops that others have put into shape.
static const char *const SHAPING[] = {
    "sroa", "simplifycfg", "loop-rotate", "instcombine<no-verify-fixpoint>", "indvars", "inline",
};

// Shared with the process that tries a state, since a pass may crash.
typedef struct {
    uint64_t effects[CATALOG_SIZE];
    uint64_t variations[CATALOG_SIZE];
} tally_t;

static state_t *make_state(const char *path, uint64_t seed) {
    buffer_t file = {0};
    err_t err;
    if (text_ends_with(path, ".bc") || text_ends_with(path, ".ll")) {
        CHECK_OK(file_read(path, 64 * MIB, &file, &err), err);
    } else {
        file = fixture_compile(path, (slice_t){0}, NULL);
    }
    state_t *state = fixture_load(buffer_slice(&file));
    buffer_release(&file);
    random_t random = {seed};
    for (size_t i = 0; i < seed % COUNT_OF(SHAPING) + 1; i++) {
        fixture_step(&state, SHAPING[i]);
    }
    for (size_t i = seed < COUNT_OF(SHAPING) ? 0 : random_below(&random, MOST_RANDOM_STEPS); i > 0;
         i--) {
        fixture_step(&state, CATALOG[random_below(&random, CATALOG_SIZE)].pipeline);
    }
    return state;
}

// All zeroes if the pass fails.
static digest_t result_of(slice_t bitcode, const char *pipeline, uint64_t layout) {
    bitcode_t *result = NULL;
    err_t err;
    digest_t digest = {{0}};
    if (isolated_run(fixture_engine(), bitcode, pipeline, layout, &result, &err) == OPTFLEET_OK) {
        digest = digest_of(bitcode_slice(result));
    }
    free(result);
    return digest;
}

static void try_state(const char *path, uint64_t seed, tally_t *tally) {
    state_t *state = make_state(path, seed);
    slice_t bitcode = fixture_bitcode(state);
    digest_t start = digest_of(bitcode);
    for (size_t i = 0; i < CATALOG_SIZE; i++) {
        digest_t usual = result_of(bitcode, CATALOG[i].pipeline, USUAL_LAYOUT);
        bool idle = digest_equal(&usual, &start);
        bool varies = false;
        for (uint64_t k = 1; k < (idle ? LAYOUTS_IF_IDLE : LAYOUTS) && !varies; k++) {
            digest_t shuffled = result_of(bitcode, CATALOG[i].pipeline, (seed * LAYOUTS) + k);
            varies = !digest_equal(&usual, &shuffled);
        }
        if (varies) {
            printf("%s varies on %s, seed %" PRIu64 "\n", CATALOG[i].flag, path, seed);
        }
        tally->effects[i] += !idle;
        tally->variations[i] += varies;
    }
    (void)fflush(stdout);
}

static bool try_in_child(const char *path, uint64_t seed, tally_t *tally) {
    (void)fflush(stdout);
    pid_t child = fork();
    if (child == 0) {
        alarm(MOST_SECONDS);
        try_state(path, seed, tally);
        _exit(EXIT_SUCCESS);
    }
    int wait_status = 0;
    CHECK(child > 0 && waitpid(child, &wait_status, 0) == child);
    if (wait_status != 0) {
        printf("cut short: %s, seed %" PRIu64 "\n", path, seed);
    }
    return wait_status == 0;
}

// Returns how many actions vary. Fails if one of them is not known to.
static size_t run_trial(uint64_t states, uint64_t first_seed, const char *pattern) {
    glob_t files;
    CHECK(glob(pattern, GLOB_BRACE, NULL, &files) == 0);
    tally_t *tally =
        mmap(NULL, sizeof *tally, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(tally != MAP_FAILED);
    uint64_t finished = 0;
    for (uint64_t seed = first_seed; seed < first_seed + states; seed++) {
        // A sequence that is prime, so that programs and shapes meet in every way.
        finished += try_in_child(files.gl_pathv[seed * 101 / 7 % files.gl_pathc], seed, tally);
    }
    size_t active = 0;
    size_t varying = 0;
    size_t unknown = 0;
    for (size_t i = 0; i < CATALOG_SIZE; i++) {
        active += tally->effects[i] > 0;
        varying += tally->variations[i] > 0;
        if (tally->variations[i] && !traits_of(slice_of(CATALOG[i].pipeline)).by_address) {
            printf("FAULT: add %s to BY_ADDRESS in worker/step/traits.c\n", CATALOG[i].pipeline);
            unknown++;
        }
    }
    printf("%" PRIu64 " of %" PRIu64 " states tried; %zu actions had an effect, and %zu varied\n",
           finished, states, active, varying);
    globfree(&files);
    CHECK(unknown == 0 && active > 0 && finished * 10 >= states * 8);
    return varying;
}

int main(int argc, char **argv) {
    if (argc > 1) {
        run_trial(strtoull(argv[1], NULL, 10), argc > 2 ? strtoull(argv[2], NULL, 10) : 0,
                  argc > 3 ? argv[3] : USUAL_PROGRAMS);
        return EXIT_SUCCESS;
    }
    size_t varying = run_trial(2, 2, LOOPS_FILE);
#if LLVM_VERSION_MAJOR == 22 && defined(__x86_64__)
    CHECK(varying > 0); // this release's loop-vectorize does, so the search must see it
#else
    (void)varying;
#endif
    return EXIT_SUCCESS;
}
