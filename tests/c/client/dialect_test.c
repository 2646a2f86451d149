#include "client/observe/dialect.h"
#include "tests/c/check.h"

static void old_and_new_statements_meet(void) {
    static const char *const CASES[][3] = {
        // Then, now, and what both become.
        {"load i8*, i8** <%ID>, align 8", "load ptr, ptr <%ID>, align 8",
         "load ptr, ptr <%ID>, align 8"},
        {"alloca { i32 (...)**, <{ [2 x i8]* }>* }", "alloca { ptr, ptr }", "alloca { ptr, ptr }"},
        {"call void <@ID>(void (i8*)* null, i8* <%ID>)",
         "call void <@ID>(ptr noundef null, ptr align 16 captures(none) <%ID>)",
         "call void <@ID>(ptr null, ptr <%ID>)"},
        {"f(i8* getelementptr inbounds ([2 x i8], [2 x i8]* <@ID>, i64 <INT>), i1 true)",
         "f(ptr noundef <@ID>, i1 true)", "f(ptr <@ID>, i1 true)"},
        {"getelementptr inbounds i8, i8* <%ID>", "getelementptr inbounds nuw i8, ptr <%ID>",
         "getelementptr inbounds i8, ptr <%ID>"},
        {"add nuw <2 x i8> undef, <%ID>", "add nuw <2 x i8> poison, <%ID>",
         "add nuw <2 x i8> undef, <%ID>"},
        {"f({ i8 }* sret <%ID>, i8* nocapture)", "f(ptr writable sret({ i8 }) <%ID>, ptr)",
         "f(ptr sret <%ID>, ptr)"},
    };
    buffer_t out = {0};
    for (size_t i = 0; i < 2 * COUNT_OF(CASES); i++) {
        dialect_neutralise(slice_of(CASES[i / 2][i % 2]), &out);
        CHECK_CONTAINS(out.data, CASES[i / 2][2]);
        CHECK_EQUAL(out.size, strlen(CASES[i / 2][2]));
    }
    dialect_neutralise(slice_of("*)*]*("), &out);
    CHECK(slice_is(buffer_slice(&out), "ptr("));
    buffer_release(&out);
}

TEST_MAIN(TEST(old_and_new_statements_meet))
