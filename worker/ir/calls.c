#include "worker/ir/calls.h"

#include "common/env/pipeline.h"
#include "worker/ir/functions.h"
#include "worker/ir/names.h"

#include <llvm-c/Transforms/PassBuilder.h>
#include <stdlib.h>

static const unsigned WHOLE = (unsigned)LLVMAttributeFunctionIndex;

// LLVM's inliner checks that caller and callee agree in these. A forced inlining does not.
static const char *const SHARED_MARKS[] = {
    "strictfp",        "null_pointer_is_valid", "safestack",          "shadowcallstack",
    "sanitize_memory", "sanitize_address",      "sanitize_hwaddress", "sanitize_thread",
    "sanitize_memtag", "presplitcoroutine",     "noprofile",
};

// Of the attributes that are strings, caller and callee must agree in all but these.
static const char *const FREE_STRINGS[] = {"min-legal-vector-width", "frame-pointer",
                                           "alloc-family", "no-jump-tables", "disable-tail-calls"};

static bool is_numbered(LLVMValueRef instruction) {
    bool calls = LLVMIsACallInst(instruction) || LLVMIsAInvokeInst(instruction);
    LLVMValueRef callee = calls ? LLVMIsAFunction(LLVMGetCalledValue(instruction)) : NULL;
    return callee && !LLVMIsDeclaration(callee);
}

LLVMValueRef calls_next(LLVMValueRef function, LLVMValueRef call) {
    LLVMBasicBlockRef block =
        call ? LLVMGetInstructionParent(call) : LLVMGetFirstBasicBlock(function);
    while (block) {
        call = call ? LLVMGetNextInstruction(call) : LLVMGetFirstInstruction(block);
        if (!call) {
            block = LLVMGetNextBasicBlock(block);
        } else if (is_numbered(call)) {
            return call;
        }
    }
    return NULL;
}

// Equal attributes are one object.
static bool has_strings_of(LLVMValueRef function, LLVMValueRef other) {
    unsigned count = 0;
    LLVMAttributeRef *attributes = function_attributes(other, &count);
    bool all = true;
    for (unsigned i = 0; i < count && all; i++) {
        unsigned size = 0;
        const char *name = LLVMIsStringAttribute(attributes[i])
                               ? LLVMGetStringAttributeKind(attributes[i], &size)
                               : NULL;
        all = !name || LLVMGetStringAttributeAtIndex(function, WHOLE, name, size) == attributes[i];
        for (size_t k = 0; k < COUNT_OF(FREE_STRINGS) && !all; k++) {
            all = slice_is((slice_t){name, size}, FREE_STRINGS[k]);
        }
    }
    free((void *)attributes);
    return all;
}

// Another definition may take its place when the program is linked or loaded.
static bool is_replaceable(LLVMValueRef function) {
    static const char FLAG[] = "SemanticInterposition";
    LLVMLinkage linkage = LLVMGetLinkage(function);
    return linkage == LLVMWeakAnyLinkage || linkage == LLVMLinkOnceAnyLinkage ||
           (linkage != LLVMInternalLinkage && linkage != LLVMPrivateLinkage &&
            LLVMGetVisibility(function) == LLVMDefaultVisibility &&
            LLVMGetModuleFlag(LLVMGetGlobalParent(function), FLAG, strlen(FLAG)));
}

bool calls_is_open(LLVMValueRef call) {
    LLVMValueRef caller = LLVMGetBasicBlockParent(LLVMGetInstructionParent(call));
    LLVMValueRef callee = LLVMGetCalledValue(call);
    LLVMTypeRef type = LLVMGlobalGetValueType(callee);
    bool open = caller != callee && type == LLVMGetCalledFunctionType(call) &&
                !LLVMIsFunctionVarArg(type) && !is_replaceable(callee) &&
                !function_has(callee, "noinline") && !function_has(callee, "alwaysinline") &&
                !function_has(callee, "presplitcoroutine") && !function_has(caller, "optnone") &&
                !LLVMGetCallSiteEnumAttribute(call, WHOLE, attribute_kind("noinline")) &&
                !LLVMGetCallSiteEnumAttribute(call, WHOLE, attribute_kind("alwaysinline"));
    for (size_t i = 0; i < COUNT_OF(SHARED_MARKS) && open; i++) {
        open = function_has(caller, SHARED_MARKS[i]) == function_has(callee, SHARED_MARKS[i]);
    }
    return open && has_strings_of(caller, callee) && has_strings_of(callee, caller);
}

// Null unless `site` is of the form F#N and names a call.
static LLVMValueRef find_call(table_t *functions, slice_t site) {
    const char *mark = memchr(site.data, '#', site.size);
    char *end = NULL;
    unsigned long number = mark ? strtoul(mark + 1, &end, 10) : 0;
    if (!mark || end == mark + 1 || end != site.data + site.size) {
        return NULL;
    }
    LLVMValueRef caller = table_get(functions, slice_head(site, (size_t)(mark - site.data)));
    LLVMValueRef call = caller ? calls_next(caller, NULL) : NULL;
    for (; call && number > 0; number--) {
        call = calls_next(caller, call);
    }
    return call;
}

static LLVMErrorRef mark_calls(LLVMModuleRef module, slice_t element, const char *attribute) {
    LLVMAttributeRef mark =
        LLVMCreateEnumAttribute(LLVMGetModuleContext(module), attribute_kind(attribute), 0);
    table_t *functions = functions_by_name(module);
    LLVMErrorRef error = NULL;
    slice_t site;
    for (size_t at = 0; !error && pipeline_next_parameter(element, &at, &site);) {
        LLVMValueRef call = find_call(functions, site);
        if (call && calls_is_open(call)) {
            LLVMAddCallSiteAttribute(call, WHOLE, mark);
        } else {
            char message[300];
            text_print(message, sizeof message,
                       "'%.*s' is no undecided call that can be inlined; the observation CallSites "
                       "lists those",
                       SLICE_ARGS(slice_head(site, 150)));
            error = LLVMCreateStringError(message);
        }
    }
    table_destroy(&functions);
    return error;
}

LLVMErrorRef calls_keep(LLVMModuleRef module, LLVMTargetMachineRef machine, slice_t element) {
    (void)machine;
    return mark_calls(module, element, "noinline");
}

// A callee that LLVM cannot inline, such as one that calls itself or setjmp(), stays a call.
LLVMErrorRef calls_inline(LLVMModuleRef module, LLVMTargetMachineRef machine, slice_t element) {
    LLVMErrorRef error = mark_calls(module, element, "alwaysinline");
    if (!error) {
        LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
        error = LLVMRunPasses(module, "always-inline,globaldce", machine, options);
        LLVMDisposePassBuilderOptions(options);
    }
    return error;
}
