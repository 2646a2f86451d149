// A module's id, without writing its bitcode. It is the digest of three things, which between them
// hold all that the printed module does:
//
//     the parts      each function's instructions, and the variables' initialisers (part.h)
//     the pool       all that those refer to (pool.h)
//     the skeleton   the rest, as LLVM prints it (probe.h)
//
// A module with anything that these cannot hold is unhashable. Whether it is follows from its
// content alone, and its id is then the digest of its canonical bitcode.
#ifndef WORKER_IDENTITY_IDENTITY_H
#define WORKER_IDENTITY_IDENTITY_H

#include "common/base/table.h"
#include "worker/identity/change_scan.h"

// What is remembered for as long as a context lasts. All zeroes is an empty one.
typedef struct {
    table_t *printed;
    uint64_t headers; // of the scan that the skeleton belongs to, or 0 to print it again
    digest_t skeleton;
    unsigned probes; // that the skeleton calls for
    uint64_t skeletons;
    bool global_metadata; // metadata in this context names a global, or once did
} identity_t;

// The module is valid, and `scan` has its parts. Returns false if it is unhashable.
bool identity_find(identity_t *identity, LLVMModuleRef module, const change_scan_t *scan,
                   digest_t *id);

#endif
