#include "tests/c/worker/episode.h"

#include "common/base/random.h"
#include "common/base/table.h"
#include "common/env/catalog.h"
#include "common/os/file.h"
#include "tests/c/worker/fixture.h"
#include "worker/ir/allocator.h"
#include "worker/step/traits.h"
#include "worker/step/workspace.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    STEPS_PER_MOVE = 6,
    LONGEST_SEQUENCE = 30,
    SCRIBBLE = 0x5a,
    STATES_PER_SAVE = 4,
    MOST_INSTRUCTIONS = 40000, // an episode that unrolls and inlines past this ends there
    MOST_CPU_SECONDS = 120,
    MOST_MEMORY_MB = 3072,
};

// Like a search's, which take the shortcuts too.
static const char *const COMPOUNDS[] = {
    "slp-vectorizer,vector-combine,early-cse<memssa>,instcombine<no-verify-fixpoint>",
    "require<globals-aa>,gvn<no-pre>,dse",
};

void episode_actions(uint64_t seed, const char *actions[EPISODE_STEPS]) {
    random_t random = {seed};
    for (size_t i = 0; i < EPISODE_STEPS; i++) {
        actions[i] = CATALOG[random_below(&random, CATALOG_SIZE)].pipeline;
    }
    for (size_t i = 0; i < COUNT_OF(COMPOUNDS); i++) {
        actions[random_below(&random, EPISODE_STEPS)] = COMPOUNDS[i];
    }
    // A baseline leaves little for later passes to do, so most episodes go without.
    if (random_below(&random, 5) == 0) {
        actions[random_below(&random, EPISODE_STEPS)] =
            random_below(&random, 2) ? "clang<O3>" : "clang<Oz>";
    }
}

