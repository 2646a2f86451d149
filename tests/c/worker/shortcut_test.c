// The shortcuts of step_take(), each on a module made to defeat it. Random episodes seldom meet
// these.
#include "common/env/catalog.h"
#include "tests/c/worker/fixture.h"
#include "worker/identity/change_scan.h"
#include "worker/step/isolated.h"
#include "worker/step/tidy.h"
#include "worker/step/workspace.h"

typedef struct {
    const char *pipeline; // which changes the module
    const char *module;
} case_t;

#define BODY(lines) "define i32 @f(i32 %x, ptr %p, float %y) {\n" lines "\n}\n"
#define CORO_INTRINSICS                                                                            \
    "declare token @llvm.coro.id(i32, ptr, ptr, ptr)\ndeclare ptr @llvm.coro.free(token, ptr)\n"

// Modules that hold the one thing that a mostly inert pass needs.
static const case_t NOT_INERT[] = {
    {"alignment-from-assumptions",
     "declare void @llvm.assume(i1)\n" BODY(
         "call void @llvm.assume(i1 true) [\"align\"(ptr %p, i64 32)]\n"
         "%v = load i32, ptr %p, align 4\nret i32 %v")},
    {"called-value-propagation",
     "declare void @a()\ndeclare void @b()\n" BODY(
         "%c = icmp eq i32 %x, 0\n%g = select i1 %c, ptr @a, ptr @b\ncall void %g()\nret i32 0")},
    {"canonicalize-aliases", "@g = global i32 0\n@a = alias i32, ptr @g\n@b = alias i32, ptr @a"},
    {"coro-cleanup",
     CORO_INTRINSICS BODY("%i = call token @llvm.coro.id(i32 0, ptr null, ptr null, ptr "
                          "null)\ncall ptr @llvm.coro.free(token %i, ptr %p)\nret i32 0")},
    {"coro-early", "declare void @llvm.coro.resume(ptr)\n" BODY(
                       "call void @llvm.coro.resume(ptr %p)\nret i32 0")},
    {"coro-split", "declare ptr @llvm.coro.prepare.retcon(ptr)\n" BODY(
                       "call ptr @llvm.coro.prepare.retcon(ptr %p)\nret i32 0")},
#if LLVM_VERSION_MAJOR == 19
    {"coro-split", "define void @f() presplitcoroutine {\nret void\n}"},
#endif
    {"elim-avail-extern", "define available_externally void @f() {\nret void\n}"},
    {"name-anon-globals", "define void @0() {\nret void\n}"},
    {"name-anon-globals", "@g = global i32 0\n@0 = alias i32, ptr @g"},
    {"infer-address-spaces",
     "target triple = \"nvptx64-nvidia-cuda\"\ndefine i32 @f(ptr addrspace(3) %p) {\n"
     "%q = addrspacecast ptr addrspace(3) %p to ptr\n%v = load i32, ptr %q\nret i32 %v\n}"},
    {"loop-data-prefetch",
     "target triple = \"s390x-unknown-linux-gnu\"\n"
     "define void @f(ptr %p) {\ns:\nbr label %a\n"
     "a:\n%i = phi i64 [0, %s], [%n, %a]\n%q = getelementptr i8, ptr %p, i64 %i\n"
     "load i8, ptr %q\n%n = add i64 %i, 4096\nbr label %a\n}"},
    {"cross-dso-cfi", "!llvm.module.flags = !{!0}\n!0 = !{i32 4, !\"Cross-DSO CFI\", i32 1}"},
    {"div-rem-pairs", BODY("%q = udiv i32 %x, 7\n%m = mul i32 %q, 7\n%r = sub i32 %x, %m\n"
                           "ret i32 %r")},
    {"ee-instrument", "define void @f() \"instrument-function-exit\"=\"mcount\" {\nret void\n}"},
    {"ee-instrument<post-inline>",
     "define void @f() \"instrument-function-entry-inlined\"=\"mcount\" {\nret void\n}"},
    {"float2int", BODY("%b = trunc i32 %x to i8\n%a = uitofp i8 %b to float\n"
                       "%r = fptoui float %a to i32\nret i32 %r")},
    {"float2int", BODY("%b = trunc i32 %x to i8\n%a = uitofp i8 %b to float\n"
                       "fcmp oeq float %a, 1.0\nret i32 0")},
    {"guard-widening",
     "declare void @llvm.experimental.guard(i1, ...)\ndefine void @f(i1 %a, i1 %b) {\n"
     "call void (i1, ...) @llvm.experimental.guard(i1 %a) [\"deopt\"()]\n"
     "call void (i1, ...) @llvm.experimental.guard(i1 %b) [\"deopt\"()]\nret void\n}"},
    {"lower-guard-intrinsic",
     "declare void @llvm.experimental.guard(i1, ...)\ndefine void @f(i1 %a) {\n"
     "call void (i1, ...) @llvm.experimental.guard(i1 %a) [\"deopt\"()]\nret void\n}"},
    {"lower-widenable-condition",
     "declare i1 @llvm.experimental.widenable.condition()\n" BODY(
         "call i1 @llvm.experimental.widenable.condition()\nret i32 0")},
    {"loop-sink",
     "define i32 @f(i32 %x, i1 %c) !prof !{!\"function_entry_count\", i64 1000} {\n"
     "%a = add i32 %x, 1\nbr label %head\nhead:\n"
     "br i1 %c, label %cold, label %end, !prof !{!\"branch_weights\", i32 1, i32 999}\n"
     "cold:\ncall i32 @f(i32 %a, i1 %c)\nbr label %head\nend:\nret i32 0\n}"},
    {"lower-atomic", BODY("%v = load atomic i32, ptr %p unordered, align 4\nret i32 %v")},
    {"lower-atomic", BODY("%v = atomicrmw add ptr %p, i32 1 monotonic\nret i32 %v")},
    {"lower-atomic", BODY("fence acquire\nret i32 0")},
    {"lower-constant-intrinsics", "declare i1 @llvm.is.constant.i32(i32)\n" BODY(
                                      "call i1 @llvm.is.constant.i32(i32 %x)\nret i32 0")},
    {"lower-constant-intrinsics",
     "declare i32 @llvm.objectsize.i32.p0(ptr, i1, i1, i1)\n" BODY(
         "%s = call i32 @llvm.objectsize.i32.p0(ptr %p, i1 0, i1 0, i1 0)\nret i32 %s")},
    {"lower-expect", "declare i32 @llvm.expect.i32(i32, i32)\n" BODY(
                         "%e = call i32 @llvm.expect.i32(i32 %x, i32 1)\nret i32 %e")},
    {"lower-invoke", "declare void @g()\ndefine void @f() personality ptr @g {\n"
                     "invoke void @g() to label %a unwind label %b\na:\nret void\n"
                     "b:\nlandingpad i32 cleanup\nret void\n}"},
    {"lower-matrix-intrinsics",
     "declare <4 x i32> @llvm.matrix.transpose.v4i32(<4 x i32>, i32, i32)\n"
     "define <4 x i32> @f(<4 x i32> %m) {\n"
     "%t = call <4 x i32> @llvm.matrix.transpose.v4i32(<4 x i32> %m, i32 2, i32 2)\n"
     "ret <4 x i32> %t\n}"},
    {"lower-switch",
     BODY("switch i32 %x, label %a [i32 1, label %b]\na:\nret i32 0\nb:\nret i32 1")},
    {"mem2reg", BODY("alloca i32\nret i32 0")},
    {"sroa", BODY("alloca i32\nret i32 0")},
    {"partially-inline-libcalls",
     "declare float @sqrtf(float)\n" BODY("call float @sqrtf(float %y)\nret i32 0")},
    {"pgo-memop-opt",
     "declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)\n"
     "define void @f(ptr %p, i64 %n) !prof !{!\"function_entry_count\", i64 9000} {\n"
     "call void @llvm.memset.p0.i64(ptr %p, i8 0, i64 %n, i1 0), "
     "!prof !{!\"VP\", i32 1, i64 9000, i64 4, i64 9000}\nret void\n}"},
    {"rewrite-statepoints-for-gc", "declare void @g()\ndefine void @f() gc \"statepoint-example\" "
                                   "{\ncall void @g()\nret void\n}"},
};

