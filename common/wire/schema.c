#include "common/wire/schema.h"

#define KEY(text) {text, sizeof(text) - 1}
#define FIELD(owner, member, type) {KEY(#member), offsetof(owner, member), &(type)}
#define FIELDS(...) ((const field_t[]){__VA_ARGS__, {{NULL, 0}, 0, NULL}})
#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})
#define ENUM(list) {.kind = TYPE_ENUM, .bytes = sizeof(int), .names = (list)}
#define MAP(owner, ...) {.kind = TYPE_MAP, .bytes = sizeof(owner), .fields = FIELDS(__VA_ARGS__)}
#define TUPLE(owner, ...)                                                                          \
    {.kind = TYPE_TUPLE, .bytes = sizeof(owner), .fields = FIELDS(__VA_ARGS__)}
#define ARRAY(type, limit)                                                                         \
    {.kind = TYPE_ARRAY, .bytes = sizeof(any_array_t), .most = (limit), .element = &(type)}

static const type_t UINT = {.kind = TYPE_UINT, .bytes = sizeof(uint64_t)};
// Small enough that sums and unit conversions cannot overflow.
static const type_t AMOUNT = {.kind = TYPE_UINT, .bytes = sizeof(uint64_t), .most = 1ULL << 40};
// Fits SQLite's signed integers.
static const type_t SERIAL = {.kind = TYPE_UINT, .bytes = sizeof(uint64_t), .most = 1ULL << 62};
static const type_t BOOL = {.kind = TYPE_BOOL, .bytes = sizeof(bool)};
static const type_t REAL = {.kind = TYPE_REAL, .bytes = sizeof(double)};
static const type_t TEXT = {.kind = TYPE_TEXT, .bytes = sizeof(slice_t), .most = 1 << 16};
static const type_t NAME = {
    .kind = TYPE_TEXT, .bytes = sizeof(slice_t), .most = WIRE_MAX_NAME_BYTES};
static const type_t BYTES = {.kind = TYPE_BYTES, .bytes = sizeof(slice_t)};
static const type_t DIGEST = {.kind = TYPE_DIGEST, .bytes = sizeof(digest_t)};
static const type_t VALUE = {.kind = TYPE_VALUE, .bytes = sizeof(value_t)};
static const type_t JSON = {.kind = TYPE_JSON, .bytes = sizeof(void *)};

static const type_t MESSAGE_TYPE =
    ENUM(NAMES("", "hello", "welcome", "refused", "who", "ping", "pong", "bye", "request", "reply",
               "cancel", "fetch", "blob", "status", "report", "log", "logged", "read", "page"));
static const type_t ROLE = ENUM(NAMES("", "client", "worker", "logger"));
static const type_t OP = ENUM(NAMES("step", "load"));
static const type_t NEED = ENUM(NAMES("", "path", "sources", "state", "files"));
static const type_t MODE = ENUM(NAMES("", "build", "check", "run"));
static const type_t SANITIZER = ENUM(NAMES("", "address", "memory", "thread"));
static const type_t CAUSE = ENUM(NAMES("lost", "crash", "time", "memory"));
static const type_t PHASE = ENUM(NAMES("idle", "load", "pass", "observe"));
static const type_t STATUS = ENUM(STATUS_NAMES);
static const type_t OUTCOME = ENUM(OUTCOME_NAMES);

static const type_t BLOB =
    MAP(blob_t, FIELD(blob_t, id, DIGEST), FIELD(blob_t, name, TEXT), FIELD(blob_t, data, BYTES));
static const type_t HOP = TUPLE(hop_t, FIELD(hop_t, action, TEXT), FIELD(hop_t, state, DIGEST));
static const type_t STEP =
    TUPLE(step_t, FIELD(step_t, state, DIGEST), FIELD(step_t, instructions, AMOUNT));

static const type_t ACTIONS = ARRAY(TEXT, WIRE_MAX_ACTIONS);
static const type_t SPACE_NAMES = ARRAY(NAME, WIRE_MAX_SPACES);
static const type_t SOURCES = ARRAY(BLOB, WIRE_MAX_SOURCES);
static const type_t PATH = ARRAY(HOP, WIRE_MAX_PATH + WIRE_MAX_ACTIONS);
static const type_t STEPS = ARRAY(STEP, WIRE_MAX_ACTIONS);
static const type_t VALUES = ARRAY(VALUE, WIRE_MAX_SPACES);

// clang-format off
static const type_t ORDER = MAP(order_t,
    FIELD(order_t, manifest, DIGEST),
    FIELD(order_t, mode, MODE),
    FIELD(order_t, origin, DIGEST),
    FIELD(order_t, rival, DIGEST),
    FIELD(order_t, sanitizer, SANITIZER),
    FIELD(order_t, rebuild, BOOL),
    FIELD(order_t, codegen_level, AMOUNT),
    FIELD(order_t, warmups, AMOUNT),
    FIELD(order_t, runs, AMOUNT),
    FIELD(order_t, files, SOURCES),
    FIELD(order_t, path, PATH),
    FIELD(order_t, sources, SOURCES));

