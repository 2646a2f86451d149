#include "worker/ir/machine.h"

#include "common/base/memory.h"

#include <llvm-c/Core.h>
#include <llvm/Config/llvm-config.h>

// Null if the module has no such flag.
static LLVMValueRef module_flag(LLVMModuleRef module, const char *name) {
    LLVMMetadataRef flag = LLVMGetModuleFlag(module, name, strlen(name));
    return flag ? LLVMMetadataAsValue(LLVMGetModuleContext(module), flag) : NULL;
}

// -1 if the module has no such flag.
static int64_t number_flag(LLVMModuleRef module, const char *name) {
    LLVMValueRef flag = module_flag(module, name);
    LLVMValueRef number = NULL;
    if (flag && !LLVMIsAMDString(flag) && LLVMGetMDNodeNumOperands(flag) == 1) {
        LLVMGetMDNodeOperands(flag, &number);
    }
    return number && LLVMIsAConstantInt(number) ? LLVMConstIntGetSExtValue(number) : -1;
}

bool machine_is_position_independent(LLVMModuleRef module) {
    return number_flag(module, "PIC Level") > 0;
}

void machine_for_triple(LLVMModuleRef module, const char *cpu, machine_settings_t *settings) {
    memset(settings, 0, sizeof *settings);
    settings->level = LLVMCodeGenLevelDefault;
    settings->relocation = LLVMRelocPIC;
    settings->code_model = LLVMCodeModelDefault;
    text_print(settings->triple, sizeof settings->triple, "%s", LLVMGetTarget(module));
    if (cpu && !strncmp(settings->triple, LLVM_HOST_TRIPLE, strcspn(LLVM_HOST_TRIPLE, "-"))) {
        text_print(settings->cpu, sizeof settings->cpu, "%s", cpu);
    }
}

static void copy_attribute(LLVMValueRef function, const char *name, char *text, size_t room) {
    LLVMAttributeRef attribute = LLVMGetStringAttributeAtIndex(
        function, (unsigned)LLVMAttributeFunctionIndex, name, (unsigned)strlen(name));
    unsigned size = 0;
    const char *value = attribute ? LLVMGetStringAttributeValue(attribute, &size) : NULL;
    if (value && size < room && !text[0]) {
        memcpy(text, value, size);
    }
}

// Each function names its own CPU. Outside x86, the machine's also decides the ABI, the default
// instruction set and how module-level assembly is read.
static void copy_cpu(LLVMModuleRef module, machine_settings_t *settings) {
    LLVMValueRef function = LLVMGetFirstFunction(module);
    while (function && LLVMIsDeclaration(function)) {
        function = LLVMGetNextFunction(function);
    }
    if (function && !strstr(settings->triple, "86")) {
        copy_attribute(function, "target-cpu", settings->cpu, sizeof settings->cpu);
        copy_attribute(function, "target-features", settings->features, sizeof settings->features);
    }
}

void machine_for_module(LLVMModuleRef module, const char *cpu, machine_settings_t *settings) {
    machine_for_triple(module, cpu, settings);
    copy_cpu(module, settings);
    if (!machine_is_position_independent(module)) {
        settings->relocation = LLVMRelocStatic;
    }
    int64_t model = number_flag(module, "Code Model"); // counted from the tiny one
    if (model >= 0 && model <= LLVMCodeModelLarge - LLVMCodeModelTiny) {
        settings->code_model = (LLVMCodeModel)(LLVMCodeModelTiny + model);
    }
    LLVMValueRef abi = module_flag(module, "target-abi");
    unsigned size = 0;
    const char *name = abi ? LLVMGetMDString(abi, &size) : NULL;
    if (name && size < sizeof settings->abi) {
        memcpy(settings->abi, name, size);
    }
}

LLVMTargetMachineRef machine_new(const machine_settings_t *settings) {
    LLVMTargetRef target = NULL;
    char *message = NULL;
    if (LLVMGetTargetFromTriple(settings->triple, &target, &message)) {
        LLVMDisposeMessage(message);
        return NULL;
    }
    LLVMTargetMachineOptionsRef options = LLVMCreateTargetMachineOptions();
    LLVMTargetMachineOptionsSetCPU(options, settings->cpu);
    LLVMTargetMachineOptionsSetFeatures(options, settings->features);
    LLVMTargetMachineOptionsSetABI(options, settings->abi);
    LLVMTargetMachineOptionsSetCodeGenOptLevel(options, settings->level);
    LLVMTargetMachineOptionsSetRelocMode(options, settings->relocation);
    LLVMTargetMachineOptionsSetCodeModel(options, settings->code_model);
    LLVMTargetMachineRef machine =
        LLVMCreateTargetMachineWithOptions(target, settings->triple, options);
    LLVMDisposeTargetMachineOptions(options);
    return machine;
}
