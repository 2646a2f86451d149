// Needs no C library, so that it runs on every target. Its result is a checksum.
static unsigned state = 1;
static unsigned table[32];

static unsigned next(void) {
    state = state * 1103515245U + 12345U;
    return state >> 8;
}

static unsigned mix(unsigned kind, unsigned a, unsigned b) {
    switch (kind & 7) {
    case 0:
        return a + b;
    case 1:
        return a ^ (b << 3);
    case 2:
        return a * 31 + next();
    case 3:
        return (a >> 5) | b;
    case 4:
        return a - next();
    case 5:
        return table[a & 31] + b;
    default:
        return a & ~b;
    }
}

static void sort(unsigned *values, int count) {
    for (int i = 1; i < count; i++) {
        for (int k = i; k > 0 && values[k - 1] > values[k]; k--) {
            unsigned held = values[k];
            values[k] = values[k - 1];
            values[k - 1] = held;
        }
    }
}

// Small enough for -Oz to inline, wherever it is called.
static void note(unsigned value) {
    table[value & 31] = state;
}

#define ROUND(n) note(sum + (n)), sum = mix(next(), sum, n)

int run(void) {
    unsigned sum = 0;
    for (int i = 0; i < 32; i++) {
        table[i] = next();
    }
    ROUND(1), ROUND(2), ROUND(3), ROUND(4), ROUND(5), ROUND(6), ROUND(7), ROUND(8);
    sort(table, 32);
    for (unsigned i = 0; i < 32; i++) {
        sum = mix(i, sum, table[i]) + mix(0, sum, i) + mix(1, i, sum);
    }
    return (int)((sum ^ sum >> 8 ^ sum >> 16) & 127);
}

#ifndef __wasm__
// Linux's exit call, which QEMU's user mode serves.
void _start(void) { // NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
    long result = run();
#if defined(__x86_64__)
    __asm__ volatile("syscall" : : "a"(60), "D"(result));
#elif defined(__aarch64__)
    __asm__ volatile("mov x0, %0; mov x8, 93; svc 0" : : "r"(result));
#elif defined(__arm__)
    __asm__ volatile("mov r0, %0; movs r7, 1; svc 0" : : "r"(result));
#else
    __asm__ volatile("mv a0, %0; li a7, 93; ecall" : : "r"(result));
#endif
}
#endif
