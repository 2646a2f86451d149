#include "worker/step/step.h"

#include "worker/ir/allocator.h"
#include "worker/step/inert.h"
#include "worker/step/isolated.h"
#include "worker/step/parsed.h"
#include "worker/step/tidy.h"
#include "worker/step/workspace.h"

enum { LONGEST_REPLAY = 48 }; // steps; a state that is further from a saved one is saved

// Each public function ends with this.
static status_t leave_scope(scope_t scope, status_t status) {
    allocator_use(scope);
    return status;
}

static status_t take(engine_t *engine, state_t **state, const char *pipeline, err_t *err);

static status_t replay(engine_t *engine, state_t *wanted, err_t *err) {
    state_t *at = state_retain(wanted->parent);
    slice_t pipelines = bitcode_slice(wanted->pipelines);
    status_t status = OPTFLEET_OK;
    at->left = false; // or it would count as shared, and its image would push out a useful one
    for (const char *next = pipelines.data;
         next < pipelines.data + pipelines.size && status == OPTFLEET_OK;
         next += strlen(next) + 1) {
        status = take(engine, &at, next, err);
        engine_pulse(engine);
    }
    bool reached = status == OPTFLEET_OK && digest_equal(&at->id, &wanted->id);
    if (reached) {
        workspace_hand_over(at, wanted);
    }
    state_release(&at);
    return reached && workspace_has(wanted)
               ? OPTFLEET_OK
               : err_set(err, OPTFLEET_NOT_FOUND, "'%.200s' gave another result the second time",
                         pipelines.data);
}

static status_t open_state(engine_t *engine, state_t *state, parsed_t **parsed, err_t *err) {
    *parsed = workspace_open(state);
    if (*parsed) {
        return OPTFLEET_OK;
    }
    if (state->bitcode) {
        return parsed_read(state, parsed, err);
    }
    TRY(replay(engine, state, err));
    *parsed = workspace_open(state);
    return OPTFLEET_OK;
}

static status_t save(engine_t *engine, state_t *state, err_t *err) {
    parsed_t *parsed = NULL;
    if (state->bitcode) {
        return OPTFLEET_OK;
    }
    TRY(open_state(engine, state, &parsed, err));
    return parsed_save(&parsed, engine, state, err);
}

static status_t parse_anew(engine_t *engine, state_t *state, parsed_t **parsed, err_t *err) {
    TRY(save(engine, state, err));
    return parsed_read(state, parsed, err);
}

// Takes `next`, which is open.
static void arrive(state_t **state, state_t *next) {
    if (digest_equal(&next->id, &(*state)->id)) {
        workspace_assign(*state);
        state_release(&next);
        return;
    }
    workspace_assign(next);
    workspace_leave(*state);
    state_release(state);
    *state = next;
}

static status_t settle(engine_t *engine, state_t **state, bitcode_t *bitcode, unsigned probes,
                       err_t *err) {
    state_t *next = NULL;
    TRY(parsed_settle(engine, &bitcode, probes, &next, err));
    arrive(state, next);
    return OPTFLEET_OK;
}

static status_t take_plainly(engine_t *engine, state_t **state, const char *pipeline,
                             uint64_t layout, err_t *err) {
    TRY(save(engine, *state, err));
    bitcode_t *bitcode = NULL;
    TRY(isolated_run(engine, state_bitcode(*state), pipeline, layout, &bitcode, err));
    if (slice_equal(bitcode_slice(bitcode), state_bitcode(*state))) {
        free(bitcode);
        return OPTFLEET_OK;
    }
    return settle(engine, state, bitcode, PROBE_ALL, err);
}

// `pipelines` have led from the state to the open module, which is valid, and which the bitcode
// reader would leave as it is.
static status_t identify(engine_t *engine, state_t **state, parsed_t *parsed, slice_t pipelines,
                         err_t *err) {
    state_t *next = parsed_identify(parsed);
    if (!next) {
        return settle(engine, state, bitcode_of_module(parsed->module), PROBE_ALL, err);
    }
    state_set_way(next, *state, pipelines);
    if (next->distance >= LONGEST_REPLAY && parsed_save(&parsed, engine, next, err)) {
        state_release(&next);
        return OPTFLEET_FAILED;
    }
    arrive(state, next);
    return OPTFLEET_OK;
}

// A name is made unique by a counter that earlier passes have advanced, and parsing resets.
static bool has_doubtful_names(const parsed_t *parsed, const change_scan_t *scan,
                               const change_scan_t *before) {
    for (size_t i = 0; i < scan->names.count && parsed->runs > parsed->clash_free_runs + 1; i++) {
        if (!scanned_find(&before->names, scan->names.at[i].hash)) {
            return true;
        }
    }
    return false;
}

// Leaves the state open with that counter at zero. The test is made on a copy, which it spoils.
static status_t reset_name_counter(engine_t *engine, state_t *state, parsed_t **parsed,
                                   err_t *err) {
    workspace_keep();
    bool clashed = tidy_names_have_clashed(((parsed_t *)workspace_reopen(state))->module);
    *parsed = workspace_reopen(state);
    (*parsed)->clash_free_runs = (*parsed)->runs;
    return clashed ? parse_anew(engine, state, parsed, err) : OPTFLEET_OK;
}

