#include "worker/llvm/inert.h"

#include "worker/llvm/names.h"

typedef enum {
    NEEDS_THE_IMPOSSIBLE, // debug info, value names, a vector library or a command-line option
    NEEDS_CONTENT,
    NEEDS_FUNCTION_NAMED, // with a prefix
    NEEDS_FUNCTION_ATTRIBUTE,
    NEEDS_COLLECTOR,
    NEEDS_MODULE_FLAG,
    NEEDS_ALIAS,
    NEEDS_COROUTINE,
    NEEDS_UNNAMED_GLOBAL,
    NEEDS_EXTERNAL_COPY, // a global that is available_externally
    NEEDS_OTHER_TARGET,  // than x86-64
} need_kind_t;

typedef struct {
    const char *pipeline;
    need_kind_t kind;
    const char *names[2]; // either will do
    unsigned content;
} rule_t;

// Each rule restates the first test that its pass makes. Loop passes have none, since their adaptor
// puts loops into canonical form whatever they do.
static const rule_t RULES[] = {
    {"add-discriminators", NEEDS_THE_IMPOSSIBLE},
    {"alignment-from-assumptions", NEEDS_FUNCTION_NAMED, {"llvm.assume"}},
    {"called-value-propagation", NEEDS_CONTENT, .content = HOLDS_INDIRECT_CALL},
    {"canonicalize-aliases", NEEDS_ALIAS},
    {"coro-cleanup", NEEDS_FUNCTION_NAMED, {"llvm.coro."}},
    {"coro-early", NEEDS_FUNCTION_NAMED, {"llvm.coro."}},
    {"coro-elide", NEEDS_FUNCTION_NAMED, {"llvm.coro."}},
    {"coro-split", NEEDS_COROUTINE},
    {"cross-dso-cfi", NEEDS_MODULE_FLAG, {"Cross-DSO CFI"}},
    {"div-rem-pairs", NEEDS_CONTENT, .content = HOLDS_DIVISION},
    {"ee-instrument",
     NEEDS_FUNCTION_ATTRIBUTE,
     {"instrument-function-entry", "instrument-function-exit"}},
    {"ee-instrument<post-inline>",
     NEEDS_FUNCTION_ATTRIBUTE,
     {"instrument-function-entry-inlined", "instrument-function-exit-inlined"}},
    {"elim-avail-extern", NEEDS_EXTERNAL_COPY},
    {"float2int", NEEDS_CONTENT, .content = HOLDS_FLOAT_TO_INTEGER},
    {"forceattrs", NEEDS_THE_IMPOSSIBLE},
    {"globalsplit", NEEDS_FUNCTION_NAMED, {"llvm.type."}},
    {"guard-widening", NEEDS_FUNCTION_NAMED, {"llvm.experimental."}},
    {"infer-address-spaces", NEEDS_OTHER_TARGET},
    {"inject-tli-mappings", NEEDS_THE_IMPOSSIBLE},
    {"instnamer", NEEDS_THE_IMPOSSIBLE},
    {"loop-data-prefetch", NEEDS_OTHER_TARGET},
    {"loop-sink", NEEDS_CONTENT, .content = HOLDS_PROFILE},
    {"lower-atomic", NEEDS_CONTENT, .content = HOLDS_ATOMIC},
    {"lower-constant-intrinsics", NEEDS_FUNCTION_NAMED, {"llvm.is.constant", "llvm.objectsize"}},
    {"lower-expect", NEEDS_FUNCTION_NAMED, {"llvm.expect"}},
    {"lower-guard-intrinsic", NEEDS_FUNCTION_NAMED, {"llvm.experimental."}},
    {"lower-invoke", NEEDS_CONTENT, .content = HOLDS_INVOKE},
    {"lower-matrix-intrinsics", NEEDS_FUNCTION_NAMED, {"llvm.matrix."}},
    {"lower-switch", NEEDS_CONTENT, .content = HOLDS_SWITCH},
    {"lower-widenable-condition", NEEDS_FUNCTION_NAMED, {"llvm.experimental."}},
    {"mem2reg", NEEDS_CONTENT, .content = HOLDS_ALLOCA},
    {"name-anon-globals", NEEDS_UNNAMED_GLOBAL},
    {"no-op-module", NEEDS_THE_IMPOSSIBLE},
    {"partially-inline-libcalls", NEEDS_FUNCTION_NAMED, {"sqrt", "\1sqrt"}},
    {"pgo-memop-opt", NEEDS_CONTENT, .content = HOLDS_PROFILE},
    {"redundant-dbg-inst-elim", NEEDS_THE_IMPOSSIBLE},
    {"rewrite-statepoints-for-gc", NEEDS_COLLECTOR},
    {"sancov-module", NEEDS_THE_IMPOSSIBLE},
    {"sroa", NEEDS_CONTENT, .content = HOLDS_ALLOCA},
    {"strip-debug-declare", NEEDS_THE_IMPOSSIBLE},
};

