// The receiving end of the log's go-back-N protocol, without sockets or clocks.
//
// Messages join a group, which is one transaction. Ending the group answers each of its clients
// once, and an answer never counts a row that is not committed. A write that fails loses the whole
// group and nothing else: its clients still hold those rows, and send them again.
#ifndef LOGGER_SINK_H
#define LOGGER_SINK_H

#include "common/wire/message.h"
#include "log/database.h"

typedef struct sink sink_t;

// Receives the `logged` messages, which live for the call.
typedef struct {
    void (*send)(void *context, const message_t *logged);
    void *context;
} sink_outlet_t;

// Borrows the database until it is destroyed.
status_t sink_new(database_t *database, sink_outlet_t outlet, sink_t **sink, err_t *err);

// Drops a group that has not been ended.
void sink_destroy(sink_t **sink);

// Adds a `log` message to the group. Whatever goes wrong is told in the answers.
void sink_add(sink_t *sink, const message_t *log);

// Commits the group, then answers.
void sink_commit(sink_t *sink);

// Why the last write failed, or null if it did not.
const char *sink_fault(const sink_t *sink);

#endif
