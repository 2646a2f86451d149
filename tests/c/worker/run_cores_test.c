// Locks belong to an open file, so each cores_t here stands for a job process of its own.
#include "tests/c/check.h"
#include "worker/run/cores.h"

#include <sched.h>
#include <unistd.h>

static char path[64];

// Every job gets the same single core.
static cores_t *open_job(void) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
    text_print(path, sizeof path, "/tmp/optfleet-cores-test-%d", (int)getpid());
    return cores_open(path);
}

static bool note_wait(void *waited) {
    return *(bool *)waited = true;
}

static bool has_to_wait(cores_t *cores, int64_t now_ms) {
    bool waited = false;
    cores_share(cores, now_ms, (interrupt_t){note_wait, &waited});
    return waited;
}

static bool can_time(cores_t *cores) {
    return cores_reserve(cores, 0, 0, (interrupt_t){0});
}

static void timing_and_computing_exclude_each_other(void) {
    cores_t *timer = open_job();
    cores_t *first = open_job();
    cores_t *second = open_job();
    CHECK(!has_to_wait(first, 10) && !has_to_wait(second, 10));
    CHECK(!can_time(timer));
    cores_release(first, 20);
    CHECK(!can_time(timer));
    cores_release(second, 20);
    CHECK(can_time(timer));

    CHECK(has_to_wait(first, 30) && !can_time(second));
    cores_release(timer, 40);
    CHECK(!has_to_wait(first, 50) && !has_to_wait(second, 50));
    CHECK(!can_time(timer));
    cores_close(&first);
    cores_close(&second);
    CHECK(can_time(timer));
    cores_close(&timer);
    unlink(path);
}

static void without_the_file_no_run_claims_its_own_core(void) {
    cores_t *cores = cores_open("/dev/null/cores");
    CHECK(!has_to_wait(cores, 10) && !can_time(cores));
    cores_close(&cores);
}

TEST_MAIN(TEST(timing_and_computing_exclude_each_other),
          TEST(without_the_file_no_run_claims_its_own_core))
