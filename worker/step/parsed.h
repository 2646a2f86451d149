// The module in the workspace, with what is known of it. Every call is made in SCOPE_WORKSPACE.
//
// Canonical bitcode is what the reader leaves alone. Otherwise that drops value names, upgrades old
// forms and resets the attributes of intrinsics.
#ifndef WORKER_STEP_PARSED_H
#define WORKER_STEP_PARSED_H

#include "worker/identity/identity.h"
#include "worker/step/state.h"
#include "worker/step/traits.h"

typedef struct {
    context_t context;
    LLVMModuleRef module;
    identity_t identity;
    change_scan_t scan;
    change_scan_t before;     // the scan before the last pass
    uint64_t runs;            // since the module was parsed
    uint64_t clash_free_runs; // after so many, no names had clashed
    uint64_t renumberings;
    uint64_t machine_key; // for engine_run()
    uint64_t scanned;     // the headers that `global_content` is of
    uint64_t global_content;
} parsed_t;

// Parses a saved state, and opens it.
status_t parsed_read(state_t *state, parsed_t **parsed, err_t *err);

// Opens the state that canonical bitcode holds, as a new one. `probes` are those to make.
status_t parsed_import(slice_t bitcode, unsigned probes, state_t **state, err_t *err);

// The same for any valid bitcode, which is taken, and is read and written until it stops changing.
status_t parsed_settle(const engine_t *engine, bitcode_t **bitcode, unsigned probes,
                       state_t **state, err_t *err);

// Gives the open state its bitcode. That may parse it anew.
status_t parsed_save(parsed_t **parsed, const engine_t *engine, state_t *state, err_t *err);

// Removes what earlier passes have left behind, and the next could see. `scan` is the latest.
// Returns false if only parsing can do that.
bool parsed_tidy(parsed_t *parsed, engine_t *engine, const change_scan_t *scan, traits_t traits);

// Runs a pipeline of standard passes. `scan` is the latest.
status_t parsed_run(parsed_t *parsed, engine_t *engine, const change_scan_t *scan,
                    const char *pipeline, traits_t traits, err_t *err);

// Takes a new scan, and keeps the last as `before`.
void parsed_scan(parsed_t *parsed, unsigned probes);

// Verifies what has changed since `before`.
status_t parsed_verify(const parsed_t *parsed, err_t *err);

// The HOLDS_* bits of the module, whose latest scan that is.
uint64_t parsed_content(parsed_t *parsed, const change_scan_t *scan);

// A state for the valid module, which has neither a way nor bitcode yet. Null if its id is to be
// that of its bitcode.
state_t *parsed_identify(parsed_t *parsed);

// Text forgets the metadata kinds that the module does not use. For a module in any scope.
status_t bitcode_by_way_of_text(LLVMModuleRef module, bitcode_t **bitcode, err_t *err);

#endif
