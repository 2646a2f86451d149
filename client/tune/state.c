#include "client/tune/state.h"

unit_function_t *tuner_function(tuner_t *tuner, slice_t name) {
    unit_function_t *function = table_get(tuner->by_name, name);
    if (!function) {
        const size_t *copies =
            tuner->options.copies ? table_get(tuner->options.copies, name) : NULL;
        function = arena_new(&tuner->arena, 1, sizeof *function);
        function->name = arena_copy(&tuner->arena, name);
        function->weight = copies ? 1 / (double)*copies : 1;
        table_put(tuner->by_name, name, function, 0);
        tuner->functions = memory_grow((void *)tuner->functions, &tuner->function_capacity,
                                       tuner->function_count + 1, sizeof(void *));
        tuner->functions[tuner->function_count++] = function;
    }
    return function;
}

candidate_t *tuner_add_candidate(tuner_t *tuner, measure_kind_t kind) {
    for (size_t i = 0; i < tuner->function_count; i++) {
        tuner->functions[i]->sizes[tuner->count] = 0;
    }
    candidate_t *candidate = &tuner->candidates[tuner->count++];
    *candidate = (candidate_t){kind, .codegen = tuner->tuning.codegen};
    for (size_t i = 0; i < CODEGEN_CHOICE_COUNT && kind != MEASURE_WHOLE; i++) {
        candidate->codegen &= ~((uint32_t)CODEGEN_CHOICES[i].joint << i);
    }
    if (kind == MEASURE_ADVICE) {
        argv_add(&candidate->actions, "%s", CHOICE_PROLOGUE);
        candidate->shared = 1;
        return candidate;
    }
    if (!tuner->options.steps_only) {
        tuning_add_base(&tuner->tuning, &candidate->actions);
    }
    tuning_add_steps(&tuner->tuning, &candidate->actions);
    candidate->shared = tuner->stage == STAGE_INLINING ? 1 : candidate->actions.count;
    return candidate;
}
