#include "common/os/file.h"
#include "tests/c/worker/fixture.h"

#include <cjson/cJSON.h>
#include <glob.h>
#include <inttypes.h>
#include <stdio.h>

enum { CONSTANTS_64 = 20, ONES = 22 };

static const char SAMPLE[] = //
    "declare i32 @g(i32)\n"
    "declare void @h()\n"
    "define i32 @f(i32 %x, ptr %p) {\n"
    "entry:\n" // no edges in, 3 out
    "  %a = alloca i32\n"
    "  store i32 0, ptr %a\n"
    "  switch i32 %x, label %loop [i32 1, label %end  i32 2, label %end]\n"
    "loop:\n" // 2 in, 2 out
    "  %i = phi i32 [0, %entry], [%n, %loop]\n"
    "  %n = add i32 %i, 1\n"
    "  %c = icmp slt i32 %n, %x\n"
    "  br i1 %c, label %loop, label %tail\n"
    "tail:\n" // 1 in, 1 out
    "  %q = getelementptr i32, ptr %p, i64 1\n"
    "  %v = load i32, ptr %q\n"
    "  %w = zext i32 %v to i64\n"
    "  %r = call i32 @g(i32 %v)\n"
    "  %s = call i32 %p(i32 %v)\n"
    "  call void @h()\n"
    "  %z = fadd float 1.0, 2.0\n"
    "  br label %end\n"
    "end:\n" // 3 in, none out
    "  %e = phi i32 [%x, %entry], [%x, %entry], [%r, %tail]\n"
    "  ret i32 %e\n"
    "}\n";

static void check_vector(const int64_t *actual, const int64_t *expected, size_t count,
                         const char *what) {
    for (size_t i = 0; i < count; i++) {
        if (actual[i] != expected[i]) {
            check_fail(__FILE__, __LINE__, "entry %zu of %s is %" PRId64 ", not %" PRId64, i, what,
                       actual[i], expected[i]);
        }
    }
}

static void autophase_follows_its_definitions(void) {
    // The critical edges are entry's three and the loop's own. The i32 constants are the alloca's
    // size, the stored 0, two case values, the phi's 0 and the added 1.
    static const int64_t EXPECTED[AUTOPHASE_SIZE] = {
        [1] = 2,  [2] = 1,  [3] = 1,   [5] = 1,  [6] = 1,  [8] = 1,  [9] = 1,  [10] = 1,
        [11] = 2, [13] = 2, [14] = 2,  [15] = 2, [16] = 1, [17] = 4, [18] = 6, [19] = 6,
        [20] = 1, [21] = 2, [22] = 4,  [23] = 1, [24] = 2, [26] = 1, [27] = 1, [30] = 4,
        [32] = 2, [33] = 3, [34] = 1,  [35] = 1, [37] = 1, [40] = 2, [41] = 1, [45] = 1,
        [49] = 1, [50] = 4, [51] = 17, [52] = 7, [53] = 3, [54] = 5, [55] = 3,
    };
    state_t *state = fixture_load(slice_of(SAMPLE));
    check_vector(fixture_features(state)->autophase, EXPECTED, AUTOPHASE_SIZE, "Autophase");
    state_release(&state);
}

static void instcount_follows_its_definitions(void) {
    static const int64_t EXPECTED[INSTCOUNT_SIZE] = {
        [0] = 17, [1] = 4,  [2] = 3,  [3] = 1,  [4] = 2,  [5] = 1,  [15] = 1, [16] = 1,
        [33] = 1, [34] = 1, [35] = 1, [36] = 1, [41] = 1, [55] = 1, [57] = 2, [58] = 3,
    };
    state_t *state = fixture_load(slice_of(SAMPLE));
    check_vector(fixture_features(state)->instcount, EXPECTED, INSTCOUNT_SIZE, "InstCount");
    CHECK_EQUAL(state->summary.instructions, 17);
    state_release(&state);
}

