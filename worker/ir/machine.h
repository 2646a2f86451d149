// Target machines, made as a module's own flags ask.
#ifndef WORKER_IR_MACHINE_H
#define WORKER_IR_MACHINE_H

#include <llvm-c/TargetMachine.h>
#include <stdbool.h>

enum { MACHINE_TEXT_BYTES = 128, MACHINE_FEATURE_BYTES = 8192 };

// Equal settings have equal bytes, so they can be a key.
typedef struct {
    LLVMCodeGenOptLevel level;
    LLVMRelocMode relocation;
    LLVMCodeModel code_model;
    char triple[MACHINE_TEXT_BYTES];
    char cpu[MACHINE_TEXT_BYTES];
    char abi[MACHINE_TEXT_BYTES];
    char features[MACHINE_FEATURE_BYTES];
} machine_settings_t;

// By the triple alone, for single passes. `cpu` is null for a generic one, and applies only to this
// host's architecture.
void machine_for_triple(LLVMModuleRef module, const char *cpu, machine_settings_t *settings);

// As clang made it for the module: also by its relocation model, code model and ABI.
void machine_for_module(LLVMModuleRef module, const char *cpu, machine_settings_t *settings);

// Null if this LLVM has no back end for the triple.
LLVMTargetMachineRef machine_new(const machine_settings_t *settings);

bool machine_is_position_independent(LLVMModuleRef module);

#endif
