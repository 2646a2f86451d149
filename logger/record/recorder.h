// --record: a thread that follows the log's committed rows, and asks the fleet, as one more client,
// for the observations that are wished for.
//
// Its queue is the log itself, so rows never wait for it and a new logger goes on where a killed
// one stopped. It only reads; the logger's own thread stores each batch, and calls all of the
// below.
#ifndef LOGGER_RECORD_RECORDER_H
#define LOGGER_RECORD_RECORDER_H

#include "common/wire/link.h"
#include "log/reader.h"
#include "log/record_spec.h"
#include "log/statement.h"

typedef struct recorder recorder_t;

// Borrows all it is given. `reader` is the calling thread's. A spec that is new to the log starts
// at its end.
status_t recorder_start(const record_spec_t *spec, database_t *database, reader_t *reader,
                        const link_options_t *peer, recorder_t **recorder, err_t *err);
void recorder_stop(recorder_t **recorder);

// Readable when a batch has come.
int recorder_wake_fd(const recorder_t *recorder);

// Whether recorder_store() has work now.
bool recorder_has_batch(recorder_t *recorder, int64_t now_ms);

// Outside any transaction. After a failure the batch is kept, and tried again a little later.
void recorder_store(recorder_t *recorder, int64_t now_ms);

// Adds to an answer how much of that client's is not yet recorded, and why if there is a fault. The
// answer's message then borrows from the recorder until the next call.
void recorder_report(recorder_t *recorder, message_t *logged);

#endif