static void features_follow_a_step(void) {
    state_t *state = fixture_load(slice_of(SAMPLE));
    CHECK_EQUAL(fixture_features(state)->instcount[0], 17);
    fixture_step(&state, "mem2reg");
    CHECK_EQUAL(fixture_features(state)->instcount[0], 15);
    CHECK_EQUAL(state->summary.instructions, 15);
    state_release(&state);
}

static void blocks_are_sized_at_15_and_500(void) {
    static const struct {
        int size;
        int64_t middle;
        int64_t small;
    } SIZES[] = {{14, 0, 1}, {15, 1, 0}, {500, 1, 0}, {501, 0, 0}};
    for (size_t i = 0; i < COUNT_OF(SIZES); i++) {
        buffer_t text = {0};
        buffer_append_text(&text, "define void @f() {\n");
        for (int j = 1; j < SIZES[i].size; j++) {
            buffer_append_text(&text, "fence acquire\n");
        }
        buffer_append_text(&text, "ret void\n}\n");
        state_t *state = fixture_load(buffer_slice(&text));
        CHECK_EQUAL(fixture_features(state)->autophase[29], SIZES[i].middle);
        CHECK_EQUAL(fixture_features(state)->autophase[30], SIZES[i].small);
        state_release(&state);
        buffer_release(&text);
    }
}

static void read_vector(const cJSON *golden, const char *name, int64_t *vector, size_t count) {
    const cJSON *array = cJSON_GetObjectItem(golden, name);
    CHECK_EQUAL(cJSON_GetArraySize(array), count);
    for (size_t i = 0; i < count; i++) {
        vector[i] = cJSON_GetArrayItem(array, (int)i)->valueint;
    }
}

// Lifetime markers lost their size operand in LLVM 22. The recorded text shows which they had.
static void forget_lifetime_sizes(const char *ir, int64_t *autophase) {
    static const char CALL[] = "call void @llvm.lifetime.";
    for (const char *at = strstr(ir, CALL); at; at = strstr(at + 1, CALL)) {
        autophase[CONSTANTS_64]--;
        autophase[ONES] -= slice_starts_with(slice_of(strchr(at, '(')), "(i64 1,");
    }
}

static void check_golden(const char *bitcode_path) {
    char *json_path = text_format("%.*sjson", (int)strlen(bitcode_path) - 2, bitcode_path);
    buffer_t bitcode = {0};
    buffer_t json = {0};
    err_t err;
    CHECK_OK(file_read(bitcode_path, 64 * MIB, &bitcode, &err), err);
    CHECK_OK(file_read(json_path, 64 * MIB, &json, &err), err);
    cJSON *golden = cJSON_Parse(json.data);
    features_t expected;
    read_vector(golden, "Autophase", expected.autophase, AUTOPHASE_SIZE);
    read_vector(golden, "InstCount", expected.instcount, INSTCOUNT_SIZE);
    if (LLVM_VERSION_MAJOR >= 22) {
        forget_lifetime_sizes(cJSON_GetObjectItem(golden, "Ir")->valuestring, expected.autophase);
    }
    state_t *state = fixture_load(buffer_slice(&bitcode));
    check_vector(fixture_features(state)->autophase, expected.autophase, AUTOPHASE_SIZE, json_path);
    check_vector(fixture_features(state)->instcount, expected.instcount, INSTCOUNT_SIZE, json_path);
    CHECK_EQUAL(state->summary.instructions,
                cJSON_GetObjectItem(golden, "IrInstructionCount")->valueint);
    state_release(&state);
    cJSON_Delete(golden);
    buffer_release(&bitcode);
    buffer_release(&json);
    free(json_path);
}

static void features_equal_those_that_compilergym_recorded(void) {
    glob_t found;
    CHECK(glob(SOURCE_FOLDER "/tests/golden/*.bc", 0, NULL, &found) == 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        check_golden(found.gl_pathv[i]);
    }
    CHECK_EQUAL(found.gl_pathc, 9);
    globfree(&found);
}

TEST_MAIN(TEST(autophase_follows_its_definitions), TEST(instcount_follows_its_definitions),
          TEST(features_follow_a_step), TEST(blocks_are_sized_at_15_and_500),
          TEST(features_equal_those_that_compilergym_recorded))
