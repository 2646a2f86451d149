// The records that pass between the broker and the process that keeps its cache on disk. Both run
// on one host, so a record is a struct as it lies in memory, followed by its name and its value.
//
// A lookup is some RECORD_FINDs and a RECORD_END, under one id. Its answer is a RECORD_FOUND for
// each result that is stored, and the RECORD_END. Lookups are answered in order.
#ifndef BROKER_CORE_CACHE_RECORD_H
#define BROKER_CORE_CACHE_RECORD_H

#include "common/base/digest.h"
#include "common/base/memory.h"

typedef enum {
    RECORD_SAVE, // an empty value withdraws the result
    RECORD_FIND, // with no state: of the one that the lookup's steps have led to, if all are stored
    RECORD_FOUND,
    RECORD_END,
    RECORD_STATUS, // the value is a disk_status_t, and the name says what is wrong, if anything is
} record_op_t;

typedef enum {
    RESULT_STEP,  // named by its action; the value is a step_t, and so starts with the next state
    RESULT_VALUE, // named by its query
    RESULT_LOAD,  // has the digest of its sources' ids for a state
} result_kind_t;

typedef struct {
    record_op_t op;
    result_kind_t kind;
    digest_t scope; // stands for all the software that the result depends on
    digest_t state;
    uint64_t id;
    slice_t name;
    slice_t value;
} cache_record_t;

// The counts are those since the last status.
typedef struct {
    uint64_t bytes; // of the folder's files
    uint64_t saved;
    uint64_t dropped;
    uint64_t damaged;
} disk_status_t;

// Appends a record, whose value goes on with `tail`.
void cache_record_write(buffer_t *stream, cache_record_t record, slice_t tail);

// Takes the first record off `stream`, from which it borrows. Returns false if it is not whole yet.
bool cache_record_read(slice_t *stream, cache_record_t *record);

// Leaves in `stream` only `rest`, which is its end.
void cache_record_keep_rest(buffer_t *stream, slice_t rest);

#endif
