#include "tests/c/worker/fixture.h"
#include "worker/identity/tape.h"
#include "worker/job/task.h"
#include "worker/step/workspace.h"

#include <stdio.h>

enum { STEPS = 3, ROOMY = 64 << 20 };

// Each of the actions changes this, in this order.
static const char PROGRAM[] = "define internal i32 @unused() {\nret i32 0\n}\n"
                              "define i32 @f(i32 %x) {\n%a = alloca i32\nstore i32 %x, ptr %a\n"
                              "%v = load i32, ptr %a\n%s = add i32 %v, 0\nret i32 %s\n}\n";
static const char *const ACTIONS[STEPS] = {"mem2reg", "instsimplify", "globaldce"};

// A job process without its link, and the episode that it is asked about.
typedef struct {
    task_tools_t tools;
    arena_t arena;
    size_t stages[PHASE_UNKNOWN];
    bool cancelled;
    blob_t source;
    slice_t actions[STEPS];
    hop_t path[STEPS];
    digest_t states[STEPS + 1];
    slice_t bitcode[STEPS + 1];
} rig_t;

static void enter(void *context, const stage_t *stage) {
    ((rig_t *)context)->stages[stage->phase]++;
}

static bool leave(void *context) {
    return !((rig_t *)context)->cancelled;
}

static rig_t *rig_new(size_t store_bytes) {
    rig_t *rig = memory_new(1, sizeof *rig);
    rig->tools =
        (task_tools_t){fixture_engine(), store_new(store_bytes, 0), .enter = enter, leave, rig};
    rig->tools.observer = observer_new(fixture_engine());
    rig->source = fixture_source("f.ll", slice_of(PROGRAM));
    state_t *state = fixture_load(slice_of(PROGRAM));
    for (size_t i = 0; i <= STEPS; i++) {
        rig->states[i] = state->id;
        rig->bitcode[i] = arena_copy(&rig->arena, fixture_bitcode(state));
        if (i < STEPS) {
            fixture_step(&state, ACTIONS[i]);
            rig->actions[i] = slice_of(ACTIONS[i]);
            rig->path[i] = (hop_t){rig->actions[i], state->id};
            CHECK(!digest_equal(&rig->states[i], &rig->path[i].state));
        }
    }
    state_release(&state);
    return rig;
}

static void rig_destroy(rig_t *rig) {
    store_clear(rig->tools.store);
    store_destroy(&rig->tools.store);
    observer_destroy(&rig->tools.observer);
    arena_release(&rig->arena);
    free(rig);
}

static result_t run(rig_t *rig, item_t item) {
    item.id = 7;
    memset(rig->stages, 0, sizeof rig->stages);
    result_t result;
    CHECK(task_run(&rig->tools, &item, &rig->arena, &result));
    CHECK_EQUAL(result.id, 7);
    return result;
}

static rig_t *rig_loaded(size_t store_bytes) {
    rig_t *rig = rig_new(store_bytes);
    result_t result = run(rig, (item_t){.op = OP_LOAD, .sources = {&rig->source, 1}});
    CHECK(digest_equal(&result.state, &rig->states[0]));
    CHECK_EQUAL(result.instructions, 6);
    return rig;
}

// The item that takes the actions from state `from` on, and says how that state was reached.
static item_t resume(rig_t *rig, size_t from) {
    return (item_t){.state = rig->states[from],
                    .actions = {rig->actions + from, STEPS - from},
                    .origin = rig->states[0],
                    .path = {rig->path, from}};
}

static void check_finishes(rig_t *rig, item_t item) {
    result_t result = run(rig, item);
    CHECK(!result.error && !result.need && !digest_is_set(&result.diverged));
    CHECK_EQUAL(result.steps.count, item.actions.count);
    for (size_t i = 0; i < result.steps.count; i++) {
        const hop_t *hop = &rig->path[STEPS - result.steps.count + i];
        CHECK(digest_equal(&result.steps.at[i].state, &hop->state));
    }
    CHECK_EQUAL(result.steps.at[result.steps.count - 1].instructions, 1);
}

