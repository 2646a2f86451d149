// The checks of a log that need no fleet: damage, gaps, repeats, and rows that name missing ones.
#ifndef LOG_CHECK_H
#define LOG_CHECK_H

#include "log/reader.h"

typedef struct {
    void (*add)(void *context, const char *fault);
    void *context;
} fault_sink_t;

// Gives `sink` a line for each fault. A read that fails shows in reader_check().
void check_log(reader_t *reader, fault_sink_t sink);

#endif
