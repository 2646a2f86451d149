// The answer to `status`.
#ifndef BROKER_CORE_REPORT_H
#define BROKER_CORE_REPORT_H

#include "broker/core/state.h"

void report_send(broker_t *broker, slice_t route);

#endif