static void a_sequence_equals_its_steps_and_leaves_its_start_usable(void) {
    rig_t *rig = rig_loaded(ROOMY);
    check_finishes(rig, resume(rig, 0));
    CHECK_EQUAL(rig->stages[PHASE_LOAD], 0);
    check_finishes(rig, resume(rig, 0));
    CHECK_EQUAL(rig->stages[PHASE_PASS], STEPS);
    rig_destroy(rig);
}

static void a_state_that_is_not_held_is_asked_for(void) {
    rig_t *rig = rig_new(ROOMY);
    item_t item = resume(rig, 2);
    CHECK_EQUAL(run(rig, item).need, NEED_STATE);
    item.sources.at = &(blob_t){.id = rig->source.id};
    item.sources.count = 1;
    CHECK_EQUAL(run(rig, item).need, NEED_STATE);
    rig_destroy(rig);
}

static void a_state_is_rebuilt_from_the_sources(void) {
    rig_t *rig = rig_new(ROOMY);
    item_t item = resume(rig, 2);
    item.sources.at = &rig->source;
    item.sources.count = 1;
    check_finishes(rig, item);
    CHECK_EQUAL(rig->stages[PHASE_PASS], 1);
    rig_destroy(rig);
}

static void a_state_is_rebuilt_by_its_path(void) {
    rig_t *rig = rig_loaded(ROOMY);
    check_finishes(rig, resume(rig, 2));
    CHECK_EQUAL(rig->stages[PHASE_LOAD], 2);
    rig_destroy(rig);
}

static void a_state_is_rebuilt_from_a_base_on_its_path(void) {
    rig_t *rig = rig_new(ROOMY);
    item_t item = resume(rig, 2);
    item.base = (blob_t){.id = rig->states[1], .data = rig->bitcode[1]};
    check_finishes(rig, item);
    CHECK_EQUAL(rig->stages[PHASE_LOAD], 2); // one parse and one replayed step
    rig_destroy(rig);
}

static void a_base_is_not_believed_to_be_what_it_says(void) {
    rig_t *rig = rig_new(ROOMY);
    item_t item = resume(rig, 2);
    item.base = (blob_t){.id = rig->states[2], .data = rig->bitcode[3]};
    CHECK_EQUAL(run(rig, item).need, NEED_STATE);
    rig_destroy(rig);
}

static void a_replay_that_diverges_takes_no_step(void) {
    rig_t *rig = rig_loaded(ROOMY);
    rig->path[0].action = slice_of("globaldce");
    result_t result = run(rig, resume(rig, 2));
    CHECK(digest_equal(&result.diverged, &rig->states[1]));
    CHECK_EQUAL(result.steps.count, 0);
    CHECK_EQUAL(rig->stages[PHASE_PASS], 0);
    rig_destroy(rig);
}

static void a_state_that_was_passed_through_is_replayed_once(void) {
    rig_t *rig = rig_loaded(ROOMY);
    check_finishes(rig, resume(rig, 0));
    item_t item = resume(rig, 2);
    item.path.count = 0;
    check_finishes(rig, item);
    CHECK_EQUAL(rig->stages[PHASE_LOAD], 1);
    check_finishes(rig, item);
    CHECK_EQUAL(rig->stages[PHASE_LOAD], 0);
    rig_destroy(rig);
}

static void a_start_that_others_wait_for_keeps_its_image(void) {
    for (int waited_for = 0; waited_for < 2; waited_for++) {
        rig_t *rig = rig_loaded(ROOMY);
        rig->tools.shared_start = waited_for;
        check_finishes(rig, resume(rig, 2));
        CHECK_EQUAL(workspace_has(store_find(rig->tools.store, &rig->states[2])), waited_for);
        rig_destroy(rig);
    }
}

static void unseen_steps_lead_to_the_same_end(void) {
    rig_t *rig = rig_loaded(ROOMY);
    slice_t actions[] = {slice_of("dce"), slice_of("mem2reg"), slice_of("instsimplify"),
                         slice_of("trigger-verifier-error"), slice_of("dce")};
    item_t item = {.state = rig->states[0], .actions = {actions, COUNT_OF(actions)}};
    result_t seen = run(rig, item);
    item.unseen = COUNT_OF(actions);
    result_t unseen = run(rig, item);
    CHECK(unseen.outcome == OPTFLEET_OPT_FAILED && unseen.steps.count == 3);
    CHECK(!digest_is_set(&unseen.steps.at[1].state));
    CHECK(digest_equal(&unseen.steps.at[2].state, &seen.steps.at[2].state));
    CHECK_EQUAL(unseen.steps.at[2].instructions, seen.steps.at[2].instructions);
    rig_destroy(rig);
}

