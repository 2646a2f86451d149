#include "client/dataset/member.h"

#include "client/dataset/cbench.h"
#include "client/dataset/install.h"
#include "client/dataset/walk.h"
#include "client/program/source.h"
#include "client/util/path.h"
#include "common/env/generator.h"
#include "common/os/file.h"

enum { MOST_NAMED = 40 };

// Each program's folder, and the one file in it that includes the others.
static const char *const CHSTONE[] = {
    "adpcm/adpcm", "aes/aes", "blowfish/bf", "dfadd/dfadd", "dfdiv/dfdiv",  "dfmul/dfmul",
    "dfsin/dfsin", "gsm/gsm", "jpeg/main",   "mips/mips",   "motion/mpeg2", "sha/sha_driver",
};

// Clang 10 only warned of these, and the datasets are full of them.
static char *const OLD_C[] = {"-Wno-error=implicit-function-declaration",
                              "-Wno-error=implicit-int",
                              "-Wno-error=int-conversion",
                              "-Wno-error=incompatible-pointer-types",
                              "-Wno-error=incompatible-function-pointer-types",
                              "-fcommon"};

status_t member_list(const entry_t *entry, const char *folder, interrupt_t interrupt, argv_t *uris,
                     err_t *err) {
    SCOPED_TEXT root = path_join(folder, entry->prefix);
    status_t status = OPTFLEET_OK;
    if (entry->style != STYLE_CHSTONE) {
        status = walk_members(root, entry->suffix, entry->name, interrupt, uris, err);
    }
    for (size_t i = 0; entry->style == STYLE_CHSTONE && i < COUNT_OF(CHSTONE); i++) {
        argv_add(uris, "%s/%.*s", entry->name, (int)strcspn(CHSTONE[i], "/"), CHSTONE[i]);
    }
    return status;
}

static status_t plan_generated(const entry_t *entry, const char *member, plan_t *plan, err_t *err) {
    uint32_t seed = 0;
    if (!generator_read_seed(slice_of(member), &seed)) {
        return err_set(err, OPTFLEET_NOT_FOUND,
                       "%s has no program '%.200s'; it takes a seed from 0 to %u, as in "
                       "generator://%s/7",
                       entry->name, member, GENERATOR_LAST_SEED, entry->name);
    }
    char name[64];
    char request[64];
    text_print(name, sizeof name, "%s/%u" SOURCE_GENERATED_SUFFIX, entry->name, seed);
    text_print(request, sizeof request, GENERATOR_MARK "%s%s %u", entry->name,
               entry->runnable && !plan->at_o1 ? GENERATOR_AT_O2 : "", seed);
    plan_add(plan, (unit_t){name, .data = slice_of(request)});
    if (!entry->runnable) {
        return OPTFLEET_OK;
    }
    manifest_t *manifest = manifest_new();
    manifest->timeout_ms = 10000; // one that takes longer almost surely never ends
    return plan_set_manifest(plan, &manifest, err);
}

// Students' programs, which a judge of the time compiled with these headers and macros in front.
static status_t plan_poj104(const char *path, plan_t *plan, err_t *err) {
    static char *const FLAGS[] = {"-std=c++11"};
    SCOPED_BUFFER original = {0};
    SCOPED_BUFFER text = {0};
    status_t status = file_read(path, WIRE_MAX_PAYLOAD_BYTES, &original, err);
    buffer_append_text(&text, "#include <bits/stdc++.h>\nusing namespace std;\n#define LEN 128\n"
                              "#define MAX_LENGTH 1024\n#define MAX 1024\n");
    for (const char *at = buffer_slice(&original).data; *at;) {
        bool bare = (at == original.data || at[-1] == '\n') && path_after(at, "main") &&
                    at[4 + strspn(at + 4, " \t")] == '(';
        bool untyped = path_after(at, "void main");
        buffer_append_text(&text, bare ? "int " : untyped ? "int" : "");
        at += untyped ? strlen("void") : 0;
        buffer_append(&text, at++, 1);
    }
    plan_add(plan, (unit_t){path, NULL, "c++", buffer_slice(&text), FLAGS, COUNT_OF(FLAGS)});
    return status;
}

static status_t plan_file(const entry_t *entry, const char *folder, const char *path, plan_t *plan,
                          err_t *err) {
    static char *const OPENCL[] = {"-isystem", "libclc", "-include", "opencl.h",
                                   "--target=nvptx64-nvidia-nvcl"};
    if (entry->style == STYLE_POJ104) {
        return plan_poj104(path, plan, err);
    }
    if (entry->style == STYLE_CLGEN) {
        plan_add(plan, (unit_t){path, folder, "cl", {0}, OPENCL, COUNT_OF(OPENCL)});
    } else if (strcmp(entry->suffix, ".c") == 0) {
        plan_add(plan, (unit_t){path, .cflags = OLD_C, .cflag_count = COUNT_OF(OLD_C)});
    } else {
        return plan_add_file(plan, path, (slice_t){0}, err);
    }
    return OPTFLEET_OK;
}

static status_t refuse_member(const entry_t *entry, const char *folder, const char *member,
                              err_t *err) {
    SCOPED_ARGV uris = {0};
    SCOPED_BUFFER known = {0};
    if (entry->count <= MOST_NAMED && !entry->deprecated) {
        (void)member_list(entry, folder, (interrupt_t){0}, &uris, NULL);
    }
    for (size_t i = 0; i < uris.count && i < MOST_NAMED; i++) {
        buffer_print(&known, "%s%s", i ? ", " : "it has ", uris.words[i] + strlen(entry->name) + 1);
    }
    err_format(err, OPTFLEET_NOT_FOUND, "%s has no program '%.200s'; %s%s%s", entry->name, member,
               known.data ? known.data : "see 'optfleet datasets programs ",
               known.data ? "" : entry->name, known.data ? "" : "'");
    return OPTFLEET_NOT_FOUND;
}

// Null if the name cannot be a member's.
static char *path_of(const entry_t *entry, const char *folder, const char *member) {
    const char *stem = entry->style == STYLE_CHSTONE ? NULL : member;
    for (size_t i = 0; !stem && i < COUNT_OF(CHSTONE); i++) {
        stem =
            slice_is((slice_t){CHSTONE[i], strcspn(CHSTONE[i], "/")}, member) ? CHSTONE[i] : NULL;
    }
    return stem && path_is_inside(stem)
               ? text_format("%s/%s/%s%s", folder, entry->prefix, stem, entry->suffix)
               : NULL;
}

status_t member_plan(const entry_t *entry, const char *member, plan_t *plan, err_t *err) {
    if (entry->origin == ORIGIN_GENERATOR) {
        return plan_generated(entry, member, plan, err);
    }
    if (!entry->suffix) {
        return err_set(err, OPTFLEET_NOT_FOUND, "%s holds data, and no programs", entry->name);
    }
    optfleet_install_options_t options = {.size = sizeof options,
                                          .interrupt = plan->interrupt.check,
                                          .interrupt_context = plan->interrupt.context};
    char *folder = NULL;
    TRY(install_for_use(entry, &options, &folder, err));
    SCOPED_TEXT name = text_copy((slice_t){member, strcspn(member, "?#")});
    SCOPED_TEXT path = path_of(entry, folder, name);
    status_t status = path && path_exists(path) ? plan_file(entry, folder, path, plan, err)
                                                : refuse_member(entry, folder, name, err);
    if (status == OPTFLEET_OK && strcmp(entry->name, CBENCH_DATASET) == 0) {
        status = cbench_plan(member, folder, plan, err);
    }
    free(folder);
    return status;
}
