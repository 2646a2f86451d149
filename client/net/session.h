// A fleet as the rest of the library sees it: a shard for each broker, and the one
// loop in which a client waits. Nothing happens between calls into the library.
//
// A wait holds nothing while it asks the interrupt callback. The Python binding relies on that to
// lend the fleet to other threads from there; if one of them closes it, the callback returns true.
#ifndef CLIENT_NET_SESSION_H
#define CLIENT_NET_SESSION_H

#include "client/net/private.h"
#include "client/net/shard.h"

// Counted: the user holds one reference, and each program and environment another.
struct optfleet {
    size_t references;
    pid_t pid; // of the process that opened it
    char *endpoint;
    private_t *private_fleet;
    bool open;
    interrupt_t interrupt;
    int wake_fd; // once readable, a wait asks `interrupt` at once; -1 unless the binding sets it
    int64_t patience_ms;
    uint64_t step_timeout_ms;
    uint64_t memory_mb;

    shard_t *shards;
    size_t shard_count;
    size_t last_heard;
    uint64_t episodes;
    list_t holding; // environments with a row that waits for its reward
    uint64_t arrivals;
};

typedef struct {
    bool (*is_over)(void *context);
    void *context;
    int64_t limit_ms; // 0: the fleet's patience
    bool for_log;     // rows leave at once, and a missing logger counts
} wait_t;

status_t session_wait(optfleet_t *fleet, wait_t wait, err_t *err);
status_t session_poll(optfleet_t *fleet, err_t *err);

// Where a program's work goes. Every client with the same list picks the same, and so shares a
// cache.
shard_t *session_shard(const optfleet_t *fleet, const digest_t *source);

// A point in the log: the rows so far, of each shard.
typedef struct {
    const optfleet_t *fleet;
    uint64_t rows[MOST_SHARDS];
} log_mark_t;

log_mark_t session_mark_log(const optfleet_t *fleet);

// Conditions of a wait: whether the rows before a mark are safe, all rows are, and each broker has
// sent the report that was asked for.
bool session_has_saved(void *mark);
bool session_is_flushed(void *fleet);
bool session_has_report(void *fleet);

// A wait's condition: whether another logged step may be sent.
bool session_log_has_room(void *fleet);

// Sends the rows that are due, without reading anything.
void session_send_log(optfleet_t *fleet);

// Fails if the fleet is closed or belongs to another process.
status_t session_check(const optfleet_t *fleet, err_t *err);

// Fails unless a limit of time or memory, or several joined by '|', fits the wire.
status_t session_check_limit(uint64_t limit, err_t *err);

optfleet_t *session_retain(optfleet_t *fleet);
void session_release(optfleet_t **fleet);

#endif
