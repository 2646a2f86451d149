// Priors, openings and trials come from cJSON, libyaml, MuJS, Zopfli, parts of LZ4 (frames, command
// line, two examples), stb's truetype, vorbis, sprintf and image_resize, builtin-v0, and zlib's
// gun.c and enough.c.
#include "client/search/moves.h"

#include "common/env/pipeline.h"

#include <ctype.h>

#define MERGE "simplifycfg<hoist-common-insts;sink-common-insts;no-keep-loops>"
#define MERGE_ALL                                                                                  \
    "simplifycfg<hoist-common-insts;sink-common-insts;no-keep-loops;switch-range-to-icmp;"         \
    "switch-to-lookup>"

// Passes that go together are one action, since checking a state costs more than most passes do.
#define PROMOTE                                                                                    \
    "early-cse," MERGE ",lower-expect,sroa," MERGE_ALL ",early-cse<memssa>,jump-threading," MERGE
#define SINK "mergereturn,gvn-sink,speculative-execution," MERGE
#define PROPAGATE                                                                                  \
    "inferattrs,ipsccp<no-func-spec>,globalopt,deadargelim,"                                       \
    "module(always-inline,elim-avail-extern),function-attrs"
#define SIMPLIFY                                                                                   \
    "instcombine," MERGE_ALL ",early-cse<memssa>,memcpyopt,jump-threading,"                        \
    "correlated-propagation,dse,adce," MERGE
#define NUMBER "require<globals-aa>,gvn-hoist,gvn<no-pre;no-load-pre>,dse,instcombine"
#define THREAD "jump-threading," MERGE
#define TIDY "early-cse<memssa>,instcombine," MERGE_ALL
#define WIDEN "slp-vectorizer,vector-combine," TIDY
#define HOIST "require<globals-aa>,function(loop-mssa(licm))"
#define LOOPS                                                                                      \
    "require<globals-aa>,function(loop-mssa(loop-rotate,licm),loop(loop-idiom,loop-deletion))"
// Turns the constants in which functions differ into parameters, so that mergefunc can join them.
#define SHARE "global-merge-func,safe-mergefunc"
#define INLINE "scc-oz-module-inliner"

static const double USUAL_PRIOR = 0.03;

static const struct {
    const char *name;
    double prior;
} EXTRAS[] = {
    {"default<Oz>", 0.1},
    {"lto<Oz>", 0.1},
    {INLINE, 0.1},
    {"function-simplification<Oz>", 0.1},
    {MERGE, 0.6},
    {MERGE_ALL, 0.6},
    {"simplifycfg<no-keep-loops;forward-switch-cond;bonus-inst-threshold=4>", 0.4},
    {PROMOTE, 0.2},
    {SINK, 1},
    {PROPAGATE, 0.6},
    {SIMPLIFY, 0.4},
    {NUMBER, 0.6},
    {THREAD, 0.4},
    {TIDY, 0.4},
    {WIDEN, 0.4},
    {HOIST, 0.4},
    {LOOPS, 0.4},
    {SHARE, 0.4},
    {"gvn<no-pre;no-load-pre>", 0.4},
    {"gvn<no-pre>", 0.3},
    {"gvn-sink", 0.6},
    {"loop-rotate<no-header-duplication>", 0.3},
    {"loop-unroll-full", 0.1},
    {"typepromotion", 0.2},
    {"vector-combine", 0.3},
    {"constraint-elimination", 0.2},
};
_Static_assert(COUNT_OF(EXTRAS) == MOVE_EXTRAS, "MOVE_EXTRAS counts them");

static const char OFTEN[] = " -gvn-hoist -load-store-vectorizer -slp-vectorizer -licm "
                            "-loop-rotate -instcombine -jump-threading -reassociate ";
static const char SOMETIMES[] =
    " -reg2mem -mem2reg -argpromotion -mergefunc -ipsccp -sccp -indvars -inline -globalopt -gvn "
    "-simplifycfg -early-cse-memssa -sroa -speculative-execution -memcpyopt -functionattrs "
    "-correlated-propagation -separate-const-offset-from-gep -dse -adce -bdce -sink -lcssa "
    "-loop-deletion -loop-idiom -loop-unroll -loop-simplify -instsimplify -nary-reassociate "
    "-tailcallelim -flattencfg -mldst-motion -aggressive-instcombine -slsr -break-crit-edges "
    "-newgvn ";

