// Arbitrary-precision arithmetic in base one billion. Computes pi by Machin's formula, checks a
// Fibonacci doubling identity, and builds a long product that it then divides back down to one.

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BASE = 1000000000, MAX_LIMBS = 1200, PI_LIMBS = 400, FIBONACCI = 8000, FACTORS = 1200 };

// The least significant limb comes first, and the top limb is never zero.
typedef struct {
    uint32_t length;
    uint32_t limbs[MAX_LIMBS];
} Number;

static uint32_t next_random(void) {
    static uint64_t state = 10;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(state >> 32);
}

static void require(bool condition, const char *message) {
    if (!condition) {
        fprintf(stderr, "bignum: %s\n", message);
        exit(1);
    }
}

static uint32_t limb(const Number *n, uint32_t index) {
    return index < n->length ? n->limbs[index] : 0;
}

static void append(Number *n, uint32_t value) {
    require(n->length < MAX_LIMBS, "number too large");
    n->limbs[n->length++] = value;
}

static void trim(Number *n) {
    while (n->length > 0 && n->limbs[n->length - 1] == 0) {
        n->length--;
    }
}

static bool equal(const Number *a, const Number *b) {
    return a->length == b->length && memcmp(a->limbs, b->limbs, a->length * sizeof(uint32_t)) == 0;
}

static void add(Number *sum, const Number *term) {
    uint32_t carry = 0;
    for (uint32_t i = 0; i < term->length || carry != 0; i++) {
        if (i == sum->length) {
            append(sum, 0);
        }
        uint32_t total = sum->limbs[i] + limb(term, i) + carry;
        carry = total >= BASE;
        sum->limbs[i] = total - carry * BASE;
    }
}

static void subtract(Number *n, const Number *term) {
    uint32_t borrow = 0;
    for (uint32_t i = 0; i < term->length || borrow != 0; i++) {
        require(i < n->length, "negative difference");
        uint32_t taken = limb(term, i) + borrow;
        borrow = n->limbs[i] < taken;
        n->limbs[i] += borrow * BASE - taken;
    }
    trim(n);
}

static void scale(Number *n, uint32_t factor) {
    uint64_t carry = 0;
    for (uint32_t i = 0; i < n->length; i++) {
        carry += (uint64_t)n->limbs[i] * factor;
        n->limbs[i] = (uint32_t)(carry % BASE);
        carry /= BASE;
    }
    for (; carry != 0; carry /= BASE) {
        append(n, (uint32_t)(carry % BASE));
    }
}

// Divides in place and returns the remainder.
static uint32_t divide(Number *n, uint32_t divisor) {
    uint64_t rest = 0;
    for (uint32_t i = n->length; i-- > 0;) {
        rest = rest * BASE + n->limbs[i];
        n->limbs[i] = (uint32_t)(rest / divisor);
        rest %= divisor;
    }
    trim(n);
    return (uint32_t)rest;
}

static Number multiply(const Number *a, const Number *b) {
    Number product = {.length = a->length + b->length};
    require(product.length <= MAX_LIMBS, "product too large");
    for (uint32_t i = 0; i < a->length; i++) {
        uint64_t carry = 0;
        for (uint32_t j = 0; j < b->length; j++) {
            carry += (uint64_t)a->limbs[i] * b->limbs[j] + product.limbs[i + j];
            product.limbs[i + j] = (uint32_t)(carry % BASE);
            carry /= BASE;
        }
        product.limbs[i + b->length] = (uint32_t)carry;
    }
    trim(&product);
    return product;
}

// Returns weight * arctan(1 / x) in fixed point, with PI_LIMBS limbs of fraction.
static Number arccot(uint32_t x, uint32_t weight) {
    Number power = {.length = PI_LIMBS}, sum = {0};
    append(&power, weight);
    divide(&power, x);
    for (uint32_t k = 1; power.length > 0; k += 2) {
        Number term = power;
        divide(&term, k);
        if (k % 4 == 1) {
            add(&sum, &term);
        } else {
            subtract(&sum, &term);
        }
        divide(&power, x * x);
    }
    return sum;
}

// Sets low to F(n) and high to F(n + 1), for an even n.
static void fibonacci(uint32_t n, Number *low, Number *high) {
    *low = (Number){0};
    *high = (Number){1, {1}};
    for (uint32_t i = 0; i < n; i += 2) {
        add(low, high);
        add(high, low);
    }
}

static void report(const char *name, const Number *n) {
    uint32_t digest = 0;
    for (uint32_t i = 0; i < n->length; i++) {
        digest = digest * 31 + n->limbs[i];
    }
    printf("%s: %u%09u... in %u limbs, digest %08x\n", name, limb(n, n->length - 1),
           limb(n, n->length - 2), n->length, digest);
}

static void check_pi(void) {
    Number pi = arccot(5, 16), correction = arccot(239, 4);
    subtract(&pi, &correction);
    require(limb(&pi, PI_LIMBS) == 3 && limb(&pi, PI_LIMBS - 1) == 141592653, "pi is wrong");
    report("pi", &pi);
}

// F(2n + 1) is the sum of the squares of F(n) and F(n + 1).
static void check_fibonacci(void) {
    Number low, high;
    fibonacci(FIBONACCI, &low, &high);
    Number sum = multiply(&low, &low), square = multiply(&high, &high);
    add(&sum, &square);
    fibonacci(2 * FIBONACCI, &low, &high);
    require(equal(&sum, &high), "the doubling identity fails");
    report("fibonacci", &sum);
}

static void check_product(void) {
    uint32_t factors[FACTORS];
    const Number one = {1, {1}};
    Number product = one;
    for (int i = 0; i < FACTORS; i++) {
        factors[i] = 2 + next_random() % 100000;
        scale(&product, factors[i]);
    }
    report("product", &product);
    for (int i = 0; i < FACTORS; i++) {
        require(divide(&product, factors[i]) == 0, "a factor leaves a remainder");
    }
    require(equal(&product, &one), "the quotient is not one");
}

int main(void) {
    check_pi();
    check_fibonacci();
    check_product();
    return 0;
}
