// From an environment's options and a request to the item's order.
#include "client/dataset/cbench.h"
#include "client/env/env.h"
#include "client/util/sized.h"
#include "common/env/recipe.h"
#include "common/os/clock.h"

static const char *const SANITIZER_NAMES[] = {
    [SANITIZER_ADDRESS] = "address", [SANITIZER_MEMORY] = "memory", [SANITIZER_THREAD] = "thread"};

status_t optfleet_env_set_runtime(optfleet_env_t *env, const optfleet_runtime_options_t *options,
                                  err_t *error) {
    optfleet_runtime_options_t own;
    TRY(sized_copy(&own, sizeof own, options, error));
    const env_config_t *config = env->config;
    const char *fault = NULL;
    if (env->exchange.busy) {
        fault = "receive or cancel before changing how programs are run";
    } else if (own.schedule > OPTFLEET_RUN_AT_END || own.codegen > OPTFLEET_CODEGEN_O3 ||
               own.estimator > OPTFLEET_MINIMUM) {
        fault = "this liboptfleet does not know that schedule, codegen level or estimator";
    } else if (own.runs > WIRE_MAX_RUNS || own.warmups > WIRE_MAX_RUNS) {
        fault = "an observation has at most 10000 runs, and as many warm-ups";
    } else if (own.schedule && config->rewards) {
        fault = "an environment that rewards run time takes no reward space";
    } else if (own.schedule == OPTFLEET_RUN_AT_END &&
               config->actions[config->action_count - 1]->pipeline.size > 0) {
        fault = "an environment that runs the program at the end needs terminal_action";
    }
    if (fault) {
        return err_set(error, OPTFLEET_BAD_ARGUMENT, "%s", fault);
    }
    stopwatch_t *stopwatch = &env->stopwatch;
    stopwatch->has_penalties = own.penalties != NULL;
    if (own.penalties) {
        memcpy(stopwatch->penalties, own.penalties, sizeof stopwatch->penalties);
    }
    stopwatch->options = own;
    stopwatch->options.penalties = NULL;
    return OPTFLEET_OK;
}

status_t timing_find_sanitizer(const char *name, sanitizer_t *sanitizer, err_t *err) {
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

status_t timing_read_name(const char *name, order_t *order, err_t *err) {
    for (const char *at = strchr(name, '?'); at; at = strchr(at + 1, '&')) {
        TRY(read_parameter((slice_t){at + 1, strcspn(at + 1, "&")}, order, err));
    }
    return OPTFLEET_OK;
}

static void raise_mode(order_t *order, run_mode_t mode) {
    order->mode = mode > order->mode ? mode : order->mode;
}

// All the spaces of one request share one run.
static status_t add_space(order_t *order, space_t space, const char *name, err_t *err) {
    if (!SPACES[space].run) {
        return OPTFLEET_OK;
    }
    if (space == SPACE_BUILDTIME) {
        order->rebuild = true;
        raise_mode(order, MODE_BUILD);
    } else if (space != SPACE_IS_BUILDABLE && space != SPACE_IS_RUNNABLE) {
        raise_mode(order, MODE_RUN);
    }
    return timing_read_name(name, order, err);
}

static order_t usual_order(const optfleet_env_t *env) {
    const optfleet_runtime_options_t *options = &env->stopwatch.options;
    optfleet_codegen_t codegen = options->codegen ? options->codegen : OPTFLEET_CODEGEN_O2;
    return (order_t){.codegen_level = codegen - OPTFLEET_CODEGEN_O0,
                     .warmups = options->warmups,
                     .runs = options->runs};
}

static status_t add_measure(optfleet_env_t *env, const optfleet_measure_t *given, order_t *order,
                            err_t *err) {
    optfleet_measure_t measure;
    TRY(sized_copy(&measure, sizeof measure, given, err));
    if (measure.rival && measure.rival->program != env->program) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT, "a rival must be in an episode of this program");
    }
    if (measure.sanitizer) {
        TRY(timing_find_sanitizer(measure.sanitizer, &order->sanitizer, err));
    }
    raise_mode(order, measure.untimed ? MODE_CHECK : MODE_RUN);
    order->runs = measure.runs ? measure.runs : order->runs;
    if (order->mode == MODE_CHECK) {
        order->runs = 1;
        order->warmups = 0;
    }
    timing_t *timing = &env->exchange.timing;
    timing->measured = timing->keeps_steps = true;
    if (measure.rival) {
        order->rival = env_current(measure.rival).state;
        timing->rival = history_retain(measure.rival->history);
    }
    return OPTFLEET_OK;
}

