#include "worker/run/build.h"

#include "common/base/table.h"
#include "common/os/file.h"
#include "worker/run/linker.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LINK_TIMEOUT_MS = 120000, LINK_LEAST_MEMORY_MB = 1024 };
#define IDS_KEPT_BYTES (4 * MIB)

// In the run's folder, which is all that the linker may write.
#define OBJECT_NAME ".optfleet-program.o"
#define LINKED_NAME ".optfleet-program"

static const struct {
    const char *attribute;
    const char *pipeline;
    const char *flag;
} SANITIZERS[] = {
    [SANITIZER_ADDRESS] = {"sanitize_address", "asan", "-fsanitize=address"},
    [SANITIZER_MEMORY] = {"sanitize_memory", "msan", "-fsanitize=memory"},
    [SANITIZER_THREAD] = {"sanitize_thread", "tsan-module,function(tsan)", "-fsanitize=thread"},
};

struct builder {
    codegen_t *codegen;
    table_t *ids;         // by build key
    table_t *executables; // by id
    char *linker;
    uint64_t files_made;
};

void executable_release(executable_t **executable) {
    executable_t *released = *executable;
    *executable = NULL;
    if (released && --released->references == 0) {
        unlink(released->path);
        free(released->path);
        free(released);
    }
}

static void evict(void *value) {
    executable_t *executable = value;
    executable_release(&executable);
}

builder_t *builder_new(codegen_t *codegen, size_t limit_bytes) {
    builder_t *builder = memory_new(1, sizeof *builder);
    *builder = (builder_t){codegen, table_new(IDS_KEPT_BYTES, free), table_new(limit_bytes, evict)};
    return builder;
}

void builder_destroy(builder_t **builder) {
    if (*builder) {
        table_destroy(&(*builder)->ids);
        table_destroy(&(*builder)->executables);
        free((*builder)->linker);
        free(*builder);
        *builder = NULL;
    }
}

// A manifest's commands can reach the file, and so can whatever tidies the host.
static executable_t *find_intact(builder_t *builder, const digest_t *id) {
    executable_t *found = table_get(builder->executables, TABLE_KEY(*id));
    if (!found || !stamp_equal(found->stamp, stamp_of(found->path))) {
        return NULL;
    }
    found->references++;
    return found;
}

executable_t *builder_find(builder_t *builder, const build_key_t *build_key) {
    const digest_t *id = table_get(builder->ids, TABLE_KEY(*build_key));
    return id ? find_intact(builder, id) : NULL;
}

static status_t run_linker(const site_t *site, const argv_t *words, err_t *err) {
    sandbox_command_t sandbox_command = {
        .words = words,
        .env = &(argv_t){0},
        .timeout_ms = LINK_TIMEOUT_MS,
        .memory_mb =
            site->memory_mb > LINK_LEAST_MEMORY_MB ? site->memory_mb : LINK_LEAST_MEMORY_MB,
        .interrupt = site->interrupt,
    };
    execution_t execution = sandbox_run(site->sandbox, &sandbox_command);
    if (execution_succeeded(&execution)) {
        return OPTFLEET_OK;
    }
    return sandbox_explain(site->sandbox, &sandbox_command, &execution, "the linker", err);
}

// The link is a C compiler's, so it lacks what clang++ would add. And passes can make calls into
// the mathematical library from none.
static void add_libraries(argv_t *words, const object_t *object, const argv_t *ldflags) {
    const char *cxx_library = object->cxx_library;
    for (size_t i = 0; i < ldflags->count; i++) {
        argv_add(words, "%s", ldflags->words[i]);
        if (cxx_library && strcmp(ldflags->words[i], "-stdlib=libc++") == 0) {
            cxx_library = "-lc++";
        }
    }
    if (cxx_library) {
        argv_add(words, "%s", cxx_library);
    }
    argv_add(words, "-Wl,--as-needed,-lm,--no-as-needed");
}

