#include "worker/observe/captions.h"

#include "common/env/entries.h"
#include "worker/llvm/numbering.h"
#include "worker/llvm/print.h"

#include <llvm/Config/llvm-config.h>

// clang-format off
static const char *const OPCODES[] = {
    [LLVMRet] = "ret", [LLVMBr] = "br", [LLVMSwitch] = "switch", [LLVMIndirectBr] = "indirectbr",
    [LLVMInvoke] = "invoke", [LLVMResume] = "resume", [LLVMUnreachable] = "unreachable",
    [LLVMCleanupRet] = "cleanupret", [LLVMCatchRet] = "catchret", [LLVMCatchSwitch] = "catchswitch",
    [LLVMCallBr] = "callbr", [LLVMFNeg] = "fneg", [LLVMAdd] = "add", [LLVMFAdd] = "fadd",
    [LLVMSub] = "sub", [LLVMFSub] = "fsub", [LLVMMul] = "mul", [LLVMFMul] = "fmul",
    [LLVMUDiv] = "udiv", [LLVMSDiv] = "sdiv", [LLVMFDiv] = "fdiv", [LLVMURem] = "urem",
    [LLVMSRem] = "srem", [LLVMFRem] = "frem", [LLVMShl] = "shl", [LLVMLShr] = "lshr",
    [LLVMAShr] = "ashr", [LLVMAnd] = "and", [LLVMOr] = "or", [LLVMXor] = "xor",
    [LLVMAlloca] = "alloca", [LLVMLoad] = "load", [LLVMStore] = "store",
    [LLVMGetElementPtr] = "getelementptr", [LLVMFence] = "fence", [LLVMAtomicCmpXchg] = "cmpxchg",
    [LLVMAtomicRMW] = "atomicrmw", [LLVMTrunc] = "trunc", [LLVMZExt] = "zext", [LLVMSExt] = "sext",
    [LLVMFPToUI] = "fptoui", [LLVMFPToSI] = "fptosi", [LLVMUIToFP] = "uitofp",
    [LLVMSIToFP] = "sitofp", [LLVMFPTrunc] = "fptrunc", [LLVMFPExt] = "fpext",
    [LLVMPtrToInt] = "ptrtoint", [LLVMIntToPtr] = "inttoptr", [LLVMBitCast] = "bitcast",
    [LLVMAddrSpaceCast] = "addrspacecast", [LLVMCleanupPad] = "cleanuppad",
    [LLVMCatchPad] = "catchpad", [LLVMICmp] = "icmp", [LLVMFCmp] = "fcmp", [LLVMPHI] = "phi",
    [LLVMCall] = "call", [LLVMSelect] = "select", [LLVMVAArg] = "va_arg",
    [LLVMExtractElement] = "extractelement", [LLVMInsertElement] = "insertelement",
    [LLVMShuffleVector] = "shufflevector", [LLVMExtractValue] = "extractvalue",
    [LLVMInsertValue] = "insertvalue", [LLVMLandingPad] = "landingpad", [LLVMFreeze] = "freeze",
#if LLVM_VERSION_MAJOR >= 22
    [LLVMPtrToAddr] = "ptrtoaddr",
#endif
};
// clang-format on

struct captions {
    buffer_t texts;
    column_t offsets;  // of each text
    column_t tokens;   // of each text
    numbering_t known; // the text of a type or a static string; the line of a global

    char *printed; // null without full texts
    const char *next_line;
    buffer_t full_texts;
    int32_t full_count;
};

static const char *line_after(const char *at) {
    at = strchrnul(at, '\n');
    return at + (*at != '\0');
}

// Variables, aliases and ifuncs are printed in that order, each on a line that starts with '@'.
static void note_global(captions_t *captions, LLVMValueRef global) {
    while (*captions->next_line && *captions->next_line != '@') {
        captions->next_line = line_after(captions->next_line);
    }
    *numbering_at(&captions->known, global) = (int32_t)(captions->next_line - captions->printed);
    captions->next_line = line_after(captions->next_line);
}

captions_t *captions_new(LLVMModuleRef module, bool full) {
    captions_t *captions = memory_new(1, sizeof *captions);
    if (!full) {
        return captions;
    }
    captions->next_line = captions->printed = print_module(module);
    for (LLVMValueRef at = LLVMGetFirstGlobal(module); at; at = LLVMGetNextGlobal(at)) {
        note_global(captions, at);
    }
    for (LLVMValueRef at = LLVMGetFirstGlobalAlias(module); at; at = LLVMGetNextGlobalAlias(at)) {
        note_global(captions, at);
    }
    for (LLVMValueRef at = LLVMGetFirstGlobalIFunc(module); at; at = LLVMGetNextGlobalIFunc(at)) {
        note_global(captions, at);
    }
    return captions;
}

void captions_finish(captions_t **captions, buffer_t *arrays) {
    captions_t *own = *captions;
    *captions = NULL;
    if (own->printed) {
        arrays_add(arrays, "texts", 0, buffer_slice(&own->texts));
        arrays_add(arrays, "full_texts", 0, buffer_slice(&own->full_texts));
    }
    free(own->printed);
    buffer_release(&own->texts);
    buffer_release(&own->full_texts);
    free(own->offsets.at);
    free(own->tokens.at);
    numbering_release(&own->known);
    free(own);
}

// Apart from its module, a struct without a name is printed by its address, which would make two
// graphs of one state differ.
static char *without_addresses(char *printed) {
    static const char LEAD[] = "%\"type 0x";
    char *to = strstr(printed, LEAD);
    for (const char *from = to; to && (*to = *from) != '\0'; to++, from++) {
        if (strncmp(from, LEAD, strlen(LEAD)) == 0) {
            from = strchr(from + strlen(LEAD), '"') ? strchr(from + strlen(LEAD), '"') : from;
            to = (char *)mempcpy(to, "struct", strlen("struct")) - 1;
        }
    }
    return printed;
}

