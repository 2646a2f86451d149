#include "common/env/vector.h"
#include "tests/c/logger/fixture.h"

static void packing_keeps_every_value_in_the_least_width(void) {
    static const int64_t EDGES[][2] = {{127, 1},   {-128, 1},      {128, 2},       {-129, 2},
                                       {32768, 4}, {INT32_MIN, 4}, {1LL << 31, 8}, {INT64_MIN, 8}};
    for (size_t i = 0; i < COUNT_OF(EDGES); i++) {
        const int64_t values[] = {-1, EDGES[i][0], 5};
        slice_t packed = vector_pack((slice_t){(const char *)values, sizeof values});
        CHECK(packed.data[0] == EDGES[i][1] && vector_length(packed) == COUNT_OF(values));
        for (size_t j = 0; j < COUNT_OF(values); j++) {
            CHECK(vector_at(packed, j) == values[j]);
        }
        free((void *)packed.data);
    }
}

static message_t with_vectors(fixture_t *f, uint64_t first, size_t count) {
    message_t log = fixture_rows(f, "aa", first, count);
    for (size_t i = 0; i < log.episodes.count; i++) {
        log.episodes.at[i].vector_space = slice_of("Autophase");
    }
    for (size_t i = 0; i < count; i++) {
        log.rows.at[i].vector = log.rows.at[i].next_vector = slice_of("\1abc");
    }
    return log;
}

static void each_state_has_one_vector_across_growth_and_a_restart(void) {
    fixture_t *f = fixture_new();
    for (uint64_t first = 0; first < 10000; first += 5000) {
        fixture_open(f);
        CHECK_EQUAL(fixture_send(f, with_vectors(f, first, 5000))->next, first + 5000);
        fixture_close(f);
    }
    CHECK_TEXT(fixture_query(f, "SELECT count(*) FROM Vectors; SELECT count(*) FROM Steps s JOIN "
                                "Vectors v ON v.id = s.vector AND v.state = s.state"),
               "10001;10000");
    fixture_destroy(&f);
}

static void a_malformed_vector_or_a_stray_note_is_refused(void) {
    fixture_t *f = fixture_new();
    fixture_open(f);
    message_t log = with_vectors(f, 0, 1);
    log.rows.at[0].vector = slice_of("\2abc");
    CHECK_CONTAINS(fixture_send(f, log)->message, "a logged vector");
    log = fixture_rows(f, "aa", 0, 1);
    log.notes.at = &(note_t){.episode = 9};
    log.notes.count = 1;
    CHECK_CONTAINS(fixture_send(f, log)->message, "note 0 names episode 9");
    fixture_check_rows(f, "aa", 0);
    fixture_destroy(&f);
}

TEST_MAIN(TEST(packing_keeps_every_value_in_the_least_width),
          TEST(each_state_has_one_vector_across_growth_and_a_restart),
          TEST(a_malformed_vector_or_a_stray_note_is_refused))
