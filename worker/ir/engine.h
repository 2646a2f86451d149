// What all modules of a process share: target machines, and the recipe for a context.
#ifndef WORKER_IR_ENGINE_H
#define WORKER_IR_ENGINE_H

#include "common/base/memory.h"

#include <llvm-c/Core.h>
#include <llvm-c/TargetMachine.h>
#include <llvm/Config/llvm-config.h>

enum {
    HASH_VERSION = 2, // raise it whenever the same module could get another id
    STEP_VERSION = 2, // and this whenever a step or an observation could get another result
};

typedef struct engine engine_t;

// A context, with the first error that LLVM reported through it.
typedef struct {
    LLVMContextRef llvm;
    unsigned kinds; // of metadata, that have the same numbers in every context
    char error[400];
} context_t;

// `cpu` is null for a generic one.
engine_t *engine_new(const char *cpu);
void engine_destroy(engine_t **engine);

// "LLVM 22.1.8; x86_64; cpu generic; hash 2; steps 2".
const char *engine_fingerprint(const engine_t *engine);

// Null for a generic one.
const char *engine_cpu(const engine_t *engine);

// The triple for a module that names none.
const char *engine_default_triple(const engine_t *engine);

// Valid until the next call. Null if this LLVM has no back end for the module's triple.
LLVMTargetMachineRef engine_machine(engine_t *engine, LLVMModuleRef module);

// A target machine serves many modules, so it must not point into the workspace. But it builds a
// subtarget for each new set of function attributes that it meets. This has it build those of the
// module now, in the system's heap. `headers` changes with the attributes, and `key` is the
// module's note of what has been done.
void engine_prepare_machine(engine_t *engine, LLVMModuleRef module, uint64_t headers,
                            uint64_t *key);

// One bare call of the pass manager. OPTFLEET_BAD_ACTION means that nothing was run. A machine that
// has built a subtarget in the workspace all the same is dropped.
status_t engine_run(engine_t *engine, LLVMModuleRef module, const char *pipeline, err_t *err);

// `pulse`, if not null, is called between the passes of a replay, so that each has a time limit of
// its own. Its result is ignored.
void engine_set_pulse(engine_t *engine, bool (*pulse)(void *context), void *context);
void engine_pulse(const engine_t *engine);

// Only text needs a context that keeps value names. `context` must not move while it is open.
void context_open(context_t *context, bool keep_names);
void context_close(context_t *context);

// Bitcode lists every metadata kind, bundle tag and sync scope of its context, used or not. So
// equal modules give equal bytes only while this holds: the context knows just the standard ones.
bool context_is_standard(const engine_t *engine, const context_t *context);

// Neither verifies. Both give the module the fixed id and source name.
status_t context_read_bitcode(context_t *context, slice_t bitcode, LLVMModuleRef *module,
                              err_t *err);
status_t context_read_text(context_t *context, slice_t text, const char *name,
                           LLVMModuleRef *module, err_t *err);

// Fails with OPTFLEET_FAILED and the verifier's complaint.
status_t engine_verify(LLVMModuleRef module, err_t *err);

#endif
