// A job's chain: the client's path, if it sent one, and then the steps that are known so far.
// Position 0 is its first state, and the action at a position leads to the next one.
#ifndef BROKER_CORE_CHAIN_H
#define BROKER_CORE_CHAIN_H

#include "broker/core/state.h"

static inline size_t chain_end(const job_t *job) {
    return job->item->path.count + job->done;
}

static inline const digest_t *chain_state(const job_t *job, size_t position) {
    const item_t *item = job->item;
    if (position > item->path.count) {
        return &job->steps[position - item->path.count - 1].state;
    }
    if (position == item->path.count) {
        return &item->state;
    }
    return position == 0 ? &item->origin : &item->path.at[position - 1].state;
}

static inline slice_t chain_action(const job_t *job, size_t position) {
    const item_t *item = job->item;
    return position < item->path.count ? item->path.at[position].action
                                       : item->actions.at[position - item->path.count];
}

static inline const digest_t *chain_last(const job_t *job) {
    return chain_state(job, chain_end(job));
}

#endif
