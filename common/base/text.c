#include "common/base/text.h"

#include <stdarg.h>
#include <stdio.h>

void text_print(char *buffer, size_t size, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(buffer, size, format, arguments);
    va_end(arguments);
}

bool text_ends_with(const char *text, const char *suffix) {
    size_t text_size = strlen(text);
    size_t suffix_size = strlen(suffix);
    return text_size >= suffix_size && strcmp(text + text_size - suffix_size, suffix) == 0;
}

// The length of the well-formed UTF-8 sequence at `at`, or 0.
static size_t sequence_size(const unsigned char *at) {
    unsigned lead = at[0];
    if (lead < 0x80) {
        return 1;
    }
    if (lead < 0xc2 || lead > 0xf4) {
        return 0;
    }
    size_t size = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    unsigned low = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
    unsigned high = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
    for (size_t i = 1; i < size; i++) {
        if (at[i] < low || at[i] > high) {
            return 0;
        }
        low = 0x80;
        high = 0xbf;
    }
    return size;
}

void text_make_utf8(char *text) {
    while (*text) {
        size_t size = sequence_size((const unsigned char *)text);
        if (size == 0) {
            *text = '?';
        }
        text += size;
    }
}

void text_make_line(char *text) {
    text_make_utf8(text);
    char *to = text;
    bool blank = false;
    for (const char *from = text; *from; from++) {
        if ((unsigned char)*from <= ' ') {
            blank = to != text;
            continue;
        }
        if (blank) {
            *to++ = ' ';
            blank = false;
        }
        *to++ = *from;
    }
    *to = '\0';
}
