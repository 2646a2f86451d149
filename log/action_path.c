#include "log/action_path.h"

#include <inttypes.h>

// An episode, and how many of its own rows are on the path.
typedef struct {
    uint64_t episode;
    uint64_t rows;
} segment_t;

typedef struct {
    reader_t *reader;
    arena_t *arena;
    action_path_t *path;
    size_t capacity;
    ARRAY_OF(segment_t) segments; // the last comes first
    size_t segment_capacity;
} walk_t;

// A parent has the lower number, so this ends whatever the file holds.
static bool find_segments(walk_t *walk, state_ref_t ref) {
    for (uint64_t episode = ref.episode, steps = ref.steps; episode;) {
        sqlite3_stmt *query = reader_query(
            walk->reader,
            "SELECT e.first_step, e.parent_number, p.id, e.parent_steps FROM Episodes e "
            "LEFT JOIN Episodes p ON p.client = e.client AND p.number = e.parent_number "
            "AND p.number < e.number WHERE e.id = ?",
            episode, 0);
        if (!reader_next(walk->reader, query)) {
            return false;
        }
        uint64_t first = column_integer(query, 0);
        bool has_parent = column_integer(query, 1);
        walk->segments.at = memory_grow(walk->segments.at, &walk->segment_capacity,
                                        walk->segments.count + 1, sizeof(segment_t));
        walk->segments.at[walk->segments.count++] =
            (segment_t){episode, steps > first ? steps - first : 0};
        episode = column_integer(query, 2);
        steps = column_integer(query, 3);
        sqlite3_reset(query);
        if (has_parent && !episode) {
            return false;
        }
    }
    return true;
}

static void add_move(walk_t *walk, sqlite3_stmt *query) {
    action_path_t *path = walk->path;
    path->end = (step_t){column_digest(query, 3), column_integer(query, 4)};
    path->moves.at =
        memory_grow(path->moves.at, &walk->capacity, path->moves.count + 1, sizeof(move_t));
    path->moves.at[path->moves.count++] =
        (move_t){arena_copy(walk->arena, column_bytes(query, 0)),
                 arena_copy(walk->arena, column_bytes(query, 1)), column_integer(query, 2),
                 path->end.state, path->end.instructions};
}

// Steps has no index by episode, but an episode's rows start soon after its `after_cursor`.
static bool follow(walk_t *walk, segment_t segment) {
    reader_t *reader = walk->reader;
    sqlite3_stmt *query =
        reader_query(reader,
                     "SELECT a.name, a.pipeline, a.number, p.next_state, p.instructions "
                     "FROM Prefixes p JOIN Actions a ON a.id = p.action WHERE p.episode = ? "
                     "ORDER BY p.position",
                     segment.episode, 0);
    while (reader_next(reader, query)) {
        add_move(walk, query);
    }
    query = reader_query(
        reader,
        "SELECT a.name, a.pipeline, a.number, s.next_state, s.instructions, s.state, s.outcome "
        "FROM (SELECT * FROM Steps WHERE id > (SELECT after_cursor FROM Episodes WHERE id = ?1) "
        "AND +episode = ?1 AND step < (SELECT first_step + ?2 FROM Episodes WHERE id = ?1) "
        "LIMIT ?2) s CROSS JOIN Actions a ON a.id = s.action ORDER BY s.step",
        segment.episode, segment.rows);
    bool joined = true;
    for (; reader_next(reader, query); segment.rows--) {
        digest_t state = column_digest(query, 5);
        joined = joined && digest_equal(&state, &walk->path->end.state);
        if (column_integer(query, 6) == OPTFLEET_PASS && column_bytes(query, 1).size > 0) {
            add_move(walk, query);
        }
    }
    return joined && segment.rows == 0;
}

status_t action_path_read(reader_t *reader, state_ref_t ref, arena_t *arena, action_path_t *path,
                          err_t *err) {
    *path = (action_path_t){0};
    sqlite3_stmt *query = reader_query(
        reader, "SELECT uri, state, instructions FROM Programs WHERE id = ?", ref.program, 0);
    while (reader_next(reader, query)) {
        path->benchmark = arena_copy(arena, column_bytes(query, 0));
        path->start = path->end = (step_t){column_digest(query, 1), column_integer(query, 2)};
    }
    walk_t walk = {reader, arena, path};
    bool whole = path->benchmark.data && find_segments(&walk, ref);
    for (size_t i = walk.segments.count; whole && i-- > 0;) {
        whole = follow(&walk, walk.segments.at[i]);
    }
    move_t *moves = path->moves.at;
    path->moves.at = arena_new(arena, path->moves.count + 1, sizeof *moves);
    if (moves) {
        memcpy(path->moves.at, moves, path->moves.count * sizeof *moves);
    }
    free(moves);
    free(walk.segments.at);
    TRY(reader_check(reader, err));
    if (!whole || (digest_is_set(&ref.state) && !digest_equal(&ref.state, &path->end.state))) {
        return err_set(err, OPTFLEET_FAILED,
                       "%s lacks the way to step %" PRIu64 " of an episode on %.*s; if that began "
                       "in another log, merge the two",
                       reader->path, ref.steps, SLICE_ARGS(path->benchmark));
    }
    return OPTFLEET_OK;
}

void action_path_shorten(action_path_t *path) {
    size_t kept = 0;
    digest_t state = path->start.state;
    for (size_t i = 0; i < path->moves.count; i++) {
        if (!digest_equal(&state, &path->moves.at[i].state)) {
            state = path->moves.at[i].state;
            path->moves.at[kept++] = path->moves.at[i];
        }
    }
    path->moves.count = kept;
}

status_t action_path_read_sources(reader_t *reader, uint64_t program, arena_t *arena, item_t *item,
                                  err_t *err) {
    size_t most =
        reader_integer(reader, "SELECT count(*) FROM Sources WHERE program = ?", program, 0);
    item->sources.at = arena_new(arena, most + 1, sizeof(blob_t));
    item->sources.count = 0;
    sqlite3_stmt *query = reader_query(
        reader,
        "SELECT f.digest, s.name, f.data FROM Sources s JOIN Files f ON f.id = s.file "
        "WHERE s.program = ? AND s.name NOT GLOB 'run://*' ORDER BY s.position LIMIT ?",
        program, most);
    while (reader_next(reader, query)) {
        item->sources.at[item->sources.count++] =
            (blob_t){column_digest(query, 0), arena_copy(arena, column_bytes(query, 1)),
                     arena_copy(arena, column_bytes(query, 2))};
    }
    TRY(reader_check(reader, err));
    return item->sources.count > 0
               ? OPTFLEET_OK
               : err_set(err, OPTFLEET_FAILED,
                         "%s lacks a program's bytes, which its client did not send", reader->path);
}

state_ref_t state_ref_read(sqlite3_stmt *query) {
    return (state_ref_t){column_integer(query, 0), column_integer(query, 1),
                         column_integer(query, 2), column_digest(query, 3)};
}
