#include "worker/observe/tables.h"

#include "common/env/entries.h"
#include "common/env/symbols.h"
#include "worker/ir/calls.h"
#include "worker/ir/engine.h"
#include "worker/ir/features.h"
#include "worker/ir/names.h"
#include "worker/ir/numbering.h"
#include "worker/ir/passes.h"

#include <inttypes.h>

static const unsigned WHOLE = (unsigned)LLVMAttributeFunctionIndex;
static const char TAG[] = "optfleet-call";

static const char CALL_COLUMNS[] =
    "site\tcallee\tcallee_instructions\tcallee_blocks\tcallee_calls\tcallee_uses\t"
    "callee_discardable\tcaller_instructions\tcaller_blocks\tcaller_calls\tcaller_uses\t"
    "caller_discardable\targuments\tconstant_arguments\tstack_arguments\tresult_used\theight";

typedef struct {
    LLVMValueRef function;
    LLVMValueRef visiting; // the call that the walk has reached
    int64_t counts[5];     // the columns from "instructions" to "discardable"
    int64_t height;        // of the longest chain of calls below it
} vertex_t;

typedef struct {
    LLVMValueRef *calls; // one for each row
    size_t count;
    size_t capacity;
    vertex_t *nodes;
    numbering_t numbers; // of the functions that have been reached, in `nodes`
    buffer_t *table;
} walk_t;

static void add_numbers(buffer_t *table, const int64_t *numbers, size_t count) {
    for (size_t i = 0; i < count; i++) {
        char text[24];
        text_print(text, sizeof text, "\t%" PRId64, numbers[i]);
        buffer_append_text(table, text);
    }
}

static void write_functions(LLVMModuleRef module, buffer_t *table) {
    buffer_append_text(table, "function\tinstructions");
    for (size_t i = 0; i < AUTOPHASE_SIZE; i++) {
        buffer_append_text(table, "\t");
        buffer_append_text(table, entries_name(SPACE_AUTOPHASE, i));
    }
    buffer_append_text(table, "\n");
    for (LLVMValueRef at = LLVMGetFirstFunction(module); at; at = LLVMGetNextFunction(at)) {
        if (!LLVMIsDeclaration(at) && value_name(at).size > 0) {
            features_t features;
            features_count_function(at, &features);
            symbols_append_name(table, value_name(at));
            add_numbers(table, features.instcount, 1);
            add_numbers(table, features.autophase, AUTOPHASE_SIZE);
            buffer_append_text(table, "\n");
        }
    }
}

// Returns false if it was reached before.
static bool reach(walk_t *walk, LLVMValueRef function) {
    int32_t *number = numbering_at(&walk->numbers, function);
    if (*number != UNNUMBERED) {
        return false;
    }
    *number = (int32_t)walk->numbers.count - 1;
    features_t features;
    features_count_function(function, &features);
    int64_t calls = 0;
    for (LLVMValueRef at = NULL; (at = calls_next(function, at));) {
        calls++;
    }
    int64_t uses = 0;
    for (LLVMUseRef use = LLVMGetFirstUse(function); use; use = LLVMGetNextUse(use)) {
        uses++;
    }
    LLVMLinkage linkage = LLVMGetLinkage(function);
    bool discardable = linkage == LLVMInternalLinkage || linkage == LLVMPrivateLinkage ||
                       linkage == LLVMLinkOnceODRLinkage;
    walk->nodes[*number] =
        (vertex_t){function, .counts = {features.instcount[0], LLVMCountBasicBlocks(function),
                                        calls, uses, discardable}};
    return true;
}

static vertex_t *vertex_of(walk_t *walk, LLVMValueRef function) {
    return &walk->nodes[*numbering_at(&walk->numbers, function)];
}

static void add_call(walk_t *walk, const vertex_t *caller, LLVMValueRef call, int64_t number) {
    const vertex_t *callee = vertex_of(walk, LLVMGetCalledValue(call));
    int64_t site[] = {LLVMGetNumArgOperands(call), 0, 0, LLVMGetFirstUse(call) != NULL,
                      callee->height};
    for (unsigned i = 0; i < site[0]; i++) {
        site[1] += LLVMIsConstant(LLVMGetOperand(call, i));
        site[2] += LLVMIsAAllocaInst(LLVMGetOperand(call, i)) != NULL;
    }
    char text[24];
    text_print(text, sizeof text, "#%" PRId64 "\t", number);
    symbols_append_name(walk->table, value_name(caller->function));
    buffer_append_text(walk->table, text);
    symbols_append_name(walk->table, value_name(callee->function));
    add_numbers(walk->table, callee->counts, COUNT_OF(callee->counts));
    add_numbers(walk->table, caller->counts, COUNT_OF(caller->counts));
    add_numbers(walk->table, site, COUNT_OF(site));
    buffer_append_text(walk->table, "\n");
    walk->calls =
        memory_grow((void *)walk->calls, &walk->capacity, walk->count + 1, sizeof(void *));
    walk->calls[walk->count++] = call;
}

