// Sending a job to its worker, with what that worker needs to reach the job's state: nothing, a
// path to replay, bitcode fetched from another worker, or the program's sources.
#ifndef BROKER_CORE_DISPATCH_H
#define BROKER_CORE_DISPATCH_H

#include "broker/core/state.h"

// Finds the latest position on the job's chain whose state a worker or a blob has.
bool dispatch_find_base(broker_t *broker, const job_t *job, size_t *position);

// Takes a planned job out of that list: sends it, starts a fetch for it, or asks its client.
void dispatch_send(broker_t *broker, job_t *job);

void dispatch_receive_blob(broker_t *broker, peer_t *worker, const blob_t *blob);

// Only a worker can check bitcode against its id. This is for bitcode that one has turned down.
void dispatch_drop_blob(broker_t *broker, const digest_t *state);

// Gives up on the fetches that the worker was asked for.
void dispatch_abandon_fetches(broker_t *broker, peer_t *worker);

#endif
