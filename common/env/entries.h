// What the numbers in an observation stand for: the entries of Autophase and InstCount, a graph's
// tokens, and the kinds of LexedIr's tokens. Saved models depend on these numbers, so a list only
// ever grows at its end.
#ifndef COMMON_ENV_ENTRIES_H
#define COMMON_ENV_ENTRIES_H

#include "common/env/space.h"

// The kinds that are not one fixed word. Up to LEXED_INTEGER, the numbers are those of LLVM 10.
enum {
    LEXED_ERROR = 1,
    LEXED_DOTS = 2,
    LEXED_EQUAL = 3, // the first of the one-character kinds
    LEXED_LABEL_NUMBER = 390,
    LEXED_GLOBAL_NUMBER = 391,
    LEXED_LOCAL_NUMBER = 392,
    LEXED_GROUP_NUMBER = 393,
    LEXED_LABEL = 395, // from here to LEXED_STRING, a token has a value
    LEXED_GLOBAL = 396,
    LEXED_COMDAT = 397,
    LEXED_LOCAL = 398,
    LEXED_METADATA = 399,
    LEXED_STRING = 400,
    LEXED_TYPE = 413,
    LEXED_FLOAT = 414,
    LEXED_INTEGER = 415,
    LEXED_OTHER_WORD = 416,
};

// 0 for a space that has no such list.
size_t entries_count(space_t space);

// "" for a number that is not in use.
const char *entries_name(space_t space, size_t index);

// The number of `name`, or 0.
size_t entries_find(space_t space, slice_t name);

// CompilerGym's category of a kind of token.
const char *entries_lexed_category(size_t kind);

#endif
