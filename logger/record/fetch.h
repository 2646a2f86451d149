// Requests to a fleet about states in a log.
//
// A fetch names its state by id alone, which a fleet that has just been there can answer. Only
// if the fleet has lost the state are the path and the program read from the log.
#ifndef LOGGER_RECORD_FETCH_H
#define LOGGER_RECORD_FETCH_H

#include "client/net/session.h"
#include "log/action_path.h"

typedef struct {
    reader_t *reader;
    optfleet_t *fleet; // null until the first fetch
    status_t (*open)(void *context, optfleet_t **fleet, err_t *err);
    void *context;
} fetcher_t;

// The caller fills in `ref`, with its state, and the item's `actions` and `observe`.
typedef struct {
    call_t call;
    state_ref_t ref;
    fetcher_t *fetcher;
    packet_t *packet;
    const result_t *result; // null unless the fleet gave one that fits the fetch
    err_t failure;          // why not
} fetch_t;

// The fetch must not move until it is released.
status_t fetch_start(fetcher_t *fetcher, fetch_t *fetch, err_t *err);

// Fails only for want of a fleet. A fetch that has no answer has a `failure`.
status_t fetch_wait(fetch_t *fetch, err_t *err);

// Both of the above, and fails unless every action passed.
status_t fetch_run(fetcher_t *fetcher, fetch_t *fetch, err_t *err);

void fetch_release(fetch_t *fetch);

// The instruction count that default<Oz> leaves of a program.
status_t fetch_baseline(fetcher_t *fetcher, uint64_t program, const digest_t *start,
                        int64_t *instructions, err_t *err);

#endif
