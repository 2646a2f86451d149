#include "common/env/entries.h"

// clang-format off
static const char *const AUTOPHASE[AUTOPHASE_SIZE] = {
    "BBNumArgsHi", "BBNumArgsLo", "onePred", "onePredOneSuc", "onePredTwoSuc", "oneSuccessor",
    "twoPred", "twoPredOneSuc", "twoEach", "twoSuccessor", "morePreds", "BB03Phi", "BBHiPhi",
    "BBNoPhi", "BeginPhi", "BranchCount", "returnInt", "CriticalCount", "NumEdges", "const32Bit",
    "const64Bit", "numConstZeroes", "numConstOnes", "UncondBranches", "binaryConstArg",
    "NumAShrInst", "NumAddInst", "NumAllocaInst", "NumAndInst", "BlockMid", "BlockLow",
    "NumBitCastInst", "NumBrInst", "NumCallInst", "NumGetElementPtrInst", "NumICmpInst",
    "NumLShrInst", "NumLoadInst", "NumMulInst", "NumOrInst", "NumPHIInst", "NumRetInst",
    "NumSExtInst", "NumSelectInst", "NumShlInst", "NumStoreInst", "NumSubInst", "NumTruncInst",
    "NumXorInst", "NumZExtInst", "TotalBlocks", "TotalInsts", "TotalMemInst", "TotalFuncs",
    "ArgsPhi", "testUnary",
};

static const char *const INSTCOUNT[INSTCOUNT_SIZE] = {
    "TotalInsts", "TotalBlocks", "TotalFuncs", "Ret", "Br", "Switch", "IndirectBr", "Invoke",
    "Resume", "Unreachable", "CleanupRet", "CatchRet", "CatchSwitch", "CallBr", "FNeg", "Add",
    "FAdd", "Sub", "FSub", "Mul", "FMul", "UDiv", "SDiv", "FDiv", "URem", "SRem", "FRem", "Shl",
    "LShr", "AShr", "And", "Or", "Xor", "Alloca", "Load", "Store", "GetElementPtr", "Fence",
    "AtomicCmpXchg", "AtomicRMW", "Trunc", "ZExt", "SExt", "FPToUI", "FPToSI", "UIToFP", "SIToFP",
    "FPTrunc", "FPExt", "PtrToInt", "IntToPtr", "BitCast", "AddrSpaceCast", "CleanupPad",
    "CatchPad", "ICmp", "FCmp", "PHI", "Call", "Select", "UserOp1", "UserOp2", "VAArg",
    "ExtractElement", "InsertElement", "ShuffleVector", "ExtractValue", "InsertValue", "LandingPad",
    "Freeze",
};

static const char *const GRAPH_TOKENS[] = {
    "<other>", "[external]", "; undefined function", "ret", "br", "switch", "indirectbr", "invoke",
    "resume", "unreachable", "cleanupret", "catchret", "catchswitch", "callbr", "fneg", "add",
    "fadd", "sub", "fsub", "mul", "fmul", "udiv", "sdiv", "fdiv", "urem", "srem", "frem", "shl",
    "lshr", "ashr", "and", "or", "xor", "alloca", "load", "store", "getelementptr", "fence",
    "cmpxchg", "atomicrmw", "trunc", "zext", "sext", "fptoui", "fptosi", "uitofp", "sitofp",
    "fptrunc", "fpext", "ptrtoint", "inttoptr", "bitcast", "addrspacecast", "cleanuppad",
    "catchpad", "icmp", "fcmp", "phi", "call", "select", "va_arg", "extractelement",
    "insertelement", "shufflevector", "extractvalue", "insertvalue", "landingpad", "freeze",
    "ptrtoaddr", "i1", "i8", "i16", "i32", "i64", "i128", "half", "bfloat", "float", "double",
    "x86_fp80", "fp128", "ptr", "token", "struct", "<integer>", "<vector>", "<array>",
};

