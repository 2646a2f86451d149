#include "worker/step/load.h"

#include "common/env/ir_file.h"
#include "worker/generate/generate.h"
#include "worker/ir/names.h"
#include "worker/ir/producer.h"

#include <llvm-c/DebugInfo.h>
#include <llvm-c/Linker.h>

static const char OPTNONE_NOTICE[] =
    "removed optnone and noinline, which -O0 adds and which would disable every pass; for IR "
    "with lifetimes and aliasing types, compile with -O1 -Xclang -disable-llvm-passes";

static status_t refuse_newer(const char *name, const producer_t *producer, err_t *err) {
    return err_set(err, OPTFLEET_BAD_PROGRAM,
                   "%s was made by LLVM %s, and the workers have LLVM %s; use clang-%d or older "
                   "(set OPTFLEET_CLANG), or newer workers",
                   name, producer->version, LLVM_VERSION_STRING, LLVM_VERSION_MAJOR);
}

static status_t parse_text(context_t *context, slice_t file, const char *name,
                           LLVMModuleRef *module, err_t *err) {
    if (context_read_text(context, slice_skip_bom(file), name, module, err) == OPTFLEET_OK) {
        return OPTFLEET_OK;
    }
    producer_t producer = producer_of(file);
    if (producer.major > 0 && producer.major < LLVM_VERSION_MAJOR) {
        return err_set(err, OPTFLEET_BAD_PROGRAM,
                       "%s; this text is from clang %s, and only bitcode carries over to a newer "
                       "LLVM: convert it with that release's llvm-as",
                       err->message, producer.version);
    }
    return producer.major > LLVM_VERSION_MAJOR ? refuse_newer(name, &producer, err)
                                               : OPTFLEET_BAD_PROGRAM;
}

static status_t parse_bitcode(context_t *context, slice_t file, const char *name,
                              LLVMModuleRef *module, err_t *err) {
    producer_t producer = producer_of(file);
    if (producer.major > LLVM_VERSION_MAJOR) {
        return refuse_newer(name, &producer, err);
    }
    if (context_read_bitcode(context, file, module, err) == OPTFLEET_OK) {
        return OPTFLEET_OK;
    }
    if (producer.apple) {
        return err_set(err, OPTFLEET_BAD_PROGRAM,
                       "%s was made by Apple's LLVM, and LLVM %s cannot read it (%s); have that "
                       "compiler write text IR, or use newer workers",
                       name, LLVM_VERSION_STRING, context->error);
    }
    return err_set(err, OPTFLEET_BAD_PROGRAM, "%s: %s; make the file again", name, err->message);
}

// The linker only warns of this. The layout tells machines apart, where triples have many
// spellings.
static status_t check_same_machine(LLVMModuleRef whole, LLVMModuleRef module, const char *name,
                                   err_t *err) {
    const char *ours = LLVMGetTarget(whole);
    const char *theirs = LLVMGetTarget(module);
    if (*ours && *theirs && strncmp(ours, theirs, strcspn(ours, "-") + 1) != 0 &&
        strcmp(LLVMGetDataLayoutStr(whole), LLVMGetDataLayoutStr(module)) != 0) {
        return err_set(err, OPTFLEET_BAD_PROGRAM,
                       "cannot link %s: it is for %s, and the code before it for %s", name, theirs,
                       ours);
    }
    return OPTFLEET_OK;
}

// Links one more module into `*whole`, which is null for the first.
static status_t add_module(context_t *context, LLVMModuleRef module, const char *name,
                           LLVMModuleRef *whole, err_t *err) {
    LLVMStripModuleDebugInfo(module);
    if (engine_verify(module, err) != OPTFLEET_OK) {
        return err_set(err, OPTFLEET_BAD_PROGRAM, "%s: %s", name, err->message);
    }
    if (!*whole) {
        *whole = module;
        return OPTFLEET_OK;
    }
    TRY(check_same_machine(*whole, module, name, err));
    if (LLVMLinkModules2(*whole, module)) {
        return err_set(err, OPTFLEET_BAD_PROGRAM, "cannot link %s: %s", name, context->error);
    }
    return OPTFLEET_OK;
}

static status_t add_bitcode(context_t *context, const ir_modules_t *modules, size_t index,
                            const char *file, LLVMModuleRef *whole, err_t *err) {
    char name[360];
    text_print(name, sizeof name, modules->count > 1 ? "%s (module %zu of %zu)" : "%s", file,
               index + 1, modules->count);
    buffer_t bitcode = {0};
    ir_module_write(modules->at[index], &bitcode);
    LLVMModuleRef module = NULL;
    status_t status = parse_bitcode(context, buffer_slice(&bitcode), name, &module, err);
    buffer_release(&bitcode);
    TRY(status);
    if (add_module(context, module, name, whole, err) == OPTFLEET_OK) {
        return OPTFLEET_OK;
    }
    return err_set(err, OPTFLEET_BAD_PROGRAM, "%s%s", err->message,
                   index > 0 ? "; take one module out with llvm-modextract or 'ar x'" : "");
}

