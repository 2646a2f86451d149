#include "common/wire/message.h"
#include "common/wire/prescan.h"
#include "tests/c/check.h"

#include <endian.h>

static bool passes(const void *bytes, size_t size) {
    return prescan_frame((slice_t){bytes, size}, NULL) == OPTFLEET_OK;
}

static void each_tag_has_the_size_that_the_format_gives_it(void) {
    // A tag, and the size of its value when the rest is zeroes.
    static const uint8_t SIZES[][2] = {
        {0x00, 1}, {0x7f, 1}, {0x80, 1}, {0x8f, 31}, {0x9f, 16}, {0xbf, 32}, {0xc0, 1}, {0xc2, 1},
        {0xc3, 1}, {0xc4, 2}, {0xc5, 3}, {0xc6, 5},  {0xc7, 3},  {0xc8, 4},  {0xc9, 6}, {0xca, 5},
        {0xcb, 9}, {0xcc, 2}, {0xcd, 3}, {0xce, 5},  {0xcf, 9},  {0xd0, 2},  {0xd1, 3}, {0xd2, 5},
        {0xd3, 9}, {0xd4, 3}, {0xd5, 4}, {0xd6, 6},  {0xd7, 10}, {0xd8, 18}, {0xd9, 2}, {0xda, 3},
        {0xdb, 5}, {0xdc, 3}, {0xdd, 5}, {0xde, 3},  {0xdf, 5},  {0xff, 1},
    };
    for (size_t i = 0; i < COUNT_OF(SIZES); i++) {
        const uint8_t frame[40] = {SIZES[i][0]};
        for (size_t size = 0; size <= sizeof frame; size++) {
            CHECK_EQUAL(passes(frame, size), size == SIZES[i][1]);
        }
    }
}

static void a_declared_length_must_be_there(void) {
    CHECK(!passes("\xdd\x01\x00\x00\x00", 5));
    CHECK(!passes("\xdf\xff\xff\xff\xff", 5));
    CHECK(!passes("\xc6\xff\xff\xff\xff", 5));
}

static void depth_is_limited(void) {
    uint8_t frame[WIRE_MAX_DEPTH + 2] = {0};
    memset(frame, 0x91, WIRE_MAX_DEPTH + 1);
    CHECK(passes(frame + 1, sizeof frame - 1));
    CHECK(!passes(frame, sizeof frame));
}

static void the_number_of_values_is_limited(void) {
    uint8_t *frame = memory_new(WIRE_MAX_ELEMENTS + 6, 1);
    frame[0] = 0xdd;
    for (uint32_t count = WIRE_MAX_ELEMENTS; count <= WIRE_MAX_ELEMENTS + 1; count++) {
        memcpy(frame + 1, &(uint32_t){htobe32(count)}, sizeof count);
        CHECK_EQUAL(passes(frame, 5 + count), count == WIRE_MAX_ELEMENTS);
    }
    free(frame);
}

TEST_MAIN(TEST(each_tag_has_the_size_that_the_format_gives_it),
          TEST(a_declared_length_must_be_there), TEST(depth_is_limited),
          TEST(the_number_of_values_is_limited))
