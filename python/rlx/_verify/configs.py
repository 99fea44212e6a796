"""A config.json as plain data."""

import copy
from collections.abc import Iterator
from typing import Any

from . import facts

Config = dict[str, Any]


def text_path(config: Config) -> list[str]:
    """The keys that lead to the text decoder's table."""
    path = ["thinker_config"] if isinstance(config.get("thinker_config"), dict) else []
    outer = config[path[0]] if path else config
    return path + [key for key in facts.load("keys")["text_tables"] if isinstance(outer.get(key), dict)][:1]


def text_of(config: Config) -> Config:
    for key in text_path(config):
        config = config[key]
    return config


def type_of(config: Config) -> str:
    """The name of the architecture file by which RLX reads the decoder."""
    outer = str(config.get("model_type") or "")
    own = str(text_of(config).get("model_type") or outer)
    return outer if own == f"{outer}_text" else own


def entries(table: Config) -> Iterator[tuple[str, Any]]:
    """Each key with its value. A member of a nested table is named `table.member`, as in an architecture file."""
    for key, value in table.items():
        if not isinstance(value, dict):
            yield key, value
        elif not facts.is_named("tower", key) and not facts.is_named("bookkeeping", key):
            yield from ((f"{key}.{name}", member) for name, member in value.items() if not isinstance(member, dict))


ABSENT: Any = object()


def changed(config: Config, changes: Config) -> Config:
    """A copy with other values in the text decoder's table. `ABSENT` removes a key."""
    config = copy.deepcopy(config)
    for key, value in changes.items():
        table = text_of(config)
        if key not in table and isinstance(table.get(key.partition(".")[0]), dict):
            outer, _, key = key.partition(".")
            table = table[outer]
        if value is ABSENT:
            table.pop(key, None)
        else:
            table[key] = value
    return config


def unquantized(config: Config) -> Config:
    """A copy that describes the same model in f32."""
    config = copy.deepcopy(config)
    for table in (config, text_of(config)):
        for key in [key for key in table if facts.is_named("quantization", key) or key == "torch_dtype"]:
            del table[key]
        table["dtype"] = "float32"
    return config


def is_integer(value: Any) -> bool:
    return type(value) is int


def is_number(value: Any) -> bool:
    return type(value) in (int, float)
