"""The comparison as a Markdown table and a plot."""

import html
import io
import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from optfleet import UsageError, _files
from optfleet.bench._sheet import Sheet
from optfleet.bench.peer._race import LIKE_THEIRS

BEGIN, END = "<!-- comparison -->", "<!-- end of comparison -->"
PLOT = "performance.png"
MOST_OVER_FLOOR = 1.4


class Target(NamedTuple):
    row: str
    title: str
    least: float  # CompilerGym's time over ours; 0 for a row that only informs
    cached: bool = False


TARGETS = (
    Target("step", "one environment, `step`", 1.3),
    Target("multistep", "one environment, `multistep`, per action", 0.8),
    Target("batch", "{envs} environments, per step", 1.6),
    Target("batch", "the same again, cached", 200, cached=True),
    Target("unseen", "an episode on each of {csmith} new Csmith programs, per step", 5),
    Target("init", "start-up to the first reward", 5),
    Target("reset", "`reset` on a known program", 100),
    Target("fork", "`fork`", 100),
    Target("greedy", "a greedy round, per action", 5),
    Target("Ir", "`Ir`", 1),
    Target("Autophase", "`Autophase`", 3),
    Target("Autophase, blind", "`Autophase`, if the step observed nothing", 0),
    Target("InstCount", "`InstCount`", 3),
    Target("IrInstructionCount", "`IrInstructionCount`", 3),
    Target(LIKE_THEIRS, "`ObjectTextSizeBytes`, lowered as CompilerGym does", 5),
    Target("ObjectTextSizeBytes", "`ObjectTextSizeBytes`, at our default level 2", 5),
    Target("Programl", "`Programl` (networkx)", 10),
    Target("Inst2vec", "`Inst2vec`", 10),
    Target("LexedIr", "`LexedIr`", 0),
    Target("log compilergym", "a step, logged in CompilerGym's format", 10),
    Target("ProgramlArrays", "`ProgramlArrays`, against its `Programl`", 100),
    Target("log lean", "a step with the lean log, against its logger", 100),
)


def _rows(sheets: list[Sheet], name: str, cached: bool = False) -> list[tuple[Sheet, Any]]:
    pairs = [(sheet, row) for sheet in sheets for row in sheet["rows"]]
    return [(sheet, row) for sheet, row in pairs if (row["name"], row["cached"]) == (name, cached)]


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


def _verdict(met: bool) -> str:
    return "met" if met else "**missed**"


def _covered(sheets: list[Sheet], used: list[Sheet]) -> str:
    sizes = [sheet["instructions"] for sheet in used if "instructions" in sheet]
    if len(sizes) == sum("instructions" in sheet for sheet in sheets):
        return "all"
    return f"{len(sizes)}, up to {max(sizes):,}" if sizes else "Csmith"


def _target_line(target: Target, sheets: list[Sheet], run: dict[str, Any]) -> str:
    title = target.title.format(**run["setting"])
    timed = [(sheet, means(row)) for sheet, row in _rows(sheets, target.row, target.cached)]
    pairs = [pair for _, pair in timed if pair]
    least = f"{target.least:g}" if target.least else "none"
    if not pairs:
        return _line(title, "", "", "", least, "not measured", "")
    ours, theirs = map(statistics.geometric_mean, zip(*pairs, strict=True))
    return _line(
        *(title, duration(ours), duration(theirs), figure(theirs / ours), least),
        _verdict(theirs / ours >= target.least) if target.least else "",
        _covered(sheets, [sheet for sheet, pair in timed if pair]),
    )


def _limit_lines(sheets: list[Sheet], run: dict[str, Any]) -> Iterator[str]:
    floored = [(sheet, row) for sheet, row in _rows(sheets, "batch") if "floor" in row]
    title, limit = "the fleet's CPU for an uncached, batched step, over the floor", MOST_OVER_FLOOR
    if floored:
        ratio = statistics.geometric_mean(row["cpu"] / row["floor"] for _, row in floored)
        covered = _covered(sheets, [sheet for sheet, _ in floored])
        yield _line(
            f"{title} (programs: {covered})", figure(ratio), limit, _verdict(ratio <= limit)
        )
    else:
        yield _line(title, "", limit, "not measured")
    idle, each = run["memory"]["idle_worker"], run["memory"]["open_environment"]
    yield _line("an idle worker, resident", f"{idle / 1e6:.0f} MB", "100 MB", _verdict(idle < 1e8))
    yield _line("an open environment, in the broker", f"{each:.0f} B", "1 KB", _verdict(each < 1e3))


