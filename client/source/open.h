// From the inputs that a user gives to a program's IR.
#ifndef CLIENT_SOURCE_OPEN_H
#define CLIENT_SOURCE_OPEN_H

#include "client/program/source.h"

// optfleet_source_new(), which also fills `used`, unless that is null, even if it fails.
status_t source_build(const optfleet_source_options_t *options, optfleet_source_t **source,
                      plan_files_t *used, err_t *error);

#endif
