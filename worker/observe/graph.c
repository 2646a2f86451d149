#include "worker/observe/graph.h"

#include "common/base/table.h"
#include "worker/ir/numbering.h"
#include "worker/observe/node_text.h"

#include <endian.h>
#include <llvm-c/Target.h>
#include <llvm/Config/llvm-config.h>

typedef enum { NODE_INSTRUCTION, NODE_VARIABLE, NODE_CONSTANT } node_type_t;
typedef enum { FLOW_CONTROL, FLOW_DATA, FLOW_CALL } flow_t;

// Something that needs the node of a value which may come later.
typedef struct {
    LLVMValueRef value;
    int32_t node;
    int32_t position;
} pending_edge_t;

typedef struct {
    pending_edge_t *at;
    size_t count;
    size_t capacity;
} pending_edges_t;

typedef struct {
    bool full;
    node_texts_t *node_texts;
    column_t type, text, token, full_text, function, block;
    column_t source, target, flow, position;
    buffer_t weights;
    unsigned profile_kind;

    int32_t functions; // so far
    int32_t blocks;
    numbering_t globals; // the index of a function, the node of a constant
    column_t entries;    // of each function
    column_t exits;      // of all functions; those of function i start at exit_starts[i]
    column_t exit_starts;
    pending_edges_t constants, masks, calls;

    // Of the function at hand.
    numbering_t locals; // the node of an instruction or argument; the first node of a block
    pending_edges_t variables, arguments;
    pending_edges_t unvisited; // blocks
} graph_t;

static void owe(pending_edges_t *pending_edges, LLVMValueRef value, int32_t node,
                unsigned position) {
    if (pending_edges->count == pending_edges->capacity) {
        pending_edges->at = memory_grow(pending_edges->at, &pending_edges->capacity,
                                        pending_edges->count + 1, sizeof *pending_edges->at);
    }
    pending_edges->at[pending_edges->count++] = (pending_edge_t){value, node, (int32_t)position};
}

static int32_t add_node(graph_t *graph, node_type_t type, node_text_t node_text, int32_t block) {
    column_add(&graph->type, (int32_t)type);
    column_add(&graph->text, node_text.text);
    column_add(&graph->token, node_text.token);
    column_add(&graph->full_text, node_text.full_text);
    column_add(&graph->function, type == NODE_CONSTANT ? 0 : graph->functions);
    column_add(&graph->block, block);
    return (int32_t)graph->type.count - 1;
}

static void add_edge(graph_t *graph, int32_t source, int32_t target, flow_t flow,
                     int32_t position) {
    column_add(&graph->source, source);
    column_add(&graph->target, target);
    column_add(&graph->flow, (int32_t)flow);
    column_add(&graph->position, position);
}

static void add_operand(graph_t *graph, LLVMValueRef operand, int32_t user, unsigned position) {
    LLVMValueKind kind = LLVMGetValueKind(operand);
    if (kind == LLVMInstructionValueKind) {
        node_text_t node_text = node_text_variable(graph->node_texts, operand);
        int32_t variable = add_node(graph, NODE_VARIABLE, node_text, graph->blocks);
        add_edge(graph, variable, user, FLOW_DATA, (int32_t)position);
        owe(&graph->variables, operand, variable, 0);
    } else if (kind == LLVMArgumentValueKind) {
        owe(&graph->arguments, operand, user, position);
    } else if (kind != LLVMFunctionValueKind && LLVMIsConstant(operand)) {
        owe(&graph->constants, operand, user, position);
    }
}

