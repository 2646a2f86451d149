#include "worker/llvm/heap.h"

#include "common/base/memory.h"
#include "common/base/random.h"

#include <signal.h>
#include <sys/mman.h>

// A block is a word that holds its class, and then the object, which is aligned to GRAIN.
enum {
    GRAIN = 16,
    WORD = sizeof(uint64_t),
    FINE_CLASSES = 64, // one for each multiple of GRAIN; after those, four for each doubling
    CLASS_COUNT = FINE_CLASSES + 4 * 40,
    IN_USE = 1 << 16,
    PAGE_MOST = 1 << 16,
    SHUFFLED_AT_ONCE = 4,
    REGION_COUNT = 64,
};

// LLVM hashes the low 32 bits of an address, so regions that start at multiples of this are alike.
#define REGION_STRIDE ((uintptr_t)1 << 32)
#define KEPT_BYTES (32 * MIB)

// Both are far from what the kernel and AddressSanitizer hand out. The second suits 39-bit
// addresses.
static const uintptr_t FIRST_REGIONS[] = {(uintptr_t)1 << 45, (uintptr_t)1 << 37};

static struct {
    char *first; // of all regions; those before `start` hold only objects that outlived their call
    char *start;
    char *top;
    char *end; // of what is mapped
    size_t objects;
    random_t shuffle;
    bool shuffled;
    void *free[CLASS_COUNT];
} heap;

static _Thread_local bool entered;

static size_t class_of(size_t block_bytes) {
    size_t grains = (block_bytes - 1) / GRAIN;
    if (grains < FINE_CLASSES) {
        return grains;
    }
    size_t doublings = (size_t)(63 - __builtin_clzll(grains / FINE_CLASSES));
    return FINE_CLASSES + 4 * doublings + (grains >> doublings) / (FINE_CLASSES / 4) % 4;
}

static size_t bytes_of(size_t size_class) {
    if (size_class < FINE_CLASSES) {
        return (size_class + 1) * GRAIN;
    }
    size_t coarse = size_class - FINE_CLASSES;
    return (5 + coarse % 4) * (FINE_CLASSES / 4 * (size_t)GRAIN) << coarse / 4;
}

static uint64_t *header_of(void *object) {
    return (uint64_t *)object - 1;
}

