#include "common/env/space.h"

#include "common/base/memory.h"

enum { DEFAULT_CODEGEN_LEVEL = 2 };

const space_info_t SPACES[SPACE_COUNT] = {
    [SPACE_IR] = {"Ir", SHAPE_TEXT},
    [SPACE_IR_SHA1] = {"IrSha1", SHAPE_TEXT},
    [SPACE_BITCODE] = {"Bitcode", SHAPE_BYTES},
    [SPACE_AUTOPHASE] = {"Autophase", SHAPE_VECTOR, AUTOPHASE_SIZE},
    [SPACE_INSTCOUNT] = {"InstCount", SHAPE_VECTOR, INSTCOUNT_SIZE},
    [SPACE_INSTRUCTIONS] = {"IrInstructionCount", SHAPE_INTEGER},
    [SPACE_INSTRUCTIONS_O0] = {"IrInstructionCountO0", .baseline = BASELINE_O0,
                               .source = SPACE_INSTRUCTIONS},
    [SPACE_INSTRUCTIONS_O3] = {"IrInstructionCountO3", .baseline = BASELINE_O3,
                               .source = SPACE_INSTRUCTIONS},
    [SPACE_INSTRUCTIONS_OZ] = {"IrInstructionCountOz", .baseline = BASELINE_OZ,
                               .source = SPACE_INSTRUCTIONS},
    [SPACE_OBJECT_TEXT] = {"ObjectTextSizeBytes", SHAPE_INTEGER, .lowered = true},
    [SPACE_OBJECT_TEXT_O0] = {"ObjectTextSizeO0", .baseline = BASELINE_O0,
                              .source = SPACE_OBJECT_TEXT},
    [SPACE_OBJECT_TEXT_O3] = {"ObjectTextSizeO3", .baseline = BASELINE_O3,
                              .source = SPACE_OBJECT_TEXT},
    [SPACE_OBJECT_TEXT_OZ] = {"ObjectTextSizeOz", .baseline = BASELINE_OZ,
                              .source = SPACE_OBJECT_TEXT},
    [SPACE_TEXT] = {"TextSizeBytes", SHAPE_INTEGER, .lowered = true},
    [SPACE_TEXT_O0] = {"TextSizeO0", .baseline = BASELINE_O0, .source = SPACE_TEXT},
    [SPACE_TEXT_O3] = {"TextSizeO3", .baseline = BASELINE_O3, .source = SPACE_TEXT},
    [SPACE_TEXT_OZ] = {"TextSizeOz", .baseline = BASELINE_OZ, .source = SPACE_TEXT},
    [SPACE_OBJECT_CODE] = {"ObjectCodeSizeBytes", SHAPE_INTEGER, .lowered = true},
    [SPACE_OBJECT_READ_ONLY] = {"ObjectReadOnlySizeBytes", SHAPE_INTEGER, .lowered = true},
    [SPACE_OBJECT_DATA] = {"ObjectDataSizeBytes", SHAPE_INTEGER, .lowered = true},
    [SPACE_OBJECT] = {"ObjectSizeBytes", SHAPE_INTEGER, .lowered = true},
    [SPACE_PROGRAML] = {"Programl", SHAPE_BYTES},
    [SPACE_PROGRAML_ARRAYS] = {"ProgramlArrays", SHAPE_BYTES},
    [SPACE_STATEMENTS] = {"Inst2vecPreprocessedText", SHAPE_TEXT},
    [SPACE_LEXED] = {"LexedIr", SHAPE_BYTES},
    [SPACE_CPU] = {"CpuInfo", SHAPE_TEXT, .uncacheable = true},
    [SPACE_BITCODE_FILE] = {"BitcodeFile", .view = true, .source = SPACE_BITCODE},
    [SPACE_AUTOPHASE_DICT] = {"AutophaseDict", .view = true, .source = SPACE_AUTOPHASE},
    [SPACE_INSTCOUNT_DICT] = {"InstCountDict", .view = true, .source = SPACE_INSTCOUNT},
    [SPACE_INSTCOUNT_NORM] = {"InstCountNorm", .view = true, .source = SPACE_INSTCOUNT},
    [SPACE_INSTCOUNT_NORM_DICT] = {"InstCountNormDict", .view = true, .source = SPACE_INSTCOUNT},
    [SPACE_PROGRAML_JSON] = {"ProgramlJson", .view = true, .source = SPACE_PROGRAML},
    [SPACE_INST2VEC_INDICES] = {"Inst2vecEmbeddingIndices", .view = true,
                                .source = SPACE_STATEMENTS},
    [SPACE_INST2VEC] = {"Inst2vec", .view = true, .source = SPACE_STATEMENTS},
    [SPACE_LEXED_TUPLE] = {"LexedIrTuple", .view = true, .source = SPACE_LEXED},
    [SPACE_RUNTIME] = {"Runtime", SHAPE_REALS, .uncacheable = true, .run = true},
    [SPACE_CPU_TIME] = {"CpuTime", SHAPE_REALS, .uncacheable = true, .run = true},
    [SPACE_RETIRED] = {"RetiredInstructions", SHAPE_VECTOR, .uncacheable = true, .run = true},
    [SPACE_BUILDTIME] = {"Buildtime", SHAPE_REALS, .uncacheable = true, .run = true},
    [SPACE_IS_BUILDABLE] = {"IsBuildable", SHAPE_INTEGER, .uncacheable = true, .run = true},
    [SPACE_IS_RUNNABLE] = {"IsRunnable", SHAPE_INTEGER, .uncacheable = true, .run = true},
    [SPACE_FUNCTION_FEATURES] = {"FunctionFeatures", SHAPE_TEXT},
    [SPACE_FUNCTION_SIZES] = {"FunctionSizes", SHAPE_TEXT},
    [SPACE_CALL_SITES] = {"CallSites", SHAPE_TEXT},
    [SPACE_INLINE_ADVICE] = {"InlineAdvice", SHAPE_TEXT},
};

