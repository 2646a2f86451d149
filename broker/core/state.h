// The broker's data, shared by the files of this folder and private to them.
//
// A job is a client's unanswered item. Its `node` is in one of these lists, or briefly in none:
//
//   client.ready -> (parked) -> worker.planned -> (worker.fetching) -> worker.sent
//   leader.followers
//   persist.unasked -> persist.asked
//
// Whatever goes wrong, the job returns to `ready` and is planned afresh. Each sending has a new
// ticket as its id, so a reply to an earlier one finds nothing. Only the timers and the status
// report visit every peer, and nothing visits every job.
#ifndef BROKER_CORE_STATE_H
#define BROKER_CORE_STATE_H

#include "broker/core/cache.h"
#include "broker/core/cache_record.h"
#include "broker/core/envelope.h"
#include "broker/core/heap.h"
#include "broker/core/options.h"
#include "common/wire/encode.h"
#include "common/wire/packet.h"

typedef struct {
    table_t *by_id; // the client's id of an item -> job_t
    list_t jobs;    // owns them
    list_t ready;   // those that wait for a worker
    node_t turn;    // in broker.turns
    size_t request_bytes;
    bool ignored;       // it went on asking without reading, and must start over once it has read
    uint64_t rows_sent; // the log, as far as it has passed through here
    uint64_t rows_saved;
    int64_t rows_moved_ms; // of the last acknowledgement, or of the first row since all were saved
} client_t;

typedef enum {
    WORKER_READY,
    WORKER_STALLED,  // long in one item, or draining: takes no more, but hands out its states
    WORKER_EXPELLED, // far past its own limit: out of the fleet until it moves on
    WORKER_GONE,     // disconnected: its jobs wait a moment for a successor to say why
} condition_t;

typedef struct {
    condition_t condition;
    bool draining;
    bool timing_only;
    list_t planned;
    list_t fetching;
    list_t sent;          // in the order that it runs them
    list_t fetches;       // that it has been asked for
    int64_t load;         // weight of all its jobs
    size_t slots;         // of its window, taken by jobs that are fetching or sent
    int64_t forgone_gain; // steps lately lost to moves that were not worth their cost
    heap_node_t by_lightness;
    heap_node_t by_backlog;
    node_t to_feed;
    node_t to_rebalance;
    ARRAY_OF(uint64_t) cancels;
    size_t cancels_capacity;
    bool maybe_in_cancelled; // a pass cannot be interrupted, so it may be busier than it looks
    int64_t progress_ms;     // of its last reply, or of the work that ended its idleness
    int64_t gone_ms;
    uint64_t stage; // these three from its pings
    uint64_t limit_ms;
    int64_t stage_ms;
    uint64_t answered;
} worker_t;

typedef struct {
    node_t node;
    node_t with_output;
    role_t role;
    uint64_t serial; // never reused
    arena_t arena;
    slice_t route; // absent once the connection is gone
    slice_t name;
    slice_t host;
    slice_t fingerprint;
    unread_counter_t *unread;
    uint64_t resident_bytes;
    uint64_t pid;
    uint64_t supervisor_pid;
    int64_t heard_ms;
    int64_t probed_ms;
    size_t probes; // since it was last heard
    batch_t batch; // results for a client, items for a worker
    client_t client;
    worker_t worker;
} peer_t;

// A request frame, which counts against its client's credit until its last job ends.
typedef struct {
    packet_t *packet;
    size_t bytes;
    size_t users;
} request_t;

// What a job has been through. It outlives a `need`, so that a resend does not kill more workers.
typedef struct {
    size_t stop;   // actions to take: all of them, or those before the one that fails
    char *failure; // why that one does
    unsigned losses;
    bool wants_empty;
    bool diverged;
} history_t;

typedef struct job {
    node_t node;
    node_t of_client;
    node_t of_fetch;
    peer_t *client;
    request_t *request;
    const item_t *item;
    history_t history;

    slice_t join_key; // owned; set while others can follow this job
    list_t followers;
    uint64_t lookup; // the id under which it has asked the disk, or 0

    peer_t *worker;
    int64_t weight; // about the number of passes that it needs
    bool at_home;   // placed where its state is live
    bool missed;    // a worker lacked what the directory promised
    uint64_t ticket;
    size_t sent_from; // position on the chain where the sent path starts
    bool sent_bitcode;
    bool sent_sources;

    bool prefixes_noted;
    size_t identified; // then: its first so many actions get ids; see sequence.h

    size_t computed; // steps that no cache or leader supplied
    size_t done;
    step_t steps[];
} job_t;

