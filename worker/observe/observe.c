#include "worker/observe/observe.h"

#include "common/base/table.h"
#include "common/env/sections.h"
#include "common/env/symbols.h"
#include "worker/ir/print.h"
#include "worker/observe/cpu.h"
#include "worker/observe/graph.h"
#include "worker/observe/lexer.h"
#include "worker/observe/statements.h"
#include "worker/observe/tables.h"

#include <endian.h>
#include <inttypes.h>

#define SIZES_KEPT_BYTES (4 * MIB)

// A listing of more would pass the limit on a result's bytes, and only after many seconds.
enum { MOST_LISTED_INSTRUCTIONS = 1000000 };

struct observer {
    engine_t *engine;
    codegen_t *codegen;
    // Most steps change nothing, and the broker cannot know that before it asks for the size.
    table_t *sizes;
};

// One observation under way.
typedef struct {
    observer_t *observer;
    state_t *state;
    query_t query;
    bool reuse;
    arena_t *arena;
    value_t *value;
    err_t *err;
} observation_t;

observer_t *observer_new(engine_t *engine) {
    observer_t *observer = memory_new(1, sizeof *observer);
    *observer = (observer_t){engine, codegen_new(engine), table_new(SIZES_KEPT_BYTES, free)};
    return observer;
}

void observer_destroy(observer_t **observer) {
    if (*observer) {
        codegen_destroy(&(*observer)->codegen);
        table_destroy(&(*observer)->sizes);
        free(*observer);
        *observer = NULL;
    }
}

codegen_t *observer_codegen(observer_t *observer) {
    return observer->codegen;
}

static status_t give_integer(const observation_t *observation, uint64_t integer) {
    *observation->value = (value_t){.kind = VALUE_INTEGER, .integer = (int64_t)integer};
    return OPTFLEET_OK;
}

static status_t give_data(const observation_t *observation, slice_t data) {
    bool text = SPACES[observation->query.space].shape == SHAPE_TEXT;
    *observation->value =
        (value_t){text ? VALUE_TEXT : VALUE_BYTES, 0, arena_copy(observation->arena, data)};
    return OPTFLEET_OK;
}

static status_t see_id(const observation_t *observation) {
    return give_data(observation, slice_of(digest_hex(&observation->state->id).text));
}

static status_t see_bitcode(const observation_t *observation) {
    TRY(step_save(observation->observer->engine, observation->state, observation->err));
    return give_data(observation, state_bitcode(observation->state));
}

typedef struct {
    const observation_t *observation;
    buffer_t out; // in the workspace
} writing_t;

static status_t write_listing(LLVMModuleRef module, void *opaque) {
    writing_t *writing = opaque;
    buffer_t *out = &writing->out;
    space_t space = writing->observation->query.space;
    if (space == SPACE_PROGRAML || space == SPACE_PROGRAML_ARRAYS) {
        return graph_write(module, space == SPACE_PROGRAML, out, writing->observation->err);
    }
    char *ir = print_module(module);
    if (space == SPACE_IR) {
        *out = (buffer_t){ir, strlen(ir)};
        return OPTFLEET_OK;
    }
    if (space == SPACE_LEXED) {
        lexer_write(ir, out);
    } else {
        statements_write(ir, WIRE_MAX_PAYLOAD_BYTES, out);
    }
    free(ir);
    return OPTFLEET_OK;
}

// The text, a graph, tokens or statements.
static status_t see_listing(const observation_t *observation) {
    uint64_t instructions = observation->state->summary.instructions;
    if (observation->query.space != SPACE_IR && instructions > MOST_LISTED_INSTRUCTIONS) {
        return err_set(observation->err, OPTFLEET_OVERLOADED,
                       "%s is limited to %d instructions, and this state has %" PRIu64
                       "; split the program, or observe Autophase",
                       SPACES[observation->query.space].name, MOST_LISTED_INSTRUCTIONS,
                       instructions);
    }
    writing_t writing = {observation};
    status_t status = step_visit(observation->observer->engine, observation->state, write_listing,
                                 &writing, observation->err);
    if (status == OPTFLEET_OK) {
        status = give_data(observation, buffer_slice(&writing.out));
    }
    buffer_release(&writing.out);
    return status;
}

static status_t see_cpu(const observation_t *observation) {
    SCOPED_BUFFER json = {0};
    cpu_describe(&json);
    return give_data(observation, buffer_slice(&json));
}

