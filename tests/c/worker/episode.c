#include "tests/c/worker/episode.h"

#include "common/base/random.h"
#include "common/base/table.h"
#include "common/env/catalog.h"
#include "common/os/file.h"
#include "tests/c/worker/fixture.h"
#include "worker/llvm/traits.h"

#include <sys/resource.h>
#include <unistd.h>

enum {
    STEPS_PER_MOVE = 12,
    STATES_PER_SAVE = 4,
    MOST_INSTRUCTIONS = 40000, // an episode that unrolls and inlines past this ends there
    MOST_CPU_SECONDS = 120,
    MOST_MEMORY_MB = 3072,
};

void episode_actions(uint64_t seed, const char *actions[EPISODE_STEPS]) {
    random_t random = {seed};
    for (size_t i = 0; i < EPISODE_STEPS; i++) {
        actions[i] = CATALOG[random_below(&random, CATALOG_SIZE)].pipeline;
    }
    // A baseline leaves little for later passes to do, so most episodes go without.
    if (random_below(&random, 5) == 0) {
        actions[random_below(&random, EPISODE_STEPS)] =
            random_below(&random, 2) ? "clang<O3>" : "clang<Oz>";
    }
}

static bool loads_to_itself(const live_t *live, slice_t saved) {
    live_t *loaded = fixture_load(saved);
    bool same = same_state(live, loaded);
    live_destroy(&loaded);
    return same;
}

static void dump(play_t play, size_t step, const char *text) {
    const char *folder = getenv("EXACTNESS_DUMP");
    if (folder) {
        char *path = text_format("%s/%03zu.%d.ll", folder, step, (int)play);
        err_t err;
        CHECK_OK(file_write(path, slice_of(text), &err), err);
        free(path);
    }
}

static record_t describe(live_t *live, play_t play, size_t step) {
    char *text = fixture_print(live);
    dump(play, step, text);
    record_t record = {.state = live_snapshot(live)->id,
                       .printed = digest_of(slice_of(text)),
                       .features = digest_of(TABLE_KEY(*live_features(live)))};
    // Without saving it, which would spare the player its replays.
    bitcode_t *bitcode = live_export(live, fixture_engine());
    record.saved = digest_of(bitcode ? bitcode_slice(bitcode) : fixture_bitcode(live));
    record.exotic = live_snapshot(live)->nature.exotic;
    free(bitcode);
    if (play == PLAY_PLAIN && (step == 0 || record.state.bytes[0] % STATES_PER_SAVE == 0)) {
        record.unsaved =
            !loads_to_itself(live, slice_of(text)) || !loads_to_itself(live, fixture_bitcode(live));
    }
    free(text);
    return record;
}

static void reopen(live_t **live, snapshot_t *snapshot) {
    live_t *fresh = NULL;
    err_t err;
    CHECK_OK(live_open(fixture_engine(), snapshot, &fresh, &err), err);
    live_destroy(live);
    *live = fresh;
}

static void import(live_t **live) {
    live_t *fresh = NULL;
    err_t err;
    slice_t bitcode = fixture_bitcode(*live);
    CHECK_OK(live_import(bitcode, &live_snapshot(*live)->id, &fresh, &err), err);
    live_destroy(live);
    *live = fresh;
}

// The plain player has another layout for each step, unless the pass is known to depend on that.
static bool take_step(live_t **live, play_t play, const char *action, uint64_t layout) {
    snapshot_t *before = snapshot_retain(live_snapshot(*live));
    err_t err;
    traits_t traits = traits_of(slice_of(action));
    layout = traits.standard && !traits.by_address ? layout : HEAP_USUAL_LAYOUT;
    status_t status = play == PLAY_PLAIN
                          ? live_step_plainly(*live, fixture_engine(), action, layout, &err)
                          : live_step(*live, fixture_engine(), action, &err);
    CHECK(status != OPTFLEET_BAD_ACTION);
    if (status != OPTFLEET_OK) {
        reopen(live, before);
    }
    snapshot_release(&before);
    return status == OPTFLEET_OK;
}

static live_t *start(void) {
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    setrlimit(RLIMIT_CPU, &(struct rlimit){MOST_CPU_SECONDS, MOST_CPU_SECONDS});
#ifndef __SANITIZE_ADDRESS__
    setrlimit(RLIMIT_AS, &(struct rlimit){MOST_MEMORY_MB * MIB, MOST_MEMORY_MB * MIB});
#endif
    buffer_t program = {0};
    err_t err;
    CHECK_OK(file_read("/dev/stdin", 64 * MIB, &program, &err), err);
    live_t *live = fixture_load(buffer_slice(&program));
    buffer_release(&program);
    return live;
}

void episode_play(play_t play, uint64_t seed) {
    const char *actions[EPISODE_STEPS];
    episode_actions(seed, actions);
    random_t moves = {~seed};
    live_t *live = start();
    record_t record = describe(live, play, 0);
    CHECK(file_write_all(STDOUT_FILENO, TABLE_KEY(record)));
    bool changed = true;
    for (size_t i = 0; i < EPISODE_STEPS && live_instructions(live) <= MOST_INSTRUCTIONS; i++) {
        bool moves_now = play == PLAY_MOVED && random_below(&moves, STEPS_PER_MOVE) == 0;
        if (moves_now && random_below(&moves, 2) == 0) {
            import(&live);
        } else if (moves_now || (play == PLAY_PLAIN && changed)) {
            reopen(&live, live_snapshot(live));
        }
        bool passed = take_step(&live, play, actions[i], (seed * EPISODE_STEPS) + i + 1);
        changed = !digest_equal(&record.state, &live_snapshot(live)->id);
        if (changed) {
            record = describe(live, play, i + 1);
        }
        record.failed = !passed;
        CHECK(file_write_all(STDOUT_FILENO, TABLE_KEY(record)));
    }
    live_destroy(&live);
}
