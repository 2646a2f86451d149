#include "worker/llvm/live.h"

#include "worker/identity/identity.h"
#include "worker/llvm/canonical.h"
#include "worker/llvm/inert.h"
#include "worker/llvm/intrinsics.h"
#include "worker/llvm/isolated.h"
#include "worker/llvm/tidy.h"
#include "worker/llvm/traits.h"

#include <llvm-c/Analysis.h>

enum {
    RUNS_PER_CONTEXT = 500,    // contexts only grow
    RUNS_PER_RENUMBERING = 25, // and LLVM's tables of blocks grow with the blocks' numbers
    LONGEST_REPLAY = 24,
    CONTEXT_BYTES = 128 * 1024,
    BYTES_PER_INSTRUCTION = 320,
    BYTES_PER_BITCODE_BYTE = 4,
    BITCODE_BYTES_PER_INSTRUCTION = 10,
};

struct live {
    context_t context;
    LLVMModuleRef module;
    snapshot_t *snapshot;
    identity_t identity;
    outline_t outline;
    outline_t before; // the outline before the last run
    uint64_t runs;    // since the module was parsed
    uint64_t renumberings;
    uint64_t most_instructions;
    bool has_features;
    features_t features;
};

// Takes the snapshot.
static void set_snapshot(live_t *live, snapshot_t *snapshot) {
    live->has_features = live->has_features && digest_equal(&live->snapshot->id, &snapshot->id);
    snapshot_release(&live->snapshot);
    live->snapshot = snapshot;
}

// For a module that has just been parsed.
static void start_over(live_t *live, bool with_parts, unsigned probes) {
    identity_release(&live->identity);
    outline_release(&live->before);
    outline_take(&live->outline, with_parts ? &live->before : NULL, &live->context, live->module,
                 probes);
    live->runs = live->renumberings = 0;
    live->most_instructions = live->outline.census.instructions;
}

static void start_over_as_before(live_t *live) {
    start_over(live, false, live->snapshot->nature.probes);
    live->identity.entangled = live->snapshot->nature.entangled;
}

static status_t reload(live_t *live, err_t *err) {
    TRY(canonical_read(&live->context, snapshot_bitcode(live->snapshot), &live->module, err));
    start_over_as_before(live);
    return OPTFLEET_OK;
}

// A snapshot that is still to be given a way or bitcode. Null if the module is exotic.
static snapshot_t *identify(live_t *live) {
    digest_t id;
    if (!identity_find(&live->identity, live->module, &live->outline, &id)) {
        return NULL;
    }
    unsigned probes = live->outline.census.probes | live->identity.probes;
    return snapshot_new(id, (nature_t){false, live->identity.entangled, probes});
}

static void accept_exotic(live_t *live, bitcode_t **bitcode) {
    nature_t nature = {true, true, TAPE_KNOWS_THIS_LLVM ? PROBE_ALL : 0};
    snapshot_t *snapshot = snapshot_new(digest_of(bitcode_slice(*bitcode)), nature);
    live->identity.entangled = true;
    snapshot_save(snapshot, bitcode);
    set_snapshot(live, snapshot);
}

// Makes the module, which has just been parsed from `bitcode`, the state.
static void accept_parsed(live_t *live, bitcode_t **bitcode, unsigned probes) {
    start_over(live, true, TAPE_KNOWS_THIS_LLVM ? probes : 0);
    snapshot_t *snapshot = identify(live);
    if (snapshot) {
        snapshot_save(snapshot, bitcode);
        set_snapshot(live, snapshot);
    } else {
        accept_exotic(live, bitcode);
    }
}

static status_t settle(live_t *live, const engine_t *engine, bitcode_t **bitcode, unsigned probes,
                       err_t *err) {
    TRY(canonical_settle(engine, &live->context, bitcode, &live->module, err));
    accept_parsed(live, bitcode, probes);
    return OPTFLEET_OK;
}

bitcode_t *live_export(const live_t *live, const engine_t *engine) {
    return context_is_standard(engine, &live->context) ? bitcode_of_module(live->module) : NULL;
}

status_t live_save(live_t *live, const engine_t *engine, err_t *err) {
    if (snapshot_is_saved(live->snapshot)) {
        return OPTFLEET_OK;
    }
    bitcode_t *bitcode = live_export(live, engine);
    if (!bitcode) {
        bitcode = bitcode_of_module(live->module);
        TRY(canonical_settle(engine, &live->context, &bitcode, &live->module, err));
        start_over_as_before(live);
    }
    snapshot_save(live->snapshot, &bitcode);
    return OPTFLEET_OK;
}

