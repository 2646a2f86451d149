"""Times observations, uncached: beside CompilerGym, or on modules of two sizes.

    python tests/bench/observations.py peer PREFIX [BITCODE...]
    python tests/bench/observations.py scaling

PREFIX holds a Python with compiler_gym 0.2.5, and clang 10 to make the default inputs. The two
sides take turns, and each figure is a median over the turns; on a busy host, --fastest is steadier.
Both need the dataset inst2vec. Exits 1 if a target is missed.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SOURCES = ["sudoku", "hash", "sort", "json", "image", "interpreter"]
UNKNOWN = 8564

# Our space, CompilerGym's, and the least geometric mean of their time over ours.
PAIRS = [
    ("Programl", "Programl", 10),
    ("ProgramlArrays", "Programl", 100),
    ("Inst2vec", "Inst2vec", 10),
    ("ObjectTextSizeBytes?codegen_level=0&minsize=0", "ObjectTextSizeBytes", 5),
    ("LexedIr", "LexedIr", 0),
]

SCALED = [
    *("Ir", "Bitcode", "Autophase", "ProgramlArrays", "Programl", "ProgramlJson", "LexedIr"),
    *("Inst2vecPreprocessedText", "Inst2vec", "ObjectTextSizeBytes"),
]
MOST_GROWTH = 20  # for ten times the instructions; a quadratic cost would show as 100


def seconds(call, *arguments):
    start = time.perf_counter()
    kept = call(*arguments)  # so that freeing it is not timed
    elapsed = time.perf_counter() - start
    del kept
    return elapsed


def unknown_share(env):
    indices = list(env.observation["Inst2vecEmbeddingIndices"])
    return indices.count(UNKNOWN) / len(indices)


def serve_peer(path):
    """Runs under CompilerGym's Python. Answers each space's name with the seconds that it took."""
    warnings.simplefilter("ignore")
    import compiler_gym
    from compiler_gym.datasets import Benchmark

    benchmark = Benchmark.from_file(f"benchmark://own-v0/{Path(path).stem}", path)
    with compiler_gym.make("llvm-v0", benchmark=benchmark) as env:
        env.reset()
        print(unknown_share(env), flush=True)
        for line in sys.stdin:
            print(seconds(env.observation.__getitem__, line.strip()), flush=True)


def make_inputs(prefix, folder):
    flags = "--target=x86_64-pc-linux-gnu --sysroot=/ -O1 -Xclang -disable-llvm-passes -emit-llvm"
    sources = [ROOT / "programs" / "builtin-v0" / f"{name}.c" for name in SOURCES]
    sources += Path("/usr/share/doc/zlib1g-dev/examples").glob("gun.c")
    for source in sources:
        path = folder / f"{source.stem}.bc"
        clang = [prefix / "bin" / "clang", *flags.split(), "-w", "-c", source, "-o", path]
        subprocess.run(clang, check=True)
        yield path


def race(fleet, options, path):
    """Returns the seconds of each side for each pair."""
    prefix, typical = options.prefix, min if options.fastest else statistics.median
    env = fleet.make("llvm-v0", benchmark=path)
    env.reset()
    folders = {"COMPILER_GYM_SITE_DATA": prefix / "site", "COMPILER_GYM_CACHE": prefix / "cache"}
    with subprocess.Popen(
        [prefix / "bin" / "python", "-E", __file__, "serve", path],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env={**folders, **os.environ},
    ) as peer:
        row = {
            "program": Path(path).stem,
            "instructions": env.observation["IrInstructionCount"],
            "unknown": [unknown_share(env), float(peer.stdout.readline())],
        }
        for ours, theirs, _ in PAIRS:
            env.observation[ours]
            times = []
            for _ in range(options.turns):
                print(theirs, file=peer.stdin, flush=True)
                their_time = float(peer.stdout.readline())
                times.append((seconds(env.observation.__getitem__, ours), their_time))
            row[ours] = [typical(side) for side in zip(*times, strict=True)]
    return row


def beside_peer(options):
    import optfleet

    with optfleet.Fleet(workers=1, cache_mb=0) as fleet, tempfile.TemporaryDirectory() as folder:
        paths = options.bitcode or make_inputs(options.prefix, Path(folder))
        rows = [race(fleet, options, path) for path in paths]
    for row in rows:
        print(json.dumps(row), file=sys.stderr)
    met = True
    for ours, _, target in PAIRS:
        sides = [statistics.geometric_mean(row[ours][i] for row in rows) * 1e3 for i in (0, 1)]
        ratio = sides[1] / sides[0]
        met = met and ratio >= target
        print(f"{ours:46}{sides[0]:8.2f} ms against {sides[1]:7.1f}: {ratio:5.1f}x of {target}x")
    shares = [statistics.mean(row["unknown"][i] for row in rows) for i in (0, 1)]
    print(f"unknown statements: {shares[0]:.1%} against {shares[1]:.1%}")
    return met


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
    import optfleet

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
    if sys.argv[1:2] == ["serve"]:
        return serve_peer(sys.argv[2])
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(required=True)
    peer = commands.add_parser("peer")
    peer.add_argument("prefix", type=Path)
    peer.add_argument("bitcode", nargs="*")
    peer.add_argument("--turns", type=int, default=7)
    peer.add_argument("--fastest", action="store_true", help="take each side's best turn")
    peer.set_defaults(run=beside_peer)
    sizes = commands.add_parser("scaling")
    sizes.add_argument("--instructions", type=int, default=500_000)
    sizes.set_defaults(run=scaling)
    options = parser.parse_args()
    return 0 if options.run(options) else 1


if __name__ == "__main__":
    sys.exit(main())