// Appends the node, the total weight, and for two ways the weight of each, or else -1.
static void add_weights(graph_t *graph, LLVMValueRef instruction, int32_t node) {
    LLVMValueRef profile = LLVMGetMetadata(instruction, graph->profile_kind);
    unsigned count = profile ? LLVMGetMDNodeNumOperands(profile) : 0;
    unsigned size = 0;
    const char *label = count > 1 ? LLVMGetMDString(LLVMGetOperand(profile, 0), &size) : NULL;
    if (!slice_is((slice_t){label, size}, "branch_weights")) {
        return;
    }
    uint64_t row[4] = {(uint64_t)node};
    size_t ways = 0;
    for (unsigned i = 1; i < count; i++) {
        LLVMValueRef weight = LLVMGetOperand(profile, i);
        if (LLVMIsAConstantInt(weight)) {
            row[1] += row[2 + (ways++ > 0)] = LLVMConstIntGetZExtValue(weight);
        }
    }
    for (size_t i = 0; i < COUNT_OF(row); i++) {
        row[i] = i < 2 || ways == 2 ? htole64(row[i]) : UINT64_MAX;
    }
    buffer_append(&graph->weights, row, sizeof row);
}

static int32_t add_instruction(graph_t *graph, LLVMValueRef instruction) {
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    node_text_t node_text = node_text_instruction(graph->node_texts, instruction, opcode);
    int32_t node = add_node(graph, NODE_INSTRUCTION, node_text, graph->blocks);
    *numbering_at(&graph->locals, instruction) = node;
    for (unsigned i = 0, count = (unsigned)LLVMGetNumOperands(instruction); i < count; i++) {
        add_operand(graph, LLVMGetOperand(instruction, i), node, i);
    }
#if LLVM_VERSION_MAJOR >= 22
    unsigned ways = opcode == LLVMSwitch ? LLVMGetNumSuccessors(instruction) : 0;
    for (unsigned i = 1; i < ways; i++) {
        add_operand(graph, LLVMGetSwitchCaseValue(instruction, i), node, 2 * i);
    }
#endif
    if (opcode == LLVMShuffleVector) {
        owe(&graph->masks, instruction, node, 2);
    } else if (opcode == LLVMCall && LLVMIsAFunction(LLVMGetCalledValue(instruction))) {
        owe(&graph->calls, LLVMGetCalledValue(instruction), node, 0);
    }
    if (graph->full && LLVMHasMetadata(instruction)) {
        add_weights(graph, instruction, node);
    }
    return node;
}

static void add_block(graph_t *graph, LLVMBasicBlockRef block) {
    int32_t before = UNNUMBERED;
    for (LLVMValueRef at = LLVMGetFirstInstruction(block); at; at = LLVMGetNextInstruction(at)) {
        int32_t node = add_instruction(graph, at);
        if (before != UNNUMBERED) {
            add_edge(graph, before, node, FLOW_CONTROL, 0);
        }
        before = node;
    }
    graph->blocks++;
}

// Queues the block if it is new, and returns its first node.
static int32_t reach(graph_t *graph, LLVMBasicBlockRef block) {
    int32_t first = *numbering_at(&graph->locals, LLVMGetFirstInstruction(block));
    int32_t *known = numbering_at(&graph->locals, block);
    if (*known == UNNUMBERED) {
        *known = first;
        owe(&graph->unvisited, LLVMBasicBlockAsValue(block), first, 0);
    }
    return first;
}

static void link_blocks(graph_t *graph, LLVMValueRef function) {
    column_add(&graph->entries, reach(graph, LLVMGetEntryBasicBlock(function)));
    for (size_t i = 0; i < graph->unvisited.count; i++) {
        LLVMValueRef last =
            LLVMGetBasicBlockTerminator(LLVMValueAsBasicBlock(graph->unvisited.at[i].value));
        int32_t node = *numbering_at(&graph->locals, last);
        unsigned ways = LLVMGetNumSuccessors(last);
        for (unsigned way = 0; way < ways; way++) {
            add_edge(graph, node, reach(graph, LLVMGetSuccessor(last, way)), FLOW_CONTROL, 0);
        }
        if (ways == 0) {
            column_add(&graph->exits, node);
        }
    }
}

