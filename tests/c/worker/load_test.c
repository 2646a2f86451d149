#include "tests/c/worker/fixture.h"
#include "worker/ir/producer.h"

static const char SQUARE[] = "define i32 @square(i32 %x) {\n%y = mul i32 %x, %x\nret i32 %y\n}\n";
static const char CALLER[] = "declare i32 @square(i32)\n"
                             "define i32 @main() {\n%y = call i32 @square(i32 3)\nret i32 %y\n}\n";
static const char SUM[] = "int sum(int n) { int s = 0; while (n) { s += n--; } return s; }\n";

static err_t refusal_of(const blob_t *sources, size_t count) {
    state_t *state = NULL;
    const char *notice = NULL;
    err_t err;
    CHECK_EQUAL(load_program(fixture_engine(), sources, count, &state, &notice, &err),
                OPTFLEET_BAD_PROGRAM);
    CHECK(!state && !strchr(err.message, '\n'));
    return err;
}

static void check_refused(slice_t file, const char *reason) {
    blob_t source = fixture_source("given", file);
    err_t err = refusal_of(&source, 1);
    CHECK_CONTAINS(err.message, "given");
    CHECK_CONTAINS(err.message, reason);
}

static buffer_t bitcode_of(const char *text) {
    state_t *state = fixture_load(slice_of(text));
    buffer_t bitcode = {0};
    slice_t saved = fixture_bitcode(state);
    buffer_append(&bitcode, saved.data, saved.size);
    state_release(&state);
    return bitcode;
}

static void check_same(slice_t one, slice_t other) {
    state_t *first = fixture_load(one);
    state_t *second = fixture_load(other);
    CHECK(same_state(first, second));
    state_release(&first);
    state_release(&second);
}

static void an_empty_file_or_program_is_refused(void) {
    check_refused(slice_of(""), "is empty");
    CHECK_CONTAINS(refusal_of(NULL, 0).message, "at least one source");
}

static void truncated_bitcode_is_refused(void) {
    buffer_t bitcode = bitcode_of(SQUARE);
    for (size_t size = 4; size < bitcode.size; size += 37) {
        check_refused((slice_t){bitcode.data, size}, "truncated");
    }
    // Cuts inside the tables at the end, at whole words.
    for (size_t size = bitcode.size - 4; size > bitcode.size - 200; size -= 4) {
        check_refused((slice_t){bitcode.data, size}, "truncated");
    }
    buffer_release(&bitcode);
}

static void damaged_bitcode_is_refused(void) {
    buffer_t bitcode = bitcode_of(SQUARE);
    memset(bitcode.data + bitcode.size / 2, 0xff, bitcode.size / 4);
    check_refused(buffer_slice(&bitcode), "damaged");
    buffer_release(&bitcode);
}

static void bad_text_is_refused_with_its_line(void) {
    check_refused(slice_head(slice_of(SQUARE), 40), "given:2:");
    check_refused(slice_of(SUM), "given:1:1");
    check_refused((slice_t){"\177ELF\2\1\0\0", 8}, "machine code");
}

static void invalid_ir_is_refused(void) {
    check_refused(slice_of("define i32 @f() {\n%x = add i32 %x, 1\nret i32 %x\n}"), "invalid IR");
}

static void a_target_without_a_back_end_can_be_stepped(void) {
    state_t *state = fixture_load(slice_of("target triple = \"z80-unknown-none\"\n"
                                           "define i8 @f(i8 %x) { %y = add i8 %x, 0  ret i8 %y }"));
    fixture_step(&state, "instsimplify");
    CHECK_EQUAL(state->summary.instructions, 1);
    state_release(&state);
}

static void data_that_does_not_match_its_id_is_refused(void) {
    blob_t source = fixture_source("given", slice_of(SQUARE));
    source.id.bytes[0] ^= 1;
    CHECK_CONTAINS(refusal_of(&source, 1).message, "does not match its id");
}

static void newer_bitcode_is_refused_with_both_versions(void) {
    buffer_t bitcode = bitcode_of(SQUARE);
    producer_t own = producer_of(buffer_slice(&bitcode));
    CHECK(strcmp(own.version, LLVM_VERSION_STRING) == 0);
    // The version's first digit is six bits somewhere in the first block. Make it a 9.
    bool forged = false;
    for (size_t bit = 96; bit < 256 && !forged; bit++) {
        uint16_t before;
        memcpy(&before, bitcode.data + bit / 8, 2);
        uint16_t after = (uint16_t)((before & ~(63U << bit % 8)) | 61U << bit % 8);
        memcpy(bitcode.data + bit / 8, &after, 2);
        producer_t producer = producer_of(buffer_slice(&bitcode));
        forged = producer.version[0] == '9' && strcmp(producer.version + 1, own.version + 1) == 0;
        memcpy(bitcode.data + bit / 8, forged ? &after : &before, 2);
    }
    CHECK(forged);
    char both[100];
    text_print(both, sizeof both, "LLVM 9%s, and the workers have LLVM %s", own.version + 1,
               own.version);
    check_refused(buffer_slice(&bitcode), both);
    buffer_release(&bitcode);
}

