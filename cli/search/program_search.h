// The search of one program, from its start to its result and output file.
#ifndef CLI_SEARCH_PROGRAM_SEARCH_H
#define CLI_SEARCH_PROGRAM_SEARCH_H

#include "cli/cli.h"
#include "cli/search/result.h"
#include "common/os/progress.h"

// The progress line on stderr, which all searches of a run share.
typedef struct {
    progress_line_t line;
    size_t finished;
    size_t total;
} meter_t;

// The caller sets `meter`, `output` and `program`, and zeroes the rest. It must not move once
// begun.
typedef struct {
    meter_t *meter;
    char *output; // may be null
    optfleet_program_t *program;
    optfleet_search_t *search;
    optfleet_env_t *best;
    optfleet_progress_t progress;
    cJSON *curve;
    int64_t clang_bytes; // what clang -Oz makes of the sources; -1 unless the objective is a size
} program_search_t;

status_t program_search_begin(program_search_t *item, cli_t *cli, char *const *paths, size_t count,
                              optfleet_search_options_t options, err_t *err);

// Ends the search, whether it is over or not.
status_t program_search_conclude(program_search_t *item, const char *objective, cJSON **result,
                                 err_t *err);

void program_search_release(program_search_t *item);

#endif