static void add_schedule(optfleet_env_t *env, order_t *order) {
    exchange_t *exchange = &env->exchange;
    size_t passes = exchange->call.item.actions.count;
    exchange->timing.judged = true;
    if (env->stopwatch.options.schedule == OPTFLEET_RUN_EACH_STEP && passes > 0) {
        raise_mode(order, MODE_RUN);
        order->rival = env_current(env).state;
        exchange->timing.rival = history_retain(env->history);
    } else if (env->stopwatch.options.schedule == OPTFLEET_RUN_AT_END &&
               exchange->actions.count > passes) {
        raise_mode(order, MODE_RUN);
        exchange->timing.keeps_steps = true;
    }
}

static status_t place_order(optfleet_env_t *env, const optfleet_program_t *program, order_t order,
                            err_t *err) {
    timing_t *timing = &env->exchange.timing;
    if (order.mode != MODE_NONE || timing->judged) {
        timing->sent_ns = clock_read_ns(CLOCK_MONOTONIC);
        timing->sent_at = (double)clock_read_ns(CLOCK_REALTIME) / 1e9;
    }
    if (order.mode == MODE_NONE) {
        return OPTFLEET_OK;
    }
    if (!program->source->manifest && cbench_lacks_data(program->source->name.data)) {
        return err_set(err, OPTFLEET_BAD_PROGRAM,
                       "%.300s cannot be run without its inputs; run 'optfleet datasets "
                       "install " CBENCH_DATA "'",
                       program->source->name.data);
    }
    if (!program->source->manifest) {
        return err_set(err, OPTFLEET_BAD_PROGRAM,
                       "%.300s cannot be run: it has no manifest. Name a .toml file with "
                       "sources = [...] instead",
                       program->source->name.data);
    }
    if (order.runs > WIRE_MAX_RUNS) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT, "there are at most %d runs", WIRE_MAX_RUNS);
    }
    order.manifest = program->source->manifest->files[0].id;
    order.origin = program->start;
    env->exchange.call.item.run = order;
    timing->asked = true;
    return OPTFLEET_OK;
}

status_t timing_ask(optfleet_env_t *env, const optfleet_request_t *request, err_t *err) {
    const exchange_t *exchange = &env->exchange;
    order_t order = usual_order(env);
    for (size_t i = 0; i < exchange->spaces.count; i++) {
        const char *name = i < exchange->observes ? env->config->observation_name
                                                  : request->observe[i - exchange->observes];
        TRY(add_space(&order, exchange->spaces.at[i].space, name, err));
    }
    if (request->measure) {
        TRY(add_measure(env, request->measure, &order, err));
    } else if (env->stopwatch.options.schedule && request->action_count && !request->unlogged) {
        add_schedule(env, &order);
    }
    return place_order(env, env->program, order, err);
}

status_t timing_ask_reset(optfleet_env_t *env, err_t *err) {
    const env_config_t *config = env->config;
    order_t order = usual_order(env);
    if (config->observes) {
        TRY(add_space(&order, config->observation.space, config->observation_name, err));
    }
    raise_mode(&order, env->stopwatch.options.schedule ? MODE_RUN : MODE_NONE);
    return place_order(env, env->exchange.reset_to, order, err);
}

const char *timing_reward_name(const optfleet_env_t *env) {
    return env->stopwatch.options.schedule ? "Runtime" : NULL;
}

const char *timing_own_reward(const optfleet_env_t *env) {
    return env->stopwatch.options.own_reward ? timing_reward_name(env) : NULL;
}

status_t timing_extend(const optfleet_env_t *env, item_t *item, arena_t *arena, err_t *err) {
    item_t way = {0};
    TRY(history_write_path(env->exchange.timing.rival, &way, arena, err));
    item->run.path.at = way.path.at;
    item->run.path.count = way.path.count;
    return OPTFLEET_OK;
}
