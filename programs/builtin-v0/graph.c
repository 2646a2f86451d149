// Builds a random road network, finds shortest paths with Dijkstra's algorithm and checks them
// against Bellman-Ford, then finds a minimum spanning tree with Kruskal's algorithm.

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { VERTICES = 6000, EDGES = 24000, SOURCES = 8 };

typedef struct {
    uint32_t from, to, weight;
} Edge;

// A vertex with the cost of reaching it: both an adjacency entry and a queue entry.
typedef struct {
    uint32_t vertex, cost;
} Hop;

typedef struct {
    Edge edges[EDGES];
    uint32_t first_hop[VERTICES + 1];
    Hop hops[2 * EDGES];
} Graph;

typedef struct {
    Hop items[2 * EDGES + 1];
    uint32_t count;
} Queue;

static uint32_t next_random(void) {
    static uint64_t state = 6;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(state >> 32);
}

// The first edges form a tree, which keeps the graph connected.
static void generate(Graph *graph) {
    for (uint32_t i = 0; i < EDGES; i++) {
        Edge *edge = &graph->edges[i];
        bool in_tree = i + 1 < VERTICES;
        edge->from = in_tree ? i + 1 : next_random() % VERTICES;
        edge->to = next_random() % (in_tree ? i + 1 : VERTICES);
        edge->weight = 1 + next_random() % 1000;
    }
}

static void build_adjacency(Graph *graph) {
    for (uint32_t i = 0; i < EDGES; i++) {
        graph->first_hop[graph->edges[i].from]++;
        graph->first_hop[graph->edges[i].to]++;
    }
    for (uint32_t v = 1; v <= VERTICES; v++) {
        graph->first_hop[v] += graph->first_hop[v - 1];
    }
    for (uint32_t i = 0; i < EDGES; i++) {
        Edge edge = graph->edges[i];
        graph->hops[--graph->first_hop[edge.from]] = (Hop){edge.to, edge.weight};
        graph->hops[--graph->first_hop[edge.to]] = (Hop){edge.from, edge.weight};
    }
}

static void queue_push(Queue *queue, Hop hop) {
    uint32_t at = queue->count++;
    for (; at > 0 && queue->items[(at - 1) / 2].cost > hop.cost; at = (at - 1) / 2) {
        queue->items[at] = queue->items[(at - 1) / 2];
    }
    queue->items[at] = hop;
}

static Hop queue_pop(Queue *queue) {
    Hop top = queue->items[0];
    Hop last = queue->items[--queue->count];
    uint32_t at = 0;
    for (uint32_t child = 1; child < queue->count; child = 2 * at + 1) {
        if (child + 1 < queue->count && queue->items[child + 1].cost < queue->items[child].cost) {
            child++;
        }
        if (last.cost <= queue->items[child].cost) {
            break;
        }
        queue->items[at] = queue->items[child];
        at = child;
    }
    queue->items[at] = last;
    return top;
}

static void reset_distances(uint32_t *distance, uint32_t source) {
    for (uint32_t v = 0; v < VERTICES; v++) {
        distance[v] = v == source ? 0 : UINT32_MAX;
    }
}

static bool relax(uint32_t *distance, uint32_t from, uint32_t to, uint32_t weight) {
    if (distance[from] == UINT32_MAX || distance[from] + weight >= distance[to]) {
        return false;
    }
    distance[to] = distance[from] + weight;
    return true;
}

static void dijkstra(const Graph *graph, uint32_t source, uint32_t *distance) {
    static Queue queue;
    reset_distances(distance, source);
    queue_push(&queue, (Hop){source, 0});
    while (queue.count > 0) {
        Hop near = queue_pop(&queue);
        if (near.cost > distance[near.vertex]) {
            continue;
        }
        for (uint32_t i = graph->first_hop[near.vertex]; i < graph->first_hop[near.vertex + 1];
             i++) {
            Hop hop = graph->hops[i];
            if (relax(distance, near.vertex, hop.vertex, hop.cost)) {
                queue_push(&queue, (Hop){hop.vertex, distance[hop.vertex]});
            }
        }
    }
}

static void bellman_ford(const Graph *graph, uint32_t source, uint32_t *distance) {
    reset_distances(distance, source);
    for (bool changed = true; changed;) {
        changed = false;
        for (const Edge *edge = graph->edges; edge < graph->edges + EDGES; edge++) {
            changed |= relax(distance, edge->from, edge->to, edge->weight);
            changed |= relax(distance, edge->to, edge->from, edge->weight);
        }
    }
}

static int compare_weights(const void *left, const void *right) {
    const Edge *a = left, *b = right;
    return (a->weight > b->weight) - (a->weight < b->weight);
}

static uint32_t find_root(uint32_t *parent, uint32_t vertex) {
    while (parent[vertex] != vertex) {
        parent[vertex] = parent[parent[vertex]];
        vertex = parent[vertex];
    }
    return vertex;
}

static uint32_t spanning_tree_weight(Graph *graph) {
    static uint32_t parent[VERTICES];
    for (uint32_t v = 0; v < VERTICES; v++) {
        parent[v] = v;
    }
    qsort(graph->edges, EDGES, sizeof(Edge), compare_weights);
    uint32_t total = 0;
    for (uint32_t i = 0; i < EDGES; i++) {
        uint32_t a = find_root(parent, graph->edges[i].from);
        uint32_t b = find_root(parent, graph->edges[i].to);
        if (a != b) {
            parent[a] = b;
            total += graph->edges[i].weight;
        }
    }
    return total;
}

int main(void) {
    static Graph graph;
    static uint32_t distance[VERTICES], expected[VERTICES];
    generate(&graph);
    build_adjacency(&graph);
    uint32_t total = 0, longest = 0;
    for (int i = 0; i < SOURCES; i++) {
        uint32_t source = next_random() % VERTICES;
        dijkstra(&graph, source, distance);
        bellman_ford(&graph, source, expected);
        if (memcmp(distance, expected, sizeof distance) != 0) {
            fprintf(stderr, "graph: distances from vertex %u disagree\n", source);
            return 1;
        }
        for (uint32_t v = 0; v < VERTICES; v++) {
            total += distance[v];
            longest = distance[v] > longest ? distance[v] : longest;
        }
    }
    printf("shortest paths: total %u, longest %u\n", total, longest);
    printf("spanning tree: weight %u\n", spanning_tree_weight(&graph));
    return 0;
}
