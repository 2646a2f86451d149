; Written so that LLVM 10 and today's both read it, and give the same counts.
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-f80:128-n8:16:32:64-S128"
target triple = "x86_64-pc-linux-gnu"

define i32 @main() {
  %r = call i32 @twice(i32 0)
  ret i32 %r
}

define i32 @twice(i32 %x) {
  %slot = alloca i32
  store i32 %x, i32* %slot
  %a = load i32, i32* %slot
  %b = add i32 %a, 0
  %c = shl i32 %b, 1
  ret i32 %c
}