static status_t see_features(const observation_t *observation) {
    TRY(step_count_features(observation->observer->engine, observation->state, observation->err));
    const features_t *features = observation->state->features;
    space_t space = observation->query.space;
    const int64_t *numbers = space == SPACE_AUTOPHASE ? features->autophase : features->instcount;
    uint64_t little[INSTCOUNT_SIZE];
    for (size_t i = 0; i < SPACES[space].length; i++) {
        little[i] = htole64((uint64_t)numbers[i]);
    }
    return give_data(observation,
                     (slice_t){(const char *)little, SPACES[space].length * sizeof *little});
}

static status_t see_instructions(const observation_t *observation) {
    return give_integer(observation, observation->state->summary.instructions);
}

static status_t measure_object(const observation_t *observation, sections_t *sections) {
    codegen_options_t options = {observation->query.codegen_level, observation->query.minsize};
    TRY(step_save(observation->observer->engine, observation->state, observation->err));
    object_t object = {0};
    status_t status =
        codegen_emit(observation->observer->codegen, state_bitcode(observation->state), options,
                     &object, observation->err);
    if (status == OPTFLEET_OK) {
        status = sections_add(sections, buffer_slice(&object.file), observation->err);
    }
    buffer_release(&object.file);
    return status;
}

static status_t see_object_size(const observation_t *observation) {
    struct {
        digest_t state;
        uint32_t codegen_level;
        uint32_t minsize;
    } key = {observation->state->id, observation->query.codegen_level, observation->query.minsize};
    table_t *sizes = observation->observer->sizes;
    sections_t *known = observation->reuse ? table_get(sizes, TABLE_KEY(key)) : NULL;
    if (!known) {
        sections_t sections = {0};
        TRY(measure_object(observation, &sections));
        known = memcpy(memory_new(1, sizeof sections), &sections, sizeof sections);
        table_put(sizes, TABLE_KEY(key), known, sizeof sections);
    }
    return give_integer(observation, sections_size(known, observation->query.space));
}

static status_t write_table(const observation_t *observation, buffer_t *table) {
    TRY(step_save(observation->observer->engine, observation->state, observation->err));
    slice_t bitcode = state_bitcode(observation->state);
    if (observation->query.space != SPACE_FUNCTION_SIZES) {
        return tables_write(bitcode, observation->query.space, table, observation->err);
    }
    codegen_options_t options = {LLVMCodeGenLevelDefault, true, .by_function = true};
    object_t object = {0};
    TRY(codegen_emit(observation->observer->codegen, bitcode, options, &object, observation->err));
    status_t status = symbols_write_sizes(buffer_slice(&object.file), table, observation->err);
    buffer_release(&object.file);
    return status;
}

static status_t see_table(const observation_t *observation) {
    SCOPED_BUFFER table = {0};
    TRY(write_table(observation, &table));
    return give_data(observation, buffer_slice(&table));
}

// With no manifest to link it by, a program's text is its object's. task.c sees to the others.
static status_t (*const OBSERVERS[SPACE_COUNT])(const observation_t *observation) = {
    [SPACE_IR] = see_listing,
    [SPACE_IR_SHA1] = see_id,
    [SPACE_BITCODE] = see_bitcode,
    [SPACE_AUTOPHASE] = see_features,
    [SPACE_INSTCOUNT] = see_features,
    [SPACE_INSTRUCTIONS] = see_instructions,
    [SPACE_OBJECT_TEXT] = see_object_size,
    [SPACE_TEXT] = see_object_size,
    [SPACE_OBJECT_CODE] = see_object_size,
    [SPACE_OBJECT_READ_ONLY] = see_object_size,
    [SPACE_OBJECT_DATA] = see_object_size,
    [SPACE_OBJECT] = see_object_size,
    [SPACE_PROGRAML] = see_listing,
    [SPACE_PROGRAML_ARRAYS] = see_listing,
    [SPACE_STATEMENTS] = see_listing,
    [SPACE_LEXED] = see_listing,
    [SPACE_CPU] = see_cpu,
    [SPACE_FUNCTION_FEATURES] = see_table,
    [SPACE_FUNCTION_SIZES] = see_table,
    [SPACE_CALL_SITES] = see_table,
    [SPACE_INLINE_ADVICE] = see_table,
};

status_t observe(observer_t *observer, state_t *state, query_t query, bool reuse, arena_t *arena,
                 value_t *value, err_t *err) {
    INVARIANT(OBSERVERS[query.space]);
    return OBSERVERS[query.space](
        &(observation_t){observer, state, query, reuse, arena, value, err});
}
