#include "worker/ir/functions.h"

#include "common/env/pipeline.h"
#include "common/env/symbols.h"
#include "worker/ir/names.h"
#include "worker/ir/numbering.h"

#include <llvm-c/Comdat.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <llvm/Config/llvm-config.h>

static const unsigned WHOLE = (unsigned)LLVMAttributeFunctionIndex;

// None of them changes a result, though a function may need more stack.
static const char *const ATTRIBUTES[][3] = {
    {"frame-pointer", "frame-pointer", "all"},
    {"no-jump-tables", "no-jump-tables", "true"},
    {"no-tail-calls", "disable-tail-calls", "true"},
};

table_t *functions_by_name(LLVMModuleRef module) {
    table_t *functions = table_new(TABLE_UNLIMITED, NULL);
    for (LLVMValueRef at = LLVMGetFirstFunction(module); at; at = LLVMGetNextFunction(at)) {
        SCOPED_BUFFER name = {0};
        symbols_append_name(&name, value_name(at));
        if (name.size > 0 && !LLVMIsDeclaration(at)) {
            table_put(functions, buffer_slice(&name), at, 0);
        }
    }
    return functions;
}

static uint64_t mix(uint64_t hash, uint64_t number) {
    hash = (hash ^ number) * 0x9e3779b97f4a7c15U;
    return hash ^ (hash >> 29);
}

static uint64_t mix_text(uint64_t hash, const char *text, size_t size) {
    for (size_t i = 0; i < size; i++) {
        hash = mix(hash, (unsigned char)text[i]);
    }
    return hash;
}

static uint64_t mix_value(uint64_t hash, LLVMValueRef value, numbering_t *locals) {
    LLVMTypeRef type = LLVMTypeOf(value);
    unsigned bits = LLVMGetTypeKind(type) == LLVMIntegerTypeKind ? LLVMGetIntTypeWidth(type) : 0;
    hash = mix(mix(mix(hash, LLVMGetValueKind(value)), LLVMGetTypeKind(type)), bits);
    hash = mix(hash, LLVMGetTypeKind(type) == LLVMVectorTypeKind ? LLVMGetVectorSize(type) : 0);
    if (LLVMIsAConstantInt(value) && bits - 1 < 64) {
        return mix(hash, LLVMConstIntGetZExtValue(value));
    }
    if (LLVMIsAConstantFP(value) && LLVMGetTypeKind(type) != LLVMVectorTypeKind) {
        double real = LLVMConstRealGetDouble(value, &(LLVMBool){0});
        return mix_text(hash, (const char *)&real, sizeof real);
    }
    if (LLVMIsAGlobalValue(value) && LLVMGetLinkage(value) != LLVMPrivateLinkage) {
        return mix_text(hash, value_name(value).data, value_name(value).size);
    }
    for (int i = 0; LLVMIsAConstantExpr(value) && i < LLVMGetNumOperands(value); i++) {
        hash = mix_value(hash, LLVMGetOperand(value, (unsigned)i), locals);
    }
    int32_t *number = numbering_at(locals, value);
    *number = *number == UNNUMBERED ? (int32_t)locals->count : *number;
    return mix(hash, (uint64_t)*number);
}

LLVMAttributeRef *function_attributes(LLVMValueRef function, unsigned *count) {
    *count = LLVMGetAttributeCountAtIndex(function, WHOLE);
    LLVMAttributeRef *attributes = memory_new(*count + 1, sizeof(LLVMAttributeRef));
    LLVMGetAttributesAtIndex(function, WHOLE, attributes);
    return attributes;
}

static uint64_t hash_attributes(LLVMValueRef function) {
    unsigned count = 0;
    LLVMAttributeRef *attributes = function_attributes(function, &count);
    uint64_t hash = LLVMGetLinkage(function);
    for (unsigned i = 0; i < count; i++) {
        if (LLVMIsStringAttribute(attributes[i])) {
            unsigned size = 0;
            const char *text = LLVMGetStringAttributeKind(attributes[i], &size);
            hash = mix_text(hash, text, size);
            text = LLVMGetStringAttributeValue(attributes[i], &size);
            hash = mix_text(hash, text, size);
        } else {
            hash = mix(hash, LLVMGetEnumAttributeKind(attributes[i]));
        }
    }
    free((void *)attributes);
    return hash;
}

// Its size is not known until the program runs.
static bool is_scalable(LLVMTypeRef type) {
    LLVMTypeKind kind = LLVMGetTypeKind(type);
    if (kind == LLVMStructTypeKind && LLVMCountStructElementTypes(type) > 0) {
        return is_scalable(LLVMStructGetTypeAtIndex(type, 0));
    }
    return kind == LLVMArrayTypeKind
               ? is_scalable(LLVMGetElementType(type))
               : kind == LLVMScalableVectorTypeKind || kind == LLVMTargetExtTypeKind;
}