static const type_t SAMPLE = TUPLE(sample_t,
    FIELD(sample_t, wall_ns, SERIAL),
    FIELD(sample_t, cpu_ns, SERIAL),
    FIELD(sample_t, instructions, SERIAL),
    FIELD(sample_t, started_us, SERIAL));
static const type_t SAMPLES = ARRAY(SAMPLE, WIRE_MAX_RUNS);

static const type_t TRIAL = MAP(trial_t,
    FIELD(trial_t, outcome, OUTCOME),
    FIELD(trial_t, binary, DIGEST),
    FIELD(trial_t, same_binary, BOOL),
    FIELD(trial_t, own_core, BOOL),
    FIELD(trial_t, offline, BOOL),
    FIELD(trial_t, message, TEXT),
    FIELD(trial_t, host, NAME),
    FIELD(trial_t, build_ns, SERIAL),
    FIELD(trial_t, samples, SAMPLES),
    FIELD(trial_t, rival_samples, SAMPLES));

const type_t SCHEMA_ITEM = MAP(item_t,
    FIELD(item_t, id, UINT),
    FIELD(item_t, state, DIGEST),
    FIELD(item_t, actions, ACTIONS),
    FIELD(item_t, observe, SPACE_NAMES),
    FIELD(item_t, timeout_ms, AMOUNT),
    FIELD(item_t, memory_mb, AMOUNT),
    FIELD(item_t, op, OP),
    FIELD(item_t, sources, SOURCES),
    FIELD(item_t, origin, DIGEST),
    FIELD(item_t, path, PATH),
    FIELD(item_t, base, BLOB),
    FIELD(item_t, empty, BOOL),
    FIELD(item_t, run, ORDER),
    FIELD(item_t, unseen, AMOUNT));

const type_t SCHEMA_RESULT = MAP(result_t,
    FIELD(result_t, id, UINT),
    FIELD(result_t, steps, STEPS),
    FIELD(result_t, values, VALUES),
    FIELD(result_t, outcome, OUTCOME),
    FIELD(result_t, need, NEED),
    FIELD(result_t, error, STATUS),
    FIELD(result_t, message, TEXT),
    FIELD(result_t, state, DIGEST),
    FIELD(result_t, instructions, AMOUNT),
    FIELD(result_t, reused, AMOUNT),
    FIELD(result_t, diverged, DIGEST),
    FIELD(result_t, run, TRIAL));

static const type_t DEATH = MAP(death_t,
    FIELD(death_t, cause, CAUSE),
    FIELD(death_t, id, UINT),
    FIELD(death_t, phase, PHASE),
    FIELD(death_t, index, AMOUNT),
    FIELD(death_t, state, DIGEST),
    FIELD(death_t, limit, AMOUNT),
    FIELD(death_t, message, TEXT));

static const type_t MOVE = TUPLE(move_t,
    FIELD(move_t, action, TEXT),
    FIELD(move_t, pipeline, TEXT),
    FIELD(move_t, action_number, AMOUNT),
    FIELD(move_t, state, DIGEST),
    FIELD(move_t, instructions, AMOUNT));
static const type_t PREFIX = ARRAY(MOVE, WIRE_MAX_PATH);

const type_t SCHEMA_FILE = MAP(blob_t,
    FIELD(blob_t, id, DIGEST),
    FIELD(blob_t, name, TEXT),
    FIELD(blob_t, data, BYTES));
static const type_t LOGGED_FILES = ARRAY(SCHEMA_FILE, WIRE_MAX_ITEMS);

const type_t SCHEMA_LISTING = MAP(listing_t,
    FIELD(listing_t, benchmark, TEXT),
    FIELD(listing_t, start, DIGEST),
    FIELD(listing_t, files, LOGGED_FILES));

const type_t SCHEMA_NOTE = TUPLE(note_t,
    FIELD(note_t, episode, SERIAL),
    FIELD(note_t, step_number, SERIAL),
    FIELD(note_t, name, NAME),
    FIELD(note_t, value, VALUE),
    FIELD(note_t, real, REAL));

const type_t SCHEMA_EPISODE = MAP(episode_t,
    FIELD(episode_t, number, SERIAL),
    FIELD(episode_t, benchmark, TEXT),
    FIELD(episode_t, start, DIGEST),
    FIELD(episode_t, instructions, AMOUNT),
    FIELD(episode_t, reward_space, NAME),
    FIELD(episode_t, parent, SERIAL),
    FIELD(episode_t, first_step, SERIAL),
    FIELD(episode_t, parent_steps, SERIAL),
    FIELD(episode_t, prefix, PREFIX),
    FIELD(episode_t, environment, DIGEST),
    FIELD(episode_t, vector_space, NAME));

