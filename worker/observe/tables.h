// Observations with a row for each function or call site: lines of values between tabs, under a
// line of column names. docs/finer-actions.md explains the columns.
#ifndef WORKER_OBSERVE_TABLES_H
#define WORKER_OBSERVE_TABLES_H

#include "common/base/memory.h"
#include "common/env/space.h"

// Appends FunctionFeatures, CallSites or InlineAdvice. Fails with OPTFLEET_FAILED.
//
// A callee's calls come before its callers', and within a function the last call comes first, so
// that to decide them in this order never changes a later one's name.
status_t tables_write(slice_t bitcode, space_t space, buffer_t *table, err_t *err);

#endif
