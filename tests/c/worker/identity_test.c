// Ids tell apart all that printed IR does, and nothing else.
#include "tests/c/worker/fixture.h"

// A module with one hole, and two ways to fill it.
typedef struct {
    const char *module;
    const char *fillings[2];
} pair_t;

#define BODY(lines) "define i32 @f(i32 %x, ptr %p, float %y) {\n" lines "\nret i32 %x\n}\n"

static const pair_t DIFFERENT[] = {
    {BODY("add ? i32 %x, 1"), {"", "nsw"}},
    {BODY("add ? i32 %x, 1"), {"nuw", "nsw"}},
    {BODY("add i32 %x, ?"), {"1", "2"}},
    {BODY("udiv ? i32 %x, 2"), {"", "exact"}},
    {BODY("or ? i32 %x, 2"), {"", "disjoint"}},
    {BODY("zext ? i32 %x to i64"), {"", "nneg"}},
    {BODY("trunc ? i32 %x to i8"), {"", "nuw"}},
    {BODY("icmp ? i32 %x, 2"), {"ult", "slt"}},
#if LLVM_VERSION_MAJOR >= 20
    {BODY("icmp ? ult i32 %x, 2"), {"", "samesign"}},
#endif
    {BODY("fadd ? float %y, %y"), {"nnan", "ninf"}},
    {BODY("fadd float %y, ?"), {"0.0", "-0.0"}},
    {BODY("getelementptr ? i8, ptr %p, i64 1"), {"nusw", "inbounds"}},
    {BODY("getelementptr ?, ptr %p, i64 1"), {"i8", "i16"}},
    {BODY("load i32, ptr %p, align ?"), {"4", "8"}},
    {BODY("load ? i32, ptr %p"), {"", "volatile"}},
    {BODY("load atomic i32, ptr %p ?, align 4"), {"acquire", "seq_cst"}},
    {BODY("fence syncscope(\"?\") acquire"), {"one", "two"}},
    {BODY("store i32 ?, ptr %p"), {"undef", "poison"}},
    {BODY("? call i32 @f(i32 1, ptr %p, float %y)"), {"", "tail"}},
    {BODY("call i32 @f(i32 1, ptr %p, float %y) [\"?\"()]"), {"one", "two"}},
    {BODY("call void asm \"?\", \"\"()"), {"nop", "pause"}},
    {BODY("load i32, ptr %p, !range !{i32 0, i32 ?}"), {"10", "100"}},
    {BODY("load i32, ptr %p, !? !{}"), {"one", "two"}},
    {BODY("load i32, ptr %p, !mine !0") "!0 = ? !{}", {"", "distinct"}},
    {BODY("load i32, ptr %p, !mine !{!{!\"?\"}}"), {"one", "two"}},
    {BODY("switch i32 %x, label %a [i32 ?, label %a]\na:"), {"1", "2"}},
    {BODY("alloca ? ptr"), {"", "inalloca"}},
    {BODY("alloca ? ptr"), {"", "swifterror"}},
    {BODY("alloca i8, align ?"), {"1", "4294967296"}},
    {BODY("fence ? acquire"), {"", "syncscope(\"singlethread\")"}},
    {BODY("fence ? acquire"), {"", "syncscope(\"one\")"}},
    {BODY("store atomic i32 0, ptr %p ? release, align 4"), {"", "syncscope(\"one\")"}},
    {BODY("store float ?, ptr %p"), {"0x7FF4000000000000", "0x7FFC000000000000"}},
    {BODY("store x86_fp80 ?, ptr %p"), {"0xK3FFF8000000000000000", "0xK3FFF8000000000000001"}},
    {BODY("store i128 ?, ptr %p"), {"1", "18446744073709551617"}},
    {BODY("store ptr getelementptr ? (i8, ptr @f, i64 8), ptr %p"), {"", "inrange(0, 8)"}},
    {BODY("store ptr getelementptr inrange(0, ?) (i8, ptr @f, i64 8), ptr %p"), {"8", "16"}},
    {BODY("store i64 add ? (i64 ptrtoint (ptr @f to i64), i64 1), ptr %p"), {"", "nsw"}},
    {BODY("store ptr ? @f, ptr %p"), {"dso_local_equivalent", "no_cfi"}},
    {BODY("store ptr blockaddress(@f, ?), ptr %p\nbr label %a\na:\nbr label %b\nb:"), {"%a", "%b"}},
    {BODY("call range(i32 0, ?) i32 @f(i32 1, ptr %p, float %y)"), {"10", "100"}},
    {BODY("call i32 @f(i32 1, ptr byval(?) %p, float %y)"), {"i8", "i16"}},
    {BODY("call i32 @f(i32 1, ptr %p, float %y) [?]"),
     {"\"a\"(i32 1), \"b\"()", "\"a\"(), \"b\"(i32 1)"}},
    {BODY("call void asm ? \"nop\", \"\"()"), {"", "sideeffect"}},
    {BODY("alloca target(\"spirv.?\")"), {"a", "b"}},
    {BODY("load i32, ptr %p, !srcloc !0") "!0 = ? !{}", {"", "distinct"}},
    {BODY("load i32, ptr %p, !srcloc !0") "!0 = ? !{i32 1}", {"", "distinct"}},
    {BODY("load i32, ptr %p, !srcloc !0") "!0 = ? !{null}", {"", "distinct"}},
    {BODY("load i32, ptr %p, !srcloc !{?}"), {"", "null"}},
    {BODY("load i32, ptr %p, !srcloc !{?}"), {"i32 1", "!{i32 1}"}},
    {BODY("load i32, ptr %p, !srcloc !{!{?}, null}"), {"", "null"}},
    {BODY("load i32, ptr %p, !srcloc !{!0, null}") "!0 = ? !{i32 1}", {"", "distinct"}},
    {BODY("load i32, ptr %p, !srcloc !0") "!0 = distinct !{!0, !{?}}", {"", "null"}},
    // Alike in shape, and apart only in what is one and the same.
    {"!0 = distinct !{}\n!1 = distinct !{}\n"
     "define void @g(ptr %p) {\nload i32, ptr %p, !srcloc !0\nret void\n}\n" BODY(
         "load i32, ptr %p, !srcloc ?"),
     {"!0", "!1"}},
    {"!n = !{!0}\n!0 = distinct !{i32 1}\n!1 = distinct !{i32 1}\n" BODY(
         "load i32, ptr %p, !srcloc ?"),
     {"!0", "!1"}},
    {"%0 = type {i32}\n%1 = type {i32}\n@g = external global %0\n" BODY("alloca ?"), {"%0", "%1"}},
    {"%0 = type {i32}\n%1 = type {i32}\ndeclare void @p()\ndefine void @g() personality ptr "
     "getelementptr (%0, ptr @p, i64 1) {\nalloca ?\nret void\n}",
     {"%0", "%1"}},
    {"@0 = global i32 0\n@1 = global i32 0\n" BODY("load i32, ptr ?"), {"@0", "@1"}},
    {"define ? void @g() {\nret void\n}", {"", "dso_local"}},
    {"define void @g() partition \"?\" {\nret void\n}", {"one", "two"}},
    {"define void @g() prefix i32 ? {\nret void\n}", {"1", "2"}},
    {"$a = comdat any\n$b = comdat any\n@g = global i32 0, comdat(?)", {"$a", "$b"}},
    {"@g = global i32 0 ?", {"", ", no_sanitize_address"}},
    {"@g = global i32 0 \"key\"=\"?\"", {"one", "two"}},
    {"@g = ?", {"external global i32", "global i32 poison"}},
    {"declare range(i32 0, ?) i32 @g()", {"10", "100"}},
    {"declare void @g(ptr dereferenceable(?))", {"4", "8"}},
    {"declare void @g() memory(?)", {"read", "argmem: read"}},
    {"declare void @g() \"key\"=\"?\"", {"one", "two"}},
    {"declare ? void @g()", {"", "dso_local"}},
    {"declare ? void @g()", {"", "fastcc"}},
    {"declare void @?()", {"g", "h"}},
    {"@g = global [2 x i32] [i32 1, i32 ?]", {"2", "3"}},
    {"@g = global [2 x i8] c\"?\"", {"ab", "ac"}},
    {"@g = ? global i32 0", {"", "dso_local"}},
    {"@g = ? global i32 0", {"internal", "private"}},
    {"@g = ? global i32 0", {"", "thread_local"}},
    {"@g = ? global i32 0", {"unnamed_addr", "local_unnamed_addr"}},
    {"@g = ? i32 0", {"global", "constant"}},
    {"@g = global i32 0, section \"?\"", {"one", "two"}},
    {"$g = comdat ?\n@g = global i32 0, comdat", {"any", "largest"}},
    {"%s = type ?\n@g = external global %s", {"{i32}", "<{i32}>"}},
    {"?", {"%a = type {i32}\n@g = external global %a", "%b = type {i32}\n@g = external global %b"}},
    {"!llvm.module.flags = !{!0}\n!0 = !{i32 1, !\"wchar_size\", i32 ?}", {"2", "4"}},
    {"module asm \"# ?\"", {"one", "two"}},
    {"target triple = \"?-unknown-linux-gnu\"", {"x86_64", "aarch64"}},
};

