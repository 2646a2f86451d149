#include "common/base/memory.h"
#include "common/env/catalog.h"
#include "common/env/pipeline.h"
#include "tests/c/check.h"

static void check_refused(const char *pipeline, const char *part) {
    err_t err;
    CHECK_EQUAL(pipeline_check(slice_of(pipeline), &err), OPTFLEET_BAD_ACTION);
    CHECK_CONTAINS(err.message, part);
}

static void every_standard_action_is_accepted(void) {
    for (size_t i = 0; i < CATALOG_SIZE; i++) {
        err_t err;
        CHECK_OK(pipeline_check(slice_of(CATALOG[i].pipeline), &err), err);
    }
}

static void passes_are_read_with_their_parameters(void) {
    slice_t pipeline = slice_of("function(loop-unroll<O3;peeling>),gvn");
    const char *expected[][2] = {{"function", ""}, {"loop-unroll", "<O3;peeling>"}, {"gvn", ""}};
    size_t at = 0;
    pass_t pass;
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        CHECK(pipeline_next(pipeline, &at, &pass));
        CHECK(slice_is(pass.name, expected[i][0]) && slice_is(pass.parameters, expected[i][1]));
    }
    CHECK(!pipeline_next(pipeline, &at, &pass));
}

static void a_fault_of_syntax_is_given_its_column(void) {
    check_refused("gvn dce", "column 4 ");
    check_refused("gvn,,dce", "column 5 ");
    check_refused("gvn,", "column 5 ");
    check_refused("function(gvn", "column 9 ");
    check_refused("gvn)", "column 4 ");
    check_refused("function()", "column 10 ");
    check_refused("function(gvn)dce", "column 14 ");
    check_refused("dce,gvn<pre,load-pre>", "column 5 ");
}

static void passes_that_print_or_name_files_are_refused(void) {
    check_refused("print", "refuse");
    check_refused("function(gvn,dot-cfg)", "refuse");
    check_refused("some-pass<profile-filename=x>", "refuse");
}

static void size_and_depth_are_limited(void) {
    static char huge[PIPELINE_MAX_BYTES + 2];
    memset(huge, 'a', PIPELINE_MAX_BYTES + 1);
    check_refused("", "not 0");
    check_refused(huge, "not 32769");
    CHECK_EQUAL(pipeline_check(slice_of(huge + 1), NULL), OPTFLEET_OK);
    char *nested = text_copy(slice_of("gvn"));
    for (size_t depth = 0; depth <= PIPELINE_MAX_DEPTH; depth++) {
        CHECK_EQUAL(pipeline_check(slice_of(nested), NULL), OPTFLEET_OK);
        char *deeper = text_format("module(%s)", nested);
        free(nested);
        nested = deeper;
    }
    check_refused(nested, "32 deep");
    free(nested);
}

TEST_MAIN(TEST(every_standard_action_is_accepted), TEST(passes_are_read_with_their_parameters),
          TEST(a_fault_of_syntax_is_given_its_column),
          TEST(passes_that_print_or_name_files_are_refused), TEST(size_and_depth_are_limited))
