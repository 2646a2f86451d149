// What --resume knows a result by: the content of its program, and the settings of its search.
#ifndef CLI_SEARCH_RESUME_H
#define CLI_SEARCH_RESUME_H

#include "cli/cli.h"
#include "cli/search/result.h"
#include "common/base/digest.h"

// Adds `program_id` and `settings`. `options` has the user's openings only.
void resume_stamp(cJSON *result, const cli_t *cli, const optfleet_program_t *program,
                  const optfleet_search_options_t *options);

// Equal for equal stamps. Absent for a result that has none.
digest_t resume_key(const cJSON *result);

// Writes the module that a result's actions give. Fails with OPTFLEET_FAILED, and writes nothing,
// if they do not lead to its state.
status_t resume_save(const cJSON *result, optfleet_program_t *program, const char *path,
                     err_t *err);

#endif
