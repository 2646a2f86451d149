#include "worker/ir/engine.h"

#include "common/base/memory.h"
#include "common/base/table.h"
#include "worker/ir/allocator.h"
#include "worker/ir/machine.h"
#include "worker/ir/passes.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/BitReader.h>
#include <llvm-c/BitWriter.h>
#include <llvm-c/IRReader.h>
#include <malloc.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { MACHINES_KEPT = 16 };

// Metadata kinds that the bitcode reader, clang and the standard actions register by name. A state
// that meets any other is as exact, but each of its steps goes by way of text.
static const char *const COMMON_KINDS[] = {"heapallocsite", "srcloc",
                                           "loop_constrainer.loop.clone"};

struct engine {
    char *cpu;
    char *architecture;
    char *default_triple;
    char *fingerprint;
    table_t *machines;
    uint64_t machines_made;
    size_t standard_bytes; // of an empty module's bitcode
    bool (*pulse)(void *context);
    void *pulse_context;
};

static void on_diagnostic(LLVMDiagnosticInfoRef info, void *opaque) {
    context_t *context = opaque;
    if (LLVMGetDiagInfoSeverity(info) == LLVMDSError && !context->error[0]) {
        char *description = LLVMGetDiagInfoDescription(info);
        text_print(context->error, sizeof context->error, "%s", description);
        LLVMDisposeMessage(description);
    }
}

void context_open(context_t *context, bool keep_names) {
    context->llvm = LLVMContextCreate();
    context->kinds = 0;
    context->error[0] = '\0';
    LLVMContextSetDiscardValueNames(context->llvm, !keep_names);
    // Without a handler, LLVM exits on bad bitcode.
    LLVMContextSetDiagnosticHandler(context->llvm, on_diagnostic, context);
    for (size_t i = 0; i < COUNT_OF(COMMON_KINDS); i++) {
        const char *name = COMMON_KINDS[i];
        unsigned kind = LLVMGetMDKindIDInContext(context->llvm, name, (unsigned)strlen(name));
        context->kinds = kind >= context->kinds ? kind + 1 : context->kinds;
    }
}

void context_close(context_t *context) {
    if (context->llvm) {
        LLVMContextDispose(context->llvm); // and the modules in it
        context->llvm = NULL;
    }
}

static size_t empty_module_bytes(const context_t *context) {
    LLVMModuleRef empty = LLVMModuleCreateWithNameInContext("-", context->llvm);
    LLVMMemoryBufferRef bitcode = LLVMWriteBitcodeToMemoryBuffer(empty);
    size_t size = LLVMGetBufferSize(bitcode);
    LLVMDisposeMemoryBuffer(bitcode);
    LLVMDisposeModule(empty);
    return size;
}

bool context_is_standard(const engine_t *engine, const context_t *context) {
    return empty_module_bytes(context) == engine->standard_bytes;
}

static void fix_names(LLVMModuleRef module) {
    LLVMSetModuleIdentifier(module, "-", 1);
    LLVMSetSourceFileName(module, "-", 1);
}

status_t context_read_bitcode(context_t *context, slice_t bitcode, LLVMModuleRef *module,
                              err_t *err) {
    LLVMMemoryBufferRef buffer =
        LLVMCreateMemoryBufferWithMemoryRange(bitcode.data, bitcode.size, "-", false);
    bool failed = LLVMParseBitcodeInContext2(context->llvm, buffer, module);
    LLVMDisposeMemoryBuffer(buffer);
    if (failed) {
        return err_set(err, OPTFLEET_BAD_PROGRAM, "damaged or truncated bitcode (%s)",
                       context->error);
    }
    fix_names(*module);
    return OPTFLEET_OK;
}

status_t context_read_text(context_t *context, slice_t text, const char *name,
                           LLVMModuleRef *module, err_t *err) {
    LLVMMemoryBufferRef buffer =
        LLVMCreateMemoryBufferWithMemoryRangeCopy(text.data, text.size, name);
    char *message = NULL;
#if LLVM_VERSION_MAJOR >= 22
    bool failed = LLVMParseIRInContext2(context->llvm, buffer, module, &message);
    LLVMDisposeMemoryBuffer(buffer);
#else
    bool failed = LLVMParseIRInContext(context->llvm, buffer, module, &message);
#endif
    if (failed) {
        err_format(err, OPTFLEET_BAD_PROGRAM, "%.*s", (int)strcspn(message, "\n"), message);
        LLVMDisposeMessage(message);
        return OPTFLEET_BAD_PROGRAM;
    }
    fix_names(*module);
    return OPTFLEET_OK;
}

static void destroy_machine(void *machine) {
    LLVMDisposeTargetMachine(machine);
}

