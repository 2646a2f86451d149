// A fleet in one thread: the real broker core and codec, a fake clock, and stand-in peers.
//
// A stand-in's pass takes a millisecond and hashes the state with the action. Some names do more:
//   same     changes nothing            slow    takes 10 s           hang    never ends
//   invalid  leaves invalid IR          nope    is no pass           crash   ends the process
//   hog      passes any memory limit    big     does so unless the process was emptied
//   doom     gets the process killed    flaky   depends on `salt`
#ifndef TESTS_C_BROKER_SIM_H
#define TESTS_C_BROKER_SIM_H

#include "broker/core/broker.h"
#include "common/base/table.h"
#include "common/wire/encode.h"
#include "tests/c/check.h"

#define SIM_FINGERPRINT "LLVM 22.1.8; x86_64; cpu generic; hash 1"

enum { SIM_SLOW_MS = 10000, SIM_LIMIT_MS = 30000 };

typedef struct sim sim_t;

// The stand-in for a module: a state's id is the digest of these bytes.
typedef digest_t content_t;

typedef struct {
    node_t node;
    packet_t *packet;
    const item_t *item;
} held_t;

typedef struct {
    table_t *store; // contents by id
    list_t queue;
    held_t *running;
    bool cancelled;
    arena_t arena;
    result_t result;
    content_t content;
    int64_t spent_ms; // in this stage; as with the real supervisor, frozen time does not count
    uint64_t stage;
    uint64_t limit_ms;
    death_t death;
    int64_t restart_ms;  // of a dead one; 0 for never
    phase_t fatal_phase; // crashes in every load, or in every observation
    bool unsupervised;   // no time limit ends it
    bool forges_blobs;
    bool draining;
    size_t passes;
    size_t replayed;
    size_t bases;
    size_t most_queued;
} stand_in_t;

typedef struct {
    node_t node;
    sim_t *sim;
    role_t role;
    char name[24];
    char route[24];
    uint64_t pid;
    bool connected;
    bool joined;
    bool frozen;     // neither reads nor writes
    bool manual;     // says no hello or ping of its own
    bool full;       // its queue takes nothing more
    bool lagging;    // what it sends is held up, in order, until sim_deliver_late()
    bool stutters;   // what it sends comes twice
    bool unreliable; // a client that may have asked twice, and so may be answered twice
    bool doomed;     // a client that will die, and so makes no rows
    list_t late;
    int64_t greet_ms;
    list_t inbox;
    size_t counts[MESSAGE_UNKNOWN + 1];
    packet_t *latest[MESSAGE_UNKNOWN + 1];
    stand_in_t worker;
} actor_t;

// An item that a client sees through: it answers each `need`, and resends after a welcome.
typedef struct {
    actor_t *client;
    item_t item;   // complete
    need_t detail; // how much of it has been sent
    bool unsent;
    bool cancelled;
    size_t answers;
    size_t credit; // one result for each copy that was sent
    int64_t answered_ms;
    packet_t *packet;
    result_t result;
} ask_t;

// Each may be null.
typedef struct {
    void *context;
    void (*on_tick)(void *context);
    void (*on_message)(void *context, actor_t *actor, const message_t *message);
    void (*on_answer)(void *context, const ask_t *ask);
} observer_t;

struct sim {
    broker_options_t options;
    observer_t observer;
    broker_t *broker;
    int64_t now_ms;
    uint64_t salt;
    int64_t restart_delay_ms;
    uint64_t last_number;
    list_t actors;
    ARRAY_OF(ask_t *) asks; // by id - 1
    size_t asks_capacity;
    size_t open_asks;
    bool has_unsent;
    actor_t *client;
    actor_t *workers[1024];
    size_t worker_count;
    arena_t arena;
};

broker_options_t sim_options(void);

// With one client and some workers, all joined.
sim_t *sim_open(broker_options_t options, size_t workers);
sim_t *sim_new(size_t workers);
void sim_destroy(sim_t **sim);

actor_t *sim_add(sim_t *sim, role_t role);
void sim_advance(sim_t *sim, int64_t ms);

// Runs until every ask has its answer, and returns how long that took.
int64_t sim_settle(sim_t *sim);

void sim_send(actor_t *actor, const message_t *message);
void sim_send_bytes(actor_t *actor, slice_t bytes);
message_t sim_hello(const actor_t *actor);

// Sends a message, and returns the one of type `answer` that must come back at once.
const message_t *sim_exchange(actor_t *actor, const message_t *message, message_type_t answer);

// Closes the connection. What the actor has not read is lost.
void sim_disconnect(actor_t *actor);
void sim_reconnect(actor_t *actor);

// Ends a lag. What was sent on a connection that has closed since comes too, unless it is `lost`.
void sim_deliver_late(actor_t *actor, bool lost);

// Replaces the broker. Peers find out when they next speak.
void sim_restart_broker(sim_t *sim);

// A status report, valid until the next one, and a number in one of its objects.
const struct cJSON *sim_report(sim_t *sim);
int64_t sim_number(sim_t *sim, const char *object, const char *name);
int64_t sim_worker_count(sim_t *sim);

// These send when time next advances, so the item can still be changed. A program is any text.
// `before` and `actions` are actions between blanks; the step observes IrSha1.
ask_t *ask_load(actor_t *client, const char *program);
ask_t *ask_step(actor_t *client, const char *program, const char *before, const char *actions);
void ask_cancel(ask_t *ask);

// Checks for one answer, with `passed` right steps, a failure after them if there are more actions,
// and the observation of the last good state.
void ask_check(const ask_t *ask, size_t passed);

// The result's message as a string.
const char *ask_message(const ask_t *ask);

// Asks `sim->client`, waits, and checks that all actions pass.
ask_t *sim_step(sim_t *sim, const char *program, const char *before, const char *actions);

// For sim.c.
void ask_send_all(sim_t *sim);
void ask_receive(actor_t *client, packet_t *packet);

content_t content_of_program(slice_t source);
content_t content_after(const sim_t *sim, content_t content, slice_t action);
digest_t content_id(content_t content);

void stand_in_receive(actor_t *actor, packet_t *packet);
void stand_in_work(actor_t *actor);
void stand_in_drop_work(actor_t *actor);

// Ends the process. Its supervisor starts another after the sim's delay, if that is not 0.
void stand_in_die(actor_t *actor, cause_t cause);

#endif