static void a_state_whose_own_steps_lead_elsewhere_is_given_up(void) {
    if (!TAPE_KNOWS_THIS_LLVM) {
        printf("skipped: with this LLVM every state is saved\n");
        return;
    }
    rig_t *rig = rig_loaded(ROOMY);
    check_finishes(rig, resume(rig, 0));
    state_t *state = store_find(rig->tools.store, &rig->states[2]);
    free(state->pipelines);
    state->pipelines = bitcode_of_bytes((slice_t){"globaldce", sizeof "globaldce"});
    result_t result = run(rig, resume(rig, 2));
    CHECK(digest_equal(&result.diverged, &rig->states[2]));
    CHECK(result.outcome == OPTFLEET_PASS && result.steps.count == 0);
    check_finishes(rig, resume(rig, 2)); // by the client's path
    rig_destroy(rig);
}

// Takes turns with three episodes that stand still, and returns how often a module was parsed.
static size_t parses_in_turns(size_t spare_bytes) {
    rig_t *rig = rig_new(ROOMY);
    store_destroy(&rig->tools.store);
    rig->tools.store = store_new(MIB / 4, spare_bytes); // with room for one image
    run(rig, (item_t){.op = OP_LOAD, .sources = {&rig->source, 1}});
    for (size_t i = 1; i < 3; i++) {
        run(rig,
            (item_t){.state = rig->states[i], .base = {rig->states[i], .data = rig->bitcode[i]}});
    }
    size_t parses = 0;
    slice_t idle = slice_of("lcssa");
    for (size_t turn = 0; turn < 12; turn++) {
        run(rig, (item_t){.state = rig->states[turn % 3], .actions = {&idle, 1}});
        parses += rig->stages[PHASE_LOAD];
    }
    rig_destroy(rig);
    return parses;
}

static void a_store_grows_for_the_modules_that_are_in_use(void) {
    CHECK(parses_in_turns(0) >= 10);
    CHECK(parses_in_turns(ROOMY) <= 3);
}

static void a_tiny_store_forgets_and_still_works(void) {
    rig_t *rig = rig_loaded(16);
    rig->tools.reuse = true;
    check_finishes(rig, resume(rig, 0));
    CHECK(!store_find(rig->tools.store, &rig->states[0]));
    CHECK(store_find(rig->tools.store, &rig->states[STEPS]));
    item_t item = resume(rig, 1);
    CHECK_EQUAL(run(rig, item).need, NEED_STATE);
    item.sources.at = &rig->source;
    item.sources.count = 1;
    check_finishes(rig, item);
    rig_destroy(rig);
}

static void known_steps_are_reused_until_the_store_is_emptied(void) {
    rig_t *rig = rig_loaded(ROOMY);
    rig->tools.reuse = true;
    CHECK_EQUAL(run(rig, resume(rig, 0)).reused, 0);
    CHECK_EQUAL(run(rig, resume(rig, 0)).reused, STEPS);
    check_finishes(rig, resume(rig, 0));
    CHECK_EQUAL(rig->stages[PHASE_PASS], 0);
    item_t item = resume(rig, 0);
    item.empty = true;
    CHECK_EQUAL(run(rig, item).need, NEED_STATE);
    rig_destroy(rig);
}

static void invalid_ir_fails_one_step_and_keeps_the_state(void) {
    rig_t *rig = rig_loaded(ROOMY);
    slice_t actions[] = {rig->actions[0], slice_of("trigger-verifier-error"), rig->actions[1]};
    slice_t space = slice_of("Ir");
    result_t result = run(
        rig, (item_t){.state = rig->states[0], .actions = {actions, 3}, .observe = {&space, 1}});
    CHECK_EQUAL(result.error, OPTFLEET_OK);
    CHECK_EQUAL(result.outcome, OPTFLEET_OPT_FAILED);
    CHECK_CONTAINS(result.message.data, "invalid IR");
    CHECK_EQUAL(result.steps.count, 1);
    state_t *observed = fixture_load(result.values.at[0].data);
    CHECK(digest_equal(&observed->id, &rig->states[1]));
    state_release(&observed);
    check_finishes(rig, resume(rig, 1));
    rig_destroy(rig);
}

