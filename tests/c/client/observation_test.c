#include "tests/c/client/stage.h"

#include <optfleet/observation.h>

static const char SIZE[] = "ObjectTextSizeBytes";

static double size_of(optfleet_env_t *env) {
    optfleet_value_t value;
    err_t err;
    CHECK_OK(optfleet_env_observe(env, SIZE, &value, &err), err);
    return (double)value.integer;
}

static void a_rewind_to_an_unmeasured_state_measures_it(void) {
    stage_t stage = stage_open((optfleet_options_t){.no_cache = true}, "builtin-v0/sudoku");
    optfleet_env_t *env =
        stage_env(&stage, (optfleet_env_options_t){.reward = SIZE, .terminal_action = true});
    double first = size_of(env);
    stage_take(env, "-sroa -instcombine -simplifycfg");
    double last = size_of(env);
    err_t err;
    CHECK_OK(optfleet_env_rewind(env, 1, &err), err);
    double middle = size_of(env);
    CHECK(middle != first && middle != last);

    CHECK_OK(stage_send(env, "-gvn", &err), err);
    optfleet_env_cancel(env);
    CHECK(stage_take(env, "-instcombine -simplifycfg end-of-episode")->reward == middle - last);
    CHECK_OK(optfleet_env_rewind(env, 2, &err), err);
    CHECK(stage_take(env, "end-of-episode")->reward == 0);
    optfleet_env_destroy(&env);
    stage_close(&stage);
}

static void a_graph_is_read_by_the_names_of_its_arrays(void) {
    stage_t stage = stage_open((optfleet_options_t){.workers = 1}, "builtin-v0/sudoku");
    optfleet_env_t *env = stage_env(&stage, (optfleet_env_options_t){0});
    optfleet_value_t graph;
    err_t err;
    CHECK_OK(optfleet_env_observe(env, "ProgramlJson", &graph, &err), err);
    int64_t token = optfleet_array_number(optfleet_value_array(&graph, "node_token"), 0);
    CHECK_CONTAINS(optfleet_space_entry("Programl", (size_t)token), "[external]");
    CHECK_EQUAL(optfleet_array_number(optfleet_value_array(&graph, "node_full_text"), 0), -1);
    CHECK(!optfleet_value_array(&graph, "absent").data);
    CHECK(!optfleet_space_entry("Autophase", 56));
    optfleet_env_destroy(&env);
    stage_close(&stage);
}

TEST_MAIN(TEST(a_rewind_to_an_unmeasured_state_measures_it),
          TEST(a_graph_is_read_by_the_names_of_its_arrays))
