#include "worker/job/task.h"

#include "common/env/pipeline.h"
#include "common/env/recipe.h"
#include "worker/step/inert.h"
#include "worker/step/load.h"
#include "worker/step/workspace.h"

// Until a file is parsed, its size stands in for its instruction count in the time limit.
enum { BYTES_PER_INSTRUCTION = 8 };

// Bounds the work that goes on after an item was cancelled.
enum { LONGEST_SEQUENCE = 64 };

typedef struct {
    const task_tools_t *tools;
    const item_t *item;
    arena_t *arena;
    result_t *result;
    state_t *state;        // the current one
    size_t sequence_start; // the index of the action that the sequence under way began with
    bool abandoned;
    digest_t lost; // a held state that its own steps no longer lead to
    err_t err;
} task_t;

static void enter(task_t *task, phase_t phase, size_t index, uint64_t instructions) {
    stage_t stage = {phase, index, task->state ? task->state->id : (digest_t){{0}}, instructions};
    task->tools->enter(task->tools->context, &stage);
}

static status_t leave(task_t *task, status_t status) {
    task->abandoned = !task->tools->leave(task->tools->context) || task->abandoned;
    return status;
}

// After a call that may have taken the current state's steps again.
static status_t leave_replay(task_t *task, status_t status) {
    leave(task, status);
    if (status == OPTFLEET_NOT_FOUND) {
        task->lost = task->state->id;
        store_forget(task->tools->store, &task->lost);
    }
    return status;
}

// Makes a held state the current one. Returns false if it is not held.
static bool jump_to(task_t *task, const digest_t *id) {
    if (task->state && digest_equal(&task->state->id, id)) {
        return true;
    }
    state_t *found = store_find(task->tools->store, id);
    if (found) {
        state_release(&task->state);
        task->state = state_retain(found);
    }
    return found != NULL;
}

static uint64_t instructions_of(const task_t *task) {
    return task->state->summary.instructions;
}

// Opening a state is no part of a pass, and so has a time limit of its own.
static status_t open_state(task_t *task) {
    if (workspace_has(task->state)) {
        return OPTFLEET_OK;
    }
    enter(task, PHASE_LOAD, 0, instructions_of(task));
    return leave_replay(task, step_open(task->tools->engine, task->state, &task->err));
}

// Gives the current state its bitcode.
static status_t save(task_t *task) {
    enter(task, PHASE_LOAD, 0, instructions_of(task));
    TRY(leave_replay(task, step_save(task->tools->engine, task->state, &task->err)));
    store_add(task->tools->store, &task->state);
    return OPTFLEET_OK;
}

static status_t apply(task_t *task, slice_t pipeline, phase_t phase, size_t index) {
    TRY(pipeline_check(pipeline, &task->err));
    const char *text = arena_copy(task->arena, pipeline).data;
    if (inert_on(text, task->state->summary.content)) {
        return OPTFLEET_OK;
    }
    TRY(open_state(task));
    enter(task, phase, index, instructions_of(task));
    TRY(leave_replay(task, step_take(task->tools->engine, &task->state, text, &task->err)));
    store_add(task->tools->store, &task->state);
    return OPTFLEET_OK;
}

static status_t load(task_t *task, const char **notice) {
    const item_t *item = task->item;
    size_t bytes = 0;
    for (size_t i = 0; i < item->sources.count; i++) {
        bytes += item->sources.at[i].data.size;
    }
    enter(task, PHASE_LOAD, 0, bytes / BYTES_PER_INSTRUCTION);
    TRY(leave(task, load_program(task->tools->engine, item->sources.at, item->sources.count,
                                 &task->state, notice, &task->err)));
    store_add(task->tools->store, &task->state);
    return OPTFLEET_OK;
}

// Bitcode that is not its state's is dropped, and the state then counts as not held.
static void import(task_t *task, const blob_t *base) {
    const state_t *held = store_find(task->tools->store, &base->id);
    if (held && (held->bitcode || workspace_has(held))) {
        return;
    }
    state_t *state = NULL;
    enter(task, PHASE_LOAD, 0, base->data.size / BYTES_PER_INSTRUCTION);
    if (leave(task, step_import(base->data, &base->id, &state, &task->err)) == OPTFLEET_OK) {
        store_add(task->tools->store, &state);
        state_release(&state);
    }
}

