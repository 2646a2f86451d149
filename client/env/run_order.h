// From an environment's settings and a request to the order that has a state built and run.
#ifndef CLIENT_ENV_RUN_ORDER_H
#define CLIENT_ENV_RUN_ORDER_H

#include "client/program/source.h"
#include "common/env/space.h"

#include <optfleet/runtime.h>

// How an environment runs programs. All zeroes is the default.
typedef struct {
    optfleet_runtime_options_t options; // its `penalties` are not kept
    bool has_penalties;
    double penalties[OPTFLEET_EVAL_FAILED + 1];
} run_settings_t;

// Checks and copies options that a caller has given.
status_t run_settings_read(const optfleet_runtime_options_t *options, run_settings_t *settings,
                           err_t *err);

// An order that runs nothing yet, with the settings' counts.
order_t run_order_new(const run_settings_t *settings);

// Applies the parameters in the name of a space that takes a run, as in "Runtime?runs=5".
status_t run_order_read_name(const char *name, order_t *order, err_t *err);

// These ask for more. All the spaces of one request share one run.
status_t run_order_add_space(order_t *order, space_t space, const char *name, err_t *err);
status_t run_order_add_measure(order_t *order, const optfleet_measure_t *measure, err_t *err);

// Names the manifest, if the order runs or builds anything. Fails if the source has none.
status_t run_order_finish(order_t *order, const optfleet_source_t *source, err_t *err);

status_t run_order_find_sanitizer(const char *name, sanitizer_t *sanitizer, err_t *err);

#endif