static void a_bad_action_says_where_and_changes_nothing(void) {
    static const char *const FAULTS[][2] = {
        {"mem2reg,nonesuch", "column 9 of 'mem2reg,nonesuch'"},
        {"function(sroa,gvn<bogus>)", "column 15 "},
        {"mem2reg,globalopt", "column 9 "},
        {"function(sroa", "column 9 "},
        {"sroa,print", "column 6 "},
    };
    rig_t *rig = rig_loaded(ROOMY);
    for (size_t i = 0; i < COUNT_OF(FAULTS); i++) {
        slice_t action = slice_of(FAULTS[i][0]);
        result_t result = run(rig, (item_t){.state = rig->states[0], .actions = {&action, 1}});
        CHECK_EQUAL(result.error, OPTFLEET_BAD_ACTION);
        CHECK_CONTAINS(result.message.data, FAULTS[i][1]);
    }
    check_finishes(rig, resume(rig, 0));
    rig_destroy(rig);
}

static void each_space_is_observed(void) {
    rig_t *rig = rig_loaded(ROOMY);
    slice_t spaces[] = {
        slice_of("IrSha1"),    slice_of("Bitcode"),   slice_of("IrInstructionCount"),
        slice_of("Autophase"), slice_of("InstCount"), slice_of("Nonesuch")};
    const value_t *values =
        run(rig, (item_t){.state = rig->states[0], .observe = {spaces, 5}}).values.at;
    CHECK(slice_is(values[0].data, digest_hex(&rig->states[0]).text));
    CHECK(slice_equal(values[1].data, rig->bitcode[0]));
    CHECK_EQUAL(values[2].integer, 6);
    CHECK(values[3].data.size == AUTOPHASE_SIZE * sizeof(int64_t));
    CHECK_EQUAL(values[3].data.data[51 * sizeof(int64_t)], 6);
    CHECK(values[4].data.size == INSTCOUNT_SIZE * sizeof(int64_t));
    CHECK_EQUAL(values[4].data.data[0], 6);
    result_t result = run(rig, (item_t){.state = rig->states[0], .observe = {spaces, 6}});
    CHECK_EQUAL(result.error, OPTFLEET_BAD_ARGUMENT);
    CHECK_CONTAINS(result.message.data, "Nonesuch");
    rig_destroy(rig);
}

static void a_cancelled_item_stops_after_its_step(void) {
    rig_t *rig = rig_loaded(ROOMY);
    rig->cancelled = true;
    item_t item = resume(rig, 0);
    result_t result;
    CHECK(!task_run(&rig->tools, &item, &rig->arena, &result));
    CHECK_EQUAL(rig->stages[PHASE_PASS], 1);
    rig_destroy(rig);
}

TEST_MAIN(TEST(a_sequence_equals_its_steps_and_leaves_its_start_usable),
          TEST(a_state_that_is_not_held_is_asked_for), TEST(a_state_is_rebuilt_from_the_sources),
          TEST(a_state_is_rebuilt_by_its_path), TEST(a_state_is_rebuilt_from_a_base_on_its_path),
          TEST(a_base_is_not_believed_to_be_what_it_says),
          TEST(a_replay_that_diverges_takes_no_step),
          TEST(a_state_that_was_passed_through_is_replayed_once),
          TEST(a_start_that_others_wait_for_keeps_its_image),
          TEST(unseen_steps_lead_to_the_same_end),
          TEST(a_state_whose_own_steps_lead_elsewhere_is_given_up),
          TEST(a_store_grows_for_the_modules_that_are_in_use),
          TEST(a_tiny_store_forgets_and_still_works),
          TEST(known_steps_are_reused_until_the_store_is_emptied),
          TEST(invalid_ir_fails_one_step_and_keeps_the_state),
          TEST(a_bad_action_says_where_and_changes_nothing), TEST(each_space_is_observed),
          TEST(a_cancelled_item_stops_after_its_step))
