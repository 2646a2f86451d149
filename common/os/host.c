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
    buffer_t content = {0};
    numbers[0] = numbers[1] = 0;
    if (file_read(path, MIB, &content, NULL) == OPTFLEET_OK) {
        char *rest = NULL;
        numbers[0] = strtoull(content.data, &rest, 10);
        numbers[1] = strtoull(rest, NULL, 10);
    }
    buffer_release(&content);
}

// Lowers `limit` to the tightest setting of `file` from this process's cgroup (v2) up to the root.
// A setting with two numbers is a quota and its period.
static uint64_t within_cgroup(const char *file, uint64_t limit) {
    buffer_t groups = {0};
    char *group = NULL;
    if (file_read("/proc/self/cgroup", MIB, &groups, NULL) == OPTFLEET_OK) {
        group = strstr(groups.data, "0::/");
    }
    if (group) {
        group += strlen("0::");
        group[strcspn(group, "\n")] = '\0';
    }
    while (group) {
        char *path = text_format("/sys/fs/cgroup%s/%s", group, file);
        uint64_t numbers[2];
        read_numbers(path, numbers);
        free(path);
        uint64_t setting = numbers[1] ? (numbers[0] + numbers[1] - 1) / numbers[1] : numbers[0];
        limit = setting > 0 && setting < limit ? setting : limit;
        char *slash = strrchr(group, '/');
        if (!slash) {
            break;
        }
        *slash = '\0';
    }
    buffer_release(&groups);
    return limit;
}

uint64_t host_usable_cores(void) {
    cpu_set_t allowed;
    long cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                     ? CPU_COUNT(&allowed)
                     : sysconf(_SC_NPROCESSORS_ONLN);
    return within_cgroup("cpu.max", cores > 0 ? (uint64_t)cores : 1);
}

uint64_t host_usable_memory_bytes(void) {
    uint64_t installed = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    return within_cgroup("memory.max", installed);
}

uint64_t host_resident_bytes(pid_t pid) {
    char path[64];
    uint64_t pages[2];
    text_print(path, sizeof path, "/proc/%d/statm", (int)pid);
    read_numbers(path, pages);
    return pages[1] * (uint64_t)sysconf(_SC_PAGESIZE);
}
