#include "common/os/diag.h"

#include "common/base/memory.h"
#include "common/os/clock.h"
#include "common/os/host.h"

#include <cjson/cJSON.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

enum { LINE_SIZE = 1200 };

static const char VARIABLE[] = "OPTFLEET_LOG_FORMAT";

status_t diag_set_format(const char *format, err_t *err) {
    const char *chosen = format ? format : getenv(VARIABLE);
    if (chosen && *chosen && strcmp(chosen, "text") != 0 && strcmp(chosen, "json") != 0) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT, "the log format is text or json, not '%s'",
                       chosen);
    }
    if (format) {
        setenv(VARIABLE, format, 1);
    }
    return OPTFLEET_OK;
}

static void add_time(cJSON *json) {
    int64_t now_ms = clock_read_ns(CLOCK_REALTIME) / 1000000;
    struct tm parts;
    char seconds[32];
    char text[48];
    gmtime_r(&(time_t){now_ms / 1000}, &parts);
    (void)strftime(seconds, sizeof seconds, "%Y-%m-%dT%H:%M:%S", &parts);
    text_print(text, sizeof text, "%s.%03dZ", seconds, (int)(now_ms % 1000));
    cJSON_AddStringToObject(json, "time", text);
}

static void write_json(const char *component, const char *event, const char *text) {
    char host[HOST_NAME_SIZE];
    host_name(host);
    cJSON *json = memory_check(cJSON_CreateObject());
    add_time(json);
    cJSON_AddStringToObject(json, "component", component);
    cJSON_AddStringToObject(json, "host", host);
    cJSON_AddNumberToObject(json, "pid", getpid());
    cJSON_AddStringToObject(json, "event", event);
    cJSON_AddStringToObject(json, "message", text);
    SCOPED_TEXT line = memory_check(cJSON_PrintUnformatted(json));
    (void)dprintf(STDERR_FILENO, "%s\n", line);
    cJSON_Delete(json);
}

void diag_event(const char *component, const char *event, const char *text) {
    char line[LINE_SIZE];
    text_print(line, sizeof line, "%s", text);
    text_make_line(line);
    if (slice_is(slice_of(getenv(VARIABLE)), "json")) {
        write_json(component, event, line);
    } else {
        (void)dprintf(STDERR_FILENO, "optfleet %s: %s\n", component, line);
    }
}

void diag(const char *component, const char *format, ...) {
    char text[LINE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    diag_event(component, "problem", text);
}