// Without the inlining, specialising and unrolling by which default<Oz> can add instructions.
#define BEGIN PROMOTE " " SINK " " SHARE " " PROPAGATE " " SIMPLIFY
#define FINISH NUMBER " " SINK " " THREAD " " WIDEN

// The search waits for the last, so that one is short.
static const char *const OPENINGS[MOVE_OPENINGS] = {
    "default<Oz>",
    BEGIN " " FINISH,
    "default<Oz> " SHARE " " PROPAGATE " " SIMPLIFY " " FINISH,
    BEGIN " " INLINE " " PROPAGATE " " SIMPLIFY " " FINISH,
    BEGIN " " LOOPS " " SIMPLIFY " " FINISH,
};

const char *const MOVE_TRYING[] = {
    HOIST " " TIDY,
    "-aggressive-instcombine " TIDY,
    "-load-store-vectorizer " WIDEN,
    SHARE " " PROPAGATE " " TIDY,
    "-sroa " SIMPLIFY,
    "typepromotion " TIDY,
    "-separate-const-offset-from-gep " TIDY,
    "-reassociate " TIDY,
    "-indvars " TIDY,
    "-lcssa " SINK,
    LOOPS " -indvars " SIMPLIFY,
    "-argpromotion -sroa " TIDY,
    "-sink " SINK,
    "-functionattrs " NUMBER " " MERGE,
    "-loop-idiom -loop-deletion " TIDY,
    "loop-rotate<no-header-duplication> " TIDY,
    "gvn<no-pre> " TIDY,
    "-ipsccp -deadargelim " TIDY,
    "constraint-elimination -bdce " TIDY,
    "-load-store-vectorizer -instcombine " WIDEN,
    "function-simplification<Oz> " FINISH,
    "-loop-rotate -reg2mem default<Oz> " FINISH,
};

const char *const MOVE_TIDYING[] = {
    TIDY, TIDY, MERGE, WIDEN, SINK " " TIDY, NUMBER " " MERGE,
};

const char *move_name(size_t index) {
    return index < CATALOG_SIZE ? CATALOG[index].flag : EXTRAS[index - CATALOG_SIZE].name;
}

double move_prior(size_t index) {
    if (index >= CATALOG_SIZE) {
        return EXTRAS[index - CATALOG_SIZE].prior;
    }
    char word[64];
    text_print(word, sizeof word, " %s ", CATALOG[index].flag);
    return strstr(OFTEN, word) ? 1 : strstr(SOMETIMES, word) ? 0.4 : USUAL_PRIOR;
}

static bool is_allowed(slice_t passes, limits_t limits) {
    // LLVM 19 lacks this pass, and 22 is the first in which it is tested.
    return risk_of(passes, NULL) <= limits.most_risk &&
           (limits.llvm_major >= 22 || !slice_is(passes, "global-merge-func"));
}

const char *move_restrict(slice_t action, limits_t limits, arena_t *arena) {
    if (action.data[0] == '-' || isdigit((unsigned char)action.data[0])) {
        const char *text = arena_copy(arena, action).data;
        size_t index = text[0] == '-' ? 0 : strtoul(text, NULL, 10);
        while (text[0] == '-' && index < CATALOG_SIZE && strcmp(text, CATALOG[index].flag) != 0) {
            index++;
        }
        const char *passes = index < CATALOG_SIZE                    ? CATALOG[index].pipeline
                             : text[0] == '-' || index >= MOVE_COUNT ? ""
                                                                     : move_name(index);
        return is_allowed(slice_of(passes), limits) ? text : NULL;
    }
    char *kept = arena_new(arena, action.size + 1, 1);
    bool whole = true;
    slice_t element;
    for (size_t at = 0, size = 0; pipeline_next_element(action, &at, &element);) {
        if (is_allowed(element, limits)) {
            text_print(kept + size, action.size + 1 - size, "%s%.*s", size ? "," : "",
                       SLICE_ARGS(element));
            size += strlen(kept + size);
        } else {
            whole = false;
        }
    }
    // Bad syntax stays, to be reported.
    return whole ? arena_copy(arena, action).data : *kept ? kept : NULL;
}

const char *move_opening(size_t index) {
    return index < COUNT_OF(OPENINGS) ? OPENINGS[index] : NULL;
}
