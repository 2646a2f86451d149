#include "worker/apply.h"

#include "common/env/pipeline.h"
#include "common/os/file.h"
#include "common/os/flags.h"
#include "worker/ir/allocator.h"
#include "worker/ir/engine.h"
#include "worker/ir/functions.h"
#include "worker/ir/passes.h"
#include "worker/observe/tables.h"

#include <inttypes.h>
#include <llvm-c/BitReader.h>
#include <llvm-c/BitWriter.h>
#include <llvm-c/DebugInfo.h>
#include <stdio.h>
#include <unistd.h>

#define MOST_BYTES (1024 * MIB)

typedef struct {
    context_t context;
    LLVMModuleRef module;
    buffer_t bytes;
} state_t;

// Unlike context_read_bitcode(), keeps the source's name, which goes into the object file.
static status_t read_module(state_t *state, err_t *err) {
    context_close(&state->context);
    context_open(&state->context, false);
    slice_t bytes = buffer_slice(&state->bytes);
    LLVMMemoryBufferRef file = LLVMCreateMemoryBufferWithMemoryRange(bytes.data, bytes.size, "", 0);
    bool failed = LLVMParseBitcodeInContext2(state->context.llvm, file, &state->module);
    LLVMDisposeMemoryBuffer(file);
    return failed ? err_set(err, OPTFLEET_BAD_PROGRAM, "LLVM %s cannot read the module: %s",
                            LLVM_VERSION_STRING, state->context.error)
                  : OPTFLEET_OK;
}

static void write_module(state_t *state) {
    LLVMMemoryBufferRef file = LLVMWriteBitcodeToMemoryBuffer(state->module);
    state->bytes.size = 0;
    buffer_append(&state->bytes, LLVMGetBufferStart(file), LLVMGetBufferSize(file));
    LLVMDisposeMemoryBuffer(file);
}

static uint64_t add_text(uint64_t hash, const char *text) {
    for (; *text; text++) {
        hash = hash * 31 + (unsigned char)*text;
    }
    return hash;
}

// Strings are left out, since they can hold paths and dates.
static uint64_t add_variable(uint64_t hash, LLVMValueRef variable) {
    LLVMValueRef value = LLVMGetInitializer(variable);
    if (value && !(LLVMIsAConstantDataArray(value) && LLVMIsConstantString(value))) {
        char *text = LLVMPrintValueToString(value);
        hash = add_text(hash, text);
        LLVMDisposeMessage(text);
    }
    return hash;
}

static void find_key(LLVMModuleRef module, char key[APPLY_KEY_DIGITS + 1]) {
    uint64_t hash = add_text(LLVM_VERSION_MAJOR, LLVMGetTarget(module));
    for (LLVMValueRef at = LLVMGetFirstFunction(module); at; at = LLVMGetNextFunction(at)) {
        hash = LLVMIsDeclaration(at) ? hash : hash * 31 + functions_hash(at);
    }
    for (LLVMValueRef at = LLVMGetFirstGlobal(module); at; at = LLVMGetNextGlobal(at)) {
        hash = add_variable(hash, at);
    }
    text_print(key, APPLY_KEY_DIGITS + 1, "%016" PRIx64, hash);
}

// An older clang's module can be read, but that clang could not read the result.
static status_t check_compiler(LLVMModuleRef module, err_t *err) {
    static const char LEAD[] = "clang version ";
    LLVMValueRef ident = NULL;
    if (LLVMGetNamedMetadataNumOperands(module, "llvm.ident") != 1) {
        return OPTFLEET_OK;
    }
    LLVMGetNamedMetadataOperands(module, "llvm.ident", &ident);
    char *text = LLVMPrintValueToString(ident);
    const char *version = strstr(text, LEAD);
    long major = version ? strtol(version + strlen(LEAD), NULL, 10) : LLVM_VERSION_MAJOR;
    LLVMDisposeMessage(text);
    return major == LLVM_VERSION_MAJOR
               ? OPTFLEET_OK
               : err_set(err, OPTFLEET_BAD_PROGRAM, "this is clang %ld; build with clang %d", major,
                         LLVM_VERSION_MAJOR);
}

static status_t run_actions(state_t *state, const argv_t *actions, err_t *err) {
    for (size_t i = 0; i < actions->count; i++) {
        if (i > 0) {
            write_module(state);
            TRY(read_module(state, err));
        }
        TRY(pipeline_check(slice_of(actions->words[i]), err));
        TRY(passes_run(state->module, NULL, actions->words[i], err));
        if (state->context.error[0]) {
            return err_set(err, OPTFLEET_FAILED, "%s", state->context.error);
        }
    }
    return engine_verify(state->module, err);
}

static status_t write_result(state_t *state, const char *print, err_t *err) {
    buffer_t text = {0};
    if (slice_is(slice_of(print), "key")) {
        char key[APPLY_KEY_DIGITS + 1];
        find_key(state->module, key);
        buffer_append_text(&text, key);
    } else {
        write_module(state);
        TRY(print ? tables_write(buffer_slice(&state->bytes), SPACE_INLINE_ADVICE, &text, err)
                  : OPTFLEET_OK);
    }
    return file_write_all(STDOUT_FILENO, buffer_slice(print ? &text : &state->bytes))
               ? OPTFLEET_OK
               : err_set(err, OPTFLEET_SYSTEM, "cannot write to standard output");
}

int apply_main(int argc, char **argv) {
    const char *expected = NULL;
    const char *print = NULL;
    bool strip = false;
    const flag_t flags[] = {{"expect", 0, FLAG_TEXT, &expected},
                            {"print", 0, FLAG_TEXT, &print},
                            {"strip", 0, FLAG_SWITCH, &strip},
                            {0}};
    const usage_t usage = {"optfleet-worker " APPLY_FLAG, "ACTION...",
                           "Runs actions for 'optfleet tune' and 'optfleet cc'.",
                           .groups = {flags}};
    argv_t actions = {0};
    int exit_status = EXIT_SUCCESS;
    if (!flags_parse(&usage, argc, argv, &actions, &exit_status)) {
        return exit_status;
    }
    engine_new(NULL);              // sets up LLVM's targets
    allocator_use(SCOPE_ISOLATED); // so that no pass depends on where the system puts things
    state_t state = {0};
    err_t err;
    status_t status = file_read("/dev/stdin", MOST_BYTES, &state.bytes, &err);
    status = status == OPTFLEET_OK ? read_module(&state, &err) : status;
    status = status == OPTFLEET_OK ? check_compiler(state.module, &err) : status;
    if (status == OPTFLEET_OK && expected) {
        char key[APPLY_KEY_DIGITS + 1];
        find_key(state.module, key);
        if (strcmp(key, expected) != 0) {
            return APPLY_OTHER_KEY;
        }
    }
    if (status == OPTFLEET_OK && strip) {
        LLVMStripModuleDebugInfo(state.module);
    }
    status = status == OPTFLEET_OK ? run_actions(&state, &actions, &err) : status;
    status = status == OPTFLEET_OK ? write_result(&state, print, &err) : status;
    if (status != OPTFLEET_OK) {
        (void)fprintf(stderr, "error: %s\n", err.message);
    }
    return status == OPTFLEET_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
