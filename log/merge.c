#include "log/merge.h"

#include "log/identify.h"
#include "log/reader.h"

// Each temporary table maps the ids of one of the other log's tables to ours.
#define MAP(name, select)                                                                          \
    "CREATE TEMP TABLE " name " (old INTEGER PRIMARY KEY, new INTEGER);"                           \
    "INSERT OR IGNORE INTO " name " " select ";"

// clang-format off
static const char *const STEPS[] = {
    "CREATE TEMP TABLE known (client, sequence, PRIMARY KEY (client, sequence)) WITHOUT ROWID;"
    "INSERT OR IGNORE INTO known SELECT e.client, s.sequence FROM main.Steps s "
    "  CROSS JOIN main.Episodes e ON e.id = s.episode "
    "  WHERE e.client IN (SELECT m.id FROM main.Clients m JOIN other.Clients USING (name));",

    "INSERT INTO main.Clients (name, fingerprint, next, first_seen) "
    "  SELECT name, fingerprint, next, first_seen FROM other.Clients WHERE true "
    "  ON CONFLICT (name) DO UPDATE SET next = max(next, excluded.next);"
    MAP("client_ids", "SELECT o.id, m.id FROM other.Clients o JOIN main.Clients m USING (name)"),

    "INSERT OR IGNORE INTO main.Programs (uri, state, instructions) "
    "  SELECT uri, state, instructions FROM other.Programs;"
    MAP("program_ids",
        "SELECT o.id, m.id FROM other.Programs o JOIN main.Programs m USING (uri, state)")
    "INSERT OR IGNORE INTO main.Files (digest, data) SELECT digest, data FROM other.Files;"
    "INSERT INTO main.Sources SELECT p.new, s.position, s.name, f.id FROM other.Sources s "
    "  JOIN program_ids p ON p.old = s.program JOIN other.Files o ON o.id = s.file "
    "  JOIN main.Files f USING (digest) WHERE p.new NOT IN (SELECT program FROM main.Sources);",

    "INSERT OR IGNORE INTO main.Environments (digest, settings) "
    "  SELECT digest, settings FROM other.Environments;"
    MAP("environment_ids",
        "SELECT o.id, m.id FROM other.Environments o JOIN main.Environments m USING (digest)")
    "INSERT OR IGNORE INTO main.Actions (name, pipeline, number) "
    "  SELECT name, pipeline, number FROM other.Actions;"
    MAP("action_ids", "SELECT o.id, m.id FROM other.Actions o "
        "JOIN main.Actions m USING (name, pipeline, number)")
    "INSERT OR IGNORE INTO main.Spaces (name) SELECT name FROM other.Spaces;"
    MAP("space_ids", "SELECT o.id, m.id FROM other.Spaces o JOIN main.Spaces m USING (name)"),

    "INSERT OR IGNORE INTO main.Recorded (state, space, value, message) "
    "  SELECT state, s.new, value, message FROM other.Recorded JOIN space_ids s ON s.old = space;"
    "CREATE TEMP TABLE seen (state, space, id, PRIMARY KEY (state, space)) WITHOUT ROWID;"
    "INSERT OR IGNORE INTO seen SELECT state, space, id FROM main.Vectors;"
    "INSERT INTO main.Vectors (state, space, data) "
    "  SELECT v.state, s.new, v.data FROM other.Vectors v CROSS JOIN space_ids s ON s.old = v.space "
    "  WHERE NOT EXISTS (SELECT 1 FROM seen WHERE state = +v.state AND space = +s.new);"
    "INSERT OR IGNORE INTO seen SELECT state, space, id FROM main.Vectors "
    "  WHERE id > (SELECT coalesce(max(id), 0) FROM seen);"
    MAP("vector_ids", "SELECT v.id, k.id FROM other.Vectors v CROSS JOIN space_ids s "
        "ON s.old = v.space CROSS JOIN seen k ON k.state = +v.state AND k.space = +s.new"),

    // Rows keep their order, so an episode's come after the new row of its old `after_cursor`.
    "CREATE TEMP TABLE fresh (place INTEGER PRIMARY KEY, old INTEGER UNIQUE);"
    "INSERT INTO fresh (old) SELECT s.id FROM other.Steps s "
    "  CROSS JOIN other.Episodes e ON e.id = s.episode CROSS JOIN client_ids c ON c.old = e.client "
    "  WHERE NOT EXISTS (SELECT 1 FROM known WHERE client = +c.new AND sequence = +s.sequence) "
    "  ORDER BY s.id;"
    "INSERT OR IGNORE INTO main.Episodes (client, number, program, reward_space, parent_number, "
    "  first_step, parent_steps, environment, after_cursor, time) "
    "  SELECT c.new, number, p.new, reward_space, parent_number, first_step, parent_steps, v.new, "
    "  (SELECT coalesce(max(id), 0) FROM main.Steps) + coalesce((SELECT place FROM fresh "
    "  WHERE old <= e.after_cursor ORDER BY old DESC LIMIT 1), 0), time FROM other.Episodes e "
    "  CROSS JOIN client_ids c ON c.old = client CROSS JOIN program_ids p ON p.old = program "
    "  LEFT JOIN environment_ids v ON v.old = environment ORDER BY e.id;"
    MAP("episode_ids", "SELECT o.id, m.id FROM other.Episodes o CROSS JOIN client_ids c "
        "ON c.old = o.client CROSS JOIN main.Episodes m ON m.client = c.new AND m.number = o.number"),

    "INSERT OR IGNORE INTO main.Prefixes SELECT e.new, position, a.new, next_state, instructions "
    "  FROM other.Prefixes JOIN episode_ids e ON e.old = episode JOIN action_ids a ON a.old = action;"
    "INSERT OR IGNORE INTO main.Notes SELECT e.new, step, name, value "
    "  FROM other.Notes JOIN episode_ids e ON e.old = episode;"
    "INSERT INTO main.Steps (sequence, episode, step, state, action, next_state, instructions, "
    "  reward, terminated, truncated, outcome, message, vector, next_vector) "
    "  SELECT sequence, e.new, step, state, a.new, next_state, instructions, reward, terminated, "
    "  truncated, outcome, message, v.new, w.new FROM fresh f "
    "  CROSS JOIN other.Steps s ON s.id = f.old CROSS JOIN episode_ids e ON e.old = episode "
    "  CROSS JOIN action_ids a ON a.old = action LEFT JOIN vector_ids v ON v.old = vector "
    "  LEFT JOIN vector_ids w ON w.old = next_vector ORDER BY f.place;",

    "DROP TABLE known; DROP TABLE seen; DROP TABLE fresh; DROP TABLE client_ids;"
    "DROP TABLE program_ids; DROP TABLE environment_ids; DROP TABLE action_ids;"
    "DROP TABLE space_ids; DROP TABLE vector_ids; DROP TABLE episode_ids;",
};
// clang-format on

