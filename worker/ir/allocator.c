#include "worker/ir/allocator.h"

#include "common/base/memory.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>

// A static LLVM is linked with --wrap, which leaves other libraries alone. For a shared one, these
// functions take the C library's names. They may then run before a sanitizer is ready.
#if OPTFLEET_STATIC_LLVM
#define OURS(name) "__wrap_" #name
#define SYSTEMS(name) "__real_" #name
#elif defined(__SANITIZE_ADDRESS__)
#define OURS(name) #name
#define SYSTEMS(name) "__interceptor_" #name
#else
#define OURS(name) #name
#define SYSTEMS(name) "__libc_" #name
#endif
#define EARLY __attribute__((no_sanitize("address", "undefined")))
#define EXPORT(symbol, name, function)                                                             \
    extern __typeof__(function) exported_##name __asm__(symbol)                                    \
        __attribute__((alias(#function), visibility("default")))

void *system_malloc(size_t bytes) __asm__(SYSTEMS(malloc));
void *system_calloc(size_t count, size_t bytes) __asm__(SYSTEMS(calloc));
void *system_realloc(void *block, size_t bytes) __asm__(SYSTEMS(realloc));
void system_free(void *block) __asm__(SYSTEMS(free));

// LLVM hashes the low 32 bits of an address, so places that are multiples of this apart are alike.
#define PLACE_SEQUENCE ((size_t)1 << 32)
#define ALL_BYTES (HEAP_COUNT * HEAP_MOST_BYTES + 64 * PLACE_SEQUENCE)

// Both are far from what the kernel and AddressSanitizer hand out. The second suits 39-bit
// addresses.
static const uintptr_t BASES[] = {(uintptr_t)1 << 45, (uintptr_t)1 << 37};

static heap_t heaps[HEAP_COUNT];
static uintptr_t lowest = UINTPTR_MAX - ALL_BYTES; // of all heaps, once they are open

static _Thread_local __attribute__((tls_model("initial-exec"))) struct {
    scope_t scope;
    heap_t *objects;
    heap_t *buffers;
    unsigned statics;  // that are being built
    scope_t suspended; // meanwhile
} thread;

heap_t *allocator_heap(heap_id_t id) {
    for (size_t i = 0; i < COUNT_OF(BASES) && lowest != (uintptr_t)heaps[0].base; i++) {
        bool opened = true;
        for (size_t k = 0; k < HEAP_COUNT && opened; k++) {
            // NOLINTNEXTLINE(performance-no-int-to-ptr)
            opened = heap_open(&heaps[k], (char *)(BASES[i] + (k * HEAP_MOST_BYTES)));
        }
        memory_check(opened || i + 1 < COUNT_OF(BASES) ? heaps : NULL);
        lowest = opened ? BASES[i] : lowest;
    }
    return &heaps[id];
}

EARLY scope_t allocator_use(scope_t scope) {
    scope_t before = thread.scope;
    thread.objects = scope == SCOPE_SYSTEM
                         ? NULL
                         : allocator_heap(scope == SCOPE_ISOLATED ? HEAP_ISOLATED : HEAP_OBJECTS);
    thread.buffers = scope == SCOPE_WORKSPACE ? &heaps[HEAP_BUFFERS] : NULL;
    thread.scope = scope;
    return before;
}

void *allocator_system(size_t bytes) {
    return memory_check(system_malloc(bytes));
}

void allocator_retire_isolated(void) {
    heap_t *heap = &heaps[HEAP_ISOLATED];
    char *base = heap->base + ((heap->mapped_bytes / PLACE_SEQUENCE + 1) * PLACE_SEQUENCE);
    // Only a pass that leaks gets this far. A job that is killed is replaced, and fails no step.
    if ((uintptr_t)base + HEAP_MOST_BYTES > lowest + ALL_BYTES || !heap_open(heap, base)) {
        (void)raise(SIGKILL);
    }
}

static EARLY bool is_ours(const void *block) {
    return (uintptr_t)block - lowest < ALL_BYTES;
}

// Null for a block that was left behind.
static heap_t *owner_of(const void *block) {
    size_t id = ((uintptr_t)block - lowest) / HEAP_MOST_BYTES;
    heap_t *heap = &heaps[id < HEAP_ISOLATED ? id : HEAP_ISOLATED];
    return (const char *)block >= heap->base ? heap : NULL;
}

static EARLY void *our_malloc(size_t bytes) {
    return thread.buffers ? heap_allocate(thread.buffers, bytes) : system_malloc(bytes);
}

static EARLY void our_free(void *block) {
    if (!is_ours(block)) {
        system_free(block);
    } else if (owner_of(block)) {
        heap_free(owner_of(block), block);
    }
}

static EARLY size_t product(size_t count, size_t bytes) {
    return __builtin_mul_overflow(count, bytes, &bytes) ? SIZE_MAX : bytes;
}

static EARLY void *our_calloc(size_t count, size_t bytes) {
    return thread.buffers ? memset(our_malloc(product(count, bytes)), 0, count * bytes)
                          : system_calloc(count, bytes);
}

// A block stays in its heap.
static EARLY void *our_realloc(void *block, size_t bytes) {
    if (!is_ours(block)) {
        return block ? system_realloc(block, bytes) : our_malloc(bytes);
    }
    heap_t *heap = &heaps[HEAP_BUFFERS];
    size_t room = heap_block_bytes(heap, block);
    if (bytes <= room) {
        return block;
    }
    void *moved = memcpy(heap_allocate(heap, bytes), block, room);
    heap_free(heap, block);
    return moved;
}

static EARLY void *our_reallocarray(void *block, size_t count, size_t bytes) {
    return our_realloc(block, product(count, bytes));
}

static void *new_object(size_t bytes) {
    return thread.objects ? heap_allocate(thread.objects, bytes) : allocator_system(bytes + !bytes);
}

// Hash tables ask for less than the usual alignment, and the slabs that hold objects for just that.
static void *new_aligned(size_t bytes, size_t alignment) {
    if (alignment < HEAP_ALIGNMENT) {
        return memory_check(our_malloc(bytes + !bytes));
    }
    if (alignment == HEAP_ALIGNMENT) {
        return new_object(bytes);
    }
    void *object = NULL;
    if (thread.objects && alignment <= HEAP_PAGE_BYTES) {
        return new_object(bytes + HEAP_PAGE_BYTES); // a large block starts a page
    }
    return memory_check(posix_memalign(&object, alignment, bytes) == 0 ? object : NULL);
}

static EARLY void begin_static(void) {
    if (thread.statics++ == 0) {
        thread.suspended = allocator_use(SCOPE_SYSTEM);
    }
}

static EARLY void end_static(void) {
    if (--thread.statics == 0) {
        allocator_use(thread.suspended);
    }
}

// Returns nonzero if the caller is to build the static, and then to release the guard.
static EARLY int acquire_guard(int64_t *guard) {
    begin_static();
    int builds = ((int (*)(int64_t *))dlsym(RTLD_NEXT, "__cxa_guard_acquire"))(guard);
    if (!builds) {
        end_static();
    }
    return builds;
}

static EARLY void release_guard(int64_t *guard) {
    ((void (*)(int64_t *))dlsym(RTLD_NEXT, "__cxa_guard_release"))(guard);
    end_static();
}

typedef int (*once_function_t)(pthread_once_t *, void (*)(void));

static EARLY int call_once(pthread_once_t *once, void (*build)(void)) {
    static _Atomic once_function_t next;
    begin_static();
    if (!next) {
        next = (once_function_t)dlsym(RTLD_NEXT, "pthread_once");
    }
    int code = next(once, build);
    end_static();
    return code;
}

EXPORT(OURS(malloc), malloc, our_malloc);
EXPORT(OURS(calloc), calloc, our_calloc);
EXPORT(OURS(realloc), realloc, our_realloc);
EXPORT(OURS(reallocarray), reallocarray, our_reallocarray);
EXPORT(OURS(free), free, our_free);
EXPORT("__cxa_guard_acquire", acquire, acquire_guard);
EXPORT("__cxa_guard_release", release, release_guard);
EXPORT("pthread_once", once, call_once);

// C++'s replaceable operators, by their mangled names. Arguments that they do not need are ignored.
#define OPERATOR(symbol, function) EXPORT(#symbol, symbol, function)

OPERATOR(_Znwm, new_object);
OPERATOR(_Znam, new_object);
OPERATOR(_ZnwmRKSt9nothrow_t, new_object);
OPERATOR(_ZnamRKSt9nothrow_t, new_object);
OPERATOR(_ZnwmSt11align_val_t, new_aligned);
OPERATOR(_ZnamSt11align_val_t, new_aligned);
OPERATOR(_ZnwmSt11align_val_tRKSt9nothrow_t, new_aligned);
OPERATOR(_ZnamSt11align_val_tRKSt9nothrow_t, new_aligned);
OPERATOR(_ZdlPv, our_free);
OPERATOR(_ZdaPv, our_free);
OPERATOR(_ZdlPvm, our_free);
OPERATOR(_ZdaPvm, our_free);
OPERATOR(_ZdlPvRKSt9nothrow_t, our_free);
OPERATOR(_ZdaPvRKSt9nothrow_t, our_free);
OPERATOR(_ZdlPvSt11align_val_t, our_free);
OPERATOR(_ZdaPvSt11align_val_t, our_free);
OPERATOR(_ZdlPvmSt11align_val_t, our_free);
OPERATOR(_ZdaPvmSt11align_val_t, our_free);