static int32_t add_text(captions_t *captions, const char *text, const char *class) {
    size_t token = entries_find(SPACE_PROGRAML, slice_of(text));
    column_add(&captions->tokens,
               (int32_t)(token ? token : entries_find(SPACE_PROGRAML, slice_of(class))));
    column_add(&captions->offsets, (int32_t)captions->texts.size);
    buffer_append(&captions->texts, text, strlen(text) + 1);
    return (int32_t)captions->tokens.count - 1;
}

static caption_t caption_of(const captions_t *captions, int32_t text) {
    return (caption_t){text, captions->tokens.at[text], NO_FULL_TEXT};
}

static caption_t of_static(captions_t *captions, const char *text) {
    int32_t *known = numbering_at(&captions->known, text);
    *known = *known == UNNUMBERED ? add_text(captions, text, NULL) : *known;
    return caption_of(captions, *known);
}

static const char *class_of(LLVMTypeKind kind) {
    switch (kind) {
    case LLVMIntegerTypeKind:
        return "<integer>";
    case LLVMVectorTypeKind:
    case LLVMScalableVectorTypeKind:
        return "<vector>";
    case LLVMArrayTypeKind:
        return "<array>";
    case LLVMPointerTypeKind:
        return "ptr";
    default:
        return NULL;
    }
}

static caption_t of_type(captions_t *captions, LLVMValueRef value) {
    LLVMTypeRef type = LLVMTypeOf(value);
    LLVMTypeKind kind = LLVMGetTypeKind(type);
    if (kind == LLVMStructTypeKind) {
        return of_static(captions, "struct");
    }
    int32_t *known = numbering_at(&captions->known, type);
    if (*known == UNNUMBERED) {
        char *printed = LLVMPrintTypeToString(type);
        *known = add_text(captions, without_addresses(printed), class_of(kind));
        LLVMDisposeMessage(printed);
    }
    return caption_of(captions, *known);
}

static caption_t with_full_text(captions_t *captions, caption_t caption, slice_t full_text) {
    if (captions->printed) {
        buffer_append(&captions->full_texts, full_text.data, full_text.size);
        buffer_append(&captions->full_texts, "", 1);
        caption.full_text = captions->full_count++;
    }
    return caption;
}

// The full text is the type, and then `rest`.
static caption_t with_typed_text(captions_t *captions, caption_t caption, slice_t rest) {
    if (captions->printed) {
        buffer_append_text(&captions->full_texts,
                           captions->texts.data + captions->offsets.at[caption.text]);
        buffer_append(&captions->full_texts, " ", 1);
    }
    return with_full_text(captions, caption, rest);
}

caption_t caption_external(captions_t *captions) {
    return of_static(captions, "[external]");
}

caption_t caption_declaration(captions_t *captions) {
    return with_full_text(captions, of_static(captions, "; undefined function"), slice_of(""));
}

// An instruction is indented by two blanks. Further lines of it have more, or close a switch.
static slice_t next_instruction(captions_t *captions) {
    const char *at = captions->next_line;
    while (*at && (strncmp(at, "  ", 2) != 0 || at[2] == ' ')) {
        at = line_after(at);
    }
    const char *start = *at ? at + 2 : at;
    do {
        at = line_after(at);
    } while ((strncmp(at, "   ", 3) == 0 && strncmp(at, "    #", 5) != 0) ||
             strncmp(at, "  ]", 3) == 0);
    captions->next_line = at;
    return (slice_t){start, at > start ? (size_t)(at - start) - 1 : 0};
}

caption_t caption_instruction(captions_t *captions, LLVMValueRef instruction, LLVMOpcode opcode) {
    bool known = (size_t)opcode < COUNT_OF(OPCODES) && OPCODES[opcode];
    caption_t caption = of_static(captions, known ? OPCODES[opcode] : "<other>");
    if (captions->printed) {
        slice_t line = next_instruction(captions);
        caption = with_full_text(captions, caption, line);
        if (LLVMGetFirstUse(instruction)) {
            slice_t name = {line.data, strcspn(line.data, " ")};
            with_typed_text(captions, of_type(captions, instruction), name);
        }
    }
    return caption;
}

caption_t caption_variable(captions_t *captions, LLVMValueRef instruction) {
    return of_type(captions, instruction);
}

caption_t caption_argument(captions_t *captions, LLVMValueRef argument, unsigned index) {
    char name[16]; // a state's values have no names
    text_print(name, sizeof name, "%%%u", index);
    return with_typed_text(captions, of_type(captions, argument), slice_of(name));
}

caption_t caption_constant(captions_t *captions, LLVMValueRef constant) {
    caption_t caption = of_type(captions, constant);
    if (!captions->printed) {
        return caption;
    }
    if (LLVMIsAGlobalValue(constant)) {
        const char *line = captions->printed + *numbering_at(&captions->known, constant);
        return with_full_text(captions, caption, (slice_t){line, strcspn(line, "\n")});
    }
    char *printed = LLVMPrintValueToString(constant);
    caption = with_full_text(captions, caption, slice_of(without_addresses(printed)));
    LLVMDisposeMessage(printed);
    return caption;
}

caption_t caption_mask(captions_t *captions, unsigned length, const char *printed) {
    char type[32];
    text_print(type, sizeof type, "<%u x i32>", length);
    caption_t caption = caption_of(captions, add_text(captions, type, "<vector>"));
    return with_typed_text(captions, caption, slice_of(printed));
}
