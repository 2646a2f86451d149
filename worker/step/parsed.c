#include "worker/step/parsed.h"

#include "worker/ir/print.h"
#include "worker/step/inert.h"
#include "worker/step/intrinsics.h"
#include "worker/step/tidy.h"
#include "worker/step/workspace.h"

#include <llvm-c/Analysis.h>

enum {
    SETTLE_ROUNDS = 6,
    RUNS_PER_CONTEXT = 500,    // contexts only grow
    RUNS_PER_RENUMBERING = 25, // and LLVM's tables of blocks grow with the blocks' numbers
};

static status_t parse(slice_t bitcode, const state_t *replaced, parsed_t **parsed, err_t *err) {
    *parsed = workspace_start(sizeof **parsed, replaced);
    context_open(&(*parsed)->context, false);
    return context_read_bitcode(&(*parsed)->context, bitcode, &(*parsed)->module, err);
}

status_t parsed_read(state_t *state, parsed_t **parsed, err_t *err) {
    TRY(parse(state_bitcode(state), state, parsed, err));
    parsed_t *made = *parsed;
    change_scan_take(&made->scan, &made->before, &made->context, made->module,
                     state->summary.probes);
    made->identity.global_metadata = state->summary.global_metadata;
    workspace_assign(state);
    return OPTFLEET_OK;
}

void parsed_scan(parsed_t *parsed, unsigned probes) {
    change_scan_t spare = parsed->before;
    parsed->before = parsed->scan;
    parsed->scan = spare;
    change_scan_take(&parsed->scan, &parsed->before, &parsed->context, parsed->module, probes);
}

uint64_t parsed_content(parsed_t *parsed, const change_scan_t *scan) {
    if (parsed->scanned != scan->headers) {
        parsed->scanned = scan->headers;
        parsed->global_content = inert_scan_globals(parsed->module);
    }
    return parsed->global_content | scan->totals.content;
}

static summary_t summarise(parsed_t *parsed) {
    const totals_t *totals = &parsed->scan.totals;
    return (summary_t){totals->instructions, parsed_content(parsed, &parsed->scan),
                       totals->probes | parsed->identity.probes,
                       .global_metadata = parsed->identity.global_metadata};
}

state_t *parsed_identify(parsed_t *parsed) {
    digest_t id;
    return identity_find(&parsed->identity, parsed->module, &parsed->scan, &id)
               ? state_new(id, summarise(parsed))
               : NULL;
}

// The module has just been parsed from `bitcode`.
static state_t *accept(parsed_t *parsed, bitcode_t **bitcode, unsigned probes) {
    parsed_scan(parsed, TAPE_KNOWS_THIS_LLVM ? probes : 0);
    state_t *state = parsed_identify(parsed);
    if (!state) {
        parsed->identity.global_metadata = true;
        state = state_new(digest_of(bitcode_slice(*bitcode)), summarise(parsed));
        state->summary.id_from_bitcode = true;
        state->summary.probes = TAPE_KNOWS_THIS_LLVM ? PROBE_ALL : 0;
    }
    state_set_bitcode(state, bitcode);
    workspace_assign(state);
    return state;
}

status_t parsed_import(slice_t bitcode, unsigned probes, state_t **state, err_t *err) {
    parsed_t *parsed = NULL;
    TRY(parse(bitcode, NULL, &parsed, err));
    *state = accept(parsed, &(bitcode_t *){bitcode_of_bytes(bitcode)}, probes);
    return OPTFLEET_OK;
}

status_t bitcode_by_way_of_text(LLVMModuleRef module, bitcode_t **bitcode, err_t *err) {
    SCOPED_TEXT text = print_module(module);
    context_t scratch;
    context_open(&scratch, true);
    LLVMModuleRef named = NULL;
    status_t status = context_read_text(&scratch, slice_of(text), "-", &named, err);
    if (status == OPTFLEET_OK) {
        *bitcode = bitcode_of_module(named);
    }
    context_close(&scratch);
    return status;
}

