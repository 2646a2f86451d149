#include "client/tune/inlining.h"

// Columns of InlineAdvice.
enum { INSTRUCTIONS = 2, USES = 5, DISCARDABLE = 6, CONSTANTS = 13, ADVISED = 17, COLUMNS = 18 };

static bool is_inlined(const call_site_t *site) {
    return site->decision ? site->decision == 'i' : site->advised;
}

// How likely the flip is to pay; 0 if it is not worth a try. `sites` is how many it changes.
static double priority_of(const flip_t *flip, size_t sites) {
    const call_site_t *site = flip->site;
    double size = (double)site->instructions;
    bool vanishes = site->discardable && (flip->all || site->uses == 1);
    if (!flip->inlines) {
        return size < 4 ? 0 : flip->all ? 5 : vanishes ? 0.4 + size / (size + 100) : 0.3;
    }
    // About the instructions that each copy adds.
    double growth =
        (size - (vanishes ? (size + 8) / (double)sites : 0)) / (double)(1 + 2 * site->constants);
    return growth > 60 ? 0 : (flip->all || vanishes ? 8 : 3) / (1 + (growth > 0 ? growth : 0) / 10);
}

static void add_flip(tuner_t *tuner, flip_t flip) {
    size_t sites = 0;
    for (call_site_t *site = flip.site; site; site = flip.all ? site->next_caller : NULL) {
        sites += is_inlined(site) != flip.inlines;
    }
    flip.priority = sites > flip.all ? priority_of(&flip, sites) : 0;
    if (flip.priority > 0) {
        tuner->flips[tuner->flip_count++] = flip;
    }
}

static int by_priority(const void *one, const void *other) {
    const flip_t *a = one;
    const flip_t *b = other;
    if (a->priority != b->priority) {
        return a->priority < b->priority ? 1 : -1;
    }
    return a->site != b->site ? (a->site > b->site) - (a->site < b->site)
                              : 2 * (b->all - a->all) + b->inlines - a->inlines;
}

static void list_flips(tuner_t *tuner) {
    tuner->flip_count = 0;
    for (call_site_t *site = tuner->sites; site < tuner->sites + tuner->site_count; site++) {
        add_flip(tuner, (flip_t){site, false, !is_inlined(site)});
        if (site == site->callee->first_caller) {
            add_flip(tuner, (flip_t){site, true, true});
            add_flip(tuner, (flip_t){site, true, false});
        }
    }
    qsort(tuner->flips, tuner->flip_count, sizeof(flip_t), by_priority);
}

static void read_site(tuner_t *tuner, char *row, table_t *decisions) {
    char *cells[COLUMNS];
    for (size_t i = 0; i < COLUMNS; i++) {
        cells[i] = strsep(&row, "\t");
    }
    if (!cells[ADVISED]) {
        return;
    }
    const char *decision = table_get(decisions, slice_of(cells[0]));
    call_site_t *site = &tuner->sites[tuner->site_count++];
    *site = (call_site_t){slice_of(cells[0]),
                          tuner_function(tuner, (slice_t){cells[0], strcspn(cells[0], "#")}),
                          tuner_function(tuner, slice_of(cells[1])),
                          .instructions = strtoull(cells[INSTRUCTIONS], NULL, 10),
                          .uses = strtoull(cells[USES], NULL, 10),
                          .discardable = cells[DISCARDABLE][0] == '1',
                          .constants = strtoull(cells[CONSTANTS], NULL, 10),
                          .advised = cells[ADVISED][0] == '1'};
    site->decision = site->before = *(decision ? decision : "");
    site->next_caller = site->callee->first_caller;
    site->callee->first_caller = site;
}

void inlining_read(tuner_t *tuner, slice_t table) {
    table_t *decisions = table_new(TABLE_UNLIMITED, NULL);
    for (size_t i = 0; i < tuner->tuning.inlined.count; i++) {
        table_put(decisions, slice_of(tuner->tuning.inlined.words[i]), "i", 0);
    }
    for (size_t i = 0; i < tuner->tuning.kept.count; i++) {
        table_put(decisions, slice_of(tuner->tuning.kept.words[i]), "k", 0);
    }
    size_t rows = 1;
    for (size_t i = 0; i < table.size; i++) {
        rows += table.data[i] == '\n';
    }
    tuner->sites = arena_new(&tuner->arena, rows, sizeof(call_site_t));
    tuner->flips = arena_new(&tuner->arena, 3 * rows, sizeof(flip_t));
    char *rest = (char *)arena_copy(&tuner->arena, table).data;
    for (strsep(&rest, "\n"); rest;) {
        read_site(tuner, strsep(&rest, "\n"), decisions);
    }
    table_destroy(&decisions);
    list_flips(tuner);
}

// The functions that a flip can change.
typedef struct {
    unit_function_t **at;
    size_t count;
} reach_t;

static void reach(const tuner_t *tuner, reach_t *reached, unit_function_t *function) {
    if (function->visited != tuner->marks) {
        function->visited = tuner->marks;
        reached->at[reached->count++] = function;
    }
}

