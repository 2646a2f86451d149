#include "common/os/progress.h"

#include "common/os/clock.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

enum { REDRAW_MS = 50, NEW_LINE_MS = 2000 };

// The cursor goes back to the line's start, so that another thread's message replaces it.
void progress_show(progress_line_t *line, const char *format, ...) {
    if (line->quiet || clock_now_ms() < line->next_ms) {
        return;
    }
    char text[256];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    line->is_open = isatty(STDERR_FILENO);
    line->next_ms = clock_now_ms() + (line->is_open ? REDRAW_MS : NEW_LINE_MS);
    (void)fprintf(stderr, line->is_open ? "%s\033[K\r" : "%s\n", text);
}

void progress_erase(progress_line_t *line) {
    if (line->is_open) {
        (void)fputs("\033[K", stderr);
    }
    line->is_open = false;
}
