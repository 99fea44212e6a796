"""Reports on a terminal."""

import re
from collections.abc import Iterator

from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import Heading, Markdown, TableElement
from rich.table import Table

from ._report import Report

_COLOURS = {"runs": "green", "slow": "yellow", "blocked": "red", "unknown": "magenta", True: "green", False: "red"}


class _Heading(Heading):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield self.text


class _Table(TableElement):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Table]:
        for table in super().__rich_console__(console, options):
            assert isinstance(table, Table)
            # An ellipsis would hide the end of a name or a number.
            for column in table.columns:
                column.overflow = "fold"
            yield table


class _Page(Markdown):
    elements = Markdown.elements | {"heading_open": _Heading, "table_open": _Table}


def show(report: Report) -> None:
    """Lays the Markdown out, with the verdict in colour."""
    console = Console()
    verdict = next((report[key] for key in ("verdict", "proven") if key in report), None)
    # The middle part is the verdict's paragraph, if there is one.
    for index, part in enumerate(re.split(r"^(\*\*Verdict:.*)\n", str(report), maxsplit=1, flags=re.MULTILINE)):
        if index:
            console.print()
        style = f"bold {_COLOURS[verdict]}" if index == 1 and verdict in _COLOURS else "none"
        console.print(_Page(part, style=style, hyperlinks=False))
