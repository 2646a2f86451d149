#include "client/env/program.h"

enum {
    // Smaller sources travel with the first request, since asking first would cost more.
    EAGER_BYTES = 256 * 1024,
    // A limit below the workers' default is meant for single passes, not for a whole baseline.
    LEAST_BASELINE_TIMEOUT_MS = 30000,
};

struct fact {
    call_t call;
    optfleet_program_t *program;
    fact_t *next;
    query_t query;
    query_name_t name;
    bool settled; // known, or failed
    slice_t action;
    slice_t observe;
    optfleet_value_t value;
    char *data; // that the value points to
    err_t *failure;
};

void program_extend(const optfleet_program_t *program, need_t need, item_t *item) {
    item->origin = program->start;
    if (need == NEED_SOURCES || need == NEED_FILES) {
        item->sources.at = program->source->files;
        item->sources.count = program->source->count;
    }
    const manifest_t *manifest = program->source->manifest;
    if (need == NEED_FILES && manifest) {
        item->run.files.at = manifest->files;
        item->run.files.count = 1 + manifest->input_count;
    }
}

void program_link(const optfleet_program_t *program, item_t *item) {
    const manifest_t *manifest = program->source->manifest;
    for (size_t i = 0; manifest && i < item->observe.count; i++) {
        if (slice_starts_with(item->observe.at[i], SPACES[SPACE_TEXT].name)) {
            item->run.manifest = manifest->files[0].id;
        }
    }
}

void program_call(optfleet_program_t *program, call_t *call) {
    call->owner = &program->shard->calls;
    if (call_is_pending(&program->load)) {
        list_append(&program->early, &call->node);
    } else if (!program->load_failure) {
        call->item.state = call->item.run.origin = program->start;
        calls_add(call->owner, call);
    }
}

static void make_early_calls(optfleet_program_t *program) {
    while (program->early.first) {
        program_call(program, LIST_OWNER(list_pop(&program->early), call_t, node));
    }
}

static status_t extend_fact(call_t *call, item_t *item, arena_t *arena, err_t *err) {
    (void)arena;
    (void)err;
    program_extend(LIST_OWNER(call, fact_t, call)->program, call->need, item);
    return OPTFLEET_OK;
}

static err_t *copy_error(const err_t *err) {
    return memcpy(memory_new(1, sizeof *err), err, sizeof *err);
}

static status_t read_fact(fact_t *fact, const result_t *result, err_t *err) {
    TRY(value_check_result(&fact->call.item, result, err));
    if (result->outcome != OPTFLEET_PASS) {
        return err_set(err, OPTFLEET_FAILED, "the baseline %.*s failed on %s: %.*s",
                       SLICE_ARGS(fact->action), fact->program->source->name.data,
                       SLICE_ARGS(result->message));
    }
    TRY(value_read(fact->query.space, &result->values.at[0], &fact->value, err));
    if (fact->value.data) {
        fact->value.data = fact->data = text_copy((slice_t){fact->value.data, fact->value.bytes});
    }
    return OPTFLEET_OK;
}

static void finish_fact(call_t *call, const result_t *result, packet_t *packet) {
    (void)packet;
    fact_t *fact = LIST_OWNER(call, fact_t, call);
    err_t err;
    if (read_fact(fact, result, &err) != OPTFLEET_OK) {
        fact->failure = copy_error(&err);
    }
    fact->settled = true;
}

static void destroy_fact(fact_t *fact) {
    calls_cancel(&fact->call);
    free(fact->failure);
    free(fact->data);
    free(fact);
}

static void fetch_fact(fact_t *fact) {
    optfleet_program_t *program = fact->program;
    const optfleet_t *fleet = program->fleet;
    free(fact->failure);
    fact->failure = NULL;
    fact->action = slice_of(BASELINE_PIPELINES[fact->query.baseline]);
    fact->settled = fact->query.space == SPACE_INSTRUCTIONS && !fact->action.data;
    if (fact->settled) {
        fact->value = (optfleet_value_t){OPTFLEET_INTEGER, (int64_t)program->instructions};
        return;
    }
    fact->observe = query_name(fact->query, &fact->name);
    bool generous = fleet->step_timeout_ms > LEAST_BASELINE_TIMEOUT_MS;
    fact->call = (call_t){
        .item = {.state = program->start,
                 .actions = {&fact->action, fact->action.data != NULL},
                 .observe = {&fact->observe, 1},
                 .timeout_ms = generous ? fleet->step_timeout_ms : 0,
                 .memory_mb = fleet->memory_mb},
        .extend = extend_fact,
        .finish = finish_fact,
    };
    program_link(program, &fact->call.item);
    calls_add(&program->shard->calls, &fact->call);
}

// Null unless it was wanted.
static fact_t *find_fact(const optfleet_program_t *program, query_t query) {
    fact_t *fact = program->facts;
    while (fact && !query_equal(fact->query, query)) {
        fact = fact->next;
    }
    return fact;
}