static void add_calls(walk_t *walk, vertex_t *caller) {
    LLVMValueRef *calls = memory_new((size_t)caller->counts[2] + 1, sizeof(void *));
    int64_t count = 0;
    for (LLVMValueRef at = NULL; (at = calls_next(caller->function, at));) {
        int64_t height = vertex_of(walk, LLVMGetCalledValue(at))->height + 1;
        caller->height = height > caller->height ? height : caller->height;
        calls[count++] = at;
    }
    while (count-- > 0 && value_name(caller->function).size > 0) {
        if (calls_is_open(calls[count])) {
            add_call(walk, caller, calls[count], count);
        }
    }
    free((void *)calls);
}

// Depth first, without recursion, since a chain of calls can be long. The caller frees `calls`.
static walk_t walk_calls(LLVMModuleRef module, buffer_t *table) {
    size_t functions = 1;
    for (LLVMValueRef at = LLVMGetFirstFunction(module); at; at = LLVMGetNextFunction(at)) {
        functions++;
    }
    walk_t walk = {.nodes = memory_new(functions, sizeof *walk.nodes), .table = table};
    LLVMValueRef *path = memory_new(functions, sizeof(void *));
    for (LLVMValueRef at = LLVMGetFirstFunction(module); at; at = LLVMGetNextFunction(at)) {
        path[0] = at;
        for (size_t depth = reach(&walk, at); depth > 0;) {
            vertex_t *node = vertex_of(&walk, path[depth - 1]);
            node->visiting = calls_next(node->function, node->visiting);
            if (!node->visiting) {
                add_calls(&walk, node);
                depth--;
            } else if (reach(&walk, LLVMGetCalledValue(node->visiting))) {
                path[depth++] = LLVMGetCalledValue(node->visiting);
            }
        }
    }
    free((void *)path);
    free(walk.nodes);
    numbering_release(&walk.numbers);
    return walk;
}

static void write_calls(LLVMModuleRef module, buffer_t *table) {
    buffer_append_text(table, CALL_COLUMNS);
    buffer_append_text(table, "\n");
    free((void *)walk_calls(module, table).calls);
}

// A call was kept if a copy of it, known by its tag, is left anywhere.
static void find_kept(LLVMModuleRef module, bool *kept, size_t count) {
    for (LLVMValueRef at = LLVMGetFirstFunction(module); at; at = LLVMGetNextFunction(at)) {
        for (LLVMUseRef use = LLVMGetFirstUse(at); use; use = LLVMGetNextUse(use)) {
            LLVMValueRef call = LLVMGetUser(use);
            LLVMAttributeRef tag =
                LLVMIsACallInst(call) || LLVMIsAInvokeInst(call)
                    ? LLVMGetCallSiteStringAttribute(call, WHOLE, TAG, strlen(TAG))
                    : NULL;
            unsigned size = 0;
            const char *number = tag ? LLVMGetStringAttributeValue(tag, &size) : NULL;
            size_t row = size ? strtoul(number, NULL, 10) : count;
            kept[row < count ? row : count] = true;
        }
    }
}

static status_t advise(LLVMModuleRef module, buffer_t *table, err_t *err) {
    SCOPED_BUFFER rows = {0};
    walk_t walk = walk_calls(module, &rows);
    for (size_t i = 0; i < walk.count; i++) {
        char number[24];
        text_print(number, sizeof number, "%zu", i);
        LLVMAddCallSiteAttribute(walk.calls[i], WHOLE,
                                 LLVMCreateStringAttribute(LLVMGetModuleContext(module), TAG,
                                                           strlen(TAG), number,
                                                           (unsigned)strlen(number)));
    }
    status_t status = walk.count ? passes_run(module, NULL, "clang<Oz>", err) : OPTFLEET_OK;
    bool *kept = memory_new(walk.count + 1, sizeof *kept);
    find_kept(module, kept, walk.count);
    buffer_append_text(table, CALL_COLUMNS);
    buffer_append_text(table, "\toz_inlines\n");
    const char *row = rows.data;
    for (size_t i = 0; i < walk.count; i++, row += strcspn(row, "\n") + 1) {
        buffer_append(table, row, strcspn(row, "\n"));
        buffer_append_text(table, kept[i] ? "\t0\n" : "\t1\n");
    }
    free(kept);
    free((void *)walk.calls);
    return status;
}

status_t tables_write(slice_t bitcode, space_t space, buffer_t *table, err_t *err) {
    context_t context;
    context_open(&context, false);
    LLVMModuleRef module = NULL;
    status_t status = context_read_bitcode(&context, bitcode, &module, err);
    if (status == OPTFLEET_OK && space == SPACE_INLINE_ADVICE) {
        status = advise(module, table, err);
    } else if (status == OPTFLEET_OK) {
        (space == SPACE_CALL_SITES ? write_calls : write_functions)(module, table);
    }
    context_close(&context);
    return status;
}
