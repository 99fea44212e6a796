"""Writes the functions that a kit holds, in MLIR."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from .jobs import Json


@dataclass(frozen=True)
class Workload:
    name: str
    kind: str
    """Names its reference and its rivals."""
    source: str | Path
    """A function, or the folder of a model."""
    options: str = ""
    """For --rlx-compile."""
    settings: Json = field(default_factory=dict)
    """For its entry in kit.json. The drawing and the reference read them, and `bundle` borrows another's bundle."""


class Formats(NamedTuple):
    weight: str
    activation: str = "bf16"


FORMATS = {
    "bf16": Formats("bf16"),
    "fp8": Formats("fp8<block = 128x128>"),
    "fp8xfp8_tensor": Formats("fp8<tensor>", "fp8<tensor>"),
    "fp8xfp8_channel": Formats("fp8<channel>", "fp8<token>"),
    "fp8xfp8_block": Formats("fp8<block = 128x128>", "fp8<group = 128>"),
    "int4": Formats("int4<group = 128>"),
    "int8": Formats("int8<channel>"),
    "nvfp4": Formats("nvfp4<group = 16>"),
    "mxfp4": Formats("mxfp4<group = 32>"),
}
BLOCK_FORMATS = {name: Formats(name) for name in ("q8_0", "q4_k", "q6_k")}
BATCH = "!rlx.batch"


def aim(share: float, *peers: str) -> Json:
    return {"share": share, "peers": list(peers)}


def weight(shape: int | str, element: str = "bf16") -> str:
    return f"!rlx.weight<{shape}, {element}>"


def rows(width: int | str, element: str = "bf16") -> str:
    return f"!rlx.quantized<?x{width}, {element}>" if "<" in element else f"tensor<?x{width}x{element}>"


def function(op: str, operands: list[str], *results: str, signature: str = "", weights: Sequence[str] = ("w",)) -> str:
    """Of one op, whose operands are %a0, %a1 and so on. The params are named `weights`, and all else is an argument."""
    named = [(f"%a{index}", own) for index, own in enumerate(operands)]
    arguments = ", ".join(f"{name}: {own}" for name, own in named if "rlx.weight" not in own)
    labels = iter(weights)
    params = "".join(f'{name} = rlx.param "{next(labels)}" : {own}\n' for name, own in named if "rlx.weight" in own)
    values, types = ", ".join(f"%r{index}" for index in range(len(results))), ", ".join(results)
    signature = signature or f"({', '.join(operands)}) -> ({types})"
    body = f"{params}{values} = rlx.{op} : {signature}\nreturn {values} : {types}"
    return f"func.func @main({arguments}) -> ({types}) {{\n{body}\n}}\n"


def linear(k: int, n: int, formats: Formats = FORMATS["bf16"]) -> str:
    result = "bf16" if "<" in formats.activation else formats.activation
    operands = [rows(k, formats.activation), f"!rlx.weight<{n}x{k}, {formats.weight}>"]
    return function("linear %a0, %a1", operands, rows(n, result))


def experts(count: int, chosen: int, k: int, n: int, formats: Formats = FORMATS["bf16"]) -> str:
    operands = [rows(k, formats.activation), f"!rlx.weight<{count}x{n}x{k}, {formats.weight}>", rows(chosen, "i32")]
    return function("expert_linear %a0, %a1, %a2", operands, rows(f"{chosen}x{n}"))


def cache(heads: int, dim: int, element: str = "bf16") -> str:
    return f"!rlx.kv_cache<heads = {heads}, dim = {dim}, {element}>"


def attention(heads: int, kv_heads: int, dim: int, element: str = "bf16", attributes: str = "") -> str:
    operands = [rows(heads * dim), cache(kv_heads, dim, element), BATCH]
    return function(f"attention %a0, %a1, %a2 {attributes}", operands, rows(heads * dim))
