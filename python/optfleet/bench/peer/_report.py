"""The comparison as a Markdown table and a plot."""

import html
import io
import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from optfleet import UsageError, _files
from optfleet.bench._results import ProgramResult
from optfleet.bench.peer._comparison import LIKE_THEIRS

BEGIN, END = "<!-- comparison -->", "<!-- end of comparison -->"
PLOT = "performance.png"
MOST_OVER_FLOOR = 1.5
LEAST_SCALING = 1.85


class Target(NamedTuple):
    row: str
    title: str
    least: float  # CompilerGym's time over ours
    cached: bool = False


TARGETS = (
    Target("step", "one environment, `step`", 1.6),
    Target("multistep", "one environment, `multistep`, per action", 1.2),
    Target("evaluate", "`evaluate` of unrelated sequences, per action", 1.2),
    Target("batch", "{envs} environments, per step", 2),
    Target("batch", "the same again, cached", 200, cached=True),
    Target("training", "a PPO run of {training_steps:,} steps, cached from cold", 5, cached=True),
    Target("unseen", "an episode on each of {csmith} new Csmith programs, per step", 3),
    Target("init", "start-up to the first reward", 5),
    Target("reset", "`reset` on a known program", 100),
    Target("fork", "`fork`", 100),
    Target("greedy", "a greedy round, per action", 10),
    Target("Ir", "`Ir`", 1),
    Target("Autophase", "`Autophase`", 3),
    Target("Autophase, blind", "`Autophase`, if the step observed nothing", 1),
    Target("InstCount", "`InstCount`", 3),
    Target("IrInstructionCount", "`IrInstructionCount`", 3),
    Target(LIKE_THEIRS, "`ObjectTextSizeBytes`, lowered as CompilerGym does", 5),
    Target("ObjectTextSizeBytes", "`ObjectTextSizeBytes`, at our default level 2", 1),
    Target("Programl", "`Programl` (networkx)", 10),
    Target("Inst2vec", "`Inst2vec`", 10),
    Target("LexedIr", "`LexedIr`", 1),
    Target("log compilergym", "a step, logged in CompilerGym's format", 10),
    Target("ProgramlArrays", "`ProgramlArrays`, against its `Programl`", 100),
    Target("log lean", "a step with the lean log, against its logger", 100),
)

# A row's cells, and then its target and whether that is met.
Judged = tuple[tuple[str, ...], str, bool | None]


def _rows(
    results: list[ProgramResult], name: str, cached: bool = False
) -> list[tuple[ProgramResult, Any]]:
    pairs = [(result, row) for result in results for row in result["rows"]]
    return [
        (result, row) for result, row in pairs if (row["name"], row["cached"]) == (name, cached)
    ]


def means(row: dict[str, Any]) -> tuple[float, float] | None:
    """Ours and theirs, if both have samples."""
    ours, theirs = row["samples"], row["peer"]["samples"]
    return (statistics.fmean(ours), statistics.fmean(theirs)) if ours and theirs else None


def figure(number: float) -> str:
    return f"{number:,.0f}" if number >= 99.95 else f"{number:#.3g}"


