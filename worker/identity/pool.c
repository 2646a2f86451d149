#include "worker/identity/pool.h"

#include "worker/identity/probe.h"
#include "worker/identity/stream.h"

#include <llvm-c/DebugInfo.h>
#include <math.h>

// How a thing is spelt, where there is more than one way.
enum { BY_PRINT, BY_NUMBER, BY_TEXT, BY_TYPE };

static void put(pool_t *pool, uint64_t number) {
    stream_number(&pool->stream, number);
}

static void put_text(pool_t *pool, const char *text, size_t size) {
    stream_bytes(&pool->stream, (slice_t){text ? text : "", size});
}

static void put_printed(pool_t *pool, digest_t digest) {
    put(pool, BY_PRINT);
    buffer_append(&pool->stream, &digest, sizeof digest);
}

void pool_mention(pool_t *pool, word_t word) {
    int32_t *number = numbering_at(&pool->numbering, word_address(word));
    if (*number == UNNUMBERED) {
        if (pool->count == pool->capacity) {
            pool->words = memory_grow(pool->words, &pool->capacity, pool->count + 1, sizeof word);
        }
        *number = (int32_t)pool->count;
        pool->words[pool->count++] = word;
    }
    put(pool, (uint64_t)*number);
}

static void mention(pool_t *pool, word_kind_t kind, const void *address) {
    pool_mention(pool, word_of(kind, address));
}

static void spell_function_type(pool_t *pool, LLVMTypeRef type) {
    unsigned count = LLVMCountParamTypes(type);
    LLVMTypeRef *parameters = memory_new(count + 1, sizeof(void *));
    LLVMGetParamTypes(type, parameters);
    put(pool, (uint64_t)count << 1 | !!LLVMIsFunctionVarArg(type));
    mention(pool, WORD_TYPE, LLVMGetReturnType(type));
    for (unsigned i = 0; i < count; i++) {
        mention(pool, WORD_TYPE, parameters[i]);
    }
    free((void *)parameters);
}

static void spell_struct(pool_t *pool, LLVMTypeRef type) {
    bool literal = LLVMIsLiteralStruct(type);
    const char *name = literal ? NULL : LLVMGetStructName(type);
    put_text(pool, name, name ? strlen(name) : 0);
    unsigned count = LLVMCountStructElementTypes(type);
    put(pool, (uint64_t)count << 3 | (uint64_t)literal << 2 | (LLVMIsPackedStruct(type) ? 2U : 0U) |
                  !!LLVMIsOpaqueStruct(type));
    for (unsigned i = 0; i < count; i++) {
        mention(pool, WORD_TYPE, LLVMStructGetTypeAtIndex(type, i));
    }
}

static void spell_type(pool_t *pool, LLVMTypeRef type) {
    LLVMTypeKind kind = LLVMGetTypeKind(type);
    put(pool, kind);
    switch (kind) {
    case LLVMIntegerTypeKind:
        put(pool, LLVMGetIntTypeWidth(type));
        break;
    case LLVMPointerTypeKind:
        put(pool, LLVMGetPointerAddressSpace(type));
        break;
    case LLVMArrayTypeKind:
    case LLVMVectorTypeKind:
    case LLVMScalableVectorTypeKind:
        put(pool, kind == LLVMArrayTypeKind ? LLVMGetArrayLength2(type) : LLVMGetVectorSize(type));
        mention(pool, WORD_TYPE, LLVMGetElementType(type));
        break;
    case LLVMFunctionTypeKind:
        spell_function_type(pool, type);
        break;
    case LLVMStructTypeKind:
        spell_struct(pool, type);
        break;
    default:
        pool->unhashable |= kind >= LLVMTargetExtTypeKind;
        break;
    }
}

