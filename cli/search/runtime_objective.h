// `optfleet search --objective Runtime`: one program at a time, since each wants the fleet's cores.
#ifndef CLI_SEARCH_RUNTIME_OBJECTIVE_H
#define CLI_SEARCH_RUNTIME_OBJECTIVE_H

#include "cli/cli.h"
#include "cli/search/result.h"

bool runtime_objective_is(const char *objective);

// Searches, and writes the winner to `output` unless that is null.
status_t runtime_objective_search(cli_t *cli, optfleet_program_t *program,
                                  const optfleet_search_options_t *options, const char *output,
                                  cJSON **result, err_t *err);

void runtime_objective_print(const cJSON *result);

#endif
