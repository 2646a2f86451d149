#include "common/env/recipe.h"
#include "tests/c/check.h"

// Reads a manifest of one entry and a time limit, with the one input "data".
static status_t read_one(const char *key, const char *value, recipe_t *recipe, err_t *err) {
    buffer_t blob = {0};
    recipe_write(&blob, key, value);
    recipe_write(&blob, "timeout_ms", "5");
    blob_t files[] = {{.data = buffer_slice(&blob)}, {.data = slice_of("data")}};
    digest_t id = digest_of(files[0].data);
    status_t status = recipe_read(&id, files, COUNT_OF(files), recipe, err);
    buffer_release(&blob);
    return status;
}

static bool accepts(const char *key, const char *value) {
    recipe_t recipe;
    status_t status = read_one(key, value, &recipe, NULL);
    recipe_release(&recipe);
    return status == OPTFLEET_OK;
}

static bool accepts_input(const char *content, const char *name) {
    char entry[128];
    digest_t id = digest_of(slice_of(content));
    text_print(entry, sizeof entry, "%s %s", digest_hex(&id).text, name);
    return accepts("input", entry);
}

static void names_stay_inside_the_folder(void) {
    static const char *const OUTSIDE[] = {"", "/a", "..", "../a", "a/../../b", "a/.."};
    for (size_t i = 0; i < COUNT_OF(OUTSIDE); i++) {
        CHECK(!accepts("output", OUTSIDE[i]) && !accepts("stdin", OUTSIDE[i]));
        CHECK(!accepts_input("data", OUTSIDE[i]));
    }
    CHECK(accepts("output", "a/..b") && accepts_input("data", "a b/c"));
}

static void content_must_match_its_id(void) {
    CHECK(!accepts_input("other", "a") && !accepts("input", "12 a"));
    recipe_t recipe;
    err_t err;
    blob_t file = {.data = slice_of("timeout_ms 5")};
    CHECK_EQUAL(recipe_read(&(digest_t){{1}}, &file, 1, &recipe, &err), OPTFLEET_BAD_ARGUMENT);
    recipe_release(&recipe);
}

static void an_entry_that_cannot_be_followed_is_refused(void) {
    CHECK(!accepts("word", "of no command") && !accepts("newer", "key"));
    CHECK(accepts("arg", "") && accepts("check", "true"));
}

TEST_MAIN(TEST(names_stay_inside_the_folder), TEST(content_must_match_its_id),
          TEST(an_entry_that_cannot_be_followed_is_refused))
