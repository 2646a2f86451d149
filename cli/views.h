// An observation as the JSON that its space's name calls for.
#ifndef CLI_VIEWS_H
#define CLI_VIEWS_H

#include "common/base/error.h"

#include <cjson/cJSON.h>
#include <optfleet/observation.h>

// All zeroes is a new one.
typedef struct {
    optfleet_inst2vec_t *inst2vec;
} views_t;

// Checks the name, and loads what the space needs, so that a fault shows before any work is done.
status_t views_prepare(views_t *views, const char *name, err_t *err);

// For a name that was prepared.
cJSON *views_render(const views_t *views, const char *name, const optfleet_value_t *value);

void views_release(views_t *views);

#endif
