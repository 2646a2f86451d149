#include "client/net/journal.h"

typedef struct {
    node_t node;
    uint64_t serial;
    uint64_t first;
    bool closed;
    batch_t batches[2]; // episodes, then rows
} chunk_t;

static chunk_t *chunk_at(node_t *node) {
    return node ? LIST_OWNER(node, chunk_t, node) : NULL;
}

static size_t chunk_bytes(const chunk_t *chunk) {
    return sizeof *chunk + chunk->batches[0].encoded.size + chunk->batches[1].encoded.size;
}

static void drop(journal_t *journal, chunk_t *chunk) {
    journal->bytes -= chunk_bytes(chunk);
    list_remove(&chunk->node);
    buffer_release(&chunk->batches[0].encoded);
    buffer_release(&chunk->batches[1].encoded);
    free(chunk);
}

void journal_add(journal_t *journal, declaration_t *declaration, const row_t *row) {
    chunk_t *chunk = chunk_at(journal->unsent.last);
    if (chunk && !chunk->closed) {
        journal->bytes -= chunk_bytes(chunk);
    } else {
        chunk = memory_new(1, sizeof *chunk);
        *chunk = (chunk_t){.serial = ++journal->chunks_made, .first = journal->next};
        list_append(&journal->unsent, &chunk->node);
    }
    if (declaration->chunk != chunk->serial) {
        declaration->chunk = chunk->serial;
        batch_add_episode(&chunk->batches[0], &declaration->episode);
    }
    batch_add_row(&chunk->batches[1], row);
    chunk->closed = batch_is_full(&chunk->batches[0]) || batch_is_full(&chunk->batches[1]);
    journal->bytes += chunk_bytes(chunk);
    journal->next++;
}

void journal_rewind(journal_t *journal) {
    while (journal->sent.last) {
        list_prepend(&journal->unsent, journal->sent.last);
    }
}

bool journal_take(journal_t *journal, message_t header, int64_t now_ms, bool urgent,
                  buffer_t *frame) {
    if (journal->sent.count > 0 && now_ms >= journal->resend_ms) {
        journal_rewind(journal);
        journal->probing = true;
    }
    chunk_t *chunk = chunk_at(journal->unsent.first);
    if (!chunk || journal->sent.count >= (journal->probing ? 1 : JOURNAL_WINDOW) ||
        (!chunk->closed && !urgent && now_ms - journal->sent_ms < JOURNAL_GATHER_MS)) {
        return false;
    }
    if (journal->sent.count == 0) {
        journal->resend_ms = now_ms + JOURNAL_RESEND_MS;
    }
    journal->sent_ms = now_ms;
    chunk->closed = true;
    list_append(&journal->sent, &chunk->node);
    header.type = MESSAGE_LOG;
    header.first = chunk->first;
    header.base = journal->base;
    frame->size = 0;
    encode_batched(frame, &header, chunk->batches);
    return true;
}

bool journal_acknowledge(journal_t *journal, uint64_t next, int64_t now_ms) {
    uint64_t before = journal->base;
    while (true) {
        chunk_t *chunk =
            chunk_at(journal->sent.first ? journal->sent.first : journal->unsent.first);
        if (!chunk || !chunk->closed || chunk->first + chunk->batches[1].count > next) {
            break;
        }
        journal->base += chunk->batches[1].count;
        drop(journal, chunk);
    }
    if (journal->base == before) {
        return false;
    }
    journal->probing = false;
    journal->resend_ms = now_ms + JOURNAL_RESEND_MS;
    return true;
}

void journal_release(journal_t *journal) {
    journal_rewind(journal);
    LIST_EACH (node, &journal->unsent) {
        drop(journal, chunk_at(node));
    }
    journal->base = journal->next;
}
