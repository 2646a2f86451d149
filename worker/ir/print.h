// A module's text.
#ifndef WORKER_IR_PRINT_H
#define WORKER_IR_PRINT_H

#include <llvm-c/Core.h>

// A new string, to be released with free().
char *print_module(LLVMModuleRef module);

#endif
