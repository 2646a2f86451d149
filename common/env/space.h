// The observation spaces: one table that client, broker and worker all read.
//
// Workers compute only some rows. A baseline is its source's value after a pipeline from an
// episode's starting state, and a view is another presentation of its source's value. The client
// derives both, so their names never travel.
#ifndef COMMON_ENV_SPACE_H
#define COMMON_ENV_SPACE_H

#include "common/base/digest.h"

#include <stdint.h>

enum { AUTOPHASE_SIZE = 56, INSTCOUNT_SIZE = 70, CODEGEN_LEVELS = 4, QUERY_NAME_SIZE = 96 };

typedef enum {
    SPACE_IR,
    SPACE_IR_SHA1,
    SPACE_BITCODE,
    SPACE_AUTOPHASE,
    SPACE_INSTCOUNT,
    SPACE_INSTRUCTIONS,
    SPACE_INSTRUCTIONS_O0,
    SPACE_INSTRUCTIONS_O3,
    SPACE_INSTRUCTIONS_OZ,
    SPACE_OBJECT_TEXT,
    SPACE_OBJECT_TEXT_O0,
    SPACE_OBJECT_TEXT_O3,
    SPACE_OBJECT_TEXT_OZ,
    SPACE_TEXT,
    SPACE_TEXT_O0,
    SPACE_TEXT_O3,
    SPACE_TEXT_OZ,
    SPACE_OBJECT_CODE,
    SPACE_OBJECT_READ_ONLY,
    SPACE_OBJECT_DATA,
    SPACE_PROGRAML,
    SPACE_PROGRAML_ARRAYS,
    SPACE_STATEMENTS,
    SPACE_LEXED,
    SPACE_CPU,
    SPACE_BITCODE_FILE,
    SPACE_AUTOPHASE_DICT,
    SPACE_INSTCOUNT_DICT,
    SPACE_INSTCOUNT_NORM,
    SPACE_INSTCOUNT_NORM_DICT,
    SPACE_PROGRAML_JSON,
    SPACE_INST2VEC_INDICES,
    SPACE_INST2VEC,
    SPACE_LEXED_TUPLE,
    SPACE_RUNTIME,
    SPACE_CPU_TIME,
    SPACE_RETIRED,
    SPACE_BUILDTIME,
    SPACE_IS_BUILDABLE,
    SPACE_IS_RUNNABLE,
    SPACE_FUNCTION_FEATURES,
    SPACE_FUNCTION_SIZES,
    SPACE_CALL_SITES,
    SPACE_INLINE_ADVICE,
    SPACE_OBJECT,
    SPACE_COUNT,
} space_t;

typedef enum { SHAPE_INTEGER, SHAPE_TEXT, SHAPE_BYTES, SHAPE_VECTOR, SHAPE_REALS } shape_t;

typedef enum {
    BASELINE_NONE,
    BASELINE_O0,
    BASELINE_O3, // these two are clang's
    BASELINE_OZ,
    BASELINE_BARE_O3, // and these LLVM's pipelines alone, as in CompilerGym: "?clang=0"
    BASELINE_BARE_OZ,
} baseline_t;

typedef struct {
    const char *name;
    shape_t shape;
    size_t length;    // of a vector
    bool lowered;     // it takes code generation, and so the parameters of that
    bool uncacheable; // not a function of the state alone, so never cached or shared
    bool run;         // the client makes it from the manifest or an item's run, and reads its name
    baseline_t baseline;
    bool view;
    space_t source; // of a baseline or a view, whose other members are then the source's
} space_info_t;

extern const space_info_t SPACES[SPACE_COUNT];

// The pipeline of each baseline; null where there is nothing to run.
extern const char *const BASELINE_PIPELINES[];

// What a name such as "ObjectTextSizeOz?codegen_level=0&minsize=0" asks for. Equal queries have
// equal bytes, so one can be a key.
typedef struct {
    space_t space; // one that workers compute
    baseline_t baseline;
    uint32_t codegen_level; // these two are 0 unless the space is lowered
    uint32_t minsize;
    digest_t manifest; // in the broker's cache, what a TextSizeBytes was linked by
} query_t;

typedef struct {
    char text[QUERY_NAME_SIZE];
} query_name_t;

// The row that a name stands for, whatever its parameters. The error lists the spaces.
status_t space_find(slice_t name, space_t *space, err_t *err);

// The row that workers compute for `space`: itself, or its source.
space_t space_source(space_t space);

// With the default parameters.
query_t query_of(space_t space);

status_t query_parse(slice_t name, query_t *query, err_t *err);

// The same for a name from the wire, which may be neither a baseline nor a view.
status_t query_parse_wire(slice_t name, query_t *query, err_t *err);

// Applies the parameters that follow the '?' in `name`, if it has one.
status_t query_set_parameters(query_t *query, slice_t name, err_t *err);

// `name` without its parameters.
slice_t query_stem(slice_t name);

// The parameters by which `query` differs from the defaults of `space`, from the '?' on, or "".
const char *query_parameters(query_t query, space_t space, query_name_t *room);

// The wire name, which leaves the baseline out. It may point into `room`.
slice_t query_name(query_t query, query_name_t *room);

static inline bool query_equal(query_t a, query_t b) {
    return memcmp(&a, &b, sizeof a) == 0;
}

#endif
