#include "client/dataset/store.h"
#include "client/program/source.h"
#include "client/util/path.h"
#include "common/os/file.h"
#include "tests/c/check.h"

#include <unistd.h>

static const char FULL[] = "sources = ['main.ll']\n"
                           "ldflags = ['-lm']\n"
                           "inputs = { 'in/data.bin' = 'data.bin', 'empty' = 'empty' }\n"
                           "args = ['a b', \"q\\\"\\n\"]\n"
                           "outputs = ['./out.txt']\n"
                           "stdin = 'data.bin'\n"
                           "timeout_seconds = 1.5\n"
                           "setup = ['mkdir', 'x']\n"
                           "check = [['true'], ['cmp', 'a', 'b']]\n"
                           "[env]\n"
                           "LEVEL = 'a=b'\n";

static void put(const char *folder, const char *name, slice_t content) {
    err_t err;
    char *path = path_join(folder, name);
    CHECK_OK(file_write(path, content, &err), err);
    free(path);
}

static optfleet_source_t *make(const optfleet_input_t *inputs, size_t count) {
    optfleet_source_options_t options = {sizeof options, inputs, count};
    optfleet_source_t *source = NULL;
    err_t err;
    CHECK_OK(optfleet_source_new(&options, &source, &err), err);
    return source;
}

// Its files are gone by the time that it is returned.
static optfleet_source_t *make_from(const char *manifest, slice_t data) {
    char folder[] = "/tmp/optfleet-manifest-XXXXXX";
    CHECK(mkdtemp(folder));
    put(folder, "main.ll", slice_of("define i32 @main() {\n ret i32 0\n}\n"));
    put(folder, "data.bin", data);
    put(folder, "empty", slice_of(""));
    put(folder, "p.toml", slice_of(manifest));
    char *path = path_join(folder, "p.toml");
    optfleet_source_t *source = make(&(optfleet_input_t){.path = path}, 1);
    err_t err;
    CHECK_OK(store_remove_tree(folder, &err), err);
    free(path);
    return source;
}

static void check_full(const manifest_t *manifest) {
    CHECK_EQUAL(manifest->input_count, 3);
    CHECK(slice_is(manifest->inputs[0].name, "in/data.bin"));
    CHECK(slice_equal(manifest->inputs[0].data, (slice_t){"a\0b", 3}));
    digest_t id = digest_of(manifest->inputs[0].data);
    CHECK(digest_equal(&id, &manifest->inputs[2].id));
    CHECK(manifest->inputs[1].data.data && manifest->inputs[1].data.size == 0);
    CHECK(strcmp(manifest->stdin_name, "data.bin") == 0);
    CHECK(strcmp(manifest->args.words[1], "q\"\n") == 0);
    CHECK(strcmp(manifest->outputs.words[0], "out.txt") == 0);
    CHECK(strcmp(manifest->env.words[0], "LEVEL=a=b") == 0);
    CHECK(manifest->setup.count == 1 && manifest->setup.at[0].count == 2);
    CHECK(manifest->check.count == 2 && manifest->check.at[1].count == 3);
    CHECK_EQUAL(manifest->ldflags.count, 1);
    CHECK_EQUAL(manifest->timeout_ms, 1500);
}

static void an_exported_source_keeps_its_manifest_and_inputs(void) {
    optfleet_source_t *source = make_from(FULL, (slice_t){"a\0b", 3});
    check_full(source->manifest);
    optfleet_input_t files[8];
    size_t count = 0;
    while ((files[count] = optfleet_source_file(source, count)).path) {
        count++;
    }
    CHECK_EQUAL(count, 5);
    optfleet_source_t *copy = make(files, count);
    check_full(copy->manifest);
    CHECK(digest_equal(&copy->manifest->id, &source->manifest->id));
    optfleet_source_destroy(&copy);

    err_t err;
    optfleet_source_options_t lacking = {sizeof lacking, files, count - 1};
    CHECK_EQUAL(optfleet_source_new(&lacking, &copy, &err), OPTFLEET_BAD_ARGUMENT);
    CHECK_CONTAINS(err.message, "'data.bin' is missing");
    optfleet_source_destroy(&source);
}

static digest_t id_of(const char *manifest, const char *data) {
    optfleet_source_t *source = make_from(manifest, slice_of(data));
    digest_t id = source->manifest->id;
    optfleet_source_destroy(&source);
    return id;
}

static void the_id_follows_meaning_and_content_but_not_spelling(void) {
    static const char PLAIN[] = "sources = ['main.ll']\nstdin = 'data.bin'\n";
    digest_t plain = id_of(PLAIN, "1");
    digest_t respelt = id_of("\xef\xbb\xbfstdin=\"./data.bin\" # x\r\nsources=['main.ll',]", "1");
    digest_t other_data = id_of(PLAIN, "2");
    digest_t other_args = id_of("sources = ['main.ll']\nstdin = 'data.bin'\nargs = ['']", "1");
    CHECK(digest_equal(&plain, &respelt));
    CHECK(!digest_equal(&plain, &other_data));
    CHECK(!digest_equal(&plain, &other_args));
}

static bool is_runnable(const char *path, const char *ldflag) {
    optfleet_source_t *source = make(&(optfleet_input_t){.path = path}, 1);
    bool runnable = optfleet_source_is_runnable(source);
    if (runnable) {
        const argv_t *ldflags = &source->manifest->ldflags;
        CHECK(slice_is(slice_of(ldflags->count ? ldflags->words[0] : ""), ldflag));
    }
    optfleet_source_destroy(&source);
    return runnable;
}

static void what_links_is_runnable(void) {
    CHECK(chdir(SOURCE_FOLDER "/programs/builtin-v0") == 0);
    CHECK(is_runnable("ledger.toml", ""));
    CHECK(is_runnable("generator://csmith-v0/1", ""));
    CHECK(is_runnable("clang-v0/cc sort.c -o sort -lm", "-lm"));
    CHECK(!is_runnable("clang-v0/cc -c sort.c", ""));
    CHECK(!is_runnable("generator://llvm-stress-v0/1", ""));
    CHECK(!is_runnable("sort.c", ""));
}

TEST_MAIN(TEST(an_exported_source_keeps_its_manifest_and_inputs),
          TEST(the_id_follows_meaning_and_content_but_not_spelling), TEST(what_links_is_runnable))
