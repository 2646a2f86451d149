#include "log/schema.h"

#include "common/base/memory.h"

#include <inttypes.h>

// Steps and Vectors have no index but their keys, and every other index grows at a few places only
// or is small, so a row costs the same however large the log is. The view's CROSS JOINs keep Steps
// as the outer loop, which makes a range of cursors a range of that key.
static const char VERSION_1[] =
    "CREATE TABLE Clients (\n"
    "    id INTEGER PRIMARY KEY,\n"
    "    name TEXT NOT NULL UNIQUE,\n"
    "    fingerprint TEXT NOT NULL,\n"
    "    next INTEGER NOT NULL,\n"
    "    first_seen TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP\n"
    ");\n"
    "CREATE TABLE Programs (\n"
    "    id INTEGER PRIMARY KEY,\n"
    "    uri TEXT NOT NULL,\n"
    "    state BLOB NOT NULL,\n"
    "    instructions INTEGER NOT NULL,\n"
    "    UNIQUE (uri, state)\n"
    ");\n"
    "CREATE TABLE Files (\n"
    "    id INTEGER PRIMARY KEY,\n"
    "    digest BLOB NOT NULL UNIQUE,\n"
    "    data BLOB NOT NULL\n"
    ");\n"
    "CREATE TABLE Sources (\n"
    "    program INTEGER NOT NULL REFERENCES Programs,\n"
    "    position INTEGER NOT NULL,\n"
    "    name TEXT NOT NULL,\n"
    "    file INTEGER NOT NULL REFERENCES Files,\n"
    "    PRIMARY KEY (program, position)\n"
    ") WITHOUT ROWID;\n"
    "CREATE TABLE Environments (\n"
    "    id INTEGER PRIMARY KEY,\n"
    "    digest BLOB NOT NULL UNIQUE,\n"
    "    settings TEXT NOT NULL\n"
    ");\n"
    "CREATE TABLE Spaces (\n"
    "    id INTEGER PRIMARY KEY,\n"
    "    name TEXT NOT NULL UNIQUE\n"
    ");\n"
    "CREATE TABLE Vectors (\n"
    "    id INTEGER PRIMARY KEY,\n"
    "    state BLOB NOT NULL,\n"
    "    space INTEGER NOT NULL REFERENCES Spaces,\n"
    "    data BLOB NOT NULL\n"
    ");\n"
    "CREATE TABLE Recorded (\n"
    "    id INTEGER PRIMARY KEY,\n"
    "    state BLOB NOT NULL,\n"
    "    space INTEGER NOT NULL REFERENCES Spaces,\n"
    "    value,\n"
    "    message TEXT,\n"
    "    UNIQUE (state, space)\n"
    ");\n"
    "CREATE TABLE Recordings (\n"
    "    id INTEGER PRIMARY KEY,\n"
    "    what TEXT NOT NULL UNIQUE,\n"
    "    cursor INTEGER NOT NULL,\n"
    "    episode INTEGER NOT NULL\n"
    ");\n"
    "CREATE TABLE Actions (\n"
    "    id INTEGER PRIMARY KEY,\n"
    "    name TEXT NOT NULL,\n"
    "    pipeline TEXT NOT NULL,\n"
    "    number INTEGER NOT NULL,\n"
    "    UNIQUE (name, pipeline, number)\n"
    ");\n"
    "CREATE TABLE Episodes (\n"
    "    id INTEGER PRIMARY KEY,\n"
    "    client INTEGER NOT NULL REFERENCES Clients,\n"
    "    number INTEGER NOT NULL,\n"
    "    program INTEGER NOT NULL REFERENCES Programs,\n"
    "    reward_space TEXT,\n"
    "    parent_number INTEGER,\n"
    "    first_step INTEGER NOT NULL,\n"
    "    parent_steps INTEGER NOT NULL,\n"
    "    environment INTEGER REFERENCES Environments,\n"
    "    after_cursor INTEGER NOT NULL,\n"
    "    time REAL NOT NULL,\n"
    "    UNIQUE (client, number)\n"
    ");\n"
    "CREATE TABLE Prefixes (\n"
    "    episode INTEGER NOT NULL REFERENCES Episodes,\n"
    "    position INTEGER NOT NULL,\n"
    "    action INTEGER NOT NULL REFERENCES Actions,\n"
    "    next_state BLOB NOT NULL,\n"
    "    instructions INTEGER NOT NULL,\n"
    "    PRIMARY KEY (episode, position)\n"
    ") WITHOUT ROWID;\n"
    "CREATE TABLE Notes (\n"
    "    episode INTEGER NOT NULL REFERENCES Episodes,\n"
    "    step INTEGER NOT NULL,\n"
    "    name TEXT NOT NULL,\n"
    "    value,\n"
    "    PRIMARY KEY (episode, step, name)\n"
    ") WITHOUT ROWID;\n"
    "CREATE TABLE Steps (\n"
    "    id INTEGER PRIMARY KEY,\n"
    "    sequence INTEGER NOT NULL,\n"
    "    episode INTEGER NOT NULL REFERENCES Episodes,\n"
    "    step INTEGER NOT NULL,\n"
    "    state BLOB NOT NULL,\n"
    "    action INTEGER NOT NULL REFERENCES Actions,\n"
    "    next_state BLOB NOT NULL,\n"
    "    instructions INTEGER NOT NULL,\n"
    "    reward REAL,\n"
    "    terminated INTEGER NOT NULL,\n"
    "    truncated INTEGER NOT NULL,\n"
    "    outcome INTEGER NOT NULL,\n"
    "    message TEXT,\n"
    "    vector INTEGER REFERENCES Vectors,\n"
    "    next_vector INTEGER REFERENCES Vectors\n"
    ");\n"
    "CREATE VIEW Tags AS SELECT c.name || '-' || e.number AS episode_id, n.name, n.value\n"
    "FROM Notes n JOIN Episodes e ON e.id = n.episode JOIN Clients c ON c.id = e.client\n"
    "WHERE n.step < 0;\n"
    "CREATE VIEW StepValues AS SELECT c.name || '-' || e.number AS episode_id, n.step, n.name,\n"
    "    n.value\n"
    "FROM Notes n JOIN Episodes e ON e.id = n.episode JOIN Clients c ON c.id = e.client\n"
    "WHERE n.step >= 0;\n"
    "CREATE VIEW Transitions AS SELECT\n"
    "    c.name || '-' || e.number AS episode_id,\n"
    "    s.step AS step,\n"
    "    p.uri AS benchmark_uri,\n"
    "    lower(hex(s.state)) AS state_id,\n"
    "    a.name AS action,\n"
    "    lower(hex(s.next_state)) AS next_state_id,\n"
    "    s.reward AS reward,\n"
    "    s.terminated AS terminated,\n"
    "    s.truncated AS truncated,\n"
    "    CASE s.outcome WHEN 0 THEN 'PASS' WHEN 1 THEN 'OPT_FAILED' WHEN 2 THEN 'COMPILE_FAILED'\n"
    "        WHEN 3 THEN 'EXEC_FAILED' WHEN 4 THEN 'EVAL_FAILED' ELSE 'UNKNOWN' END AS outcome,\n"
    "    s.id AS cursor,\n"
    "    a.pipeline AS pipeline,\n"
    "    nullif(a.number, 0) - 1 AS action_index,\n"
    "    s.instructions AS instructions,\n"
    "    s.message AS message,\n"
    "    c.name || '-' || e.parent_number AS parent_episode_id,\n"
    "    e.reward_space AS reward_space\n"
    "FROM Steps s\n"
    "CROSS JOIN Episodes e ON e.id = s.episode\n"
    "CROSS JOIN Clients c ON c.id = e.client\n"
    "CROSS JOIN Programs p ON p.id = e.program\n"
    "CROSS JOIN Actions a ON a.id = s.action;\n";

