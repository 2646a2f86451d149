#include "log/queries.h"

const char QUERY_BEST[] =
    "SELECT p.id, s.episode, s.step + 1, coalesce(s.next_state, p.state), "
    "coalesce(s.instructions, p.instructions), c.name || '-' || e.number FROM Programs p "
    "LEFT JOIN (SELECT e.program, s.id, min(s.instructions + s.id / 1e10) FROM Steps s "
    "CROSS JOIN Episodes e ON e.id = s.episode WHERE s.state != s.next_state GROUP BY e.program) b "
    "ON b.program = p.id LEFT JOIN Steps s ON s.id = b.id AND s.instructions < p.instructions "
    "LEFT JOIN Episodes e ON e.id = s.episode LEFT JOIN Clients c ON c.id = e.client ORDER BY p.id";

const char QUERY_EPISODE_ENDS[] =
    "SELECT e.program, s.episode, max(s.step) + 1, s.next_state FROM Steps s "
    "CROSS JOIN Episodes e ON e.id = s.episode GROUP BY s.episode";

const char QUERY_STEP_AT[] =
    "SELECT e.program, s.episode, s.step + 1, s.next_state, p.name, v.data FROM Steps s "
    "JOIN Episodes e ON e.id = s.episode LEFT JOIN Vectors v ON v.id = s.next_vector "
    "LEFT JOIN Spaces p ON p.id = v.space WHERE s.id = ?";

const char QUERY_FINGERPRINTS[] =
    "SELECT DISTINCT fingerprint FROM Clients WHERE fingerprint != ''";

const char QUERY_TOTALS[] = "SELECT (SELECT count(*) FROM Steps) AS transitions, "
                            "(SELECT count(*) FROM Episodes) AS episodes, "
                            "(SELECT count(*) FROM Programs) AS programs, "
                            "(SELECT count(*) FROM Clients) AS clients, "
                            "(SELECT coalesce(max(id), 0) FROM Steps) AS cursor";

const char QUERY_PASSES[] =
    "SELECT a.name AS action, count(*) AS uses, avg(state != next_state) AS effect, "
    "avg(reward) AS mean_reward, sum(outcome != 0) AS failures FROM Steps s "
    "CROSS JOIN Actions a ON a.id = s.action GROUP BY 1 ORDER BY 4 DESC, 3 DESC";

const char QUERY_FINGERPRINT_COUNTS[] = "SELECT fingerprint, count(*) FROM Clients GROUP BY 1";

const char QUERY_OUTCOME_COUNTS[] = "SELECT outcome, count(*) FROM Transitions GROUP BY 1";

const char QUERY_OBSERVATION_COUNTS[] =
    "SELECT name, sum(n) FROM (SELECT space, count(*) AS n FROM Vectors GROUP BY 1 UNION "
    "ALL SELECT space, count(value) FROM Recorded GROUP BY 1) "
    "JOIN Spaces ON id = space GROUP BY 1";

const char QUERY_TAG_COUNTS[] = "SELECT name, count(*) FROM Notes WHERE step < 0 GROUP BY 1";

const char QUERY_LAST_EPISODE[] = "SELECT max(id) FROM Episodes";

const char QUERY_LONGEST_EPISODE_ID[] =
    "SELECT max(length(name)) + 1 + (SELECT length(max(number)) FROM Episodes) FROM Clients";

const char QUERY_LONGEST_URI[] = "SELECT max(length(CAST(uri AS BLOB))) FROM Programs";

const char QUERY_LONGEST_ACTION[] = "SELECT max(length(CAST(name AS BLOB))) FROM Actions";

const char QUERY_ROWS_BETWEEN[] =
    "SELECT count(*) FROM Transitions WHERE cursor > ? AND cursor <= ?";

const char QUERY_RECORDED[] = "SELECT value, message FROM Recorded WHERE state = ? AND "
                              "space = (SELECT id FROM Spaces WHERE name = ?)";

const char QUERY_VECTOR[] = "SELECT data, NULL FROM Vectors WHERE id = ? AND "
                            "space = (SELECT id FROM Spaces WHERE name = ?)";

const char QUERY_STARTS_BETWEEN[] =
    "SELECT id, program, id, first_step, 0, 0, 0, '', '', 0, 0, 0, 0, 0 "
    "FROM Episodes WHERE id > ? AND id <= ? AND parent_number IS NULL ORDER BY id";

const char QUERY_STEPS_BETWEEN[] =
    "SELECT s.id, e.program, s.episode, s.step, s.state, s.next_state, "
    "s.instructions, a.name, a.pipeline, s.outcome, s.terminated OR s.truncated, "
    "p.state, s.vector, s.next_vector FROM Steps s "
    "CROSS JOIN Episodes e ON e.id = s.episode CROSS JOIN Actions a ON a.id = s.action "
    "CROSS JOIN Programs p ON p.id = e.program WHERE s.id > ? AND s.id <= ? "
    "ORDER BY s.id";

const char QUERY_COMPILERGYM_TOTALS[] =
    "SELECT (SELECT count(*) FROM States) AS compilergym_states, "
    "(SELECT count(*) FROM Observations) AS compilergym_observations";

const char QUERY_COMPILERGYM_BEST[] =
    "SELECT benchmark_uri AS benchmark, max(ir_instruction_count_oz_reward) AS reward, "
    "actions FROM States GROUP BY 1";

const char QUERY_COMPILERGYM_ROWS[] =
    "SELECT s.*, o.ir_instruction_count, o.autophase, o.instcount FROM States s "
    "LEFT JOIN Observations o USING (state_id)";

const char QUERY_COMPILERGYM_ENDS[] =
    "SELECT benchmark_uri, ir_instruction_count_oz_reward, actions FROM States s "
    "WHERE NOT EXISTS (SELECT 1 FROM States WHERE benchmark_uri = s.benchmark_uri AND "
    "actions > s.actions || ' ' AND actions < iif(s.actions = '', ':', s.actions || '!'))";

const char QUERY_COMPILERGYM_HAS_STATE[] = "SELECT 1 FROM Observations WHERE state_id = ?";