static status_t add_file(context_t *context, slice_t file, const char *name, LLVMModuleRef *whole,
                         err_t *err) {
    if (file.size == 0) {
        return err_set(err, OPTFLEET_BAD_PROGRAM, "%s is empty", name);
    }
    ir_modules_t modules = {0};
    status_t status = ir_file_open(file, name, &modules, err);
    for (size_t i = 0; i < modules.count && status == OPTFLEET_OK; i++) {
        status = add_bitcode(context, &modules, i, name, whole, err);
    }
    free(modules.at);
    if (status != OPTFLEET_OK || modules.count > 0) {
        return status;
    }
    LLVMModuleRef module = NULL;
    TRY(parse_text(context, file, name, &module, err));
    return add_module(context, module, name, whole, err);
}

static status_t add_source(context_t *context, const blob_t *source, LLVMModuleRef *whole,
                           err_t *err) {
    char name[300];
    text_print(name, sizeof name, "%.*s", SLICE_ARGS(source->name));
    digest_t actual = digest_of(source->data);
    if (!source->data.data || !digest_equal(&actual, &source->id)) {
        return err_set(err, OPTFLEET_BAD_PROGRAM, "the data of %s does not match its id", name);
    }
    if (!generate_is_request(source->data)) {
        return add_file(context, source->data, name, whole, err);
    }
    SCOPED_BUFFER ir = {0};
    TRY(generate_ir(source->data, &ir, err));
    return add_file(context, buffer_slice(&ir), name, whole, err);
}

static bool remove_optnone(LLVMValueRef function) {
    const unsigned index = (unsigned)LLVMAttributeFunctionIndex;
    if (!LLVMGetEnumAttributeAtIndex(function, index, attribute_kind("optnone"))) {
        return false;
    }
    LLVMRemoveEnumAttributeAtIndex(function, index, attribute_kind("optnone"));
    LLVMRemoveEnumAttributeAtIndex(function, index, attribute_kind("noinline"));
    return true;
}

// Clang names a CPU on every function, which would overrule --cpu.
static void remove_cpu(LLVMValueRef function) {
    const unsigned index = (unsigned)LLVMAttributeFunctionIndex;
    LLVMRemoveStringAttributeAtIndex(function, index, "target-cpu", strlen("target-cpu"));
    LLVMRemoveStringAttributeAtIndex(function, index, "tune-cpu", strlen("tune-cpu"));
}

// Declarations that stripping debug info and upgrading old bitcode leave behind.
static bool is_leftover(LLVMValueRef function) {
    slice_t name = value_name(function);
    return !LLVMGetFirstUse(function) &&
           (slice_starts_with(name, "llvm.dbg.") || slice_is(name, "llvm.lifetime.start.i64") ||
            slice_is(name, "llvm.lifetime.end.i64"));
}

static void repair(engine_t *engine, LLVMModuleRef module, const char **notice) {
    if (!LLVMGetTarget(module)[0]) {
        LLVMSetTarget(module, engine_default_triple(engine));
    }
    LLVMTargetMachineRef machine = engine_machine(engine, module);
    if (machine && !LLVMGetDataLayoutStr(module)[0]) {
        LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(machine);
        LLVMSetModuleDataLayout(module, layout);
        LLVMDisposeTargetData(layout);
    }
    LLVMValueRef next = NULL;
    for (LLVMValueRef function = LLVMGetFirstFunction(module); function; function = next) {
        next = LLVMGetNextFunction(function);
        if (remove_optnone(function)) {
            *notice = OPTNONE_NOTICE;
        }
        if (engine_cpu(engine)) {
            remove_cpu(function);
        }
        if (is_leftover(function)) {
            LLVMDeleteFunction(function);
        }
    }
}

status_t load_program(engine_t *engine, const blob_t *sources, size_t count, state_t **state,
                      const char **notice, err_t *err) {
    if (count == 0) {
        return err_set(err, OPTFLEET_BAD_PROGRAM, "a program needs at least one source");
    }
    context_t scratch;
    context_open(&scratch, true);
    LLVMModuleRef whole = NULL;
    status_t status = OPTFLEET_OK;
    for (size_t i = 0; i < count && status == OPTFLEET_OK; i++) {
        status = add_source(&scratch, &sources[i], &whole, err);
    }
    if (status == OPTFLEET_OK) {
        repair(engine, whole, notice);
    }
    if (status == OPTFLEET_OK && step_adopt(engine, whole, state, err) != OPTFLEET_OK) {
        status = err_set(err, OPTFLEET_BAD_PROGRAM, "%.*s: %s", SLICE_ARGS(sources[0].name),
                         err->message);
    }
    context_close(&scratch);
    return status;
}
