// The named struct types of a printed module, and their replacement by their bodies.
#ifndef WORKER_OBSERVE_STRUCTS_H
#define WORKER_OBSERVE_STRUCTS_H

#include "common/base/memory.h"
#include "common/base/table.h"

// The table borrows from `ir`.
table_t *structs_read(const char *ir);

// Appends `text`, with each struct's name replaced by its body, down to the last member. A struct
// that is too large or too deeply nested for that keeps its name.
void structs_expand(table_t *structs, slice_t text, buffer_t *out);

// Whether the line defines a type, be it named or numbered.
bool structs_is_definition(slice_t line);

#endif
