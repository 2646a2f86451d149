// A peer's connection to the broker: the handshake, pings, and rejoining after any break.
//
// A new connection has a new routing id, which the broker answers with "who"; the link then says
// hello again. Whatever was in flight may be lost, so each welcome tells the caller to start over.
// A link may move between threads under a lock, but never crosses a fork().
#ifndef COMMON_WIRE_LINK_H
#define COMMON_WIRE_LINK_H

#include "common/wire/encode.h"
#include "common/wire/packet.h"

enum { LINK_MOST_AT_ONCE = 64 };

// The flag of every peer. `path` is a `const char **`.
#define LINK_KEYS_FLAG(path)                                                                       \
    {"keys", 0,      FLAG_TEXT,                                                                    \
     (path), "FILE", .help = "from 'optfleet keygen' (default: $OPTFLEET_KEYS)"}

typedef struct link link_t;

typedef struct {
    const char *endpoint; // or an endpoint file, which is followed when it changes
    role_t role;
    const char *name;        // stays the same across reconnects
    const char *fingerprint; // null: take the fleet's, and hold to it
    uint64_t supervisor_pid;
    const death_t *death; // told until the first welcome; must live that long
    const char *keys;     // a key file; null: any in the endpoint file, or $OPTFLEET_KEYS
    bool timing_only;     // a worker that takes nothing but timed runs
    digest_t build;       // these two are a worker's; see message_t
    digest_t generators;
} link_options_t;

// Does not wait for the broker, which may start later.
status_t link_open(const link_options_t *options, link_t **link, err_t *err);

// Says goodbye, and gives queued messages a moment to leave.
void link_close(link_t **link);

// Waits up to `timeout_ms` for a message, and keeps the link alive meanwhile. Returns null if none
// came, a signal did, or `wake_fd` (-1 for none) became readable. The caller releases the packet.
// Keys that do not fit come as a `refused`.
packet_t *link_receive(link_t *link, int64_t timeout_ms, int wake_fd);

// The same for several links. `*index` becomes the sender's; pass it again, so that they take
// turns.
packet_t *link_receive_any(link_t *const *links, size_t count, int64_t timeout_ms, int wake_fd,
                           size_t *index);

// Sending never blocks. Before a welcome these do nothing.
void link_send(link_t *link, const message_t *message);
void link_send_frame(link_t *link, slice_t frame);

// Sends a batch, if it holds anything, as a message of `type`, and empties it.
void link_send_batch(link_t *link, message_type_t type, batch_t *batch);

// What a worker's pings say: a number that changes with each stage of work, and that stage's limit.
void link_set_progress(link_t *link, uint64_t stage, uint64_t limit_ms);

// Has the broker take back a worker's queue, and send it no more.
void link_drain(link_t *link);

// What is known to keep the link from joining, or "". A worker's or logger's link prints it too.
const char *link_trouble(const link_t *link);

bool link_is_joined(const link_t *link);

// Empty until the fleet has one.
const char *link_fingerprint(const link_t *link);

#endif
