#include "worker/llvm/inert.h"

#include "common/base/text.h"

typedef enum {
    NEEDS_THE_IMPOSSIBLE, // debug info, value names, a vector library or a command-line option
    NEEDS_CONTENT,
    NEEDS_FUNCTION_NAMED, // with a prefix
    NEEDS_FUNCTION_ATTRIBUTE,
    NEEDS_COLLECTOR,
    NEEDS_MODULE_FLAG,
    NEEDS_ALIAS,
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
    {"cross-dso-cfi", NEEDS_MODULE_FLAG, {"Cross-DSO CFI"}},
    {"div-rem-pairs", NEEDS_CONTENT, .content = HOLDS_DIVISION},
    {"ee-instrument",
     NEEDS_FUNCTION_ATTRIBUTE,
     {"instrument-function-entry", "instrument-function-exit"}},
    {"ee-instrument<post-inline>",
     NEEDS_FUNCTION_ATTRIBUTE,
     {"instrument-function-entry-inlined", "instrument-function-exit-inlined"}},
    {"float2int", NEEDS_CONTENT, .content = HOLDS_FLOAT_TO_INTEGER},
    {"forceattrs", NEEDS_THE_IMPOSSIBLE},
    {"globalsplit", NEEDS_FUNCTION_NAMED, {"llvm.type."}},
    {"guard-widening", NEEDS_FUNCTION_NAMED, {"llvm.experimental."}},
    {"inject-tli-mappings", NEEDS_THE_IMPOSSIBLE},
    {"instnamer", NEEDS_THE_IMPOSSIBLE},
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
    {"no-op-module", NEEDS_THE_IMPOSSIBLE},
    {"partially-inline-libcalls", NEEDS_FUNCTION_NAMED, {"sqrt", "\1sqrt"}},
    {"pgo-memop-opt", NEEDS_CONTENT, .content = HOLDS_PROFILE},
    {"redundant-dbg-inst-elim", NEEDS_THE_IMPOSSIBLE},
    {"rewrite-statepoints-for-gc", NEEDS_COLLECTOR},
    {"sancov-module", NEEDS_THE_IMPOSSIBLE},
    {"sroa", NEEDS_CONTENT, .content = HOLDS_ALLOCA},
    {"strip-debug-declare", NEEDS_THE_IMPOSSIBLE},
};

static bool function_meets(LLVMValueRef function, need_kind_t kind, const char *name) {
    if (kind == NEEDS_FUNCTION_ATTRIBUTE) {
        return LLVMGetStringAttributeAtIndex(function, (unsigned)LLVMAttributeFunctionIndex, name,
                                             (unsigned)strlen(name));
    }
    slice_t own = {0};
    own.data = LLVMGetValueName2(function, &own.size);
    return slice_starts_with(own, name);
}

static bool any_function_meets(LLVMModuleRef module, const rule_t *rule) {
    for (LLVMValueRef at = LLVMGetFirstFunction(module); at; at = LLVMGetNextFunction(at)) {
        if (rule->kind == NEEDS_COLLECTOR && LLVMGetGC(at)) {
            return true;
        }
        for (size_t i = 0; i < COUNT_OF(rule->names) && rule->names[i]; i++) {
            if (function_meets(at, rule->kind, rule->names[i])) {
                return true;
            }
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
    default:
        return any_function_meets(module, rule);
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
