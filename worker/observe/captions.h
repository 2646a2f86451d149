// The texts of a graph's nodes. A node has a short one, which is its opcode or type, and perhaps a
// full one.
//
// Printing one instruction numbers its whole function, so full texts are cut from one print of the
// module instead. That is why instructions must be asked for in order, and every one of them.
#ifndef WORKER_OBSERVE_CAPTIONS_H
#define WORKER_OBSERVE_CAPTIONS_H

#include "common/env/arrays.h"

#include <llvm-c/Core.h>

enum { NO_FULL_TEXT = -1 };

typedef struct captions captions_t;

// Indices into the arrays "texts" and "full_texts", and into the list of tokens.
typedef struct {
    int32_t text;
    int32_t token;
    int32_t full_text;
} caption_t;

// Without `full`, the module is not printed, and every caption has NO_FULL_TEXT.
captions_t *captions_new(LLVMModuleRef module, bool full);

// Appends those two arrays if there are full texts, and destroys the captions.
void captions_finish(captions_t **captions, buffer_t *arrays);

caption_t caption_external(captions_t *captions);
caption_t caption_declaration(captions_t *captions);
caption_t caption_instruction(captions_t *captions, LLVMValueRef instruction, LLVMOpcode opcode);
caption_t caption_argument(captions_t *captions, LLVMValueRef argument, unsigned index);
caption_t caption_constant(captions_t *captions, LLVMValueRef constant);

// Of a use of an instruction's result. Its full text follows that of the instruction.
caption_t caption_variable(captions_t *captions, LLVMValueRef instruction);

// Of a shufflevector's mask, which was a constant operand in LLVM 10. `printed` is its elements.
caption_t caption_mask(captions_t *captions, unsigned length, const char *printed);

#endif