// State 0 of an item's path is its origin, and the last is the item's own state.
static const digest_t *path_state(const item_t *item, size_t position) {
    if (position == item->path.count) {
        return &item->state;
    }
    return position == 0 ? &item->origin : &item->path.at[position - 1].state;
}

// Starts from the latest state of the path that is held, or else from the sources, and replays.
// Returns false after it has said in the result why it could not.
static bool rebuild(task_t *task) {
    const item_t *item = task->item;
    size_t position = item->path.count;
    while (!jump_to(task, path_state(item, position)) && position > 0) {
        position--;
    }
    if (!task->state && (item->sources.count == 0 || !item->sources.at[0].data.data)) {
        task->result->need = NEED_STATE;
        return false;
    }
    const char *notice = NULL;
    status_t status = task->state ? OPTFLEET_OK : load(task, &notice);
    while (status == OPTFLEET_OK && !task->abandoned &&
           (!digest_is_set(path_state(item, position)) ||
            digest_equal(&task->state->id, path_state(item, position)))) {
        if (position == item->path.count) {
            return true;
        }
        status = apply(task, item->path.at[position++].action, PHASE_LOAD, 0);
    }
    const digest_t *missed = path_state(item, position);
    task->result->diverged = digest_is_set(missed) ? *missed : item->state;
    return false;
}

static status_t take_step(task_t *task, size_t index, step_t *step) {
    store_t *store = task->tools->store;
    slice_t pipeline = task->item->actions.at[index];
    digest_t from = task->state->id;
    const step_t *known = task->tools->reuse ? store_recall(store, &from, pipeline) : NULL;
    if (known && jump_to(task, &known->state)) {
        *step = *known;
        task->result->reused++;
        return OPTFLEET_OK;
    }
    TRY(apply(task, pipeline, PHASE_PASS, index));
    if (!task->tools->reuse && !digest_equal(&from, &task->state->id)) {
        free(task->state->features); // of an earlier visit
        task->state->features = NULL;
    }
    *step = (step_t){task->state->id, instructions_of(task)};
    if (task->tools->reuse) {
        store_remember(store, &from, pipeline, *step);
    }
    return OPTFLEET_OK;
}

static void begin_in_sequence(void *opaque, size_t index, uint64_t instructions) {
    task_t *task = opaque;
    leave(task, OPTFLEET_OK);
    stage_t stage = {PHASE_PASS, task->sequence_start + index, .instructions = instructions};
    task->tools->enter(task->tools->context, &stage);
}

// Takes actions from `first` on, and gives only the last of them an id. Returns false if it took
// none. `*end` is then past those that must be taken one by one.
static bool take_sequence(task_t *task, size_t first, size_t *end) {
    const item_t *item = task->item;
    const char *pipelines[LONGEST_SEQUENCE];
    sequence_t sequence = {pipelines, 0, begin_in_sequence, task};
    for (size_t i = first; i < item->actions.count && sequence.count < LONGEST_SEQUENCE &&
                           pipeline_check(item->actions.at[i], NULL) == OPTFLEET_OK;
         i++) {
        pipelines[sequence.count++] = arena_copy(task->arena, item->actions.at[i]).data;
    }
    bool taken = sequence.count > 1 && open_state(task) == OPTFLEET_OK;
    if (taken) {
        task->sequence_start = first;
        enter(task, PHASE_LOAD, 0, instructions_of(task));
        taken = step_sequence(task->tools->engine, &task->state, &sequence);
        leave(task, OPTFLEET_OK);
    }
    *end = first + sequence.taken + !taken;
    if (taken) {
        store_add(task->tools->store, &task->state);
        task->result->steps.at[*end - 1] = (step_t){task->state->id, instructions_of(task)};
    }
    return taken;
}