// A state that is wanted twice is likely to be wanted again, and so are those before it.
static status_t go_to(live_t *live, engine_t *engine, snapshot_t *wanted, err_t *err) {
    if (snapshot_is_saved(wanted)) {
        set_snapshot(live, snapshot_retain(wanted));
        return reload(live, err);
    }
    TRY(go_to(live, engine, wanted->parent, err));
    engine_pulse(engine);
    if (live_step(live, engine, wanted->pipeline, err) != OPTFLEET_OK ||
        !digest_equal(&live->snapshot->id, &wanted->id)) {
        return err_set(err, OPTFLEET_NOT_FOUND, "'%.200s' gave another result the second time",
                       wanted->pipeline);
    }
    engine_pulse(engine);
    set_snapshot(live, snapshot_retain(wanted));
    return live_save(live, engine, err);
}

static status_t keep_if(status_t status, live_t **live) {
    if (status != OPTFLEET_OK) {
        live_destroy(live);
    }
    return status;
}

status_t live_open(engine_t *engine, snapshot_t *snapshot, live_t **live, err_t *err) {
    *live = memory_new(1, sizeof **live);
    return keep_if(go_to(*live, engine, snapshot, err), live);
}

static status_t import(live_t *live, slice_t bytes, const digest_t *state, err_t *err) {
    // Few states need the probes, and one that does has another id without them.
    static const unsigned TRIES[] = {0, PROBE_ALL};
    bool parsed = canonical_read(&live->context, bytes, &live->module, err) == OPTFLEET_OK;
    for (size_t i = 0; i < COUNT_OF(TRIES) && parsed; i++) {
        bitcode_t *bitcode = bitcode_of_bytes(bytes);
        accept_parsed(live, &bitcode, TRIES[i]);
        if (digest_equal(&live->snapshot->id, state)) {
            return OPTFLEET_OK;
        }
    }
    return err_set(err, OPTFLEET_NOT_FOUND, "that is not the bitcode of %s",
                   digest_hex(state).text);
}

status_t live_import(slice_t bitcode, const digest_t *state, live_t **live, err_t *err) {
    *live = memory_new(1, sizeof **live);
    return keep_if(import(*live, bitcode, state, err), live);
}

status_t live_adopt(engine_t *engine, LLVMModuleRef module, live_t **live, err_t *err) {
    *live = memory_new(1, sizeof **live);
    // Bitcode holds a little that text does not, such as the width of an inrange's bounds.
    bitcode_t *bitcode = NULL;
    if (canonical_by_way_of_text(module, &bitcode, NULL) != OPTFLEET_OK) {
        bitcode = bitcode_of_module(module);
    }
    return keep_if(settle(*live, engine, &bitcode, PROBE_ALL, err), live);
}

void live_destroy(live_t **live) {
    live_t *destroyed = *live;
    *live = NULL;
    if (destroyed) {
        context_close(&destroyed->context);
        snapshot_release(&destroyed->snapshot);
        identity_release(&destroyed->identity);
        outline_release(&destroyed->outline);
        outline_release(&destroyed->before);
        free(destroyed);
    }
}

static status_t run(live_t *live, engine_t *engine, const char *pipeline, err_t *err) {
    // The bitcode writer may have reported what is wrong in the module's assembly.
    live->context.error[0] = '\0';
    TRY(engine_run(engine, live->module, pipeline, err));
    live->runs++;
    if (live->context.error[0]) {
        return err_set(err, OPTFLEET_FAILED, "%s", live->context.error);
    }
    return OPTFLEET_OK;
}

// Leaves the module as if it had just been parsed.
static status_t refresh(live_t *live, const engine_t *engine, err_t *err) {
    TRY(live_save(live, engine, err));
    return live->runs > 0 || live->identity.entangled ? reload(live, err) : OPTFLEET_OK;
}

status_t live_step_plainly(live_t *live, engine_t *engine, const char *pipeline, uint64_t layout,
                           err_t *err) {
    TRY(live_save(live, engine, err));
    slice_t before = snapshot_bitcode(live->snapshot);
    bitcode_t *bitcode = NULL;
    TRY(isolated_run(engine, before, pipeline, layout, &bitcode, err));
    if (slice_equal(bitcode_slice(bitcode), before)) {
        free(bitcode);
        return OPTFLEET_OK;
    }
    return settle(live, engine, &bitcode, PROBE_ALL, err);
}

static bool has_new_names(const live_t *live) {
    for (size_t i = 0; i < live->outline.names.count; i++) {
        if (!marks_find(&live->before.names, live->outline.names.at[i].hash)) {
            return true;
        }
    }
    return false;
}

static status_t verify_changes(const live_t *live, err_t *err) {
    if (live->outline.rest.hash != live->before.rest.hash ||
        live->outline.bodies.count < live->before.bodies.count) {
        return engine_verify(live->module, err);
    }
    for (size_t i = 0; i < live->outline.bodies.count; i++) {
        const mark_t *body = &live->outline.bodies.at[i];
        if (!marks_find(&live->before.bodies, body->hash) &&
            LLVMVerifyFunction(body->value, LLVMReturnStatusAction)) {
            return engine_verify(live->module, err); // only this one says what is wrong
        }
    }
    return OPTFLEET_OK;
}