static void link_locals(graph_t *graph, LLVMValueRef function) {
    for (size_t i = 0; i < graph->variables.count; i++) {
        pending_edge_t use = graph->variables.at[i];
        int32_t producer = *numbering_at(&graph->locals, use.value);
        add_edge(graph, producer, use.node, FLOW_DATA, 0);
        graph->full_text.at[use.node] = graph->full_text.at[producer] + 1;
    }
    for (unsigned i = 0, count = LLVMCountParams(function); i < count; i++) {
        LLVMValueRef argument = LLVMGetParam(function, i);
        if (LLVMGetFirstUse(argument)) {
            node_text_t node_text = node_text_argument(graph->node_texts, argument, i);
            *numbering_at(&graph->locals, argument) =
                add_node(graph, NODE_VARIABLE, node_text, graph->blocks);
        }
    }
    for (size_t i = 0; i < graph->arguments.count; i++) {
        pending_edge_t use = graph->arguments.at[i];
        add_edge(graph, *numbering_at(&graph->locals, use.value), use.node, FLOW_DATA,
                 use.position);
    }
}

static void add_function(graph_t *graph, LLVMValueRef function) {
    *numbering_at(&graph->globals, function) = graph->functions;
    owe(&graph->calls, function, 0, 0); // the outside may call any function
    column_add(&graph->exit_starts, (int32_t)graph->exits.count);
    if (LLVMIsDeclaration(function)) {
        int32_t node =
            add_node(graph, NODE_INSTRUCTION, node_text_declaration(graph->node_texts), 0);
        column_add(&graph->entries, node);
        column_add(&graph->exits, node);
    } else {
        for (LLVMBasicBlockRef at = LLVMGetFirstBasicBlock(function); at;
             at = LLVMGetNextBasicBlock(at)) {
            add_block(graph, at);
        }
        link_blocks(graph, function);
        link_locals(graph, function);
        numbering_release(&graph->locals);
        graph->variables.count = graph->arguments.count = graph->unvisited.count = 0;
    }
    graph->functions++;
}

// Stops once there are too many edges.
static void link_calls(graph_t *graph) {
    column_add(&graph->exit_starts, (int32_t)graph->exits.count);
    for (size_t i = 0; i < graph->calls.count && graph->flow.count <= GRAPH_MOST_EDGES; i++) {
        pending_edge_t call = graph->calls.at[i];
        int32_t callee = *numbering_at(&graph->globals, call.value);
        add_edge(graph, call.node, graph->entries.at[callee], FLOW_CALL, 0);
        for (int32_t at = graph->exit_starts.at[callee]; at < graph->exit_starts.at[callee + 1];
             at++) {
            add_edge(graph, graph->exits.at[at], call.node, FLOW_CALL, 0);
        }
    }
}

static void add_constants(graph_t *graph) {
    for (size_t i = 0; i < graph->constants.count; i++) {
        pending_edge_t use = graph->constants.at[i];
        int32_t *node = numbering_at(&graph->globals, use.value);
        if (*node == UNNUMBERED) {
            node_text_t node_text = node_text_constant(graph->node_texts, use.value);
            *node = add_node(graph, NODE_CONSTANT, node_text, graph->blocks);
        }
        add_edge(graph, *node, use.node, FLOW_DATA, use.position);
    }
}

static void print_mask(LLVMValueRef shuffle, buffer_t *printed) {
    printed->size = 0;
    for (unsigned i = 0; i < LLVMGetNumMaskElements(shuffle); i++) {
        char lane[16] = "poison";
        if (LLVMGetMaskValue(shuffle, i) != LLVMGetUndefMaskElem()) {
            text_print(lane, sizeof lane, "%d", LLVMGetMaskValue(shuffle, i));
        }
        buffer_append_text(printed, i ? ", i32 " : "<i32 ");
        buffer_append_text(printed, lane);
    }
    buffer_append_text(printed, ">");
}

