// `optfleet search --objective Runtime`: one program at a time, since each wants the fleet's cores.
#ifndef CLI_SEARCH_SPEED_H
#define CLI_SEARCH_SPEED_H

#include "cli/client.h"
#include "cli/search/result.h"

bool speed_is_objective(const char *objective);

// Searches, and writes the winner to `output` unless that is null.
status_t speed_search(client_t *client, optfleet_program_t *program,
                      const optfleet_search_options_t *options, const char *output, cJSON **result,
                      err_t *err);

void speed_print(const cJSON *result);

#endif
