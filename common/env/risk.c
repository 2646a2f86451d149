#include "common/env/risk.h"

#include "common/env/pipeline.h"

// tests/e2e/test_soundness.py has programs that some of these get wrong, and
// tests/soak/soundness.py looks for more.
static const char *const UNSAFE[][2] = {
    {"coro-cleanup", "breaks a coroutine that is not yet split"},
    {"coro-split", "breaks a coroutine unless coro-early came first"},
    {"drop-unchanged", "deletes functions, for measuring the others"},
    {"ee-instrument", "can add instrumentation"},
    {"elim-avail-extern", "drops always_inline functions that are not yet inlined"},
    {"iroutliner", "gives every copy of a region the first one's flags, such as nsw"},
    {"loop-fusion", "can fuse loops when the second needs the first one's last result"},
    {"loop-interchange", "can reorder a reduction whose order matters"},
    {"lower-atomic", "changes what a program does"},
    {"lower-invoke", "changes what a program does"},
    {"mergefunc", "joins functions whose aliasing types differ; 'safe-mergefunc' does not"},
    {"newgvn", "can delete a store that is needed"},
    {"sancov-module", "can add instrumentation"},
};

static const char SOUND[] =
    " module cgscc function loop loop-mssa require no-op-module" // these only arrange others
    " clang default lto function-simplification scc-oz-module-inliner minsize safe-mergefunc"
    " only inline-calls keep-calls frame-pointer no-jump-tables"
    " devirt invalidate recompute-globalsaa rel-lookup-table-converter"
    " adce add-discriminators aggressive-instcombine alignment-from-assumptions always-inline"
    " argpromotion bdce break-crit-edges called-value-propagation callsite-splitting"
    " canonicalize-aliases consthoist constmerge constraint-elimination coro-early coro-elide"
    " correlated-propagation cross-dso-cfi dce deadargelim div-rem-pairs dse early-cse float2int"
    " forceattrs function-attrs globaldce globalopt globalsplit gvn indvars infer-address-spaces"
    " inferattrs inject-tli-mappings inline instcombine instnamer instsimplify ipsccp"
    " jump-threading lcssa libcalls-shrinkwrap licm loop-data-prefetch loop-deletion"
    " loop-distribute loop-idiom loop-instsimplify loop-load-elim loop-reduce loop-rotate"
    " loop-simplify loop-simplifycfg loop-sink loop-unroll loop-unroll-full loop-vectorize"
    " lower-constant-intrinsics lower-expect lower-matrix-intrinsics lower-switch mem2reg memcpyopt"
    " mergeicmps mergereturn mldst-motion name-anon-globals partially-inline-libcalls"
    " pgo-memop-opt reassociate redundant-dbg-inst-elim rpo-function-attrs sccp"
    " simple-loop-unswitch simplifycfg slp-vectorizer sroa strip strip-dead-prototypes"
    " strip-debug-declare strip-nondebug tailcallelim vector-combine ";

static risk_t risk_of_pass(slice_t name, slice_t previous, const char **reason) {
    if (slice_is(name, "elim-avail-extern") && slice_is(previous, "always-inline")) {
        return RISK_NONE;
    }
    for (size_t i = 0; i < COUNT_OF(UNSAFE); i++) {
        if (slice_is(name, UNSAFE[i][0])) {
            *reason = UNSAFE[i][1];
            return RISK_UNSAFE;
        }
    }
    char word[64];
    text_print(word, sizeof word, " %.*s ", SLICE_ARGS(slice_head(name, sizeof word - 3)));
    *reason = "clang does not run it by default";
    return strstr(SOUND, word) ? RISK_NONE : RISK_UNPROVEN;
}

risk_t risk_of(slice_t pipeline, const char **reason) {
    risk_t highest = RISK_NONE;
    const char *why = "";
    slice_t previous = {0};
    pass_t pass;
    for (size_t at = 0; pipeline_next(pipeline, &at, &pass); previous = pass.name) {
        const char *own = "";
        risk_t risk = risk_of_pass(pass.name, previous, &own);
        why = risk > highest ? own : why;
        highest = risk > highest ? risk : highest;
    }
    if (reason) {
        *reason = why;
    }
    return highest;
}
