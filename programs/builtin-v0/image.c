// Draws a noisy colour picture of discs and runs it through an image pipeline: grey conversion,
// median filter, Gaussian blur, histogram equalisation, Sobel edges, dithering and region counting.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WIDTH = 640, HEIGHT = 480, PIXELS = WIDTH * HEIGHT, DISCS = 60, LEVELS = 256 };

typedef struct {
    uint8_t red, green, blue;
} Colour;

typedef struct {
    uint8_t at[HEIGHT][WIDTH];
} Image;

static Colour picture[HEIGHT][WIDTH];

static uint32_t next_random(void) {
    static uint64_t state = 8;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(state >> 32);
}

static int random_below(int bound) {
    return (int)(next_random() % (uint32_t)bound);
}

static int clamp(int value, int low, int high) {
    return value < low ? low : value > high ? high : value;
}

static uint8_t saturate(int value) {
    return (uint8_t)clamp(value, 0, LEVELS - 1);
}

// Coordinates outside the image read the nearest border pixel.
static int sample(const Image *image, int x, int y) {
    return image->at[clamp(y, 0, HEIGHT - 1)][clamp(x, 0, WIDTH - 1)];
}

static Colour random_colour(void) {
    uint32_t bits = next_random();
    return (Colour){(uint8_t)bits, (uint8_t)(bits >> 8), (uint8_t)(bits >> 16)};
}

static void draw(void) {
    for (int i = 0; i < DISCS; i++) {
        int cx = random_below(WIDTH), cy = random_below(HEIGHT), radius = 8 + random_below(40);
        Colour colour = random_colour();
        for (int y = clamp(cy - radius, 0, HEIGHT); y < clamp(cy + radius, 0, HEIGHT); y++) {
            for (int x = clamp(cx - radius, 0, WIDTH); x < clamp(cx + radius, 0, WIDTH); x++) {
                if ((x - cx) * (x - cx) + (y - cy) * (y - cy) < radius * radius) {
                    picture[y][x] = colour;
                }
            }
        }
    }
    for (int i = 0; i < PIXELS / 10; i++) {
        int at = random_below(PIXELS);
        picture[at / WIDTH][at % WIDTH] = random_colour();
    }
}

static void to_grey(Image *out) {
    for (int y = 0; y < HEIGHT; y++) {
        for (int x = 0; x < WIDTH; x++) {
            Colour c = picture[y][x];
            out->at[y][x] = (uint8_t)((77 * c.red + 150 * c.green + 29 * c.blue) >> 8);
        }
    }
}

#define ORDER(a, b)                                                                                \
    do {                                                                                           \
        int low = (a) < (b) ? (a) : (b);                                                           \
        (b) = (a) < (b) ? (b) : (a);                                                               \
        (a) = low;                                                                                 \
    } while (0)

#define SORT_THREE(a, b, c)                                                                        \
    do {                                                                                           \
        ORDER(a, b);                                                                               \
        ORDER(b, c);                                                                               \
        ORDER(a, b);                                                                               \
    } while (0)

// Once the rows and columns of a window are sorted, its median is that of the rising diagonal.
static void median(Image *out, const Image *in) {
    for (int y = 0; y < HEIGHT; y++) {
        for (int x = 0; x < WIDTH; x++) {
            int window[3][3];
            for (int i = 0; i < 9; i++) {
                window[i / 3][i % 3] = sample(in, x + i % 3 - 1, y + i / 3 - 1);
            }
            SORT_THREE(window[0][0], window[0][1], window[0][2]);
            SORT_THREE(window[1][0], window[1][1], window[1][2]);
            SORT_THREE(window[2][0], window[2][1], window[2][2]);
            SORT_THREE(window[0][0], window[1][0], window[2][0]);
            SORT_THREE(window[0][1], window[1][1], window[2][1]);
            SORT_THREE(window[0][2], window[1][2], window[2][2]);
            SORT_THREE(window[2][0], window[1][1], window[0][2]);
            out->at[y][x] = (uint8_t)window[1][1];
        }
    }
}

static void blur_along(Image *out, const Image *in, int dx, int dy) {
    static const int weights[] = {1, 4, 6, 4, 1};
    for (int y = 0; y < HEIGHT; y++) {
        for (int x = 0; x < WIDTH; x++) {
            int sum = 8;
            for (int tap = -2; tap <= 2; tap++) {
                sum += weights[tap + 2] * sample(in, x + tap * dx, y + tap * dy);
            }
            out->at[y][x] = (uint8_t)(sum / 16);
        }
    }
}