static void find_reach(tuner_t *tuner, const flip_t *flip, reach_t *reached) {
    unit_function_t *callee = flip->site->callee;
    size_t calls = 0;
    for (call_site_t *site = callee->first_caller; site; site = site->next_caller) {
        calls += !is_inlined(site);
    }
    // The inliner takes a function's last call by itself, so the callee's other callers can change.
    bool may_go = flip->site->discardable && (flip->all || calls <= 2);
    tuner->marks++;
    reached->count = 0;
    for (call_site_t *site = callee->first_caller; site; site = site->next_caller) {
        if (flip->all || site == flip->site || (may_go && !is_inlined(site))) {
            reach(tuner, reached, site->caller);
        }
    }
    for (size_t i = 0; i < reached->count; i++) {
        for (call_site_t *site = reached->at[i]->first_caller; site; site = site->next_caller) {
            if (is_inlined(site)) {
                reach(tuner, reached, site->caller);
            }
        }
    }
    if (may_go) {
        reach(tuner, reached, callee);
    }
}

// Marks the functions as `owner`'s, unless one is already.
static bool claim(const reach_t *reached, uint64_t owner) {
    for (size_t i = 0; i < reached->count; i++) {
        if (reached->at[i]->claimed == owner) {
            return false;
        }
    }
    for (size_t i = 0; i < reached->count; i++) {
        reached->at[i]->claimed = owner;
    }
    return true;
}

// Returns false if that changes nothing.
static bool decide(const flip_t *flip, bool apply) {
    bool changes = false;
    for (call_site_t *site = flip->site; site; site = flip->all ? site->next_caller : NULL) {
        changes = changes || is_inlined(site) != flip->inlines;
        if (apply) {
            site->decision = flip->inlines ? 'i' : 'k';
        }
    }
    return changes;
}

static void write_decisions(tuner_t *tuner) {
    argv_release(&tuner->tuning.inlined);
    argv_release(&tuner->tuning.kept);
    for (const call_site_t *site = tuner->sites; site < tuner->sites + tuner->site_count; site++) {
        if (site->decision) {
            argv_add(site->decision == 'i' ? &tuner->tuning.inlined : &tuner->tuning.kept, "%s",
                     site->name.data);
        }
    }
}

void inlining_undo(tuner_t *tuner) {
    for (size_t i = 0; i < tuner->site_count; i++) {
        tuner->sites[i].decision = tuner->sites[i].before;
    }
    write_decisions(tuner);
}

static bool add_candidate(tuner_t *tuner, reach_t *reached) {
    uint64_t owner = ++tuner->marks;
    bool any = false;
    for (flip_t *flip = tuner->flips; flip < tuner->flips + tuner->flip_count; flip++) {
        if (flip->tried || flip->site->caller->claimed == owner || !decide(flip, false)) {
            continue;
        }
        find_reach(tuner, flip, reached);
        if (claim(reached, owner)) {
            flip->tried = any = true;
            flip->candidate = tuner->count + 1;
        }
    }
    for (flip_t *flip = tuner->flips; flip < tuner->flips + tuner->flip_count; flip++) {
        decide(flip, flip->candidate == tuner->count + 1);
    }
    if (any) {
        write_decisions(tuner);
        tuner_add_candidate(tuner, MEASURE_FUNCTIONS);
        inlining_undo(tuner);
    }
    return any;
}

void inlining_plan(tuner_t *tuner) {
    if (tuner->site_count == 0) {
        return;
    }
    for (size_t i = 0; i < tuner->site_count; i++) {
        tuner->sites[i].before = tuner->sites[i].decision;
    }
    reach_t reached = {memory_new(tuner->function_count, sizeof(void *))};
    while (tuner->count < TUNER_BATCH && add_candidate(tuner, &reached)) {
    }
    free((void *)reached.at);
    if (tuner->count == 0) {
        list_flips(tuner); // for the next round
    }
}

static flip_t *best_flip(const tuner_t *tuner) {
    flip_t *best = NULL;
    for (flip_t *flip = tuner->flips; flip < tuner->flips + tuner->flip_count; flip++) {
        best = flip->gain > (best ? best->gain : 0) ? flip : best;
    }
    return best;
}

bool inlining_learn(tuner_t *tuner) {
    reach_t reached = {memory_new(tuner->function_count, sizeof(void *))};
    for (flip_t *flip = tuner->flips; flip < tuner->flips + tuner->flip_count; flip++) {
        flip->gain = 0;
        if (flip->candidate && tuner->reported[flip->candidate - 1]) {
            find_reach(tuner, flip, &reached);
            for (size_t i = 0; i < reached.count; i++) {
                flip->gain += reached.at[i]->size - reached.at[i]->sizes[flip->candidate - 1];
            }
        }
        flip->candidate = 0;
    }
    uint64_t owner = ++tuner->marks;
    bool any = false;
    for (flip_t *flip = NULL; (flip = best_flip(tuner)); flip->gain = 0) {
        find_reach(tuner, flip, &reached);
        flip->tried = claim(&reached, owner); // or else it is tried again, on top of the better one
        any = (flip->tried && decide(flip, true)) || any;
    }
    free((void *)reached.at);
    if (any) {
        write_decisions(tuner);
    }
    return any;
}
