// The moves of the guided search, on real fleets, and its edits, on made-up results.
#include "client/search/guided.h"
#include "common/base/memory.h"
#include "tests/c/client/stage.h"

#include <limits.h>

// Every opening, trial and tidier, and then every move that is not a standard action.
enum { STOCK_COUNT = MOVE_OPENINGS + MOVE_TRIALS + MOVE_TIDIERS + MOVE_EXTRAS };

static const char *stock(size_t index) {
    if (index < MOVE_OPENINGS) {
        return move_opening(index);
    }
    index -= MOVE_OPENINGS;
    if (index < MOVE_TRIALS) {
        return MOVE_TRYING[index];
    }
    index -= MOVE_TRIALS;
    return index < MOVE_TIDIERS ? MOVE_TIDYING[index]
                                : move_name(CATALOG_SIZE + index - MOVE_TIDIERS);
}

// A fork of `from`, after `words`.
static optfleet_env_t *after(const stage_t *stage, optfleet_env_t *from, const char *words) {
    optfleet_env_t *env = optfleet_env_fork(from);
    proposal_t proposal = {0};
    proposal_add_words(&proposal, words,
                       (limits_t){RISK_UNSAFE, optfleet_llvm_major(stage->fleet)});
    optfleet_request_t request = {sizeof request, proposal.actions, proposal.count};
    const optfleet_result_t *result = NULL;
    err_t err;
    CHECK_OK(optfleet_env_run(env, &request, &result, &err), err);
    CHECK_EQUAL(result->passed, proposal.count);
    arena_release(&proposal.words);
    return env;
}

// The second fleet takes the moves in reverse, so that its worker has another past.
static void check_two_fleets_agree(const char *program, const char *first) {
    optfleet_id_t ids[STOCK_COUNT];
    for (int pass = 0; pass < 2; pass++) {
        stage_t stage = stage_open((optfleet_options_t){.no_cache = pass, .workers = 1}, program);
        optfleet_env_t *start = stage_env(&stage, (optfleet_env_options_t){0});
        stage_take(start, first);
        for (size_t i = 0; i < STOCK_COUNT; i++) {
            size_t index = pass ? STOCK_COUNT - 1 - i : i;
            optfleet_env_t *env = after(&stage, start, stock(index));
            if (pass == 0) {
                ids[index] = optfleet_env_state(env);
            } else if (strcmp(ids[index].text, optfleet_env_state(env).text) != 0) {
                check_fail(__FILE__, __LINE__, "%s: two results of %s", program, stock(index));
            }
            optfleet_env_destroy(&env);
        }
        optfleet_env_destroy(&start);
        stage_close(&stage);
    }
}

// OPTFLEET_SEARCH_PROGRAM adds one of your own.
static void stock_moves_give_the_same_state_in_two_processes(void) {
    const char *own = getenv("OPTFLEET_SEARCH_PROGRAM");
    if (own) {
        check_two_fleets_agree(own, "-sroa");
    }
    check_two_fleets_agree("builtin-v0/json", "-barrier");
    check_two_fleets_agree("builtin-v0/ledger", "-sroa");
    check_two_fleets_agree(SOURCE_FOLDER "/tests/c/worker/programs/rare.c", "-sroa");
}

// Functions that differ only in a constant, and that nothing calls.
static void stock_moves_keep_exported_functions(void) {
    buffer_t text = {0};
    buffer_append_text(&text, "declare void @sink(i32)\n");
    for (int twin = 0; twin < 3; twin++) {
        char line[64];
        text_print(line, sizeof line, "define void @twin%d() {\ncall void @sink(i32 %d)\n", twin,
                   twin);
        buffer_append_text(&text, line);
        for (int i = 0; i < 20; i++) {
            buffer_append_text(&text, "call void @sink(i32 7)\n");
        }
        buffer_append_text(&text, "ret void\n}\n");
    }
    stage_t stage = stage_open((optfleet_options_t){.workers = 1}, "builtin-v0/hash");
    optfleet_program_destroy(&stage.program);
    stage.program = stage_program(&stage, text.data);
    optfleet_env_t *start = stage_env(&stage, (optfleet_env_options_t){0});
    for (size_t i = 0; i < STOCK_COUNT; i++) {
        optfleet_env_t *env = after(&stage, start, stock(i));
        if (i == 1 && optfleet_llvm_major(stage.fleet) >= 22) {
            CHECK(optfleet_env_instructions(env) < optfleet_env_instructions(start) / 2);
        }
        optfleet_value_t ir;
        err_t err;
        CHECK_OK(optfleet_env_observe(env, "Ir", &ir, &err), err);
        char *module = text_copy((slice_t){ir.data, ir.bytes});
        CHECK_CONTAINS(module, "define void @twin0()");
        CHECK_CONTAINS(module, "define void @twin1()");
        CHECK_CONTAINS(module, "define void @twin2()");
        free(module);
        optfleet_env_destroy(&env);
    }
    optfleet_env_destroy(&start);
    stage_close(&stage);
    buffer_release(&text);
}