// Changes that leave every instruction where it was, with the operands that it had.
static const case_t SUBTLE[] = {
    {"strip", "%s = type {i32}\n@g = external global %s"},
    {"strip-nondebug", "%s = type {i32}\n@g = external global %s"},
    {"strip", "define internal void @f() {\nret void\n}"},
    {"name-anon-globals", "@0 = global i32 0"},
    {"inferattrs", "declare i64 @strlen(ptr)\ndeclare i32 @llvm.abs.i32(i32, i1)"},
    {"module(inferattrs)", "declare i64 @strlen(ptr)\ndeclare i32 @llvm.abs.i32(i32, i1)"},
    {"function-attrs", BODY("ret i32 0")},
    {"tailcallelim", "declare void @g()\n" BODY("call void @g()\nret i32 0")},
    {"correlated-propagation", "define i32 @f(i32 range(i32 0, 9) %x) {\n"
                               "%a = add i32 %x, 1\nret i32 %a\n}"},
#if LLVM_VERSION_MAJOR >= 20
    {"correlated-propagation", "define i1 @f(i32 range(i32 0, 9) %x, i32 range(i32 0, 9) %y) {\n"
                               "%c = icmp ult i32 %x, %y\nret i1 %c\n}"},
#endif
    {"instcombine<no-verify-fixpoint>", "define i32 @f(i32 range(i32 0, 9) %x) {\n"
                                        "%a = or i32 %x, 64\nret i32 %a\n}"},
    {"ipsccp", "define internal i32 @g(i32 range(i32 0, 9) %x) {\nret i32 %x\n}\n"
               "define i32 @f(i32 range(i32 0, 5) %x) {\n%r = call i32 @g(i32 %x)\nret i32 %r\n}"},
    {"globalopt", "@g = global i32 0\n" BODY("%v = load i32, ptr @g\nret i32 %v")},
    {"elim-avail-extern", "@g = available_externally global i32 0"},
};

