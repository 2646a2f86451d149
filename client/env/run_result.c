#include "client/env/run_result.h"

#include "client/util/statistics.h"

#include <math.h>

enum { LONGEST_MESSAGE = 255 };

static const char *keep_text(run_result_t *record, slice_t text) {
    char *kept = (char *)arena_copy(&record->arena, slice_head(text, LONGEST_MESSAGE)).data;
    text_make_line(kept);
    return kept;
}

static const void *keep_array(run_result_t *record, const void *array, size_t count) {
    return array ? arena_copy(&record->arena, (slice_t){array, count * sizeof(double)}).data : NULL;
}

static void repeat_samples(run_result_t *record, const optfleet_run_t *earlier) {
    optfleet_run_t *run = &record->run;
    run->count = earlier->count;
    run->runtimes = keep_array(record, earlier->runtimes, run->count);
    run->cpu_times = keep_array(record, earlier->cpu_times, run->count);
    run->started = keep_array(record, earlier->started, run->count);
    run->instructions = keep_array(record, earlier->instructions, run->count);
    run->host = keep_text(record, slice_of(earlier->host));
    run->own_core = earlier->own_core;
    run->offline = earlier->offline;
}

static void read_samples(run_result_t *record, const trial_t *trial) {
    optfleet_run_t *run = &record->run;
    size_t count = run->count = trial->samples.count;
    double *seconds = arena_new(&record->arena, 4 * count + 1, sizeof *seconds);
    int64_t *instructions = arena_new(&record->arena, count + 1, sizeof *instructions);
    bool counted = count > 0;
    bool paired = count > 0 && trial->rival_samples.count == count;
    for (size_t i = 0; i < count; i++) {
        const sample_t *sample = &trial->samples.at[i];
        seconds[i] = (double)sample->wall_ns / 1e9;
        seconds[count + i] = (double)sample->cpu_ns / 1e9;
        seconds[2 * count + i] = (double)sample->started_us / 1e6;
        seconds[3 * count + i] = paired ? (double)trial->rival_samples.at[i].wall_ns / 1e9 : 0;
        instructions[i] = (int64_t)sample->instructions;
        counted = counted && instructions[i] > 0;
    }
    run->runtimes = seconds;
    run->cpu_times = seconds + count;
    run->started = seconds + 2 * count;
    run->rival_runtimes = paired ? seconds + 3 * count : NULL;
    run->instructions = counted ? instructions : NULL;
}

static void summarise(optfleet_run_t *run, bool same_binary, optfleet_estimator_t estimator) {
    run->estimate = statistics_estimate(estimator, run->runtimes, run->count);
    run->deviation = statistics_deviation(run->runtimes, run->count);
    run->speedup = same_binary ? 1 : NAN;
    interval_t paired = {run->speedup, run->speedup, run->speedup};
    if (run->rival_runtimes) {
        run->speedup =
            statistics_estimate(estimator, run->rival_runtimes, run->count) / run->estimate;
        paired = statistics_speedup(run->rival_runtimes, run->runtimes, run->count);
    }
    run->paired_speedup = paired.middle;
    run->paired_low = paired.low;
    run->paired_high = paired.high;
}

run_result_t *run_result_new(const trial_t *trial, const run_result_t *earlier,
                             optfleet_estimator_t estimator) {
    run_result_t *record = memory_new(1, sizeof *record);
    record->references = 1;
    record->run = (optfleet_run_t){
        .outcome = trial->outcome <= OPTFLEET_EVAL_FAILED ? trial->outcome : OPTFLEET_EXEC_FAILED,
        .message = keep_text(record, trial->message),
        .ran = trial->samples.count > 0,
        .binary_changed = digest_is_set(&trial->binary) && !trial->same_binary,
        .own_core = trial->own_core,
        .offline = trial->offline,
        .host = keep_text(record, trial->host),
        .build_seconds = trial->build_ns ? (double)trial->build_ns / 1e9 : NAN,
    };
    if (trial->same_binary && earlier) {
        repeat_samples(record, &earlier->run);
    } else {
        read_samples(record, trial);
    }
    summarise(&record->run, trial->same_binary, estimator);
    return record;
}

run_result_t *run_result_retain(run_result_t *record) {
    if (record) {
        record->references++;
    }
    return record;
}

void run_result_release(run_result_t **record) {
    if (*record && --(*record)->references == 0) {
        arena_release(&(*record)->arena);
        free(*record);
    }
    *record = NULL;
}

optfleet_value_t run_result_value(const run_result_t *record, space_t space) {
    static const int64_t NONE = 0;
    const optfleet_run_t *run = &record->run;
    if (space == SPACE_BUILDTIME) {
        return (optfleet_value_t){OPTFLEET_REALS, 0, &run->build_seconds,
                                  isnan(run->build_seconds) ? 0 : sizeof(double)};
    }
    if (space == SPACE_RETIRED) {
        return (optfleet_value_t){OPTFLEET_VECTOR, 0, run->instructions ? run->instructions : &NONE,
                                  run->instructions ? run->count * sizeof(int64_t) : 0};
    }
    return (optfleet_value_t){OPTFLEET_REALS, 0,
                              space == SPACE_RUNTIME ? run->runtimes : run->cpu_times,
                              run->count * sizeof(double)};
}

size_t run_result_notes(const run_result_t *record, note_t notes[RUN_RESULT_NOTES]) {
    static const char *const NAMES[] = {"runtimes", "cpu_times", "run_start_times",
                                        "previous_runtimes"};
    const optfleet_run_t *run = &record->run;
    const double *arrays[] = {run->runtimes, run->cpu_times, run->started, run->rival_runtimes};
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(arrays) && run->ran; i++) {
        slice_t data = {(const char *)arrays[i], run->count * sizeof(double)};
        notes[count] = (note_t){.name = slice_of(NAMES[i]), {VALUE_BYTES, .data = data}, NAN};
        count += arrays[i] != NULL;
    }
    if (run->ran || run->outcome != OPTFLEET_PASS) {
        notes[count++] =
            (note_t){.name = slice_of("host"), {VALUE_TEXT, .data = slice_of(run->host)}, NAN};
    }
    return count;
}