// When a global is replaced, metadata that names it changes in place, which no scan shows, and
// becomes distinct if it then equals a node that the context still holds. And what keeps a module's
// id from its scan may change unseen too.
static bool scan_suffices(const state_t *state, const parsed_t *parsed, traits_t traits) {
    return !(traits.replaces && parsed->identity.global_metadata) &&
           !(state->summary.id_from_bitcode && TAPE_KNOWS_THIS_LLVM);
}

// From here on, the open module is no state's.
static void begin_changes(const state_t *state) {
    if (state->shared) {
        workspace_keep();
    }
    workspace_assign(NULL);
}

static status_t take_open(engine_t *engine, state_t **state, parsed_t *parsed, const char *pipeline,
                          traits_t traits, err_t *err) {
    unsigned probes = (*state)->summary.probes;
    begin_changes(*state);
    TRY(parsed_run(parsed, engine, &parsed->scan, pipeline, traits, err));
    parsed_scan(parsed, probes);
    if (traits.renames_types) {
        parsed->identity.headers = 0;
    } else if (parsed->scan.whole == parsed->before.whole) {
        workspace_assign(*state);
        return OPTFLEET_OK;
    }
    if (has_doubtful_names(parsed, &parsed->scan, &parsed->before)) {
        TRY(parse_anew(engine, *state, &parsed, err));
        return take_open(engine, state, parsed, pipeline, traits, err);
    }
    TRY(parsed_verify(parsed, err));
    // The scan looks for dead block addresses only in a module that still uses some.
    if (traits.reader_changes_it ||
        parsed->scan.totals.block_addresses != parsed->before.totals.block_addresses) {
        return settle(engine, state, bitcode_of_module(parsed->module), probes, err);
    }
    return identify(engine, state, parsed, (slice_t){pipeline, strlen(pipeline) + 1}, err);
}

static status_t take(engine_t *engine, state_t **state, const char *pipeline, err_t *err) {
    if (inert_on(pipeline, (*state)->summary.content)) {
        return OPTFLEET_OK;
    }
    traits_t traits = traits_of(slice_of(pipeline));
    parsed_t *parsed = NULL;
    if (traits.standard && !traits.by_address) {
        TRY(open_state(engine, *state, &parsed, err));
    } else if (traits.standard) {
        TRY(parse_anew(engine, *state, &parsed, err));
    }
    if (parsed && traits.names && parsed->runs > parsed->clash_free_runs) {
        TRY(reset_name_counter(engine, *state, &parsed, err));
    }
    if (!parsed || !scan_suffices(*state, parsed, traits)) {
        return take_plainly(engine, state, pipeline, USUAL_LAYOUT, err);
    }
    if (!parsed_tidy(parsed, engine, &parsed->scan, traits)) {
        TRY(parse_anew(engine, *state, &parsed, err));
    }
    return take_open(engine, state, parsed, pipeline, traits, err);
}

status_t step_take(engine_t *engine, state_t **state, const char *pipeline, err_t *err) {
    scope_t scope = allocator_use(SCOPE_WORKSPACE);
    return leave_scope(scope, take(engine, state, pipeline, err));
}

status_t step_plainly(engine_t *engine, state_t **state, const char *pipeline, uint64_t layout,
                      err_t *err) {
    scope_t scope = allocator_use(SCOPE_WORKSPACE);
    return leave_scope(scope, take_plainly(engine, state, pipeline, layout, err));
}

// A sequence under way. Its scans only put use-lists in order, and look for what is left behind.
typedef struct {
    engine_t *engine;
    const state_t *from;
    parsed_t *parsed;
    const change_scan_t *latest;
    change_scan_t scans[2];
    buffer_t ran; // pipelines
    uint64_t content;
} sequence_run_t;

// After SEQUENCE_INVALID the module is no state's, and the sequence is taken again up to there.
typedef enum { SEQUENCE_GOES_ON, SEQUENCE_ENDS, SEQUENCE_INVALID } continuation_t;

static continuation_t run_next(sequence_run_t *run, const char *pipeline) {
    parsed_t *parsed = run->parsed;
    const change_scan_t *before = run->latest;
    if (inert_on(pipeline, run->content)) {
        return SEQUENCE_GOES_ON;
    }
    traits_t traits = traits_of(slice_of(pipeline));
    if (!traits_allow_sequence(traits) || !scan_suffices(run->from, parsed, traits) ||
        !parsed_tidy(parsed, run->engine, before, traits)) {
        return SEQUENCE_ENDS;
    }
    if (parsed_run(parsed, run->engine, before, pipeline, traits, &(err_t){0})) {
        return SEQUENCE_INVALID;
    }
    change_scan_t *scan = &run->scans[before == &run->scans[0]];
    change_scan_relink(scan, &parsed->context, parsed->module);
    buffer_append(&run->ran, pipeline, strlen(pipeline) + 1);
    parsed->identity.headers *= !traits.renames_types;
    run->latest = scan;
    run->content = parsed_content(parsed, scan) | HOLDS_PROFILE | (run->content & HOLDS_ATOMIC);
    return has_doubtful_names(parsed, scan, before) ||
                   scan->totals.block_addresses != before->totals.block_addresses
               ? SEQUENCE_INVALID
               : SEQUENCE_GOES_ON;
}

