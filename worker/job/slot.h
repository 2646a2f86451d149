// A page of memory shared by the supervisor and one job process. The job says what it is doing and
// under which limits; the supervisor enforces them, and reads the page as the job's last words.
#ifndef WORKER_JOB_SLOT_H
#define WORKER_JOB_SLOT_H

#include "common/wire/message.h"

#include <stdatomic.h>

enum { SLOT_MESSAGE_SIZE = 512 };

typedef struct {
    // Read while the job runs.
    _Atomic uint64_t stage;    // changes whenever the job enters or leaves LLVM
    _Atomic uint64_t limit_ms; // 0 outside LLVM
    _Atomic uint64_t limit_mb;

    // Read once it has ended.
    uint64_t item_id;
    phase_t phase;
    uint64_t index;
    digest_t state;
    bool give_up; // a replacement would fare no better; `message` says why
    char message[SLOT_MESSAGE_SIZE];
} slot_t;

#endif
