#include "tests/c/check.h"
#include "worker/watch.h"

#include <signal.h>
#include <sys/wait.h>

enum { TICK_MS = 20, LIMIT_MS = 30000, LIMIT_MB = 100, ITEM = 7, NEVER = -1 };

static void begin_pass(slot_t *slot, watch_t *watch) {
    slot->stage++;
    slot->limit_ms = LIMIT_MS;
    slot->limit_mb = LIMIT_MB;
    slot->item_id = ITEM;
    slot->phase = PHASE_PASS;
    slot->index = 3;
    CHECK(!watch_tick(watch, slot, TICK_MS, 0));
}

// Returns after how long the job was condemned.
static int64_t let_pass(watch_t *watch, const slot_t *slot, int64_t ms) {
    for (int64_t passed_ms = TICK_MS; passed_ms <= ms; passed_ms += TICK_MS) {
        if (watch_tick(watch, slot, TICK_MS, 0)) {
            return passed_ms;
        }
    }
    return NEVER;
}

static void a_hung_pass_is_must_die_once_at_its_limit(void) {
    slot_t slot = {0};
    watch_t watch = {0};
    begin_pass(&slot, &watch);
    CHECK_EQUAL(let_pass(&watch, &slot, 2 * LIMIT_MS), LIMIT_MS);
    CHECK_EQUAL(let_pass(&watch, &slot, 2 * LIMIT_MS), NEVER);
    char message[SLOT_MESSAGE_SIZE];
    death_t death = watch_explain_death(&watch, &slot, SIGKILL, message);
    CHECK(death.cause == CAUSE_TIME && death.id == ITEM && death.index == 3);
    CHECK_EQUAL(death.limit, LIMIT_MS);
    CHECK_CONTAINS(message, "30 s");
}

static void each_stage_has_the_whole_limit(void) {
    slot_t slot = {0};
    watch_t watch = {0};
    for (int i = 0; i < 3; i++) {
        begin_pass(&slot, &watch);
        CHECK_EQUAL(let_pass(&watch, &slot, LIMIT_MS - TICK_MS), NEVER);
    }
}

static void an_idle_job_has_no_limits(void) {
    slot_t slot = {.limit_mb = LIMIT_MB};
    watch_t watch = {0};
    CHECK_EQUAL(let_pass(&watch, &slot, 2 * LIMIT_MS), NEVER);
    CHECK(!watch_tick(&watch, &slot, TICK_MS, MIB * 2 * LIMIT_MB));
}

static void a_suspended_host_does_not_use_up_the_limit(void) {
    slot_t slot = {0};
    watch_t watch = {0};
    begin_pass(&slot, &watch);
    CHECK(!watch_tick(&watch, &slot, 3600000, 0));
    CHECK_EQUAL(let_pass(&watch, &slot, LIMIT_MS - 1000), NEVER);
}

static void memory_past_the_limit_condemns(void) {
    slot_t slot = {0};
    watch_t watch = {0};
    begin_pass(&slot, &watch);
    CHECK(!watch_tick(&watch, &slot, TICK_MS, LIMIT_MB * MIB));
    CHECK(watch_tick(&watch, &slot, TICK_MS, LIMIT_MB * MIB + 1));
    char message[SLOT_MESSAGE_SIZE];
    death_t death = watch_explain_death(&watch, &slot, SIGKILL, message);
    CHECK(death.cause == CAUSE_MEMORY && death.id == ITEM && death.limit == LIMIT_MB);
    CHECK_CONTAINS(message, "100 MiB");
}

static void a_stopped_job_is_lost_and_not_blamed(void) {
    slot_t slot = {0};
    watch_t watch = {0};
    begin_pass(&slot, &watch);
    watch.stopped = true;
    CHECK_EQUAL(let_pass(&watch, &slot, LIMIT_MS), WATCH_STOPPED_LIMIT_MS);
    char message[SLOT_MESSAGE_SIZE];
    CHECK_EQUAL(watch_explain_death(&watch, &slot, SIGKILL, message).cause, CAUSE_LOST);
}

static void a_job_that_moved_on_before_the_signal_blames_no_item(void) {
    slot_t slot = {0};
    watch_t watch = {0};
    begin_pass(&slot, &watch);
    CHECK_EQUAL(let_pass(&watch, &slot, LIMIT_MS), LIMIT_MS);
    slot.stage += 2;
    char message[SLOT_MESSAGE_SIZE];
    death_t death = watch_explain_death(&watch, &slot, SIGKILL, message);
    CHECK(death.cause == CAUSE_LOST && death.id == 0);
}

static void only_a_fault_or_an_exit_inside_llvm_is_a_crash(void) {
    slot_t slot = {.message = "out of\nluck"};
    watch_t watch = {0};
    char message[SLOT_MESSAGE_SIZE];
    CHECK_EQUAL(watch_explain_death(&watch, &slot, SIGSEGV, message).cause, CAUSE_LOST);
    begin_pass(&slot, &watch);
    CHECK_EQUAL(watch_explain_death(&watch, &slot, SIGKILL, message).cause, CAUSE_LOST);
    CHECK_EQUAL(watch_explain_death(&watch, &slot, W_EXITCODE(1, 0), message).cause, CAUSE_CRASH);
    CHECK_CONTAINS(message, "out of luck");
    death_t death = watch_explain_death(&watch, &slot, SIGSEGV, message);
    CHECK(death.cause == CAUSE_CRASH && death.id == ITEM);
    CHECK_CONTAINS(message, "SIGSEGV");
}

TEST_MAIN(TEST(a_hung_pass_is_must_die_once_at_its_limit), TEST(each_stage_has_the_whole_limit),
          TEST(an_idle_job_has_no_limits), TEST(a_suspended_host_does_not_use_up_the_limit),
          TEST(memory_past_the_limit_condemns), TEST(a_stopped_job_is_lost_and_not_blamed),
          TEST(a_job_that_moved_on_before_the_signal_blames_no_item),
          TEST(only_a_fault_or_an_exit_inside_llvm_is_a_crash))
