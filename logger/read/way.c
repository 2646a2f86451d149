#include "logger/read/way.h"

#include <inttypes.h>

// An episode, and how many of its own rows are on the way.
typedef struct {
    uint64_t episode;
    uint64_t rows;
} leg_t;

typedef struct {
    reader_t *reader;
    arena_t *arena;
    way_t *way;
    size_t capacity;
    ARRAY_OF(leg_t) legs; // the last comes first
    size_t leg_capacity;
} walk_t;

// A parent has the lower number, so this ends whatever the file holds.
static bool find_legs(walk_t *walk, spot_t spot) {
    for (uint64_t episode = spot.episode, steps = spot.steps; episode;) {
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
        walk->legs.at =
            memory_grow(walk->legs.at, &walk->leg_capacity, walk->legs.count + 1, sizeof(leg_t));
        walk->legs.at[walk->legs.count++] = (leg_t){episode, steps > first ? steps - first : 0};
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
    way_t *way = walk->way;
    way->end = (step_t){column_digest(query, 3), column_integer(query, 4)};
    way->moves.at =
        memory_grow(way->moves.at, &walk->capacity, way->moves.count + 1, sizeof(move_t));
    way->moves.at[way->moves.count++] =
        (move_t){arena_copy(walk->arena, column_bytes(query, 0)),
                 arena_copy(walk->arena, column_bytes(query, 1)), column_integer(query, 2),
                 way->end.state, way->end.instructions};
}

// Steps has no index by episode, but an episode's rows start soon after its `after_cursor`.
static bool follow(walk_t *walk, leg_t leg) {
    reader_t *reader = walk->reader;
    sqlite3_stmt *query =
        reader_query(reader,
                     "SELECT a.name, a.pipeline, a.number, p.next_state, p.instructions "
                     "FROM Prefixes p JOIN Actions a ON a.id = p.action WHERE p.episode = ? "
                     "ORDER BY p.position",
                     leg.episode, 0);
    while (reader_next(reader, query)) {
        add_move(walk, query);
    }
    query = reader_query(
        reader,
        "SELECT a.name, a.pipeline, a.number, s.next_state, s.instructions, s.state, s.outcome "
        "FROM (SELECT * FROM Steps WHERE id > (SELECT after_cursor FROM Episodes WHERE id = ?1) "
        "AND +episode = ?1 AND step < (SELECT first_step + ?2 FROM Episodes WHERE id = ?1) "
        "LIMIT ?2) s CROSS JOIN Actions a ON a.id = s.action ORDER BY s.step",
        leg.episode, leg.rows);
    bool joined = true;
    for (; reader_next(reader, query); leg.rows--) {
        digest_t state = column_digest(query, 5);
        joined = joined && digest_equal(&state, &walk->way->end.state);
        if (column_integer(query, 6) == OPTFLEET_PASS && column_bytes(query, 1).size > 0) {
            add_move(walk, query);
        }
    }
    return joined && leg.rows == 0;
}

status_t way_read(reader_t *reader, spot_t spot, arena_t *arena, way_t *way, err_t *err) {
    *way = (way_t){0};
    sqlite3_stmt *query = reader_query(
        reader, "SELECT uri, state, instructions FROM Programs WHERE id = ?", spot.program, 0);
    while (reader_next(reader, query)) {
        way->benchmark = arena_copy(arena, column_bytes(query, 0));
        way->start = way->end = (step_t){column_digest(query, 1), column_integer(query, 2)};
    }
    walk_t walk = {reader, arena, way};
    bool whole = way->benchmark.data && find_legs(&walk, spot);
    for (size_t i = walk.legs.count; whole && i-- > 0;) {
        whole = follow(&walk, walk.legs.at[i]);
    }
    move_t *moves = way->moves.at;
    way->moves.at = arena_new(arena, way->moves.count + 1, sizeof *moves);
    if (moves) {
        memcpy(way->moves.at, moves, way->moves.count * sizeof *moves);
    }
    free(moves);
    free(walk.legs.at);
    TRY(reader_check(reader, err));
    if (!whole || (digest_is_set(&spot.state) && !digest_equal(&spot.state, &way->end.state))) {
        return err_set(err, OPTFLEET_FAILED,
                       "%s lacks the way to step %" PRIu64 " of an episode on %.*s; if that began "
                       "in another log, merge the two",
                       reader->path, spot.steps, SLICE_ARGS(way->benchmark));
    }
    return OPTFLEET_OK;
}

void way_shorten(way_t *way) {
    size_t kept = 0;
    digest_t state = way->start.state;
    for (size_t i = 0; i < way->moves.count; i++) {
        if (!digest_equal(&state, &way->moves.at[i].state)) {
            state = way->moves.at[i].state;
            way->moves.at[kept++] = way->moves.at[i];
        }
    }
    way->moves.count = kept;
}

status_t way_read_sources(reader_t *reader, uint64_t program, arena_t *arena, item_t *item,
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