#define ALIASED "@nick = dso_local alias void (), ptr @f\ndefine dso_local void @f() "

// Modules where what a step leaves behind, or changes in place, could mislead the next.
static const struct {
    const char *pipelines[2];
    const char *module;
} ORDER_SENSITIVE[] = {
    {{"break-crit-edges", "mem2reg"},
     "define i32 @f(i1 %c) {\n%p = alloca i32\nstore i32 1, ptr %p\nbr i1 %c, label %a, label %b\n"
     "a:\nstore i32 2, ptr %p\nbr label %join\nb:\nbr label %join\n"
     "dead1:\nbr i1 %c, label %join, label %out\ndead2:\nbr label %join\n"
     "join:\n%v = load i32, ptr %p\nret i32 %v\nout:\nret i32 0\n}"},
    {{"dce", "globalopt"},
     "@tag = local_unnamed_addr global i32 0, !associated !{ptr @nick}\n" ALIASED
     "{\nret void\n}\ndefine void @g() local_unnamed_addr {\ncall void @nick()\nret void\n}"},
    {{"dce", "globalopt"},
     ALIASED "{\nret void\n}\ndefine void @g(ptr %p) {\nadd i32 1, 2\ncall void @nick()\n"
             "call void %p(), !callees !{ptr @nick, ptr @g}\ncall void %p(), !callees !0\n"
             "ret void\n}\n!0 = distinct !{ptr @f, ptr @g}"},
    {{"dce", "mergefunc"},
     "declare void @x()\ndefine internal void @f() unnamed_addr {\ncall void @x()\nret void\n}\n"
     "define internal void @h() unnamed_addr {\ncall void @x()\nret void\n}\n"
     "define void @g(ptr %p) {\n"
     "call i32 %p() memory(none) nounwind willreturn, !callees !{ptr @f, ptr @x}\n"
     "call void %p(), !callees !{ptr @h, ptr @x}\ncall void @f()\ncall void @h()\nret void\n}"},
    {{"dce", "globalopt"},
     ALIASED "local_unnamed_addr {\nret void\n}\n"
             "define ptr @g() local_unnamed_addr {\nret ptr no_cfi @nick\n}"},
    {{"dce", "deadargelim"},
     "define internal i32 @f(i32 %x) {\nret i32 1\n}\ndefine i32 @g() {\n"
     "freeze ptr dso_local_equivalent @f\n%r = call i32 @f(i32 2)\nret i32 %r\n}"},
    {{"mem2reg", "instsimplify"},
     "module asm \".incbin \\22no-such-file\\22\"\n" BODY(
         "alloca i32\n%a = add i32 %x, 0\nret i32 %a")},
};