static const unsigned OWN_INDEX = (unsigned)LLVMAttributeFunctionIndex;

static bool has_either_name(LLVMValueRef function, const rule_t *rule) {
    for (size_t i = 0; i < COUNT_OF(rule->names) && rule->names[i]; i++) {
        const char *name = rule->names[i];
        if (rule->kind == NEEDS_FUNCTION_NAMED
                ? slice_starts_with(value_name(function), name)
                : !!LLVMGetStringAttributeAtIndex(function, OWN_INDEX, name,
                                                  (unsigned)strlen(name))) {
            return true;
        }
    }
    return false;
}

static bool is_coroutine_or_its_intrinsic(LLVMValueRef function) {
    return LLVMGetEnumAttributeAtIndex(function, OWN_INDEX, attribute_kind("presplitcoroutine")) ||
           slice_starts_with(value_name(function), "llvm.coro.");
}

static bool global_meets(LLVMValueRef global, const rule_t *rule) {
    switch (rule->kind) {
    case NEEDS_UNNAMED_GLOBAL:
        return value_name(global).size == 0;
    case NEEDS_EXTERNAL_COPY:
        return LLVMGetLinkage(global) == LLVMAvailableExternallyLinkage;
    case NEEDS_COLLECTOR:
        return LLVMGetGC(global);
    case NEEDS_COROUTINE:
        return is_coroutine_or_its_intrinsic(global);
    default:
        return has_either_name(global, rule);
    }
}

static bool any_meets(LLVMValueRef first, LLVMValueRef (*next)(LLVMValueRef), const rule_t *rule) {
    for (LLVMValueRef at = first; at; at = next(at)) {
        if (global_meets(at, rule)) {
            return true;
        }
    }
    return false;
}

static bool is_met(const rule_t *rule, LLVMModuleRef module, const census_t *census) {
    switch (rule->kind) {
    case NEEDS_THE_IMPOSSIBLE:
        return false;
    case NEEDS_CONTENT:
        return census->content & rule->content;
    case NEEDS_MODULE_FLAG:
        return LLVMGetModuleFlag(module, rule->names[0], strlen(rule->names[0]));
    case NEEDS_ALIAS:
        return LLVMGetFirstGlobalAlias(module);
    case NEEDS_OTHER_TARGET:
        return !slice_starts_with(slice_of(LLVMGetTarget(module)), "x86_64-");
    case NEEDS_UNNAMED_GLOBAL:
    case NEEDS_EXTERNAL_COPY:
        return any_meets(LLVMGetFirstGlobal(module), LLVMGetNextGlobal, rule) ||
               any_meets(LLVMGetFirstFunction(module), LLVMGetNextFunction, rule) ||
               any_meets(LLVMGetFirstGlobalAlias(module), LLVMGetNextGlobalAlias, rule);
    default:
        return any_meets(LLVMGetFirstFunction(module), LLVMGetNextFunction, rule);
    }
}

bool inert_on(const char *pipeline, LLVMModuleRef module, const census_t *census) {
    for (size_t i = 0; i < COUNT_OF(RULES) && TAPE_KNOWS_THIS_LLVM; i++) {
        if (strcmp(RULES[i].pipeline, pipeline) == 0) {
            return !is_met(&RULES[i], module, census);
        }
    }
    return false;
}
