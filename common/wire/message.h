// The messages of the protocol, as typed structs. docs/reference/protocol.md explains each field.
// A decoded message borrows from its packet. In every field, zero means absent.
#ifndef COMMON_WIRE_MESSAGE_H
#define COMMON_WIRE_MESSAGE_H

#include "common/base/digest.h"
#include "common/base/memory.h"

enum {
    PROTOCOL_VERSION = 1,

    WIRE_MAX_DEPTH = 16,
    WIRE_MAX_ELEMENTS = 1 << 21, // MessagePack values in one frame
    WIRE_MAX_ITEMS = 1 << 16,    // in one message, and unanswered for one client
    WIRE_MAX_ACTIONS = 1 << 16,  // in one item
    WIRE_MAX_PATH = 1 << 18,
    WIRE_MAX_SOURCES = 4096,
    WIRE_MAX_SPACES = 64,
    WIRE_MAX_RUNS = 10000, // timed ones in an item, and warm-ups
    WIRE_MAX_NAME_BYTES = 255,

    PING_INTERVAL_MS = 500,
    SILENCE_LIMIT_MS = 5000, // after this, a worker or logger is lost
};

#define WIRE_MAX_FRAME_BYTES (256 * MIB)
#define WIRE_MAX_PAYLOAD_BYTES (192 * MIB) // a program's sources, or one result's observations
#define WIRE_MAX_DECODED_BYTES (64 * MIB)  // what decoding adds to one frame
#define WIRE_CREDIT_BYTES (512 * MIB)      // of unanswered requests once decoded, for one client
#define WIRE_UNREAD_BYTES (64 * MIB)       // with more waiting for a client, its work pauses

#define ARRAY_OF(type)                                                                             \
    struct {                                                                                       \
        type *at; /* NOLINT(bugprone-macro-parentheses): a type */                                 \
        size_t count;                                                                              \
    }

typedef enum {
    MESSAGE_NONE,
    MESSAGE_HELLO,
    MESSAGE_WELCOME,
    MESSAGE_REFUSED,
    MESSAGE_WHO,
    MESSAGE_PING,
    MESSAGE_PONG,
    MESSAGE_BYE,
    MESSAGE_REQUEST,
    MESSAGE_REPLY,
    MESSAGE_CANCEL,
    MESSAGE_FETCH,
    MESSAGE_BLOB,
    MESSAGE_STATUS,
    MESSAGE_REPORT,
    MESSAGE_LOG,
    MESSAGE_LOGGED,
    MESSAGE_READ,
    MESSAGE_PAGE,
    MESSAGE_UNKNOWN, // an enumeration's value past its names stands for a newer peer's
} message_type_t;

typedef enum { ROLE_NONE, ROLE_CLIENT, ROLE_WORKER, ROLE_LOGGER, ROLE_UNKNOWN } role_t;
typedef enum { OP_STEP, OP_LOAD, OP_UNKNOWN } op_t;
typedef enum { NEED_NOTHING, NEED_PATH, NEED_SOURCES, NEED_STATE, NEED_FILES, NEED_UNKNOWN } need_t;
typedef enum { CAUSE_LOST, CAUSE_CRASH, CAUSE_TIME, CAUSE_MEMORY, CAUSE_UNKNOWN } cause_t;
typedef enum { PHASE_IDLE, PHASE_LOAD, PHASE_PASS, PHASE_OBSERVE, PHASE_UNKNOWN } phase_t;
typedef enum { VALUE_NONE, VALUE_INTEGER, VALUE_TEXT, VALUE_BYTES } value_kind_t;

// An observation.
typedef struct {
    value_kind_t kind;
    int64_t integer;
    slice_t data;
} value_t;

typedef struct {
    digest_t id;
    slice_t name;
    slice_t data;
} blob_t;

// An action that was taken, and the state that it led to.
typedef struct {
    slice_t action;
    digest_t state;
} hop_t;

typedef struct {
    digest_t state;
    uint64_t instructions;
} step_t;

typedef enum { MODE_NONE, MODE_BUILD, MODE_CHECK, MODE_RUN, MODE_UNKNOWN } run_mode_t;
typedef enum {
    SANITIZER_NONE,
    SANITIZER_ADDRESS,
    SANITIZER_MEMORY,
    SANITIZER_THREAD,
    SANITIZER_UNKNOWN,
} sanitizer_t;

// An item's wish to have its last state built, and perhaps run.
typedef struct {
    digest_t manifest; // with no mode, it only makes TextSizeBytes that of the linked program
    run_mode_t mode;
    digest_t origin; // the unoptimised state, whose build says what the output should be
    digest_t rival;  // a state to time in turn with it
    sanitizer_t sanitizer;
    bool rebuild;
    uint64_t codegen_level;
    uint64_t warmups;
    uint64_t runs;
    ARRAY_OF(blob_t) files;   // the manifest and its inputs
    ARRAY_OF(hop_t) path;     // from `origin` to `rival`
    ARRAY_OF(blob_t) sources; // to a worker
} order_t;