static const pair_t ALIKE[] = {
    {BODY("%? = add i32 %x, 1"), {"one", "two"}},
    {BODY("br ?:"), {"label %a\na", "label %b\nb"}},
    {"source_filename = \"?\"\n" BODY(""), {"one.c", "two.c"}},
    {BODY("? "), {"", "; a comment"}},
    {BODY("") "?", {"", "%unused = type {i32}\n!0 = !{!\"unused\"}"}},
    {BODY("add i32 %x, 1\nadd i32 %x, 2\nret i32 0\na:\nret i32 0\n?\n}\n"
          "define i32 @g(i32 %x) {"),
     {"", "uselistorder i32 %x, {1, 0}"}},
    {BODY("load i32, ptr %p, ?"),
     {"!one !{}, !range !{i32 0, i32 1}", "!range !{i32 0, i32 1}, !one !{}"}},
};

static state_t *load_filled(const pair_t *pair, size_t which) {
    const char *hole = strchr(pair->module, '?');
    char *text = text_format("%.*s%s%s\n", (int)(hole - pair->module), pair->module,
                             pair->fillings[which], hole + 1);
    state_t *state = fixture_load(slice_of(text));
    free(text);
    return state;
}

static void check_pair(const pair_t *pair, bool alike) {
    state_t *states[2];
    char *texts[2];
    for (size_t i = 0; i < 2; i++) {
        states[i] = load_filled(pair, i);
        texts[i] = fixture_print(states[i]);
        state_t *from_text = fixture_load(slice_of(texts[i]));
        state_t *from_bitcode = fixture_load(fixture_bitcode(states[i]));
        state_t *imported = fixture_import(states[i]);
        state_release(&imported);
        if (!same_state(states[i], from_text) || !same_state(states[i], from_bitcode)) {
            check_fail(__FILE__, __LINE__, "this loads to another id once saved:\n%s", texts[i]);
        }
        state_release(&from_text);
        state_release(&from_bitcode);
    }
    if (same_state(states[0], states[1]) != alike || (strcmp(texts[0], texts[1]) == 0) != alike) {
        check_fail(__FILE__, __LINE__, "wrongly %s:\n%s\n%s", alike ? "apart" : "alike", texts[0],
                   texts[1]);
    }
    for (size_t i = 0; i < 2; i++) {
        state_release(&states[i]);
        free(texts[i]);
    }
}

