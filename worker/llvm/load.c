#include "worker/llvm/load.h"

#include "worker/generate/generate.h"
#include "worker/llvm/names.h"
#include "worker/llvm/producer.h"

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

static status_t parse(context_t *context, slice_t file, const char *name, LLVMModuleRef *module,
                      err_t *err) {
    producer_t producer = producer_of(file);
    bool newer = producer.major > LLVM_VERSION_MAJOR;
    if (file.size == 0) {
        return err_set(err, OPTFLEET_BAD_PROGRAM, "%s is empty", name);
    }
    if (!producer_is_bitcode(file)) {
        size_t mark = slice_starts_with(file, "\xef\xbb\xbf") ? 3 : 0;
        slice_t text = {file.data + mark, file.size - mark};
        status_t status = context_read_text(context, text, name, module, err);
        return status != OPTFLEET_OK && newer ? refuse_newer(name, &producer, err) : status;
    }
    if (newer) {
        return refuse_newer(name, &producer, err);
    }
    if (context_read_bitcode(context, file, module, err) != OPTFLEET_OK) {
        return err_set(err, OPTFLEET_BAD_PROGRAM, "%s: %s; make the file again", name,
                       err->message);
    }
    return OPTFLEET_OK;
}

static status_t generate(context_t *context, slice_t request, const char *name,
                         LLVMModuleRef *module, err_t *err) {
    buffer_t ir = {0};
    status_t status = generate_ir(request, &ir, err);
    if (status == OPTFLEET_OK) {
        status = parse(context, buffer_slice(&ir), name, module, err);
    }
    buffer_release(&ir);
    return status;
}

// Links one more source into `*whole`, which is null for the first.
static status_t add_source(context_t *context, const blob_t *source, LLVMModuleRef *whole,
                           err_t *err) {
    char name[300];
    text_print(name, sizeof name, "%.*s", SLICE_ARGS(source->name));
    digest_t actual = digest_of(source->data);
    if (!source->data.data || !digest_equal(&actual, &source->id)) {
        return err_set(err, OPTFLEET_BAD_PROGRAM, "the data of %s does not match its id", name);
    }
    LLVMModuleRef module = NULL;
    bool generated = generate_is_request(source->data);
    TRY((generated ? generate : parse)(context, source->data, name, &module, err));
    LLVMStripModuleDebugInfo(module);
    if (engine_verify(module, err) != OPTFLEET_OK) {
        return err_set(err, OPTFLEET_BAD_PROGRAM, "%s: %s", name, err->message);
    }
    if (!*whole) {
        *whole = module;
    } else if (LLVMLinkModules2(*whole, module)) {
        return err_set(err, OPTFLEET_BAD_PROGRAM, "cannot link %s: %s", name, context->error);
    }
    return OPTFLEET_OK;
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

static status_t repair(engine_t *engine, LLVMModuleRef module, const char **notice, err_t *err) {
    if (!LLVMGetTarget(module)[0]) {
        LLVMSetTarget(module, engine_default_triple(engine));
    }
    LLVMTargetMachineRef machine = NULL;
    TRY(engine_machine(engine, module, &machine, err));
    if (!LLVMGetDataLayoutStr(module)[0]) {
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
    return OPTFLEET_OK;
}

status_t load_program(engine_t *engine, const blob_t *sources, size_t count, live_t **live,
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
    if (status == OPTFLEET_OK && (repair(engine, whole, notice, err) != OPTFLEET_OK ||
                                  live_adopt(engine, whole, live, err) != OPTFLEET_OK)) {
        status = err_set(err, OPTFLEET_BAD_PROGRAM, "%.*s: %s", SLICE_ARGS(sources[0].name),
                         err->message);
    }
    context_close(&scratch);
    return status;
}
