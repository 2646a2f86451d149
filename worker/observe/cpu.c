#include "worker/observe/cpu.h"

#include <cjson/cJSON.h>
#include <stdio.h>
#include <unistd.h>

enum { LINE_SIZE = 256, MOST_CACHES = 8, KINDS = 5 };

static const char *const CACHE_NAMES[KINDS] = {"l1i", "l1d", "l2", "l3", "l4"};

typedef struct {
    long cores;
    long cache_counts[KINDS];
    long cache_bytes[KINDS];
} totals_t;

// The first line of the file that starts with `prefix`, or else "".
static char *read_line(const char *path, const char *prefix, char line[LINE_SIZE]) {
    FILE *file = fopen(path, "re");
    bool found = false;
    while (file && !found && fgets(line, LINE_SIZE, file)) {
        found = slice_starts_with(slice_of(line), prefix);
    }
    if (file) {
        (void)fclose(file);
    }
    *(found ? strchrnul(line, '\n') : line) = '\0';
    return line;
}

static char *read_member(const char *folder, const char *name, char line[LINE_SIZE]) {
    char path[LINE_SIZE];
    text_print(path, sizeof path, "%s/%s", folder, name);
    return read_line(path, "", line);
}

// -1 if the file is missing.
static long read_number(const char *folder, const char *name) {
    char line[LINE_SIZE];
    return *read_member(folder, name, line) ? strtol(line, NULL, 10) : -1;
}

// What several processors share counts for the first of them.
static void count_processor(totals_t *totals, long cpu) {
    char folder[LINE_SIZE];
    text_print(folder, sizeof folder, "/sys/devices/system/cpu/cpu%ld/topology", cpu);
    totals->cores += read_number(folder, "thread_siblings_list") == cpu;
    for (int i = 0; i < MOST_CACHES; i++) {
        text_print(folder, sizeof folder, "/sys/devices/system/cpu/cpu%ld/cache/index%d", cpu, i);
        long level = read_number(folder, "level");
        if (level >= 1 && level < KINDS && read_number(folder, "shared_cpu_list") == cpu) {
            char type[LINE_SIZE];
            long kind = level == 1 && *read_member(folder, "type", type) == 'I' ? 0 : level;
            totals->cache_counts[kind]++;
            totals->cache_bytes[kind] = read_number(folder, "size") * 1024;
        }
    }
}

void cpu_describe(buffer_t *json) {
    totals_t totals = {0};
    long processors = sysconf(_SC_NPROCESSORS_CONF);
    for (long cpu = 0; cpu < processors; cpu++) {
        count_processor(&totals, cpu);
    }
    char line[LINE_SIZE];
    const char *name = strstr(read_line("/proc/cpuinfo", "model name", line), ": ");
    cJSON *object = cJSON_CreateObject();
    cJSON_AddStringToObject(object, "name", name ? name + 2 : "");
    cJSON_AddNumberToObject(object, "cores_count",
                            (double)(totals.cores ? totals.cores : processors));
    for (size_t i = 0; i < KINDS; i++) {
        text_print(line, sizeof line, "%s_cache_size", CACHE_NAMES[i]);
        cJSON_AddNumberToObject(object, line,
                                totals.cache_bytes[i] > 0 ? (double)totals.cache_bytes[i] : -1);
        text_print(line, sizeof line, "%s_cache_count", CACHE_NAMES[i]);
        cJSON_AddNumberToObject(object, line, (double)totals.cache_counts[i]);
    }
    SCOPED_TEXT text = memory_check(cJSON_PrintUnformatted(object));
    buffer_append_text(json, text);
    cJSON_Delete(object);
}
