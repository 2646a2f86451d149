#include "client/dataset/samples.h"

#include "client/util/path.h"
#include "common/base/random.h"
#include "common/os/file.h"

enum { TEXT_BYTES = 512 * 1024, WORDS = 4096, SOUND_SAMPLES = 30 * 8000 };
enum { WIDTH = 1024, HEIGHT = 768 };

static int64_t below(random_t *random, int64_t bound) {
    return (int64_t)(random_next(random) % (uint64_t)bound);
}

// Words of a small vocabulary, the first of which are far more common than the last.
static void make_text(random_t *random, buffer_t *out) {
    static const char LETTERS[] = "eeeettaaooiinnsshhrrdlcumwfgypbvk";
    while (out->size < TEXT_BYTES) {
        random_t word = {(uint64_t)below(random, 1 + below(random, 1 + below(random, WORDS)))};
        for (int64_t left = 2 + below(&word, 8); left > 0; left--) {
            buffer_append(out, &LETTERS[below(&word, sizeof LETTERS - 1)], 1);
        }
        buffer_append_text(out, below(random, 12) == 0 ? ".\n" : " ");
    }
    out->size = TEXT_BYTES;
}

// From 0 up to `height` and back, once in each `period`.
static int64_t triangle(int64_t at, int64_t period, int64_t height) {
    return llabs(2 * (at % period) - period) * height / period;
}

// Syllables: a pitch and an overtone that swell and fade, over noise.
static void make_sound(random_t *random, buffer_t *out) {
    int64_t period = 1;
    for (int64_t at = 0; at < SOUND_SAMPLES; at++) {
        period = at % 2000 == 0 ? 30 + below(random, 60) : period;
        int64_t tone = triangle(at, period, 16000) + triangle(at, period / 4, 6000) - 11000;
        int64_t level = tone * triangle(at + 1000, 2000, 256) / 256 + below(random, 400) - 200;
        buffer_append(out, &(int16_t){(int16_t)level}, sizeof(int16_t));
    }
}

// Gradients, rings and sharp-edged tiles, with grain.
static void make_picture(random_t *random, buffer_t *out) {
    char header[32];
    text_print(header, sizeof header, "P6\n%d %d\n255\n", WIDTH, HEIGHT);
    buffer_append_text(out, header);
    for (int64_t y = 0; y < HEIGHT; y++) {
        for (int64_t x = 0; x < WIDTH; x++) {
            int64_t grain = below(random, 16);
            uint8_t pixel[] = {
                (uint8_t)(grain + triangle(x + y, 700, 239)),
                (uint8_t)(grain + triangle((x * x + y * y) / 256, 200, 239)),
                (uint8_t)(grain + (x / 50 + y / 70) % 3 * 110),
            };
            buffer_append(out, pixel, sizeof pixel);
        }
    }
}

status_t samples_write(const char *folder, err_t *err) {
    static const struct {
        const char *name;
        void (*make)(random_t *random, buffer_t *out);
    } SAMPLES[] = {
        {"text.txt", make_text}, {"sound.pcm", make_sound}, {"picture.ppm", make_picture}};
    for (size_t i = 0; i < COUNT_OF(SAMPLES); i++) {
        SCOPED_BUFFER content = {0};
        SAMPLES[i].make(&(random_t){1}, &content);
        SCOPED_TEXT path = path_join(folder, SAMPLES[i].name);
        TRY(file_write(path, buffer_slice(&content), err));
    }
    return OPTFLEET_OK;
}
