"""Runs a pass with options that are Python values."""

import contextlib
import difflib
import functools
import json
import logging
import os
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from . import _native
from ._errors import Diagnostic, Error, GateError
from ._models import Model, locate
from ._native import Emit, Output
from ._report import Report

MODEL_OPTIONS = ("against", "models")

_log = logging.getLogger("rlx")


class Option(NamedTuple):
    flag: str
    help: str
    is_list: bool
    is_switch: bool


class Pass(NamedTuple):
    name: str
    summary: str
    # By keyword, which is the flag with underscores.
    options: dict[str, Option]


@functools.cache
def get_passes() -> dict[str, Pass]:
    """As Passes.td declares them."""
    records = json.loads((_native.PREFIX / "passes.json").read_bytes())
    passes = {}
    for record in map(records.get, records["!instanceof"]["Pass"]):
        options = {
            it["argument"].replace("-", "_"): Option(
                it["argument"], it["description"], "ListOption" in it["!superclasses"], it["type"] == "bool"
            )
            for it in (records[reference["def"]] for reference in record["options"])
        }
        passes[record["argument"]] = Pass(record["argument"], record["summary"], options)
    return passes


def _quote(flag: str, value: Any) -> str:
    """MLIR's pipelines have two kinds of quote, and no escapes. They count braces even within quotes."""
    text = os.fspath(value) if isinstance(value, os.PathLike) else str(value)
    depth = 0
    for character in text:
        if (depth := depth + (character == "{") - (character == "}")) < 0:
            break
    quote = '"' if '"' not in text else "'"
    if depth or quote in text:
        raise Error(f"{flag}: {text!r} cannot be passed, since it has unpaired braces or both kinds of quote")
    return quote + text + quote


def _spell(option: Option, value: Any, stack: contextlib.ExitStack) -> str:
    if option.is_switch or isinstance(value, bool):
        return str(value).lower()
    is_many = (
        isinstance(value, Iterable) and not isinstance(value, str | Mapping) and not hasattr(value, "to_json_string")
    )
    if not option.is_list:
        if is_many:
            raise TypeError(f"{option.flag} takes one value, not a {type(value).__name__}")
        return _quote(option.flag, value)
    items: list[Any]
    if isinstance(value, str) and not os.path.exists(os.path.expanduser(value)):
        items = [item.strip() for item in value.split(",")]
    else:
        items = list(value) if is_many else [value]
    if option.flag in MODEL_OPTIONS:
        items = [stack.enter_context(locate(item)) for item in items]
    return "{" + ",".join(_quote(option.flag, item) for item in items) + "}" if items else ""


def _spell_pipeline(known: Pass, options: Mapping[str, Any], stack: contextlib.ExitStack) -> str:
    words = []
    for keyword, value in options.items():
        if keyword not in known.options:
            near = difflib.get_close_matches(keyword, known.options, n=1)
            hint = f"did you mean '{near[0]}'?" if near else f"it takes: {', '.join(sorted(known.options))}"
            raise TypeError(f"{known.name} has no option '{keyword}'; {hint}")
        option = known.options[keyword]
        if value is not None and (text := _spell(option, value, stack)):
            words.append(f"{option.flag}={text}")
    return f"{known.name}{{{' '.join(words)}}}"


def run_pipeline(source: Model | bytes, pipeline: str, emit: Emit) -> tuple[list[Output], Report | None]:
    """Returns the outputs, and the report among them. Warnings and remarks go to the logger `rlx`."""
    with contextlib.nullcontext(source) if isinstance(source, bytes) else locate(source) as located:
        result = _native.run(located, pipeline, emit)

    faults: list[Diagnostic] = []
    others: list[Diagnostic] = []
    group = others
    for diagnostic in result.diagnostics:
        if diagnostic.severity != "note":
            group = faults if diagnostic.severity == "error" else others
        group.append(diagnostic)
    for diagnostic in others:
        _log.log(logging.WARNING if diagnostic.severity == "warning" else logging.INFO, "%s", diagnostic)

    texts = {it.format: it.data.decode() for it in result.outputs if it.format in ("md", "json", "html")}
    report = Report(texts, others) if emit & Emit.ALL_FORMATS and texts else None
    if result.succeeded:
        return result.outputs, report
    if report and any(it.message.startswith("option 'fail-on'") or "regenerate it with" in it.message for it in faults):
        error = GateError(faults)
        error.report = report
        raise error
    raise Error(faults)


def run_pass(name: str, source: Model | bytes, options: Mapping[str, Any]) -> tuple[list[Output], Report | None]:
    with contextlib.ExitStack() as stack:
        return run_pipeline(source, _spell_pipeline(get_passes()[name], options, stack), Emit.ALL_FORMATS)
