#include "worker/step/inert.h"

#include "worker/ir/names.h"

// Each rule restates the first test that its pass makes. Loop passes have none, since their adaptor
// puts loops into canonical form whatever they do. A pass with no bits needs what no state has:
// debug info, value names, a vector library or a command-line option.
static const struct {
    const char *pipeline;
    uint64_t needs; // any of them
} RULES[] = {
    {"add-discriminators"},
    {"alignment-from-assumptions", HOLDS_ASSUMPTION},
    {"called-value-propagation", HOLDS_INDIRECT_CALL},
    {"canonicalize-aliases", HOLDS_ALIAS},
    {"coro-cleanup", HOLDS_COROUTINE_CALL},
    {"coro-early", HOLDS_COROUTINE_CALL},
    {"coro-elide", HOLDS_COROUTINE_CALL},
    {"coro-split", HOLDS_COROUTINE_CALL | HOLDS_COROUTINE},
    {"cross-dso-cfi", HOLDS_CFI_FLAG},
    {"div-rem-pairs", HOLDS_DIVISION},
    {"ee-instrument", HOLDS_INSTRUMENTATION},
    {"ee-instrument<post-inline>", HOLDS_INSTRUMENTATION},
    {"elim-avail-extern", HOLDS_EXTERNAL_COPY},
    {"float2int", HOLDS_FLOAT_TO_INTEGER},
    {"forceattrs"},
    {"globalsplit", HOLDS_TYPE_TEST},
    {"guard-widening", HOLDS_EXPERIMENTAL},
    {"infer-address-spaces", HOLDS_OTHER_TARGET},
    {"inject-tli-mappings"},
    {"instnamer"},
    {"loop-data-prefetch", HOLDS_OTHER_TARGET},
    {"loop-sink", HOLDS_PROFILE},
    {"lower-atomic", HOLDS_ATOMIC},
    {"lower-constant-intrinsics", HOLDS_CONSTANT_QUERY},
    {"lower-expect", HOLDS_EXPECTATION},
    {"lower-guard-intrinsic", HOLDS_EXPERIMENTAL},
    {"lower-invoke", HOLDS_INVOKE},
    {"lower-matrix-intrinsics", HOLDS_MATRIX},
    {"lower-switch", HOLDS_SWITCH},
    {"lower-widenable-condition", HOLDS_EXPERIMENTAL},
    {"mem2reg", HOLDS_ALLOCA},
    {"name-anon-globals", HOLDS_UNNAMED_GLOBAL},
    {"no-op-module"},
    {"partially-inline-libcalls", HOLDS_SQUARE_ROOT},
    {"pgo-memop-opt", HOLDS_PROFILE},
    {"redundant-dbg-inst-elim"},
    {"rewrite-statepoints-for-gc", HOLDS_COLLECTOR},
    {"sancov-module"},
    {"sroa", HOLDS_ALLOCA},
    {"strip-debug-declare"},
};

static const struct {
    const char *prefix;
    uint64_t content;
} FUNCTION_NAMES[] = {
    {"llvm.assume", HOLDS_ASSUMPTION},
    {"llvm.coro.", HOLDS_COROUTINE_CALL},
    {"llvm.expect", HOLDS_EXPECTATION},
    {"llvm.experimental.", HOLDS_EXPERIMENTAL},
    {"llvm.is.constant", HOLDS_CONSTANT_QUERY},
    {"llvm.matrix.", HOLDS_MATRIX},
    {"llvm.objectsize", HOLDS_CONSTANT_QUERY},
    {"llvm.type.", HOLDS_TYPE_TEST},
    {"sqrt", HOLDS_SQUARE_ROOT},
    {"\1sqrt", HOLDS_SQUARE_ROOT},
};

static const char *const INSTRUMENTING[] = {
    "instrument-function-entry", "instrument-function-entry-inlined", "instrument-function-exit",
    "instrument-function-exit-inlined"};

static uint64_t scan_global(LLVMValueRef global) {
    return (value_name(global).size == 0 ? HOLDS_UNNAMED_GLOBAL : 0) |
           (LLVMGetLinkage(global) == LLVMAvailableExternallyLinkage ? HOLDS_EXTERNAL_COPY : 0);
}

static uint64_t scan_function(LLVMValueRef function, unsigned coroutine_kind) {
    const unsigned own = (unsigned)LLVMAttributeFunctionIndex;
    uint64_t content = scan_global(function) | (LLVMGetGC(function) ? HOLDS_COLLECTOR : 0);
    content |= LLVMGetEnumAttributeAtIndex(function, own, coroutine_kind) ? HOLDS_COROUTINE : 0;
    slice_t name = value_name(function);
    for (size_t i = 0; i < COUNT_OF(FUNCTION_NAMES); i++) {
        if (slice_starts_with(name, FUNCTION_NAMES[i].prefix)) {
            content |= FUNCTION_NAMES[i].content;
        }
    }
    for (size_t i = 0; i < COUNT_OF(INSTRUMENTING); i++) {
        const char *key = INSTRUMENTING[i];
        if (LLVMGetStringAttributeAtIndex(function, own, key, (unsigned)strlen(key))) {
            content |= HOLDS_INSTRUMENTATION;
        }
    }
    return content;
}

uint64_t inert_scan_globals(LLVMModuleRef module) {
    static const char CFI_FLAG[] = "Cross-DSO CFI";
    uint64_t content = LLVMGetModuleFlag(module, CFI_FLAG, strlen(CFI_FLAG)) ? HOLDS_CFI_FLAG : 0;
    if (!slice_starts_with(slice_of(LLVMGetTarget(module)), "x86_64-")) {
        content |= HOLDS_OTHER_TARGET;
    }
    unsigned coroutine_kind = attribute_kind("presplitcoroutine");
    for (LLVMValueRef at = LLVMGetFirstFunction(module); at; at = LLVMGetNextFunction(at)) {
        content |= scan_function(at, coroutine_kind);
    }
    for (LLVMValueRef at = LLVMGetFirstGlobal(module); at; at = LLVMGetNextGlobal(at)) {
        content |= scan_global(at);
    }
    for (LLVMValueRef at = LLVMGetFirstGlobalAlias(module); at; at = LLVMGetNextGlobalAlias(at)) {
        content |= scan_global(at) | HOLDS_ALIAS;
    }
    return content;
}

bool inert_on(const char *pipeline, uint64_t content) {
    for (size_t i = 0; i < COUNT_OF(RULES) && TAPE_KNOWS_THIS_LLVM; i++) {
        if (strcmp(RULES[i].pipeline, pipeline) == 0) {
            return !(content & RULES[i].needs);
        }
    }
    return false;
}