typedef enum { KEPT, CHANGED, FAILED } effect_t;

// Steps both modules in their own ways.
static effect_t step_both(state_t **quick, state_t **plain, const char *pipeline) {
    digest_t before = (*plain)->id;
    err_t err;
    status_t status = step_plainly(fixture_engine(), plain, pipeline, USUAL_LAYOUT, &err);
    CHECK(status != OPTFLEET_BAD_ACTION);
    CHECK_EQUAL(step_take(fixture_engine(), quick, pipeline, &err), status);
    if (status != OPTFLEET_OK) {
        return FAILED;
    }
    if (!same_state(*quick, *plain)) {
        check_fail(__FILE__, __LINE__, "%s gave\n%s\nand not\n%s", pipeline, fixture_print(*quick),
                   fixture_print(*plain));
    }
    return digest_equal(&before, &(*plain)->id) ? KEPT : CHANGED;
}

static bool changes(slice_t module, const char *pipeline) {
    state_t *quick = fixture_load(module);
    state_t *plain = fixture_load(module);
    bool changed = step_both(&quick, &plain, pipeline) == CHANGED;
    state_release(&quick);
    state_release(&plain);
    return changed;
}

static void check_cases(const case_t *cases, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (!changes(slice_of(cases[i].module), cases[i].pipeline)) {
            check_fail(__FILE__, __LINE__, "%s does nothing to\n%s", cases[i].pipeline,
                       cases[i].module);
        }
    }
}

static void a_pass_is_run_when_what_it_needs_is_there(void) {
    check_cases(NOT_INERT, COUNT_OF(NOT_INERT));
}

static void changes_to_flags_attributes_and_names_are_seen(void) {
    check_cases(SUBTLE, COUNT_OF(SUBTLE));
}

static void a_step_does_not_depend_on_the_one_before(void) {
    for (size_t i = 0; i < COUNT_OF(ORDER_SENSITIVE); i++) {
        state_t *quick = fixture_load(slice_of(ORDER_SENSITIVE[i].module));
        state_t *plain = fixture_load(slice_of(ORDER_SENSITIVE[i].module));
        CHECK(step_both(&quick, &plain, ORDER_SENSITIVE[i].pipelines[0]) != FAILED);
        state_t *fresh = fixture_import(plain);
        CHECK_EQUAL(step_both(&quick, &fresh, ORDER_SENSITIVE[i].pipelines[1]), CHANGED);
        state_release(&quick);
        state_release(&plain);
        state_release(&fresh);
    }
}

static LLVMModuleRef parse(context_t *context, const char *text) {
    LLVMModuleRef module = NULL;
    err_t err;
    context_open(context, true);
    CHECK_OK(context_read_text(context, slice_of(text), "-", &module, &err), err);
    return module;
}

