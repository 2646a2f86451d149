#include "worker/ir/passes.h"

#include "common/base/memory.h"
#include "common/env/pipeline.h"
#include "worker/ir/calls.h"
#include "worker/ir/functions.h"
#include "worker/ir/machine.h"
#include "worker/ir/names.h"
#include "worker/ir/safe_mergefunc.h"

#include <llvm-c/Transforms/PassBuilder.h>
#include <llvm/Config/llvm-config.h>

// From LLVM 23 on, the size levels are -O2 with marks on functions.
#if LLVM_VERSION_MAJOR >= 23
#define DEFAULT_OS "default<O2>"
#define DEFAULT_OZ "default<O2>"
#else
#define DEFAULT_OS "default<Os>"
// Clang vectorises straight-line code at -Oz, and no option makes default<Oz> do so.
#define DEFAULT_OZ                                                                                 \
    "default<Oz>,function(slp-vectorizer,vector-combine,instcombine<no-verify-fixpoint>)"
#endif

typedef struct {
    const char *name;
    void (*prepare)(LLVMModuleRef module);
    const char *pipeline;
    bool no_unrolling;
    // For a pass with parameters, whose name is then only how it starts.
    LLVMErrorRef (*apply)(LLVMModuleRef module, LLVMTargetMachineRef machine, slice_t element);
} own_pass_t;

void passes_mark_functions(LLVMModuleRef module, const char *attribute) {
    LLVMAttributeRef mark =
        LLVMCreateEnumAttribute(LLVMGetModuleContext(module), attribute_kind(attribute), 0);
    for (LLVMValueRef at = LLVMGetFirstFunction(module); at; at = LLVMGetNextFunction(at)) {
        const unsigned index = (unsigned)LLVMAttributeFunctionIndex;
        if (!LLVMIsDeclaration(at) &&
            !LLVMGetEnumAttributeAtIndex(at, index, attribute_kind("optdebug")) &&
            !LLVMGetEnumAttributeAtIndex(at, index, attribute_kind("optnone"))) {
            LLVMAddAttributeAtIndex(at, index, mark);
        }
    }
}

static void mark_optsize(LLVMModuleRef module) {
    passes_mark_functions(module, "optsize");
}

void passes_mark_minsize(LLVMModuleRef module) {
    mark_optsize(module);
    passes_mark_functions(module, "minsize");
}

static const own_pass_t OWN_PASSES[] = {
    {"clang<O0>", NULL, "default<O0>"},
    {"clang<O1>", NULL, "default<O1>", .no_unrolling = true},
    {"clang<O2>", NULL, "default<O2>"},
    {"clang<O3>", NULL, "default<O3>"},
    {"clang<Os>", mark_optsize, DEFAULT_OS},
    {"clang<Oz>", passes_mark_minsize, DEFAULT_OZ},
    {"minsize", passes_mark_minsize, "no-op-module"},
    {"safe-mergefunc", safe_mergefunc_prepare, "mergefunc"},
    {"only<", .apply = functions_run_only},
    {"drop-unchanged(", .apply = functions_drop_unchanged},
    {"inline-calls<", .apply = calls_inline},
    {"keep-calls<", .apply = calls_keep},
};

// LLVM quotes the name that it dislikes, but does not say where that is.
static status_t explain(const char *pipeline, LLVMErrorRef error, err_t *err) {
    char *message = LLVMGetErrorMessage(error);
    slice_t text = slice_of(pipeline);
    const char *quote = strchr(message, '\'');
    slice_t quoted = quote ? (slice_t){quote + 1, strcspn(quote + 1, "'<")} : (slice_t){0};
    size_t column = 0;
    pass_t pass;
    for (size_t at = 0; quoted.size && pipeline_next(text, &at, &pass);) {
        if (slice_equal(pass.name, quoted) ||
            memmem(pass.parameters.data, pass.parameters.size, quoted.data, quoted.size)) {
            column = (size_t)(pass.name.data - pipeline);
            break;
        }
    }
    char fault[400];
    text_print(fault, sizeof fault, "%.300s%s", message,
               strstr(message, "; the observation") // our own passes name their cure
                   ? ""
                   : "; 'opt -print-passes' lists passes and their nesting");
    LLVMDisposeErrorMessage(message);
    return pipeline_fault(text, column, fault, err);
}

static LLVMErrorRef run(LLVMModuleRef module, LLVMTargetMachineRef machine, const char *pipeline,
                        bool no_unrolling) {
    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    LLVMPassBuilderOptionsSetLoopUnrolling(options, !no_unrolling);
    LLVMPassBuilderOptionsSetLoopInterleaving(options, !no_unrolling);
    LLVMErrorRef error = LLVMRunPasses(module, pipeline, machine, options);
    LLVMDisposePassBuilderOptions(options);
    return error;
}

status_t passes_run_llvm(LLVMModuleRef module, LLVMTargetMachineRef machine, const char *pipeline,
                         err_t *err) {
    LLVMErrorRef error = run(module, machine, pipeline, false);
    return error ? explain(pipeline, error, err) : OPTFLEET_OK;
}

// `pipeline` is the text of `own`, or with a null one, LLVM's passes.
static LLVMErrorRef run_part(LLVMModuleRef module, const char *cpu, const own_pass_t *own,
                             slice_t pipeline) {
    machine_settings_t settings;
    (own ? machine_for_module : machine_for_triple)(module, cpu, &settings);
    if (own && own->prepare) {
        own->prepare(module);
    }
    LLVMTargetMachineRef machine = machine_new(&settings);
    LLVMErrorRef error =
        own && own->apply
            ? own->apply(module, machine, pipeline)
            : run(module, machine, own ? own->pipeline : pipeline.data, own && own->no_unrolling);
    LLVMDisposeTargetMachine(machine);
    return error;
}

// Finds the first of our passes, and the text before and after it. Null if there is none.
static const own_pass_t *split(slice_t pipeline, slice_t *before, slice_t *element,
                               slice_t *after) {
    for (size_t at = 0; pipeline_next_element(pipeline, &at, element);) {
        for (size_t i = 0; i < COUNT_OF(OWN_PASSES); i++) {
            if ((OWN_PASSES[i].apply ? slice_starts_with : slice_is)(*element,
                                                                     OWN_PASSES[i].name)) {
                size_t start = (size_t)(element->data - pipeline.data);
                *before = slice_head(pipeline, start ? start - 1 : 0);
                *after = (slice_t){pipeline.data + at, pipeline.size - at};
                return &OWN_PASSES[i];
            }
        }
    }
    return NULL;
}

// Ours are module passes, so the ones around them nest as they would in a list of such.
static LLVMErrorRef run_between(LLVMModuleRef module, const char *cpu, slice_t passes) {
    if (passes.size == 0) {
        return NULL;
    }
    SCOPED_TEXT pipeline = text_format("module(%.*s)", SLICE_ARGS(passes));
    LLVMErrorRef error = run_part(module, cpu, NULL, slice_of(pipeline));
    return error;
}

status_t passes_run(LLVMModuleRef module, const char *cpu, const char *pipeline, err_t *err) {
    slice_t before;
    slice_t element;
    slice_t rest = slice_of(pipeline);
    const own_pass_t *own = split(rest, &before, &element, &rest);
    LLVMErrorRef error = own ? NULL : run_part(module, cpu, NULL, rest);
    while (own && !error) {
        error = run_between(module, cpu, before);
        error = error ? error : run_part(module, cpu, own, element);
        own = split(rest, &before, &element, &rest);
        error = error || own ? error : run_between(module, cpu, rest);
    }
    return error ? explain(pipeline, error, err) : OPTFLEET_OK;
}
