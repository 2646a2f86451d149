#include "worker/llvm/purge.h"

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

// globaldce starts by deleting them. With every global in use it does nothing more, except that it
// would drop empty constructors and virtual functions that are never called.
bool purge_dead_constants(engine_t *engine, LLVMModuleRef module) {
    if (LLVMGetNamedGlobal(module, "llvm.global_ctors") ||
        LLVMGetModuleFlag(module, VIRTUAL_FLAG, strlen(VIRTUAL_FLAG))) {
        return false;
    }
    LLVMValueRef keeper = add_keeper(module);
    err_t err;
    status_t status = engine_run(engine, module, "globaldce", &err);
    LLVMDeleteFunction(keeper);
    return status == OPTFLEET_OK;
}