static void stock_moves_hold_no_pass_known_to_miscompile(void) {
    for (size_t i = 0; i < STOCK_COUNT; i++) {
        CHECK(!strstr(stock(i), "newgvn") && !strstr(stock(i), "iroutliner"));
    }
}

static void a_move_is_left_out_for_an_llvm_that_lacks_it(void) {
    proposal_t proposal = {0};
    proposal_add_words(&proposal, "-sroa global-merge-func,mergefunc", (limits_t){RISK_UNSAFE, 19});
    CHECK(proposal.count == 2 && strcmp(proposal.actions[1].text, "mergefunc") == 0);
    proposal_add_words(&proposal, "-sroa global-merge-func,mergefunc", (limits_t){RISK_UNSAFE, 22});
    CHECK(strcmp(proposal.actions[3].text, "global-merge-func,mergefunc") == 0);
    arena_release(&proposal.words);
}

static void an_adaptor_is_omitted_as_one_pass(void) {
    slice_t name = slice_of("sroa,loop(indvars,loop-deletion),dce");
    action_t *action = action_new(name, name, -1);
    CHECK_EQUAL(action_passes(action), 3);
    proposal_t proposal = {0};
    proposal_add_without(&proposal, action, 1);
    proposal_add_without(&proposal, action, 2);
    CHECK(strcmp(proposal.actions[0].text, "sroa,dce") == 0);
    CHECK(strcmp(proposal.actions[1].text, "sroa,loop(indvars,loop-deletion)") == 0);
    arena_release(&proposal.words);
    action_release(&action);
}

static bool next_is_trial(guide_t *guide, climb_t *climb, uint64_t number, size_t trial) {
    proposal_t proposal = {0};
    guide_propose(guide, climb, number, &proposal);
    bool is = slice_starts_with(slice_of(MOVE_TRYING[trial]), proposal.actions[0].text);
    arena_release(&proposal.words);
    return is;
}

static void of_two_gains_on_one_sequence_the_smaller_is_made_again(void) {
    for (size_t smaller = 0; smaller < 2; smaller++) {
        guide_t guide = {0};
        climb_t climb;
        climb_init(&climb, (step_t){0}, 100, 0, (limits_t){RISK_UNPROVEN, UINT_MAX});
        CHECK(next_is_trial(&guide, &climb, 0, 0) && next_is_trial(&guide, &climb, 1, 1));
        uint64_t costs[] = {90, 90};
        costs[smaller] = 95;
        guide_learn(&guide, 0, costs[0], 100);
        guide_learn(&guide, 1, costs[1], costs[0]);
        CHECK(next_is_trial(&guide, &climb, 2, smaller));
        CHECK(next_is_trial(&guide, &climb, 3, 2));
        climb_release(&climb);
        guide_release(&guide);
    }
}

static void restarts_take_the_other_openings_from_the_cheapest(void) {
    guide_t guide = {0};
    climb_t climb;
    climb_init(&climb, (step_t){0}, 100, 0, (limits_t){RISK_UNPROVEN, UINT_MAX});
    static const uint64_t COSTS[MOVE_OPENINGS] = {0, 80, 70, 90, 60};
    for (size_t i = 1; i < MOVE_OPENINGS; i++) {
        guide_note_opening(&guide, i, COSTS[i]);
    }
    static const size_t ORDER[] = {2, 1, 3};
    for (size_t i = 0; i < COUNT_OF(ORDER); i++) {
        proposal_t made = {0};
        proposal_t expected = {0};
        proposal_t from_winner = {0};
        guide_restart(&guide, &climb, &made);
        guide_restart(&guide, &climb, &from_winner);
        proposal_add_words(&expected, move_opening(ORDER[i]), climb.limits);
        CHECK_EQUAL(made.count, expected.count);
        CHECK(strcmp(made.actions[0].text, expected.actions[0].text) == 0);
        arena_release(&made.words);
        arena_release(&expected.words);
        arena_release(&from_winner.words);
    }
    climb_release(&climb);
    guide_release(&guide);
}

TEST_MAIN(TEST(stock_moves_give_the_same_state_in_two_processes),
          TEST(stock_moves_keep_exported_functions),
          TEST(stock_moves_hold_no_pass_known_to_miscompile),
          TEST(a_move_is_left_out_for_an_llvm_that_lacks_it),
          TEST(an_adaptor_is_omitted_as_one_pass),
          TEST(of_two_gains_on_one_sequence_the_smaller_is_made_again),
          TEST(restarts_take_the_other_openings_from_the_cheapest))