// Removes what earlier passes have left behind, and the next could see.
static status_t prepare(live_t *live, engine_t *engine, traits_t traits, err_t *err) {
    const outline_t *outline = &live->outline;
    if (live->runs == 0) {
        return OPTFLEET_OK;
    }
    uint64_t renumberings = live->renumberings + live->identity.skeletons;
    if (live->runs + renumberings * RUNS_PER_RENUMBERING >= RUNS_PER_CONTEXT ||
        outline->dead_block_addresses ||
        (outline->dead_constants &&
         (live->snapshot->nature.exotic || !tidy_constants(engine, live->module)))) {
        return refresh(live, engine, err);
    }
    outline_prefetch(outline);
    if (traits.promotes) {
        tidy_block_numbers(live->module);
        live->renumberings++;
    }
    return traits.names ? live_save(live, engine, err) : OPTFLEET_OK;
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
        outline_take(&live->outline, &live->before, &live->context, live->module,
                     live->snapshot->nature.probes);
    }
    buffer_release(&notes);
    return status;
}

// The pass has changed the module, and the reader would change it no further.
static status_t accept_stepped(live_t *live, const engine_t *engine, const char *pipeline,
                               err_t *err) {
    snapshot_t *snapshot = identify(live);
    if (snapshot && digest_equal(&snapshot->id, &live->snapshot->id)) {
        snapshot_release(&snapshot);
        return OPTFLEET_OK;
    }
    if (snapshot) {
        snapshot_follow(snapshot, live->snapshot, pipeline,
                        live_instructions(live) * BITCODE_BYTES_PER_INSTRUCTION);
        set_snapshot(live, snapshot);
        return snapshot->distance >= LONGEST_REPLAY ? live_save(live, engine, err) : OPTFLEET_OK;
    }
    bitcode_t *bitcode = live_export(live, engine);
    if (!bitcode) {
        bitcode = bitcode_of_module(live->module);
        return settle(live, engine, &bitcode, PROBE_ALL, err);
    }
    accept_exotic(live, &bitcode);
    return OPTFLEET_OK;
}

// A name is made unique by a counter that earlier passes have advanced, and parsing resets.
static status_t step_again(live_t *live, engine_t *engine, const char *pipeline, err_t *err) {
    snapshot_t *from = snapshot_retain(live->snapshot);
    status_t status = go_to(live, engine, from, err);
    snapshot_release(&from);
    TRY(status);
    TRY(refresh(live, engine, err));
    return live_step(live, engine, pipeline, err);
}

// When a global is replaced, metadata that names it changes in place, which no outline shows, and
// becomes distinct if it then equals a node that the context still holds. And what makes a module
// exotic may change unseen too.
static bool allows_shortcuts(const live_t *live, traits_t traits) {
    return traits.standard && !traits.by_address &&
           !(traits.replaces && live->identity.entangled) &&
           !(live->snapshot->nature.exotic && TAPE_KNOWS_THIS_LLVM);
}

status_t live_step(live_t *live, engine_t *engine, const char *pipeline, err_t *err) {
    if (inert_on(pipeline, live->module, &live->outline.census)) {
        return OPTFLEET_OK;
    }
    traits_t traits = traits_of(slice_of(pipeline));
    if (!allows_shortcuts(live, traits)) {
        return live_step_plainly(live, engine, pipeline, HEAP_USUAL_LAYOUT, err);
    }
    TRY(prepare(live, engine, traits, err));
    TRY(run_and_outline(live, engine, pipeline, traits, err));
    const census_t *census = &live->outline.census;
    if (traits.stealthy) {
        live->identity.headers = 0;
    } else if (live->outline.whole == live->before.whole) {
        return OPTFLEET_OK;
    }
    if (live->runs > 1 && has_new_names(live)) {
        return step_again(live, engine, pipeline, err);
    }
    TRY(verify_changes(live, err));
    if (census->instructions > live->most_instructions) {
        live->most_instructions = census->instructions;
    }
    // The outline looks for dead block addresses only in a module that still uses some.
    if (traits.unsettling || census->block_addresses != live->before.census.block_addresses) {
        bitcode_t *bitcode = bitcode_of_module(live->module);
        return settle(live, engine, &bitcode, live->snapshot->nature.probes, err);
    }
    return accept_stepped(live, engine, pipeline, err);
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
    return live->outline.census.instructions;
}

size_t live_bytes(const live_t *live) {
    return CONTEXT_BYTES + live->most_instructions * BYTES_PER_INSTRUCTION +
           live->snapshot->size * BYTES_PER_BITCODE_BYTE;
}
