// From a run's answer to observations, rewards and the log. order.c has the way there.
#include "client/env/env.h"
#include "common/os/clock.h"

#include <math.h>

void stopwatch_inherit(stopwatch_t *twin, const stopwatch_t *parent) {
    *twin = *parent;
    run_result_retain(twin->present);
}

void timing_release(timing_t *timing) {
    history_release(&timing->rival);
    run_result_release(&timing->record);
}

const optfleet_run_t *optfleet_env_last_run(const optfleet_env_t *env) {
    const run_result_t *record = env->exchange.timing.record;
    return record && !env->exchange.busy ? &record->run : NULL;
}

static void keep_record(optfleet_env_t *env, const trial_t *trial) {
    timing_t *timing = &env->exchange.timing;
    timing->record = run_result_new(trial, timing->measured ? NULL : env->stopwatch.present,
                                    env->stopwatch.options.estimator);
    timing->record->run.request_seconds =
        (double)(clock_read_ns(CLOCK_MONOTONIC) - timing->sent_ns) / 1e9;
}

// Whether a failed run is a result, and not an error.
static bool has_scapegoat(const exchange_t *exchange) {
    return exchange->timing.keeps_steps || exchange->actions.count > 0;
}

bool timing_falls_back(optfleet_env_t *env, const result_t *result) {
    exchange_t *exchange = &env->exchange;
    call_t *call = &exchange->call;
    if (call->item.run.mode == MODE_NONE) {
        return false;
    }
    // LLVM may end its process on a module that it cannot lower, which comes back as an error.
    bool crashed = result->error == OPTFLEET_FAILED;
    keep_record(env, crashed ? &(trial_t){OPTFLEET_COMPILE_FAILED, .message = result->message}
                             : &result->run);
    bool again = crashed || (result->run.outcome != OPTFLEET_PASS && !exchange->timing.keeps_steps);
    if (!again || !has_scapegoat(exchange)) {
        return false;
    }
    *call = (call_t){.item = call->item, .extend = call->extend, .finish = call->finish};
    call->item.run = (order_t){.manifest = call->item.run.manifest};
    call->item.actions.count = exchange->timing.keeps_steps ? call->item.actions.count : 0;
    calls_add(&env->program->shard->calls, call);
    return true;
}

status_t timing_check(const optfleet_env_t *env, err_t *err) {
    const exchange_t *exchange = &env->exchange;
    const run_result_t *record = exchange->timing.record;
    if (!record || record->run.outcome == OPTFLEET_PASS || has_scapegoat(exchange)) {
        return OPTFLEET_OK;
    }
    const char *outcome = OUTCOME_NAMES[record->run.outcome];
    if (exchange->reset_to) {
        return err_set(err, OPTFLEET_BAD_PROGRAM, "%.300s fails before any pass, with %s: %s",
                       exchange->reset_to->source->name.data, outcome, record->run.message);
    }
    return err_set(err, OPTFLEET_FAILED, "%s: %s", outcome, record->run.message);
}

void timing_settle(optfleet_env_t *env) {
    exchange_t *exchange = &env->exchange;
    timing_t *timing = &exchange->timing;
    const result_t *answer = exchange->answer;
    if (answer->outcome != OPTFLEET_PASS && (timing->asked || timing->judged)) {
        run_result_release(&timing->record);
        keep_record(env, &(trial_t){answer->outcome, .message = answer->message});
    } else if (timing->judged && !timing->record) {
        keep_record(env, &(trial_t){0});
    } else if (timing->record && timing->record->run.outcome && !timing->measured) {
        result_t *failed = arena_new(&exchange->texts, 1, sizeof *failed);
        *failed = *answer;
        failed->outcome = timing->record->run.outcome;
        failed->message = slice_of(timing->record->run.message);
        exchange->answer = failed;
    }
}

optfleet_value_t timing_value(const optfleet_env_t *env, space_t space) {
    if (space == SPACE_IS_BUILDABLE || space == SPACE_IS_RUNNABLE) {
        return (optfleet_value_t){OPTFLEET_INTEGER, env->program->source->manifest != NULL};
    }
    const optfleet_run_t *run = &env->exchange.timing.record->run;
    if (space == SPACE_BUILDTIME) {
        return (optfleet_value_t){OPTFLEET_REALS, 0, &run->build_seconds,
                                  isnan(run->build_seconds) ? 0 : sizeof(double)};
    }
    if (space == SPACE_RETIRED) {
        static const int64_t NONE = 0;
        return (optfleet_value_t){OPTFLEET_VECTOR, 0, run->instructions ? run->instructions : &NONE,
                                  run->instructions ? run->count * sizeof(int64_t) : 0};
    }
    return (optfleet_value_t){OPTFLEET_REALS, 0,
                              space == SPACE_RUNTIME ? run->runtimes : run->cpu_times,
                              run->count * sizeof(double)};
}

static double judge(const optfleet_env_t *env, const row_t *row, bool last) {
    const stopwatch_t *stopwatch = &env->stopwatch;
    const optfleet_run_t *run = &env->exchange.timing.record->run;
    if (row->outcome != OPTFLEET_PASS) {
        return stopwatch->has_penalties ? stopwatch->penalties[run->outcome]
                                        : env->config->failure_reward;
    }
    if (stopwatch->options.schedule == OPTFLEET_RUN_EACH_STEP) {
        return !last ? NAN : isnan(run->speedup) ? 0 : run->speedup - 1;
    }
    if (row->terminated) {
        return -1000 * run->estimate;
    }
    return digest_equal(&row->state, &row->next_state) ? -1 : 0;
}

double timing_reward(optfleet_env_t *env, const row_t *row, bool last) {
    double reward = judge(env, row, last);
    env->exchange.timing.reward += isnan(reward) ? 0 : reward;
    return reward;
}

void timing_conclude(optfleet_env_t *env) {
    exchange_t *exchange = &env->exchange;
    timing_t *timing = &exchange->timing;
    run_result_t *record = timing->record;
    bool sampled = record && record->run.count > 0 && !timing->measured;
    if (sampled || (env->stopwatch.present && !exchange->result.had_no_effect)) {
        run_result_release(&env->stopwatch.present);
        env->stopwatch.present = sampled ? run_result_retain(record) : NULL;
    }
    if (timing->judged && record) {
        exchange->result.reward = timing->reward;
        exchange->result.message = record->run.message;
    }
    bool stepped = exchange->actions.count > 0 && !exchange->unlogged;
    if (record && env->program->shard->logging && (stepped || exchange->reset_to)) {
        optfleet_scope_t scope = stepped ? OPTFLEET_LAST_STEP : OPTFLEET_EPISODE;
        optfleet_env_attach(env, scope, "start_time",
                            (optfleet_datum_t){OPTFLEET_DATUM_REAL, .real = timing->sent_at}, NULL);
        run_result_log(record, env, scope);
    }
}
