#include "worker/llvm/live.h"

#include "common/base/memory.h"
#include "worker/llvm/inert.h"
#include "worker/llvm/intrinsics.h"
#include "worker/llvm/traits.h"

#include <llvm-c/Analysis.h>

enum {
    SETTLE_ROUNDS = 6,
    RUNS_PER_CONTEXT = 500, // contexts only grow
    CONTEXT_BYTES = 128 * 1024,
    BYTES_PER_INSTRUCTION = 320,
    BYTES_PER_BITCODE_BYTE = 4,
};

struct live {
    context_t context;
    LLVMModuleRef module;
    snapshot_t *snapshot;
    outline_t outline;
    outline_t before; // the outline before the last run
    uint64_t runs;    // since the module was parsed
    uint64_t most_instructions;
    bool has_features;
    features_t features;
};

static status_t reload(live_t *live, err_t *err) {
    context_close(&live->context);
    context_open(&live->context, false);
    TRY(context_read_bitcode(&live->context, snapshot_bitcode(live->snapshot), &live->module, err));
    outline_take(&live->outline, live->module);
    live->runs = 0;
    live->most_instructions = live->outline.instructions;
    return OPTFLEET_OK;
}

// Takes the snapshot. Returns whether it differs from the one before.
static bool replace_snapshot(live_t *live, snapshot_t *snapshot) {
    bool differs = !live->snapshot || !digest_equal(&live->snapshot->id, &snapshot->id);
    snapshot_release(&live->snapshot);
    live->snapshot = snapshot;
    live->has_features = live->has_features && !differs;
    return differs;
}

// Bitcode made by way of text, which forgets the metadata kinds that the module does not use.
static status_t write_by_way_of_text(LLVMModuleRef module, snapshot_t **snapshot, err_t *err) {
    char *text = LLVMPrintModuleToString(module);
    context_t scratch;
    context_open(&scratch, true);
    LLVMModuleRef named = NULL;
    status_t status = context_read_text(&scratch, slice_of(text), "-", &named, err);
    if (status == OPTFLEET_OK) {
        *snapshot = snapshot_of_module(named);
    }
    context_close(&scratch);
    LLVMDisposeMessage(text);
    return status;
}

// The reader drops value names, upgrades old forms and resets the attributes of intrinsics.
// Canonical bitcode is what it leaves alone.
static status_t settle(live_t *live, const engine_t *engine, err_t *err) {
    for (int round = 0; round < SETTLE_ROUNDS; round++) {
        TRY(reload(live, err));
        snapshot_t *written = NULL;
        if (context_is_standard(engine, &live->context)) {
            written = snapshot_of_module(live->module);
        } else {
            TRY(write_by_way_of_text(live->module, &written, err));
        }
        if (!replace_snapshot(live, written)) {
            return OPTFLEET_OK;
        }
    }
    return err_set(err, OPTFLEET_FAILED, "the module changes each time it is saved and read back");
}

status_t live_open(snapshot_t *snapshot, live_t **live, err_t *err) {
    *live = memory_new(1, sizeof **live);
    (*live)->snapshot = snapshot_retain(snapshot);
    status_t status = reload(*live, err);
    if (status != OPTFLEET_OK) {
        live_destroy(live);
    }
    return status;
}

status_t live_adopt(engine_t *engine, LLVMModuleRef module, live_t **live, err_t *err) {
    *live = memory_new(1, sizeof **live);
    // Bitcode holds a little that text does not, such as the width of an inrange's bounds.
    if (write_by_way_of_text(module, &(*live)->snapshot, NULL) != OPTFLEET_OK) {
        (*live)->snapshot = snapshot_of_module(module);
    }
    status_t status = settle(*live, engine, err);
    if (status != OPTFLEET_OK) {
        live_destroy(live);
    }
    return status;
}

void live_destroy(live_t **live) {
    live_t *destroyed = *live;
    *live = NULL;
    if (destroyed) {
        context_close(&destroyed->context);
        snapshot_release(&destroyed->snapshot);
        outline_release(&destroyed->outline);
        outline_release(&destroyed->before);
        free(destroyed);
    }
}

