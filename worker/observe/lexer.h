// LexedIr: a printed module as the tokens of LLVM's assembly language.
#ifndef WORKER_OBSERVE_LEXER_H
#define WORKER_OBSERVE_LEXER_H

#include "common/base/memory.h"

// Appends the arrays "token_id", and "token_value" with a text for each name and string.
void lexer_write(const char *ir, buffer_t *arrays);

#endif
