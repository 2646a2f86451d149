#include "worker/llvm/canonical.h"

#include "worker/llvm/print.h"

#include <stdlib.h>

enum { SETTLE_ROUNDS = 6 };

status_t canonical_read(context_t *context, slice_t bitcode, LLVMModuleRef *module, err_t *err) {
    context_close(context);
    context_open(context, false);
    return context_read_bitcode(context, bitcode, module, err);
}

status_t canonical_by_way_of_text(LLVMModuleRef module, bitcode_t **bitcode, err_t *err) {
    char *text = print_module(module);
    context_t scratch;
    context_open(&scratch, true);
    LLVMModuleRef named = NULL;
    status_t status = context_read_text(&scratch, slice_of(text), "-", &named, err);
    if (status == OPTFLEET_OK) {
        *bitcode = bitcode_of_module(named);
    }
    context_close(&scratch);
    free(text);
    return status;
}

static status_t settle(const engine_t *engine, context_t *context, bitcode_t **bitcode,
                       LLVMModuleRef *module, err_t *err) {
    for (int round = 0; round < SETTLE_ROUNDS; round++) {
        TRY(canonical_read(context, bitcode_slice(*bitcode), module, err));
        bitcode_t *written = NULL;
        if (context_is_standard(engine, context)) {
            written = bitcode_of_module(*module);
        } else {
            TRY(canonical_by_way_of_text(*module, &written, err));
        }
        bool same = slice_equal(bitcode_slice(written), bitcode_slice(*bitcode));
        free(*bitcode);
        *bitcode = written;
        if (same) {
            return OPTFLEET_OK;
        }
    }
    return err_set(err, OPTFLEET_FAILED, "the module changes each time it is saved and read back");
}

status_t canonical_settle(const engine_t *engine, context_t *context, bitcode_t **bitcode,
                          LLVMModuleRef *module, err_t *err) {
    status_t status = settle(engine, context, bitcode, module, err);
    if (status != OPTFLEET_OK) {
        free(*bitcode);
        *bitcode = NULL;
    }
    return status;
}
