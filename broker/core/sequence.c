#include "broker/core/sequence.h"

static void extend(broker_t *broker, sequence_name_t *name, slice_t action) {
    broker->key.size = 0;
    buffer_append(&broker->key, name, sizeof *name);
    buffer_append(&broker->key, action.data, action.size);
    name->digest = digest_of(buffer_slice(&broker->key));
}

sequence_name_t sequence_name(broker_t *broker, const item_t *item) {
    sequence_name_t name = {0};
    for (size_t i = 0; i < item->actions.count; i++) {
        extend(broker, &name, item->actions.at[i]);
    }
    return name;
}

void sequence_recall(broker_t *broker, job_t *job) {
    size_t count = job->item->actions.count;
    if (!job->item->unseen || job->done == count || job->history.failure) {
        return;
    }
    sequence_name_t name = sequence_name(broker, job->item);
    const step_t *last = cache_step(&broker->cache, &job->item->state, TABLE_KEY(name));
    if (last && digest_is_set(&last->state)) {
        memset(job->steps + job->done, 0, (count - job->done) * sizeof(step_t));
        job->steps[count - 1] = *last;
        job->done = count;
    }
}

// Returns the length of the longest prefix that was noted before, and notes the longer ones.
static size_t note_prefixes(broker_t *broker, const item_t *item) {
    sequence_name_t name = {0};
    size_t known = 0;
    for (size_t i = 0; i < item->actions.count && broker->cache.limit_bytes; i++) {
        extend(broker, &name, item->actions.at[i]);
        if (cache_step(&broker->cache, &item->state, TABLE_KEY(name))) {
            known = i + 1;
        } else {
            cache_add_step(&broker->cache, &item->state, TABLE_KEY(name), &(step_t){0});
        }
    }
    return known;
}

size_t sequence_unseen(broker_t *broker, job_t *job) {
    const item_t *item = job->item;
    if (!item->unseen) {
        return 0;
    }
    if (!job->prefixes_noted) {
        size_t wanted = item->actions.count > item->unseen ? item->actions.count - item->unseen : 0;
        size_t known = note_prefixes(broker, item);
        job->identified = known > wanted ? known : wanted;
        job->prefixes_noted = true;
    }
    size_t first = job->identified > job->done ? job->identified : job->done;
    return job->history.stop > first ? job->history.stop - first : 0;
}
