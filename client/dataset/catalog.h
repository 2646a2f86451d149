// The datasets that have a name, and where each comes from.
#ifndef CLIENT_DATASET_CATALOG_H
#define CLIENT_DATASET_CATALOG_H

#include "common/base/memory.h"

#include <stdint.h>

typedef enum {
    ORIGIN_BUNDLED,
    ORIGIN_GENERATOR,
    ORIGIN_DEBIAN,
    ORIGIN_PUBLISHED,
    ORIGIN_INST2VEC,
} origin_t;

// What a published dataset's files need beyond the standard compile.
typedef enum { STYLE_PLAIN, STYLE_CHSTONE, STYLE_CLGEN, STYLE_POJ104 } style_t;

typedef struct {
    const char *url;
    const char *sha256;
    const char *target; // in the dataset's folder
    bool plain;         // copied there, not unpacked
} download_t;

enum { MOST_DOWNLOADS = 3 };

typedef struct {
    const char *name;
    origin_t origin;
    uint64_t count;
    const char *description;
    const char *license;
    const char *prefix; // a program is FOLDER/PREFIX/MEMBER followed by the suffix
    const char *suffix;
    download_t downloads[MOST_DOWNLOADS];
    style_t style;
    bool runnable;
    bool deprecated;
} entry_t;

// Each returns null if there is none.
const entry_t *catalog_at(size_t index);
const entry_t *catalog_find(slice_t name);

// What follows any "benchmark://" or "generator://".
const char *catalog_skip_scheme(const char *name);

#endif