// Returns an error only for misuse. A failure ends the sequence, and is part of the result.
static status_t take_steps(task_t *task) {
    result_t *result = task->result;
    result->steps.at = arena_new(task->arena, task->item->actions.count, sizeof(step_t));
    size_t count = task->item->actions.count;
    size_t singly_until = count - (task->item->unseen < count ? task->item->unseen : count);
    while (result->steps.count < count && !task->abandoned) {
        size_t i = result->steps.count;
        if (i >= singly_until && take_sequence(task, i, &singly_until)) {
            result->steps.count = singly_until;
            continue;
        }
        status_t status = digest_is_set(&task->lost) ? OPTFLEET_NOT_FOUND
                                                     : take_step(task, i, &result->steps.at[i]);
        if (status == OPTFLEET_BAD_ACTION || digest_is_set(&task->lost)) {
            return status;
        }
        if (status != OPTFLEET_OK) {
            result->outcome = OPTFLEET_OPT_FAILED;
            result->message = arena_copy(task->arena, slice_of(task->err.message));
            break;
        }
        result->steps.count++;
    }
    return OPTFLEET_OK;
}

// A state of the item's order, or null if the client must send more. The caller releases it.
static state_t *find_other(task_t *task, const digest_t *state) {
    const order_t *order = &task->item->run;
    item_t way = {.state = *state, .origin = order->origin};
    way.sources.at = order->sources.count ? order->sources.at : task->item->sources.at;
    way.sources.count = order->sources.count ? order->sources.count : task->item->sources.count;
    if (!digest_equal(state, &order->origin)) {
        way.path.at = order->path.at;
        way.path.count = order->path.count;
        way.sources.count = way.path.count ? way.sources.count : 0;
    }
    task_t aside = {task->tools, &way, task->arena, &(result_t){0}};
    if (digest_equal(state, &task->state->id)) {
        return save(task) == OPTFLEET_OK ? state_retain(task->state) : NULL;
    }
    if (!rebuild(&aside) || save(&aside) != OPTFLEET_OK) {
        state_release(&aside.state);
    }
    task->abandoned = task->abandoned || aside.abandoned;
    return aside.state;
}

// Sets the result's `need` if a state is lacking.
static status_t try_run_plan(task_t *task, run_plan_t *plan, trial_t *trial) {
    state_t *held[SIDE_COUNT] = {0};
    size_t most_bytes = 0;
    for (size_t i = 0; i < SIDE_COUNT && !task->result->need; i++) {
        side_t *side = &plan->sides[i];
        if (side_needs_bitcode(side)) {
            held[i] = find_other(task, &side->build_key.state);
            side->bitcode = held[i] ? state_bitcode(held[i]) : (slice_t){0};
            most_bytes = side->bitcode.size > most_bytes ? side->bitcode.size : most_bytes;
            task->result->need = held[i] ? NEED_NOTHING : NEED_SOURCES;
        }
    }
    status_t status = OPTFLEET_OK;
    if (!task->result->need && !task->abandoned) {
        plan->memory_mb = task->item->memory_mb ? task->item->memory_mb : task->tools->memory_mb;
        plan->interrupt = (interrupt_t){task->tools->pulse, task->tools->context};
        enter(task, PHASE_OBSERVE, 0, most_bytes / BYTES_PER_INSTRUCTION);
        status = leave(task,
                       runner_carry_out(task->tools->runner, plan, task->arena, trial, &task->err));
    }
    for (size_t i = 0; i < SIDE_COUNT; i++) {
        state_release(&held[i]);
    }
    return status;
}

// `sections` get those of the executable, if there is one.
static status_t try_order(task_t *task, const order_t *order, uint32_t minsize, trial_t *trial,
                          sections_t *sections) {
    build_key_t own = {task->state->id, .codegen_level = (uint32_t)order->codegen_level,
                       .minsize = minsize, .sanitizer = order->sanitizer};
    run_plan_t plan;
    TRY(runner_plan(task->tools->runner, order, own, &plan, &task->err));
    status_t status = try_run_plan(task, &plan, trial);
    if (plan.sides[SIDE_OWN].executable) {
        *sections = plan.sides[SIDE_OWN].executable->sections;
    }
    runner_finish(&plan);
    return status;
}

