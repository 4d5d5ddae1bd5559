"""Turns the figures into the tables and the chart of docs/benchmarks.md."""

import html
import operator
import os
import platform
import re
from dataclasses import dataclass
from pathlib import Path

BEGIN, END = "<!-- figures -->\n", "<!-- end of figures -->\n"
BROKEN = "**A measurement failed, so rows are missing here.**"
BOUNDS = {"at most": operator.le, "at least": operator.ge, "under": operator.lt}
CONGESTION_CONTROL = Path("/proc/sys/net/ipv4/tcp_congestion_control")
MET, MISSED, OTHER = "#2a7ab0", "#c8501e", "#9aa3ab"


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


@dataclass
class Row:
    """One of ambit's figures. The goal bounds its ratio to `theirs` or, with no `peer`, the figure itself."""

    work: str
    unit: str
    ours: float
    peer: str = ""
    theirs: float = 1
    bound: str = ""
    goal: float = 0

    @property
    def ratio(self) -> float:
        return self.ours / self.theirs

    @property
    def is_growth(self) -> bool:
        return " / " in self.work

    @property
    def met(self) -> bool:
        return not self.bound or BOUNDS[self.bound](self.ratio, self.goal)

    def line(self) -> str:
        compared = [f"{self.peer}: {number(self.theirs)}", f"{self.ratio:.3f}"] if self.peer else ["", ""]
        goal = f"{self.bound} {self.goal:,g}{'x' if self.peer else ''}"
        verdict = [goal, "met" if self.met else "**missed**"] if self.bound else ["", ""]
        return "| " + " | ".join([self.work, self.unit, number(self.ours), *compared, *verdict]) + " |"


@dataclass
class Section:
    title: str
    method: str
    rows: list[Row]
    notes: list[str]

    def text(self) -> str:
        head = ["| Work | Unit | ambit | Beside | Ratio | Goal | |", "|---|---|--:|---|--:|---|---|"]
        parts = [f"## {self.title}", self.method, "\n".join(head + [row.line() for row in self.rows]), *self.notes]
        return "\n\n".join(filter(None, parts)) + "\n"


def chart(rows: list[Row]) -> str:
    """For each row, ambit's bar above its peer's, on a scale of their own."""
    parts = []
    for index, row in enumerate(rows):
        top, longest = 24 + index * 62, max(row.ours, row.theirs)
        better = "more" if row.bound == "at least" else "less"
        title = f"{row.work.replace('`', '')} ({row.unit}; {better} is better){'' if row.met else ': goal missed'}"
        parts.append(f'<text x="12" y="{top}" font-weight="bold">{html.escape(title)}</text>')
        bars = (("ambit", row.ours, MET if row.met else MISSED), (row.peer.replace("`", ""), row.theirs, OTHER))
        for y, (name, value, colour) in zip((top + 6, top + 24), bars, strict=True):
            width = max(1, round(480 * value / longest))
            parts.append(f'<rect x="12" y="{y}" width="{width}" height="14" fill="{colour}"/>')
            parts.append(f'<text x="{width + 18}" y="{y + 12}">{number(value)} {html.escape(name)}</text>')
    size = f'width="760" height="{len(rows) * 62 + 16}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    return "\n".join([head, f'<rect {size} fill="white"/>', *parts, "</svg>\n"])


def hardware() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / (1 << 30)
    return (
        f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}, {memory:.0f} GiB, "
        f"Linux {platform.release().split('-')[0]} with {CONGESTION_CONTROL.read_text().strip()} congestion control, "
        f"{platform.freedesktop_os_release()['PRETTY_NAME']}"
    )


def tally(sections: list[Section]) -> str:
    bounded = [row for section in sections for row in section.rows if row.bound]
    goals = [row for row in bounded if not row.is_growth]
    missed = "; ".join(row.work for row in bounded if not row.met)
    broken = "; ".join(section.title for section in sections if BROKEN in section.notes)
    count = f"{sum(row.met for row in goals)} of {len(goals)} goals are met, not counting the rows on growth."
    return count + (missed and f" Missed: {missed}.") + (broken and f" Incomplete: {broken}.")


def write(page: Path, folder: Path, sections: list[Section], versions: str) -> None:
    """Writes `page` into `folder`, with the figures in place of those between its markers, and the chart beside it."""
    before, _, rest = page.read_text().partition(BEGIN)
    drawn = [row for section in sections for row in section.rows if row.bound and row.peer and not row.is_growth]
    head = f"Measured on {hardware()}, with {versions}.\n\n{tally(sections)}\n"
    figures = "\n".join(
        [head, "![ambit beside its peers](benchmarks.svg)\n", *(section.text() for section in sections)]
    )
    (folder / page.name).write_text(before + BEGIN + figures + END + rest.partition(END)[2])
    (folder / "benchmarks.svg").write_text(chart(drawn))