engine_t *engine_new(const char *cpu) {
    // It would replace the producer string in every state's bitcode.
    unsetenv("LLVM_OVERRIDE_PRODUCER");
    LLVMInitializeAllTargetInfos();
    LLVMInitializeAllTargets();
    LLVMInitializeAllTargetMCs();
    LLVMInitializeAllAsmParsers();

    engine_t *engine = memory_new(1, sizeof *engine);
    char *triple = LLVMGetDefaultTargetTriple();
    engine->architecture = text_copy((slice_t){triple, strcspn(triple, "-")});
    LLVMDisposeMessage(triple);
    engine->cpu = cpu ? text_copy(slice_of(cpu)) : NULL;
    engine->default_triple = text_format("%s-unknown-linux-gnu", engine->architecture);
    unsigned version[3];
    LLVMGetVersion(&version[0], &version[1], &version[2]);
    engine->fingerprint =
        text_format("LLVM %u.%u.%u%s; %s; cpu %s; hash %d; steps %d", version[0], version[1],
                    version[2], OPTFLEET_LLVM_ASSERTS ? "+asserts" : "", engine->architecture,
                    cpu ? cpu : "generic", HASH_VERSION, STEP_VERSION);
    engine->machines = table_new(MACHINES_KEPT * MIB, destroy_machine);

    context_t context;
    context_open(&context, false);
    engine->standard_bytes = empty_module_bytes(&context);
    // The pass manager builds some statics with no guard that the allocator could see.
    passes_run_llvm(LLVMModuleCreateWithNameInContext("-", context.llvm), NULL, "no-op-module",
                    &(err_t){0});
    context_close(&context);
    return engine;
}

void engine_destroy(engine_t **engine) {
    engine_t *destroyed = *engine;
    *engine = NULL;
    if (destroyed) {
        table_destroy(&destroyed->machines);
        free(destroyed->cpu);
        free(destroyed->architecture);
        free(destroyed->default_triple);
        free(destroyed->fingerprint);
        free(destroyed);
    }
}

const char *engine_fingerprint(const engine_t *engine) {
    return engine->fingerprint;
}

const char *engine_cpu(const engine_t *engine) {
    return engine->cpu;
}

const char *engine_default_triple(const engine_t *engine) {
    return engine->default_triple;
}

LLVMTargetMachineRef engine_machine(engine_t *engine, LLVMModuleRef module) {
    slice_t triple = slice_of(LLVMGetTarget(module));
    LLVMTargetMachineRef machine = table_get(engine->machines, triple);
    if (!machine) {
        scope_t scope = allocator_use(SCOPE_SYSTEM);
        machine_settings_t settings;
        machine_for_triple(module, engine->cpu, &settings);
        machine = machine_new(&settings);
        if (machine) {
            table_put(engine->machines, triple, machine, MIB);
            engine->machines_made++;
        }
        allocator_use(scope);
    }
    return machine;
}

void engine_prepare_machine(engine_t *engine, LLVMModuleRef module, uint64_t headers,
                            uint64_t *key) {
    LLVMTargetMachineRef machine = engine_machine(engine, module);
    if (*key != headers + engine->machines_made) {
        *key = headers + engine->machines_made;
        scope_t scope = allocator_use(SCOPE_SYSTEM);
        passes_run_llvm(module, machine, "function(require<target-ir>)", &(err_t){0});
        allocator_use(scope);
    }
}

// Its table of subtargets counts them.
static uint64_t hash_of(LLVMTargetMachineRef machine) {
    return machine ? XXH3_64bits(machine, malloc_usable_size(machine)) : 0;
}

status_t engine_run(engine_t *engine, LLVMModuleRef module, const char *pipeline, err_t *err) {
    LLVMTargetMachineRef machine = engine_machine(engine, module);
    uint64_t before = hash_of(machine);
    status_t status = passes_run_llvm(module, machine, pipeline, err);
    scope_t scope = allocator_use(SCOPE_SYSTEM);
    if (scope != SCOPE_SYSTEM && hash_of(machine) != before) {
        table_remove(engine->machines, slice_of(LLVMGetTarget(module)));
    }
    allocator_use(scope);
    return status;
}

void engine_set_pulse(engine_t *engine, bool (*pulse)(void *context), void *context) {
    engine->pulse = pulse;
    engine->pulse_context = context;
}

void engine_pulse(const engine_t *engine) {
    if (engine->pulse) {
        engine->pulse(engine->pulse_context);
    }
}

status_t engine_verify(LLVMModuleRef module, err_t *err) {
    char *message = NULL;
    bool broken = LLVMVerifyModule(module, LLVMReturnStatusAction, &message);
    status_t status =
        broken ? err_set(err, OPTFLEET_FAILED, "invalid IR: %.300s", message) : OPTFLEET_OK;
    LLVMDisposeMessage(message);
    return status;
}
