// Random requests and their log rows, with lost, late and repeated messages and the death of any
// part. OPTFLEET_SEEDS=N runs more seeds; OPTFLEET_SEED=N replays the one that was printed last.
#include "common/base/random.h"
#include "tests/c/broker/fault_log.h"

#include <inttypes.h>
#include <stdio.h>

#ifdef __SANITIZE_ADDRESS__
enum { DEFAULT_SEEDS = 150 };
#else
enum { DEFAULT_SEEDS = 500 };
#endif
enum { ROUNDS = 120, CLIENTS = 3, MOST_LOSSES = 3 };

typedef struct {
    sim_t *sim;
    random_t random;
    actor_t *clients[CLIENTS];
    fault_log_t *log;
    size_t losses; // bounded, since a step that loses four workers fails by design
} run_t;

static size_t pick(run_t *run, size_t bound) {
    return random_below(&run->random, bound);
}

static void add_actions(run_t *run, bool may_fail, buffer_t *text) {
    static const char *const GOOD[] = {"a ", "b ", "c ", "same "};
    static const char *const BAD[] = {"crash ", "invalid ", "hog ", "hang ", "big "};
    for (size_t count = pick(run, 6); count > 0; count--) {
        bool bad = may_fail && pick(run, 30) == 0;
        buffer_append_text(text,
                           bad ? BAD[pick(run, COUNT_OF(BAD))] : GOOD[pick(run, COUNT_OF(GOOD))]);
    }
}

static void ask_something(run_t *run) {
    actor_t *client = run->clients[pick(run, CLIENTS)];
    const char *program = pick(run, 2) ? "p" : "q";
    if (pick(run, 10) == 0) {
        ask_load(client, program)->detail = pick(run, 2) ? NEED_SOURCES : NEED_NOTHING;
        return;
    }
    buffer_t before = {0};
    buffer_t actions = {0};
    add_actions(run, false, &before);
    add_actions(run, true, &actions);
    for (size_t copies = 1 + pick(run, 2); copies > 0; copies--) {
        ask_step(client, program, buffer_slice(&before).data, buffer_slice(&actions).data)
            ->item.timeout_ms = 400;
    }
    buffer_release(&before);
    buffer_release(&actions);
}

// A reply under a ticket that has been cancelled.
static void reply_late(actor_t *worker) {
    const packet_t *cancel = worker->latest[MESSAGE_CANCEL];
    if (cancel) {
        result_t result = {.id = cancel->message.ids.at[0], .error = OPTFLEET_SYSTEM};
        sim_send(worker, &(message_t){.type = MESSAGE_REPLY, .results = {&result, 1}});
    }
}

// The broker may take a worker that reconnects behind a lag for a dead one, more than once.
static void trouble_wire(run_t *run, actor_t *actor) {
    if (actor->lagging) {
        bool broken = pick(run, 2);
        if (broken && actor->connected) {
            sim_reconnect(actor);
        }
        sim_deliver_late(actor,
                         actor->role == ROLE_WORKER ? run->losses++ >= MOST_LOSSES : pick(run, 2));
    } else if (pick(run, 2)) {
        actor->stutters = !actor->stutters;
    } else {
        actor->lagging = actor->role != ROLE_WORKER || run->losses++ < MOST_LOSSES;
    }
}

static void trouble_logger(run_t *run) {
    actor_t *logger = fault_log_logger(run->log);
    switch (pick(run, 4)) {
    case 0:
        fault_log_kill_logger(run->log);
        break;
    case 1:
        logger->frozen = !logger->frozen;
        break;
    case 2:
        logger->full = !logger->full;
        break;
    default:
        trouble_wire(run, logger);
    }
}

static void kill_client(run_t *run) {
    sim_t *sim = run->sim;
    actor_t *doomed = sim_add(sim, ROLE_CLIENT);
    doomed->doomed = true;
    sim_advance(sim, 1);
    ask_t *ask = ask_step(doomed, "p", "a", "b c");
    sim_advance(sim, (int64_t)pick(run, 2));
    sim_disconnect(doomed);
    ask_cancel(ask);
}

