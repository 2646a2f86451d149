// The observations that are made from printed IR, and object files. Graphs are tested through their
// Python views, in tests/python/test_observations.py.
#include "common/env/arrays.h"
#include "common/env/entries.h"
#include "common/env/sections.h"
#include "common/os/file.h"
#include "tests/c/worker/fixture.h"
#include "worker/ir/print.h"
#include "worker/observe/lexer.h"
#include "worker/observe/observe.h"
#include "worker/observe/statements.h"

#include <cjson/cJSON.h>
#include <glob.h>
#include <stdio.h>
#include <sys/resource.h>

static void check_statements(const char *ir, const char *expected) {
    buffer_t out = {0};
    statements_write(ir, SIZE_MAX, &out);
    CHECK_CONTAINS(buffer_slice(&out).data, expected);
    CHECK_EQUAL(out.size, strlen(expected));
    buffer_release(&out);
}

static void statements_lose_names_numbers_and_metadata(void) {
    static const char *const CASES[][2] = {
        {"  %a.b = add nsw i32 %1, -7, !tbaa !3", "<%ID> = add nsw i32 <%ID>, <INT>\n"},
        {"  store double 1.5e+00, ptr @g, align 8", "store double <FLOAT>, ptr <@ID>, align 8\n"},
        {"  ret x86_fp80 0xK4000", "ret x86_fp80 <FLOAT>\n"},
        {"  %p = phi i8 [ 0, %a ]", "<%ID> = phi i8 [ 0, <%ID> ]\n"},
        {"  call void @f(i32 1, metadata !9) #2", "call void <@ID>(i32 <INT>)\n"},
        {"@s = constant [3 x i8] c\"a!\\00\"", "<@ID> = constant [3 x i8]  <STRING>\n"},
        {"  %e = extractelement <2 x i8> %v, i32 1",
         "<%ID> = extractelement <2 x i8> <%ID>, <TYP> 1\n"},
        {"7:          ; preds = %2, %5", "<LABEL>: ; preds = <LABEL>, <LABEL>\n"},
        {"; a\n\ndeclare void @f()\n!0 = !{}\n}\n  ]\n$c = comdat any\n@a = alias i8, ptr @b", ""},
        {"%s = type { %s2, i8 }\n%s2 = type { i1 }\n%0 = type { i8 }\n  %0 = alloca %s",
         "<%ID> = alloca { { i1 }, i8 }\n"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        check_statements(CASES[i][0], CASES[i][1]);
    }
}

static void a_struct_that_doubles_at_every_level_stays_small(void) {
    buffer_t ir = {0};
    buffer_append_text(&ir, "%s0 = type { i8 }\n");
    for (int i = 1; i <= 200; i++) {
        char line[80];
        text_print(line, sizeof line, "%%s%d = type { %%s%d, %%s%d }\n", i, i - 1, i - 1);
        buffer_append_text(&ir, line);
    }
    buffer_append_text(&ir, "  %a = alloca %s50\n  %b = alloca %s1\n  %c = alloca %s200\n");
    buffer_t out = {0};
    statements_write(ir.data, SIZE_MAX, &out);
    CHECK_CONTAINS(out.data, "<%ID> } }\n<%ID> = alloca { { i8 }, { i8 } }\n");
    CHECK(out.size < 40000);
    buffer_release(&out);
    buffer_release(&ir);
}

static void statements_equal_those_of_compilergym(void) {
    glob_t found;
    CHECK(glob(SOURCE_FOLDER "/tests/golden/*.json", 0, NULL, &found) == 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        buffer_t file = {0};
        err_t err;
        CHECK_OK(file_read(found.gl_pathv[i], 16 * MIB, &file, &err), err);
        cJSON *json = cJSON_Parse(file.data);
        buffer_t expected = {0};
        for (cJSON *at = cJSON_GetObjectItem(json, "Inst2vecPreprocessedText")->child; at;
             at = at->next) {
            buffer_append_text(&expected, at->valuestring);
            buffer_append_text(&expected, "\n");
        }
        check_statements(cJSON_GetObjectItem(json, "Ir")->valuestring,
                         buffer_slice(&expected).data);
        buffer_release(&expected);
        cJSON_Delete(json);
        buffer_release(&file);
    }
    globfree(&found);
}

static void the_lexer_knows_each_kind_of_token(void) {
    buffer_t arrays = {0};
    lexer_write("@\"a b\" = c\"x;\\\\\" ; note\n$c @0 %1 %n #3 !tbaa !7 ...\n"
                "9:\nl.1: i32 ptr -5 1.0e+10 0xK1F poison memory(argmem: read) wibble",
                &arrays);
    buffer_t kinds = {0};
    array_t ids = arrays_find(buffer_slice(&arrays), "token_id");
    for (size_t i = 0; i < array_count(ids); i++) {
        buffer_append_text(&kinds, entries_name(SPACE_LEXED, (size_t)array_number(ids, i)));
        buffer_append_text(&kinds, " ");
    }
    CHECK_CONTAINS(kinds.data, "GlobalVar equal kw_c StringConstant ComdatVar GlobalID LocalVarID "
                               "LocalVar AttrGrpID MetadataVar exclaim APSInt dotdotdot LabelID "
                               "LabelStr Type Type APSInt APFloat APFloat kw_poison kw_memory "
                               "lparen kw_argmem colon kw_read rparen kw_other ");
    static const char VALUES[] = "a b\0x;\\5C\0c\0n\0tbaa\0l.1";
    CHECK(slice_equal(arrays_find(buffer_slice(&arrays), "token_value").data,
                      (slice_t){VALUES, sizeof VALUES}));
    CHECK(
        !arrays_find(slice_head(buffer_slice(&arrays), arrays.size - 1), "token_value").data.data);
    buffer_release(&kinds);
    buffer_release(&arrays);
}

static void sections_are_read_in_every_class_and_byte_order(void) {
    static const char *const TRIPLES[] = {"x86_64", "i686", "aarch64", "powerpc", "s390x"};
    codegen_t *codegen = codegen_new(fixture_engine());
    for (size_t i = 0; i < COUNT_OF(TRIPLES); i++) {
        char *ir = text_format("target triple = \"%s-unknown-linux-gnu\"\n"
                               "@r = constant [5 x i8] c\"hello\"\n@d = global [3 x i8] c\"abc\"\n"
                               "@z = global [99 x i8] zeroinitializer\n"
                               "define void @f() nounwind {\n ret void\n}\n",
                               TRIPLES[i]);
        state_t *state = fixture_load(slice_of(ir));
        object_t object = {0};
        sections_t sections = {0};
        err_t err;
        CHECK_OK(codegen_emit(codegen, fixture_bitcode(state), (codegen_options_t){2, true},
                              &object, &err),
                 err);
        CHECK_OK(sections_add(&sections, buffer_slice(&object.file), &err), err);
        CHECK(sections.code_bytes >= 1 && sections.code_bytes <= 4);
        CHECK_EQUAL(sections.read_only_bytes, 5);
        CHECK_EQUAL(sections.data_bytes, 3);
        CHECK(sections_add(&sections, slice_head(buffer_slice(&object.file), 100), &err));
        CHECK_CONTAINS(err.message, "truncated");
        buffer_release(&object.file);
        state_release(&state);
        free(ir);
    }
    codegen_destroy(&codegen);
}

static void a_module_prints_alike_under_a_limit_on_files(void) {
    LLVMModuleRef module = LLVMModuleCreateWithNameInContext("a module", LLVMContextCreate());
    char *expected = LLVMPrintModuleToString(module);
    struct rlimit usual;
    CHECK(getrlimit(RLIMIT_FSIZE, &usual) == 0);
    const struct rlimit limits[] = {{8, usual.rlim_max}, usual};
    char *texts[COUNT_OF(limits)];
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        CHECK(setrlimit(RLIMIT_FSIZE, &limits[i]) == 0);
        texts[i] = print_module(module);
    }
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        CHECK(strcmp(texts[i], expected) == 0);
        free(texts[i]);
    }
    LLVMDisposeMessage(expected);
    LLVMContextDispose(LLVMGetModuleContext(module));
}

