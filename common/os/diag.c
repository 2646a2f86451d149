#include "common/os/diag.h"

#include "common/base/text.h"

#include <stdarg.h>
#include <stdio.h>

void diag(const char *component, const char *format, ...) {
    char text[1200];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    text_make_line(text);
    (void)dprintf(2, "optfleet %s: %s\n", component, text);
}
