#include "common/os/host.h"

#include "common/os/file.h"

#include <sched.h>
#include <unistd.h>

void host_name(char name[HOST_NAME_SIZE]) {
    memset(name, 0, HOST_NAME_SIZE);
    gethostname(name, HOST_NAME_SIZE - 1);
    text_make_line(name);
}

// The first two numbers of a small file; 0 for each that is missing or reads "max".
static void read_numbers(const char *path, uint64_t numbers[2]) {
    SCOPED_BUFFER content = {0};
    numbers[0] = numbers[1] = 0;
    if (file_read(path, MIB, &content, NULL) == OPTFLEET_OK) {
        char *rest = NULL;
        numbers[0] = strtoull(content.data, &rest, 10);
        numbers[1] = strtoull(rest, NULL, 10);
    }
}

// This process's group under a controller (v1), or under "" (v2), as a new string; or null.
static char *find_group(const char *root, const char *controller) {
    SCOPED_BUFFER groups = {0};
    SCOPED_TEXT path = text_format("%s/proc/self/cgroup", root);
    SCOPED_TEXT wanted = text_format(",%s,", controller);
    char *group = NULL;
    char *rest = file_read(path, MIB, &groups, NULL) == OPTFLEET_OK ? groups.data : NULL;
    for (char *line = NULL; !group && (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        SCOPED_TEXT listed = text_format(",%s,", controllers ? controllers : "");
        group = line && strstr(listed, wanted) ? text_copy(slice_of(line)) : NULL;
    }
    return group;
}

typedef struct {
    const char *controller;
    const char *file;        // a limit, or a quota and its period
    const char *period_file; // where the period has a file of its own
} setting_t;

static uint64_t read_setting(const char *root, setting_t setting, const char *group) {
    const char *files[] = {setting.file, setting.period_file};
    uint64_t numbers[2][2] = {0};
    for (size_t i = 0; i < COUNT_OF(files) && files[i]; i++) {
        SCOPED_TEXT path =
            text_format("%s/sys/fs/cgroup/%s%s/%s", root, setting.controller, group, files[i]);
        read_numbers(path, numbers[i]);
    }
    uint64_t amount = numbers[0][0];
    uint64_t period = setting.period_file ? numbers[1][0] : numbers[0][1];
    return period ? amount / period + (amount % period > 0) : amount;
}

// Lowers `limit` to the tightest setting from this process's group up to the root.
static uint64_t within_cgroup(const char *root, setting_t setting, uint64_t limit) {
    SCOPED_TEXT group = find_group(root, setting.controller);
    for (char *end = group ? strchr(group, '\0') : NULL; end; end = strrchr(group, '/')) {
        *end = '\0';
        uint64_t found = read_setting(root, setting, group);
        limit = found > 0 && found < limit ? found : limit;
    }
    return limit;
}

uint64_t host_limit_cores(const char *root, uint64_t cores) {
    cores = within_cgroup(root, (setting_t){"", "cpu.max"}, cores);
    return within_cgroup(root, (setting_t){"cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us"}, cores);
}

uint64_t host_limit_memory(const char *root, uint64_t bytes) {
    bytes = within_cgroup(root, (setting_t){"", "memory.max"}, bytes);
    return within_cgroup(root, (setting_t){"memory", "memory.limit_in_bytes"}, bytes);
}

uint64_t host_usable_cores(void) {
    cpu_set_t allowed;
    long cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                     ? CPU_COUNT(&allowed)
                     : sysconf(_SC_NPROCESSORS_ONLN);
    return host_limit_cores("", cores > 0 ? (uint64_t)cores : 1);
}

uint64_t host_usable_memory_bytes(void) {
    return host_limit_memory("",
                             (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE));
}

uint64_t host_resident_bytes(pid_t pid) {
    char path[64];
    uint64_t pages[2];
    text_print(path, sizeof path, "/proc/%d/statm", (int)pid);
    read_numbers(path, pages);
    return pages[1] * (uint64_t)sysconf(_SC_PAGESIZE);
}
