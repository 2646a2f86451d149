// What a job process and its warden tell each other, and the limits of a command.
#ifndef WORKER_RUN_EXEC_REQUEST_H
#define WORKER_RUN_EXEC_REQUEST_H

#include "common/base/memory.h"

#include <sched.h>
#include <stdint.h>

#define WARDEN_RUN_FOLDER "run"               // in the scratch folder
#define WARDEN_MOST_OUTPUT_BYTES (256 * MIB)  // of one file or stream
#define WARDEN_MOST_FOLDER_BYTES (1024 * MIB) // of the run's folder

enum { WARDEN_MOST_TASKS = 256 }; // processes and threads

// Followed by `bytes` of NUL-terminated strings: the file for standard input, the words of the
// command, and its environment. One with no words is ignored, but cancels a command under way.
typedef struct {
    uint64_t bytes;
    uint64_t word_count;
    uint64_t timeout_ms;
    uint64_t memory_mb;
    cpu_set_t cpus;
} exec_request_t;

typedef enum {
    ENDING_OWN, // see `wait_status`
    ENDING_UNSTARTED,
    ENDING_CANCELLED,
    ENDING_TIME,
    ENDING_MEMORY,
    ENDING_OUTPUT,
    ENDING_FOLDER,
    ENDING_TASKS,
    ENDING_WARDEN_LOST,
} ending_t;

typedef struct {
    ending_t ending;
    int wait_status;
    int error_number;    // of ENDING_UNSTARTED
    bool offline;        // it had no network
    uint64_t started_us; // since 1970
    uint64_t wall_ns;
    uint64_t cpu_ns;
    uint64_t instructions; // 0 without a counter
} execution_t;

#endif
