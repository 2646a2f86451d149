// What a recipe chooses from. Recipes name these, so a name must keep its meaning.
#ifndef CLIENT_TUNE_CHOICES_H
#define CLIENT_TUNE_CHOICES_H

#include "common/base/memory.h"

// Passes, for the whole module or for one function.
typedef struct {
    const char *name;
    const char *passes;
    double prior; // how often it is tried, relative to the others
} choice_t;

// An option of clang's code generator, for a whole unit.
typedef struct {
    const char *name;
    const char *flags; // for -mllvm, between blanks
    unsigned machine;  // the only ELF machine on which it has an effect, or 0
    bool unproven;     // it turns on code that few people use
    bool joint;        // it makes one function's size depend on the others
    bool usual;        // it helps most units, so a search starts with it
} codegen_choice_t;

enum { BASE_COUNT = 3, FUNCTION_CHOICE_COUNT = 44, CODEGEN_CHOICE_COUNT = 13 };

// The first function choices only set an attribute for the code generator.
enum { ATTRIBUTE_CHOICE_COUNT = 3 };

// A recipe runs these first, and numbers the call sites after them.
extern const char CHOICE_PROLOGUE[];

// Then its inlining decisions, one of these, and each function's own passes.
extern const choice_t BASE_CHOICES[BASE_COUNT];
extern const choice_t FUNCTION_CHOICES[FUNCTION_CHOICE_COUNT];
extern const codegen_choice_t CODEGEN_CHOICES[CODEGEN_CHOICE_COUNT];

#endif
