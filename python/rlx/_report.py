"""Reports as Python objects."""

import copy
import functools
import html
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from ._errors import Diagnostic, Error

Format = Literal["md", "json", "html"]
Row = dict[str, Any]

# What tells a row of a nested table which row of the outer one it belongs to.
_IDENTIFYING = ("model", "device", "library", "mode", "rows", "site", "name", "id")


def _wrap(value: Any) -> Any:
    if isinstance(value, dict):
        return Record(value)
    return [_wrap(item) for item in value] if isinstance(value, list) else value


class Record:
    """A JSON object, whose keys are also attributes. A keyword of Python takes an underscore, as in `class_`."""

    def __init__(self, fields: dict[str, Any]) -> None:
        self._fields = fields

    def __getitem__(self, key: str) -> Any:
        return _wrap(self._fields[key])

    def __getattr__(self, name: str) -> Any:
        key = name.removesuffix("_")
        if name.startswith("_") or key not in self._fields:
            raise AttributeError(f"{type(self).__name__} has no field '{name}'", name=name, obj=self)
        return self[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._fields]

    def __eq__(self, other: object) -> bool:
        return self._fields == (other._fields if isinstance(other, Record) else other)

    def __repr__(self) -> str:
        shown = (
            f"{key}={'...' if isinstance(it, dict | list) and it else repr(it)}" for key, it in self._fields.items()
        )
        return f"{type(self).__name__}({', '.join(shown)})"

    def to_dict(self) -> dict[str, Any]:
        return copy.deepcopy(self._fields)


def _flatten(fields: Row, path: str, owner: Row, tables: dict[str, list[Row]]) -> Row:
    """Returns the plain values of an object, and adds its lists of objects to `tables`."""
    row: Row = {}
    name = path.removesuffix(".").rpartition(".")[2]
    if name:
        owner = owner | {f"{name}.{key}": fields[key] for key in _IDENTIFYING if isinstance(fields.get(key), str | int)}
    for key, value in fields.items():
        if isinstance(value, dict):
            row |= {f"{key}.{inner}": it for inner, it in _flatten(value, f"{path}{key}.", owner, tables).items()}
        elif isinstance(value, list) and all(isinstance(item, dict) for item in value):
            rows = tables.setdefault(path + key, [])
            rows += [owner | _flatten(item, f"{path}{key}.", owner, tables) for item in value]
        else:
            row[key] = value
    return row


class Report(Record):
    """A report, with the fields of its JSON as attributes. It prints as Markdown, and shows as HTML in a notebook."""

    def __init__(self, texts: Mapping[str, str], diagnostics: Sequence[Diagnostic] = ()) -> None:
        self._texts = dict(texts)
        self.diagnostics = list(diagnostics)

    @functools.cached_property
    def _fields(self) -> dict[str, Any]:  # type: ignore[override]
        return dict(json.loads(self._texts["json"]))

    def __str__(self) -> str:
        return self.render("md")

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and the notebook's apart.
        style = "width: 100%; height: 44em; border: 0; resize: vertical"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(self.render("html"))}"></iframe>'

    def render(self, format: Format) -> str:
        """The report as `rlx-opt` writes it in that format."""
        if format not in self._texts:
            raise Error(f"unknown format '{format}'; expected one of: {', '.join(sorted(self._texts))}")
        return self._texts[format]

    def save(self, path: str | os.PathLike[str], format: Format | None = None) -> Path:
        """Writes the report, in the format that the extension names, or else as Markdown."""
        path = Path(path).expanduser()
        if path.name == "config.json":
            raise Error([Diagnostic("error", "cannot write: reports are made from this file", str(path))])
        text = self.render(format or choose_format(path))
        try:
            path.write_bytes(text.encode())
        except OSError as error:
            raise Error([Diagnostic("error", f"cannot write: {error.strerror}", str(path))]) from error
        return path

    def tables(self) -> dict[str, list[Row]]:
        """Each list of objects in the JSON, by its path, such as `runs.sites`, as flat records."""
        tables: dict[str, list[Row]] = {}
        _flatten(self.to_dict(), "", {}, tables)
        return tables

    def table(self, name: str) -> list[Row]:
        """The records of one table, for `pandas.DataFrame`. The end of its path will do, such as `sites`."""
        tables = self.tables()
        paths = [path for path in tables if path == name or path.endswith(f".{name}")]
        if not paths:
            raise Error(f"the report has no table '{name}'; it has: {', '.join(sorted(tables))}")
        return tables[min(paths, key=lambda path: (path.count("."), not tables[path]))]


def choose_format(path: str | os.PathLike[str]) -> Format:
    by_extension: dict[str, Format] = {".json": "json", ".html": "html"}
    return by_extension.get(Path(path).suffix.lower(), "md")
