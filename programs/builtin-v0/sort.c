// Sorts arrays of several shapes with quicksort, merge sort, heapsort and radix sort, and checks
// that each result is in order and that the four algorithms agree.

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { COUNT = 30000, SMALL_RANGE = 16 };

typedef enum { SHAPE_RANDOM, SHAPE_FEW_KEYS, SHAPE_NEARLY_SORTED, SHAPE_COUNT } Shape;

static uint32_t input[COUNT];
static uint32_t work[COUNT];
static uint32_t scratch[COUNT];

static uint32_t next_random(void) {
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(state >> 32);
}

static void swap(uint32_t *a, uint32_t *b) {
    uint32_t saved = *a;
    *a = *b;
    *b = saved;
}

static void insertion_sort(uint32_t *items, size_t count) {
    for (size_t i = 1; i < count; i++) {
        uint32_t item = items[i];
        size_t slot = i;
        for (; slot > 0 && items[slot - 1] > item; slot--) {
            items[slot] = items[slot - 1];
        }
        items[slot] = item;
    }
}

// Splits the range around its middle element and returns the length of the lower part.
static size_t partition(uint32_t *items, size_t count) {
    uint32_t pivot = items[(count - 1) / 2];
    for (size_t low = 0, high = count - 1;; low++, high--) {
        while (items[low] < pivot) {
            low++;
        }
        while (items[high] > pivot) {
            high--;
        }
        if (low >= high) {
            return high + 1;
        }
        swap(&items[low], &items[high]);
    }
}

static void quick_sort(uint32_t *items, size_t count) {
    while (count > SMALL_RANGE) {
        size_t split = partition(items, count);
        quick_sort(items, split);
        items += split;
        count -= split;
    }
    insertion_sort(items, count);
}

static void merge_sort(uint32_t *items, size_t count) {
    if (count <= SMALL_RANGE) {
        insertion_sort(items, count);
        return;
    }
    size_t half = count / 2;
    merge_sort(items, half);
    merge_sort(items + half, count - half);
    memcpy(scratch, items, half * sizeof *items);
    // Once the lower half runs out, the rest of the upper half is already in place.
    for (size_t left = 0, right = half, out = 0; left < half; out++) {
        if (right < count && items[right] < scratch[left]) {
            items[out] = items[right++];
        } else {
            items[out] = scratch[left++];
        }
    }
}

static void sift_down(uint32_t *heap, size_t root, size_t count) {
    for (size_t child = 2 * root + 1; child < count; child = 2 * root + 1) {
        if (child + 1 < count && heap[child + 1] > heap[child]) {
            child++;
        }
        if (heap[root] >= heap[child]) {
            return;
        }
        swap(&heap[root], &heap[child]);
        root = child;
    }
}

static void heap_sort(uint32_t *items, size_t count) {
    for (size_t root = count / 2; root > 0; root--) {
        sift_down(items, root - 1, count);
    }
    while (count > 1) {
        swap(&items[0], &items[--count]);
        sift_down(items, 0, count);
    }
}

static void radix_sort(uint32_t *items, size_t count) {
    for (int shift = 0; shift < 32; shift += 8) {
        size_t ends[256] = {0};
        for (size_t i = 0; i < count; i++) {
            ends[(items[i] >> shift) & 255]++;
        }
        for (size_t digit = 1; digit < 256; digit++) {
            ends[digit] += ends[digit - 1];
        }
        for (size_t i = count; i-- > 0;) {
            scratch[--ends[(items[i] >> shift) & 255]] = items[i];
        }
        memcpy(items, scratch, count * sizeof *items);
    }
}

static void generate(Shape shape) {
    for (uint32_t i = 0; i < COUNT; i++) {
        uint32_t value = next_random();
        if (shape == SHAPE_FEW_KEYS) {
            value %= 50;
        } else if (shape == SHAPE_NEARLY_SORTED) {
            value = i + value % 100;
        }
        input[i] = value;
    }
}

// Sorts a copy of the input and hashes it. Returns false if the copy is out of order.
static bool run(void (*sort)(uint32_t *, size_t), uint32_t *digest) {
    memcpy(work, input, sizeof work);
    sort(work, COUNT);
    *digest = 2166136261U;
    for (size_t i = 0; i < COUNT; i++) {
        if (i > 0 && work[i - 1] > work[i]) {
            return false;
        }
        *digest = (*digest ^ work[i]) * 16777619U;
    }
    return true;
}

int main(void) {
    static const char *const names[SHAPE_COUNT] = {"random", "few keys", "nearly sorted"};
    for (int shape = 0; shape < SHAPE_COUNT; shape++) {
        generate((Shape)shape);
        uint32_t quick, merge, heap, radix;
        if (!run(quick_sort, &quick) || !run(merge_sort, &merge) || !run(heap_sort, &heap) ||
            !run(radix_sort, &radix) || quick != merge || quick != heap || quick != radix) {
            fprintf(stderr, "sort: wrong result on %s input\n", names[shape]);
            return 1;
        }
        printf("%s: median %u, digest %08x\n", names[shape], work[COUNT / 2], quick);
    }
    return 0;
}
