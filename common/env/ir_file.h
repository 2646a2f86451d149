// Finds the LLVM IR in a file by its content: text, or bitcode that is bare, wrapped, embedded in
// an object, or in the members of an archive. It needs no LLVM, so clients and workers agree.
#ifndef COMMON_ENV_IR_FILE_H
#define COMMON_ENV_IR_FILE_H

#include "common/base/memory.h"

enum { IR_FILE_HEAD_BYTES = 256 };

// Points into the file.
typedef struct {
    slice_t blocks;  // the module's, after that of its producer
    slice_t strings; // the table that it may share with others; absent before LLVM 5
} ir_module_t;

// All zeroes is an empty list. The caller frees `at`.
typedef struct {
    ir_module_t *at;
    size_t count;
    size_t capacity;
} ir_modules_t;

typedef enum {
    IR_FILE_OTHER,
    IR_FILE_PROGRAM,
    IR_FILE_SUMMARY, // ThinLTO's description of modules, which has no code
    IR_FILE_OBJECT,  // machine code, perhaps with bitcode in it
} ir_file_kind_t;

// From its first IR_FILE_HEAD_BYTES. Text counts only if it starts as LLVM's tools write it.
ir_file_kind_t ir_file_kind(slice_t head);

// Whether any line starts as only one of text IR would.
bool ir_file_is_text(slice_t file);

// Adds the modules of bitcode, or none if the file may be text. Refuses all else with the cause.
status_t ir_file_open(slice_t file, const char *name, ir_modules_t *modules, err_t *err);

// Appends a file of bitcode that holds only this module.
void ir_module_write(ir_module_t module, buffer_t *bitcode);

#endif
