#include "worker/job/task.h"

#include "common/env/pipeline.h"
#include "common/env/recipe.h"
#include "worker/llvm/load.h"

// Until a file is parsed, its size stands in for its instruction count in the time limit.
enum { BYTES_PER_INSTRUCTION = 8 };

typedef struct {
    const task_tools_t *tools;
    const item_t *item;
    arena_t *arena;
    result_t *result;
    snapshot_t *snapshot; // the current state
    live_t *live;         // null, or the same state parsed
    bool abandoned;
    digest_t lost; // a held state that its own steps no longer lead to
    err_t err;
} task_t;

static void enter(task_t *task, phase_t phase, size_t index, uint64_t instructions) {
    stage_t stage = {phase, index, task->snapshot ? task->snapshot->id : (digest_t){{0}},
                     instructions};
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
        task->lost = task->snapshot->id;
        store_forget(task->tools->store, &task->lost);
    }
    return status;
}

static void set_snapshot(task_t *task, snapshot_t *snapshot) {
    snapshot_retain(snapshot);
    snapshot_release(&task->snapshot);
    task->snapshot = snapshot;
    store_add(task->tools->store, snapshot);
}

// Makes a held state the current one. Returns false if it is not held.
static bool jump_to(task_t *task, const digest_t *state) {
    if (task->snapshot && digest_equal(&task->snapshot->id, state)) {
        return true;
    }
    snapshot_t *found = store_find(task->tools->store, state);
    if (found) {
        set_snapshot(task, found);
        store_put_live(task->tools->store, &task->live);
    }
    return found != NULL;
}

static status_t make_live(task_t *task) {
    if (!task->live) {
        task->live = store_take_live(task->tools->store, &task->snapshot->id);
    }
    if (task->live) {
        return OPTFLEET_OK;
    }
    enter(task, PHASE_LOAD, 0, task->snapshot->size / BYTES_PER_INSTRUCTION);
    return leave_replay(task,
                        live_open(task->tools->engine, task->snapshot, &task->live, &task->err));
}

// Gives the current snapshot its bitcode.
static status_t save(task_t *task) {
    if (snapshot_is_saved(task->snapshot)) {
        return OPTFLEET_OK;
    }
    TRY(make_live(task));
    enter(task, PHASE_LOAD, 0, live_instructions(task->live));
    status_t status = leave(task, live_save(task->live, task->tools->engine, &task->err));
    if (status == OPTFLEET_OK) {
        set_snapshot(task, live_snapshot(task->live));
    } else {
        live_destroy(&task->live);
    }
    return status;
}

static status_t apply(task_t *task, slice_t pipeline, phase_t phase, size_t index) {
    TRY(pipeline_check(pipeline, &task->err));
    TRY(make_live(task));
    const char *text = arena_copy(task->arena, pipeline).data;
    enter(task, phase, index, live_instructions(task->live));
    status_t status =
        leave_replay(task, live_step(task->live, task->tools->engine, text, &task->err));
    if (status == OPTFLEET_OK) {
        set_snapshot(task, live_snapshot(task->live));
    } else if (status != OPTFLEET_BAD_ACTION) {
        live_destroy(&task->live);
    }
    return status;
}

static status_t load(task_t *task, const char **notice) {
    const item_t *item = task->item;
    size_t bytes = 0;
    for (size_t i = 0; i < item->sources.count; i++) {
        bytes += item->sources.at[i].data.size;
    }
    enter(task, PHASE_LOAD, 0, bytes / BYTES_PER_INSTRUCTION);
    TRY(leave(task, load_program(task->tools->engine, item->sources.at, item->sources.count,
                                 &task->live, notice, &task->err)));
    set_snapshot(task, live_snapshot(task->live));
    return OPTFLEET_OK;
}

