#include "worker/llvm/traits.h"

#include "common/env/catalog.h"
#include "common/env/pipeline.h"
#include "worker/identity/tape.h"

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
    return slice_is(name, "module");
}

traits_t traits_of(slice_t pipeline) {
    bool listed = is_standard_action(pipeline);
    traits_t traits = {.standard = true, .stealthy = !TAPE_KNOWS_THIS_LLVM};
    pass_t pass;
    for (size_t at = 0; pipeline_next(pipeline, &at, &pass);) {
        traits.standard = traits.standard && (listed || is_standard_pass(pass.name));
        // These rename struct types in place.
        traits.stealthy = traits.stealthy || slice_is(pass.name, "strip") ||
                          slice_is(pass.name, "strip-nondebug");
        traits.names = traits.names || slice_is(pass.name, "hotcoldsplit") ||
                       slice_is(pass.name, "name-anon-globals") ||
                       slice_is(pass.name, "partial-inliner");
        traits.unsettling = traits.unsettling || slice_is(pass.name, "inferattrs");
    }
    if (TAPE_KNOWS_THIS_LLVM && slice_is(pipeline, "inferattrs")) {
        traits.unsettling = false;
        traits.marks_intrinsics = true;
    }
    return traits;
}