static status_t link_object(builder_t *builder, const site_t *site, uint32_t sanitizer,
                            const object_t *object, const char *path, err_t *err) {
    TRY(builder->linker ? OPTFLEET_OK : linker_find(&builder->linker, err));
    const char *folder = sandbox_run_folder(site->sandbox);
    TRY(workdir_lay(site->workdir, folder, site->recipe, err));
    SCOPED_ARGV words = {0};
    argv_add(&words, "%s", builder->linker);
    argv_add(&words, OBJECT_NAME);
    argv_add(&words, "-o");
    argv_add(&words, LINKED_NAME);
    if (sanitizer) {
        argv_add(&words, "%s", SANITIZERS[sanitizer].flag);
    }
    if (!object->position_independent) {
        argv_add(&words, "-no-pie");
    }
    add_libraries(&words, object, &site->recipe->ldflags);
    SCOPED_TEXT object_path = text_format("%s/" OBJECT_NAME, folder);
    SCOPED_TEXT linked_path = text_format("%s/" LINKED_NAME, folder);
    status_t status = workdir_write(object_path, buffer_slice(&object->file), err);
    if (status == OPTFLEET_OK) {
        status = run_linker(site, &words, err);
    }
    if (status == OPTFLEET_OK && S_ISREG(stamp_of(linked_path).mode)) {
        (void)rename(linked_path, path); // measure() reports a missing file
    }
    unlink(object_path);
    return status;
}

static status_t measure(executable_t *executable, err_t *err) {
    executable->stamp = stamp_of(executable->path);
    if (!S_ISREG(executable->stamp.mode)) {
        return err_set(err, OPTFLEET_FAILED, "the linker wrote no executable; check the ldflags");
    }
    SCOPED_BUFFER file = {0};
    TRY(file_read(executable->path, WARDEN_MOST_OUTPUT_BYTES, &file, err));
    return sections_add(&executable->sections, buffer_slice(&file), err);
}

static status_t make(builder_t *builder, const site_t *site, const build_key_t *build_key,
                     const object_t *object, executable_t *made, err_t *err) {
    made->path = text_format("%s/%" PRIu64, sandbox_scratch(site->sandbox), ++builder->files_made);
    TRY(link_object(builder, site, build_key->sanitizer, object, made->path, err));
    TRY(measure(made, err));
    made->references++;
    table_put(builder->executables, TABLE_KEY(made->id), made, (size_t)made->stamp.bytes);
    return OPTFLEET_OK;
}

static status_t find_or_make(builder_t *builder, const site_t *site, const build_key_t *build_key,
                             const object_t *object, bool afresh, executable_t **executable,
                             err_t *err) {
    build_key_t linked = {digest_of(buffer_slice(&object->file)), build_key->recipe,
                          .sanitizer = build_key->sanitizer};
    digest_t id = digest_of(TABLE_KEY(linked));
    table_put(builder->ids, TABLE_KEY(*build_key), memcpy(memory_new(1, sizeof id), &id, sizeof id),
              sizeof id);
    *executable = afresh ? NULL : find_intact(builder, &id);
    if (*executable) {
        return OPTFLEET_OK;
    }
    *executable = memory_new(1, sizeof **executable);
    **executable = (executable_t){.references = 1, .id = id};
    status_t status = make(builder, site, build_key, object, *executable, err);
    if (status != OPTFLEET_OK) {
        executable_release(executable);
    }
    return status;
}

status_t builder_build(builder_t *builder, const site_t *site, const build_key_t *build_key,
                       slice_t bitcode, bool afresh, executable_t **executable, err_t *err) {
    codegen_options_t options = {build_key->codegen_level, build_key->minsize, true,
                                 SANITIZERS[build_key->sanitizer].attribute,
                                 SANITIZERS[build_key->sanitizer].pipeline};
    object_t object = {0};
    status_t status = codegen_emit(builder->codegen, bitcode, options, &object, err);
    if (status == OPTFLEET_OK) {
        status = find_or_make(builder, site, build_key, &object, afresh, executable, err);
    }
    buffer_release(&object.file);
    return status;
}
