// One broker of a fleet, with all that a client keeps for it. Most fleets have one.
#ifndef CLIENT_NET_SHARD_H
#define CLIENT_NET_SHARD_H

#include "client/net/calls.h"
#include "client/net/journal.h"
#include "client/net/wait_timeout.h"
#include "common/wire/link.h"

enum { CLIENT_NAME_BYTES = 12, MOST_SHARDS = LINK_MOST_AT_ONCE };

typedef struct {
    // Each shard numbers its own rows, so each has its own name: its log can merge with the others.
    char name[2 * CLIENT_NAME_BYTES + 1];
    char *endpoint;
    link_t *link;
    calls_t calls;
    journal_t journal;
    batch_t batch;
    buffer_t frame;

    // What the broker has said.
    uint64_t packets;
    uint64_t replies;
    bool welcomed;
    bool logging;
    uint64_t workers;
    bool wants_report;
    struct cJSON *report;
    char log_complaint[400];
} shard_t;

// One wait's view of a shard. Signs of life show as changes in the shard's counts, so those that
// another thread took in count too.
typedef struct {
    wait_timeout_t timeout;
    uint64_t packets;
    uint64_t replies;
    uint64_t saved;
} shard_wait_t;

// Does not wait. Call shard_release() whatever the result.
status_t shard_open(shard_t *shard, slice_t endpoint, const char *keys, err_t *err);

// The link must be closed, or belong to another process.
void shard_release(shard_t *shard);

void shard_send_calls(shard_t *shard);
void shard_send_log(shard_t *shard, int64_t now_ms, bool urgent);

// Fails if the message is a refusal.
status_t shard_handle(shard_t *shard, packet_t *packet, int64_t now_ms, err_t *err);

shard_wait_t shard_wait_begin(const shard_t *shard, int64_t limit_ms);

// Fails once something that the shard needs has been missing for too long.
status_t shard_wait_check(const shard_t *shard, shard_wait_t *shard_wait, int64_t elapsed_ms,
                          bool for_log, err_t *err);

#endif