// One timed run.
typedef struct {
    uint64_t wall_ns;
    uint64_t cpu_ns;
    uint64_t instructions;
    uint64_t started_us;
} sample_t;

typedef ARRAY_OF(sample_t) samples_t;

// What came of an order.
typedef struct {
    outcome_t outcome;
    digest_t binary;
    bool same_binary; // as the rival's, so that neither was run
    bool own_core;
    bool offline;
    slice_t message;
    slice_t host;
    uint64_t build_ns;
    samples_t samples;
    samples_t rival_samples;
} trial_t;

// One unit of work, from a client to the broker or from the broker to a worker.
typedef struct {
    uint64_t id;
    op_t op;
    digest_t state;
    ARRAY_OF(slice_t) actions;
    ARRAY_OF(slice_t) observe;
    uint64_t timeout_ms;
    uint64_t memory_mb;
    ARRAY_OF(blob_t) sources;
    digest_t origin; // `path` leads from here to `state`
    ARRAY_OF(hop_t) path;
    blob_t base; // to a worker: the bitcode of a state on the path
    bool empty;  // to a worker: drop everything held first
    order_t run;
    uint64_t unseen; // so many actions at the end need no id, but for the very last
} item_t;

typedef struct {
    uint64_t id;
    need_t need;
    status_t error;
    slice_t message;
    outcome_t outcome;
    digest_t state;        // of a load
    uint64_t instructions; // of a load
    ARRAY_OF(step_t) steps;
    ARRAY_OF(value_t) values;
    uint64_t reused;   // from a worker: steps that it remembered
    digest_t diverged; // from a worker: the state of the path that a replay did not reach
    trial_t run;
} result_t;

// How a worker's predecessor ended.
typedef struct {
    cause_t cause;
    uint64_t id;
    phase_t phase;
    uint64_t index; // of the action, in the item
    digest_t state;
    uint64_t limit; // the one that was passed: milliseconds or MiB
    slice_t message;
} death_t;

// An action that passed without being logged.
typedef struct {
    slice_t action;
    slice_t pipeline;
    uint64_t action_number;
    digest_t state;
    uint64_t instructions;
} move_t;

// A program's files.
typedef struct {
    slice_t benchmark;
    digest_t start;
    ARRAY_OF(blob_t) files;
} listing_t;

// A tag, or a value attached to an episode or a step.
typedef struct {
    uint64_t episode;
    uint64_t step_number; // 1 + the step, or 0 for the episode itself
    slice_t name;
    value_t value; // bytes are float64 values
    double real;   // if `value` is absent
} note_t;

typedef struct {
    uint64_t number;
    slice_t benchmark;
    digest_t start;
    uint64_t instructions;
    slice_t reward_space;
    uint64_t parent;
    uint64_t first_step;
    uint64_t parent_steps; // how many of the parent's steps come before `prefix`
    ARRAY_OF(move_t) prefix;
    digest_t environment;
    slice_t vector_space;
} episode_t;

typedef struct {
    uint64_t episode;
    uint64_t step;
    digest_t state;
    slice_t action;
    slice_t pipeline;
    uint64_t action_number; // 1 + the index in the episode's action space
    digest_t next_state;
    uint64_t instructions;
    double reward; // NaN: none
    bool terminated;
    bool truncated;
    outcome_t outcome;
    slice_t message;
    slice_t vector; // as common/env/vector.h packs it
    slice_t next_vector;
} row_t;

// Each type uses a few of the fields; schema.c lists which.
typedef struct {
    message_type_t type;

    uint64_t version;
    role_t role;
    slice_t name;
    slice_t host;
    uint64_t pid;
    uint64_t supervisor_pid;
    slice_t fingerprint;
    digest_t build;      // of a worker and its LLVM
    digest_t generators; // the programs that it generates IR with
    death_t death;
    bool timing_only;

    bool logging;
    bool reuse;
    uint64_t workers;
    uint64_t credit_items;
    uint64_t credit_bytes;

    status_t error;
    slice_t message;

    uint64_t stage;
    uint64_t limit_ms;
    uint64_t resident_bytes;
    bool draining;

    ARRAY_OF(item_t) items;
    ARRAY_OF(result_t) results;
    ARRAY_OF(uint64_t) ids;
    blob_t blob;
    struct cJSON *report;

    uint64_t first;
    uint64_t base;
    uint64_t next;
    ARRAY_OF(episode_t) episodes;
    ARRAY_OF(row_t) rows;
    ARRAY_OF(note_t) notes;
    ARRAY_OF(listing_t) programs;
    ARRAY_OF(blob_t) environments;
    uint64_t pending;
    uint64_t recorded;
    bool lacks;

    uint64_t after;
    uint64_t cursor;
    uint64_t end;
    slice_t lines;
} message_t;

#endif