static void spell_attribute(pool_t *pool, LLVMAttributeRef attribute) {
    if (LLVMIsEnumAttribute(attribute)) {
        put(pool, BY_NUMBER);
        put(pool, LLVMGetEnumAttributeKind(attribute));
        put(pool, LLVMGetEnumAttributeValue(attribute));
    } else if (LLVMIsStringAttribute(attribute)) {
        unsigned size = 0;
        put(pool, BY_TEXT);
        const char *text = LLVMGetStringAttributeKind(attribute, &size);
        put_text(pool, text, size);
        text = LLVMGetStringAttributeValue(attribute, &size);
        put_text(pool, text, size);
    } else if (LLVMIsTypeAttribute(attribute)) {
        put(pool, BY_TYPE);
        put(pool, LLVMGetEnumAttributeKind(attribute));
        mention(pool, WORD_TYPE, LLVMGetTypeAttributeValue(attribute));
    } else {
        // A range, or a list of them. Attributes last as long as their context.
        uintptr_t key = (uintptr_t)attribute;
        digest_t *printed = table_get(pool->printed, TABLE_KEY(key));
        if (!printed) {
            printed = memory_new(1, sizeof *printed);
            *printed = probe_attribute(pool->context, attribute);
            table_put(pool->printed, TABLE_KEY(key), printed, sizeof *printed);
        }
        put_printed(pool, *printed);
    }
}

static void spell_integer(pool_t *pool, LLVMValueRef constant) {
    LLVMTypeRef type = LLVMTypeOf(constant);
    if (LLVMGetTypeKind(type) == LLVMIntegerTypeKind && LLVMGetIntTypeWidth(type) <= 64) {
        put(pool, BY_NUMBER);
        put(pool, LLVMConstIntGetZExtValue(constant));
    } else {
        put_printed(pool, probe_value(constant));
    }
}

static void spell_real(pool_t *pool, LLVMValueRef constant) {
    LLVMTypeKind kind = LLVMGetTypeKind(LLVMTypeOf(constant));
    LLVMBool inexact = false;
    bool fits = kind == LLVMFloatTypeKind || kind == LLVMDoubleTypeKind;
    double real = fits ? LLVMConstRealGetDouble(constant, &inexact) : NAN;
    if (isnan(real)) {
        put_printed(pool, probe_value(constant));
    } else {
        put(pool, BY_NUMBER);
        buffer_append(&pool->stream, &real, sizeof real);
    }
}

static void spell_data(pool_t *pool, LLVMValueRef constant) {
    size_t size = 0;
#if LLVM_VERSION_MAJOR >= 21
    const char *data = LLVMGetRawDataValues(constant, &size);
#else
    // This gives the bytes of any array, but an assertion keeps it to strings.
    bool allowed = !OPTFLEET_LLVM_ASSERTS || LLVMIsConstantString(constant);
    const char *data = allowed ? LLVMGetAsString(constant, &size) : NULL;
#endif
    if (data) {
        put(pool, BY_TEXT);
        put_text(pool, data, size);
    } else {
        put_printed(pool, probe_value(constant));
    }
}

static void spell_block_address(pool_t *pool, LLVMValueRef address) {
    uint64_t position = 0;
    for (LLVMBasicBlockRef at = LLVMGetBlockAddressBasicBlock(address); at;
         at = LLVMGetPreviousBasicBlock(at)) {
        position++;
    }
    mention(pool, WORD_VALUE, LLVMGetBlockAddressFunction(address));
    put(pool, position);
}

static void spell_value(pool_t *pool, LLVMValueRef value) {
    LLVMValueKind kind = LLVMGetValueKind(value);
    put(pool, kind);
    mention(pool, WORD_TYPE, LLVMTypeOf(value));
    switch (kind) {
    case LLVMConstantIntValueKind:
        spell_integer(pool, value);
        break;
    case LLVMConstantFPValueKind:
        spell_real(pool, value);
        break;
    case LLVMConstantDataArrayValueKind:
    case LLVMConstantDataVectorValueKind:
        spell_data(pool, value);
        break;
    case LLVMBlockAddressValueKind:
        spell_block_address(pool, value);
        break;
    case LLVMInlineAsmValueKind:
        mention(pool, WORD_TYPE, LLVMGetInlineAsmFunctionType(value));
        put_printed(pool, probe_value(value));
        break;
    case LLVMMetadataAsValueValueKind:
        mention(pool, WORD_METADATA, LLVMValueAsMetadata(value));
        break;
    case LLVMFunctionValueKind: // the skeleton has these four
    case LLVMGlobalVariableValueKind:
    case LLVMGlobalAliasValueKind:
    case LLVMGlobalIFuncValueKind:
    case LLVMUndefValueValueKind:
    case LLVMPoisonValueValueKind:
    case LLVMConstantAggregateZeroValueKind:
    case LLVMConstantPointerNullValueKind:
    case LLVMConstantTokenNoneValueKind:
        break;
    default:
        pool->unhashable = true;
        break;
    }
}

