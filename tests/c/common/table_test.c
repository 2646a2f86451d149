#include "common/base/random.h"
#include "common/base/table.h"
#include "tests/c/check.h"

static void count_destruction(void *value) {
    ++*(int *)value;
}

static void the_least_recently_used_entry_goes_first(void) {
    int destroyed[3] = {0};
    table_t *table = table_new(2500, count_destruction);
    table_put(table, slice_of("a"), &destroyed[0], 1000);
    table_put(table, slice_of("b"), &destroyed[1], 1000);
    CHECK(table_get(table, slice_of("a")));
    table_put(table, slice_of("c"), &destroyed[2], 1000);
    CHECK(!table_get(table, slice_of("b")));
    CHECK(destroyed[0] == 0 && destroyed[1] == 1 && table_bytes(table) <= 2500);
    table_destroy(&table);
    CHECK(!table && destroyed[0] == 1 && destroyed[1] == 1 && destroyed[2] == 1);
}

static void the_newest_entry_stays_however_large(void) {
    int values[2];
    table_t *table = table_new(0, NULL);
    table_put(table, slice_of("a"), &values[0], 1000);
    table_put(table, slice_of("b"), &values[1], 1000);
    CHECK(table_count(table) == 1 && table_get(table, slice_of("b")) == &values[1]);
    table_destroy(&table);
}

static void a_value_is_destroyed_unless_it_is_taken(void) {
    int destroyed[3] = {0};
    table_t *table = table_new(TABLE_UNLIMITED, count_destruction);
    table_put(table, slice_of("a"), &destroyed[0], 1);
    table_put(table, slice_of("a"), &destroyed[1], 1);
    table_put(table, slice_of("b"), &destroyed[2], 1);
    CHECK(table_take(table, slice_of("a")) == &destroyed[1]);
    table_remove(table, slice_of("b"));
    CHECK(destroyed[0] == 1 && destroyed[1] == 0 && destroyed[2] == 1);
    CHECK_EQUAL(table_bytes(table), 0);
    table_destroy(&table);
}

static void it_agrees_with_an_array(void) {
    bool present[500] = {0};
    random_t random = {1};
    table_t *table = table_new(TABLE_UNLIMITED, NULL);
    for (size_t round = 0; round < 50000; round++) {
        size_t key = random_below(&random, COUNT_OF(present));
        CHECK(table_get(table, TABLE_KEY(key)) == (present[key] ? &present[key] : NULL));
        present[key] = random_below(&random, 2);
        if (present[key]) {
            table_put(table, TABLE_KEY(key), &present[key], key);
        } else {
            table_remove(table, TABLE_KEY(key));
        }
    }
    table_clear(table);
    CHECK_EQUAL(table_count(table) + table_bytes(table), 0);
    table_destroy(&table);
}

TEST_MAIN(TEST(the_least_recently_used_entry_goes_first),
          TEST(the_newest_entry_stays_however_large), TEST(a_value_is_destroyed_unless_it_is_taken),
          TEST(it_agrees_with_an_array))