static void observing_leaves_the_state_as_it_is(void) {
    buffer_t bitcode =
        fixture_compile(SOURCE_FOLDER "/programs/builtin-v0/ledger.cpp", (slice_t){0}, NULL);
    state_t *seen = fixture_load(buffer_slice(&bitcode));
    state_t *unseen = fixture_load(buffer_slice(&bitcode));
    observer_t *observer = observer_new(fixture_engine());
    static const char *const STEPS[] = {"default<O2>", "strip", "function(instcombine)"};
    for (size_t i = 0; i < COUNT_OF(STEPS); i++) {
        fixture_step(&seen, STEPS[i]);
        fixture_step(&unseen, STEPS[i]);
        CHECK(same_state(seen, unseen));
        for (space_t space = 0; space < SPACE_COUNT; space++) {
            arena_t arena = {0};
            value_t value = {0};
            err_t err;
            query_t query = query_of(space);
            query.codegen_level = 0;
            if (space_source(space) == space && space < SPACE_BITCODE_FILE) {
                CHECK_OK(observe(observer, seen, query, true, &arena, &value, &err), err);
                CHECK(value.kind == VALUE_INTEGER || value.data.size > 0);
            }
            arena_release(&arena);
        }
    }
    observer_destroy(&observer);
    state_release(&seen);
    state_release(&unseen);
    buffer_release(&bitcode);
}

TEST_MAIN(TEST(statements_lose_names_numbers_and_metadata),
          TEST(a_struct_that_doubles_at_every_level_stays_small),
          TEST(statements_equal_those_of_compilergym), TEST(the_lexer_knows_each_kind_of_token),
          TEST(sections_are_read_in_every_class_and_byte_order),
          TEST(a_module_prints_alike_under_a_limit_on_files),
          TEST(observing_leaves_the_state_as_it_is))
