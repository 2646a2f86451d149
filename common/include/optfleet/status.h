// Status codes, step outcomes and the error record of liboptfleet. Included by <optfleet.h>.
// Numbers are never reused or changed; later releases may add more.
#ifndef OPTFLEET_STATUS_H
#define OPTFLEET_STATUS_H

typedef enum {
    OPTFLEET_OK = 0,
    OPTFLEET_BAD_ARGUMENT = 1, // misuse of a call, flag or message field
    OPTFLEET_BAD_ACTION = 2,   // an unknown, malformed or refused action
    OPTFLEET_BAD_PROGRAM = 3,  // a program that cannot be compiled or loaded
    OPTFLEET_NOT_FOUND = 4,    // no such file or program
    OPTFLEET_UNAVAILABLE = 5,  // no broker, worker or logger in the time allowed
    OPTFLEET_REFUSED = 6,      // the broker turned this peer away
    OPTFLEET_OVERLOADED = 7,   // a limit of size or count was passed
    OPTFLEET_INTERRUPTED = 8,  // the interrupt callback asked to stop
    OPTFLEET_SYSTEM = 9,       // the operating system or SQLite failed
    OPTFLEET_FAILED = 10,      // an observation could not be computed
    OPTFLEET_BAD_MESSAGE = 11, // a frame that is not a message
} optfleet_status_t;

// How a step ended. A failed step is a result, not an error: the call still returns OPTFLEET_OK.
typedef enum {
    OPTFLEET_PASS = 0,
    OPTFLEET_OPT_FAILED = 1, // a pass crashed, passed a limit or left invalid IR
    OPTFLEET_COMPILE_FAILED = 2,
    OPTFLEET_EXEC_FAILED = 3,
    OPTFLEET_EVAL_FAILED = 4,
} optfleet_outcome_t;

// Filled in only when a call fails. The message is one line: the cause, then the cure.
typedef struct {
    optfleet_status_t status;
    char message[1020];
} optfleet_error_t;

#endif
