// Jobs that wait for the cache on disk. The test plays the disk.
#include "broker/core/persist.h"
#include "tests/c/broker/sim.h"

static sim_t *sim_with_disk(void) {
    broker_options_t options = sim_options();
    options.disk_bytes = MIB;
    return sim_open(options, 1);
}

// Answers each lookup with nothing. Returns how many records of that op there were.
static size_t serve_disk(sim_t *sim, record_op_t op) {
    buffer_t records = {0};
    persist_take(sim->broker, &records);
    size_t count = 0;
    cache_record_t record;
    for (slice_t rest = buffer_slice(&records); cache_record_read(&rest, &record);) {
        count += record.op == op;
        if (record.op == RECORD_END) {
            persist_receive(sim->broker, &record);
        }
    }
    buffer_release(&records);
    return count;
}

static void a_silent_disk_delays_work_once_and_is_asked_again_after_it_speaks(void) {
    sim_t *sim = sim_with_disk();
    const ask_t *ask = ask_step(sim->client, "p", "", "a");
    int64_t took_ms = sim_settle(sim);
    CHECK(took_ms >= PERSIST_PATIENCE_MS && took_ms < PERSIST_PATIENCE_MS + 100);
    ask_check(ask, 1);
    ask_step(sim->client, "p", "", "b");
    CHECK(sim_settle(sim) < 100);
    persist_receive(sim->broker, &(cache_record_t){RECORD_STATUS});
    ask_step(sim->client, "p", "", "c");
    sim_advance(sim, 100);
    CHECK_EQUAL(serve_disk(sim, RECORD_END), 1);
    CHECK(sim_settle(sim) < 100);
    sim_destroy(&sim);
}

static void the_answer_for_a_cancelled_job_is_not_taken_for_the_next(void) {
    sim_t *sim = sim_with_disk();
    ask_t *cancelled = ask_load(sim->client, "p");
    const ask_t *next = ask_load(sim->client, "q");
    sim_advance(sim, 5);
    buffer_t records = {0};
    persist_take(sim->broker, &records);
    ask_cancel(cancelled);
    sim_advance(sim, 5);
    const step_t start = {digest_of(slice_of("the state of p")), 7};
    slice_t rest = buffer_slice(&records);
    cache_record_t record;
    CHECK(cache_record_read(&rest, &record));
    record.op = RECORD_FOUND;
    record.value = TABLE_KEY(start);
    do {
        if (record.op != RECORD_FIND) {
            persist_receive(sim->broker, &record);
        }
    } while (cache_record_read(&rest, &record));
    CHECK(sim_settle(sim) < 100);
    ask_check(next, 0);
    CHECK(!digest_equal(&next->result.state, &start.state));
    buffer_release(&records);
    sim_destroy(&sim);
}

static void no_failure_is_saved(void) {
    sim_t *sim = sim_with_disk();
    persist_suspend(sim->broker, "");
    sim_step(sim, "p", "", "a");
    CHECK_EQUAL(serve_disk(sim, RECORD_SAVE), 2); // the step and its observation
    const char *const failing[] = {"a crash", "a invalid", "a hang", "a hog", "a doom"};
    for (size_t i = 0; i < COUNT_OF(failing); i++) {
        const ask_t *ask = ask_step(sim->client, "p", "", failing[i]);
        sim_settle(sim);
        ask_check(ask, 1);
        CHECK_EQUAL(serve_disk(sim, RECORD_SAVE), 0);
    }
    sim_destroy(&sim);
}

TEST_MAIN(TEST(a_silent_disk_delays_work_once_and_is_asked_again_after_it_speaks),
          TEST(the_answer_for_a_cancelled_job_is_not_taken_for_the_next), TEST(no_failure_is_saved))
