#include "worker/observe/codegen.h"

#include "common/base/table.h"

#include <llvm-c/Target.h>
#include <llvm-c/Transforms/PassBuilder.h>

enum { MACHINES_KEPT = 16 };

struct codegen {
    const engine_t *engine;
    table_t *machines; // by level and triple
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
static LLVMTargetMachineRef make_machine(const engine_t *engine, const char *triple,
                                         uint32_t level) {
    LLVMTargetRef target = NULL;
    char *message = NULL;
    if (LLVMGetTargetFromTriple(triple, &target, &message)) {
        LLVMDisposeMessage(message);
        return NULL;
    }
    const char *host = engine_default_triple(engine);
    bool own = engine_cpu(engine) && strncmp(triple, host, strcspn(host, "-")) == 0;
    return LLVMCreateTargetMachine(target, triple, own ? engine_cpu(engine) : "", "",
                                   (LLVMCodeGenOptLevel)level, LLVMRelocPIC, LLVMCodeModelDefault);
}

static LLVMTargetMachineRef find_machine(codegen_t *codegen, const char *triple, uint32_t level) {
    char *key = text_format("%u %s", level, triple);
    LLVMTargetMachineRef machine = table_get(codegen->machines, slice_of(key));
    if (!machine) {
        machine = make_machine(codegen->engine, triple, level);
        if (machine) {
            table_put(codegen->machines, slice_of(key), machine, MIB);
        }
    }
    free(key);
    return machine;
}

static void mark_functions(LLVMModuleRef module, const char *attribute) {
    unsigned kind = LLVMGetEnumAttributeKindForName(attribute, strlen(attribute));
    LLVMAttributeRef mark = LLVMCreateEnumAttribute(LLVMGetModuleContext(module), kind, 0);
    for (LLVMValueRef at = LLVMGetFirstFunction(module); at; at = LLVMGetNextFunction(at)) {
        if (!LLVMIsDeclaration(at)) {
            LLVMAddAttributeAtIndex(at, (LLVMAttributeIndex)LLVMAttributeFunctionIndex, mark);
        }
    }
}

static status_t instrument(LLVMModuleRef module, LLVMTargetMachineRef machine,
                           codegen_options_t options, err_t *err) {
    mark_functions(module, options.attribute);
    LLVMPassBuilderOptionsRef settings = LLVMCreatePassBuilderOptions();
    LLVMErrorRef error = LLVMRunPasses(module, options.pipeline, machine, settings);
    LLVMDisposePassBuilderOptions(settings);
    if (!error) {
        return OPTFLEET_OK;
    }
    char *message = LLVMGetErrorMessage(error);
    err_format(err, OPTFLEET_FAILED, "cannot instrument the module: %s", message);
    LLVMDisposeErrorMessage(message);
    return OPTFLEET_FAILED;
}

static status_t lower(codegen_t *codegen, context_t *context, LLVMModuleRef module,
                      codegen_options_t options, buffer_t *object, err_t *err) {
    LLVMTargetMachineRef machine = find_machine(codegen, LLVMGetTarget(module), options.level);
    if (!machine) {
        return err_set(err, OPTFLEET_FAILED, "this LLVM has no target for the triple '%s'",
                       LLVMGetTarget(module));
    }
    if (options.minsize) {
        mark_functions(module, "optsize");
        mark_functions(module, "minsize");
    }
    if (options.pipeline) {
        TRY(instrument(module, machine, options, err));
    }
    char *message = NULL;
    LLVMMemoryBufferRef emitted = NULL;
    bool failed =
        LLVMTargetMachineEmitToMemoryBuffer(machine, module, LLVMObjectFile, &message, &emitted);
    status_t status = OPTFLEET_OK;
    if (failed || context->error[0]) {
        status = err_set(err, OPTFLEET_FAILED, "cannot lower the module to machine code: %s",
                         failed ? message : context->error);
    } else {
        buffer_append(object, LLVMGetBufferStart(emitted), LLVMGetBufferSize(emitted));
    }
    LLVMDisposeMessage(message);
    LLVMDisposeMemoryBuffer(emitted);
    return status;
}

status_t codegen_emit(codegen_t *codegen, slice_t bitcode, codegen_options_t options,
                      buffer_t *object, err_t *err) {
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
