// Changes one word of printed IR at a time. Whatever still loads must have a new id if and only if
// it prints anew. docs/exactness.md gives the method.
//
//     worker_mutation_test [MUTANTS_OF_EACH_PROGRAM [SEED]]
#include "common/base/random.h"
#include "common/base/table.h"
#include "common/os/file.h"
#include "tests/c/worker/fixture.h"
#include "worker/identity/tape.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { QUICK_MUTANTS = 250, NEARBY_WORDS = 40 };

static const struct {
    const char *path;
    const char *pipeline;
} PROGRAMS[] = {
    {SOURCE_FOLDER "/tests/c/worker/programs/everything.ll", "no-op-module"},
    {SOURCE_FOLDER "/tests/c/worker/programs/everything.ll", "strip"},
    {SOURCE_FOLDER "/tests/c/worker/programs/rare.c", "default<O2>"},
    {SOURCE_FOLDER "/programs/builtin-v0/ledger.cpp", "default<Oz>"},
};

typedef struct {
    slice_t *at;
    size_t count;
    size_t capacity;
} words_t;

// What a child process found.
typedef struct {
    digest_t state;
    digest_t printed;
    bool unhashable;
} found_t;

typedef struct {
    random_t random;
    table_t *text_of_state;
    table_t *state_of_text;
    uint64_t loaded;
    uint64_t unhashable;
} campaign_t;

static bool is_in_word(char letter) {
    return isalnum((unsigned char)letter) || (letter && strchr("_.%@!#$-", letter));
}

static words_t split(const char *text) {
    words_t words = {0};
    for (const char *at = text; *at;) {
        size_t size = *at == ';' ? strcspn(at, "\n") : 0;
        while (*at != ';' && is_in_word(at[size])) {
            size++;
        }
        if (size > 0 && *at != ';') {
            words.at = memory_grow(words.at, &words.capacity, words.count + 1, sizeof(slice_t));
            words.at[words.count++] = (slice_t){at, size};
        }
        at += size ? size : 1;
    }
    CHECK(words.at);
    return words;
}

static char sort_of(slice_t word) {
    unsigned char first = (unsigned char)word.data[0];
    return (char)(isalpha(first) ? 'a' : isdigit(first) || first == '-' ? '0' : first);
}

// Half the time one that is near, and so more likely to fit.
static slice_t word_like(random_t *random, const words_t *words, size_t index) {
    for (;;) {
        size_t span = random_below(random, 2) ? NEARBY_WORDS : words->count;
        slice_t word =
            words
                ->at[(index + words->count + random_below(random, span) - span / 2) % words->count];
        if (sort_of(word) == sort_of(words->at[index])) {
            return word;
        }
    }
}

// Drops a word, puts another in its place, or puts one before it.
static char *mutate(random_t *random, const char *text, const words_t *words) {
    size_t index = random_below(random, words->count);
    slice_t old = words->at[index];
    size_t way = sort_of(old) == 'a' ? random_below(random, 3) : 1;
    slice_t put = way == 0 ? slice_of("") : word_like(random, words, index);
    return text_format("%.*s%.*s%s%s", (int)(old.data - text), text, SLICE_ARGS(put),
                       way == 2 ? " " : "", old.data + (way == 2 ? 0 : old.size));
}

static _Noreturn void report(const char *text, int descriptor) {
    blob_t source = fixture_source("mutant", slice_of(text));
    state_t *state = NULL;
    const char *notice = NULL;
    err_t err;
    close(STDERR_FILENO);
    if (load_program(fixture_engine(), &source, 1, &state, &notice, &err) == OPTFLEET_OK) {
        found_t found = {state->id, digest_of(slice_of(fixture_print(state))),
                         state->summary.id_from_bitcode};
        file_write_all(descriptor, TABLE_KEY(found));
    }
    _exit(0);
}

// In a child, since LLVM's parser does not survive all nonsense.
static bool load(const char *text, found_t *found) {
    int ends[2];
    CHECK(pipe(ends) == 0);
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        report(text, ends[1]);
    }
    close(ends[1]);
    bool loaded = read(ends[0], found, sizeof *found) == sizeof *found;
    close(ends[0]);
    CHECK(waitpid(child, NULL, 0) == child);
    return loaded;
}

static void try_text(campaign_t *campaign, const char *text) {
    found_t found;
    if (!load(text, &found)) {
        return;
    }
    campaign->loaded++;
    campaign->unhashable += found.unhashable;
    if (!fixture_agrees(campaign->text_of_state, &found.state, &found.printed)) {
        check_fail(__FILE__, __LINE__, "this has the id of another text:\n%s", text);
    }
    if (!fixture_agrees(campaign->state_of_text, &found.printed, &found.state)) {
        check_fail(__FILE__, __LINE__, "this prints as a state with another id does:\n%s", text);
    }
}

static char *original(const char *path, const char *pipeline) {
    buffer_t file = {0};
    err_t err;
    if (text_ends_with(path, ".ll")) {
        CHECK_OK(file_read(path, MIB, &file, &err), err);
    } else {
        file = fixture_compile(path, (slice_t){0}, NULL);
    }
    state_t *state = fixture_load(buffer_slice(&file));
    fixture_step(&state, pipeline);
    // Mutants of an unhashable module would test only the bitcode writer.
    CHECK(!state->summary.id_from_bitcode || !TAPE_KNOWS_THIS_LLVM);
    char *text = fixture_print(state);
    state_release(&state);
    buffer_release(&file);
    return text;
}

int main(int argc, char **argv) {
    uint64_t mutants = argc > 1 ? strtoull(argv[1], NULL, 10) : QUICK_MUTANTS;
    campaign_t campaign = {{argc > 2 ? strtoull(argv[2], NULL, 10) : 1},
                           table_new(TABLE_UNLIMITED, free),
                           table_new(TABLE_UNLIMITED, free)};
    for (size_t i = 0; i < COUNT_OF(PROGRAMS); i++) {
        char *text = original(PROGRAMS[i].path, PROGRAMS[i].pipeline);
        words_t words = split(text);
        try_text(&campaign, text);
        for (uint64_t j = 0; j < mutants; j++) {
            char *mutant = mutate(&campaign.random, text, &words);
            try_text(&campaign, mutant);
            free(mutant);
        }
        free(words.at);
        free(text);
    }
    size_t states = table_count(campaign.text_of_state);
    printf("%" PRIu64 " mutants, %" PRIu64 " loaded, %" PRIu64 " exotic; %zu states\n",
           mutants * COUNT_OF(PROGRAMS), campaign.loaded, campaign.unhashable, states);
    table_destroy(&campaign.text_of_state);
    table_destroy(&campaign.state_of_text);
    return states * 5 >= mutants ? EXIT_SUCCESS : EXIT_FAILURE;
}