const type_t SCHEMA_ROW = TUPLE(row_t,
    FIELD(row_t, episode, SERIAL),
    FIELD(row_t, step, SERIAL),
    FIELD(row_t, state, DIGEST),
    FIELD(row_t, action, TEXT),
    FIELD(row_t, pipeline, TEXT),
    FIELD(row_t, action_number, AMOUNT),
    FIELD(row_t, next_state, DIGEST),
    FIELD(row_t, instructions, AMOUNT),
    FIELD(row_t, reward, REAL),
    FIELD(row_t, terminated, BOOL),
    FIELD(row_t, truncated, BOOL),
    FIELD(row_t, outcome, OUTCOME),
    FIELD(row_t, message, TEXT),
    FIELD(row_t, vector, BYTES),
    FIELD(row_t, next_vector, BYTES));

static const type_t ITEMS = ARRAY(SCHEMA_ITEM, WIRE_MAX_ITEMS);
static const type_t RESULTS = ARRAY(SCHEMA_RESULT, WIRE_MAX_ITEMS);
static const type_t IDS = ARRAY(UINT, WIRE_MAX_ITEMS);
static const type_t EPISODES = ARRAY(SCHEMA_EPISODE, WIRE_MAX_ITEMS);
static const type_t ROWS = ARRAY(SCHEMA_ROW, WIRE_MAX_ITEMS);
static const type_t NOTES = ARRAY(SCHEMA_NOTE, WIRE_MAX_ITEMS);
static const type_t LISTINGS = ARRAY(SCHEMA_LISTING, WIRE_MAX_ITEMS);

#define OF(member, type) FIELD(message_t, member, type)
#define KIND OF(type, MESSAGE_TYPE)

static const field_t *const MESSAGES[MESSAGE_UNKNOWN + 1] = {
    [MESSAGE_NONE] = FIELDS(KIND),
    [MESSAGE_HELLO] = FIELDS(KIND, OF(version, UINT), OF(role, ROLE), OF(name, NAME),
        OF(host, NAME), OF(pid, AMOUNT), OF(supervisor_pid, AMOUNT), OF(fingerprint, NAME),
        OF(death, DEATH), OF(timing_only, BOOL), OF(build, DIGEST), OF(generators, DIGEST)),
    [MESSAGE_WELCOME] = FIELDS(KIND, OF(version, UINT), OF(fingerprint, NAME), OF(workers, AMOUNT),
        OF(logging, BOOL), OF(reuse, BOOL), OF(credit_items, AMOUNT), OF(credit_bytes, AMOUNT)),
    [MESSAGE_REFUSED] = FIELDS(KIND, OF(error, STATUS), OF(message, TEXT)),
    [MESSAGE_WHO] = FIELDS(KIND),
    [MESSAGE_PING] = FIELDS(KIND, OF(stage, UINT), OF(limit_ms, AMOUNT),
        OF(resident_bytes, SERIAL), OF(draining, BOOL)),
    [MESSAGE_PONG] = FIELDS(KIND, OF(fingerprint, NAME), OF(workers, AMOUNT)),
    [MESSAGE_BYE] = FIELDS(KIND),
    [MESSAGE_REQUEST] = FIELDS(KIND, OF(items, ITEMS)),
    [MESSAGE_REPLY] = FIELDS(KIND, OF(results, RESULTS)),
    [MESSAGE_CANCEL] = FIELDS(KIND, OF(ids, IDS)),
    [MESSAGE_FETCH] = FIELDS(KIND, OF(blob, BLOB)),
    [MESSAGE_BLOB] = FIELDS(KIND, OF(blob, BLOB)),
    [MESSAGE_STATUS] = FIELDS(KIND),
    [MESSAGE_REPORT] = FIELDS(KIND, OF(report, JSON)),
    [MESSAGE_LOG] = FIELDS(KIND, OF(name, NAME), OF(fingerprint, NAME), OF(first, SERIAL),
        OF(base, SERIAL), OF(episodes, EPISODES), OF(rows, ROWS), OF(notes, NOTES),
        OF(programs, LISTINGS), OF(environments, LOGGED_FILES)),
    [MESSAGE_LOGGED] = FIELDS(KIND, OF(name, NAME), OF(next, SERIAL), OF(message, TEXT),
        OF(pending, SERIAL), OF(recorded, SERIAL), OF(lacks, BOOL)),
    [MESSAGE_READ] = FIELDS(KIND, OF(name, NAME), OF(after, SERIAL)),
    [MESSAGE_PAGE] = FIELDS(KIND, OF(name, NAME), OF(after, SERIAL), OF(cursor, SERIAL),
        OF(end, SERIAL), OF(lines, BYTES), OF(message, TEXT)),
    [MESSAGE_UNKNOWN] = FIELDS(KIND),
};
// clang-format on

type_t schema_of_message(message_type_t type) {
    INVARIANT(type <= MESSAGE_UNKNOWN);
    return (type_t){.kind = TYPE_MAP, .bytes = sizeof(message_t), .fields = MESSAGES[type]};
}