def duration(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("us", 1e6)
    return f"{figure(seconds * scale)} {unit}"


def _text(text: str) -> str:
    escaped = html.escape(" ".join(text.split()), quote=False)
    return "".join(f"\\{one}" if one in "\\`*[]|" else one for one in escaped)


def _line(*cells: object) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def _head(*cells: str) -> list[str]:
    return ["", _line(*cells), "|" + "---|" * len(cells)]


def _judged_table(heads: tuple[str, ...], rows: list[Judged], targets: bool) -> list[str]:
    if not targets:
        return _head(*heads) + [_line(*cells) for cells, _, _ in rows]
    verdicts = {True: "met", False: "**missed**", None: "not measured"}
    return _head(*heads, "target", "result") + [
        _line(*cells, target, verdicts[met]) for cells, target, met in rows
    ]


def _covered(results: list[ProgramResult], used: list[ProgramResult]) -> str:
    sizes = [result["instructions"] for result in used if "instructions" in result]
    if len(sizes) == sum("instructions" in result for result in results):
        return "all"
    return f"{len(sizes)}, up to {max(sizes):,}" if sizes else "its own"


def _comparison(target: Target, results: list[ProgramResult], run: dict[str, Any]) -> Judged:
    title = target.title.format(**run["setting"])
    timed = [(result, means(row)) for result, row in _rows(results, target.row, target.cached)]
    pairs = [pair for _, pair in timed if pair]
    if not pairs:
        return (title, "", "", "", ""), f"{target.least:g}", None
    ours, theirs = map(statistics.geometric_mean, zip(*pairs, strict=True))
    covered = _covered(results, [result for result, pair in timed if pair])
    cells = title, duration(ours), duration(theirs), figure(theirs / ours), covered
    return cells, f"{target.least:g}", theirs / ours >= target.least


def _costs(results: list[ProgramResult], run: dict[str, Any]) -> Iterator[Judged]:
    batches = _rows(results, "batch")
    if used := [(result, row) for result, row in batches if "floor" in row]:
        ratio = statistics.geometric_mean(row["cpu"] / row["floor"] for _, row in used)
        title = "the fleet's CPU for a batched step, over the bare passes'"
        cells = f"{title} (programs: {_covered(results, [one for one, _ in used])})", figure(ratio)
        yield cells, f"at most {MOST_OVER_FLOOR}", ratio <= MOST_OVER_FLOOR
    if used := [(result, row) for result, row in batches if "one_worker" in row and row["samples"]]:
        ratio = statistics.geometric_mean(row["one_worker"] / row["samples"][0] for _, row in used)
        title = f"the speed of {run['cores']} workers, over one's"
        cells = f"{title} (programs: {_covered(results, [one for one, _ in used])})", figure(ratio)
        yield cells, f"{LEAST_SCALING} for two", ratio >= LEAST_SCALING * run["cores"] / 2
    idle, each = run["memory"]["idle_worker"], run["memory"]["open_environment"]
    yield ("an idle worker, resident", f"{idle / 1e6:.0f} MB"), "at most 100 MB", idle < 1e8
    yield ("an open environment, in the broker", f"{each:.0f} B"), "at most 1 KB", each < 1e3


def _program_lines(results: list[ProgramResult]) -> Iterator[str]:
    for result, row in _rows(results, "step"):
        if pair := means(row):
            floor = duration(row["floor"]) if "floor" in row else ""
            name, size = _text(result["benchmark"]), f"{result['instructions']:,}"
            yield _line(name, size, floor, *map(duration, pair))


def _failure_lines(results: list[ProgramResult]) -> Iterator[str]:
    for result in results:
        for row in result["rows"]:
            for side, part in (("optfleet", row), ("CompilerGym", row["peer"])):
                if part["failures"]:
                    where = _text(f"{result['benchmark']}, {row['name']}")
                    yield _line(side, where, part["failures"], _text(part["message"][:100]))


def table(results: list[ProgramResult], run: dict[str, Any], targets: bool = True) -> str:
    setting = run["setting"]
    lines = [
        f"Measured with `--setting {run['setting_name']}` on {run['cores']} cores of "
        f"{_text(run['cpu'])}, with LLVM {run['llvm']} and Python {run['python']}. Episodes have "
        f"{setting['steps']} steps. One environment plays {setting['small_episodes']} on each "
        f"small program and {setting['episodes']} on each large one. Samples on each program: "
        f"{setting['starts']} of start-up, {setting['light_samples']} of each light operation and "
        f"{setting['heavy_samples']} of each heavy observation. Some rows leave out the larger "
        "programs, and say so.",
    ]
    if not run["complete"]:
        lines += ["", "**This run did not reach its end, so some rows lack programs.**"]
    heads = "work (uncached unless it says so)", "optfleet", "CompilerGym", "times as fast"
    rows = [_comparison(target, results, run) for target in TARGETS]
    lines += _judged_table((*heads, "programs, instructions"), rows, targets)
    lines += _judged_table(("cost", "measured"), list(_costs(results, run)), targets)
    lines += _head("program", "instructions", "floor, per step", "optfleet `step`", "CompilerGym's")
    lines += _program_lines(results)
    shares = [
        row["unknown"] for _, row in _rows(results, "Inst2vec") if len(row.get("unknown", ())) == 2
    ]
    if shares:
        ours, theirs = map(statistics.fmean, zip(*shares, strict=True))
        lines += ["", f"Inst2vec lacks {ours:.1%} of our statements, and {theirs:.1%} of theirs."]
    failures = list(dict.fromkeys(_failure_lines(results)))  # two rows may share a counterpart
    if failures:
        lines += [*_head("failed in", "work", "count", "first message"), *failures]
    else:
        lines += ["", "Nothing failed on either side."]
    return "\n".join(lines) + "\n"


def plot(results: list[ProgramResult], run: dict[str, Any], path: Path) -> None:
    from matplotlib.figure import Figure

    picture = Figure(figsize=(10, 7), layout="constrained")
    axes = picture.subplots()
    for place, target in enumerate(TARGETS):
        pairs = [means(row) for _, row in _rows(results, target.row, target.cached)]
        ratios = [pair[1] / pair[0] for pair in pairs if pair]
        if ratios:
            mean = statistics.geometric_mean(ratios)
            axes.barh(place, mean - 1, 0.6, left=1, color="tab:blue")
            axes.plot(ratios, [place] * len(ratios), ".", color="0.25", markersize=4)
    titles = [target.title.format(**run["setting"]).replace("`", "") for target in TARGETS]
    axes.set_yticks(range(len(TARGETS)), titles)
    axes.set(xscale="log", ylim=(len(TARGETS) - 0.4, -0.6), xlabel="times faster than CompilerGym")
    axes.xaxis.set_major_formatter("{x:,g}")
    axes.axvline(1, color="0.4", linewidth=0.8)
    axes.grid(axis="x", color="0.9")
    axes.set_axisbelow(True)
    picture.suptitle("Bars: geometric means. Dots: programs.")
    image = io.BytesIO()
    picture.savefig(image, format="png", dpi=100)
    _files.write(path, image.getvalue())


def split_page(page: Path) -> tuple[str, str]:
    """What comes before and after the generated part."""
    before, begin, rest = page.read_text().partition(BEGIN)
    _, end, after = rest.partition(END)
    if not end:
        raise UsageError(f"{page} needs the lines {BEGIN} and {END}, which the table goes between")
    return before + begin, end + after


def update_page(page: Path, text: str) -> None:
    before, after = split_page(page)
    _files.write(page, f"{before}\n{text}\n![Times faster than CompilerGym]({PLOT})\n{after}")
