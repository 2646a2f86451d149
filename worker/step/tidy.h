// Removes what passes leave behind in a module, and a module that was just parsed does not have.
#ifndef WORKER_STEP_TIDY_H
#define WORKER_STEP_TIDY_H

#include "worker/ir/engine.h"

// Deletes the constants that use a global and that nothing uses, and changes nothing else. The
// module is not unhashable. Returns false if some are left.
bool tidy_constants(engine_t *engine, LLVMModuleRef module);

// Gives each function's blocks new, higher numbers, in their order.
void tidy_block_numbers(LLVMModuleRef module);

// Whether two globals have ever asked for one name. Finding out makes it so.
bool tidy_names_have_clashed(LLVMModuleRef module);

#endif
