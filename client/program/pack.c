#include "client/program/pack.h"

#include "common/env/recipe.h"

#include <inttypes.h>

static void write_each(buffer_t *blob, const char *key, const argv_t *words) {
    for (size_t i = 0; i < words->count; i++) {
        recipe_write(blob, key, words->words[i]);
    }
}

static void write_commands(buffer_t *blob, const char *key, const commands_t *commands) {
    for (size_t i = 0; i < commands->count; i++) {
        for (size_t k = 0; k < commands->at[i].count; k++) {
            recipe_write(blob, k == 0 ? key : "word", commands->at[i].words[k]);
        }
    }
}

void pack_manifest(manifest_t *manifest) {
    buffer_t *blob = &manifest->recipe;
    blob->size = 0;
    free(manifest->files);
    manifest->files = memory_new(1 + manifest->input_count, sizeof *manifest->files);
    write_each(blob, "ldflag", &manifest->ldflags);
    write_each(blob, "arg", &manifest->args);
    write_each(blob, "output", &manifest->outputs);
    write_each(blob, "env", &manifest->env);
    write_commands(blob, "setup", &manifest->setup);
    write_commands(blob, "check", &manifest->check);
    if (manifest->ignore_stdout) {
        recipe_write(blob, "ignore_stdout", "");
    }
    if (manifest->stdin_name) {
        recipe_write(blob, "stdin", manifest->stdin_name);
    }
    for (size_t i = 0; i < manifest->input_count; i++) {
        const blob_t *input = &manifest->inputs[i];
        char *entry = text_format("%s %s", digest_hex(&input->id).text, input->name.data);
        recipe_write(blob, "input", entry);
        free(entry);
        manifest->files[1 + i] = (blob_t){input->id, .data = input->data};
    }
    char timeout[24];
    text_print(timeout, sizeof timeout, "%" PRIu64, manifest->timeout_ms);
    recipe_write(blob, "timeout_ms", timeout);
    manifest->files[0] = (blob_t){digest_of(buffer_slice(blob)), .data = buffer_slice(blob)};
}