static void modules_that_differ_in_one_property_get_different_ids(void) {
    for (size_t i = 0; i < COUNT_OF(DIFFERENT); i++) {
        check_pair(&DIFFERENT[i], false);
    }
}

static void what_is_not_content_leaves_the_id_alone(void) {
    for (size_t i = 0; i < COUNT_OF(ALIKE); i++) {
        check_pair(&ALIKE[i], true);
    }
}

// Clang gives the bounds of an inrange 32 bits, and the text parser 64.
static void a_virtual_table_has_one_id_in_bitcode_and_in_text(void) {
    buffer_t bitcode =
        fixture_compile(SOURCE_FOLDER "/programs/builtin-v0/ledger.cpp", (slice_t){0}, NULL);
    state_t *compiled = fixture_load(buffer_slice(&bitcode));
    char *text = fixture_print(compiled);
    CHECK_CONTAINS(text, "inrange(");
    state_t *parsed = fixture_load(slice_of(text));
    CHECK(same_state(compiled, parsed));
    state_release(&compiled);
    state_release(&parsed);
    free(text);
    buffer_release(&bitcode);
}

static void a_metadata_kind_is_forgotten_with_its_last_use(void) {
    state_t *marked = fixture_load(slice_of(BODY("load i32, ptr %p, !mine !{}")));
    state_t *bare = fixture_load(slice_of(BODY("")));
    CHECK(!same_state(marked, bare));
    fixture_step(&marked, "dce");
    CHECK(same_state(marked, bare));
    state_release(&marked);
    state_release(&bare);
}

TEST_MAIN(TEST(modules_that_differ_in_one_property_get_different_ids),
          TEST(what_is_not_content_leaves_the_id_alone),
          TEST(a_virtual_table_has_one_id_in_bitcode_and_in_text),
          TEST(a_metadata_kind_is_forgotten_with_its_last_use))
