// Turns clients, episodes and rows into table rows, inside a transaction that the caller holds.
#ifndef LOG_WRITER_H
#define LOG_WRITER_H

#include "common/wire/message.h"
#include "log/database.h"

typedef struct writer writer_t;

// Borrows the database until it is destroyed.
status_t writer_new(database_t *database, writer_t **writer, err_t *err);
void writer_destroy(writer_t **writer);

// The number of the first row that the log lacks from a client; 0 for a stranger. Needs no
// transaction.
status_t writer_read_next(writer_t *writer, slice_t client_name, uint64_t *next, err_t *err);

// Stores a log message, with its rows from sequence number `next` on, and the client's new mark
// `end`. The message must declare every episode that it names. If the log lacks the program or
// environment of one, this sets `*lacks` and stores no rows and no mark.
status_t writer_append(writer_t *writer, const message_t *log, uint64_t next, uint64_t end,
                       bool *lacks, err_t *err);

// Must follow a rollback, which may have taken away rows whose ids the writer remembers.
void writer_forget(writer_t *writer);

#endif
