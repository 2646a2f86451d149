#include "worker/step/isolated.h"

#include "worker/identity/change_scan.h"
#include "worker/ir/allocator.h"
#include "worker/ir/passes.h"

#include <stdlib.h>

static status_t run_in(context_t *context, const engine_t *engine, slice_t bitcode,
                       const char *pipeline, bitcode_t **result, err_t *err) {
    LLVMModuleRef module = NULL;
    TRY(context_read_bitcode(context, bitcode, &module, err));
    change_scan_t scan = {0};
    change_scan_relink(&scan, context, module);
    change_scan_release(&scan);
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
    heap_t *heap = allocator_heap(HEAP_ISOLATED);
    // An object that outlives the run has moved those after it, and will not be made a second time.
    bool repeatable = false;
    for (int attempt = 0; attempt < 2 && !repeatable; attempt++) {
        free(*result);
        *result = NULL;
        heap->shuffle.state = layout;
        scope_t scope = allocator_use(SCOPE_ISOLATED);
        context_t context;
        context_open(&context, false);
        status = run_in(&context, engine, bitcode, pipeline, result, err);
        context_close(&context);
        allocator_use(scope);
        repeatable = heap_is_empty(heap);
        repeatable ? heap_clear(heap) : allocator_retire_isolated();
    }
    return status;
}
