// The 124 standard actions, in CompilerGym's order, as pipelines for today's pass manager.
#ifndef COMMON_ENV_CATALOG_H
#define COMMON_ENV_CATALOG_H

enum { CATALOG_SIZE = 124 };

typedef struct {
    const char *flag;
    const char *pipeline;
    const char *note; // on what has changed since CompilerGym, or null
} catalog_entry_t;

extern const catalog_entry_t CATALOG[CATALOG_SIZE];

#endif
