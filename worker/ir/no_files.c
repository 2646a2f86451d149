// Keeps LLVM from opening the files that a module names, since a module is a client's text.
//
// Assembly can name one with .incbin or .include. It is parsed for code generation, and also when
// modules are linked or written as bitcode, which a pass can do too. Landlock cannot be lifted
// again, and the job needs its own files between calls. So the linker routes those four calls
// through here (--wrap, in cmake/Llvm.cmake), and while one lasts, the thread's open() fails.

#include <errno.h>
#include <fcntl.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <stdarg.h>
#include <stdbool.h>

static _Thread_local bool refusing;

// These take the place of the C library's, also for a shared LLVM.
#pragma GCC visibility push(default)
int guarded_open(const char *path, int flags, ...) __asm__("open");
int guarded_open64(const char *path, int flags, ...) __asm__("open64")
    __attribute__((alias("open")));
#pragma GCC visibility pop

int guarded_open(const char *path, int flags, ...) {
    if (refusing) {
        errno = EACCES;
        return -1;
    }
    va_list rest;
    va_start(rest, flags);
    mode_t mode = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    return openat(AT_FDCWD, path, flags, mode);
}

// NOLINTBEGIN(bugprone-macro-parentheses): types and lists of parameters
#define WITHOUT_FILES(type, name, parameters, arguments)                                           \
    type real_##name parameters __asm__("__real_" #name);                                          \
    type wrap_##name parameters __asm__("__wrap_" #name);                                          \
    type wrap_##name parameters {                                                                  \
        refusing = true;                                                                           \
        type result = real_##name arguments;                                                       \
        refusing = false;                                                                          \
        return result;                                                                             \
    }
// NOLINTEND(bugprone-macro-parentheses)

WITHOUT_FILES(LLVMErrorRef, LLVMRunPasses,
              (LLVMModuleRef module, const char *pipeline, LLVMTargetMachineRef machine,
               LLVMPassBuilderOptionsRef options),
              (module, pipeline, machine, options))
WITHOUT_FILES(LLVMBool, LLVMTargetMachineEmitToMemoryBuffer,
              (LLVMTargetMachineRef machine, LLVMModuleRef module, LLVMCodeGenFileType kind,
               char **message, LLVMMemoryBufferRef *emitted),
              (machine, module, kind, message, emitted))
WITHOUT_FILES(LLVMMemoryBufferRef, LLVMWriteBitcodeToMemoryBuffer, (LLVMModuleRef module), (module))
WITHOUT_FILES(LLVMBool, LLVMLinkModules2, (LLVMModuleRef into, LLVMModuleRef from), (into, from))
