// The folder of the cache on disk, with real files and real writers that are killed.
#include "broker/disk/cache_files.h"
#include "common/base/table.h"
#include "common/os/file.h"
#include "tests/c/check.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

enum { BATCH = 50 };

// Values differ in their size too, and some take several pages.
static slice_t value_of(uint64_t number) {
    static char bytes[10000];
    memset(bytes, (int)(number % 251), sizeof bytes);
    memcpy(bytes, &number, sizeof number);
    return (slice_t){bytes, number % 16 == 0 ? sizeof bytes : 8 + number % 500};
}

static void put_batch(cache_files_t *files, uint64_t first) {
    buffer_t records = {0};
    for (uint64_t number = first; number < first + BATCH; number++) {
        cache_record_t record = {.state = digest_of(TABLE_KEY(number)), .value = value_of(number)};
        cache_record_write(&records, record, (slice_t){0});
    }
    cache_files_put(files, buffer_slice(&records));
    buffer_release(&records);
}

// How many of a batch are there. Each must be right.
static size_t count_batch(cache_files_t *files, uint64_t first) {
    size_t count = 0;
    for (uint64_t number = first; number < first + BATCH; number++) {
        buffer_t value = {0};
        digest_t key = digest_of(TABLE_KEY(number));
        if (cache_files_get(files, &key, &value, &(bool){false})) {
            CHECK(slice_equal(buffer_slice(&value), value_of(number)));
            count++;
        }
        buffer_release(&value);
    }
    cache_files_unlock(files);
    return count;
}

static disk_status_t healthy_status(cache_files_t *files) {
    const char *problem = NULL;
    disk_status_t status = cache_files_status(files, &problem);
    CHECK_CONTAINS("", problem);
    CHECK_EQUAL(status.damaged + status.dropped, 0);
    return status;
}

static void the_oldest_results_make_room_under_the_limit_even_if_it_is_lowered(void) {
    char folder[] = "/tmp/optfleet-test-XXXXXX";
    CHECK(mkdtemp(folder));
    uint64_t next = 0;
    for (size_t limit = 8 * MIB; limit >= MIB; limit /= 8) {
        cache_files_t *files = cache_files_open(folder, limit, false);
        uint64_t first = next;
        for (; next < first + limit / 500; next += BATCH) {
            put_batch(files, next);
            CHECK(healthy_status(files).bytes <= limit);
            CHECK_EQUAL(count_batch(files, next), BATCH);
        }
        CHECK(healthy_status(files).bytes > limit / 2);
        CHECK_EQUAL(count_batch(files, first), 0);
        cache_files_close(&files);
    }
    file_remove_folder(folder);
}

// Sends the first number of each batch that it has stored to `acknowledgements`.
static pid_t start_writer(const char *folder, uint64_t first, int acknowledgements) {
    pid_t pid = fork();
    CHECK(pid >= 0);
    if (pid > 0) {
        return pid;
    }
    cache_files_t *files = cache_files_open(folder, 64 * MIB, false);
    for (uint64_t next = first; next < first + 20 * BATCH; next += BATCH) {
        put_batch(files, next);
        CHECK(file_write_all(acknowledgements, TABLE_KEY(next)));
    }
    pause();
    _exit(0);
}

static void writers_that_share_a_folder_and_are_killed_lose_nothing_committed(void) {
    char folder[] = "/tmp/optfleet-test-XXXXXX";
    CHECK(mkdtemp(folder));
    for (uint64_t round = 0; round < 40; round++) {
        int ends[2];
        CHECK(pipe(ends) == 0);
        pid_t writers[] = {start_writer(folder, round << 32, ends[1]),
                           start_writer(folder, (round << 32) + (1 << 16), ends[1])};
        close(ends[1]);
        uint64_t stored[40];
        size_t count = 0;
        while (count <= round % 8) {
            CHECK_EQUAL(read(ends[0], &stored[count++], sizeof *stored), sizeof *stored);
        }
        for (size_t i = 0; i < COUNT_OF(writers); i++) {
            CHECK(kill(writers[i], SIGKILL) == 0 && waitpid(writers[i], NULL, 0) == writers[i]);
        }
        close(ends[0]);
        cache_files_t *files = cache_files_open(folder, 64 * MIB, false);
        for (size_t i = 0; i < count; i++) {
            CHECK_EQUAL(count_batch(files, stored[i]), BATCH);
            count_batch(files, stored[i] + BATCH); // which may have been under way
        }
        healthy_status(files);
        cache_files_close(&files);
    }
    file_remove_folder(folder);
}

TEST_MAIN(TEST(the_oldest_results_make_room_under_the_limit_even_if_it_is_lowered),
          TEST(writers_that_share_a_folder_and_are_killed_lose_nothing_committed))
