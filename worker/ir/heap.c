#include "worker/ir/heap.h"

#include "common/base/memory.h"

#include <sys/mman.h>

enum {
    FINE_CLASSES = 33, // by multiples of the alignment, from 0
    LARGEST_SMALL = 2048,
    NO_BLOCK = UINT16_MAX,
    WORD_BITS = 64,
    MOST_SHUFFLED_GAP = 64, // pages
};

#define MOST_PAGES (HEAP_MOST_BYTES / HEAP_PAGE_BYTES)
#define MAPPING_BYTES (16 * MIB) // the unit of growth; so much is never given back

// The sizes past the fine ones: the largest of which a page holds 6, 5, 4, 3 and 2.
static const uint16_t COARSE_SIZES[] = {672, 816, 1024, 1360, LARGEST_SMALL};

// Page 0 is never used, so that 0 can stand for none.
typedef struct heap_page {
    uint16_t block_bytes; // 0 in the first page of a large block
    uint16_t used;
    uint16_t free;   // the offset of a freed block, which holds that of the next
    uint16_t unused; // the offset from which no block has been handed out
    uint32_t next;   // among the partial pages; of a large block, the number of pages
    uint32_t previous;
} page_t;

static size_t class_of(size_t bytes) {
    size_t size_class = (bytes + HEAP_ALIGNMENT - 1) / HEAP_ALIGNMENT;
    if (size_class < FINE_CLASSES) {
        return size_class + !size_class;
    }
    for (size_class = 0; COARSE_SIZES[size_class] < bytes;) {
        size_class++;
    }
    return FINE_CLASSES + size_class;
}

static char *address_of(const heap_t *heap, size_t page) {
    return heap->base + (page * HEAP_PAGE_BYTES);
}

static size_t words_for(size_t pages) {
    return (pages + WORD_BITS - 1) / WORD_BITS;
}

static void *map(char *at, size_t bytes) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | (at ? MAP_FIXED_NOREPLACE : MAP_NORESERVE);
    char *mapped = mmap(at, bytes, PROT_READ | PROT_WRITE, flags, -1, 0);
    return mapped == MAP_FAILED || (at && mapped != at) ? NULL : mapped;
}

static bool map_up_to(heap_t *heap, size_t pages) {
    while (heap->mapped_bytes < pages * HEAP_PAGE_BYTES) {
        char *end = heap->base + heap->mapped_bytes;
        if (pages >= MOST_PAGES || !map(end, MAPPING_BYTES)) {
            return false;
        }
        madvise(end, MAPPING_BYTES, MADV_HUGEPAGE);
        heap->mapped_bytes += MAPPING_BYTES;
    }
    return true;
}

// Gives back what one large pass has needed.
static void unmap_past(heap_t *heap, size_t pages) {
    size_t kept = (4 * pages * HEAP_PAGE_BYTES / MAPPING_BYTES + 2) * MAPPING_BYTES;
    if (heap->mapped_bytes > kept) {
        munmap(heap->base + kept, heap->mapped_bytes - kept);
        heap->mapped_bytes = kept;
    }
}

// The first page from `from` on that is taken, or that is not; at most the heap's end.
static size_t find_page(const heap_t *heap, size_t from, bool taken) {
    for (; from < heap->index.end; from = (from / WORD_BITS + 1) * WORD_BITS) {
        uint64_t word = taken ? heap->taken[from / WORD_BITS] : ~heap->taken[from / WORD_BITS];
        if (word >> from % WORD_BITS) {
            from += (size_t)__builtin_ctzll(word >> from % WORD_BITS);
            break;
        }
    }
    return from < heap->index.end ? from : heap->index.end;
}

static void flip_pages(heap_t *heap, size_t first, size_t count) {
    for (size_t page = first; page < first + count; page++) {
        heap->taken[page / WORD_BITS] ^= (uint64_t)1 << page % WORD_BITS;
    }
}

