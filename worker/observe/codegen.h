// A state as an object file, made in this process as clang would make it from the state's IR.
//
// Code generation changes the module that it runs on, so it gets a copy of its own, parsed from the
// state's bitcode. On a module that it cannot lower, LLVM may end the process: call this only
// inside a stage, whose end the supervisor reports.
#ifndef WORKER_OBSERVE_CODEGEN_H
#define WORKER_OBSERVE_CODEGEN_H

#include "common/base/memory.h"
#include "worker/ir/engine.h"

typedef struct codegen codegen_t;

typedef struct {
    uint32_t level; // 0 to 3
    bool minsize;   // marks every function as clang -Oz does
    bool to_link;   // on this host, so the object is ELF

    // A sanitizer's mark for functions, and the passes that instrument them. Null for none.
    const char *attribute;
    const char *pipeline;

    bool by_function; // so that each function can be measured alone
} codegen_options_t;

// An object file, and what a link must know of it. All zeroes is an empty one.
typedef struct {
    buffer_t file;
    bool position_independent;
    const char *cxx_library; // a static flag such as "-lstdc++", or null
} object_t;

// Borrows `engine`.
codegen_t *codegen_new(const engine_t *engine);
void codegen_destroy(codegen_t **codegen);

// The caller releases the object's `file`. Fails with OPTFLEET_FAILED.
status_t codegen_emit(codegen_t *codegen, slice_t bitcode, codegen_options_t options,
                      object_t *object, err_t *err);

#endif
