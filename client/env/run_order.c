#include "client/env/run_order.h"

#include "client/dataset/cbench.h"
#include "client/util/sized.h"

static const char *const SANITIZER_NAMES[] = {
    [SANITIZER_ADDRESS] = "address", [SANITIZER_MEMORY] = "memory", [SANITIZER_THREAD] = "thread"};

status_t run_settings_read(const optfleet_runtime_options_t *options, run_settings_t *settings,
                           err_t *err) {
    *settings = (run_settings_t){0};
    optfleet_runtime_options_t *own = &settings->options;
    TRY(sized_copy(own, sizeof *own, options, err));
    if (own->schedule > OPTFLEET_RUN_AT_END || own->codegen > OPTFLEET_CODEGEN_O3 ||
        own->estimator > OPTFLEET_MINIMUM) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT,
                       "this liboptfleet does not know that schedule, codegen level or estimator");
    }
    if (own->runs > WIRE_MAX_RUNS || own->warmups > WIRE_MAX_RUNS) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT,
                       "an observation has at most %d runs, and as many warm-ups", WIRE_MAX_RUNS);
    }
    settings->has_penalties = own->penalties != NULL;
    if (own->penalties) {
        memcpy(settings->penalties, own->penalties, sizeof settings->penalties);
    }
    own->penalties = NULL;
    return OPTFLEET_OK;
}

order_t run_order_new(const run_settings_t *settings) {
    const optfleet_runtime_options_t *options = &settings->options;
    optfleet_codegen_t codegen = options->codegen ? options->codegen : OPTFLEET_CODEGEN_O2;
    return (order_t){.codegen_level = codegen - OPTFLEET_CODEGEN_O0,
                     .warmups = options->warmups,
                     .runs = options->runs};
}

status_t run_order_find_sanitizer(const char *name, sanitizer_t *sanitizer, err_t *err) {
    for (size_t i = SANITIZER_ADDRESS; i < COUNT_OF(SANITIZER_NAMES); i++) {
        if (strcmp(name, SANITIZER_NAMES[i]) == 0) {
            *sanitizer = (sanitizer_t)i;
            return OPTFLEET_OK;
        }
    }
    return err_set(err, OPTFLEET_BAD_ARGUMENT,
                   "the sanitizers are address, memory and thread, not '%.60s'", name);
}

static status_t read_parameter(slice_t pair, order_t *order, err_t *err) {
    const struct {
        const char *key;
        uint64_t *value;
        uint64_t least, most;
    } known[] = {{"runs=", &order->runs, 1, WIRE_MAX_RUNS},
                 {"warmups=", &order->warmups, 0, WIRE_MAX_RUNS},
                 {"codegen_level=", &order->codegen_level, 0, CODEGEN_LEVELS - 1}};
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        size_t size = strlen(known[i].key);
        if (slice_starts_with(pair, known[i].key) && pair.size > size &&
            size + strspn(pair.data + size, "0123456789") == pair.size) {
            *known[i].value = strtoull(pair.data + size, NULL, 10);
            if (*known[i].value >= known[i].least && *known[i].value <= known[i].most) {
                return OPTFLEET_OK;
            }
        }
    }
    return err_set(err, OPTFLEET_BAD_ARGUMENT,
                   "a run takes runs=1 to %d, warmups=0 to %d and codegen_level=0 to 3, not '%.*s'",
                   WIRE_MAX_RUNS, WIRE_MAX_RUNS, SLICE_ARGS(slice_head(pair, 60)));
}

status_t run_order_read_name(const char *name, order_t *order, err_t *err) {
    for (const char *at = strchr(name, '?'); at; at = strchr(at + 1, '&')) {
        TRY(read_parameter((slice_t){at + 1, strcspn(at + 1, "&")}, order, err));
    }
    return OPTFLEET_OK;
}

static void raise_mode(order_t *order, run_mode_t mode) {
    order->mode = mode > order->mode ? mode : order->mode;
}

status_t run_order_add_space(order_t *order, space_t space, const char *name, err_t *err) {
    if (!SPACES[space].run) {
        return OPTFLEET_OK;
    }
    if (space == SPACE_BUILDTIME) {
        order->rebuild = true;
        raise_mode(order, MODE_BUILD);
    } else if (space != SPACE_IS_BUILDABLE && space != SPACE_IS_RUNNABLE) {
        raise_mode(order, MODE_RUN);
    }
    return run_order_read_name(name, order, err);
}

status_t run_order_add_measure(order_t *order, const optfleet_measure_t *measure, err_t *err) {
    if (measure->sanitizer) {
        TRY(run_order_find_sanitizer(measure->sanitizer, &order->sanitizer, err));
    }
    raise_mode(order, measure->untimed ? MODE_CHECK : MODE_RUN);
    order->runs = measure->runs ? measure->runs : order->runs;
    if (order->mode == MODE_CHECK) {
        order->runs = 1;
        order->warmups = 0;
    }
    return OPTFLEET_OK;
}

status_t run_order_finish(order_t *order, const optfleet_source_t *source, err_t *err) {
    if (order->mode == MODE_NONE) {
        *order = (order_t){0};
        return OPTFLEET_OK;
    }
    if (!source->manifest && cbench_lacks_data(source->name.data)) {
        return err_set(err, OPTFLEET_BAD_PROGRAM,
                       "%.300s cannot be run without its inputs; run 'optfleet datasets "
                       "install " CBENCH_DATA "'",
                       source->name.data);
    }
    if (!source->manifest) {
        return err_set(err, OPTFLEET_BAD_PROGRAM,
                       "%.300s cannot be run: it has no manifest. Name a .toml file with "
                       "sources = [...] instead",
                       source->name.data);
    }
    if (order->runs > WIRE_MAX_RUNS) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT, "there are at most %d runs", WIRE_MAX_RUNS);
    }
    order->manifest = source->manifest->files[0].id;
    return OPTFLEET_OK;
}