// The C API gives a tuple's operands only as values, and on that way !{i32 1} becomes the wrapped
// constant and !{null} becomes !{}, be they distinct or not. This returns the likely original.
static LLVMMetadataRef original_of(pool_t *pool, LLVMValueRef operand, bool *certain) {
    LLVMMetadataRef metadata = operand ? LLVMValueAsMetadata(operand) : NULL;
    if (!operand || LLVMGetValueKind(operand) != LLVMMetadataAsValueValueKind) {
        return metadata;
    }
    if (LLVMGetMetadataKind(metadata) == LLVMConstantAsMetadataMetadataKind) {
        *certain = false;
        return LLVMMDNodeInContext2(pool->context, &metadata, 1);
    }
    *certain = *certain && metadata != LLVMMDNodeInContext2(pool->context, NULL, 0);
    return metadata;
}

static void spell_tuple(pool_t *pool, LLVMMetadataRef tuple) {
    LLVMValueRef wrapped = LLVMMetadataAsValue(pool->context, tuple);
    unsigned count = LLVMGetMDNodeNumOperands(wrapped);
    LLVMValueRef *values = memory_new(count + 1, sizeof(void *));
    LLVMMetadataRef *operands = memory_new(count + 1, sizeof(void *));
    LLVMGetMDNodeOperands(wrapped, values);
    count += count == 0 && LLVMValueAsMetadata(wrapped) != tuple; // !{null}
    put(pool, count);
    bool certain = true;
    for (unsigned i = 0; i < count; i++) {
        operands[i] = original_of(pool, values[i], &certain);
        put(pool, operands[i] != NULL);
        if (operands[i]) {
            mention(pool, WORD_METADATA, operands[i]);
        }
    }
    // Only a tuple that is not distinct can be made again from its operands, which also proves
    // them.
    bool distinct =
        operands[0] == tuple || LLVMMDNodeInContext2(pool->context, operands, count) != tuple;
    put(pool, distinct);
    pool->unhashable |= distinct && !certain;
    free((void *)operands);
    free((void *)values);
}

static void spell_metadata(pool_t *pool, LLVMMetadataRef metadata) {
    LLVMMetadataKind kind = LLVMGetMetadataKind(metadata);
    put(pool, kind);
    if (kind == LLVMMDTupleMetadataKind) {
        spell_tuple(pool, metadata);
    } else if (kind == LLVMMDStringMetadataKind) {
        unsigned size = 0;
        const char *text = LLVMGetMDString(LLVMMetadataAsValue(pool->context, metadata), &size);
        put_text(pool, text, size);
    } else if (kind == LLVMConstantAsMetadataMetadataKind) {
        LLVMValueRef constant = NULL;
        LLVMGetMDNodeOperands(LLVMMetadataAsValue(pool->context, metadata), &constant);
        mention(pool, WORD_VALUE, constant);
        pool->global_metadata |= LLVMIsAGlobalValue(constant) != NULL;
        pool->unhashable |= is_compound_constant(LLVMGetValueKind(constant));
    } else {
        pool->unhashable = true;
    }
}

void pool_spell_out(pool_t *pool) {
    for (size_t i = 0; i < pool->count && !pool->unhashable; i++) {
        word_kind_t kind = word_kind(pool->words[i]);
        void *address = word_address(pool->words[i]);
        put(pool, kind);
        if (kind == WORD_VALUE) {
            spell_value(pool, address);
        } else if (kind == WORD_TYPE) {
            spell_type(pool, address);
        } else if (kind == WORD_ATTRIBUTE) {
            spell_attribute(pool, address);
        } else {
            spell_metadata(pool, address);
        }
    }
}

void pool_release(pool_t *pool) {
    buffer_release(&pool->stream);
    numbering_release(&pool->numbering);
    free(pool->words);
    *pool = (pool_t){0};
}
