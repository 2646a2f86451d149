// Multiplies dense matrices with register-blocked kernels for four element types, factors the
// product by LU decomposition with partial pivoting, and solves a system whose answer is known. The
// inputs are small integers, so every product is exact and the output does not depend on rounding.

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum { N = 160, BLOCK = 4, ROUNDS = 8 };

typedef struct {
    double at[N][N];
} Matrix;

static uint32_t next_random(void) {
    static uint64_t state = 7;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(state >> 32);
}

static double small_integer(void) {
    return (double)(next_random() % 19) - 9;
}

static double magnitude(double x) {
    return x < 0 ? -x : x;
}

static void generate(Matrix *m) {
    for (int i = 0; i < N; i++) {
        for (int j = 0; j < N; j++) {
            m->at[i][j] = small_integer();
        }
    }
}

static void add_scaled(double *target, const double *source, double scale, int count) {
    for (int i = 0; i < count; i++) {
        target[i] += scale * source[i];
    }
}

static double dot(const double *a, const double *b, int count) {
    double sum = 0;
    for (int i = 0; i < count; i++) {
        sum += a[i] * b[i];
    }
    return sum;
}

_Static_assert(N % BLOCK == 0, "blocks must cover the matrix exactly");

#define ACCUMULATE_ROW(r)                                                                          \
    do {                                                                                           \
        sums[r][0] += left[i + (r)][k] * right[k][j];                                              \
        sums[r][1] += left[i + (r)][k] * right[k][j + 1];                                          \
        sums[r][2] += left[i + (r)][k] * right[k][j + 2];                                          \
        sums[r][3] += left[i + (r)][k] * right[k][j + 3];                                          \
    } while (0)

// Defines a multiplication that does its arithmetic in the given type, one block at a time.
#define DEFINE_MULTIPLY(name, type)                                                                \
    static void name(Matrix *product, const Matrix *a, const Matrix *b) {                          \
        static type left[N][N], right[N][N];                                                       \
        for (int i = 0; i < N; i++) {                                                              \
            for (int j = 0; j < N; j++) {                                                          \
                left[i][j] = (type)a->at[i][j];                                                    \
                right[i][j] = (type)b->at[i][j];                                                   \
            }                                                                                      \
        }                                                                                          \
        for (int i = 0; i < N; i += BLOCK) {                                                       \
            for (int j = 0; j < N; j += BLOCK) {                                                   \
                type sums[BLOCK][BLOCK] = {{0}};                                                   \
                for (int k = 0; k < N; k++) {                                                      \
                    ACCUMULATE_ROW(0);                                                             \
                    ACCUMULATE_ROW(1);                                                             \
                    ACCUMULATE_ROW(2);                                                             \
                    ACCUMULATE_ROW(3);                                                             \
                }                                                                                  \
                for (int r = 0; r < BLOCK; r++) {                                                  \
                    for (int c = 0; c < BLOCK; c++) {                                              \
                        product->at[i + r][j + c] = (double)sums[r][c];                            \
                    }                                                                              \
                }                                                                                  \
            }                                                                                      \
        }                                                                                          \
    }

DEFINE_MULTIPLY(multiply_int32, int32_t)
DEFINE_MULTIPLY(multiply_int64, int64_t)
DEFINE_MULTIPLY(multiply_float, float)
DEFINE_MULTIPLY(multiply_double, double)

static void multiply(Matrix *product, const Matrix *a, const Matrix *b, int round) {
    static void (*const kernels[])(Matrix *, const Matrix *, const Matrix *) = {
        multiply_int32, multiply_int64, multiply_float, multiply_double};
    kernels[round % 4](product, a, b);
}

static void transform(double *result, const Matrix *m, const double *vector) {
    for (int i = 0; i < N; i++) {
        result[i] = dot(m->at[i], vector, N);
    }
}

static void swap(double *a, double *b) {
    double saved = *a;
    *a = *b;
    *b = saved;
}

// Replaces m with its two factors, and applies the same row exchanges to rhs.
static bool factor(Matrix *m, double *rhs) {
    for (int k = 0; k < N; k++) {
        int pivot = k;
        for (int i = k + 1; i < N; i++) {
            if (magnitude(m->at[i][k]) > magnitude(m->at[pivot][k])) {
                pivot = i;
            }
        }
        if (m->at[pivot][k] == 0) {
            return false;
        }
        for (int j = 0; j < N; j++) {
            swap(&m->at[k][j], &m->at[pivot][j]);
        }
        swap(&rhs[k], &rhs[pivot]);
        for (int i = k + 1; i < N; i++) {
            m->at[i][k] /= m->at[k][k];
            add_scaled(m->at[i] + k + 1, m->at[k] + k + 1, -m->at[i][k], N - k - 1);
        }
    }
    return true;
}

static void substitute(const Matrix *lu, double *x) {
    for (int i = 0; i < N; i++) {
        x[i] -= dot(lu->at[i], x, i);
    }
    for (int i = N - 1; i >= 0; i--) {
        x[i] = (x[i] - dot(lu->at[i] + i + 1, x + i + 1, N - i - 1)) / lu->at[i][i];
    }
}

int main(void) {
    static Matrix a, b, product;
    static double answer[N], partial[N], x[N];
    for (int round = 0; round < ROUNDS; round++) {
        generate(&a);
        generate(&b);
        for (int i = 0; i < N; i++) {
            answer[i] = small_integer();
        }
        // The right-hand side is a(b(answer)), so solving with ab also checks the product.
        transform(partial, &b, answer);
        transform(x, &a, partial);
        multiply(&product, &a, &b, round);
        double trace = 0;
        for (int i = 0; i < N; i++) {
            trace += product.at[i][i];
        }
        if (!factor(&product, x)) {
            fputs("matrix: the product is singular\n", stderr);
            return 1;
        }
        substitute(&product, x);
        uint32_t digest = 0;
        for (int i = 0; i < N; i++) {
            if (!(magnitude(x[i] - answer[i]) < 1e-4)) {
                fputs("matrix: the solution is wrong\n", stderr);
                return 1;
            }
            digest = digest * 31 + (uint32_t)(x[i] + 9.5);
        }
        printf("round %d: trace %.0f, solution %08x\n", round, trace, digest);
    }
    return 0;
}