static bool loads_to_itself(const state_t *state, slice_t saved) {
    state_t *loaded = fixture_load(saved);
    bool same = same_state(state, loaded);
    state_release(&loaded);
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

static status_t write_bitcode(LLVMModuleRef module, void *digest) {
    bitcode_t *bitcode = NULL;
    if (context_is_standard(fixture_engine(), &(context_t){LLVMGetModuleContext(module)})) {
        bitcode = bitcode_of_module(module);
        *(digest_t *)digest = digest_of(bitcode_slice(bitcode));
    }
    free(bitcode);
    return OPTFLEET_OK;
}

static record_t describe(state_t *state, play_t play, size_t step) {
    char *text = fixture_print(state);
    dump(play, step, text);
    record_t record = {.state = state->id,
                       .printed = digest_of(slice_of(text)),
                       .features = digest_of(TABLE_KEY(*fixture_features(state))),
                       .unhashable = state->summary.id_from_bitcode};
    // Without saving it, which would spare the player its replays.
    fixture_visit(state, write_bitcode, &record.saved);
    if (!digest_is_set(&record.saved)) {
        record.saved = digest_of(fixture_bitcode(state));
    }
    if (play == PLAY_PLAIN && (step == 0 || record.state.bytes[0] % STATES_PER_SAVE == 0)) {
        record.unsaved = !loads_to_itself(state, slice_of(text)) ||
                         !loads_to_itself(state, fixture_bitcode(state));
    }
    free(text);
    return record;
}

// Each of these makes the next step begin from something else than the open module.
static void move(state_t **state, random_t *random) {
    uint64_t way = random_below(random, 4);
    if (way == 0) {
        state_t *imported = fixture_import(*state);
        state_release(state);
        *state = imported;
    } else if (way == 1) {
        workspace_clear();
    } else {
        workspace_keep();
        workspace_assign(NULL);
        for (heap_id_t id = HEAP_OBJECTS; id <= HEAP_BUFFERS; id++) {
            const heap_t *heap = allocator_heap(id);
            memset(heap->base, SCRIBBLE, (size_t)heap->index.end * HEAP_PAGE_BYTES);
        }
    }
}

__attribute__((no_sanitize("address"))) static size_t count_pointers(const char *from,
                                                                     size_t bytes) {
    uintptr_t first = (uintptr_t)allocator_heap(HEAP_OBJECTS)->base + HEAP_PAGE_BYTES;
    size_t count = 0;
    for (size_t at = -(uintptr_t)from % sizeof first; at + sizeof first <= bytes;
         at += sizeof first) {
        uintptr_t offset = *(const uintptr_t *)(from + at) - first;
        Dl_info owner = {0};
        // The workspace's own variables point to the start of a heap or of its first page.
        if (offset < HEAP_ISOLATED * HEAP_MOST_BYTES && offset % HEAP_MOST_BYTES > 0 &&
            offset % HEAP_MOST_BYTES < allocator_heap(HEAP_OBJECTS)->mapped_bytes) {
            dladdr(from + at, &owner);
            (void)fprintf(stderr, "%s+%#tx points into the workspace\n", owner.dli_fname,
                          from + at - (const char *)owner.dli_fbase);
            count++;
        }
    }
    return count;
}

// Counts the static and thread-local variables that point into the workspace. Constants that the
// loader relocates are left out: a target's feature bits can look like an address.
static int count_escapes(struct dl_phdr_info *info, size_t size, void *count) {
    (void)size;
    size_t constants_end = 0;
    for (const ElfW(Phdr) *at = info->dlpi_phdr; at < info->dlpi_phdr + info->dlpi_phnum; at++) {
        constants_end = at->p_type == PT_GNU_RELRO ? at->p_vaddr + at->p_memsz : constants_end;
    }
    for (const ElfW(Phdr) *at = info->dlpi_phdr; at < info->dlpi_phdr + info->dlpi_phnum; at++) {
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        const char *loaded = (const char *)(info->dlpi_addr + at->p_vaddr);
        if (at->p_type == PT_LOAD && at->p_flags & PF_W && !strstr(info->dlpi_name, "asan")) {
            size_t skip = constants_end > at->p_vaddr ? constants_end - at->p_vaddr : 0;
            *(size_t *)count +=
                skip < at->p_memsz ? count_pointers(loaded + skip, at->p_memsz - skip) : 0;
        } else if (at->p_type == PT_TLS && info->dlpi_tls_data) {
            *(size_t *)count += count_pointers(info->dlpi_tls_data, at->p_memsz);
        }
    }
    return 0;
}

// The plain player has another layout for each step, unless the pass is known to depend on that.
static bool take_step(state_t **state, play_t play, const char *action, uint64_t layout) {
    err_t err;
    traits_t traits = traits_of(slice_of(action));
    status_t status = play == PLAY_PLAIN && traits.standard && !traits.by_address
                          ? step_plainly(fixture_engine(), state, action, layout, &err)
                          : step_take(fixture_engine(), state, action, &err);
    CHECK(status != OPTFLEET_BAD_ACTION);
    return status == OPTFLEET_OK;
}

// Returns how many steps it took, and has reported all but the last.
static size_t try_sequence(state_t **state, const char **actions, size_t left, random_t *random) {
    size_t count = 2 + random_below(random, LONGEST_SEQUENCE);
    sequence_t sequence = {actions, count < left ? count : left};
    if (!step_sequence(fixture_engine(), state, &sequence)) {
        return 0;
    }
    for (size_t i = 1; i < sequence.taken; i++) {
        CHECK(file_write_all(STDOUT_FILENO, TABLE_KEY((record_t){.unseen = true})));
    }
    return sequence.taken;
}

static state_t *start(void) {
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    setrlimit(RLIMIT_CPU, &(struct rlimit){MOST_CPU_SECONDS, MOST_CPU_SECONDS});
#ifndef __SANITIZE_ADDRESS__
    setrlimit(RLIMIT_AS, &(struct rlimit){MOST_MEMORY_MB * MIB, MOST_MEMORY_MB * MIB});
#endif
    buffer_t program = {0};
    err_t err;
    CHECK_OK(file_read("/dev/stdin", 64 * MIB, &program, &err), err);
    state_t *state = fixture_load(buffer_slice(&program));
    buffer_release(&program);
    return state;
}

void episode_play(play_t play, uint64_t seed) {
    const char *actions[EPISODE_STEPS];
    episode_actions(seed, actions);
    random_t moves = {~seed};
    state_t *state = start();
    record_t record = describe(state, play, 0);
    CHECK(file_write_all(STDOUT_FILENO, TABLE_KEY(record)));
    for (size_t i = 0; i < EPISODE_STEPS && (state->summary.instructions <= MOST_INSTRUCTIONS);
         i++) {
        if (play == PLAY_MOVED && random_below(&moves, STEPS_PER_MOVE) == 0) {
            move(&state, &moves);
        }
        size_t skipped = play == PLAY_SEQUENCE
                             ? try_sequence(&state, actions + i, EPISODE_STEPS - i, &moves)
                             : 0;
        bool passed =
            skipped || take_step(&state, play, actions[i], (seed * EPISODE_STEPS) + i + 1);
        i += skipped ? skipped - 1 : 0;
        if (!digest_equal(&record.state, &state->id)) {
            record = describe(state, play, i + 1);
        }
        record.failed = !passed;
        CHECK(file_write_all(STDOUT_FILENO, TABLE_KEY(record)));
    }
    size_t escapes = 0;
    dl_iterate_phdr(count_escapes, &escapes);
    CHECK_EQUAL(escapes, 0);
    state_release(&state);
}
