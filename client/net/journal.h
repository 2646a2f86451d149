// The client's side of the log: rows are kept until the logger has committed them.
//
// Rows are numbered, and gathered into chunks that each declare the episodes they name. Notes ride
// along; a chunk of notes alone takes one number. A window of chunks is in flight. When
// acknowledgements stop, the oldest chunk alone is sent again until they resume, and sending goes
// on from there. No socket or clock is used here.
//
// A program's files and an environment's settings are dependencies. Each is sent once, but every
// chunk that depends on one keeps it, since the next logger may write another file.
#ifndef CLIENT_NET_JOURNAL_H
#define CLIENT_NET_JOURNAL_H

#include "client/program/source.h"
#include "common/base/list.h"
#include "common/base/table.h"
#include "common/wire/encode.h"

enum {
    JOURNAL_GATHER_MS = 50,
    JOURNAL_RESEND_MS = 500,
    JOURNAL_ASK_MS = 10, // how often a flush asks whether observations have been recorded
    JOURNAL_WINDOW = 32,
};
#define JOURNAL_LIMIT_BYTES (16 * MIB)

// All zeroes is an empty journal.
typedef struct {
    list_t sent;
    list_t unsent; // the last of these may still be open
    table_t *told; // the dependencies that some chunk has carried
    uint64_t chunks_made;
    uint64_t complete; // the first row whose observations the logger has yet to record
    uint64_t base;     // the first row that is not yet safe
    uint64_t next;
    uint64_t recorded; // the logger's measure of its progress with those observations
    size_t bytes;
    int64_t sent_ms;
    int64_t resend_ms;
    bool probing;
} journal_t;

// An episode, and the last chunk that declared it.
typedef struct {
    episode_t episode;
    optfleet_source_t *source; // null: the episode has no dependencies
    slice_t settings;
    uint64_t chunk;
} declaration_t;

// The notes are committed together with the row, which may be null.
void journal_add(journal_t *journal, declaration_t *declaration, const row_t *row,
                 const note_t *notes, size_t note_count);

// Encodes the next message that is due into `frame`. Returns false if none is. `header` gives the
// name and fingerprint. Unless `urgent`, rows wait a moment for company.
bool journal_take(journal_t *journal, message_t header, int64_t now_ms, bool urgent,
                  buffer_t *frame);

// Takes in a `logged`. Returns whether it made more rows safe.
bool journal_acknowledge(journal_t *journal, const message_t *logged, int64_t now_ms);

// Whatever is in flight is lost.
void journal_rewind(journal_t *journal);

void journal_release(journal_t *journal);

static inline uint64_t journal_unsaved(const journal_t *journal) {
    return journal->next - journal->complete;
}

// Changes whenever the logger gets further.
static inline uint64_t journal_progress(const journal_t *journal) {
    return journal->base + journal->recorded;
}

#endif
