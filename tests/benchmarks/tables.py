"""Formats measurements as the rows of Markdown tables."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum

from tests.benchmarks.measurement import MarginalCost, ResourceUsage


class Table(Enum):
    """The tables of the output, in order. The value is the header."""

    TARGETS = ("Work", "Measured", "Target", "Met")
    GRADERS = ("Grader", "Time per submission", "CPU time", "Peak memory", "sarsalab's speedup")
    SELF_CHECKS = ("Self-check", "Time", "Target", "Met")
    OTHER = ("Other work", "Time", "Peak memory")


@dataclass(frozen=True)
class Row:
    table: Table
    cells: list[str]


def make_target_row(
    label: str, measured: str, target: str, *, is_met: bool, table: Table = Table.TARGETS
) -> Row:
    return Row(table, [label, measured, target, "yes" if is_met else "**no**"])


def make_time_limit_row(
    label: str, seconds: float, *, max_seconds: float, table: Table = Table.TARGETS
) -> Row:
    is_met = seconds <= max_seconds
    target = f"{max_seconds} s"
    return make_target_row(label, format_seconds(seconds), target, is_met=is_met, table=table)


def make_speedup_row(
    label: str,
    seconds: float,
    baseline_seconds: float,
    *,
    min_speedup: int,
    baseline_name: str = "nbgrader with feedback",
) -> Row:
    speedup = baseline_seconds / seconds
    measured = (
        f"{format_seconds(seconds)}: {speedup:.1f}× as fast as {baseline_name} "
        f"({format_seconds(baseline_seconds)})"
    )
    return make_target_row(label, measured, f"{min_speedup}×", is_met=speedup >= min_speedup)


def make_grader_row(label: str, cost: MarginalCost, sarsalab_cost: MarginalCost) -> Row:
    speedup = cost.wall_seconds / sarsalab_cost.wall_seconds
    cells = [
        label,
        format_seconds(cost.wall_seconds),
        format_seconds(cost.cpu_seconds),
        format_peak_memory(cost.large_run),
        "" if cost is sarsalab_cost else f"{speedup:.1f}×",
    ]
    return Row(Table.GRADERS, cells)


def make_usage_row(label: str, usage: ResourceUsage) -> Row:
    return Row(Table.OTHER, [label, format_seconds(usage.wall_seconds), format_peak_memory(usage)])


def format_seconds(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds < 10 else f"{seconds:.1f} s"


def format_peak_memory(usage: ResourceUsage) -> str:
    return f"{usage.peak_megabytes:.0f} MB" if usage.peak_megabytes else "too brief to sample"


def format_line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def format_tables(rows: list[Row]) -> str:
    """Format every table that has at least one row."""
    tables = []
    for table in Table:
        if body := [row.cells for row in rows if row.table is table]:
            separator = ["---"] * len(table.value)
            tables.append("\n".join(map(format_line, [table.value, separator, *body])))
    return "\n\n".join(tables)
