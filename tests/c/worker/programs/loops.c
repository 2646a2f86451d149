// Loops of the kinds that loop passes act on: nests, neighbours, gathers, reductions and strides.
#include <stdint.h>

#if defined(__x86_64__)
#define WIDE __attribute__((target("avx2")))
#else
#define WIDE
#endif

enum { SIDE = 32, LENGTH = 512 };

typedef struct {
    float x, y, z;
    int64_t tag;
} point_t;

int grid[SIDE][SIDE];
int other[SIDE][SIDE];

// Its gathers have addresses that vary, addresses that do not, and results that nothing uses.
WIDE void weigh(float *restrict out, int64_t *const *restrict rows, const float *restrict weights,
                const int64_t *restrict limit) {
    for (int64_t i = 0; i < LENGTH; i++) {
        out[i] = weights[*rows[i]];
        float lowest = weights[*limit];
        float highest = weights[*limit];
        (void)lowest, (void)highest;
    }
}

WIDE float length_sum(const point_t *points, int count) {
    float sum = 0;
    for (int i = 0; i < count; i++) {
        sum += (points[i].x * points[i].x) + (points[i].y * points[i].y);
    }
    return sum;
}

void transpose_and_add(void) {
    for (int column = 0; column < SIDE; column++) {
        for (int row = 0; row < SIDE; row++) {
            grid[row][column] += other[row][column] * column;
        }
    }
}

int multiply(int product[SIDE][SIDE]) {
    int trace = 0;
    for (int i = 0; i < SIDE; i++) {
        for (int j = 0; j < SIDE; j++) {
            product[i][j] = 0;
            for (int k = 0; k < SIDE; k++) {
                product[i][j] += grid[i][k] * other[k][j];
            }
        }
        trace += product[i][i];
    }
    return trace;
}

void neighbours(int *restrict a, int *restrict b, const int *restrict c, int count) {
    for (int i = 0; i < count; i++) {
        a[i] = c[i] + 1;
    }
    for (int i = 0; i < count; i++) {
        b[i] = a[i] * c[i];
    }
}

void carried(int *a, int *b, const int *c, int *total, int count, int flag) {
    for (int i = 0; i < count; i++) {
        a[i + 1] = a[i] * c[i];
        b[i] = flag ? c[i] : c[2 * i];
        if (i < LENGTH) {
            *total += b[i];
        }
    }
}

void blend(uint8_t *restrict out, const uint8_t *restrict in, int pixels) {
    for (int i = 0; i < pixels; i++) {
        out[(3 * i) + 0] = (uint8_t)((in[(4 * i) + 0] * in[(4 * i) + 3]) >> 8);
        out[(3 * i) + 1] = (uint8_t)((in[(4 * i) + 1] * in[(4 * i) + 3]) >> 8);
        out[(3 * i) + 2] = (uint8_t)((in[(4 * i) + 2] * in[(4 * i) + 3]) >> 8);
    }
}