static uint32_t take_pages(heap_t *heap, size_t count) {
    size_t first = heap->index.lowest_free =
        (uint32_t)find_page(heap, heap->index.lowest_free, false);
    while (first < heap->index.end) {
        size_t end = find_page(heap, first, true);
        if (end - first >= count || end == heap->index.end) {
            break;
        }
        first = find_page(heap, end, false);
    }
    if (heap->shuffle.state && first == heap->index.end) {
        first += random_below(&heap->shuffle, MOST_SHUFFLED_GAP);
    }
    if (first + count > heap->index.end) {
        memory_check(map_up_to(heap, first + count) ? heap : NULL);
        heap->index.end = (uint32_t)(first + count);
    }
    flip_pages(heap, first, count);
    return (uint32_t)first;
}

static void release_pages(heap_t *heap, uint32_t first, size_t count) {
    flip_pages(heap, first, count);
    heap->index.lowest_free = first < heap->index.lowest_free ? first : heap->index.lowest_free;
}

static bool is_full(const page_t *page) {
    return page->free == NO_BLOCK && page->unused + page->block_bytes > HEAP_PAGE_BYTES;
}

static void push_partial(heap_t *heap, uint32_t number, uint32_t *first) {
    heap->pages[number].next = *first;
    heap->pages[*first].previous = number;
    *first = number;
}

static void push_block(page_t *page, char *block) {
    memcpy(block, &page->free, sizeof page->free);
    page->free = (uintptr_t)block % HEAP_PAGE_BYTES;
}

static void shuffle_page(heap_t *heap, uint32_t number) {
    page_t *page = &heap->pages[number];
    uint16_t offsets[HEAP_PAGE_BYTES / HEAP_ALIGNMENT];
    size_t count = 0;
    for (; !is_full(page); page->unused += page->block_bytes) {
        offsets[count++] = page->unused;
    }
    while (count > 0) {
        size_t drawn = random_below(&heap->shuffle, count);
        push_block(page, address_of(heap, number) + offsets[drawn]);
        offsets[drawn] = offsets[--count];
    }
}

static __attribute__((noinline)) void add_page(heap_t *heap, size_t size_class) {
    uint32_t number = take_pages(heap, 1);
    size_t bytes = size_class < FINE_CLASSES ? size_class * HEAP_ALIGNMENT
                                             : COARSE_SIZES[size_class - FINE_CLASSES];
    heap->pages[number] = (page_t){(uint16_t)bytes, .free = NO_BLOCK};
    push_partial(heap, number, &heap->index.partial[size_class]);
    if (heap->shuffle.state) {
        shuffle_page(heap, number);
    }
}

static __attribute__((noinline)) void *allocate_large(heap_t *heap, size_t bytes) {
    memory_check(bytes < HEAP_MOST_BYTES ? heap : NULL);
    size_t count = (bytes + HEAP_PAGE_BYTES - 1) / HEAP_PAGE_BYTES;
    uint32_t first = take_pages(heap, count);
    heap->pages[first] = (page_t){.used = 1, .next = (uint32_t)count};
    return address_of(heap, first);
}

void *heap_allocate(heap_t *heap, size_t bytes) {
    if (bytes > LARGEST_SMALL) {
        return allocate_large(heap, bytes);
    }
    size_t size_class = class_of(bytes);
    uint32_t *first = &heap->index.partial[size_class];
    if (!*first) {
        add_page(heap, size_class);
    }
    page_t *page = &heap->pages[*first];
    char *block = address_of(heap, *first);
    if (page->free == NO_BLOCK) {
        block += page->unused;
        page->unused += page->block_bytes;
    } else {
        block += page->free;
        memcpy(&page->free, block, sizeof page->free);
    }
    page->used++;
    if (is_full(page)) {
        *first = page->next;
    }
    return block;
}

static uint32_t page_of(const heap_t *heap, const void *block) {
    return (uint32_t)((size_t)((const char *)block - heap->base) / HEAP_PAGE_BYTES);
}

