// What clang -Oz itself makes of a program's sources: the figure that a size search must beat.
#ifndef CLIENT_SOURCE_REFERENCE_H
#define CLIENT_SOURCE_REFERENCE_H

#include "common/env/sections.h"

#include <optfleet.h>

// The sum over one object for each source. Fails with OPTFLEET_NOT_FOUND if any of them is IR.
status_t reference_measure(const optfleet_source_options_t *options, sections_t *sections,
                           err_t *err);

#endif
