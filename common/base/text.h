// Borrowed byte ranges, and small helpers for text.
#ifndef COMMON_BASE_TEXT_H
#define COMMON_BASE_TEXT_H

#include <stdbool.h>
#include <string.h>

#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

// Not NUL-terminated. A null `data` means absent.
typedef struct {
    const char *data;
    size_t size;
} slice_t;

// The two arguments of a "%.*s".
#define SLICE_ARGS(slice) (int)(slice).size, (slice).data ? (slice).data : ""

static inline slice_t slice_of(const char *text) {
    return (slice_t){text, text ? strlen(text) : 0};
}

static inline bool slice_equal(slice_t a, slice_t b) {
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool slice_is(slice_t slice, const char *text) {
    return slice_equal(slice, slice_of(text));
}

static inline bool slice_starts_with(slice_t slice, const char *prefix) {
    size_t size = strlen(prefix);
    return slice.size >= size && (size == 0 || memcmp(slice.data, prefix, size) == 0);
}

// At most the first `size` bytes, for quoting input in a message.
static inline slice_t slice_head(slice_t slice, size_t size) {
    return (slice_t){slice.data, slice.size < size ? slice.size : size};
}

// Without the byte-order mark that some editors put before UTF-8.
static inline slice_t slice_skip_bom(slice_t text) {
    return slice_starts_with(text, "\xef\xbb\xbf") ? (slice_t){text.data + 3, text.size - 3} : text;
}

// Formats into a fixed buffer, cutting what does not fit.
void text_print(char *buffer, size_t size, const char *format, ...) PRINTF_LIKE(3);

bool text_ends_with(const char *text, const char *suffix);

// Replaces bytes that are not UTF-8 by '?', in place.
void text_make_utf8(char *text);

// The same, and folds control characters and runs of blanks into single spaces.
void text_make_line(char *text);

#endif
