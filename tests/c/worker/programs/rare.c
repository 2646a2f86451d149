// Input for the differential test: constructs that ordinary programs seldom have. Never run.
// NOLINTBEGIN: its oddities are the point
typedef int lanes_t __attribute__((vector_size(16)));
typedef struct {
    long key;
    long value;
    char tag[8];
} entry_t;

double sqrt(double x);
int memcmp(const void *a, const void *b, unsigned long size);
int printf(const char *format, ...);
void fail(const char *reason) __attribute__((cold, noreturn));
int checkpoint(void) __attribute__((returns_twice));

static _Thread_local int depth;
static _Atomic int visits;
static entry_t entries[4] = {{1, 2, "one"}, {3, 4, "two"}};
static entry_t *const middle = &entries[2];
static int mode = 3;

int interpret(const unsigned char *code, int sum) {
    static void *const LABELS[] = {&&add, &&twice, &&end};
    goto *LABELS[*code++];
add:
    sum += *code++;
    goto *LABELS[*code++];
twice:
    sum *= 2;
    goto *LABELS[*code++];
end:
    return sum;
}

int interpret_again(const unsigned char *code, int sum) __attribute__((alias("interpret")));

static int jump_once(int x) {
    void *target = mode ? &&odd : &&even;
    goto *target;
odd:
    return x | 1;
even:
    return x & ~1;
}

static float norm(const float *restrict a, float *restrict out, int count) {
#pragma float_control(precise, off)
    float sum = 0;
    for (int i = 0; i < count; i++) {
        out[i] = a[i] / 3.0F + (float)(unsigned char)i;
        sum += a[i] * a[i];
    }
    return (float)sqrt(sum);
}

static lanes_t mix(lanes_t a, lanes_t b) {
    return __builtin_shufflevector(a + b, a * b, 0, 5, 2, 7);
}

static int add_all(int count, ...) {
    __builtin_va_list arguments;
    __builtin_va_start(arguments, count);
    int sum = 0;
    while (count-- > 0) {
        sum += __builtin_va_arg(arguments, int);
    }
    __builtin_va_end(arguments);
    return sum;
}

static const char *name_of(int number) {
    switch (number) {
    case 0:
        return "none";
    case 1:
        return "one";
    case 2:
        return "two";
    case 3:
        return "few";
    default:
        return "many";
    }
}

static long first_key(entry_t entry, int unused) {
    if (__builtin_expect(entry.key < 0, 0)) {
        printf("%ld %ld\n", entry.key, entry.value);
        fail("negative");
    }
    return entry.key;
}

static int left_twin(int x) {
    return x / 7 + x % 7 + depth;
}

static int right_twin(int x) {
    return x / 7 + x % 7 + depth;
}

int exercise(float *in, float *out, int count, int (*hook)(int)) {
    __builtin_assume(count > 0);
    int scratch[count];
#pragma clang loop distribute(enable) unroll_count(2)
    for (int i = 0; i < count; i++) {
        scratch[i] = 0;
        entries[i & 3].value += i;
    }
    int expected = 0;
    __c11_atomic_compare_exchange_weak(&visits, &expected, 1, __ATOMIC_ACQ_REL, __ATOMIC_RELAXED);
    visits++;
    __asm__ volatile("" : "+r"(count));
    int (*twin)(int) = count & 1 ? left_twin : right_twin;
    lanes_t lanes = mix((lanes_t){1, 2, 3, count}, (lanes_t){count, 5, 6, 7});
    printf("%s\n", name_of(count));
    return (int)norm(__builtin_assume_aligned(in, 32), out, count) + twin(lanes[1]) +
           hook(scratch[count / 2]) + add_all(2, jump_once(count), depth++) +
           (int)first_key(*middle, mode) + (memcmp(entries, middle, 8) == 0) +
           __builtin_constant_p(count) + (int)__builtin_object_size(middle, 0);
}

int retry(int x) {
    return checkpoint() ? left_twin(x) : jump_once(x);
}
// NOLINTEND
