#include "worker/step/tidy.h"

#include "worker/identity/change_scan.h"
#include "worker/ir/names.h"

static const char VIRTUAL_FLAG[] = "Virtual Function Elim";

static void use_each(LLVMBuilderRef builder, LLVMTypeRef byte, LLVMValueRef first,
                     LLVMValueRef (*next)(LLVMValueRef)) {
    for (LLVMValueRef at = first; at; at = next(at)) {
        LLVMBuildLoad2(builder, byte, at, "");
    }
}

// It has no name, since a clash of names would advance the module's counter.
static LLVMValueRef add_keeper(LLVMModuleRef module) {
    LLVMContextRef context = LLVMGetModuleContext(module);
    LLVMTypeRef byte = LLVMInt8TypeInContext(context);
    LLVMValueRef keeper = LLVMAddFunction(module, "", LLVMFunctionType(byte, NULL, 0, false));
    LLVMBuilderRef builder = LLVMCreateBuilderInContext(context);
    LLVMPositionBuilderAtEnd(builder, LLVMAppendBasicBlockInContext(context, keeper, ""));
    use_each(builder, byte, LLVMGetFirstGlobal(module), LLVMGetNextGlobal);
    use_each(builder, byte, LLVMGetFirstFunction(module), LLVMGetNextFunction);
    use_each(builder, byte, LLVMGetFirstGlobalAlias(module), LLVMGetNextGlobalAlias);
    use_each(builder, byte, LLVMGetFirstGlobalIFunc(module), LLVMGetNextGlobalIFunc);
    LLVMBuildUnreachable(builder);
    LLVMDisposeBuilder(builder);
    return keeper;
}

static bool any_has_dead_user(LLVMValueRef first, LLVMValueRef (*next)(LLVMValueRef)) {
    LLVMValueRef at = first;
    while (at && !change_scan_has_dead_user(at)) {
        at = next(at);
    }
    return at != NULL;
}

// LLVM's own search ends at the first live user of a constant.
static bool has_dead_constants(LLVMModuleRef module) {
    return any_has_dead_user(LLVMGetFirstGlobal(module), LLVMGetNextGlobal) ||
           any_has_dead_user(LLVMGetFirstFunction(module), LLVMGetNextFunction) ||
           any_has_dead_user(LLVMGetFirstGlobalAlias(module), LLVMGetNextGlobalAlias) ||
           any_has_dead_user(LLVMGetFirstGlobalIFunc(module), LLVMGetNextGlobalIFunc);
}

// The C API has no call for it, but globaldce starts by deleting them. With every global in use it
// does nothing more, except that it would drop empty constructors and virtual functions that are
// never called.
bool tidy_constants(engine_t *engine, LLVMModuleRef module) {
    if (LLVMGetNamedGlobal(module, "llvm.global_ctors") ||
        LLVMGetModuleFlag(module, VIRTUAL_FLAG, strlen(VIRTUAL_FLAG))) {
        return false;
    }
    LLVMValueRef keeper = add_keeper(module);
    err_t err;
    status_t status = engine_run(engine, module, "globaldce", &err);
    LLVMDeleteFunction(keeper);
    return status == OPTFLEET_OK && !has_dead_constants(module);
}

void tidy_block_numbers(LLVMModuleRef module) {
    for (LLVMValueRef at = LLVMGetFirstFunction(module); at; at = LLVMGetNextFunction(at)) {
        for (unsigned left = LLVMCountBasicBlocks(at); left > 0; left--) {
            LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(at);
            LLVMRemoveBasicBlockFromParent(block);
            LLVMAppendExistingBasicBlock(at, block);
        }
    }
}

bool tidy_names_have_clashed(LLVMModuleRef module) {
    LLVMTypeRef byte = LLVMInt8TypeInContext(LLVMGetModuleContext(module));
    LLVMAddGlobal(module, byte, "a clash");
    return !slice_is(value_name(LLVMAddGlobal(module, byte, "a clash")), "a clash.1");
}
