#include "tests/c/worker/fixture.h"

enum { RUN_LIMIT_MS = 300000 };

engine_t *fixture_engine(void) {
    static engine_t *engine;
    if (!engine) {
        engine = engine_new(NULL);
    }
    return engine;
}

buffer_t fixture_run(argv_t *argv, slice_t input) {
    process_run_t run = {.input = input, .timeout_ms = RUN_LIMIT_MS};
    err_t err;
    CHECK_OK(process_run(argv, &run, &err), err);
    if (run.wait_status != 0) {
        check_fail(__FILE__, __LINE__, "%s failed: %s", argv->words[0],
                   buffer_slice(&run.errors).data);
    }
    buffer_release(&run.errors);
    argv_release(argv);
    return run.output;
}

buffer_t fixture_compile(const char *path, slice_t text, const char *flag) {
    static const char *const STANDARD[] = {
        "-c",      "-emit-llvm",           "-w", "-O2",
        "-Xclang", "-disable-llvm-passes", "-o", "-",
        "-Xclang", "-disable-llvm-optzns",
    };
    argv_t argv = {0};
    argv_add(&argv, "%s/clang", LLVM_BIN_FOLDER);
    for (size_t i = 0; i < COUNT_OF(STANDARD); i++) {
        argv_add(&argv, "%s", STANDARD[i]);
    }
    if (flag) {
        argv_add(&argv, "%s", flag);
    }
    argv_add(&argv, "-ffile-prefix-map=%s=.", SOURCE_FOLDER);
    argv_add(&argv, "-x%s", text_ends_with(path, ".cpp") ? "c++" : "c");
    argv_add(&argv, "%s", path);
    return fixture_run(&argv, text);
}

blob_t fixture_source(const char *name, slice_t data) {
    return (blob_t){.id = digest_of(data), .name = slice_of(name), .data = data};
}

state_t *fixture_load(slice_t file) {
    blob_t source = fixture_source("test", file);
    state_t *state = NULL;
    const char *notice = NULL;
    err_t err;
    CHECK_OK(load_program(fixture_engine(), &source, 1, &state, &notice, &err), err);
    return state;
}

void fixture_step(state_t **state, const char *pipeline) {
    err_t err;
    CHECK_OK(step_take(fixture_engine(), state, pipeline, &err), err);
}

slice_t fixture_bitcode(state_t *state) {
    err_t err;
    CHECK_OK(step_save(fixture_engine(), state, &err), err);
    return state_bitcode(state);
}

const features_t *fixture_features(state_t *state) {
    err_t err;
    CHECK_OK(step_count_features(fixture_engine(), state, &err), err);
    return state->features;
}

void fixture_visit(state_t *state, status_t (*visit)(LLVMModuleRef, void *), void *context) {
    err_t err = {0};
    CHECK_OK(step_visit(fixture_engine(), state, visit, context, &err), err);
}

static status_t print(LLVMModuleRef module, void *printed) {
    *(char **)printed = LLVMPrintModuleToString(module);
    return OPTFLEET_OK;
}

char *fixture_print(state_t *state) {
    char *printed = NULL;
    fixture_visit(state, print, (void *)&printed);
    char *text = text_copy(slice_of(printed));
    LLVMDisposeMessage(printed);
    return text;
}

state_t *fixture_import(state_t *state) {
    state_t *imported = NULL;
    err_t err;
    CHECK_OK(step_import(fixture_bitcode(state), &state->id, &imported, &err), err);
    return imported;
}

bool fixture_agrees(table_t *table, const digest_t *key, const digest_t *value) {
    digest_t *known = table_get(table, TABLE_KEY(*key));
    if (!known) {
        known = memory_new(1, sizeof *known);
        *known = *value;
        table_put(table, TABLE_KEY(*key), known, sizeof *known);
    }
    return digest_equal(known, value);
}