typedef struct {
    uint64_t items;
    uint64_t hits;
    uint64_t misses;
    uint64_t reused_by_workers;
    uint64_t joined;
    uint64_t needs;
    uint64_t fetches;
    uint64_t moves;
    uint64_t stalls;
    uint64_t deaths;
    uint64_t retries;
    uint64_t divergences;
    uint64_t overloads;
    uint64_t refusals;
    uint64_t logs_relayed;
    uint64_t logs_dropped;
    uint64_t rows_saved;
    uint64_t failures;
    uint64_t abandoned;
} counters_t;

enum { RECENT_FAILURES = 16 };

typedef struct {
    int64_t at_ms;
    char host[64];
    uint64_t pid;
    char action[128];
    char message[256];
} failure_t;

// The cache on disk, as the core sees it; see persist.h.
typedef struct {
    digest_t scope; // names the software that results come from; set by the first worker
    digest_t
        load_scope; // the same with its program generators; absent once workers differ in those
    bool mixed;     // workers differ in their build, so the disk is out of use for good
    bool suspended; // until the disk is next heard from
    list_t unasked; // jobs whose lookup has not gone to the disk yet
    list_t asked;   // jobs in the order that it answers them
    uint64_t last_lookup;
    int64_t heard_ms;
    buffer_t saves; // records that have not gone to the disk yet
    uint64_t lookups;
    uint64_t found;
    disk_status_t totals;
    char problem[256];
} persist_t;

struct broker {
    broker_options_t options;
    int64_t now_ms;     // from 0, and nearly still while the process is suspended
    int64_t outside_ms; // the caller's clock, as last given
    int64_t tick_at_ms;
    char fingerprint[WIRE_MAX_NAME_BYTES + 1];
    uint64_t last_serial; // of peers and tickets

    // `peers` owns each peer, and the four tables after it point into that list.
    list_t peers;
    table_t *routes;       // route -> peer_t, while its connection lasts
    table_t *client_names; // name -> peer_t, by which a peer that reconnects is known
    table_t *worker_names; // the same for workers
    table_t *workers;      // serial -> peer_t; only the ready and the stalled
    peer_t *logger;
    size_t logger_backlog_bytes; // relayed since it was last heard

    cache_t cache;
    persist_t persist;

    // These own their values, and evict under a limit in bytes. To lose an entry costs only time.
    table_t *directory; // state id -> state_holders_t
    table_t *blobs;     // state id -> its bitcode, fetched from one worker for another
    table_t *histories; // client and item -> history_t, while the client answers a `need`

    // These have an entry exactly as long as its value lives, and own nothing.
    table_t *fetches; // state id -> the fetch under way, which its holder's `fetches` owns
    table_t *leaders; // what is left to compute -> the job_t that equal jobs follow
    table_t *tickets; // ticket -> job_t that has been sent to a worker

    list_t turns;        // clients that may have ready jobs
    heap_t lightest;     // ready workers, but for those that only time
    heap_t timers;       // the ready ones of those
    size_t timer_count;  // in `workers`
    list_t parked[2];    // jobs whose kind of worker has no room: untimed ones, and timed ones
    heap_t backlogged;   // workers with planned jobs, heaviest first
    list_t to_feed;      // workers that may have room for a planned job
    list_t to_rebalance; // workers whose queue is known exactly just now
    size_t slots;        // of all jobs that have a worker
    size_t jobs;
    int64_t behind_until_ms;      // see broker_fall_behind()
    int64_t short_queue_until_ms; // see scheduler_shorten_queues()

    list_t with_output;
    list_t envelopes;
    buffer_t key; // room to build a table's key in; valid until the next use
    counters_t counters;
    failure_t failures[RECENT_FAILURES]; // a ring, indexed by their count
};

static inline bool uses_disk(const broker_t *broker) {
    return digest_is_set(&broker->persist.scope) && !broker->persist.mixed;
}

static inline job_t *job_at(node_t *node) {
    return LIST_OWNER(node, job_t, node);
}

// Null if that worker is no longer in the fleet.
static inline peer_t *worker_find(broker_t *broker, uint64_t serial) {
    return serial ? table_get(broker->workers, TABLE_KEY(serial)) : NULL;
}

#endif
