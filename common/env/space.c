#include "common/env/space.h"

#include "common/base/memory.h"

const space_info_t SPACES[SPACE_COUNT] = {
    [SPACE_IR] = {"Ir", SHAPE_TEXT, NULL},
    [SPACE_IR_SHA1] = {"IrSha1", SHAPE_TEXT, NULL},
    [SPACE_BITCODE] = {"Bitcode", SHAPE_BYTES, NULL},
    [SPACE_AUTOPHASE] = {"Autophase", SHAPE_VECTOR, .length = AUTOPHASE_SIZE},
    [SPACE_INSTCOUNT] = {"InstCount", SHAPE_VECTOR, .length = INSTCOUNT_SIZE},
    [SPACE_INSTRUCTIONS] = {"IrInstructionCount", SHAPE_INTEGER, NULL},
    [SPACE_INSTRUCTIONS_O0] = {"IrInstructionCountO0", SHAPE_INTEGER, "no-op-module",
                               .measured = SPACE_INSTRUCTIONS},
    [SPACE_INSTRUCTIONS_O3] = {"IrInstructionCountO3", SHAPE_INTEGER, "default<O3>",
                               .measured = SPACE_INSTRUCTIONS},
    [SPACE_INSTRUCTIONS_OZ] = {"IrInstructionCountOz", SHAPE_INTEGER, "default<Oz>",
                               .measured = SPACE_INSTRUCTIONS},
};

status_t space_find(slice_t name, space_t *space, err_t *err) {
    for (size_t i = 0; i < SPACE_COUNT; i++) {
        if (slice_is(name, SPACES[i].name)) {
            *space = (space_t)i;
            return OPTFLEET_OK;
        }
    }
    buffer_t known = {0};
    for (size_t i = 0; i < SPACE_COUNT; i++) {
        buffer_append_text(&known, i ? ", " : "");
        buffer_append_text(&known, SPACES[i].name);
    }
    err_format(err, OPTFLEET_BAD_ARGUMENT, "unknown observation space '%.*s'; the spaces are %s",
               SLICE_ARGS(slice_head(name, 80)), known.data);
    buffer_release(&known);
    return OPTFLEET_BAD_ARGUMENT;
}
