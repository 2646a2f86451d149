// A job's life as its client sees it: admission, the walk through the cache, joining, the answer.
// Each function that answers a job also frees it.
#ifndef BROKER_CORE_JOB_H
#define BROKER_CORE_JOB_H

#include "broker/core/state.h"

// Takes on a request's items. One with the id of an unanswered job replaces that job.
void job_admit_all(broker_t *broker, peer_t *client, packet_t *packet);

// These send no reply.
void job_cancel(broker_t *broker, peer_t *client, uint64_t id);
void job_cancel_all(broker_t *broker, peer_t *client);

// Gets as far as the cache and jobs in flight allow. Returns true if the job needs a worker, and
// false if it has been answered, or now follows another or waits for the disk.
bool job_advance(broker_t *broker, job_t *job);

// Advances a job that is in no list, and puts it last in its client's queue if it needs a worker.
void job_start(broker_t *broker, job_t *job);

// Gives a client that has read its replies its turn again.
void job_resume(broker_t *broker, peer_t *client);

// Takes the job from any worker, and puts it first in its client's queue.
void job_requeue(broker_t *broker, job_t *job);

// The action at `index` fails, so only those before it are still to be taken.
void job_stop_at(job_t *job, size_t index, slice_t why);

// Forgets the steps and any failure found so far, and sends followers their own way.
void job_rewind(broker_t *broker, job_t *job);

// Fills in the observations of the job's last state that are known. Returns whether all are.
bool job_known_values(broker_t *broker, const job_t *job, value_t values[WIRE_MAX_SPACES]);

// Answers the job and its followers, with the job's steps and failure and these observations.
void job_finish_steps(broker_t *broker, job_t *job, value_t *values, const trial_t *trial);

// The same for a load, or an error.
void job_finish(broker_t *broker, job_t *job, result_t result);
void job_fail(broker_t *broker, job_t *job, const err_t *err);

// Asks the client for what it has not sent yet: the path, or else the sources.
void job_ask_client(broker_t *broker, job_t *job);

// The same for what a worker has asked for.
void job_pass_need(broker_t *broker, job_t *job, need_t need);

void history_destroy(void *history);

#endif