// The gaps are kinds that only summaries and debug info have, and a state has neither.
static const char *const LEXED_KINDS[] = {
    "Eof", "Error", "dotdotdot", "equal", "comma", "star", "lsquare", "rsquare", "lbrace", "rbrace",
    "less", "greater", "lparen", "rparen", "exclaim", "bar", "colon", "kw_vscale", "kw_x",
    "kw_true", "kw_false", "kw_declare", "kw_define", "kw_global", "kw_constant", "kw_dso_local",
    "kw_dso_preemptable", "kw_private", "kw_internal", "kw_linkonce", "kw_linkonce_odr", "kw_weak",
    "kw_weak_odr", "kw_appending", "kw_dllimport", "kw_dllexport", "kw_common",
    "kw_available_externally", "kw_default", "kw_hidden", "kw_protected", "kw_unnamed_addr",
    "kw_local_unnamed_addr", "kw_externally_initialized", "kw_extern_weak", "kw_external",
    "kw_thread_local", "kw_localdynamic", "kw_initialexec", "kw_localexec", "kw_zeroinitializer",
    "kw_undef", "kw_null", "kw_none", "kw_to", "kw_caller", "kw_within", "kw_from", "kw_tail",
    "kw_musttail", "kw_notail", "kw_target", "kw_triple", "kw_source_filename", "kw_unwind",
    "kw_deplibs", "kw_datalayout", "kw_volatile", "kw_atomic", "kw_unordered", "kw_monotonic",
    "kw_acquire", "kw_release", "kw_acq_rel", "kw_seq_cst", "kw_syncscope", "kw_nnan", "kw_ninf",
    "kw_nsz", "kw_arcp", "kw_contract", "kw_reassoc", "kw_afn", "kw_fast", "kw_nuw", "kw_nsw",
    "kw_exact", "kw_inbounds", "kw_inrange", "kw_align", "kw_addrspace", "kw_section",
    "kw_partition", "kw_alias", "kw_ifunc", "kw_module", "kw_asm", "kw_sideeffect", "kw_alignstack",
    "kw_inteldialect", "kw_gc", "kw_prefix", "kw_prologue", "kw_c", "kw_cc", "kw_ccc", "kw_fastcc",
    "kw_coldcc", "kw_intel_ocl_bicc", "kw_cfguard_checkcc", "kw_x86_stdcallcc", "kw_x86_fastcallcc",
    "kw_x86_thiscallcc", "kw_x86_vectorcallcc", "kw_x86_regcallcc", "kw_arm_apcscc",
    "kw_arm_aapcscc", "kw_arm_aapcs_vfpcc", "kw_aarch64_vector_pcs", "kw_aarch64_sve_vector_pcs",
    "kw_msp430_intrcc", "kw_avr_intrcc", "kw_avr_signalcc", "kw_ptx_kernel", "kw_ptx_device",
    "kw_spir_kernel", "kw_spir_func", "kw_x86_64_sysvcc", "kw_win64cc", "kw_webkit_jscc",
    "kw_anyregcc", "kw_swiftcc", "kw_preserve_mostcc", "kw_preserve_allcc", "kw_ghccc",
    "kw_x86_intrcc", "kw_hhvmcc", "kw_hhvm_ccc", "kw_cxx_fast_tlscc", "kw_amdgpu_vs",
    "kw_amdgpu_ls", "kw_amdgpu_hs", "kw_amdgpu_es", "kw_amdgpu_gs", "kw_amdgpu_ps", "kw_amdgpu_cs",
    "kw_amdgpu_kernel", "kw_tailcc", "kw_attributes", "kw_allocsize", "kw_alwaysinline",
    "kw_argmemonly", "kw_sanitize_address", "kw_sanitize_hwaddress", "kw_sanitize_memtag",
    "kw_builtin", "kw_byval", "kw_inalloca", "kw_cold", "kw_convergent", "kw_dereferenceable",
    "kw_dereferenceable_or_null", "kw_inaccessiblememonly", "kw_inaccessiblemem_or_argmemonly",
    "kw_inlinehint", "kw_inreg", "kw_jumptable", "kw_minsize", "kw_naked", "kw_nest", "kw_noalias",
    "kw_nobuiltin", "kw_nocapture", "kw_noduplicate", "kw_nofree", "kw_noimplicitfloat",
    "kw_noinline", "kw_norecurse", "kw_nonlazybind", "kw_nonnull", "kw_noredzone", "kw_noreturn",
    "kw_nosync", "kw_nocf_check", "kw_nounwind", "kw_optforfuzzing", "kw_optnone", "kw_optsize",
    "kw_readnone", "kw_readonly", "kw_returned", "kw_returns_twice", "kw_signext",
    "kw_speculatable", "kw_ssp", "kw_sspreq", "kw_sspstrong", "kw_safestack", "kw_shadowcallstack",
    "kw_sret", "kw_sanitize_thread", "kw_sanitize_memory", "kw_speculative_load_hardening",
    "kw_strictfp", "kw_swifterror", "kw_swiftself", "kw_uwtable", "kw_willreturn", "kw_writeonly",
    "kw_zeroext", "kw_immarg", "kw_type", "kw_opaque", "kw_comdat", "kw_any", "kw_exactmatch",
    "kw_largest", "kw_noduplicates", "kw_samesize", "kw_eq", "kw_ne", "kw_slt", "kw_sgt", "kw_sle",
    "kw_sge", "kw_ult", "kw_ugt", "kw_ule", "kw_uge", "kw_oeq", "kw_one", "kw_olt", "kw_ogt",
    "kw_ole", "kw_oge", "kw_ord", "kw_uno", "kw_ueq", "kw_une", "kw_xchg", "kw_nand", "kw_max",
    "kw_min", "kw_umax", "kw_umin", "kw_fneg", "kw_add", "kw_fadd", "kw_sub", "kw_fsub", "kw_mul",
    "kw_fmul", "kw_udiv", "kw_sdiv", "kw_fdiv", "kw_urem", "kw_srem", "kw_frem", "kw_shl",
    "kw_lshr", "kw_ashr", "kw_and", "kw_or", "kw_xor", "kw_icmp", "kw_fcmp", "kw_phi", "kw_call",
    "kw_trunc", "kw_zext", "kw_sext", "kw_fptrunc", "kw_fpext", "kw_uitofp", "kw_sitofp",
    "kw_fptoui", "kw_fptosi", "kw_inttoptr", "kw_ptrtoint", "kw_bitcast", "kw_addrspacecast",
    "kw_select", "kw_va_arg", "kw_landingpad", "kw_personality", "kw_cleanup", "kw_catch",
    "kw_filter", "kw_ret", "kw_br", "kw_switch", "kw_indirectbr", "kw_invoke", "kw_resume",
    "kw_unreachable", "kw_cleanupret", "kw_catchswitch", "kw_catchret", "kw_catchpad",
    "kw_cleanuppad", "kw_callbr", "kw_alloca", "kw_load", "kw_store", "kw_fence", "kw_cmpxchg",
    "kw_atomicrmw", "kw_getelementptr", "kw_extractelement", "kw_insertelement", "kw_shufflevector",
    "kw_extractvalue", "kw_insertvalue", "kw_blockaddress", "kw_freeze", "kw_distinct",

    [LEXED_LABEL_NUMBER] = "LabelID", "GlobalID", "LocalVarID", "AttrGrpID", "SummaryID",
    "LabelStr", "GlobalVar", "ComdatVar", "LocalVar", "MetadataVar", "StringConstant",

    [LEXED_TYPE] = "Type", "APFloat", "APSInt",

    [LEXED_OTHER_WORD] = "kw_other", "kw_poison", "kw_noundef", "kw_mustprogress", "kw_nocallback",
    "kw_memory", "kw_read", "kw_write", "kw_readwrite", "kw_argmem", "kw_inaccessiblemem",
    "kw_errnomem", "kw_target_mem0", "kw_target_mem1", "kw_captures", "kw_address",
    "kw_address_is_null", "kw_provenance", "kw_read_provenance", "kw_range", "kw_initializes",
    "kw_writable", "kw_dead_on_return", "kw_dead_on_unwind", "kw_allockind", "kw_allocalign",
    "kw_allocptr", "kw_byref", "kw_elementtype", "kw_nofpclass", "kw_hot", "kw_nomerge",
    "kw_noprofile", "kw_nocreateundeforpoison", "kw_null_pointer_is_valid", "kw_presplitcoroutine",
    "kw_vscale_range", "kw_sync", "kw_async", "kw_disjoint", "kw_nneg", "kw_nusw", "kw_samesign",
    "kw_splat", "kw_ptrtoaddr", "kw_dso_local_equivalent", "kw_no_cfi", "kw_nodeduplicate",
    "kw_code_model", "kw_fmax", "kw_fmin", "kw_uinc_wrap", "kw_udec_wrap", "kw_all", "kw_nan",
    "kw_snan", "kw_qnan", "kw_inf", "kw_pinf", "kw_norm", "kw_nnorm", "kw_pnorm", "kw_nsub",
    "kw_psub", "kw_zero", "kw_nzero", "kw_pzero",
};
// clang-format on

