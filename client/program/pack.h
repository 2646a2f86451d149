// A manifest in the form that workers read: see common/env/recipe.h.
#ifndef CLIENT_PROGRAM_PACK_H
#define CLIENT_PROGRAM_PACK_H

#include "client/program/manifest.h"

// Sets `recipe` and `files`, for a manifest whose inputs have their content.
void pack_manifest(manifest_t *manifest);

#endif