static void trouble_worker(run_t *run, actor_t *worker) {
    message_t hello = sim_hello(worker);
    switch (pick(run, 11)) {
    case 0:
        if (run->losses++ < MOST_LOSSES) {
            stand_in_die(worker, CAUSE_LOST);
        }
        break;
    case 1:
        sim_reconnect(worker);
        break;
    case 2:
        sim_send(worker, &hello);
        break;
    case 3:
        table_clear(worker->worker.store);
        break;
    case 4:
        sim_send(worker, &(message_t){.type = MESSAGE_BYE});
        sim_reconnect(worker);
        break;
    case 5:
        reply_late(worker);
        break;
    case 6:
    case 7:
        trouble_wire(run, worker);
        break;
    case 8:
        worker->worker.draining = worker != run->sim->workers[0];
        worker->greet_ms = 0;
        break;
    default:
        worker->frozen = !worker->frozen;
    }
}

static void cause_trouble(run_t *run) {
    sim_t *sim = run->sim;
    actor_t *worker = sim->workers[pick(run, sim->worker_count)];
    size_t choice = pick(run, 24);
    if (choice == 0) {
        sim_reconnect(run->clients[pick(run, CLIENTS)]);
    } else if (choice == 1 && sim->asks.count > 0) {
        ask_cancel(sim->asks.at[sim->asks.count - 1 - pick(run, sim->asks.count) / 8]);
    } else if (choice == 2) {
        sim_add(sim, ROLE_WORKER);
    } else if (choice == 3 && pick(run, 2)) {
        sim_restart_broker(sim);
    } else if (choice == 4) {
        kill_client(run);
    } else if (choice <= 7) {
        trouble_wire(run, run->clients[0]);
    } else if (choice <= 11) {
        trouble_logger(run);
    } else if (worker->connected) {
        trouble_worker(run, worker);
    }
}

static size_t actions_that_pass(const item_t *item) {
    for (size_t i = 0; i < item->actions.count; i++) {
        slice_t action = item->actions.at[i];
        if (slice_is(action, "crash") || slice_is(action, "invalid") || slice_is(action, "hog") ||
            slice_is(action, "hang")) {
            return i;
        }
    }
    return item->actions.count;
}

static void heal(sim_t *sim) {
    LIST_EACH (node, &sim->actors) {
        actor_t *actor = LIST_OWNER(node, actor_t, node);
        actor->frozen = actor->full = actor->stutters = false;
        actor->greet_ms = 0;
        sim_deliver_late(actor, true);
    }
}

static void run_seed(uint64_t seed) {
    static const size_t SIZES[] = {0, 2048, 16384, MIB};
    run_t run = {.random = {seed}};
    broker_options_t options = sim_options();
    options.cache_bytes = SIZES[pick(&run, COUNT_OF(SIZES))];
    options.directory_bytes = SIZES[pick(&run, COUNT_OF(SIZES))];
    options.blob_bytes = SIZES[pick(&run, COUNT_OF(SIZES))];
    options.logging = true;
    sim_t *sim = sim_open(options, 1 + pick(&run, 4));
    run.sim = sim;
    run.log = fault_log_new(sim);
    for (size_t i = 0; i < CLIENTS; i++) {
        run.clients[i] = sim_add(sim, ROLE_CLIENT);
    }
    run.clients[0]->unreliable = true;
    for (size_t round = 0; round < ROUNDS; round++) {
        pick(&run, 3) ? ask_something(&run) : cause_trouble(&run);
        sim_advance(sim, (int64_t)(pick(&run, 40) ? pick(&run, 3) : pick(&run, 400)));
    }
    heal(sim);
    sim_settle(sim);
    fault_log_finish(&run.log);
    sim_advance(sim, 50);
    for (size_t i = 0; i < sim->asks.count; i++) {
        if (!sim->asks.at[i]->cancelled) {
            ask_check(sim->asks.at[i], actions_that_pass(&sim->asks.at[i]->item));
        }
    }
    CHECK_EQUAL(sim_number(sim, "queue", "waiting") + sim_number(sim, "queue", "running"), 0);
    sim_destroy(&sim);
}

static uint64_t setting(const char *name, uint64_t fallback) {
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 10) : fallback;
}

static void each_request_gets_one_right_answer_and_one_row(void) {
    uint64_t first = setting("OPTFLEET_SEED", 0);
    uint64_t count = setting("OPTFLEET_SEEDS", first ? 1 : DEFAULT_SEEDS);
    for (uint64_t seed = first ? first : 1; count > 0; seed++, count--) {
        printf("seed %" PRIu64 "\n", seed);
        (void)fflush(stdout);
        run_seed(seed);
    }
}

TEST_MAIN(TEST(each_request_gets_one_right_answer_and_one_row))
