#include "worker/llvm/isolated.h"

#include "worker/identity/outline.h"
#include "worker/llvm/passes.h"

#include <stdlib.h>

static status_t run_in(context_t *context, const engine_t *engine, slice_t bitcode,
                       const char *pipeline, bitcode_t **result, err_t *err) {
    LLVMModuleRef module = NULL;
    TRY(context_read_bitcode(context, bitcode, &module, err));
    outline_t outline = {0};
    outline_take(&outline, NULL, context, module, 0); // for the order of use-lists
    outline_release(&outline);
    TRY(passes_run(module, engine_cpu(engine), pipeline, err));
    if (context->error[0]) {
        return err_set(err, OPTFLEET_FAILED, "%s", context->error);
    }
    TRY(engine_verify(module, err));
    *result = bitcode_of_module(module);
    return OPTFLEET_OK;
}

status_t isolated_run(const engine_t *engine, slice_t bitcode, const char *pipeline,
                      uint64_t layout, bitcode_t **result, err_t *err) {
    status_t status = OPTFLEET_OK;
    *result = NULL;
    // The second time, LLVM has built whatever statics the pipeline needs.
    bool repeatable = false;
    for (int attempt = 0; attempt < 2 && !repeatable; attempt++) {
        free(*result);
        *result = NULL;
        heap_enter(layout);
        context_t context;
        context_open(&context, false);
        status = run_in(&context, engine, bitcode, pipeline, result, err);
        context_close(&context);
        repeatable = heap_leave();
    }
    return status;
}