static continuation_t run_all(sequence_run_t *run, sequence_t *sequence, size_t count) {
    for (sequence->taken = 0; sequence->taken < count; sequence->taken++) {
        if (sequence->begin) {
            allocator_use(SCOPE_SYSTEM);
            sequence->begin(sequence->context, sequence->taken, run->latest->totals.instructions);
            allocator_use(SCOPE_WORKSPACE);
        }
        continuation_t next = run_next(run, sequence->pipelines[sequence->taken]);
        if (next != SEQUENCE_GOES_ON) {
            return next;
        }
    }
    return SEQUENCE_ENDS;
}

static status_t take_sequence(engine_t *engine, state_t **state, sequence_t *sequence,
                              size_t count) {
    err_t err;
    parsed_t *parsed = NULL;
    sequence->taken = 0;
    TRY(open_state(engine, *state, &parsed, &err));
    begin_changes(*state);
    sequence_run_t run = {engine, *state, parsed, &parsed->scan,
                          .content = (*state)->summary.content};
    if (run_all(&run, sequence, count) == SEQUENCE_INVALID) {
        return sequence->taken ? take_sequence(engine, state, sequence, sequence->taken)
                               : OPTFLEET_FAILED;
    }
    change_scan_release(&run.scans[0]);
    change_scan_release(&run.scans[1]);
    if (run.ran.size == 0) {
        workspace_assign(*state);
        return sequence->taken ? OPTFLEET_OK : OPTFLEET_FAILED;
    }
    bitcode_t *ran = bitcode_of_bytes(buffer_slice(&run.ran));
    buffer_release(&run.ran);
    parsed_scan(parsed, (*state)->summary.probes);
    status_t status = parsed_verify(parsed, &err);
    status = status ? status : identify(engine, state, parsed, bitcode_slice(ran), &err);
    free(ran);
    return status;
}

bool step_sequence(engine_t *engine, state_t **state, sequence_t *sequence) {
    scope_t scope = allocator_use(SCOPE_WORKSPACE);
    return leave_scope(scope, take_sequence(engine, state, sequence, sequence->count)) ==
           OPTFLEET_OK;
}

status_t step_adopt(engine_t *engine, LLVMModuleRef module, state_t **state, err_t *err) {
    // Bitcode holds a little that text does not, such as the width of an inrange's bounds.
    bitcode_t *bitcode = NULL;
    if (bitcode_by_way_of_text(module, &bitcode, NULL) != OPTFLEET_OK) {
        bitcode = bitcode_of_module(module);
    }
    scope_t scope = allocator_use(SCOPE_WORKSPACE);
    TRY(leave_scope(scope, parsed_settle(engine, &bitcode, PROBE_ALL, state, err)));
    (*state)->shared = true;
    return OPTFLEET_OK;
}

status_t step_import(slice_t bitcode, const digest_t *id, state_t **state, err_t *err) {
    // Few states need the probes, and one that does has another id without them.
    static const unsigned TRIES[] = {0, PROBE_ALL};
    for (size_t i = 0; i < COUNT_OF(TRIES); i++) {
        scope_t scope = allocator_use(SCOPE_WORKSPACE);
        if (leave_scope(scope, parsed_import(bitcode, TRIES[i], state, err)) != OPTFLEET_OK) {
            break;
        }
        if (digest_equal(&(*state)->id, id)) {
            return OPTFLEET_OK;
        }
        state_release(state);
    }
    return err_set(err, OPTFLEET_NOT_FOUND, "that is not the bitcode of %s", digest_hex(id).text);
}

status_t step_open(engine_t *engine, state_t *state, err_t *err) {
    scope_t scope = allocator_use(SCOPE_WORKSPACE);
    return leave_scope(scope, open_state(engine, state, &(parsed_t *){NULL}, err));
}

status_t step_save(engine_t *engine, state_t *state, err_t *err) {
    scope_t scope = allocator_use(SCOPE_WORKSPACE);
    return leave_scope(scope, save(engine, state, err));
}

status_t step_visit(engine_t *engine, state_t *state,
                    status_t (*visit)(LLVMModuleRef module, void *context), void *context,
                    err_t *err) {
    scope_t scope = allocator_use(SCOPE_WORKSPACE);
    parsed_t *parsed = NULL;
    status_t status = open_state(engine, state, &parsed, err);
    return leave_scope(scope, status ? status : visit(parsed->module, context));
}

static status_t count_features(LLVMModuleRef module, void *opaque) {
    state_t *state = opaque;
    state->features = allocator_system(sizeof *state->features);
    features_count(module, state->features);
    return OPTFLEET_OK;
}

status_t step_count_features(engine_t *engine, state_t *state, err_t *err) {
    return state->features ? OPTFLEET_OK : step_visit(engine, state, count_features, state, err);
}
