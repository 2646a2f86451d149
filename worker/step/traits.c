#include "worker/step/traits.h"

#include "common/env/catalog.h"
#include "common/env/pipeline.h"
#include "worker/identity/tape.h"

// tests/c/worker/layout_test.c finds these.
static const char *const BY_ADDRESS[] = {"loop-vectorize", NULL};
static const char *const RENAMING_TYPES[] = {"strip", "strip-nondebug", NULL};
static const char *const NAMING[] = {"globalopt",         "hotcoldsplit",    "instcombine",
                                     "name-anon-globals", "partial-inliner", NULL};
static const char *const PROMOTING[] = {
    "argpromotion", "coro-split", "mem2reg", "rewrite-statepoints-for-gc", "sroa", NULL,
};
// Also those that delete one, which changes the metadata that names it.
static const char *const REPLACING[] = {
    "always-inline",
    "argpromotion",
    "canonicalize-aliases",
    "constmerge",
    "coro-split",
    "cross-dso-cfi",
    "deadargelim",
    "elim-avail-extern",
    "globaldce",
    "globalopt",
    "globalsplit",
    "inline",
    "ipsccp",
    "mergefunc",
    "partial-inliner",
    "strip-dead-prototypes",
    NULL,
};

static bool is_among(slice_t name, const char *const *list) {
    while (*list && !slice_is(name, *list)) {
        list++;
    }
    return *list != NULL;
}

static bool is_standard_action(slice_t pipeline) {
    for (size_t i = 0; i < CATALOG_SIZE && pipeline.size > 0; i++) {
        if (CATALOG[i].pipeline[0] == pipeline.data[0] && slice_is(pipeline, CATALOG[i].pipeline)) {
            return true;
        }
    }
    return false;
}

static bool is_standard_pass(slice_t name) {
    for (size_t i = 0; i < CATALOG_SIZE; i++) {
        pass_t pass;
        for (size_t at = 0; pipeline_next(slice_of(CATALOG[i].pipeline), &at, &pass);) {
            if (slice_equal(pass.name, name)) {
                return true;
            }
        }
    }
    return slice_is(name, "module") || slice_is(name, "vector-combine");
}

traits_t traits_of(slice_t pipeline) {
    bool listed = is_standard_action(pipeline);
    traits_t traits = {.standard = true, .renames_types = !TAPE_KNOWS_THIS_LLVM};
    pass_t pass;
    for (size_t at = 0; pipeline_next(pipeline, &at, &pass);) {
        traits.standard =
            traits.standard &&
            (listed || is_standard_pass(pass.name) ||
             slice_starts_with((slice_t){pass.name.data, pass.name.size + pass.parameters.size},
                               "require<globals-aa>"));
        traits.by_address |= is_among(pass.name, BY_ADDRESS);
        traits.renames_types |= is_among(pass.name, RENAMING_TYPES);
        traits.replaces |= is_among(pass.name, REPLACING);
        traits.names_globals_in_metadata |= slice_is(pass.name, "called-value-propagation");
        traits.promotes |= is_among(pass.name, PROMOTING);
        traits.names |= is_among(pass.name, NAMING);
        traits.reader_changes_it |= slice_is(pass.name, "inferattrs");
    }
    if (TAPE_KNOWS_THIS_LLVM && slice_is(pipeline, "inferattrs")) {
        traits.reader_changes_it = false;
        traits.marks_intrinsics = true;
    }
    return traits;
}