static const struct {
    const char *const *names;
    size_t count;
} LISTS[SPACE_COUNT] = {
    [SPACE_AUTOPHASE] = {AUTOPHASE, COUNT_OF(AUTOPHASE)},
    [SPACE_INSTCOUNT] = {INSTCOUNT, COUNT_OF(INSTCOUNT)},
    [SPACE_PROGRAML] = {GRAPH_TOKENS, COUNT_OF(GRAPH_TOKENS)},
    [SPACE_PROGRAML_ARRAYS] = {GRAPH_TOKENS, COUNT_OF(GRAPH_TOKENS)},
    [SPACE_LEXED] = {LEXED_KINDS, COUNT_OF(LEXED_KINDS)},
};

size_t entries_count(space_t space) {
    return LISTS[space].count;
}

const char *entries_name(space_t space, size_t index) {
    const char *name = index < LISTS[space].count ? LISTS[space].names[index] : NULL;
    return name ? name : "";
}

size_t entries_find(space_t space, slice_t name) {
    for (size_t i = 0; i < LISTS[space].count; i++) {
        if (slice_is(name, entries_name(space, i))) {
            return i;
        }
    }
    return 0;
}

const char *entries_lexed_category(size_t kind) {
    if (kind < LEXED_LABEL_NUMBER || kind > LEXED_INTEGER) {
        return "keyword";
    }
    if (kind < LEXED_TYPE) {
        return kind < LEXED_LABEL ? "uintval" : "strval";
    }
    static const char *const LAST[] = {"type", "apfloat", "apsint"};
    return LAST[kind - LEXED_TYPE];
}
