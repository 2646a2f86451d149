#include "logger/sink.h"

#include "common/base/list.h"
#include "common/base/table.h"
#include "common/env/vector.h"
#include "log/writer.h"

#include <inttypes.h>

// The most that the wire takes. A larger answer would be a bad message of the logger's own.
#define MAX_SEQUENCE ((uint64_t)1 << 62)

// A client that has sent something in this group. The marks are sequence numbers.
typedef struct {
    node_t node;
    char *name;
    size_t name_size;
    uint64_t safe;     // rows below were committed before this group, here or in another file
    uint64_t next;     // rows below are safe once the group is
    uint64_t offered;  // rows below have been sent
    char *input_error; // about its own input
    bool lacks;        // it named a program or environment that the log does not have
} sender_t;

struct sink {
    database_t *database;
    writer_t *writer;
    sink_outlet_t outlet;
    table_t *senders; // by name
    list_t in_order;
    bool writing; // a transaction is open
    bool lost;    // this group has been rolled back
    err_t fault;  // outlasts the group, until a commit succeeds
};

static void destroy_sender(void *value) {
    sender_t *sender = value;
    list_remove(&sender->node);
    free(sender->name);
    free(sender->input_error);
    free(sender);
}

status_t sink_new(database_t *database, sink_outlet_t outlet, sink_t **sink, err_t *err) {
    writer_t *writer = NULL;
    TRY(writer_new(database, &writer, err));
    *sink = memory_new(1, sizeof **sink);
    **sink = (sink_t){.database = database,
                      .writer = writer,
                      .outlet = outlet,
                      .senders = table_new(TABLE_UNLIMITED, destroy_sender)};
    return OPTFLEET_OK;
}

void sink_destroy(sink_t **sink) {
    sink_t *destroyed = *sink;
    *sink = NULL;
    if (destroyed) {
        database_roll_back(destroyed->database);
        writer_destroy(&destroyed->writer);
        table_destroy(&destroyed->senders);
        free(destroyed);
    }
}

static uint64_t larger(uint64_t a, uint64_t b) {
    return a > b ? a : b;
}

// A message with notes or episodes and no rows takes one number.
static uint64_t end_of(const message_t *log) {
    return log->first + larger(log->rows.count, log->episodes.count > 0);
}

