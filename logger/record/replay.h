// Questions to a fleet about states in a log.
//
// A question names its state by id alone, which a fleet that has just been there can answer. Only
// if the fleet has lost the state are the way and the program read from the log.
#ifndef LOGGER_RECORD_REPLAY_H
#define LOGGER_RECORD_REPLAY_H

#include "client/net/session.h"
#include "logger/read/way.h"

typedef struct {
    reader_t *reader;
    optfleet_t *fleet; // null until the first question
    status_t (*open)(void *context, optfleet_t **fleet, err_t *err);
    void *context;
} replay_t;

// The caller fills in `spot`, with its state, and the item's `actions` and `observe`.
typedef struct {
    call_t call;
    spot_t spot;
    replay_t *replay;
    packet_t *packet;
    const result_t *result; // null unless the fleet gave one that fits the question
    err_t failure;          // why not
} question_t;

// The question must not move until it is released.
status_t replay_ask(replay_t *replay, question_t *question, err_t *err);

// Fails only for want of a fleet. A question that has no answer has a `failure`.
status_t replay_wait(question_t *question, err_t *err);

// Both of the above, and fails unless every action passed.
status_t replay_answer(replay_t *replay, question_t *question, err_t *err);

void question_release(question_t *question);

// The instruction count that default<Oz> leaves of a program.
status_t replay_baseline(replay_t *replay, uint64_t program, const digest_t *start,
                         int64_t *instructions, err_t *err);

#endif