void heap_free(heap_t *heap, void *block) {
    uint32_t number = page_of(heap, block);
    page_t *page = &heap->pages[number];
    if (page->block_bytes == 0) {
        release_pages(heap, number, page->next);
        return;
    }
    if (is_full(page)) {
        push_partial(heap, number, &heap->index.partial[class_of(page->block_bytes)]);
    }
    push_block(page, block);
    // The first page stays, or one block that comes and goes would take a page each time.
    if (--page->used == 0 && heap->index.partial[class_of(page->block_bytes)] != number) {
        heap->pages[page->previous].next = page->next;
        heap->pages[page->next].previous = page->previous;
        release_pages(heap, number, 1);
    }
}

size_t heap_block_bytes(const heap_t *heap, const void *block) {
    const page_t *page = &heap->pages[page_of(heap, block)];
    return page->block_bytes ? page->block_bytes : (size_t)page->next * HEAP_PAGE_BYTES;
}

bool heap_is_empty(const heap_t *heap) {
    size_t page = find_page(heap, 1, true);
    while (page < heap->index.end && heap->pages[page].used == 0) {
        page = find_page(heap, page + 1, true);
    }
    return page == heap->index.end;
}

static void forget_blocks(heap_t *heap) {
    memset(heap->taken, 0, words_for(heap->index.end) * sizeof *heap->taken);
    memset(&heap->index, 0, sizeof heap->index);
    heap->index.end = heap->index.lowest_free = 1;
}

void heap_clear(heap_t *heap) {
    forget_blocks(heap);
    unmap_past(heap, 0);
}

bool heap_open(heap_t *heap, char *base) {
    if (!heap->pages) {
        heap->pages = memory_check(map(NULL, MOST_PAGES * sizeof(page_t)));
        heap->taken = memory_check(map(NULL, words_for(MOST_PAGES) * sizeof *heap->taken));
    }
    for (size_t first = 0; heap->mapped_bytes && first < heap->index.end;) {
        size_t end = find_page(heap, first, true);
        madvise(address_of(heap, first), (end - first) * HEAP_PAGE_BYTES, MADV_DONTNEED);
        first = find_page(heap, end + 1, false);
    }
    heap->base = base;
    heap->mapped_bytes = 0;
    forget_blocks(heap);
    return map_up_to(heap, 1);
}

size_t heap_copy_bytes(heap_t *heap) {
    size_t words = words_for(heap->index.end);
    while (words > 0 && heap->taken[words - 1] == 0) {
        words--;
    }
    size_t end = words ? (words * WORD_BITS) - (size_t)__builtin_clzll(heap->taken[words - 1]) : 1;
    heap->index.end = (uint32_t)end;
    size_t pages = 0;
    for (size_t i = 0; i < words; i++) {
        pages += (size_t)__builtin_popcountll(heap->taken[i]);
    }
    return sizeof heap->index + (words_for(end) * sizeof *heap->taken) + (end * sizeof(page_t)) +
           (pages * HEAP_PAGE_BYTES);
}

static char *transfer(void *inside, char *copy, size_t bytes, bool saving) {
    memcpy(saving ? copy : inside, saving ? inside : copy, bytes);
    return copy + bytes;
}

// All that follows the index.
static char *transfer_pages(const heap_t *heap, char *copy, bool saving) {
    copy = transfer(heap->taken, copy, words_for(heap->index.end) * sizeof *heap->taken, saving);
    copy = transfer(heap->pages, copy, heap->index.end * sizeof(page_t), saving);
    for (size_t first = find_page(heap, 1, true); first < heap->index.end;) {
        size_t end = find_page(heap, first, false);
        copy = transfer(address_of(heap, first), copy, (end - first) * HEAP_PAGE_BYTES, saving);
        first = find_page(heap, end, true);
    }
    return copy;
}

char *heap_save(const heap_t *heap, char *copy) {
    return transfer_pages(heap, mempcpy(copy, &heap->index, sizeof heap->index), true);
}

const char *heap_restore(heap_t *heap, const char *copy) {
    forget_blocks(heap);
    memcpy(&heap->index, copy, sizeof heap->index);
    unmap_past(heap, heap->index.end);
    memory_check(map_up_to(heap, heap->index.end) ? heap : NULL);
    return transfer_pages(heap, (char *)copy + sizeof heap->index, false);
}
