// Which worker has which job. Every such change goes through here, which keeps the
// loads, windows, tickets and heaps in step.
#ifndef BROKER_CORE_ASSIGNMENT_H
#define BROKER_CORE_ASSIGNMENT_H

#include "broker/core/state.h"

// A worker's window. A single step takes one slot, and the longest sequence half of them.
enum { ASSIGNMENT_WINDOW = 64 };

size_t assignment_slots(const job_t *job);

// Adds the job to a worker's planned ones, taking it from any other worker first.
void assignment_set(broker_t *broker, job_t *job, peer_t *worker);

// Moves a job into its worker's window, to wait there for bitcode.
void assignment_mark_fetching(broker_t *broker, job_t *job);

// Moves a job into its worker's window, and gives it a ticket.
void assignment_mark_sent(broker_t *broker, job_t *job);

// Takes the job from its worker, if it has one. A sent job is cancelled there.
void assignment_withdraw(broker_t *broker, job_t *job);

// Takes and returns the job that the worker has under that ticket, or null.
job_t *assignment_take(broker_t *broker, const peer_t *worker, uint64_t ticket);

void assignment_set_condition(broker_t *broker, peer_t *worker, condition_t condition);

// Gives the worker a new serial, so that the directory knows of nothing that it holds.
void assignment_renumber(broker_t *broker, peer_t *worker);

// Once a fleet has workers that only time, they get all its timed runs.
bool assignment_wants_timer(const broker_t *broker, const job_t *job);

// Of the ready workers that may take the job, the one with the least load, or null.
peer_t *assignment_lightest(const broker_t *broker, const job_t *job);

#endif
