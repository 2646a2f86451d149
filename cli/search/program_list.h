// The programs that a search's operands stand for: paths and URIs as they are, and the members of
// datasets and folders.
#ifndef CLI_SEARCH_PROGRAM_LIST_H
#define CLI_SEARCH_PROGRAM_LIST_H

#include "common/os/process.h"

#include <stdint.h>

// Takes at most `limit` from each dataset; 0 means all, which a generator refuses.
status_t program_list_expand(const argv_t *operands, uint64_t limit, argv_t *programs, err_t *err);

// The file name that a program's module gets in an output folder, as a new string.
char *program_list_file_name(const char *program);

#endif