void program_want(optfleet_program_t *program, queries_t facts) {
    bool loaded = !call_is_pending(&program->load) && !program->load_failure;
    for (size_t i = 0; i < facts.count; i++) {
        fact_t *fact = find_fact(program, facts.at[i]);
        bool is_new = !fact;
        if (is_new) {
            fact = memory_new(1, sizeof *fact);
            *fact = (fact_t){.program = program, .next = program->facts, .query = facts.at[i]};
            program->facts = fact;
        }
        if (loaded && (is_new || fact->failure)) {
            fetch_fact(fact);
        }
    }
}

bool program_is_settled(const optfleet_program_t *program, queries_t facts) {
    bool settled = !call_is_pending(&program->load);
    for (size_t i = 0; i < facts.count && settled && !program->load_failure; i++) {
        settled = find_fact(program, facts.at[i])->settled;
    }
    return settled;
}

status_t program_check(const optfleet_program_t *program, queries_t facts, err_t *err) {
    const err_t *failure = program->load_failure;
    for (size_t i = 0; i < facts.count && !failure; i++) {
        failure = find_fact(program, facts.at[i])->failure;
    }
    return failure ? err_set(err, failure->status, "%s", failure->message) : OPTFLEET_OK;
}

const optfleet_value_t *program_fact(const optfleet_program_t *program, query_t query) {
    const fact_t *fact = find_fact(program, query);
    INVARIANT(fact && fact->settled && !fact->failure);
    return &fact->value;
}

static status_t extend_load(call_t *call, item_t *item, arena_t *arena, err_t *err) {
    (void)arena;
    (void)err;
    item->sources.at = LIST_OWNER(call, optfleet_program_t, load)->source->files;
    return OPTFLEET_OK;
}

static void finish_load(call_t *call, const result_t *result, packet_t *packet) {
    (void)packet;
    optfleet_program_t *program = LIST_OWNER(call, optfleet_program_t, load);
    err_t err;
    if (value_check_result(&call->item, result, &err) != OPTFLEET_OK) {
        program->load_failure = copy_error(&err);
        make_early_calls(program);
        return;
    }
    program->start = result->state;
    program->instructions = result->instructions;
    program->notice = result->message.size ? text_copy(result->message) : NULL;
    for (fact_t *fact = program->facts; fact; fact = fact->next) {
        fetch_fact(fact);
    }
    make_early_calls(program);
}

optfleet_program_t *optfleet_program_new(optfleet_t *fleet, optfleet_source_t *source) {
    optfleet_program_t *program = memory_new(1, sizeof *program);
    blob_t *names = memory_new(source->count, sizeof *names);
    for (size_t i = 0; i < source->count; i++) {
        names[i] = (blob_t){source->files[i].id, source->files[i].name};
    }
    program->references = 1;
    program->fleet = session_retain(fleet);
    program->shard = session_shard(fleet, &source->files[0].id);
    program->source = source_retain(source);
    program->load = (call_t){
        .item = {.op = OP_LOAD,
                 .sources = {names, source->count},
                 .timeout_ms = fleet->step_timeout_ms,
                 .memory_mb = fleet->memory_mb},
        .extend = extend_load,
        .finish = finish_load,
        .need = source->bytes <= EAGER_BYTES ? NEED_SOURCES : NEED_NOTHING,
    };
    calls_add(&program->shard->calls, &program->load);
    return program;
}

static bool is_loaded(void *program) {
    return program_is_settled(program, (queries_t){0});
}

status_t optfleet_program_wait(optfleet_program_t *program, err_t *error) {
    TRY(session_wait(program->fleet, (wait_t){is_loaded, program}, error));
    return program_check(program, (queries_t){0}, error);
}

status_t optfleet_program_load(optfleet_t *fleet, const char *path, optfleet_program_t **program,
                               err_t *error) {
    optfleet_source_options_t options = {
        .size = sizeof options,
        .inputs = &(optfleet_input_t){.path = path},
        .input_count = 1,
        .llvm_major = optfleet_llvm_major(fleet),
        .interrupt = fleet->interrupt.check,
        .interrupt_context = fleet->interrupt.context,
    };
    optfleet_source_t *source = NULL;
    *program = NULL;
    TRY(optfleet_source_new(&options, &source, error));
    *program = optfleet_program_new(fleet, source);
    optfleet_source_destroy(&source);
    status_t status = optfleet_program_wait(*program, error);
    if (status != OPTFLEET_OK) {
        optfleet_program_destroy(program);
    }
    return status;
}

optfleet_program_t *program_retain(optfleet_program_t *program) {
    if (program) {
        program->references++;
    }
    return program;
}

void optfleet_program_destroy(optfleet_program_t **program) {
    optfleet_program_t *released = *program;
    *program = NULL;
    if (!released || --released->references > 0) {
        return;
    }
    while (released->facts) {
        fact_t *fact = released->facts;
        released->facts = fact->next;
        destroy_fact(fact);
    }
    calls_cancel(&released->load);
    free(released->load.item.sources.at);
    free(released->load_failure);
    free(released->notice);
    optfleet_source_destroy(&released->source);
    session_release(&released->fleet);
    free(released);
}

const char *optfleet_program_name(const optfleet_program_t *program) {
    return program->source->name.data;
}

const char *optfleet_program_notice(const optfleet_program_t *program) {
    return program->notice;
}