const char *const BASELINE_PIPELINES[] = {
    [BASELINE_O3] = "clang<O3>",
    [BASELINE_OZ] = "clang<Oz>",
    [BASELINE_BARE_O3] = "default<O3>",
    [BASELINE_BARE_OZ] = "default<Oz>",
};

// The part of `*text` before `separator`. `*text` becomes the rest, or absent if there is none.
static slice_t cut(slice_t *text, char separator) {
    slice_t whole = *text;
    const char *at = whole.size ? memchr(whole.data, separator, whole.size) : NULL;
    size_t size = at ? (size_t)(at - whole.data) : whole.size;
    *text = at ? (slice_t){at + 1, whole.size - size - 1} : (slice_t){0};
    return (slice_t){whole.data, size};
}

slice_t query_stem(slice_t name) {
    return cut(&name, '?');
}

status_t space_find(slice_t name, space_t *space, err_t *err) {
    slice_t stem = query_stem(name);
    for (size_t i = 0; i < SPACE_COUNT; i++) {
        if (slice_is(stem, SPACES[i].name)) {
            *space = (space_t)i;
            return OPTFLEET_OK;
        }
    }
    SCOPED_BUFFER known = {0};
    for (space_t i = 0; i < SPACE_COUNT; i++) {
        if (space_source(i) == i) {
            buffer_print(&known, "%s, ", SPACES[i].name);
        }
    }
    err_format(err, OPTFLEET_BAD_ARGUMENT,
               "unknown observation space '%.*s'; the spaces are %sand their baselines and views",
               SLICE_ARGS(slice_head(stem, 60)), known.data);
    return OPTFLEET_BAD_ARGUMENT;
}

space_t space_source(space_t space) {
    return SPACES[space].baseline || SPACES[space].view ? SPACES[space].source : space;
}

query_t query_of(space_t space) {
    space_t source = space_source(space);
    bool lowered = SPACES[source].lowered;
    if (lowered && SPACES[space].baseline == BASELINE_O3) {
        return (query_t){source, BASELINE_O3, .codegen_level = 3}; // as clang -O3 generates code
    }
    return (query_t){source, SPACES[space].baseline, lowered ? DEFAULT_CODEGEN_LEVEL : 0, lowered};
}