static status_t run(live_t *live, engine_t *engine, const char *pipeline, err_t *err) {
    TRY(engine_run(engine, live->module, pipeline, err));
    live->runs++;
    if (live->context.error[0]) {
        return err_set(err, OPTFLEET_FAILED, "%s", live->context.error);
    }
    return OPTFLEET_OK;
}

status_t live_step_plainly(live_t *live, engine_t *engine, const char *pipeline, err_t *err) {
    if (live->runs > 0) {
        TRY(reload(live, err));
    }
    TRY(run(live, engine, pipeline, err));
    TRY(engine_verify(live->module, err));
    bool changed = replace_snapshot(live, snapshot_of_module(live->module));
    return changed ? settle(live, engine, err) : reload(live, err);
}

static bool has_new_names(const live_t *live) {
    for (size_t i = 0; i < live->outline.names.count; i++) {
        if (!marks_contain(&live->before.names, live->outline.names.at[i].hash)) {
            return true;
        }
    }
    return false;
}

static status_t verify_changes(const live_t *live, err_t *err) {
    if (live->outline.rest != live->before.rest ||
        live->outline.bodies.count < live->before.bodies.count) {
        return engine_verify(live->module, err);
    }
    for (size_t i = 0; i < live->outline.bodies.count; i++) {
        const mark_t *body = &live->outline.bodies.at[i];
        if (!marks_contain(&live->before.bodies, body->hash) &&
            LLVMVerifyFunction(body->value, LLVMReturnStatusAction)) {
            return engine_verify(live->module, err); // only this one says what is wrong
        }
    }
    return OPTFLEET_OK;
}

static status_t run_and_outline(live_t *live, engine_t *engine, const char *pipeline,
                                traits_t traits, err_t *err) {
    buffer_t notes = {0};
    if (traits.marks_intrinsics) {
        intrinsics_note(live->module, &notes);
    }
    status_t status = run(live, engine, pipeline, err);
    if (status == OPTFLEET_OK) {
        if (traits.marks_intrinsics) {
            intrinsics_restore(live->module, buffer_slice(&notes));
        }
        outline_t spare = live->before;
        live->before = live->outline;
        live->outline = spare;
        outline_take(&live->outline, live->module);
    }
    buffer_release(&notes);
    return status;
}

status_t live_step(live_t *live, engine_t *engine, const char *pipeline, err_t *err) {
    if (inert_on(pipeline, live->module, &live->outline)) {
        return OPTFLEET_OK;
    }
    traits_t traits = traits_of(slice_of(pipeline));
    if (!traits.standard) {
        return live_step_plainly(live, engine, pipeline, err);
    }
    if (live->runs >= RUNS_PER_CONTEXT || (live->runs > 0 && live->outline.dead_constants)) {
        TRY(reload(live, err));
    }
    outline_prefetch(&live->outline);
    TRY(run_and_outline(live, engine, pipeline, traits, err));
    if (live->outline.whole == live->before.whole && !traits.stealthy) {
        return OPTFLEET_OK;
    }
    // A name is made unique by a counter that earlier passes have advanced, and parsing resets.
    if (live->runs > 1 && has_new_names(live)) {
        TRY(reload(live, err));
        return live_step(live, engine, pipeline, err);
    }
    TRY(verify_changes(live, err));
    replace_snapshot(live, snapshot_of_module(live->module));
    if (live->outline.instructions > live->most_instructions) {
        live->most_instructions = live->outline.instructions;
    }
    // The outline looks for dead block addresses only in a module that still uses some.
    bool unsettled = traits.unsettling ||
                     live->outline.block_addresses != live->before.block_addresses ||
                     !context_is_standard(engine, &live->context);
    return unsettled ? settle(live, engine, err) : OPTFLEET_OK;
}

snapshot_t *live_snapshot(const live_t *live) {
    return live->snapshot;
}

LLVMModuleRef live_module(const live_t *live) {
    return live->module;
}

const features_t *live_features(live_t *live) {
    if (!live->has_features) {
        features_count(live->module, &live->features);
        live->has_features = true;
    }
    return &live->features;
}

uint64_t live_instructions(const live_t *live) {
    return live->outline.instructions;
}

size_t live_bytes(const live_t *live) {
    return CONTEXT_BYTES + live->most_instructions * BYTES_PER_INSTRUCTION +
           live->snapshot->size * BYTES_PER_BITCODE_BYTE;
}
