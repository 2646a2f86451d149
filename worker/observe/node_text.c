#include "worker/observe/node_text.h"

#include "common/env/entries.h"
#include "worker/ir/numbering.h"
#include "worker/ir/print.h"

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

struct node_texts {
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
static void note_global(node_texts_t *node_texts, LLVMValueRef global) {
    while (*node_texts->next_line && *node_texts->next_line != '@') {
        node_texts->next_line = line_after(node_texts->next_line);
    }
    *numbering_at(&node_texts->known, global) =
        (int32_t)(node_texts->next_line - node_texts->printed);
    node_texts->next_line = line_after(node_texts->next_line);
}

node_texts_t *node_texts_new(LLVMModuleRef module, bool full) {
    node_texts_t *node_texts = memory_new(1, sizeof *node_texts);
    if (!full) {
        return node_texts;
    }
    node_texts->next_line = node_texts->printed = print_module(module);
    for (LLVMValueRef at = LLVMGetFirstGlobal(module); at; at = LLVMGetNextGlobal(at)) {
        note_global(node_texts, at);
    }
    for (LLVMValueRef at = LLVMGetFirstGlobalAlias(module); at; at = LLVMGetNextGlobalAlias(at)) {
        note_global(node_texts, at);
    }
    for (LLVMValueRef at = LLVMGetFirstGlobalIFunc(module); at; at = LLVMGetNextGlobalIFunc(at)) {
        note_global(node_texts, at);
    }
    return node_texts;
}

void node_texts_finish(node_texts_t **node_texts, buffer_t *arrays) {
    node_texts_t *own = *node_texts;
    *node_texts = NULL;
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

static int32_t add_text(node_texts_t *node_texts, const char *text, const char *class) {
    size_t token = entries_find(SPACE_PROGRAML, slice_of(text));
    column_add(&node_texts->tokens,
               (int32_t)(token ? token : entries_find(SPACE_PROGRAML, slice_of(class))));
    column_add(&node_texts->offsets, (int32_t)node_texts->texts.size);
    buffer_append(&node_texts->texts, text, strlen(text) + 1);
    return (int32_t)node_texts->tokens.count - 1;
}

static node_text_t node_text_of(const node_texts_t *node_texts, int32_t text) {
    return (node_text_t){text, node_texts->tokens.at[text], NO_FULL_TEXT};
}

static node_text_t of_static(node_texts_t *node_texts, const char *text) {
    int32_t *known = numbering_at(&node_texts->known, text);
    *known = *known == UNNUMBERED ? add_text(node_texts, text, NULL) : *known;
    return node_text_of(node_texts, *known);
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

static node_text_t of_type(node_texts_t *node_texts, LLVMValueRef value) {
    LLVMTypeRef type = LLVMTypeOf(value);
    LLVMTypeKind kind = LLVMGetTypeKind(type);
    if (kind == LLVMStructTypeKind) {
        return of_static(node_texts, "struct");
    }
    int32_t *known = numbering_at(&node_texts->known, type);
    if (*known == UNNUMBERED) {
        char *printed = LLVMPrintTypeToString(type);
        *known = add_text(node_texts, without_addresses(printed), class_of(kind));
        LLVMDisposeMessage(printed);
    }
    return node_text_of(node_texts, *known);
}

static node_text_t with_full_text(node_texts_t *node_texts, node_text_t node_text,
                                  slice_t full_text) {
    if (node_texts->printed) {
        buffer_append(&node_texts->full_texts, full_text.data, full_text.size);
        buffer_append(&node_texts->full_texts, "", 1);
        node_text.full_text = node_texts->full_count++;
    }
    return node_text;
}

// The full text is the type, and then `rest`.
static node_text_t with_typed_text(node_texts_t *node_texts, node_text_t node_text, slice_t rest) {
    if (node_texts->printed) {
        buffer_append_text(&node_texts->full_texts,
                           node_texts->texts.data + node_texts->offsets.at[node_text.text]);
        buffer_append(&node_texts->full_texts, " ", 1);
    }
    return with_full_text(node_texts, node_text, rest);
}

node_text_t node_text_external(node_texts_t *node_texts) {
    return of_static(node_texts, "[external]");
}

node_text_t node_text_declaration(node_texts_t *node_texts) {
    return with_full_text(node_texts, of_static(node_texts, "; undefined function"), slice_of(""));
}

// An instruction is indented by two blanks. Further lines of it have more, or close a switch.
static slice_t next_instruction(node_texts_t *node_texts) {
    const char *at = node_texts->next_line;
    while (*at && (strncmp(at, "  ", 2) != 0 || at[2] == ' ')) {
        at = line_after(at);
    }
    const char *start = *at ? at + 2 : at;
    do {
        at = line_after(at);
    } while ((strncmp(at, "   ", 3) == 0 && strncmp(at, "    #", 5) != 0) ||
             strncmp(at, "  ]", 3) == 0);
    node_texts->next_line = at;
    return (slice_t){start, at > start ? (size_t)(at - start) - 1 : 0};
}

node_text_t node_text_instruction(node_texts_t *node_texts, LLVMValueRef instruction,
                                  LLVMOpcode opcode) {
    bool known = (size_t)opcode < COUNT_OF(OPCODES) && OPCODES[opcode];
    node_text_t node_text = of_static(node_texts, known ? OPCODES[opcode] : "<other>");
    if (node_texts->printed) {
        slice_t line = next_instruction(node_texts);
        node_text = with_full_text(node_texts, node_text, line);
        if (LLVMGetFirstUse(instruction)) {
            slice_t name = {line.data, strcspn(line.data, " ")};
            with_typed_text(node_texts, of_type(node_texts, instruction), name);
        }
    }
    return node_text;
}

node_text_t node_text_variable(node_texts_t *node_texts, LLVMValueRef instruction) {
    return of_type(node_texts, instruction);
}

node_text_t node_text_argument(node_texts_t *node_texts, LLVMValueRef argument, unsigned index) {
    char name[16]; // a state's values have no names
    text_print(name, sizeof name, "%%%u", index);
    return with_typed_text(node_texts, of_type(node_texts, argument), slice_of(name));
}

node_text_t node_text_constant(node_texts_t *node_texts, LLVMValueRef constant) {
    node_text_t node_text = of_type(node_texts, constant);
    if (!node_texts->printed) {
        return node_text;
    }
    if (LLVMIsAGlobalValue(constant)) {
        const char *line = node_texts->printed + *numbering_at(&node_texts->known, constant);
        return with_full_text(node_texts, node_text, (slice_t){line, strcspn(line, "\n")});
    }
    char *printed = LLVMPrintValueToString(constant);
    node_text = with_full_text(node_texts, node_text, slice_of(without_addresses(printed)));
    LLVMDisposeMessage(printed);
    return node_text;
}

node_text_t node_text_mask(node_texts_t *node_texts, unsigned length, const char *printed) {
    char type[32];
    text_print(type, sizeof type, "<%u x i32>", length);
    node_text_t node_text = node_text_of(node_texts, add_text(node_texts, type, "<vector>"));
    return with_typed_text(node_texts, node_text, slice_of(printed));
}
