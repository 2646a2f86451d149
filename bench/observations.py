"""Times observations on modules of two sizes. Exits 1 if a cost grows much faster than the size.

It needs the dataset inst2vec.
"""

import argparse
import sys
import time
from pathlib import Path

import optfleet

SCALED = [
    *("Ir", "Bitcode", "Autophase", "ProgramlArrays", "Programl", "ProgramlJson", "LexedIr"),
    *("Inst2vecPreprocessedText", "Inst2vec", "ObjectTextSizeBytes"),
]
MOST_GROWTH = 20  # for ten times the instructions; a quadratic cost would show as 100


def synthetic(instructions):
    """Functions of 50 instructions, each with a loop, a global and a call of the one before."""
    parts = ["declare i32 @f0(ptr, i32)"]
    for n in range(1, instructions // 50 + 1):
        body = "".join(
            f"  %p{i} = getelementptr i32, ptr %p, i32 %v{i}\n  %l{i} = load i32, ptr %p{i}\n"
            f"  %m{i} = mul i32 %l{i}, {n + i}\n  %v{i + 1} = xor i32 %m{i}, %v{i}\n"
            for i in range(11)
        )
        parts.append(
            f"@g{n} = global i32 {n}\ndefine i32 @f{n}(ptr %p, i32 %x) {{\nentry:\n"
            f"  br label %loop\nloop:\n  %v0 = phi i32 [ 0, %entry ], [ %v11, %loop ]\n{body}"
            f"  %more = icmp ult i32 %v11, %x\n  br i1 %more, label %loop, label %done\ndone:\n"
            f"  %r = call i32 @f{n - 1}(ptr @g{n}, i32 %v11)\n  ret i32 %r\n}}"
        )
    return "\n".join(parts)


def costs_of(instructions):
    """CPU seconds of this process and the worker, which other load disturbs least; and MiB."""
    with optfleet.Fleet(workers=1, cache_mb=0) as fleet:
        folder = Path("/proc", str(fleet.status()["workers"][0]["pid"]))

        def clock():
            return time.process_time() + int((folder / "schedstat").read_text().split()[0]) / 1e9

        def cost(call, *arguments):
            start = clock()
            call(*arguments)
            return clock() - start

        env = fleet.make("llvm-v0", benchmark=optfleet.Program.from_ir(synthetic(instructions)))
        costs = {"load": cost(env.reset), "step": cost(env.step, "-instcombine")}
        costs |= {name: cost(env.observation.__getitem__, name) for name in SCALED}
        peak = (folder / "status").read_text().split("VmHWM:")[1].split()[0]
        return {**costs, "worker's peak MiB": int(peak) / 1024}


def scaling(options):
    costs_of(500)  # imports, and the vocabulary
    small, large = costs_of(options.instructions // 10), costs_of(options.instructions)
    for name in small:
        print(f"{name:26}{small[name]:10.3f}{large[name]:10.3f}{large[name] / small[name]:7.1f}x")
    return all(large[name] <= MOST_GROWTH * max(small[name], 0.01) for name in small)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--instructions", type=int, default=500_000)
    return 0 if scaling(parser.parse_args()) else 1


if __name__ == "__main__":
    sys.exit(main())
