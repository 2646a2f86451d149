// From the name that a user gives a program to the file that holds it.
#ifndef CLIENT_PROGRAM_LOCATE_H
#define CLIENT_PROGRAM_LOCATE_H

#include "common/base/error.h"

// `name` is a path or a URI. `path` is a new string.
status_t locate_program(const char *name, char **path, err_t *err);

#endif
