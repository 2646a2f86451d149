// A fleet as the rest of the library sees it: the link, the pending calls, the journal, and the one
// loop in which a client waits. Nothing happens between calls into the library.
//
// A wait holds nothing while it asks the interrupt callback. The Python binding relies on that to
// lend the fleet to other threads from there; if one of them closes it, the callback returns true.
#ifndef CLIENT_NET_SESSION_H
#define CLIENT_NET_SESSION_H

#include "client/net/calls.h"
#include "client/net/journal.h"
#include "client/net/patience.h"
#include "client/net/private.h"
#include "common/wire/link.h"

enum { CLIENT_NAME_BYTES = 12 };

// Counted: the user holds one reference, and each program and environment another.
struct optfleet {
    size_t references;
    pid_t pid; // of the process that opened it
    char name[2 * CLIENT_NAME_BYTES + 1];
    char *endpoint;
    private_t *private_fleet;
    link_t *link; // null once closed
    interrupt_t interrupt;
    int wake_fd; // once readable, a wait asks `interrupt` at once; -1 unless the binding sets it
    int64_t patience_ms;
    uint64_t step_timeout_ms;
    uint64_t memory_mb;

    calls_t calls;
    journal_t journal;
    batch_t batch;
    buffer_t frame;
    uint64_t episodes;
    uint64_t arrivals;

    // What the broker has said.
    uint64_t packets;
    bool welcomed;
    bool logging;
    uint64_t workers;
    bool wants_report;
    char *report;
    err_t refusal;
    char log_complaint[400];
};

typedef struct {
    bool (*is_over)(void *context);
    void *context;
    int64_t limit_ms; // 0: the fleet's patience
    bool for_log;     // rows leave at once, and a missing logger counts
} wait_t;

status_t session_wait(optfleet_t *fleet, wait_t wait, err_t *err);
status_t session_poll(optfleet_t *fleet, err_t *err);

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