static void add_masks(graph_t *graph) {
    table_t *nodes = table_new(TABLE_UNLIMITED, free);
    SCOPED_BUFFER printed = {0};
    for (size_t i = 0; i < graph->masks.count; i++) {
        pending_edge_t use = graph->masks.at[i];
        print_mask(use.value, &printed);
        int32_t *node = table_get(nodes, buffer_slice(&printed));
        if (!node) {
            unsigned length = LLVMGetNumMaskElements(use.value);
            node = memory_new(1, sizeof *node);
            *node =
                add_node(graph, NODE_CONSTANT,
                         node_text_mask(graph->node_texts, length, printed.data), graph->blocks);
            table_put(nodes, buffer_slice(&printed), node, 0);
        }
        add_edge(graph, *node, use.node, FLOW_DATA, use.position);
    }
    table_destroy(&nodes);
}

static void write_names(LLVMModuleRef module, buffer_t *arrays) {
    buffer_t names = {0};
    for (LLVMValueRef at = LLVMGetFirstFunction(module); at; at = LLVMGetNextFunction(at)) {
        size_t size = 0;
        const char *name = LLVMGetValueName2(at, &size);
        buffer_append(&names, name, size ? strnlen(name, size) : 0);
        buffer_append(&names, "", 1);
    }
    arrays_add(arrays, "function_names", 0, buffer_slice(&names));
    buffer_release(&names);
    const char *triple = LLVMGetTarget(module);
    arrays_add(arrays, "target_triple", 0, (slice_t){triple, strlen(triple) + 1});
    const char *layout = LLVMGetDataLayoutStr(module);
    arrays_add(arrays, "data_layout", 0, (slice_t){layout, strlen(layout) + 1});
}

// Releases the graph as it goes.
static void write_arrays(graph_t *graph, LLVMModuleRef module, buffer_t *arrays) {
    arrays_add_column(arrays, "node_type", &graph->type);
    arrays_add_column(arrays, "node_token", &graph->token);
    arrays_add_column(arrays, "node_function", &graph->function);
    arrays_add_column(arrays, "node_block", &graph->block);
    arrays_add_column(arrays, "edge_source", &graph->source);
    arrays_add_column(arrays, "edge_target", &graph->target);
    arrays_add_column(arrays, "edge_flow", &graph->flow);
    arrays_add_column(arrays, "edge_position", &graph->position);
    node_texts_finish(&graph->node_texts, arrays);
    if (graph->full) {
        arrays_add_column(arrays, "node_text", &graph->text);
        arrays_add_column(arrays, "node_full_text", &graph->full_text);
        arrays_add(arrays, "weights", sizeof(int64_t), buffer_slice(&graph->weights));
        write_names(module, arrays);
    }
    void *rest[] = {graph->text.at,      graph->full_text.at, graph->weights.data,
                    graph->entries.at,   graph->exits.at,     graph->exit_starts.at,
                    graph->constants.at, graph->masks.at,     graph->calls.at,
                    graph->variables.at, graph->arguments.at, graph->unvisited.at};
    for (size_t i = 0; i < COUNT_OF(rest); i++) {
        free(rest[i]);
    }
    numbering_release(&graph->globals);
}

status_t graph_write(LLVMModuleRef module, bool full, buffer_t *arrays, err_t *err) {
    graph_t graph = {
        .full = full,
        .node_texts = node_texts_new(module, full),
        .profile_kind = LLVMGetMDKindIDInContext(LLVMGetModuleContext(module), "prof", 4),
    };
    add_node(&graph, NODE_INSTRUCTION, node_text_external(graph.node_texts), 0);
    for (LLVMValueRef at = LLVMGetFirstFunction(module); at; at = LLVMGetNextFunction(at)) {
        add_function(&graph, at);
    }
    add_constants(&graph);
    add_masks(&graph);
    link_calls(&graph);
    bool fits = graph.flow.count <= GRAPH_MOST_EDGES;
    write_arrays(&graph, module, arrays);
    return fits ? OPTFLEET_OK
                : err_set(err, OPTFLEET_OVERLOADED, "a graph is limited to %d edges",
                          GRAPH_MOST_EDGES);
}
