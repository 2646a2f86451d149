// logger-bench: how fast a real logger process commits, and how much room a row takes.
#include "common/base/random.h"
#include "common/base/table.h"
#include "common/env/catalog.h"
#include "common/env/space.h"
#include "common/os/clock.h"
#include "common/os/flags.h"
#include "tests/c/logger/fixture.h"
#include "tests/c/logger/stand.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>

enum {
    ENVIRONMENTS = 64,
    EPISODE_STEPS = 45,
    MESSAGE_ROWS = ENVIRONMENTS, // one step of each, so every row comes with its episode
    WINDOW_ROWS = 65536,         // unacknowledged
    PARTS = 5,
    NEW_STATE_PERCENT = 40, // as for random actions
};

static digest_t random_digest(random_t *random) {
    uint64_t words[] = {random_next(random), random_next(random), random_next(random)};
    digest_t digest;
    memcpy(digest.bytes, words, DIGEST_BYTES);
    return digest;
}

// Every reward is a fraction, which takes the most room.
static void send_step(stand_t *stand, random_t *random, uint64_t first) {
    static digest_t states[ENVIRONMENTS];
    static const char VECTOR[1 + 2 * AUTOPHASE_SIZE] = {2};
    episode_t episodes[MESSAGE_ROWS];
    row_t rows[MESSAGE_ROWS];
    uint64_t turn = first / MESSAGE_ROWS;
    for (size_t i = 0; i < MESSAGE_ROWS; i++) {
        size_t action = random_below(random, CATALOG_SIZE);
        digest_t start = {{(uint8_t)(1 + i % 8)}};
        digest_t state = turn % EPISODE_STEPS ? states[i] : start;
        bool changes = random_below(random, 100) < NEW_STATE_PERCENT;
        states[i] = changes ? random_digest(random) : state;
        episodes[i] = (episode_t){.number = 1 + turn / EPISODE_STEPS * ENVIRONMENTS + i,
                                  .benchmark = slice_of("builtin-v0/interpreter"),
                                  .start = start,
                                  .vector_space = slice_of("Autophase"),
                                  .instructions = 3000,
                                  .reward_space = slice_of("IrInstructionCountOz")};
        rows[i] = (row_t){.episode = episodes[i].number,
                          .step = turn % EPISODE_STEPS,
                          .state = state,
                          .vector = TABLE_KEY(VECTOR),
                          .next_vector = changes ? TABLE_KEY(VECTOR) : (slice_t){0},
                          .action = slice_of(CATALOG[action].flag),
                          .pipeline = slice_of(CATALOG[action].pipeline),
                          .action_number = action + 1,
                          .next_state = states[i],
                          .instructions = 1000 + random_below(random, 2000),
                          .reward = random_unit(random)};
    }
    stand_send(stand, &(message_t){.type = MESSAGE_LOG,
                                   .name = slice_of("0123456789abcdef0123456789abcdef"),
                                   .first = first,
                                   .episodes = {episodes, MESSAGE_ROWS},
                                   .rows = {rows, MESSAGE_ROWS}});
}

// Sends rows [from, to) and waits until all are acknowledged.
static void measure(stand_t *stand, uint64_t from, uint64_t to) {
    random_t random = {from};
    clockid_t cpu = 0;
    CHECK(clock_getcpuclockid(stand->pid, &cpu) == 0);
    int64_t wall_ns = clock_read_ns(CLOCK_MONOTONIC);
    int64_t cpu_ns = clock_read_ns(cpu);
    for (uint64_t sent = from, safe = from; safe < to; safe = stand_expect_next(stand)) {
        for (; sent < to && sent - safe < WINDOW_ROWS; sent += MESSAGE_ROWS) {
            send_step(stand, &random, sent);
        }
    }
    double scaled = (double)(to - from) * 1e9;
    printf("%12" PRIu64 " %12.0f %16.0f\n", to,
           scaled / (double)(clock_read_ns(CLOCK_MONOTONIC) - wall_ns),
           scaled / (double)(clock_read_ns(cpu) - cpu_ns));
}

int main(int argc, char **argv) {
    uint64_t rows = 2000000;
    const flag_t flags[] = {
        {"rows", 0, FLAG_NUMBER, &rows, "N", "rows to write (default: 2000000)", .least = 1000,
         .most = 1000000000},
        {0},
    };
    const usage_t usage = {
        .command = "logger-bench",
        .about = "Feeds made-up rows to a logger over ipc, into a file under /tmp that it removes.",
        .examples = "  logger-bench --rows 20000000\n",
        .groups = {flags},
    };
    int exit_status = EXIT_SUCCESS;
    if (!flags_parse(&usage, argc, argv, NULL, &exit_status)) {
        return exit_status;
    }
    fixture_t *fixture = fixture_new();
    stand_t stand;
    stand_start(&stand, fixture->folder, fixture->path, NULL);
    stand_welcome(&stand);
    uint64_t part = rows / PARTS / MESSAGE_ROWS * MESSAGE_ROWS;
    printf("%12s %12s %16s\n", "rows stored", "rows/s", "rows/CPU second");
    for (uint64_t i = 0; i < PARTS; i++) {
        measure(&stand, i * part, (i + 1) * part);
    }
    struct stat info;
    CHECK(stand_finish(&stand, SIGTERM) == 0 && stat(fixture->path, &info) == 0);
    const char *stored = fixture_query(fixture, "SELECT count(*) FROM Steps");
    CHECK_EQUAL(strtoull(stored, NULL, 10), part * PARTS);
    printf("%.1f bytes a row\n", (double)info.st_size / (double)(part * PARTS));
    fixture_destroy(&fixture);
    return EXIT_SUCCESS;
}
