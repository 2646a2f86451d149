// The fixed heap against a model, under seeded random allocations, copies and restores.
#include "common/base/memory.h"
#include "tests/c/check.h"
#include "worker/ir/allocator.h"

enum { SLOTS = 2000, ROUNDS = 20, CALLS_PER_ROUND = 10000 };

typedef struct {
    unsigned char *block;
    size_t bytes;
} slot_t;

static void check_whole(const slot_t *slots, size_t index) {
    for (size_t at = 0; slots[index].block && at < slots[index].bytes; at += 1 + (at / 8)) {
        CHECK_EQUAL(slots[index].block[at], (unsigned char)index);
    }
}

// Returns a digest of the addresses that were handed out.
static uintptr_t churn(heap_t *heap, slot_t *slots, random_t random) {
    uintptr_t addresses = 0;
    for (size_t call = 0; call < CALLS_PER_ROUND; call++) {
        size_t index = random_below(&random, SLOTS);
        slot_t *slot = &slots[index];
        check_whole(slots, index);
        if (slot->block) {
            heap_free(heap, slot->block);
            slot->block = NULL;
            continue;
        }
        slot->bytes = random_below(&random, (uint64_t)1 << (3 + random_below(&random, 13)));
        slot->block = memset(heap_allocate(heap, slot->bytes), (int)index, slot->bytes);
        CHECK((uintptr_t)slot->block % HEAP_ALIGNMENT == 0);
        CHECK(heap_block_bytes(heap, slot->block) >= slot->bytes);
        addresses = (addresses * 31) + (uintptr_t)slot->block;
    }
    return addresses;
}

static void a_restored_heap_has_its_blocks_and_its_future(void) {
    heap_t *heap = allocator_heap(HEAP_OBJECTS);
    static slot_t slots[SLOTS];
    static slot_t saved_slots[SLOTS];
    for (uint64_t round = 0; round < ROUNDS; round++) {
        size_t bytes = heap_copy_bytes(heap);
        char *copy = memory_new(bytes, 1);
        CHECK(heap_save(heap, copy) == copy + bytes);
        memcpy(saved_slots, slots, sizeof slots);
        uintptr_t first = churn(heap, slots, (random_t){round});
        CHECK(heap_restore(heap, copy) == copy + bytes);
        memcpy(slots, saved_slots, sizeof slots);
        CHECK(churn(heap, slots, (random_t){round}) == first);
        free(copy);
    }
    CHECK(!heap_is_empty(heap));
    for (size_t i = 0; i < SLOTS; i++) {
        check_whole(slots, i);
        if (slots[i].block) {
            heap_free(heap, slots[i].block);
        }
    }
    CHECK(heap_is_empty(heap));
    CHECK(heap_copy_bytes(heap) < MIB / 2);
}

static void a_scope_decides_where_memory_comes_from(void) {
    char *base = allocator_heap(HEAP_BUFFERS)->base;
    scope_t scope = allocator_use(SCOPE_WORKSPACE);
    char *inside = text_copy(slice_of("inside"));
    allocator_use(scope);
    char *outside = text_copy(slice_of("outside"));
    inside = memory_check(realloc(inside, MIB));
    CHECK((size_t)(inside - base) < HEAP_MOST_BYTES && strcmp(inside, "inside") == 0);
    CHECK((size_t)(outside - base) >= HEAP_MOST_BYTES);
    free(inside);
    free(outside);
    CHECK(heap_is_empty(allocator_heap(HEAP_BUFFERS)));
}

TEST_MAIN(TEST(a_restored_heap_has_its_blocks_and_its_future),
          TEST(a_scope_decides_where_memory_comes_from))
