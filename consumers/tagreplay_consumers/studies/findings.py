"""What a protocol found: tables and plots, written as text, CSV, JSON and one HTML page."""

import csv
import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import orjson
from msgspec import Struct
from rich import box
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

Cell = str | int | float | None


class Plot(Struct):
    """Lines through the rows of a section: one for each `series` value, or each `y` column."""

    x: str
    y: list[str]
    series: str | None = None


class Section(Struct):
    name: str
    title: str
    note: str
    rows: list[dict[str, Any]]
    plot: Plot | None = None
    in_terminal: bool = True


class Findings(Struct):
    title: str
    facts: dict[str, Any]
    sections: list[Section]
    notes: list[str] = []

    def as_json(self) -> bytes:
        tables = {section.name: section.rows for section in self.sections}
        return orjson.dumps({**self.facts, "notes": self.notes, **tables})

    def as_text(self) -> Iterator[RenderableType]:
        yield from map(Text, self.notes)
        for section in self.sections:
            if section.in_terminal and section.rows:
                table = Table(box=box.SIMPLE_HEAD, pad_edge=False, padding=(0, 1, 0, 0))
                for name, value in section.rows[0].items():
                    table.add_column(name, justify="left" if isinstance(value, str) else "right")
                for row in section.rows:
                    table.add_row(*(Text(shown(cell)) for cell in row.values()))
                yield Text(section.title, "bold")
                yield table

    def write(self, folder: Path) -> Path:
        from jinja2 import Environment

        folder.mkdir(parents=True, exist_ok=True)
        (folder / "results.json").write_bytes(self.as_json())
        sections = [section for section in self.sections if section.rows]
        for section in sections:
            with (folder / f"{section.name}.csv").open("w", newline="", encoding="utf-8") as file:
                writer = csv.DictWriter(file, section.rows[0])
                writer.writeheader()
                writer.writerows(section.rows)
        source = Path(__file__).with_name("report.html").read_text("utf-8")
        template = Environment(autoescape=True).from_string(source)
        page = template.render(findings=self, sections=sections, shown=shown, svg=_svg)
        (folder / "report.html").write_text(page, "utf-8")
        return folder / "report.html"


def shown(cell: Cell) -> str:
    if isinstance(cell, float):
        return f"{cell:.0e}" if 0 < cell < 1e-4 else f"{cell:.4f}"
    return "-" if cell is None else f"{cell:,}" if isinstance(cell, int) else cell


def _svg(section: Section, plot: Plot) -> str:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    figure = Figure((8, 4), layout="constrained")
    axes = figure.subplots()
    names = dict.fromkeys(row[plot.series] for row in section.rows) if plot.series else plot.y
    for place, name in enumerate(names):
        rows = [row for row in section.rows if not plot.series or row[plot.series] == name]
        column = plot.y[0] if plot.series else name
        points = [row[plot.x] for row in rows], [row[column] for row in rows]
        axes.plot(*points, marker="os^"[place // 10 % 3], markersize=4, label=name)
    axes.set(xlabel=plot.x, ylabel=plot.y[0] if plot.series else "F@5", ylim=(0, None))
    axes.grid(alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(frameon=False, loc="outside right upper")
    # Without a date or random ids, the same findings give the same page.
    with io.StringIO() as text, rc_context({"svg.hashsalt": section.name}):
        metadata = dict.fromkeys(("Date", "Creator", "Format", "Type"))
        figure.savefig(text, format="svg", metadata=metadata)
        return "<svg" + text.getvalue().partition("<svg")[2]
