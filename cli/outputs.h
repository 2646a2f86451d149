// The files that a command will write. Each is named here before any work, and held against the
// others and against all that the command reads, under whatever name or link.
#ifndef CLI_OUTPUTS_H
#define CLI_OUTPUTS_H

#include "common/base/table.h"
#include "common/os/process.h"

#include <optfleet.h>

// The caller sets the first two members, and zeroes the rest.
typedef struct {
    const optfleet_options_t *options; // for the log, the keys and the endpoint files
    char *const *argv;                 // the command line, if an output may be a slip of a wildcard
    table_t *owners;                   // by file_identity(): what each output is for
    bool any_exists;                   // if none does, none can be an input
} outputs_t;

// Refuses a name that would cost the user a file. `owner` is the flag, or the program whose module
// this is. `path` may be null.
status_t outputs_add(outputs_t *outputs, const char *owner, const char *path, err_t *err);

// The same for a file of figures or text, which no program's suffix suits either.
status_t outputs_add_table(outputs_t *outputs, const char *flag, const char *path, err_t *err);

// Fails if an output is this file.
status_t outputs_spare(const outputs_t *outputs, const char *input, err_t *err);

// Fails if an output is a file that one of the programs is made from, other than a header.
status_t outputs_spare_programs(const outputs_t *outputs, const argv_t *names, err_t *err);

// optfleet_source_new(), which also fails if an output is a header that the compiler read.
status_t outputs_compile(const outputs_t *outputs, optfleet_source_options_t options,
                         optfleet_source_t **source, err_t *err);

// Notes on a module that was just written which program it came from.
void outputs_sign(const char *path, const char *program);

void outputs_release(outputs_t *outputs);

#endif
