// The 124 standard actions, in CompilerGym's order, as pipelines for today's pass manager.
#ifndef COMMON_ENV_CATALOG_H
#define COMMON_ENV_CATALOG_H

#include <stdbool.h>

enum { CATALOG_SIZE = 124 };

typedef struct {
    const char *flag;
    const char *pipeline;
    bool unsafe; // can change what a program does, or add instrumentation to it
    const char *note;
} catalog_entry_t;

extern const catalog_entry_t CATALOG[CATALOG_SIZE];

#endif
