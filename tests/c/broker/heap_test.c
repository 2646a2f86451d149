#include "broker/core/heap.h"
#include "common/base/random.h"
#include "tests/c/check.h"

static void the_top_is_always_the_least_member(void) {
    heap_t heap = {0};
    heap_node_t nodes[40] = {0};
    random_t random = {1};
    for (size_t round = 0; round < 20000; round++) {
        heap_node_t *node = &nodes[random_below(&random, COUNT_OF(nodes))];
        if (random_below(&random, 3) == 0) {
            heap_remove(&heap, node);
        } else {
            heap_set(&heap, node, (int64_t)random_below(&random, 100) - 50);
        }
        size_t members = 0;
        for (size_t i = 0; i < COUNT_OF(nodes); i++) {
            members += nodes[i].position > 0;
            CHECK(nodes[i].position == 0 || heap_top(&heap)->key <= nodes[i].key);
        }
        CHECK_EQUAL(heap.count, members);
        CHECK(members == 0 ? !heap_top(&heap) : heap_top(&heap)->position == 1);
    }
    heap_release(&heap);
}

TEST_MAIN(TEST(the_top_is_always_the_least_member))
