#include "common/base/digest.h"
#include "tests/c/check.h"

#include <stdlib.h>

static void check_changes(void (*change)(char *), const char *text, const char *expected) {
    char *copy = text_copy(slice_of(text));
    change(copy);
    CHECK(strcmp(copy, expected) == 0);
    free(copy);
}

static void well_formed_utf8_is_kept(void) {
    const char *text = "a\xc2\x80\xe0\xa0\x80\xed\x9f\xbf\xf0\x90\x80\x80\xf4\x8f\xbf\xbf";
    check_changes(text_make_utf8, text, text);
}

static void other_bytes_are_replaced(void) {
    check_changes(text_make_utf8, "\xc0\x80", "??");           // overlong
    check_changes(text_make_utf8, "\xe0\x9f\xbf", "???");      // overlong
    check_changes(text_make_utf8, "\xed\xa0\x80", "???");      // a surrogate
    check_changes(text_make_utf8, "\xf4\x90\x80\x80", "????"); // past U+10FFFF
    check_changes(text_make_utf8, "a\xe2\x82", "a??");         // cut short
}

static void a_line_has_single_inner_blanks(void) {
    check_changes(text_make_line, "\n a\r\n\tb  c\x1b ", "a b c");
    check_changes(text_make_line, " \n", "");
}

static void an_absent_slice_compares_as_empty(void) {
    CHECK(slice_is((slice_t){0}, "") && slice_starts_with((slice_t){0}, ""));
    CHECK(!slice_is((slice_t){0}, "a") && !slice_starts_with(slice_of("a"), "ab"));
    CHECK(text_ends_with("a.bc", ".bc") && !text_ends_with("c", ".bc"));
}

static void an_error_may_quote_itself_and_is_cut_to_fit(void) {
    err_t err;
    err_format(&err, OPTFLEET_SYSTEM, "inner\n%02000d", 0);
    err_format(&err, OPTFLEET_FAILED, "outer: %s", err.message);
    CHECK(slice_starts_with(slice_of(err.message), "outer: inner 000"));
    CHECK_EQUAL(strlen(err.message), sizeof err.message - 1);
}

// The value is that of Python's hashlib.blake2b(b"abc", digest_size=20).
static void a_digest_is_blake2b_160(void) {
    digest_t digest = digest_of(slice_of("abc"));
    CHECK_CONTAINS(digest_hex(&digest).text, "384264f676f39536840523f284921cdc68b6846b");
}

TEST_MAIN(TEST(well_formed_utf8_is_kept), TEST(other_bytes_are_replaced),
          TEST(a_line_has_single_inner_blanks), TEST(an_absent_slice_compares_as_empty),
          TEST(an_error_may_quote_itself_and_is_cut_to_fit), TEST(a_digest_is_blake2b_160))
