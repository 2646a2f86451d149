// The status reports of a fleet's brokers, as one.
#ifndef CLIENT_NET_REPORTS_H
#define CLIENT_NET_REPORTS_H

#include "client/net/shard.h"

// Returns new JSON text, or null unless every shard has a report; those are used up. With several,
// lists are joined and amounts added, the first speaks for the rest, and `shards` has each whole.
char *reports_merge(shard_t *shards, size_t count);

#endif
