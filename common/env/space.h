// The observation spaces: one table that client, broker and worker all read.
#ifndef COMMON_ENV_SPACE_H
#define COMMON_ENV_SPACE_H

#include "common/base/text.h"

enum { AUTOPHASE_SIZE = 56, INSTCOUNT_SIZE = 70 };

typedef enum {
    SPACE_IR,
    SPACE_IR_SHA1,
    SPACE_BITCODE,
    SPACE_AUTOPHASE,
    SPACE_INSTCOUNT,
    SPACE_INSTRUCTIONS,
    SPACE_INSTRUCTIONS_O0,
    SPACE_INSTRUCTIONS_O3,
    SPACE_INSTRUCTIONS_OZ,
    SPACE_COUNT,
} space_t;

typedef enum { SHAPE_INTEGER, SHAPE_TEXT, SHAPE_BYTES, SHAPE_VECTOR } shape_t;

typedef struct {
    const char *name;
    shape_t shape;
    // For a baseline, the pipeline whose result is measured. A baseline belongs to an episode's
    // starting state, so the client derives it and its name never travels.
    const char *baseline;
    bool uncacheable; // not a function of the state alone, so never cached or shared
    space_t measured; // by a baseline
    size_t length;    // of a vector
} space_info_t;

extern const space_info_t SPACES[SPACE_COUNT];

// The error lists the spaces that there are.
status_t space_find(slice_t name, space_t *space, err_t *err);

#endif