static uint64_t mix_layout(uint64_t hash, LLVMTypeRef type, LLVMTargetDataRef layout) {
    if (is_scalable(type)) {
        return hash;
    }
    bool is_struct = LLVMGetTypeKind(type) == LLVMStructTypeKind;
    for (unsigned i = 0; is_struct && i < LLVMCountStructElementTypes(type); i++) {
        hash = mix(hash, LLVMOffsetOfElement(layout, type, i));
    }
    return mix(hash, LLVMABISizeOfType(layout, type));
}

// What an instruction has beside its operands.
static uint64_t mix_details(uint64_t hash, LLVMValueRef instruction, LLVMTargetDataRef layout) {
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    hash = mix(hash, opcode);
    switch (opcode) {
    case LLVMICmp:
        return mix(hash, LLVMGetICmpPredicate(instruction));
    case LLVMFCmp:
        return mix(hash, LLVMGetFCmpPredicate(instruction));
    case LLVMCall:
        return mix(hash, (uint64_t)LLVMIsTailCall(instruction));
    case LLVMLoad:
    case LLVMStore:
        return mix(mix(hash, LLVMGetAlignment(instruction)),
                   (uint64_t)LLVMGetVolatile(instruction));
    case LLVMAlloca:
        return mix_layout(hash, LLVMGetAllocatedType(instruction), layout);
    case LLVMGetElementPtr:
        return mix_layout(hash, LLVMGetGEPSourceElementType(instruction), layout);
    default:
        return hash;
    }
}

uint64_t functions_hash(LLVMValueRef function) {
    LLVMTargetDataRef layout = LLVMGetModuleDataLayout(LLVMGetGlobalParent(function));
    numbering_t locals = {0};
    uint64_t hash = mix_value(hash_attributes(function), function, &locals);
    for (LLVMValueRef at = LLVMGetFirstParam(function); at; at = LLVMGetNextParam(at)) {
        hash = mix_value(hash, at, &locals);
    }
    for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); block;
         block = LLVMGetNextBasicBlock(block)) {
        hash = mix_value(hash, LLVMBasicBlockAsValue(block), &locals);
        for (LLVMValueRef at = LLVMGetFirstInstruction(block); at;
             at = LLVMGetNextInstruction(at)) {
            hash = mix_value(mix_details(hash, at, layout), at, &locals);
            for (unsigned i = 0, count = (unsigned)LLVMGetNumOperands(at); i < count; i++) {
                hash = mix_value(hash, LLVMGetOperand(at, i), &locals);
            }
        }
    }
    numbering_release(&locals);
    return hash;
}

bool function_has(LLVMValueRef function, const char *attribute) {
    return LLVMGetEnumAttributeAtIndex(function, WHOLE, attribute_kind(attribute)) != NULL;
}

static LLVMErrorRef run_passes(LLVMValueRef function, LLVMTargetMachineRef machine,
                               const char *passes) {
    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
#if LLVM_VERSION_MAJOR >= 20
    LLVMErrorRef error = LLVMRunPassesOnFunction(function, passes, machine, options);
#else
    // The pass manager skips a function that is marked optnone.
    LLVMModuleRef module = LLVMGetGlobalParent(function);
    unsigned kind = attribute_kind("optnone");
    LLVMAttributeRef mark = LLVMCreateEnumAttribute(LLVMGetModuleContext(module), kind, 0);
    numbering_t marked = {0};
    for (LLVMValueRef at = LLVMGetFirstFunction(module); at; at = LLVMGetNextFunction(at)) {
        if (at != function && !LLVMIsDeclaration(at) && !function_has(at, "optnone")) {
            *numbering_at(&marked, at) = 1;
            LLVMAddAttributeAtIndex(at, WHOLE, mark);
        }
    }
    char *pipeline = text_format("function(%s)", passes);
    LLVMErrorRef error = LLVMRunPasses(module, pipeline, machine, options);
    free(pipeline);
    for (LLVMValueRef at = LLVMGetFirstFunction(module); at; at = LLVMGetNextFunction(at)) {
        if (*numbering_at(&marked, at) == 1) {
            LLVMRemoveEnumAttributeAtIndex(at, WHOLE, kind);
        }
    }
    numbering_release(&marked);
#endif
    LLVMDisposePassBuilderOptions(options);
    return error;
}

// Returns false if `pass` is none of those that set an attribute.
static bool set_attribute(LLVMValueRef function, slice_t pass) {
    for (size_t i = 0; i < COUNT_OF(ATTRIBUTES); i++) {
        if (slice_is(pass, ATTRIBUTES[i][0])) {
            if (!function_has(function, "naked")) {
                LLVMAddTargetDependentFunctionAttr(function, ATTRIBUTES[i][1], ATTRIBUTES[i][2]);
            }
            return true;
        }
    }
    return false;
}

