"""Times optfleet.llm.Reward beside one `opt` subprocess for each completion, on the same cores.

Both sides score the same new, distinct completions in turn, and their counts are compared. The
fleet's cache is off. Neither side pays for compiling the programs or for their -Oz baselines.
"""

import argparse
import os
import pathlib
import random
import re
import shutil
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import optfleet
import optfleet.llm

# What a trained model writes: nearly every one of these has work to do.
USEFUL = (  # noqa: SIM905
    "-sroa -mem2reg -instcombine -simplifycfg -gvn -early-cse -dse -adce -reassociate -licm "
    "-jump-threading -instsimplify -sccp -globalopt -loop-rotate -correlated-propagation"
).split()
MENUS = {"any sound": optfleet.ACTION_SETS["sound"], "useful": USEFUL}
# A line of a function's body, but not a case of a switch or a clause of a landing pad.
INSTRUCTION = re.compile(rb"^  [%a-z]", re.MULTILINE)


def run_opt(opt: str, path: pathlib.Path, pipeline: str) -> int:
    """The usual script: runs opt, and counts the instructions that it prints."""
    passes = re.sub(r"(?<=[,(])instcombine\b(?!<)", "instcombine<no-verify-fixpoint>", pipeline)
    command = [opt, "-S", f"-passes={passes}", path]
    return len(INSTRUCTION.findall(subprocess.run(command, capture_output=True, check=True).stdout))


def timed(
    reward: optfleet.llm.Reward,
    opt: str,
    files: dict[str, pathlib.Path],
    pairs: list[tuple[str, str]],
) -> tuple[float, float, int]:
    """Returns the seconds of each side, and on how many counts they agree."""
    programs, completions = zip(*pairs, strict=True)
    start = time.perf_counter()
    scores = reward.score(completions, programs)
    middle = time.perf_counter()
    assert all(score.valid for score in scores), [score.message for score in scores]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        jobs = [
            pool.submit(run_opt, opt, files[program], score.pipeline)
            for program, score in zip(programs, scores, strict=True)
        ]
    end = time.perf_counter()
    agreed = sum(job.result() == one.instructions for job, one in zip(jobs, scores, strict=True))
    return middle - start, end - middle, agreed


def main() -> None:
    """Prints a Markdown table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", default="builtin-v0")
    parser.add_argument("--programs", type=int, default=13, help="the first so many")
    parser.add_argument("--group", type=int, default=8, help="completions for each program")
    parser.add_argument("--passes", type=int, nargs="+", default=[5, 15], help="in a completion")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--opt", help="default: that of the fleet's LLVM")
    flags = parser.parse_args()
    rng = random.Random(0)
    with optfleet.Fleet(cache_mb=0) as fleet, tempfile.TemporaryDirectory() as folder:
        opt = flags.opt or shutil.which(f"opt-{fleet._program_cache.core.llvm_major}") or "opt"
        files = {}
        chosen = optfleet.datasets.load(flags.dataset)[: flags.programs]
        for row in fleet.evaluate(chosen, [[]], observe=["Bitcode"]):
            path = files[row["benchmark"]] = pathlib.Path(folder, f"{len(files)}.bc")
            path.write_bytes(row["observations"]["Bitcode"])
        reward = optfleet.llm.Reward(fleet)
        timed(reward, opt, files, [(program, "-barrier") for program in files])
        idle = [(program, "-barrier") for program in files] * flags.group
        print(
            f"opt with no passes: {1000 * timed(reward, opt, files, idle)[1] / len(idle):.2f} ms\n"
        )
        print("| passes | from | fleet, ms | opt, ms | times as fast (range) | equal counts |")
        print("|---|---|---|---|---|---|")
        for name, menu in MENUS.items():
            for length in flags.passes:
                rounds = []
                for _ in range(flags.rounds):
                    programs = [program for program in files for _ in range(flags.group)]
                    pairs = [(one, " ".join(rng.choices(menu, k=length))) for one in programs]
                    rounds.append(timed(reward, opt, files, pairs))
                ours, theirs, agreed = zip(*rounds, strict=True)
                ratios = [slow / fast for fast, slow, _ in rounds]
                each = [1000 * statistics.median(side) / len(pairs) for side in (ours, theirs)]
                print(
                    f"| {length} | {name} | {each[0]:.2f} | {each[1]:.2f} "
                    f"| {statistics.median(ratios):.1f} ({min(ratios):.1f} to {max(ratios):.1f}) "
                    f"| {sum(agreed)} of {len(pairs) * flags.rounds} |"
                )


if __name__ == "__main__":
    main()