static void blur(Image *out, const Image *in) {
    static Image rows;
    blur_along(&rows, in, 1, 0);
    blur_along(out, &rows, 0, 1);
}

static void equalise(Image *out, const Image *in) {
    int cumulative[LEVELS] = {0};
    for (int y = 0; y < HEIGHT; y++) {
        for (int x = 0; x < WIDTH; x++) {
            cumulative[in->at[y][x]]++;
        }
    }
    for (int level = 1; level < LEVELS; level++) {
        cumulative[level] += cumulative[level - 1];
    }
    for (int y = 0; y < HEIGHT; y++) {
        for (int x = 0; x < WIDTH; x++) {
            out->at[y][x] = saturate(cumulative[in->at[y][x]] * (LEVELS - 1) / PIXELS);
        }
    }
}

static void sobel(Image *out, const Image *in) {
    for (int y = 0; y < HEIGHT; y++) {
        for (int x = 0; x < WIDTH; x++) {
            int across = 0, down = 0;
            for (int i = -1; i <= 1; i++) {
                int weight = i == 0 ? 2 : 1;
                across += weight * (sample(in, x + 1, y + i) - sample(in, x - 1, y + i));
                down += weight * (sample(in, x + i, y + 1) - sample(in, x + i, y - 1));
            }
            out->at[y][x] = saturate(abs(across) + abs(down));
        }
    }
}

// Floyd-Steinberg error diffusion. The error rows have a spare column at each end.
static void dither(Image *out, const Image *in) {
    int errors[2][WIDTH + 2] = {{0}};
    for (int y = 0; y < HEIGHT; y++) {
        int *here = errors[y % 2], *below = errors[(y + 1) % 2];
        memset(below, 0, sizeof errors[0]);
        for (int x = 0; x < WIDTH; x++) {
            int wanted = in->at[y][x] + here[x + 1] / 16;
            out->at[y][x] = wanted >= LEVELS / 2 ? LEVELS - 1 : 0;
            int error = wanted - out->at[y][x];
            here[x + 2] += 7 * error;
            below[x] += 3 * error;
            below[x + 1] += 5 * error;
            below[x + 2] += error;
        }
    }
}

// Clears the lit region around a pixel, diagonal neighbours included.
static void erase_region(Image *image, int x, int y) {
    static int pending[PIXELS];
    int count = 0;
    image->at[y][x] = 0;
    pending[count++] = y * WIDTH + x;
    while (count > 0) {
        int at = pending[--count];
        for (int i = 0; i < 9; i++) {
            int nx = clamp(at % WIDTH + i % 3 - 1, 0, WIDTH - 1);
            int ny = clamp(at / WIDTH + i / 3 - 1, 0, HEIGHT - 1);
            if (image->at[ny][nx] != 0) {
                image->at[ny][nx] = 0;
                pending[count++] = ny * WIDTH + nx;
            }
        }
    }
}

static int count_regions(Image *image) {
    int regions = 0;
    for (int y = 0; y < HEIGHT; y++) {
        for (int x = 0; x < WIDTH; x++) {
            if (image->at[y][x] != 0) {
                erase_region(image, x, y);
                regions++;
            }
        }
    }
    return regions;
}

static uint32_t digest(const Image *image) {
    uint32_t hash = 2166136261U;
    for (int y = 0; y < HEIGHT; y++) {
        for (int x = 0; x < WIDTH; x++) {
            hash = (hash ^ image->at[y][x]) * 16777619U;
        }
    }
    return hash;
}

int main(void) {
    static const struct {
        const char *name;
        void (*apply)(Image *out, const Image *in);
    } stages[] = {
        {"median", median}, {"blur", blur},     {"equalise", equalise},
        {"sobel", sobel},   {"dither", dither},
    };
    static Image buffers[2];
    int current = 0;
    draw();
    to_grey(&buffers[current]);
    for (size_t i = 0; i < sizeof stages / sizeof *stages; i++) {
        stages[i].apply(&buffers[1 - current], &buffers[current]);
        current = 1 - current;
        printf("%s: %08x\n", stages[i].name, digest(&buffers[current]));
    }
    printf("regions: %d\n", count_regions(&buffers[current]));
    return 0;
}
