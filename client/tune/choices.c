// The choices and their priors come from Lua, MuJS, libyaml, cJSON and pugixml, on x86-64 and
// Thumb-2.
#include "client/tune/choices.h"

#include <elf.h>

#define COMBINE "instcombine<no-verify-fixpoint>"
#define MERGE "simplifycfg<hoist-common-insts;sink-common-insts;no-keep-loops>"
#define MERGE_ALL                                                                                  \
    "simplifycfg<hoist-common-insts;sink-common-insts;no-keep-loops;switch-range-to-icmp;"         \
    "switch-to-lookup;forward-switch-cond>"
#define BRANCHY "simplifycfg<no-speculate-blocks;no-keep-loops;switch-range-to-icmp>"
#define LIGHT "sroa,early-cse<memssa>," BRANCHY "," COMBINE
#define NUMBER "gvn<no-pre;no-load-pre>"

// LLVM's inliner, with only the passes that shrink nearly every function.
#define GENTLE(inner, last)                                                                        \
    "ipsccp<no-func-spec>,called-value-propagation,globalopt,function(" COMBINE "," BRANCHY "),"   \
    "require<globals-aa>,function(invalidate<aa>),"                                                \
    "cgscc(devirt<4>(inline,function-attrs,argpromotion,function(" inner "),function-attrs)),"     \
    "deadargelim,globalopt,always-inline,elim-avail-extern,globaldce,rpo-function-attrs,"          \
    "function(lower-constant-intrinsics," last "),globaldce,constmerge"

const char CHOICE_PROLOGUE[] = "minsize,inferattrs,coro-early,function(lower-expect," BRANCHY
                               ",sroa,early-cse),always-inline,globaldce";

const choice_t BASE_CHOICES[BASE_COUNT] = {
    {"firm", GENTLE(LIGHT ",jump-threading,correlated-propagation," NUMBER
                          ",bdce,memcpyopt,dse,adce," MERGE "," COMBINE,
                    "div-rem-pairs," MERGE_ALL ",tailcallelim")},
    {"gentle",
     GENTLE(LIGHT ",memcpyopt,dse,adce," BRANCHY, "instsimplify," BRANCHY ",tailcallelim")},
    {"oz", "clang<Oz>"},
};

const choice_t FUNCTION_CHOICES[FUNCTION_CHOICE_COUNT] = {
    {"frame", "frame-pointer", 3},
    {"no-tables", "no-jump-tables", 2},
    {"no-tail", "no-tail-calls", 3},
    {"oz", "function-simplification<Oz>," MERGE_ALL, 2.5},
    {"o1", "function-simplification<O1>," MERGE, 1.5},
    {"merge", MERGE, 0.6},
    {"merge-all", MERGE_ALL "," COMBINE, 0.6},
    {"select", "simplifycfg<bonus-inst-threshold=4>," COMBINE, 0.6},
    {"combine", COMBINE, 0.6},
    {"cse", "early-cse<memssa>," COMBINE "," BRANCHY, 0.6},
    {"thread", "jump-threading," BRANCHY, 0.6},
    {"ranges", "correlated-propagation,sccp,constraint-elimination,bdce,adce", 0.6},
    {"gvn", NUMBER ",dse," COMBINE, 1},
    {"gvn-loads", "gvn<no-pre>," COMBINE "," BRANCHY, 0.6},
    {"gvn-pre", "gvn," BRANCHY, 1},
    {"reassociate", "reassociate,early-cse," COMBINE, 1},
    {"reorder", "reassociate", 1.5},
    {"licm", "loop-mssa(licm<no-allowspeculation>)," BRANCHY, 1},
    {"licm-all", "loop-mssa(licm)," COMBINE "," MERGE, 1},
    {"rotate", "loop(loop-rotate<header-duplication>),instsimplify," BRANCHY, 1},
    {"rotate-all",
     "loop-mssa(loop-rotate<header-duplication>,licm),loop(loop-idiom,indvars,loop-deletion)"
     "," NUMBER "," COMBINE "," MERGE,
     1.5},
    {"indvars", "loop(indvars,loop-idiom,loop-deletion)," COMBINE "," BRANCHY, 1},
    {"lsr", "loop(loop-reduce)", 2},
    {"lsr-tidy", "loop(loop-reduce),early-cse," COMBINE "," BRANCHY, 1},
    {"unroll", "loop(loop-rotate<header-duplication>,loop-unroll-full),sroa," COMBINE "," MERGE, 1},
    {"loops", "loop-simplify,lcssa", 1},
    {"slp", "slp-vectorizer,vector-combine," COMBINE, 0.6},
    {"switch", "lower-switch", 1.5},
    {"switch-merge", "lower-switch," MERGE, 2},
    {"edges", "break-crit-edges", 1.5},
    {"gvn-sink", "gvn-sink," BRANCHY, 3},
    {"gvn-sink-all", "mergereturn,gvn-sink," MERGE "," COMBINE, 2.5},
    {"gvn-hoist", "gvn-hoist," BRANCHY, 1},
    {"gvn-hoist-all", "gvn-hoist," NUMBER "," COMBINE "," MERGE, 2},
    {"late", "sink", 1},
    {"early", "speculative-execution,early-cse," BRANCHY, 1},
    {"memory", "reg2mem,sroa," BRANCHY, 1},
    {"memory-merge", "reg2mem," MERGE ",sroa," COMBINE "," MERGE, 2},
    {"memory-thread", "reg2mem,mem2reg,jump-threading,instsimplify," MERGE, 1},
    {"offsets", "separate-const-offset-from-gep,early-cse,dce", 1.5},
    {"strength", "slsr,nary-reassociate,early-cse,dce", 1},
    {"widen", "load-store-vectorizer," COMBINE, 1.5},
    {"flatten", "flatten-cfg," MERGE, 0.6},
    {"exits", "lower-switch,unify-loop-exits," MERGE, 1.5},
};

// They are tried in this order.
const codegen_choice_t CODEGEN_CHOICES[CODEGEN_CHOICE_COUNT] = {
    {"no-licm", "-disable-machine-licm"},
    {"no-lsr", "-disable-lsr"},
    {"outline-again", "-machine-outliner-reruns=2", .unproven = true, .joint = true},
    {"outline", "-enable-machine-outliner", .unproven = true, .joint = true, .usual = true},
    {"ipra", "-enable-ipra", EM_X86_64, .unproven = true, .joint = true},
    {"no-sink", "-disable-machine-sink"},
    {"no-cse", "-disable-machine-cse"},
    {"short-tails", "-tail-merge-size=1"},
    {"few-tables", "-min-jump-table-entries=8", EM_X86_64},
    {"no-lea", "-disable-x86-lea-opt", EM_X86_64},
    {"few-registers", "-pre-RA-sched=list-burr", EM_X86_64},
    {"basic-allocator", "-regalloc=basic", .unproven = true},
    {"size-layout", "-enable-ext-tsp-block-placement -apply-ext-tsp-for-size", .usual = true},
};