// Bitcode that is not its state's is dropped, and the state then counts as not held.
static void import(task_t *task, const blob_t *base) {
    const snapshot_t *held = store_find(task->tools->store, &base->id);
    if (held && snapshot_is_saved(held)) {
        return;
    }
    live_t *live = NULL;
    enter(task, PHASE_LOAD, 0, base->data.size / BYTES_PER_INSTRUCTION);
    if (leave(task, live_import(base->data, &base->id, &live, &task->err)) == OPTFLEET_OK) {
        store_add(task->tools->store, live_snapshot(live));
        store_put_live(task->tools->store, &live);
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
    if (!task->snapshot && (item->sources.count == 0 || !item->sources.at[0].data.data)) {
        task->result->need = NEED_STATE;
        return false;
    }
    const char *notice = NULL;
    status_t status = task->snapshot ? OPTFLEET_OK : load(task, &notice);
    while (status == OPTFLEET_OK && !task->abandoned &&
           digest_equal(&task->snapshot->id, path_state(item, position))) {
        if (position == item->path.count) {
            return true;
        }
        status = apply(task, item->path.at[position++].action, PHASE_LOAD, 0);
    }
    task->result->diverged = *path_state(item, position);
    return false;
}

static status_t take_step(task_t *task, size_t index, step_t *step) {
    store_t *store = task->tools->store;
    slice_t pipeline = task->item->actions.at[index];
    digest_t from = task->snapshot->id;
    const step_t *known = task->tools->reuse ? store_recall(store, &from, pipeline) : NULL;
    if (known && jump_to(task, &known->state)) {
        *step = *known;
        task->result->reused++;
        return OPTFLEET_OK;
    }
    TRY(apply(task, pipeline, PHASE_PASS, index));
    *step = (step_t){task->snapshot->id, live_instructions(task->live)};
    if (task->tools->reuse) {
        store_remember(store, &from, pipeline, *step);
    }
    return OPTFLEET_OK;
}

// Returns an error only for misuse. A failure ends the sequence, and is part of the result.
static status_t take_steps(task_t *task) {
    result_t *result = task->result;
    result->steps.at = arena_new(task->arena, task->item->actions.count, sizeof(step_t));
    for (size_t i = 0; i < task->item->actions.count && !task->abandoned; i++) {
        status_t status = take_step(task, i, &result->steps.at[i]);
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
static snapshot_t *find_other(task_t *task, const digest_t *state) {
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
    if (digest_equal(state, &task->snapshot->id)) {
        return save(task) == OPTFLEET_OK ? snapshot_retain(task->snapshot) : NULL;
    }
    if (!rebuild(&aside) || save(&aside) != OPTFLEET_OK) {
        snapshot_release(&aside.snapshot);
    }
    store_put_live(task->tools->store, &aside.live);
    task->abandoned = task->abandoned || aside.abandoned;
    return aside.snapshot;
}

// Sets the result's `need` if a state is lacking.
static status_t try_docket(task_t *task, docket_t *docket, trial_t *trial) {
    snapshot_t *held[SIDE_COUNT] = {0};
    size_t most_bytes = 0;
    for (size_t i = 0; i < SIDE_COUNT && !task->result->need; i++) {
        side_t *side = &docket->sides[i];
        if (side_needs_bitcode(side)) {
            held[i] = find_other(task, &side->blueprint.state);
            side->bitcode = held[i] ? snapshot_bitcode(held[i]) : (slice_t){0};
            most_bytes = side->bitcode.size > most_bytes ? side->bitcode.size : most_bytes;
            task->result->need = held[i] ? NEED_NOTHING : NEED_SOURCES;
        }
    }
    status_t status = OPTFLEET_OK;
    if (!task->result->need && !task->abandoned) {
        docket->memory_mb = task->item->memory_mb ? task->item->memory_mb : task->tools->memory_mb;
        docket->interrupt = (interrupt_t){task->tools->pulse, task->tools->context};
        enter(task, PHASE_OBSERVE, 0, most_bytes / BYTES_PER_INSTRUCTION);
        status = leave(
            task, runner_carry_out(task->tools->runner, docket, task->arena, trial, &task->err));
    }
    for (size_t i = 0; i < SIDE_COUNT; i++) {
        snapshot_release(&held[i]);
    }
    return status;
}

// `sections` get those of the executable, if there is one.
static status_t try_order(task_t *task, const order_t *order, uint32_t minsize, trial_t *trial,
                          sections_t *sections) {
    blueprint_t own = {task->snapshot->id, .codegen_level = (uint32_t)order->codegen_level,
                       .minsize = minsize, .sanitizer = order->sanitizer};
    docket_t docket;
    TRY(runner_plan(task->tools->runner, order, own, &docket, &task->err));
    status_t status = try_docket(task, &docket, trial);
    if (docket.sides[SIDE_OWN].executable) {
        *sections = docket.sides[SIDE_OWN].executable->sections;
    }
    runner_finish(&docket);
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
    subject_t subject = {.id = task->snapshot->id, .reuse = task->tools->reuse};
    needs_t needs = observe_needs(query.space);
    if (needs == NEEDS_LIVE) {
        TRY(make_live(task));
        subject.live = task->live;
    } else if (needs == NEEDS_BITCODE) {
        TRY(save(task));
        subject.bitcode = snapshot_bitcode(task->snapshot);
    }
    enter(task, PHASE_OBSERVE, 0,
          task->live ? live_instructions(task->live)
                     : subject.bitcode.size / BYTES_PER_INSTRUCTION);
    return leave(task,
                 observe(task->tools->observer, &subject, query, task->arena, value, &task->err));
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
    result->run.same_binary = digest_equal(&order->rival, &task->snapshot->id);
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
        task->result->state = task->snapshot->id;
        task->result->instructions = live_instructions(task->live);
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
    if (task->tools->shared_start) {
        TRY(save(task));
    }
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
    store_put_live(tools->store, &task.live);
    snapshot_release(&task.snapshot);
    return !task.abandoned;
}