static bool map(char *at, size_t bytes) {
    return mmap(at, bytes, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == at;
}

static char *align_up(const char *at, uintptr_t unit) {
    return (char *)(((uintptr_t)at + unit - 1) & ~(unit - 1)); // NOLINT(performance-no-int-to-ptr)
}

static void *carve(size_t size_class) {
    char *object = heap.top + WORD;
    heap.top += bytes_of(size_class);
    if (heap.top > heap.end) {
        char *end = align_up(heap.top, KEPT_BYTES);
        memory_check(map(heap.end, (size_t)(end - heap.end)) ? end : NULL);
        heap.end = end;
    }
    *header_of(object) = size_class;
    return object;
}

static void push_free(void *object, size_t size_class) {
    *(void **)object = heap.free[size_class];
    heap.free[size_class] = object;
}

// Leaves a gap, and makes some blocks that will be handed out in a random order.
static void shuffle_more(size_t size_class) {
    void *objects[SHUFFLED_AT_ONCE];
    carve(random_below(&heap.shuffle, FINE_CLASSES / 2));
    for (size_t i = 0; i < SHUFFLED_AT_ONCE; i++) {
        size_t other = random_below(&heap.shuffle, i + 1);
        objects[i] = carve(size_class);
        void *swapped = objects[other];
        objects[other] = objects[i];
        objects[i] = swapped;
    }
    for (size_t i = 0; i < SHUFFLED_AT_ONCE; i++) {
        push_free(objects[i], size_class);
    }
}

static void *allocate(size_t bytes) {
    size_t size_class = class_of(bytes + WORD);
    memory_check(size_class < CLASS_COUNT ? heap.top : NULL);
    if (heap.shuffled && !heap.free[size_class]) {
        shuffle_more(size_class);
    }
    void *object = heap.free[size_class];
    if (object) {
        heap.free[size_class] = *(void **)object;
    } else {
        object = carve(size_class);
    }
    *header_of(object) = size_class | IN_USE;
    heap.objects++;
    return object;
}

static void release(void *object) {
    char *at = object;
    if (at < heap.first || at >= heap.end) {
        free(object);
    } else if (at >= heap.start) {
        *header_of(object) -= IN_USE;
        push_free(object, *header_of(object));
        heap.objects--;
    }
}

static void open_region(void) {
    for (size_t i = 0; !heap.first && i < COUNT_OF(FIRST_REGIONS); i++) {
        char *at = (char *)FIRST_REGIONS[i]; // NOLINT(performance-no-int-to-ptr)
        heap.first = heap.start = map(at, KEPT_BYTES) ? at : NULL;
        heap.end = at + KEPT_BYTES;
    }
    memory_check(heap.first);
    if (heap.end == heap.start) {
        memory_check(map(heap.start, KEPT_BYTES) ? heap.start : NULL);
        heap.end += KEPT_BYTES;
    }
}

void heap_enter(uint64_t layout) {
    INVARIANT(!entered);
    open_region();
    heap.top = heap.start + GRAIN - WORD;
    heap.shuffle = (random_t){layout};
    heap.shuffled = layout != HEAP_USUAL_LAYOUT;
    memset((void *)heap.free, 0, sizeof heap.free);
    entered = true;
}

static void discard_pages(char *from, const char *to) {
    from = align_up(from, PAGE_MOST);
    if (to - from >= PAGE_MOST) {
        madvise(from, (size_t)(to - from) / PAGE_MOST * PAGE_MOST, MADV_DONTNEED);
    }
}

// Leaves the region to the objects that are still in it.
static void retire_region(void) {
    char *unused = heap.start;
    for (char *block = heap.start + GRAIN - WORD; block < heap.top;) {
        uint64_t header = *(uint64_t *)block;
        char *next = block + bytes_of(header % IN_USE);
        if (header & IN_USE) {
            discard_pages(unused, block);
            unused = next;
        }
        block = next;
    }
    char *kept = align_up(unused, PAGE_MOST);
    munmap(kept, (size_t)(heap.end - kept));
    heap.start = heap.end = align_up(heap.end, REGION_STRIDE);
    heap.objects = 0;
    // Only a pass that leaks gets this far. A job that is killed is replaced, and fails no step.
    if ((uintptr_t)(heap.start - heap.first) >= REGION_COUNT * REGION_STRIDE) {
        (void)raise(SIGKILL);
    }
}

bool heap_leave(void) {
    entered = false;
    if (heap.objects > 0) {
        retire_region();
        return false;
    }
    char *kept = heap.start + KEPT_BYTES;
    if (heap.end > kept) {
        munmap(kept, (size_t)(heap.end - kept));
        heap.end = kept;
    }
    return true;
}

static void *new_object(size_t bytes) {
    return entered ? allocate(bytes) : memory_check(malloc(bytes ? bytes : 1));
}

// Hash tables ask for an alignment below GRAIN, and the slabs that hold objects for GRAIN itself.
static void *new_aligned(size_t bytes, size_t alignment) {
    void *object = NULL;
    if (alignment == GRAIN) {
        return new_object(bytes);
    }
    if (alignment < GRAIN) {
        return memory_check(malloc(bytes ? bytes : 1));
    }
    return memory_check(posix_memalign(&object, alignment, bytes) == 0 ? object : NULL);
}

// C++'s replaceable operators, by their mangled names. Arguments that they do not need are ignored.
#define OPERATOR(symbol, target)                                                                   \
    extern __typeof__(target) operator##symbol __asm__(#symbol)                                    \
        __attribute__((alias(#target), visibility("default")))

OPERATOR(_Znwm, new_object);
OPERATOR(_Znam, new_object);
OPERATOR(_ZnwmRKSt9nothrow_t, new_object);
OPERATOR(_ZnamRKSt9nothrow_t, new_object);
OPERATOR(_ZnwmSt11align_val_t, new_aligned);
OPERATOR(_ZnamSt11align_val_t, new_aligned);
OPERATOR(_ZnwmSt11align_val_tRKSt9nothrow_t, new_aligned);
OPERATOR(_ZnamSt11align_val_tRKSt9nothrow_t, new_aligned);
OPERATOR(_ZdlPv, release);
OPERATOR(_ZdaPv, release);
OPERATOR(_ZdlPvm, release);
OPERATOR(_ZdaPvm, release);
OPERATOR(_ZdlPvRKSt9nothrow_t, release);
OPERATOR(_ZdaPvRKSt9nothrow_t, release);
OPERATOR(_ZdlPvSt11align_val_t, release);
OPERATOR(_ZdaPvSt11align_val_t, release);
OPERATOR(_ZdlPvmSt11align_val_t, release);
OPERATOR(_ZdaPvmSt11align_val_t, release);