// Both calls become puts() of a new string, which asks for a name that is taken.
static void a_new_name_does_not_depend_on_earlier_clashes(void) {
    slice_t module = slice_of(
        "@str = constant [3 x i8] c\"a\\0A\\00\"\ndeclare i32 @printf(ptr, ...)\n"
        "define internal void @unused_argument(i32 %x) {\ncall i32 (ptr, ...) @printf(ptr @str)\n"
        "ret void\n}\n@text = constant [4 x i8] c\"ab\\0A\\00\"\n"
        "define internal i32 @early(i1 %c) {\nbr i1 %c, label %a, label %b\na:\n"
        "call i32 (ptr, ...) @printf(ptr @text)\nbr label %b\nb:\nret i32 0\n}\n"
        "define void @f(i1 %c) {\ncall void @unused_argument(i32 1)\ncall i32 @early(i1 %c)\n"
        "ret void\n}");
    static const char *const FIRSTS[] = {"deadargelim", "partial-inliner", "dce"};
    for (size_t i = 0; i < COUNT_OF(FIRSTS); i++) {
        state_t *quick = fixture_load(module);
        state_t *plain = fixture_load(module);
        CHECK(step_both(&quick, &plain, FIRSTS[i]) != FAILED);
        CHECK_EQUAL(step_both(&quick, &plain, "instcombine<no-verify-fixpoint>"), CHANGED);
        CHECK(memmem(fixture_bitcode(quick).data, fixture_bitcode(quick).size, "str.1", 5));
        state_release(&quick);
        state_release(&plain);
    }
}

static void a_dead_constant_behind_a_live_one_is_noticed(void) {
    context_t context;
    LLVMModuleRef module = parse(&context, "@g = global i32 0\ndefine i64 @f() {\n"
                                           "ret i64 ptrtoint (ptr @g to i64)\n}");
    LLVMValueRef end =
        LLVMGetFirstInstruction(LLVMGetFirstBasicBlock(LLVMGetFirstFunction(module)));
    LLVMValueRef used = LLVMGetOperand(end, 0);
    LLVMConstAdd(used, LLVMConstInt(LLVMTypeOf(used), 9, false));
    LLVMSetOperand(end, 0, used);
    bool clean = tidy_constants(fixture_engine(), module);
    CHECK_EQUAL(clean, !change_scan_has_dead_user(LLVMGetFirstGlobal(module)));
    context_close(&context);
}

static void both_ways_agree_on_rare_constructs(void) {
    for (size_t i = 0; i < COUNT_OF(NOT_INERT); i++) {
        state_t *quick = fixture_load(slice_of(NOT_INERT[i].module));
        state_t *plain = fixture_load(slice_of(NOT_INERT[i].module));
        // Each module starts at another place in the list, since the first passes remove much.
        // Some do leave invalid IR here.
        effect_t effect = KEPT;
        for (size_t j = 0; j < CATALOG_SIZE && effect != FAILED; j++) {
            effect = step_both(&quick, &plain, CATALOG[(i * 17 + j) % CATALOG_SIZE].pipeline);
        }
        state_release(&quick);
        state_release(&plain);
    }
}

static void every_action_runs(void) {
    buffer_t bitcode =
        fixture_compile(SOURCE_FOLDER "/programs/builtin-v0/hash.c", (slice_t){0}, NULL);
    state_t *quick = fixture_load(buffer_slice(&bitcode));
    state_t *plain = fixture_load(buffer_slice(&bitcode));
    for (size_t i = 0; i < CATALOG_SIZE; i++) {
        CHECK(step_both(&quick, &plain, CATALOG[i].pipeline) != FAILED);
    }
    state_release(&quick);
    state_release(&plain);
    buffer_release(&bitcode);
}

// Once dce has run.
static const char DEAD_CONSTANT[] = "@g = external global [4 x i32]\n" BODY(
    "load i32, ptr getelementptr (i8, ptr @g, i64 4)\nret i32 0");

static void a_dead_constant_does_not_keep_a_declaration_alive(void) {
    slice_t module = slice_of(DEAD_CONSTANT);
    state_t *quick = fixture_load(module);
    state_t *plain = fixture_load(module);
    CHECK_EQUAL(step_both(&quick, &plain, "dce"), CHANGED);
    CHECK_EQUAL(step_both(&quick, &plain, "strip-dead-prototypes"), CHANGED);
    state_release(&quick);
    state_release(&plain);
}

