// The texts of a graph's nodes. A node has a short one, which is its opcode or type, and perhaps a
// full one.
//
// Printing one instruction numbers its whole function, so full texts are cut from one print of the
// module instead. That is why instructions must be asked for in order, and every one of them.
#ifndef WORKER_OBSERVE_NODE_TEXT_H
#define WORKER_OBSERVE_NODE_TEXT_H

#include "common/env/arrays.h"

#include <llvm-c/Core.h>

enum { NO_FULL_TEXT = -1 };

typedef struct node_texts node_texts_t;

// Indices into the arrays "texts" and "full_texts", and into the list of tokens.
typedef struct {
    int32_t text;
    int32_t token;
    int32_t full_text;
} node_text_t;

// Without `full`, the module is not printed, and every node text has NO_FULL_TEXT.
node_texts_t *node_texts_new(LLVMModuleRef module, bool full);

// Appends those two arrays if there are full texts, and destroys the node texts.
void node_texts_finish(node_texts_t **node_texts, buffer_t *arrays);

node_text_t node_text_external(node_texts_t *node_texts);
node_text_t node_text_declaration(node_texts_t *node_texts);
node_text_t node_text_instruction(node_texts_t *node_texts, LLVMValueRef instruction,
                                  LLVMOpcode opcode);
node_text_t node_text_argument(node_texts_t *node_texts, LLVMValueRef argument, unsigned index);
node_text_t node_text_constant(node_texts_t *node_texts, LLVMValueRef constant);

// Of a use of an instruction's result. Its full text follows that of the instruction.
node_text_t node_text_variable(node_texts_t *node_texts, LLVMValueRef instruction);

// Of a shufflevector's mask, which was a constant operand in LLVM 10. `printed` is its elements.
node_text_t node_text_mask(node_texts_t *node_texts, unsigned length, const char *printed);

#endif
