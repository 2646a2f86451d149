"""Runs optfleet and CompilerGym 0.2.5 in turn, on the same bitcode, actions and cores.

deploy/install-peer.sh installs CompilerGym. Results are written after each row.
"""

import argparse
import contextlib
import dataclasses
import importlib.util
import json
import os
import platform
import sys
import time
from pathlib import Path
from typing import Any

from optfleet import Fleet, NotFoundError, UsageError, _files, datasets
from optfleet.bench._results import ProgramResult, positive
from optfleet.bench.peer import _ours, _report
from optfleet.bench.peer._comparison import SETTINGS, SMALL, Comparison, OutOfTimeError
from optfleet.bench.peer._inputs import PROGRAMS, Inputs
from optfleet.bench.peer._theirs import Theirs

_RESULTS = ("peer.jsonl", "run.json", "table.md", _report.PLOT)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("prefix", type=Path, help="where CompilerGym is installed")
    add("--programs", nargs="+", default=PROGRAMS, metavar="NAME", help="default: %(default)s")
    add("--setting", choices=SETTINGS, default="full", help="quick: fewer repeats and programs")
    add("--cores", "-j", type=positive, default=2, help="for each side (default: 2)")
    add("--seed", type=int, default=0)
    add("--seconds", type=positive, help="start no work after this long, and report what there is")
    add("--outdir", type=Path, default=Path("build/bench"), help="default: %(default)s")
    add("--page", type=Path, help="put the table in this Markdown file, and the plot beside it")
    add("--prepare", action="store_true", help="only fetch and compile the programs")


def _check(flags: argparse.Namespace) -> None:
    for tool in ("python", "clang", "llvm-link"):
        if not (flags.prefix / "bin" / tool).exists():
            raise NotFoundError(
                f"{flags.prefix} lacks bin/{tool}; run deploy/install-peer.sh on it"
            )
    if not all(map(importlib.util.find_spec, ("matplotlib", "stable_baselines3"))):
        raise UsageError("this needs matplotlib and PPO; install optfleet[examples,sb3]")
    if flags.page:
        _report.split_page(flags.page)
    usable = sorted(os.sched_getaffinity(0))
    if flags.cores > len(usable):
        raise UsageError(f"only {len(usable)} cores are usable; lower --cores")
    os.sched_setaffinity(0, usable[: flags.cores])  # which both systems inherit


def _describe(flags: argparse.Namespace, first: Path) -> dict[str, Any]:
    fields = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
    models = [value.strip() for key, _, value in fields if key.strip() == "model name"]
    with Fleet(workers=1) as fleet:
        llvm = fleet.status()["llvm_version"]
    return {
        "setting_name": flags.setting,
        "setting": dataclasses.asdict(SETTINGS[flags.setting]),
        "seed": flags.seed,
        "cores": flags.cores,
        "cpu": models[0] if models else platform.machine(),
        "load": os.getloadavg()[0],
        "llvm": llvm,
        "python": platform.python_version(),
        "memory": _ours.memory(str(first), SETTINGS[flags.setting].open_envs),
        "complete": False,
    }


def _save(folder: Path, results: list[ProgramResult], about: dict[str, Any]) -> None:
    _files.write(folder / "peer.jsonl", "".join(json.dumps(result) + "\n" for result in results))
    _files.write(folder / "run.json", json.dumps(about) + "\n")
    _files.write(folder / "table.md", _report.table(results, about))


def _say(elapsed: float, result: ProgramResult, row: dict[str, Any]) -> None:
    text = "not measured"
    if pair := _report.means(row):
        text = f"{' against '.join(map(_report.duration, pair))}: {pair[1] / pair[0]:.2f} times"
    failures = [part["message"] for part in (row, row["peer"]) if part["failures"]]
    name = row["name"] + " (cached)" * row["cached"]
    print(f"{elapsed:4.0f} s  {result['benchmark']}, {name}: {text}", *failures, file=sys.stderr)


def _publish(
    folder: Path, page: Path | None, results: list[ProgramResult], about: dict[str, Any]
) -> None:
    _save(folder, results, about)
    _report.plot(results, about, folder / _report.PLOT)
    if page and about["complete"]:
        _files.write(page.with_name(_report.PLOT), (folder / _report.PLOT).read_bytes())
        _report.update_page(page, _report.table(results, about, targets=False))
    print(_report.table(results, about), end="")


def _compare(flags: argparse.Namespace, programs: dict[str, Path], unseen: list[Path]) -> int:
    start = time.monotonic()
    first = next(iter(programs.values()))
    about = _describe(flags, first)

    def report(result: ProgramResult, row: dict[str, Any]) -> None:
        _say(time.monotonic() - start, result, row)
        _save(folder, comparison.results, about)

    with (
        contextlib.closing(_ours.Ours(flags.cores)) as ours,
        contextlib.closing(Theirs(flags.prefix, flags.cores)) as theirs,
        contextlib.suppress(OutOfTimeError),
        _files.staged(flags.outdir, _RESULTS) as folder,
    ):
        comparison = Comparison(ours, theirs, SETTINGS[flags.setting], flags.seed, report)
        comparison.deadline = start + (flags.seconds or float("inf"))
        with contextlib.suppress(OutOfTimeError, KeyboardInterrupt):
            comparison.unseen(first, unseen)
            for name, path in programs.items():
                comparison.program(name, path)
            small = [
                programs[result["benchmark"]]
                for result in comparison.results
                if result.get("instructions", SMALL) < SMALL
            ]
            comparison.training(small or [first])
            about["complete"] = True
        _publish(folder, flags.page, comparison.results, about)
        if not about["complete"]:
            print(f"the run did not finish; its results are in {folder}", file=sys.stderr)
            raise OutOfTimeError  # so that earlier results stay
    return 0 if about["complete"] else 1


def run(flags: argparse.Namespace) -> int:
    flags.prefix, flags.outdir = flags.prefix.absolute(), flags.outdir.absolute()
    _check(flags)
    inputs = Inputs(flags.prefix, flags.outdir / "bitcode", flags.cores)
    programs = {name: inputs.program(name) for name in flags.programs}
    unseen = inputs.csmith(SETTINGS[flags.setting].csmith)
    for packages in flags.prefix.glob("lib/python3.10/site-packages"):
        datasets.install("inst2vec", source=packages)
    return 0 if flags.prepare else _compare(flags, programs, unseen)