static status_t observe_linked_size(task_t *task, query_t query, value_t *value) {
    order_t order = {task->item->run.manifest, MODE_BUILD, .codegen_level = query.codegen_level};
    trial_t trial = {0};
    sections_t sections = {0};
    TRY(try_order(task, &order, query.minsize, &trial, &sections));
    *value = (value_t){VALUE_INTEGER, (int64_t)sections_size(&sections, query.space)};
    return trial.outcome == OPTFLEET_PASS
               ? OPTFLEET_OK
               : err_set(&task->err, OPTFLEET_FAILED, "%.*s", SLICE_ARGS(trial.message));
}

static status_t observe_one(task_t *task, slice_t name, value_t *value) {
    query_t query;
    TRY(query_parse_wire(name, &query, &task->err));
    if (query.space == SPACE_TEXT && digest_is_set(&task->item->run.manifest)) {
        return observe_linked_size(task, query, value);
    }
    enter(task, PHASE_OBSERVE, 0, instructions_of(task));
    return leave_replay(task, observe(task->tools->observer, task->state, query, task->tools->reuse,
                                      task->arena, value, &task->err));
}

static status_t observe_all(task_t *task) {
    const item_t *item = task->item;
    value_t *values = arena_new(task->arena, item->observe.count, sizeof *values);
    size_t bytes = 0;
    for (size_t i = 0; i < item->observe.count && !task->abandoned; i++) {
        TRY(observe_one(task, item->observe.at[i], &values[i]));
        bytes += values[i].data.size;
        if (bytes > WIRE_MAX_PAYLOAD_BYTES) {
            return err_set(&task->err, OPTFLEET_OVERLOADED,
                           "one request's observations are limited to %zu MiB",
                           WIRE_MAX_PAYLOAD_BYTES / MIB);
        }
    }
    task->result->values.at = values;
    task->result->values.count = item->observe.count;
    return OPTFLEET_OK;
}

static status_t admit_order(task_t *task) {
    const order_t *order = &task->item->run;
    bool held = true;
    TRY(order_check(order, &task->err));
    if (digest_is_set(&order->manifest)) {
        TRY(runner_admit(task->tools->runner, order, &held, &task->err));
    }
    task->result->need = held ? NEED_NOTHING : NEED_FILES;
    return OPTFLEET_OK;
}

static status_t run_order(task_t *task) {
    const order_t *order = &task->item->run;
    result_t *result = task->result;
    if (order->mode == MODE_NONE || result->outcome != OPTFLEET_PASS || task->abandoned) {
        return OPTFLEET_OK;
    }
    result->run.same_binary = digest_equal(&order->rival, &task->state->id);
    return result->run.same_binary ? OPTFLEET_OK
                                   : try_order(task, order, 0, &result->run, &(sections_t){0});
}

static status_t carry_out(task_t *task) {
    const item_t *item = task->item;
    if (item->empty) {
        store_clear(task->tools->store);
    }
    if (item->op == OP_LOAD) {
        const char *notice = NULL;
        TRY(load(task, &notice));
        task->result->state = task->state->id;
        task->result->instructions = instructions_of(task);
        task->result->message = slice_of(notice);
        return OPTFLEET_OK;
    }
    if (item->op != OP_STEP) {
        return err_set(&task->err, OPTFLEET_BAD_ARGUMENT, "this worker does not know that 'op'");
    }
    if (item->base.data.size > 0) {
        import(task, &item->base);
    }
    TRY(admit_order(task));
    if (task->result->need || !rebuild(task)) {
        return OPTFLEET_OK;
    }
    task->state->shared |= task->tools->shared_start;
    TRY(take_steps(task));
    TRY(observe_all(task));
    return run_order(task);
}

bool task_run(const task_tools_t *tools, const item_t *item, arena_t *arena, result_t *result) {
    *result = (result_t){.id = item->id};
    task_t task = {.tools = tools, .item = item, .arena = arena, .result = result};
    status_t status = carry_out(&task);
    if (digest_is_set(&task.lost)) {
        *result = (result_t){.id = item->id, .diverged = task.lost};
    } else if (status != OPTFLEET_OK) {
        *result = (result_t){.id = item->id,
                             .error = status,
                             .message = arena_copy(arena, slice_of(task.err.message))};
    }
    state_release(&task.state);
    return !task.abandoned;
}
