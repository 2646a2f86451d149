// CpuInfo: this host's processor and its caches, as Linux describes them.
#ifndef WORKER_OBSERVE_CPU_H
#define WORKER_OBSERVE_CPU_H

#include "common/base/memory.h"

// Appends a JSON object.
void cpu_describe(buffer_t *json);

#endif
