// What a broker is started with.
#ifndef BROKER_CORE_OPTIONS_H
#define BROKER_CORE_OPTIONS_H

#include "common/base/digest.h"

typedef struct broker broker_t;

typedef struct {
    bool logging;
    size_t cache_bytes; // 0: no result is reused
    size_t directory_bytes;
    size_t blob_bytes;
    size_t disk_bytes; // 0: there is no cache on disk; see persist.h
    digest_t build;    // the broker's own

    // Far from that of any earlier broker: a worker may still die of an item that it had from one,
    // and name its id.
    uint64_t first_serial;

    uint64_t pid;     // these two are only reported
    const char *host; // must outlive the broker

    // Told of each arrival, departure, refusal and failure. May be null.
    void (*announce)(const char *event, const char *text);
    void (*warn)(const char *event, const char *text); // the same, for trouble with the disk
} broker_options_t;

#endif
