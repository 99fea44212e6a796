"""Reads the data files of this package."""

import re
import tomllib
from functools import cache
from importlib import resources
from typing import Any


@cache
def load(name: str) -> dict[str, Any]:
    return tomllib.loads(resources.files(__package__).joinpath(f"{name}.toml").read_text(encoding="utf-8"))


def is_named(kind: str, name: str) -> bool:
    """Whether the name is of a kind that `[names]` in keys.toml describes."""
    return re.search(load("keys")["names"][kind], name) is not None
