// What this process may use of its host, after CPU affinity and cgroup limits.
#ifndef COMMON_OS_HOST_H
#define COMMON_OS_HOST_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

enum { HOST_NAME_SIZE = 256 };

void host_name(char name[HOST_NAME_SIZE]);
uint64_t host_usable_cores(void);
uint64_t host_usable_memory_bytes(void);

// Each lowers an amount to what cgroups (v1 or v2) allow, by the /proc and /sys under `root`.
uint64_t host_limit_cores(const char *root, uint64_t cores);
uint64_t host_limit_memory(const char *root, uint64_t bytes);

// 0 if the process is gone.
uint64_t host_resident_bytes(pid_t pid);

#endif