static const char *const STEPS[] = {VERSION_1};

const schema_t SCHEMA_OF_LOG = {STEPS, COUNT_OF(STEPS)};

const char SCHEMA_COMPILERGYM[] =
    "CREATE TABLE IF NOT EXISTS States (\n"
    "    benchmark_uri TEXT NOT NULL,\n"
    "    done INTEGER NOT NULL,\n"
    "    ir_instruction_count_oz_reward REAL NULLABLE,\n"
    "    state_id TEXT NOT NULL,\n"
    "    actions TEXT NOT NULL,\n"
    "    PRIMARY KEY (benchmark_uri, actions),\n"
    "    FOREIGN KEY (state_id) REFERENCES Observations(state_id) ON UPDATE CASCADE\n"
    ");\n"
    "CREATE TABLE IF NOT EXISTS Observations (\n"
    "    state_id TEXT NOT NULL,\n"
    "    ir_instruction_count INTEGER NOT NULL,\n"
    "    compressed_llvm_ir BLOB NOT NULL,\n"
    "    pickled_compressed_programl BLOB NOT NULL,\n"
    "    autophase TEXT NOT NULL,\n"
    "    instcount TEXT NOT NULL,\n"
    "    PRIMARY KEY (state_id)\n"
    ");\n";

int schema_read_version(sqlite3 *handle, uint32_t *version) {
    sqlite3_stmt *query = NULL;
    int code = sqlite3_prepare_v2(handle, "PRAGMA user_version", -1, &query, NULL);
    if (code != SQLITE_OK) {
        return code;
    }
    if (sqlite3_step(query) == SQLITE_ROW) {
        *version = (uint32_t)sqlite3_column_int(query, 0);
    }
    return sqlite3_finalize(query);
}

int schema_migrate(sqlite3 *handle, const schema_t *schema, uint32_t from_version) {
    if (from_version == schema->version) {
        return SQLITE_OK;
    }
    int code = sqlite3_exec(handle, "BEGIN IMMEDIATE", NULL, NULL, NULL);
    for (uint32_t i = from_version; i < schema->version && code == SQLITE_OK; i++) {
        code = sqlite3_exec(handle, schema->steps[i], NULL, NULL, NULL);
    }
    char ending[128];
    text_print(ending, sizeof ending,
               "PRAGMA application_id = %d; PRAGMA user_version = %" PRIu32 "; COMMIT",
               SCHEMA_APPLICATION_ID, schema->version);
    return code == SQLITE_OK ? sqlite3_exec(handle, ending, NULL, NULL, NULL) : code;
}