def _program_lines(sheets: list[Sheet]) -> Iterator[str]:
    for sheet, row in _rows(sheets, "step"):
        if pair := means(row):
            floor = duration(row["floor"]) if "floor" in row else ""
            name, size = _text(sheet["benchmark"]), f"{sheet['instructions']:,}"
            yield _line(name, size, floor, *map(duration, pair))


def _failure_lines(sheets: list[Sheet]) -> Iterator[str]:
    for sheet in sheets:
        for row in sheet["rows"]:
            for side, part in (("optfleet", row), ("CompilerGym", row["peer"])):
                if part["failures"]:
                    where = _text(f"{sheet['benchmark']}, {row['name']}")
                    yield _line(side, where, part["failures"], _text(part["message"][:100]))


def table(sheets: list[Sheet], run: dict[str, Any]) -> str:
    setting = run["setting"]
    lines = [
        f"Measured with `--setting {run['setting_name']}` on {run['cores']} cores of "
        f"{_text(run['cpu'])}, with LLVM {run['llvm']} and Python {run['python']}. Episodes have "
        f"{setting['steps']} steps. One environment plays {setting['small_episodes']} on each "
        f"small program and {setting['episodes']} on each large one. Samples on each program: "
        f"{setting['starts']} of start-up, {setting['light_samples']} of each light operation and "
        f"{setting['heavy_samples']} of each heavy observation. The last column says which rows "
        "leave out the larger programs.",
    ]
    if not run["complete"]:
        lines += ["", "**This run did not reach its end, so some rows lack programs.**"]
    lines += _head(
        *("work (uncached unless it says so)", "optfleet", "CompilerGym", "times faster"),
        *("target", "result", "programs, instructions"),
    )
    lines += [_target_line(target, sheets, run) for target in TARGETS]
    lines += [*_head("against a limit", "measured", "limit", "result"), *_limit_lines(sheets, run)]
    lines += _head("program", "instructions", "floor, per step", "optfleet `step`", "CompilerGym's")
    lines += _program_lines(sheets)
    shares = [
        row["unknown"] for _, row in _rows(sheets, "Inst2vec") if len(row.get("unknown", ())) == 2
    ]
    if shares:
        ours, theirs = map(statistics.fmean, zip(*shares, strict=True))
        lines += ["", f"Inst2vec lacks {ours:.1%} of our statements, and {theirs:.1%} of theirs."]
    failures = list(dict.fromkeys(_failure_lines(sheets)))  # two rows may share a counterpart
    if failures:
        lines += [*_head("failed in", "work", "count", "first message"), *failures]
    else:
        lines += ["", "Nothing failed on either side."]
    return "\n".join(lines) + "\n"


def plot(sheets: list[Sheet], run: dict[str, Any], path: Path) -> None:
    from matplotlib.figure import Figure

    picture = Figure(figsize=(10, 7), layout="constrained")
    axes = picture.subplots()
    for place, target in enumerate(TARGETS):
        pairs = [means(row) for _, row in _rows(sheets, target.row, target.cached)]
        ratios = [pair[1] / pair[0] for pair in pairs if pair]
        if target.least:
            axes.plot(target.least, place, "k|", markersize=15, markeredgewidth=2, zorder=3)
        if ratios:
            mean = statistics.geometric_mean(ratios)
            colour = "tab:blue" if mean >= target.least else "tab:orange"
            axes.barh(place, mean - 1, 0.6, left=1, color=colour if target.least else "0.7")
            axes.plot(ratios, [place] * len(ratios), ".", color="0.25", markersize=4)
    titles = [target.title.format(**run["setting"]).replace("`", "") for target in TARGETS]
    axes.set_yticks(range(len(TARGETS)), titles)
    axes.set(xscale="log", ylim=(len(TARGETS) - 0.4, -0.6), xlabel="times faster than CompilerGym")
    axes.xaxis.set_major_formatter("{x:,g}")
    axes.axvline(1, color="0.4", linewidth=0.8)
    axes.grid(axis="x", color="0.9")
    axes.set_axisbelow(True)
    picture.suptitle("Bars: geometric means, blue if met. Dots: programs. Strokes: targets.")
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
