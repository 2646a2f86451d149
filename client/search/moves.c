// Priors and openings come from searches of builtin-v0 and of zlib's gun.c and enough.c.
#include "client/search/moves.h"

#include "common/base/text.h"

#define MERGE_BLOCKS                                                                               \
    "simplifycfg<hoist-common-insts;sink-common-insts;switch-range-to-icmp;switch-to-lookup>"

static const double USUAL_PRIOR = 0.08;

static const struct {
    const char *name;
    double prior;
} EXTRAS[MOVE_EXTRAS] = {
    {"default<Oz>", 0.3},
    {"lto<Oz>", 0.2},
    {"scc-oz-module-inliner", 0.2},
    {MERGE_BLOCKS, 1},
    {"gvn<no-pre;no-load-pre>", 0.6},
    {"vector-combine", 0.2},
    {"constraint-elimination", 0.2},
};

static const char OFTEN[] = " -gvn -gvn-hoist -newgvn -load-store-vectorizer -slp-vectorizer "
                            "-loop-rotate -instcombine -simplifycfg -early-cse-memssa -sroa ";
static const char SOMETIMES[] =
    " -reg2mem -mem2reg -argpromotion -mergefunc -ipsccp -sccp -licm -indvars -inline -globalopt "
    "-globaldce -deadargelim -jump-threading -speculative-execution -memcpyopt -functionattrs "
    "-correlated-propagation -reassociate -separate-const-offset-from-gep -dse -adce -bdce -sink "
    "-loop-deletion -loop-idiom -loop-unroll -partial-inliner -elim-avail-extern -instsimplify "
    "-inferattrs -tailcallelim -flattencfg -mldst-motion -aggressive-instcombine -slsr ";

#define SHRINK "-gvn-hoist -newgvn -instcombine " MERGE_BLOCKS " -mergefunc -globaldce"
#define WIDEN "-slp-vectorizer -load-store-vectorizer -early-cse-memssa -instcombine"
// Without the inlining, unrolling and unswitching by which default<Oz> can add instructions.
#define PLAIN                                                                                      \
    "-inferattrs -sroa -ipsccp -globalopt -instcombine " MERGE_BLOCKS " -functionattrs "           \
    "-early-cse-memssa -memcpyopt -jump-threading -correlated-propagation -dse -adce "             \
    "-elim-avail-extern"

static const char *const OPENINGS[MOVE_OPENINGS] = {
    "default<Oz>",
    "default<Oz> " SHRINK " " WIDEN,
    PLAIN " " SHRINK " " WIDEN,
    "default<Oz> -loop-rotate -reg2mem default<Oz> " SHRINK " " WIDEN,
    PLAIN " " SHRINK " default<Oz> " SHRINK " " WIDEN,
    PLAIN " -loop-rotate -licm -gvn -simplifycfg " SHRINK " " WIDEN,
};

const char *const MOVE_TIDYING[MOVE_TIDIERS] = {
    "-instcombine -simplifycfg",
    "-instcombine " MERGE_BLOCKS,
    MERGE_BLOCKS " -early-cse -instcombine",
    "-sroa -early-cse-memssa -instcombine -simplifycfg",
    "-newgvn -instcombine -adce " MERGE_BLOCKS,
    "default<Oz>",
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

const char *move_opening(size_t index) {
    return index < COUNT_OF(OPENINGS) ? OPENINGS[index] : NULL;
}
