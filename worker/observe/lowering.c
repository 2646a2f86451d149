#include "worker/observe/lowering.h"

#include "common/env/sections.h"
#include "worker/ir/names.h"

#include <llvm-c/Comdat.h>
#include <llvm-c/Target.h>

enum { DEFAULT_PRIORITY = 65535 };

// An entry is a priority, a function, and perhaps the variable whose fate the call shares.
static void add_entry(LLVMModuleRef module, LLVMValueRef entry, const char *array) {
    unsigned priority = (unsigned)LLVMConstIntGetZExtValue(LLVMGetAggregateElement(entry, 0));
    LLVMValueRef function = LLVMGetAggregateElement(entry, 1);
    LLVMValueRef key = LLVMIsAGlobalObject(LLVMGetAggregateElement(entry, 2));
    if (LLVMIsNull(function) || (key && (LLVMIsDeclaration(key) ||
                                         LLVMGetLinkage(key) == LLVMAvailableExternallyLinkage))) {
        return;
    }
    char section[32];
    text_print(section, sizeof section, priority < DEFAULT_PRIORITY ? "%s.%u" : "%s", array,
               priority);
    LLVMValueRef slot = LLVMAddGlobal(module, LLVMTypeOf(function), "");
    LLVMSetInitializer(slot, function);
    LLVMSetLinkage(slot, LLVMPrivateLinkage);
    LLVMSetSection(slot, section);
    LLVMSetAlignment(slot, LLVMPointerSize(LLVMGetModuleDataLayout(module)));
    if (key) {
        LLVMSetComdat(slot, LLVMGetComdat(key));
    }
}

static void move_entries(LLVMModuleRef module, const char *list_name, const char *array) {
    LLVMValueRef list = LLVMGetNamedGlobal(module, list_name);
    LLVMValueRef entries = list ? LLVMGetInitializer(list) : NULL;
    if (!entries) {
        return;
    }
    for (unsigned i = 0; i < LLVMGetArrayLength2(LLVMTypeOf(entries)); i++) {
        add_entry(module, LLVMGetAggregateElement(entries, i), array);
    }
    LLVMDeleteGlobal(list);
}

void lowering_use_init_arrays(LLVMModuleRef module) {
    move_entries(module, "llvm.global_ctors", ".init_array");
    move_entries(module, "llvm.global_dtors", ".fini_array");
}

static bool any_function_has(LLVMModuleRef module, const char *attribute) {
    LLVMValueRef at = LLVMGetFirstFunction(module);
    while (at && !LLVMGetStringAttributeAtIndex(at, (unsigned)LLVMAttributeFunctionIndex, attribute,
                                                (unsigned)strlen(attribute))) {
        at = LLVMGetNextFunction(at);
    }
    return at != NULL;
}

// A comdat brings a section of its own. To name the section would keep the machine outliner away.
static void give_own_section(LLVMModuleRef module, LLVMValueRef object) {
    LLVMLinkage linkage = LLVMGetLinkage(object);
    slice_t name = value_name(object);
    const char *section = LLVMGetSection(object);
    if (!LLVMIsDeclaration(object) && !LLVMGetComdat(object) && !(section && *section) &&
        name.size > 0 && linkage != LLVMAvailableExternallyLinkage &&
        linkage != LLVMAppendingLinkage && linkage != LLVMCommonLinkage) {
        LLVMComdatRef comdat = LLVMGetOrInsertComdat(module, name.data);
        LLVMSetComdatSelectionKind(comdat, LLVMNoDeduplicateComdatSelectionKind);
        LLVMSetComdat(object, comdat);
    }
}

static void mark(LLVMValueRef function, const char *name) {
    LLVMContextRef context = LLVMGetTypeContext(LLVMTypeOf(function));
    unsigned kind = attribute_kind(name); // later releases of LLVM know "nooutline" by a number
    LLVMAddAttributeAtIndex(
        function, (unsigned)LLVMAttributeFunctionIndex,
        kind ? LLVMCreateEnumAttribute(context, kind, 0)
             : LLVMCreateStringAttribute(context, name, (unsigned)strlen(name), "", 0));
}

void lowering_separate_functions(LLVMModuleRef module) {
    for (LLVMValueRef at = LLVMGetFirstFunction(module); at; at = LLVMGetNextFunction(at)) {
        mark(at, "nooutline");
        mark(at, FUNCTION_SECTIONS_MARK);
        mark(at, DATA_SECTIONS_MARK);
    }
}

void lowering_split_sections(LLVMModuleRef module) {
    if (slice_starts_with(slice_of(LLVMGetTarget(module)), "wasm")) {
        return; // there everything has a section of its own
    }
    bool functions = any_function_has(module, FUNCTION_SECTIONS_MARK);
    bool data = any_function_has(module, DATA_SECTIONS_MARK);
    for (LLVMValueRef at = LLVMGetFirstFunction(module); functions && at;
         at = LLVMGetNextFunction(at)) {
        give_own_section(module, at);
    }
    for (LLVMValueRef at = LLVMGetFirstGlobal(module); data && at; at = LLVMGetNextGlobal(at)) {
        if (LLVMIsGlobalConstant(at)) {
            give_own_section(module, at);
        }
    }
}

static const char *library_of(LLVMValueRef first, LLVMValueRef (*next)(LLVMValueRef),
                              const char *known) {
    // The C library has the other functions that start with __cxa_.
    static const char *const OF_CXX[] = {
        "_Z",         "__gxx_",      "__dynamic_cast",      "__cxa_guard",   "__cxa_pure",
        "__cxa_bad_", "__cxa_throw", "__cxa_thread_atexit", "__cxa_deleted", "__cxa_demangle"};
    for (LLVMValueRef at = first; at; at = next(at)) {
        slice_t name = value_name(at);
        if (!LLVMIsDeclaration(at) && LLVMGetLinkage(at) != LLVMAvailableExternallyLinkage) {
            continue;
        }
        if (slice_starts_with(name, "_Z") && memmem(name.data, name.size, "St3__1", 6)) {
            return "-lc++";
        }
        for (size_t i = 0; i < COUNT_OF(OF_CXX) && !known; i++) {
            known = slice_starts_with(name, OF_CXX[i]) ? "-lstdc++" : NULL;
        }
    }
    return known;
}

const char *lowering_cxx_library(LLVMModuleRef module) {
    const char *library = library_of(LLVMGetFirstFunction(module), LLVMGetNextFunction, NULL);
    return library_of(LLVMGetFirstGlobal(module), LLVMGetNextGlobal, library);
}