// The caller frees `*bitcode`, also after a failure.
static status_t settle(const engine_t *engine, bitcode_t **bitcode, const state_t *replaced,
                       parsed_t **parsed, err_t *err) {
    for (int round = 0; round < SETTLE_ROUNDS; round++) {
        TRY(parse(bitcode_slice(*bitcode), replaced, parsed, err));
        bitcode_t *written = NULL;
        if (context_is_standard(engine, &(*parsed)->context)) {
            written = bitcode_of_module((*parsed)->module);
        } else {
            TRY(bitcode_by_way_of_text((*parsed)->module, &written, err));
        }
        bool same = slice_equal(bitcode_slice(written), bitcode_slice(*bitcode));
        free(*bitcode);
        *bitcode = written;
        if (same) {
            return OPTFLEET_OK;
        }
    }
    return err_set(err, OPTFLEET_FAILED, "the module changes each time it is saved and read back");
}

status_t parsed_settle(const engine_t *engine, bitcode_t **bitcode, unsigned probes,
                       state_t **state, err_t *err) {
    parsed_t *parsed = NULL;
    status_t status = settle(engine, bitcode, NULL, &parsed, err);
    if (status == OPTFLEET_OK) {
        *state = accept(parsed, bitcode, probes);
    }
    free(*bitcode);
    *bitcode = NULL;
    return status;
}

status_t parsed_save(parsed_t **parsed, const engine_t *engine, state_t *state, err_t *err) {
    if (state->bitcode) {
        return OPTFLEET_OK;
    }
    bitcode_t *bitcode = bitcode_of_module((*parsed)->module);
    if (context_is_standard(engine, &(*parsed)->context)) {
        state_set_bitcode(state, &bitcode);
        return OPTFLEET_OK;
    }
    status_t status = settle(engine, &bitcode, state, parsed, err);
    if (status == OPTFLEET_OK) {
        state_set_bitcode(state, &bitcode);
    }
    free(bitcode);
    return status == OPTFLEET_OK ? parsed_read(state, parsed, err) : status;
}

bool parsed_tidy(parsed_t *parsed, engine_t *engine, const change_scan_t *scan, traits_t traits) {
    if (parsed->runs == 0) {
        return true;
    }
    uint64_t renumberings = parsed->renumberings + parsed->identity.skeletons;
    if (parsed->runs + (renumberings * RUNS_PER_RENUMBERING) >= RUNS_PER_CONTEXT ||
        scan->dead_block_addresses ||
        (scan->dead_constants &&
         (!TAPE_KNOWS_THIS_LLVM || !tidy_constants(engine, parsed->module)))) {
        return false;
    }
    if (traits.promotes) {
        tidy_block_numbers(parsed->module);
        parsed->renumberings++;
    }
    return true;
}

status_t parsed_run(parsed_t *parsed, engine_t *engine, const change_scan_t *scan,
                    const char *pipeline, traits_t traits, err_t *err) {
    SCOPED_BUFFER notes = {0};
    if (traits.marks_intrinsics) {
        intrinsics_note(parsed->module, &notes);
    }
    // The bitcode writer may have reported what is wrong in the module's assembly.
    parsed->context.error[0] = '\0';
    engine_prepare_machine(engine, parsed->module, scan->headers, &parsed->machine_key);
    status_t status = engine_run(engine, parsed->module, pipeline, err);
    parsed->runs++;
    if (status == OPTFLEET_OK && parsed->context.error[0]) {
        status = err_set(err, OPTFLEET_FAILED, "%s", parsed->context.error);
    }
    if (status == OPTFLEET_OK && traits.marks_intrinsics) {
        intrinsics_restore(parsed->module, buffer_slice(&notes));
    }
    return status;
}

status_t parsed_verify(const parsed_t *parsed, err_t *err) {
    const scanned_list_t *bodies = &parsed->scan.bodies;
    uint64_t changed = 0;
    for (size_t i = 0; i < bodies->count; i++) {
        changed +=
            scanned_find(&parsed->before.bodies, bodies->at[i].hash) ? 0 : bodies->at[i].size;
    }
    // For each function alone, the verifier checks the metadata that they share all over again.
    if (parsed->scan.rest.hash != parsed->before.rest.hash ||
        bodies->count < parsed->before.bodies.count ||
        changed > parsed->scan.totals.instructions / 8 * 7) {
        return engine_verify(parsed->module, err);
    }
    for (const scanned_t *body = bodies->at; body < bodies->at + bodies->count; body++) {
        if (!scanned_find(&parsed->before.bodies, body->hash) &&
            LLVMVerifyFunction(body->value, LLVMReturnStatusAction)) {
            return engine_verify(parsed->module, err); // only this one says what is wrong
        }
    }
    return OPTFLEET_OK;
}
