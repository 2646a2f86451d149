#include "client/net/journal.h"

// In the order of a log message's arrays.
enum { EPISODES, ROWS, NOTES, PROGRAMS, ENVIRONMENTS, BATCH_COUNT };

#define TOLD_BYTES (4 * MIB)
#define CHUNK_DEPENDENCY_BYTES (16 * MIB)
#define PROGRAM_BYTES (WIRE_MAX_PAYLOAD_BYTES + 16 * MIB)

typedef struct {
    node_t node;
    digest_t id;
    optfleet_source_t *source; // of a program
    digest_t start;
    char *settings; // of an environment
    bool carried;   // by this chunk, and not by an earlier one
} dependency_t;

typedef struct {
    node_t node;
    uint64_t serial;
    uint64_t first;
    bool closed;
    batch_t batches[PROGRAMS];
    list_t dependencies;
    size_t dependency_bytes;
    size_t carried_bytes;
} chunk_t;

static chunk_t *chunk_at(node_t *node) {
    return node ? LIST_OWNER(node, chunk_t, node) : NULL;
}

static size_t chunk_bytes(const chunk_t *chunk) {
    return sizeof *chunk + chunk->batches[EPISODES].encoded.size +
           chunk->batches[ROWS].encoded.size + chunk->batches[NOTES].encoded.size +
           chunk->carried_bytes;
}

static uint64_t chunk_end(const chunk_t *chunk) {
    return chunk->first + (chunk->batches[ROWS].count ? chunk->batches[ROWS].count : 1);
}

static void drop(journal_t *journal, chunk_t *chunk) {
    journal->bytes -= chunk_bytes(chunk);
    list_remove(&chunk->node);
    for (size_t i = 0; i < COUNT_OF(chunk->batches); i++) {
        buffer_release(&chunk->batches[i].encoded);
    }
    LIST_EACH (node, &chunk->dependencies) {
        dependency_t *dependency = LIST_OWNER(node, dependency_t, node);
        optfleet_source_destroy(&dependency->source);
        free(dependency->settings);
        free(dependency);
    }
    free(chunk);
}

// A manifest's inputs are left out if they would not fit a frame. The IR always does.
static size_t count_files(const optfleet_source_t *source, size_t *bytes) {
    size_t count = 0;
    *bytes = 0;
    for (; optfleet_source_file(source, count).path; count++) {
        *bytes += optfleet_source_file(source, count).bytes;
    }
    if (*bytes > PROGRAM_BYTES) {
        *bytes = source->bytes;
        return source->count;
    }
    return count;
}

static bool tell(journal_t *journal, const digest_t *id) {
    if (!journal->told) {
        journal->told = table_new(TOLD_BYTES, NULL);
    }
    bool is_news = !table_get(journal->told, TABLE_KEY(*id));
    if (is_news) {
        table_put(journal->told, TABLE_KEY(*id), journal, 0);
    }
    return is_news;
}

static void add_dependency(journal_t *journal, chunk_t *chunk, dependency_t dependency,
                           slice_t settings) {
    LIST_EACH (node, &chunk->dependencies) {
        if (digest_equal(&LIST_OWNER(node, dependency_t, node)->id, &dependency.id)) {
            return;
        }
    }
    size_t bytes = settings.size;
    if (dependency.source) {
        count_files(source_retain(dependency.source), &bytes);
    } else {
        dependency.settings = text_copy(settings);
    }
    dependency.carried = tell(journal, &dependency.id);
    chunk->dependency_bytes += bytes;
    chunk->carried_bytes += dependency.carried ? bytes : 0;
    dependency_t *kept = memory_new(1, sizeof *kept);
    *kept = dependency;
    list_append(&chunk->dependencies, &kept->node);
}

static void declare(journal_t *journal, chunk_t *chunk, declaration_t *declaration) {
    episode_t *episode = &declaration->episode;
    declaration->chunk = chunk->serial;
    batch_add_episode(&chunk->batches[EPISODES], episode);
    episode->prefix.count = 0; // the first declaration is the one that is stored
    if (declaration->source) {
        dependency_t program = {.source = declaration->source, .start = episode->start};
        program.id = digest_of(episode->benchmark);
        for (size_t i = 0; i < DIGEST_BYTES; i++) {
            program.id.bytes[i] ^= episode->start.bytes[i];
        }
        add_dependency(journal, chunk, program, (slice_t){0});
        add_dependency(journal, chunk, (dependency_t){.id = episode->environment},
                       declaration->settings);
    }
}

static bool is_full(const chunk_t *chunk) {
    return batch_is_full(&chunk->batches[EPISODES]) || batch_is_full(&chunk->batches[ROWS]) ||
           batch_is_full(&chunk->batches[NOTES]) ||
           chunk->dependency_bytes >= CHUNK_DEPENDENCY_BYTES || chunk->dependencies.count >= 256;
}

