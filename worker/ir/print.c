#include "worker/ir/print.h"

#include "common/base/memory.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

// Null on failure.
static char *print_through(LLVMModuleRef module, int descriptor) {
    char path[64];
    char *message = NULL;
    text_print(path, sizeof path, "/proc/self/fd/%d", descriptor);
    if (LLVMPrintModuleToFile(module, path, &message)) {
        LLVMDisposeMessage(message);
        return NULL;
    }
    off_t size = lseek(descriptor, 0, SEEK_END);
    char *text = size > 0 ? memory_check(malloc((size_t)size + 1)) : NULL;
    if (!text || pread(descriptor, text, (size_t)size, 0) != size) {
        free(text);
        return NULL;
    }
    text[size] = '\0';
    return text;
}

// LLVM buffers what it prints to a file, and not to a string, which then takes 1.7 times as long.
char *print_module(LLVMModuleRef module) {
    struct rlimit limit;
    bool unlimited = getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur == RLIM_INFINITY;
    int descriptor = unlimited ? memfd_create("ir", MFD_CLOEXEC) : -1;
    char *text = NULL;
    if (descriptor >= 0) {
        text = print_through(module, descriptor);
        close(descriptor);
    }
    if (!text) {
        char *printed = LLVMPrintModuleToString(module);
        text = text_copy(slice_of(printed));
        LLVMDisposeMessage(printed);
    }
    return text;
}
