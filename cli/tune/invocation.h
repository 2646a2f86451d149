// One command of clang's, and the three steps that take its place when a recipe is applied: the
// front end, the recipe's passes, and clang's code generator.
#ifndef CLI_TUNE_INVOCATION_H
#define CLI_TUNE_INVOCATION_H

#include "client/tune/tuning.h"
#include "common/base/memory.h"
#include "common/env/apply.h"

enum { SOURCE_KEY_DIGITS = 16, LEVEL_BYTES = 16 };

typedef struct {
    char *folder;        // to run in; null: the current one
    argv_t words;        // the compiler, and its flags but for those below
    argv_t dependencies; // the flags that ask for a dependency file
    char *source;
    char *output;
    char level[LEVEL_BYTES];                // its last -O flag
    char source_key[SOURCE_KEY_DIGITS + 1]; // a hash of the source file
    interrupt_t interrupt;
} invocation_t;

// Fails unless the command compiles one C or C++ file to an object, with no flag that the three
// steps would get wrong. The caller releases `invocation` either way.
status_t invocation_read(const argv_t *words, const char *folder, invocation_t *invocation,
                         err_t *err);
void invocation_release(invocation_t *invocation);

// In each of these, `result` is replaced by what the program wrote. `warnings`, unless null, gets
// what else it said, and then a dependency file is written if the command asks for one.

// The command as it is, but with the flag `level`.
status_t invocation_compile(const invocation_t *invocation, const char *level, buffer_t *result,
                            err_t *err);

// The unoptimised bitcode that clang -Oz starts from.
status_t invocation_front_end(const invocation_t *invocation, buffer_t *result, buffer_t *warnings,
                              err_t *err);

// Runs the worker's executable with the `words` of common/env/apply.h. OPTFLEET_NOT_FOUND means
// that the module has another key than they expect.
status_t invocation_apply(const invocation_t *invocation, slice_t bitcode, const argv_t *words,
                          buffer_t *result, err_t *err);

// The key of the front end's module, or an empty text on failure.
status_t invocation_find_key(const invocation_t *invocation, char key[APPLY_KEY_DIGITS + 1],
                             err_t *err);

// The object, with no further pass. `flags` are added.
status_t invocation_back_end(const invocation_t *invocation, slice_t bitcode, const argv_t *flags,
                             buffer_t *result, buffer_t *warnings, err_t *err);

// The last two steps for a whole recipe, if the bitcode has that `key`.
status_t invocation_follow(const invocation_t *invocation, slice_t bitcode, const char *key,
                           const char *recipe, buffer_t *result, buffer_t *warnings, err_t *err);

#endif
