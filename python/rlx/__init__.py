"""Tells which GPU kernels a language model needs, and builds them.

>>> report = rlx.venn("Qwen/Qwen3-30B-A3B", device="h100", tp=2)
>>> report.verdict, report.runs[0].total_us, report.save("venn.html")
"""

from ._api import compile, cones, diagram, dispatch, matrix, model, opt, profile, run, serve, venn, verify
from ._bundle import Bundle, Chunk
from ._errors import Diagnostic, Error, GateError, HubError
from ._native import version as _version
from ._report import Record, Report

__version__ = _version()
__all__ = [
    "Bundle",
    "Chunk",
    "Diagnostic",
    "Error",
    "GateError",
    "HubError",
    "Record",
    "Report",
    "compile",
    "cones",
    "diagram",
    "dispatch",
    "matrix",
    "model",
    "opt",
    "profile",
    "run",
    "serve",
    "venn",
    "verify",
]