static void newer_text_is_refused_only_if_it_does_not_parse(void) {
#define NEWER "!llvm.ident = !{!0}\n!0 = !{!\"clang version 99.1.0\"}\n"
    check_refused(slice_of(NEWER "declare void @f(ptr newfangled)"),
                  "LLVM 99.1.0, and the workers have LLVM " LLVM_VERSION_STRING);
    state_t *state = fixture_load(slice_of(NEWER));
    state_release(&state);
}

static void optnone_is_repaired_with_a_notice(void) {
    buffer_t bitcode = fixture_compile("-", slice_of(SUM), "-O0");
    blob_t source = fixture_source("sum", buffer_slice(&bitcode));
    state_t *state = NULL;
    const char *notice = NULL;
    err_t err;
    CHECK_OK(load_program(fixture_engine(), &source, 1, &state, &notice, &err), err);
    CHECK_CONTAINS(notice, "optnone");
    uint64_t before = state->summary.instructions;
    fixture_step(&state, "mem2reg");
    CHECK(state->summary.instructions < before);
    state_release(&state);
    buffer_release(&bitcode);
}

static void a_byte_order_mark_and_crlf_change_nothing(void) {
    buffer_t windows = {0};
    buffer_append_text(&windows, "\xef\xbb\xbf");
    for (const char *at = SQUARE; *at; at++) {
        buffer_append(&windows, *at == '\n' ? "\r\n" : at, *at == '\n' ? 2 : 1);
    }
    check_same(buffer_slice(&windows), slice_of(SQUARE));
    buffer_release(&windows);
}

static void text_and_bitcode_are_linked_into_one(void) {
    buffer_t square = bitcode_of(SQUARE);
    blob_t sources[] = {fixture_source("main.ll", slice_of(CALLER)),
                        fixture_source("square.bc", buffer_slice(&square))};
    state_t *state = NULL;
    const char *notice = NULL;
    err_t err;
    CHECK_OK(load_program(fixture_engine(), sources, 2, &state, &notice, &err), err);
    CHECK(!notice);
    fixture_step(&state, "inline");
    char *text = fixture_print(state);
    CHECK_CONTAINS(text, "ret i32 9");
    free(text);
    state_release(&state);
    buffer_release(&square);
}

static void a_symbol_defined_twice_is_named(void) {
    blob_t sources[] = {fixture_source("one.ll", slice_of(SQUARE)),
                        fixture_source("two.ll", slice_of(SQUARE))};
    err_t err = refusal_of(sources, 2);
    CHECK_CONTAINS(err.message, "cannot link two.ll");
    CHECK_CONTAINS(err.message, "square");
}

static void debug_info_is_stripped(void) {
    buffer_t with = fixture_compile("-", slice_of(SUM), "-g");
    buffer_t without = fixture_compile("-", slice_of(SUM), NULL);
    CHECK(with.size > without.size);
    state_t *state = fixture_load(buffer_slice(&with));
    state_t *bare = fixture_load(buffer_slice(&without));
    char *text = fixture_print(state);
    CHECK(!strstr(text, "!DI") && !strstr(text, "dbg"));
    CHECK(memcmp(fixture_features(state), fixture_features(bare), sizeof(features_t)) == 0);
    check_same(slice_of(text), buffer_slice(&with));
    free(text);
    state_release(&state);
    state_release(&bare);
    buffer_release(&with);
    buffer_release(&without);
}

TEST_MAIN(TEST(an_empty_file_or_program_is_refused), TEST(truncated_bitcode_is_refused),
          TEST(damaged_bitcode_is_refused), TEST(bad_text_is_refused_with_its_line),
          TEST(invalid_ir_is_refused), TEST(a_target_without_a_back_end_can_be_stepped),
          TEST(data_that_does_not_match_its_id_is_refused),
          TEST(newer_bitcode_is_refused_with_both_versions),
          TEST(newer_text_is_refused_only_if_it_does_not_parse),
          TEST(optnone_is_repaired_with_a_notice), TEST(a_byte_order_mark_and_crlf_change_nothing),
          TEST(text_and_bitcode_are_linked_into_one), TEST(a_symbol_defined_twice_is_named),
          TEST(debug_info_is_stripped))
