#include "worker/observe/codegen.h"

#include "common/base/table.h"
#include "worker/ir/machine.h"
#include "worker/ir/passes.h"
#include "worker/observe/lowering.h"

#include <llvm-c/Target.h>

enum { MACHINES_KEPT = 16 };

// What clang runs even at -O0: without it, coroutines and always_inline functions have no code.
#define REQUIRED_PASSES "default<O0>,function(lower-matrix-intrinsics<minimal>)"

struct codegen {
    const engine_t *engine;
    table_t *machines; // by their settings
};

static void destroy_machine(void *machine) {
    LLVMDisposeTargetMachine(machine);
}

codegen_t *codegen_new(const engine_t *engine) {
    LLVMInitializeAllAsmPrinters();
    codegen_t *codegen = memory_new(1, sizeof *codegen);
    *codegen = (codegen_t){engine, table_new(MACHINES_KEPT * MIB, destroy_machine)};
    return codegen;
}

void codegen_destroy(codegen_t **codegen) {
    if (*codegen) {
        table_destroy(&(*codegen)->machines);
        free(*codegen);
        *codegen = NULL;
    }
}

// Null if this LLVM lacks the target.
static LLVMTargetMachineRef find_machine(codegen_t *codegen, LLVMModuleRef module, uint32_t level) {
    machine_settings_t settings;
    machine_for_module(module, engine_cpu(codegen->engine), &settings);
    settings.level = (LLVMCodeGenOptLevel)level;
    LLVMTargetMachineRef machine = table_get(codegen->machines, TABLE_KEY(settings));
    if (!machine) {
        machine = machine_new(&settings);
        if (machine) {
            table_put(codegen->machines, TABLE_KEY(settings), machine, MIB);
        }
    }
    return machine;
}

static status_t prepare(LLVMModuleRef module, LLVMTargetMachineRef machine,
                        codegen_options_t options, err_t *err) {
    if (options.minsize) {
        passes_mark_minsize(module);
    }
    TRY(passes_run_llvm(module, machine, REQUIRED_PASSES, err));
    if (options.pipeline) {
        passes_mark_functions(module, options.attribute);
        TRY(passes_run_llvm(module, machine, options.pipeline, err));
    }
    if (options.to_link) {
        lowering_use_init_arrays(module);
    }
    if (options.by_function) {
        lowering_separate_functions(module);
    }
    lowering_split_sections(module);
    return OPTFLEET_OK;
}

static status_t lower(codegen_t *codegen, context_t *context, LLVMModuleRef module,
                      codegen_options_t options, object_t *object, err_t *err) {
    LLVMTargetMachineRef machine = find_machine(codegen, module, options.level);
    if (!machine) {
        return err_set(err, OPTFLEET_FAILED,
                       "this LLVM has no back end for the triple '%s', so the module has no size "
                       "in bytes and cannot be run; count its instructions instead",
                       LLVMGetTarget(module));
    }
    if (prepare(module, machine, options, err) != OPTFLEET_OK) {
        return err_set(err, OPTFLEET_FAILED, "cannot prepare the module: %s", err->message);
    }
    object->position_independent = machine_is_position_independent(module);
    object->cxx_library = lowering_cxx_library(module);
    char *message = NULL;
    LLVMMemoryBufferRef emitted = NULL;
    bool failed =
        LLVMTargetMachineEmitToMemoryBuffer(machine, module, LLVMObjectFile, &message, &emitted);
    status_t status = OPTFLEET_OK;
    if (failed || context->error[0]) {
        bool names_file = strstr(context->error, "Could not find inc"); // .incbin or .include
        status =
            err_set(err, OPTFLEET_FAILED, "cannot lower the module to machine code: %s%s",
                    names_file ? "assembly may not read files on a worker, so use #embed: " : "",
                    failed ? message : context->error);
    } else {
        buffer_append(&object->file, LLVMGetBufferStart(emitted), LLVMGetBufferSize(emitted));
    }
    LLVMDisposeMessage(message);
    LLVMDisposeMemoryBuffer(emitted);
    return status;
}

status_t codegen_emit(codegen_t *codegen, slice_t bitcode, codegen_options_t options,
                      object_t *object, err_t *err) {
    context_t context;
    context_open(&context, false);
    LLVMModuleRef module = NULL;
    status_t status = context_read_bitcode(&context, bitcode, &module, err);
    if (status == OPTFLEET_OK) {
        status = lower(codegen, &context, module, options, object, err);
    }
    context_close(&context);
    return status;
}