void journal_add(journal_t *journal, declaration_t *declaration, const row_t *row,
                 const note_t *notes, size_t note_count) {
    chunk_t *chunk = chunk_at(journal->unsent.last);
    if (chunk && !chunk->closed) {
        journal->bytes -= chunk_bytes(chunk);
    } else {
        chunk = memory_new(1, sizeof *chunk);
        *chunk = (chunk_t){.serial = ++journal->chunks_made, .first = journal->next};
        list_append(&journal->unsent, &chunk->node);
    }
    if (declaration->chunk != chunk->serial) {
        declare(journal, chunk, declaration);
    }
    if (row) {
        batch_add_row(&chunk->batches[ROWS], row);
    }
    for (size_t i = 0; i < note_count; i++) {
        batch_add_note(&chunk->batches[NOTES], &notes[i]);
    }
    chunk->closed = is_full(chunk);
    journal->bytes += chunk_bytes(chunk);
    journal->next = chunk_end(chunk);
}

void journal_rewind(journal_t *journal) {
    while (journal->sent.last) {
        list_prepend(&journal->unsent, journal->sent.last);
    }
}

static void encode_program(batch_t *batch, const dependency_t *dependency) {
    size_t bytes = 0;
    size_t count = count_files(dependency->source, &bytes);
    blob_t *files = memory_new(count, sizeof *files);
    for (size_t i = 0; i < count; i++) {
        optfleet_input_t file = optfleet_source_file(dependency->source, i);
        files[i] = (blob_t){.name = slice_of(file.path), .data = {file.data, file.bytes}};
    }
    batch_add_listing(batch,
                      &(listing_t){dependency->source->name, dependency->start, {files, count}});
    free(files);
}

static void encode(const chunk_t *chunk, const message_t *header, buffer_t *frame) {
    batch_t batches[BATCH_COUNT] = {chunk->batches[EPISODES], chunk->batches[ROWS],
                                    chunk->batches[NOTES]};
    LIST_EACH (node, &chunk->dependencies) {
        const dependency_t *dependency = LIST_OWNER(node, dependency_t, node);
        if (dependency->carried && dependency->source) {
            encode_program(&batches[PROGRAMS], dependency);
        } else if (dependency->carried) {
            batch_add_blob(&batches[ENVIRONMENTS],
                           &(blob_t){.id = dependency->id, .data = slice_of(dependency->settings)});
        }
    }
    encode_batched(frame, header, batches);
    buffer_release(&batches[PROGRAMS].encoded);
    buffer_release(&batches[ENVIRONMENTS].encoded);
}

bool journal_take(journal_t *journal, message_t header, int64_t now_ms, bool urgent,
                  buffer_t *frame) {
    if (journal->sent.count > 0 && now_ms >= journal->resend_ms) {
        journal_rewind(journal);
        journal->probing = true;
    }
    header.type = MESSAGE_LOG;
    header.first = header.base = journal->base;
    frame->size = 0;
    if (urgent && journal->base == journal->next && journal->complete < journal->base &&
        now_ms - journal->sent_ms >= JOURNAL_ASK_MS) {
        journal->sent_ms = now_ms;
        encode_message(frame, &header);
        return true;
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
    header.first = chunk->first;
    encode(chunk, &header, frame);
    return true;
}

// The logger has a file in which no dependency has been stored.
static void tell_again(journal_t *journal) {
    journal_rewind(journal);
    table_destroy(&journal->told);
    LIST_EACH (at, &journal->unsent) {
        LIST_EACH (node, &chunk_at(at)->dependencies) {
            dependency_t *dependency = LIST_OWNER(node, dependency_t, node);
            dependency->carried = tell(journal, &dependency->id);
        }
    }
}

bool journal_acknowledge(journal_t *journal, const message_t *logged, int64_t now_ms) {
    uint64_t before = journal->base;
    while (true) {
        chunk_t *chunk =
            chunk_at(journal->sent.first ? journal->sent.first : journal->unsent.first);
        if (!chunk || !chunk->closed || chunk_end(chunk) > logged->next) {
            break;
        }
        journal->base = chunk_end(chunk);
        drop(journal, chunk);
    }
    uint64_t complete = logged->next > logged->pending ? logged->next - logged->pending : 0;
    complete = complete < journal->base ? complete : journal->base;
    journal->complete = complete > journal->complete ? complete : journal->complete;
    journal->recorded = logged->recorded;
    if (logged->lacks) {
        tell_again(journal);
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
    table_destroy(&journal->told);
    journal->complete = journal->base = journal->next;
}