static LLVMErrorRef run_on(LLVMValueRef function, LLVMTargetMachineRef machine, slice_t pipeline) {
    SCOPED_BUFFER passes = {0};
    slice_t pass;
    for (size_t at = 0; pipeline_next_element(pipeline, &at, &pass);) {
        if (!set_attribute(function, pass)) {
            buffer_append_text(&passes, passes.size ? "," : "");
            buffer_append(&passes, pass.data, pass.size);
        }
    }
    LLVMErrorRef error = passes.size ? run_passes(function, machine, passes.data) : NULL;
    return error;
}

// Gives each function in `hashes`, which may be null, its hash from before the first pass.
static LLVMErrorRef run_only(table_t *functions, LLVMTargetMachineRef machine, slice_t element,
                             table_t *hashes) {
    if (!slice_starts_with(element, "only<") || pipeline_inside(element).size == 0) {
        return LLVMCreateStringError("write only<FUNCTION>(PASSES) here; the observation "
                                     "FunctionFeatures lists the functions");
    }
    LLVMErrorRef error = NULL;
    slice_t name;
    for (size_t at = 0; !error && pipeline_next_parameter(element, &at, &name);) {
        bool optional = name.size > 0 && name.data[name.size - 1] == '?';
        LLVMValueRef function = table_get(functions, slice_head(name, name.size - optional));
        if (!function && optional) {
            continue;
        }
        if (!function) {
            char message[300];
            text_print(message, sizeof message,
                       "this state defines no function '%.*s'; the observation FunctionFeatures "
                       "lists them",
                       SLICE_ARGS(slice_head(name, 150)));
            return LLVMCreateStringError(message);
        }
        if (hashes && !table_get(hashes, value_name(function))) {
            uint64_t *hash = memory_new(1, sizeof *hash);
            *hash = functions_hash(function);
            table_put(hashes, value_name(function), hash, 0);
        }
        error = run_on(function, machine, pipeline_inside(element));
    }
    return error;
}

LLVMErrorRef functions_run_only(LLVMModuleRef module, LLVMTargetMachineRef machine,
                                slice_t element) {
    table_t *functions = functions_by_name(module);
    LLVMErrorRef error = run_only(functions, machine, element, NULL);
    table_destroy(&functions);
    return error;
}

// An alias, an ifunc and the address of a block all need a body to point at.
static bool needs_body(LLVMValueRef function) {
    for (LLVMUseRef use = LLVMGetFirstUse(function); use; use = LLVMGetNextUse(use)) {
        LLVMValueRef user = LLVMGetUser(use);
        if (LLVMIsAGlobalAlias(user) || LLVMIsAGlobalIFunc(user)) {
            return true;
        }
    }
    for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); block;
         block = LLVMGetNextBasicBlock(block)) {
        if (LLVMIsAIndirectBrInst(LLVMGetBasicBlockTerminator(block))) {
            return true;
        }
    }
    return value_name(function).size == 0;
}

static void drop_body(LLVMValueRef function) {
    for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); block;
         block = LLVMGetNextBasicBlock(block)) {
        for (LLVMValueRef at = NULL; (at = LLVMGetLastInstruction(block));) {
            if (LLVMGetFirstUse(at)) {
                bool token = LLVMGetTypeKind(LLVMTypeOf(at)) == LLVMTokenTypeKind;
                LLVMReplaceAllUsesWith(at, (token ? LLVMConstNull : LLVMGetPoison)(LLVMTypeOf(at)));
            }
            LLVMInstructionEraseFromParent(at);
        }
    }
    while (LLVMGetFirstBasicBlock(function)) {
        LLVMDeleteBasicBlock(LLVMGetFirstBasicBlock(function));
    }
    if (LLVMHasPersonalityFn(function)) {
        LLVMSetPersonalityFn(function, NULL);
    }
    LLVMGlobalClearMetadata(function);
    LLVMSetComdat(function, NULL);
    LLVMSetLinkage(function, LLVMExternalLinkage);
}

LLVMErrorRef functions_drop_unchanged(LLVMModuleRef module, LLVMTargetMachineRef machine,
                                      slice_t element) {
    table_t *functions = functions_by_name(module);
    table_t *hashes = table_new(TABLE_UNLIMITED, free);
    LLVMErrorRef error = NULL;
    slice_t part;
    for (size_t at = 0; !error && pipeline_next_element(pipeline_inside(element), &at, &part);) {
        error = run_only(functions, machine, part, hashes);
    }
    for (LLVMValueRef at = LLVMGetFirstFunction(module); at; at = LLVMGetNextFunction(at)) {
        const uint64_t *before = table_get(hashes, value_name(at));
        if (!LLVMIsDeclaration(at) && (!before || *before == functions_hash(at)) &&
            !needs_body(at)) {
            drop_body(at);
        }
    }
    table_destroy(&hashes);
    table_destroy(&functions);
    return error;
}