static bool read_digit(slice_t text, uint32_t below, uint32_t *digit) {
    bool fits = text.size == 1 && (uint32_t)(text.data[0] - '0') < below;
    *digit = fits ? (uint32_t)(text.data[0] - '0') : *digit;
    return fits;
}

static bool read_clang(slice_t text, baseline_t *baseline) {
    uint32_t clang = 1;
    if ((*baseline != BASELINE_O3 && *baseline != BASELINE_OZ) || !read_digit(text, 2, &clang)) {
        return false;
    }
    if (!clang) {
        *baseline = *baseline == BASELINE_O3 ? BASELINE_BARE_O3 : BASELINE_BARE_OZ;
    }
    return true;
}

static bool read_parameter(query_t *query, slice_t pair) {
    slice_t key = cut(&pair, '=');
    if (slice_is(key, "clang")) {
        return read_clang(pair, &query->baseline);
    }
    if (slice_is(key, "codegen_level")) {
        return SPACES[query->space].lowered &&
               read_digit(pair, CODEGEN_LEVELS, &query->codegen_level);
    }
    return SPACES[query->space].lowered && slice_is(key, "minsize") &&
           read_digit(pair, 2, &query->minsize);
}

status_t query_set_parameters(query_t *query, slice_t name, err_t *err) {
    static const char *const TAKEN[2][2] = {
        {"no parameters", "clang=0 or 1"},
        {"codegen_level=0 to 3 and minsize=0 or 1",
         "codegen_level=0 to 3, minsize=0 or 1 and clang=0 or 1"},
    };
    const char *taken = TAKEN[SPACES[query->space].lowered][query->baseline > BASELINE_O0];
    slice_t rest = name;
    slice_t stem = cut(&rest, '?');
    while (rest.data && !SPACES[query->space].run) {
        slice_t pair = cut(&rest, '&');
        if (!read_parameter(query, pair)) {
            return err_set(err, OPTFLEET_BAD_ARGUMENT, "%.*s takes %s, not '%.*s'",
                           SLICE_ARGS(stem), taken, SLICE_ARGS(slice_head(pair, 60)));
        }
    }
    return OPTFLEET_OK;
}

status_t query_parse(slice_t name, query_t *query, err_t *err) {
    space_t space = SPACE_COUNT;
    TRY(space_find(name, &space, err));
    *query = query_of(space);
    return query_set_parameters(query, name, err);
}

status_t query_parse_wire(slice_t name, query_t *query, err_t *err) {
    space_t space = SPACE_COUNT;
    TRY(space_find(name, &space, err));
    const space_info_t *info = &SPACES[space];
    if (info->baseline) {
        const char *pipeline = BASELINE_PIPELINES[info->baseline];
        return err_set(err, OPTFLEET_BAD_ARGUMENT,
                       "%s is a baseline: take the action '%s' from the starting state instead",
                       info->name, pipeline ? pipeline : "no-op-module");
    }
    if (info->run) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT, "%s does not travel as a space; ask for a 'run'",
                       info->name);
    }
    if (info->view) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT, "%s is a view that clients make; ask for %s",
                       info->name, SPACES[info->source].name);
    }
    *query = query_of(space);
    return query_set_parameters(query, name, err);
}

const char *query_parameters(query_t query, space_t space, query_name_t *room) {
    query_t usual = query_of(space);
    bool bare = query.baseline >= BASELINE_BARE_O3;
    if (query.codegen_level == usual.codegen_level && query.minsize == usual.minsize) {
        return bare ? "?clang=0" : "";
    }
    text_print(room->text, sizeof room->text, "?codegen_level=%u&minsize=%u%s", query.codegen_level,
               query.minsize, bare ? "&clang=0" : "");
    return room->text;
}

slice_t query_name(query_t query, query_name_t *room) {
    query_name_t own;
    query.baseline = BASELINE_NONE;
    const char *parameters = query_parameters(query, query.space, &own);
    if (!*parameters) {
        return slice_of(SPACES[query.space].name);
    }
    text_print(room->text, sizeof room->text, "%s%s", SPACES[query.space].name, parameters);
    return slice_of(room->text);
}
