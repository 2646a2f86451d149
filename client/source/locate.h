// From the name that a user gives a program to the files that hold it.
#ifndef CLIENT_SOURCE_LOCATE_H
#define CLIENT_SOURCE_LOCATE_H

#include "client/program/plan.h"

// Adds the program to the plan. `name` is a path or a URI; one that could be both is a path.
status_t locate_program(const char *name, plan_t *plan, err_t *err);

#endif
