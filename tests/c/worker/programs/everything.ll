; Input for the mutation test: one of each property that an id must hold. Never run.
%pair = type { i32, ptr }
%twin = type { i32, ptr }
%packed = type <{ i8, i64 }>
%hidden = type opaque

$shared = comdat any
$other = comdat largest

@table = dso_local unnamed_addr constant { [3 x ptr] } { [3 x ptr] [ptr null, ptr @flags, ptr @memory] }, comdat($shared), align 8, !type !0
@first = internal global %pair { i32 1, ptr @second }, section "one", align 4
@second = internal thread_local(initialexec) global %twin zeroinitializer, partition "two"
@bytes = private constant [4 x i8] c"abc\00", align 1, no_sanitize_address
@reals = weak hidden global <2 x double> <double 1.5, double -0.0>, comdat($other), code_model "large"
@wide = linkonce_odr protected global %packed <{ i8 undef, i64 poison }>
@far = external local_unnamed_addr addrspace(1) externally_initialized global %hidden
@labels = internal constant [2 x ptr] [ptr blockaddress(@jumps, %a), ptr blockaddress(@jumps, %b)]
@gap = global i64 sub nsw (i64 ptrtoint (ptr @first to i64), i64 ptrtoint (ptr @bytes to i64))
@slot = global ptr getelementptr inbounds inrange(-8, 16) (i8, ptr @table, i64 8)
@plain = global ptr getelementptr nuw (%pair, ptr @first, i64 1, i32 1)
@nickname = weak_odr alias i32, ptr @first

declare void @llvm.assume(i1)
declare void @llvm.experimental.noalias.scope.decl(metadata)
declare extern_weak zeroext i8 @sink(ptr, ...) nounwind "key"="value"

define dso_local noundef i32 @flags(i32 range(i32 0, 9) %x, i32 signext %y, float nofpclass(nan) %f) cold {
  %a = add nuw i32 %x, 1
  %b = sub nsw i32 %a, %y
  %c = mul nuw nsw i32 %b, 3
  %d = shl nsw i32 %c, 2
  %e = udiv exact i32 %d, %a
  %g = ashr exact i32 %e, 1
  %h = or disjoint i32 %g, 8
  %i = xor i32 %h, -1
  %j = trunc nuw i32 %i to i16
  %k = zext nneg i16 %j to i128
  %l = and i128 %k, 18446744073709551617
  %m = uitofp nneg i32 %x to float
  %n = fadd nnan nsz float %m, 1.0
  %o = fmul ninf arcp contract float %n, 0x7FF8000000000000
  %p = fneg afn reassoc float %o
  %q = fcmp fast olt float %p, %f
  %r = select nnan i1 %q, float %n, float 2.0
  %s = fpext float %r to x86_fp80
  %t = fdiv x86_fp80 %s, 0xK3FFF8000000000000001
  %u = icmp ult i32 %a, %b
  %v = icmp sge i32 %c, %d
  %w = freeze i1 %v
  ret i32 %i
}

define internal fastcc void @memory(ptr noalias align 8 %p, ptr byval(%twin) %q, i32 %n) section "two" align 16 {
  %a = alloca %pair, align 8
  %b = alloca [4 x i16], i32 %n, align 2
  %c = getelementptr inbounds %pair, ptr %a, i64 0, i32 1
  %d = getelementptr nusw nuw %twin, ptr %b, i64 2
  call void @llvm.experimental.noalias.scope.decl(metadata !4)
  %e = load volatile i32, ptr %p, align 4, !range !1, !alias.scope !4, !noalias !5
  store i32 %e, ptr %d, align 1, !nontemporal !2, !llvm.access.group !9
  %f = load atomic ptr, ptr %c acquire, align 8, !nonnull !3, !llvm.access.group !10
  store atomic volatile i32 7, ptr %f syncscope("singlethread") release, align 4
  %g = atomicrmw volatile add ptr %p, i32 1 monotonic, align 4
  %h = atomicrmw umax ptr %q, i32 2 seq_cst, align 8
  %i = cmpxchg weak ptr %p, i32 %g, i32 %h acq_rel monotonic, align 4
  fence syncscope("singlethread") seq_cst
  fence acquire
  %j = insertvalue { i32, i32, i32 } poison, i32 %g, 2
  %k = extractvalue { i32, i32, i32 } %j, 1
  %l = insertelement <4 x i32> <i32 1, i32 2, i32 3, i32 4>, i32 %k, i64 0
  %m = shufflevector <4 x i32> %l, <4 x i32> zeroinitializer, <2 x i32> <i32 5, i32 poison>
  %o = addrspacecast ptr %p to ptr addrspace(1)
  %r = va_arg ptr %p, i16
  ret void
}

define void @calls(ptr %p, ptr %q) personality ptr @sink {
  %a = tail call preserve_mostcc zeroext i8 (ptr, ...) @sink(ptr nonnull dereferenceable(4) %p, i32 inreg 1) nounwind
  %b = notail call range(i32 1, 5) i32 %q(ptr byval(%pair) align 8 %p) memory(read) "key"="other"
  %c = call nsz fastcc float %p(float 1.0)
  call void @llvm.assume(i1 true) [ "align"(ptr %p, i64 8), "nonnull"(ptr %q) ]
  call void asm sideeffect alignstack inteldialect "nop", "~{memory}"(), !srcloc !2
  invoke void @calls(ptr %q, ptr null) to label %fine unwind label %thrown
fine:
  callbr void asm "pause", "!i"() to label %on [label %off]
on:
  ret void
off:
  unreachable
thrown:
  %d = landingpad { ptr, i32 } cleanup catch ptr @first filter [1 x ptr] [ptr @bytes]
  resume { ptr, i32 } %d
}

define i32 @jumps(i32 %x, ptr %p, i1 %c) gc "shadow-stack" !prof !13 {
entry:
  switch i32 %x, label %a [ i32 1, label %b  i32 2, label %end ]
a:
  %i = phi i32 [ 0, %entry ], [ %x, %a ], [ 3, %b ]
  br i1 %c, label %a, label %b, !prof !14, !llvm.loop !11
b:
  indirectbr ptr %p, [label %a, label %b, label %end], !llvm.loop !12
end:
  ret i32 %x
}

!notes = !{!0, !11}

!0 = !{i64 8, !"kind"}
!1 = !{i32 0, i32 10}
!2 = !{i32 1}
!3 = !{}
!4 = !{!6}
!5 = !{!7}
!6 = distinct !{!6, !8}
!7 = distinct !{!7, !8}
!8 = distinct !{!8, !"domain"}
!9 = distinct !{}
!10 = distinct !{}
!11 = distinct !{!11, !15}
!12 = distinct !{!12, !15}
!13 = !{!"function_entry_count", i64 9}
!14 = !{!"branch_weights", i32 1, i32 2}
!15 = !{!"llvm.loop.parallel_accesses", !9}
