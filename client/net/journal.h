// The client's side of the log: rows are kept until the logger has committed them.
//
// Rows are numbered, and gathered into chunks that each declare the episodes they name. A window of
// chunks is in flight. When acknowledgements stop, the oldest chunk alone is sent again until they
// resume, and sending goes on from there. No socket or clock is used here.
#ifndef CLIENT_NET_JOURNAL_H
#define CLIENT_NET_JOURNAL_H

#include "common/base/list.h"
#include "common/wire/encode.h"

enum { JOURNAL_GATHER_MS = 50, JOURNAL_RESEND_MS = 500, JOURNAL_WINDOW = 32 };
#define JOURNAL_LIMIT_BYTES (16 * MIB)

// All zeroes is an empty journal.
typedef struct {
    list_t sent;
    list_t unsent; // the last of these may still be open
    uint64_t chunks_made;
    uint64_t base; // the first row that is not yet safe
    uint64_t next;
    size_t bytes;
    int64_t sent_ms;
    int64_t resend_ms;
    bool probing;
} journal_t;

// An episode, and the last chunk that declared it.
typedef struct {
    episode_t episode;
    uint64_t chunk;
} declaration_t;

void journal_add(journal_t *journal, declaration_t *declaration, const row_t *row);

// Encodes the next message that is due into `frame`. Returns false if none is. `header` gives the
// name and fingerprint. Unless `urgent`, rows wait a moment for company.
bool journal_take(journal_t *journal, message_t header, int64_t now_ms, bool urgent,
                  buffer_t *frame);

// Notes that every row below `next` is safe. Returns whether that is news.
bool journal_acknowledge(journal_t *journal, uint64_t next, int64_t now_ms);

// Whatever is in flight is lost.
void journal_rewind(journal_t *journal);

void journal_release(journal_t *journal);

static inline uint64_t journal_unsaved(const journal_t *journal) {
    return journal->next - journal->base;
}

#endif
