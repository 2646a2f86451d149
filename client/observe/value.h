// Observations, from their wire form to their public one.
#ifndef CLIENT_OBSERVE_VALUE_H
#define CLIENT_OBSERVE_VALUE_H

#include "common/env/space.h"
#include "common/wire/message.h"

#include <optfleet.h>

optfleet_kind_t value_kind_of(space_t space);

// Checks that `wire` has the space's shape. The result borrows from it.
status_t value_read(space_t space, const value_t *wire, optfleet_value_t *value, err_t *err);

// Fails if the result is an error, or does not answer `item`.
status_t value_check_result(const item_t *item, const result_t *result, err_t *err);

#endif
