// The log's two ends in a simulated fleet: the library's own journal at each client, and the real
// sink over a real file at the logger. Each answer that a client accepts becomes one row.
#ifndef TESTS_C_BROKER_FAULT_LOG_H
#define TESTS_C_BROKER_FAULT_LOG_H

#include "tests/c/broker/sim.h"

typedef struct fault_log fault_log_t;

// Adds a logger to the fleet, which must have `logging`.
fault_log_t *fault_log_new(sim_t *sim);

// Waits until all rows are acknowledged, and checks that the file has each exactly once.
void fault_log_finish(fault_log_t **log);

actor_t *fault_log_logger(const fault_log_t *log);

// What it has not committed is lost. A successor joins under the same name.
void fault_log_kill_logger(fault_log_t *log);

#endif