static int compare_numbers(const void *a, const void *b) {
    uint64_t left = *(const uint64_t *)a;
    uint64_t right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

// Repairing a name, as other text is repaired, could make two clients one.
static status_t check_name(slice_t name, err_t *err) {
    bool plain = name.size > 0;
    for (size_t i = 0; i < name.size; i++) {
        plain = plain && name.data[i] > ' ' && name.data[i] <= '~';
    }
    return plain
               ? OPTFLEET_OK
               : err_set(err, OPTFLEET_BAD_MESSAGE,
                         "a log message needs a 'name' of printable ASCII; use random hex digits");
}

static status_t check_declared(const uint64_t *numbers, size_t count, uint64_t episode,
                               const char *what, uint64_t which, err_t *err) {
    if (bsearch(&episode, numbers, count, sizeof *numbers, compare_numbers)) {
        return OPTFLEET_OK;
    }
    return err_set(err, OPTFLEET_BAD_MESSAGE,
                   "log %s %" PRIu64 " names episode %" PRIu64
                   ", which its message does not declare; add it to 'episodes'",
                   what, which, episode);
}

static status_t check_vectors(const row_t *row, err_t *err) {
    bool sound = (!row->vector.data || vector_length(row->vector) > 0) &&
                 (!row->next_vector.data || vector_length(row->next_vector) > 0);
    return sound ? OPTFLEET_OK
                 : err_set(err, OPTFLEET_BAD_MESSAGE,
                           "a logged vector is a width of 1, 2, 4 or 8, then values of that width");
}

static status_t check_episodes(const message_t *log, err_t *err) {
    size_t count = log->episodes.count;
    uint64_t *numbers = memory_new(count + 1, sizeof *numbers);
    for (size_t i = 0; i < count; i++) {
        numbers[i] = log->episodes.at[i].number;
    }
    qsort(numbers, count, sizeof *numbers, compare_numbers);
    status_t status = OPTFLEET_OK;
    if (count > 0 && numbers[0] == 0) {
        status = err_set(err, OPTFLEET_BAD_MESSAGE,
                         "a log message declares episode 0; number episodes from 1");
    }
    for (size_t i = 0; i < log->rows.count && status == OPTFLEET_OK; i++) {
        status =
            check_declared(numbers, count, log->rows.at[i].episode, "row", log->first + i, err);
        status = status == OPTFLEET_OK ? check_vectors(&log->rows.at[i], err) : status;
    }
    for (size_t i = 0; i < log->notes.count && status == OPTFLEET_OK; i++) {
        status = check_declared(numbers, count, log->notes.at[i].episode, "note", i, err);
    }
    free(numbers);
    return status;
}

static status_t check_message(const message_t *log, err_t *err) {
    TRY(check_name(log->name, err));
    if (end_of(log) > MAX_SEQUENCE) {
        return err_set(err, OPTFLEET_BAD_MESSAGE,
                       "a log message numbers rows past 2^62; number them from 0");
    }
    return check_episodes(log, err);
}

static void abort_group(sink_t *sink) {
    database_roll_back(sink->database);
    writer_forget(sink->writer);
    sink->writing = false;
    sink->lost = true;
}

// A client's mark is read before the group writes anything of that client's, so it is a committed
// one.
static sender_t *find_sender(sink_t *sink, slice_t name) {
    sender_t *sender = table_get(sink->senders, name);
    if (sender) {
        return sender;
    }
    sender = memory_new(1, sizeof *sender);
    sender->name = text_copy(name);
    sender->name_size = name.size;
    table_put(sink->senders, name, sender, 0);
    list_append(&sink->in_order, &sender->node);
    // In a lost group with a rollback journal, each read could wait for the lock all over again.
    bool readable = !(sink->lost && sink->database->on_network);
    if (readable && check_name(name, NULL) == OPTFLEET_OK &&
        writer_read_next(sink->writer, name, &sender->safe, &sink->fault) != OPTFLEET_OK) {
        abort_group(sink);
    }
    return sender;
}

static status_t append(sink_t *sink, const message_t *log, sender_t *sender) {
    if (!sink->writing) {
        TRY(database_begin(sink->database, &sink->fault));
        sink->writing = true;
    }
    bool lacks = false;
    TRY(writer_append(sink->writer, log, sender->next, end_of(log), &lacks, &sink->fault));
    sender->lacks = lacks;
    sender->next = lacks ? sender->next : end_of(log);
    return OPTFLEET_OK;
}

void sink_add(sink_t *sink, const message_t *log) {
    sender_t *sender = find_sender(sink, log->name.size > 0 ? log->name : slice_of(""));
    uint64_t end = end_of(log);
    sender->safe = larger(sender->safe, log->base);
    sender->next = larger(sender->next, sender->safe);
    sender->offered = larger(sender->offered, end);
    err_t err;
    if (check_message(log, &err) != OPTFLEET_OK) {
        free(sender->input_error);
        sender->input_error = text_copy(slice_of(err.message));
        return;
    }
    if (sink->lost || log->first > sender->next || end <= sender->next) {
        return;
    }
    if (append(sink, log, sender) != OPTFLEET_OK) {
        abort_group(sink);
    }
}

static void answer(const sink_t *sink, const sender_t *sender) {
    message_t logged = {
        .type = MESSAGE_LOGGED,
        .name = {sender->name, sender->name_size},
        .next = sink->lost ? sender->safe : sender->next,
        .message = slice_of(sender->input_error),
        .lacks = sender->lacks,
    };
    // The messages behind a lost one arrive as gaps, in later groups, and have the same cause.
    if (!sender->input_error && logged.next < sender->offered) {
        logged.message = slice_of(sink_fault(sink));
    }
    sink->outlet.send(sink->outlet.context, &logged);
}

void sink_commit(sink_t *sink) {
    if (sink->writing) {
        if (database_check_in_place(sink->database, &sink->fault) == OPTFLEET_OK &&
            database_commit(sink->database, &sink->fault) == OPTFLEET_OK) {
            sink->fault.status = OPTFLEET_OK;
        } else {
            abort_group(sink);
        }
    }
    LIST_EACH (node, &sink->in_order) {
        answer(sink, LIST_OWNER(node, sender_t, node));
    }
    table_clear(sink->senders);
    sink->writing = false;
    sink->lost = false;
}

const char *sink_fault(const sink_t *sink) {
    return sink->fault.status == OPTFLEET_OK ? NULL : sink->fault.message;
}
