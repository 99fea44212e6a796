"""What goes wrong, and where."""

import importlib.util
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from ._report import Report


class Diagnostic(NamedTuple):
    """An error, warning, remark or note. `file` is empty, and `line` is 0, where there is no such place."""

    severity: str
    message: str
    file: str = ""
    line: int = 0
    column: int = 0

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}:{self.column}" if self.line else self.file
        return f"{place}{': ' if place else ''}{self.severity}: {self.message}"


class Error(Exception):
    """RLX could not do what was asked. `diagnostic` says why and where, and `diagnostics` adds its notes."""

    def __init__(self, cause: str | Sequence[Diagnostic]) -> None:
        self.diagnostics = [Diagnostic("error", cause)] if isinstance(cause, str) else list(cause)
        self.diagnostic = self.diagnostics[0]
        super().__init__(self.diagnostics)

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics)).replace("error: ", "", 1)


class HubError(Error):
    """A model could not be fetched from the Hugging Face Hub."""


class GateError(Error):
    """The `report` was made, but it failed `fail_on` or `check`."""

    report: "Report"


def require_extra(purpose: str, extra: str, packages: Sequence[str]) -> None:
    for package in packages:
        if importlib.util.find_spec(package) is None:
            raise Error(f"{purpose} needs {package}; install it with: pip install 'rlx-opt[{extra}]'")
