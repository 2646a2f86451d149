#include "client/program/manifest.h"

#include "client/program/toml.h"
#include "common/env/recipe.h"

#include <inttypes.h>

manifest_t *manifest_new(void) {
    manifest_t *manifest = memory_new(1, sizeof *manifest);
    manifest->timeout_ms = MANIFEST_DEFAULT_TIMEOUT_MS;
    return manifest;
}

static void release_commands(commands_t *commands) {
    for (size_t i = 0; i < commands->count; i++) {
        argv_release(&commands->at[i]);
    }
    free(commands->at);
}

void manifest_destroy(manifest_t **manifest) {
    manifest_t *gone = *manifest;
    *manifest = NULL;
    if (!gone) {
        return;
    }
    argv_t *lists[] = {&gone->sources, &gone->cflags,  &gone->ldflags,
                       &gone->args,    &gone->outputs, &gone->env};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        argv_release(lists[i]);
    }
    for (size_t i = 0; i < gone->input_count; i++) {
        free((char *)gone->inputs[i].name.data);
        free((char *)gone->inputs[i].data.data);
    }
    argv_release(&gone->paths);
    release_commands(&gone->setup);
    release_commands(&gone->check);
    buffer_release(&gone->text);
    buffer_release(&gone->recipe);
    free(gone->files);
    free(gone->inputs);
    free(gone->stdin_name);
    free(gone);
}

status_t manifest_fill(manifest_t *manifest, const char *name, slice_t data, err_t *err) {
    if (data.size > MANIFEST_MAX_INPUT_BYTES - manifest->input_bytes) {
        return err_set(err, OPTFLEET_OVERLOADED,
                       "a program's inputs are limited to %zu MiB; let a setup command make %s",
                       MANIFEST_MAX_INPUT_BYTES / MIB, name);
    }
    for (size_t i = 0; i < manifest->input_count; i++) {
        blob_t *input = &manifest->inputs[i];
        if (!input->data.data && slice_is(input->name, name)) {
            input->data = (slice_t){text_copy(data), data.size};
            input->id = digest_of(input->data);
            manifest->input_bytes += data.size;
            return OPTFLEET_OK;
        }
    }
    return err_set(err, OPTFLEET_BAD_ARGUMENT, "the manifest awaits no input '%s'", name);
}

static void print_words(buffer_t *out, const argv_t *words) {
    buffer_append_text(out, "[");
    for (size_t i = 0; i < words->count; i++) {
        buffer_append_text(out, i ? ", " : "");
        toml_quote(out, words->words[i]);
    }
    buffer_append_text(out, "]");
}

void manifest_print_list(buffer_t *out, const char *key, const argv_t *words) {
    if (words->count > 0) {
        buffer_print(out, "%s = ", key);
        print_words(out, words);
        buffer_append_text(out, "\n");
    }
}

static void print_commands(buffer_t *out, const char *key, const commands_t *commands) {
    for (size_t i = 0; i < commands->count; i++) {
        buffer_print(out, "%s%s", i ? "" : key, i ? ", " : " = [");
        print_words(out, &commands->at[i]);
    }
    buffer_append_text(out, commands->count ? "]\n" : "");
}

static void print_env(buffer_t *out, const argv_t *env) {
    for (size_t i = 0; i < env->count; i++) {
        SCOPED_TEXT name = text_copy((slice_t){env->words[i], strcspn(env->words[i], "=")});
        buffer_append_text(out, "env.");
        toml_quote(out, name);
        buffer_append_text(out, " = ");
        toml_quote(out, env->words[i] + strlen(name) + 1);
        buffer_append_text(out, "\n");
    }
}

static void print_manifest(buffer_t *out, const manifest_t *manifest) {
    SCOPED_ARGV inputs = {0};
    for (size_t i = 0; i < manifest->input_count; i++) {
        argv_add(&inputs, "%s", manifest->inputs[i].name.data);
    }
    manifest_print_list(out, "ldflags", &manifest->ldflags);
    manifest_print_list(out, "inputs", &inputs);
    manifest_print_list(out, "args", &manifest->args);
    manifest_print_list(out, "outputs", &manifest->outputs);
    if (manifest->stdin_name) {
        buffer_append_text(out, "stdin = ");
        toml_quote(out, manifest->stdin_name);
        buffer_append_text(out, "\n");
    }
    print_commands(out, "setup", &manifest->setup);
    print_commands(out, "check", &manifest->check);
    buffer_append_text(out, manifest->ignore_stdout ? "ignore_stdout = true\n" : "");
    print_env(out, &manifest->env);
    char timeout[64];
    text_print(timeout, sizeof timeout, "timeout_seconds = %" PRIu64 ".%03" PRIu64 "\n",
               manifest->timeout_ms / 1000, manifest->timeout_ms % 1000);
    buffer_append_text(out, timeout);
}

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

// Sets `recipe` and `files`: the form that workers read, which common/env/recipe.h describes.
static void pack(manifest_t *manifest) {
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
        SCOPED_TEXT entry = text_format("%s %s", digest_hex(&input->id).text, input->name.data);
        recipe_write(blob, "input", entry);
        manifest->files[1 + i] = (blob_t){input->id, .data = input->data};
    }
    char timeout[24];
    text_print(timeout, sizeof timeout, "%" PRIu64, manifest->timeout_ms);
    recipe_write(blob, "timeout_ms", timeout);
    manifest->files[0] = (blob_t){digest_of(buffer_slice(blob)), .data = buffer_slice(blob)};
}

status_t manifest_seal(manifest_t *manifest, err_t *err) {
    for (size_t i = 0; i < manifest->input_count; i++) {
        if (!manifest->inputs[i].data.data) {
            return err_set(err, OPTFLEET_BAD_ARGUMENT,
                           "the input '%s' is missing; pass every file of optfleet_source_file()",
                           manifest->inputs[i].name.data);
        }
    }
    buffer_release(&manifest->text);
    print_manifest(&manifest->text, manifest);
    SCOPED_BUFFER all = {0};
    buffer_append(&all, manifest->text.data, manifest->text.size);
    for (size_t i = 0; i < manifest->input_count; i++) {
        buffer_append(&all, manifest->inputs[i].id.bytes, DIGEST_BYTES);
    }
    manifest->id = digest_of(buffer_slice(&all));
    pack(manifest);
    return OPTFLEET_OK;
}
