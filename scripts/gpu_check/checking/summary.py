"""The few lines that tell what a report holds."""

import statistics
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable

from . import correctness, timing
from .peers.bare import YARDSTICKS
from .report import FAULTS, Report, Status

RIVALS = ("torch", "compiled", "jax")
MAX_FAULTS = 12
# By the workload and then the column.
Table = dict[str, dict[str, list[float]]]


def shorten(text: str, width: int) -> str:
    text = " ".join(text.split())
    half = width // 2 - 3
    return text if len(text) <= width else f"{text[:half]} ... {text[-half:]}"


def some_of(names: list[str]) -> str:
    return textwrap.shorten(", ".join(names), 160, placeholder=f" ... ({len(names)} in all)")


def list_outcomes(report: Report) -> Iterable[str]:
    faults: list[str] = []
    absences: list[str] = []
    for phase, outcomes in report.phases.items():
        counts = Counter(outcome.status for outcome in outcomes.values())
        yield f"{phase}: " + (", ".join(f"{n} {status}" for status, n in counts.items()) or "none")
        alike = defaultdict(list)
        for name, outcome in outcomes.items():
            if outcome.status != Status.PASSED:
                alike[outcome.status, outcome.detail].append(name)
        for (status, detail), names in alike.items():
            line = f"{status.upper()} in {phase}: {some_of(names)}"
            line += f": {shorten(detail, 240)}" if detail else ""
            (faults if status in FAULTS else absences).append(line)
    yield from ["", *faults[:MAX_FAULTS]]
    if len(faults) > MAX_FAULTS:
        yield f"report.json has {len(faults) - MAX_FAULTS} more faults."
    yield from absences


def list_notes(report: Report) -> Iterable[str]:
    for phase, outcomes in report.phases.items():
        noted: dict[str, dict[str, str]] = defaultdict(dict)
        for name, outcome in outcomes.items():
            for note, particulars in outcome.notes.items():
                noted[note][name] = particulars
        for note, found in noted.items():
            first, particulars = next(iter(found.items()))
            yield f"{note} in {phase}: {some_of(list(found))} ({first}: {shorten(particulars, 140)})"


def table_of(report: Report) -> Table:
    table: Table = defaultdict(dict)
    for outcomes in report.phases.values():
        for name, outcome in outcomes.items():
            if outcome.times:
                table[name] |= outcome.times
    return dict(table)


def cell(stretches: list[float] | None) -> str:
    if not stretches:
        return "- "
    low, middle, high = statistics.quantiles(stretches)
    return f"{middle * 1e3:.4f}" + ("~" if high - low > 0.05 * middle else " ")


def list_times(report: Report, table: Table) -> Iterable[str]:
    columns = dict.fromkeys(
        column
        for outcomes in report.phases.values()
        for outcome in outcomes.values()
        for column in outcome.times
    )
    widths = {column: max(len(column) + 2, 11) for column in columns}
    yield f"\n{'ms for a step':18}" + "".join(f"{c + ' ':>{width}}" for c, width in widths.items())
    for name, row in table.items():
        yield f"{name:18}" + "".join(f"{cell(row.get(c)):>{width}}" for c, width in widths.items())
    yield "A ~ marks a time whose quartiles are more than 5% apart."
    for side in RIVALS:
        if methods := [o.method for o in report.phases.get(side, {}).values() if o.method]:
            yield f"{side}: {methods[-1]}"


def list_targets(report: Report, table: Table) -> Iterable[str]:
    def verdict(name: str, is_met: bool, lacks: list[str]) -> str:
        if not is_met:
            return "MISSED"
        if report.status_of(correctness.PHASE, name) != Status.PASSED:
            lacks = ["a right result", *lacks]
        return f"open, for lack of {', '.join(lacks)}" if lacks else "met"

    medians = {
        name: {column: statistics.median(stretches) for column, stretches in row.items()}
        for name, row in table.items()
    }
    for name in report.phases.get(timing.PHASE, {}):
        row = medians.get(name, {})
        if name not in YARDSTICKS and not name.endswith("_train"):
            continue
        others = {column: seconds for column, seconds in row.items() if column != "dtf"}
        if "dtf" not in row or not others or (name in YARDSTICKS and "bare" not in row):
            yield f"Target for {name}: not measured"
        elif name in YARDSTICKS:
            what, part, target = YARDSTICKS[name]
            ratio = row["bare"] / part / row["dtf"]
            said = verdict(name, ratio >= target, [])
            yield f"Target for {name}: {ratio:.3f} of {what}, against {target}: {said}"
        else:
            best = min(others, key=others.__getitem__)
            ratio = others[best] / row["dtf"]
            lacks = [side for side in RIVALS if report.status_of(side, name) != Status.PASSED]
            said = verdict(name, ratio > 1, lacks)
            yield f"Target for {name}: {ratio:.3f} of the speed of {best}, the fastest peer: {said}"


def summarize(report: Report) -> str:
    lines = [f"{what}: {shorten(text, 400)}" for what, text in report.machine.items()]
    lines += ["", *list_outcomes(report), *list_notes(report)]
    if table := table_of(report):
        lines += [*list_times(report, table), "", *list_targets(report, table)]
    return "\n".join(line.rstrip() for line in lines).rstrip()
