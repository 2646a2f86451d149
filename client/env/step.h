// The second half of a request. optfleet_env_send() and optfleet_env_send_reset() are the first.
#ifndef CLIENT_ENV_STEP_H
#define CLIENT_ENV_STEP_H

#include "client/env/env.h"

// Once the answer has arrived: the error that applying it would give. Changes nothing.
status_t step_check(const optfleet_env_t *env, err_t *err);

// Applies the answer, and fills in the exchange's result. After a failure the episode is as it was.
status_t step_apply(optfleet_env_t *env, err_t *err);

#endif
