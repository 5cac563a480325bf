"""Turns results into Markdown and SVG, and puts them between the markers of the README and docs/performance.md."""

import os
import platform
import re
from html import escape
from pathlib import Path
from typing import Sequence

from results import Bar, Estimate, Results, Row, Verdict, figure
from rig import Failure

CHART_TITLES = {
    "batched": "Decisions a second on one core, batched or pipelined",
    "unpipelined": "Decisions a second on one core, 32 connections, no pipelining",
    "table-size": "Decisions a second in process, by the size of the table",
    "latency": "Latency of one check a datagram, at half of the top rate",
}


def table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in (headings, *rows)]
    return "\n".join([lines[0], "|---" * len(headings) + "|", *lines[1:]])


def result(row: Row) -> str:
    spread = f" ({figure(row.result.low)}–{figure(row.result.high)})" if isinstance(row.result, Estimate) else ""
    return figure(row.value) + row.unit + spread


def judged(row: Row) -> str:
    if row.target is None or row.verdict is None:
        return ""
    word = row.verdict.value if row.verdict is Verdict.MET else f"**{row.verdict.value}**"
    return f"{'≥' if row.target.at_least else '≤'} {row.target.bound:g}{row.unit}: {word}"


def rows_table(rows: Sequence[Row], with_targets: bool) -> str:
    headings = ("workload", "Sluice", "beside", "result", "control", "target")
    cells = [(row.workload, row.sluice, row.beside, result(row), "" if row.control is None else f"{row.control:.2f}",
              judged(row)) for row in rows]
    width = len(headings) if with_targets else headings.index("control")
    return table(headings[:width], [each[:width] for each in cells])


def tables_by_topic(results: Results) -> str:
    """The rows that have a target, and then the others, folded away."""
    judged_rows = {topic: [row for row in rows if row.target] for topic, rows in results.topics.items()}
    others = rows_table([row for row in results.rows if not row.target], with_targets=False)
    return "\n\n".join([*(f"### {topic}\n\n{rows_table(rows, True)}" for topic, rows in judged_rows.items() if rows),
                        f"<details><summary>Figures that have no target</summary>\n\n{others}\n\n</details>"])


def headline(results: Results) -> str:
    rows = [(row.workload, row.sluice, row.beside, figure(row.value) + row.unit if row.unit != " B" else "")
            for row in results.rows if row.headline]
    return (table(("one server core", "Sluice", "beside", "ratio"), rows) +
            f"\n\nThese figures are from one run on {processor()}."
            f"\n\n![{CHART_TITLES['batched']}](docs/charts/batched.svg)")


def bar_chart(title: str, bars: Sequence[Bar]) -> str:
    width, left, room, top, pitch = 720, 230, 390, 44, 26
    longest = max(bar.value for bar in bars)
    height = top + pitch * len(bars) + 10
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" role="img" '
             'font-family="sans-serif" font-size="14" fill="#1f2328">',
             f"<title>{escape(title)}</title>",
             f'<rect width="{width}" height="{height}" rx="6" fill="#fff"/>',
             f'<text x="16" y="26" font-weight="bold">{escape(title)}</text>']
    for index, bar in enumerate(bars):
        y, length = top + pitch * index, max(1, round(room * bar.value / longest))
        colour = "#0969da" if bar.ours else "#afb8c1"
        parts += [f'<text x="{left - 8}" y="{y + 14}" text-anchor="end">{escape(bar.label)}</text>',
                  f'<rect x="{left}" y="{y}" width="{length}" height="18" fill="{colour}"/>',
                  f'<text x="{left + length + 6}" y="{y + 14}">{escape(bar.text)}</text>']
    return "\n".join([*parts, "</svg>\n"])


def processor() -> str:
    """A virtual machine may hide the model's name, so the family and the model number tell the generation."""
    facts = dict(re.findall(r"^(model name|cpu family|model)\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M))
    name = facts.get("model name", platform.machine())
    return f"{name} (family {facts['cpu family']}, model {facts['model']})" if "cpu family" in facts else name


def machine() -> str:
    return f"{processor()} with {os.cpu_count()} cores, Linux {platform.release().split('-')[0]}"


def split_at(path: Path, marker: str) -> tuple[str, str, str]:
    """The text up to the opening marker's end, between the markers, and from the closing one on."""
    before, opened, rest = path.read_text().partition(f"<!-- {marker} -->")
    between, closed, after = rest.partition(f"<!-- /{marker} -->")
    if not closed:
        raise Failure(f"{path} has no <!-- {marker} --> … <!-- /{marker} -->")
    return before + opened, between, closed + after


def spliced(path: Path, marker: str, text: str) -> str:
    before, _, after = split_at(path, marker)
    return f"{before}\n{text}\n{after}"


def add_table(root: Path, results: Results, rows: Sequence[str]) -> None:
    """Leaves the other figures as they are, and replaces only a table that the same rows made before."""
    path = root / "docs/performance.md"
    opening = f"These rows are from a run of their own, with `{' '.join(f'--only {row}' for row in rows)}`"
    earlier_table = re.escape(opening) + r".*\n(\n(\|.*\n)+)+\n?"
    kept = re.sub(earlier_table, "", split_at(path, "results")[1]).strip()
    tables, chart, charts = kept.partition("\n\n![")
    added = f"{opening}, on {machine()}.\n\n{rows_table(results.rows, True)}"
    path.write_text(spliced(path, "results", f"{tables}\n\n{added}{chart}{charts}"))


def files(root: Path, results: Results, peers: str) -> dict[Path, str]:
    """The new text of each file."""
    charts = [name for name in CHART_TITLES if name in results.charts]
    page = "\n\n".join([f"Measured by `tools/dev bench` on {machine()}, beside {peers}.", tables_by_topic(results),
                        *(f"![{CHART_TITLES[name]}](charts/{name}.svg)" for name in charts)])
    texts = {root / f"docs/charts/{name}.svg": bar_chart(CHART_TITLES[name], results.charts[name]) for name in charts}
    for path, marker, text in ((root / "docs/performance.md", "results", page),
                               (root / "README.md", "headline", headline(results))):
        texts[path] = spliced(path, marker, text)
    return texts