static void removing_dead_constants_removes_nothing_else(void) {
    static const char *const SPARE[] = {
        "@v = internal global i32 0\n@a = internal alias i32, ptr @v\ndeclare void @d()\n",
        "define internal void @c() {\nret void\n}\n@llvm.global_ctors = appending global "
        "[1 x {i32, ptr, ptr}] [{i32, ptr, ptr} {i32 1, ptr @c, ptr null}]\n",
        "!n = !{!0}\n!0 = !{i32 0, ptr getelementptr (i8, ptr @g, i64 8)}\n",
    };
    for (size_t i = 0; i < COUNT_OF(SPARE); i++) {
        char *module = text_format("%s%s", SPARE[i], DEAD_CONSTANT);
        state_t *quick = fixture_load(slice_of(module));
        state_t *plain = fixture_load(slice_of(module));
        CHECK_EQUAL(step_both(&quick, &plain, "dce"), CHANGED);
        CHECK_EQUAL(step_both(&quick, &plain, "adce"), KEPT);
        state_release(&quick);
        state_release(&plain);
        free(module);
    }
}

static void a_dead_block_address_does_not_keep_its_block_alive(void) {
    // The first step leaves as many uses of addresses as there were.
    slice_t module =
        slice_of(BODY("%t = select i1 true, ptr blockaddress(@f, %a), ptr blockaddress(@f, %b)\n"
                      "store ptr %t, ptr %p\nindirectbr ptr %t, [label %a, label %b]\n"
                      "a:\nret i32 0\nb:\nret i32 1"));
    state_t *quick = fixture_load(module);
    state_t *plain = fixture_load(module);
    CHECK_EQUAL(step_both(&quick, &plain, "instsimplify"), CHANGED);
    CHECK_EQUAL(step_both(&quick, &plain, "ipsccp"), CHANGED);
    state_release(&quick);
    state_release(&plain);
}

static void the_scan_changes_only_with_the_module(void) {
    context_t context;
    LLVMModuleRef module = parse(&context, BODY("%a = add i32 %x, 1\nret i32 %a"));
    change_scan_t scan = {0};
    change_scan_take(&scan, &(change_scan_t){0}, &context, module, 0);
    uint64_t before = scan.whole;
    change_scan_take(&scan, &(change_scan_t){0}, &context, module, 0);
    CHECK(scan.whole == before);
    LLVMSetNSW(LLVMGetFirstInstruction(LLVMGetFirstBasicBlock(LLVMGetFirstFunction(module))), true);
    change_scan_take(&scan, &(change_scan_t){0}, &context, module, 0);
    CHECK(scan.whole != before);
    change_scan_release(&scan);
    context_close(&context);
}

static void a_replay_keeps_no_image_of_the_states_on_its_way(void) {
    state_t *state = fixture_load(slice_of(
        BODY("%s = alloca i32\nstore i32 %x, ptr %s\n%v = load i32, ptr %s\n%dead = mul i32 %v, 3\n"
             "%same = add i32 %v, 0\nret i32 %same")));
    fixture_step(&state, "mem2reg");
    state_t *on_the_way = state_retain(state);
    fixture_step(&state, "dce");
    state_t *wanted = state_retain(state);
    fixture_step(&state, "instsimplify");
    CHECK(!workspace_has(on_the_way) && !workspace_has(wanted));
    CHECK(step_open(fixture_engine(), wanted, &(err_t){0}) == OPTFLEET_OK);
    CHECK(workspace_has(wanted) && !workspace_has(on_the_way));
    state_release(&on_the_way);
    state_release(&wanted);
    state_release(&state);
}

TEST_MAIN(TEST(a_pass_is_run_when_what_it_needs_is_there),
          TEST(changes_to_flags_attributes_and_names_are_seen),
          TEST(a_step_does_not_depend_on_the_one_before),
          TEST(a_new_name_does_not_depend_on_earlier_clashes),
          TEST(a_dead_constant_behind_a_live_one_is_noticed),
          TEST(both_ways_agree_on_rare_constructs), TEST(every_action_runs),
          TEST(a_dead_constant_does_not_keep_a_declaration_alive),
          TEST(removing_dead_constants_removes_nothing_else),
          TEST(a_dead_block_address_does_not_keep_its_block_alive),
          TEST(the_scan_changes_only_with_the_module),
          TEST(a_replay_keeps_no_image_of_the_states_on_its_way))