static status_t copy(database_t *into, bool steps, bool states, err_t *err) {
    TRY(database_run(into, "BEGIN", err)); // not IMMEDIATE, which would lock the other log too
    for (size_t i = 0; steps && i < COUNT_OF(STEPS); i++) {
        TRY(database_run(into, STEPS[i], err));
    }
    if (states) {
        TRY(database_run(into, SCHEMA_COMPILERGYM, err));
        TRY(database_run(into,
                         "INSERT OR IGNORE INTO main.States SELECT * FROM other.States;"
                         "INSERT OR IGNORE INTO main.Observations SELECT * FROM other.Observations",
                         err));
    }
    return database_run(into, "COMMIT", err);
}

status_t merge_log(database_t *into, const char *path, bool only_states, err_t *err) {
    reader_t *reader = NULL;
    TRY(reader_open(path, &reader, err));
    bool steps = reader->has_steps && !only_states;
    bool states = reader->has_states;
    SCOPED_TEXT name = reader->is_frozen ? identify_immutable_uri(path) : identify_plain_name(path);
    reader_close(&reader);
    char *attach = memory_check(sqlite3_mprintf("ATTACH %Q AS other", name));
    status_t status = database_run(into, attach, err);
    sqlite3_free(attach);
    TRY(status);
    status = copy(into, steps, states, err);
    database_roll_back(into);
    database_run(into, "DETACH other", NULL);
    return status;
}
