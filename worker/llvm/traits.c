#include "worker/llvm/traits.h"

#include "common/env/catalog.h"
#include "common/env/pipeline.h"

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
    traits_t traits = {.outlined = true};
    pass_t pass;
    for (size_t at = 0; pipeline_next(pipeline, &at, &pass);) {
        traits.outlined = traits.outlined && is_standard_pass(pass.name);
        traits.unsettling = traits.unsettling || slice_is(pass.name, "inferattrs");
    }
    return traits;
}
