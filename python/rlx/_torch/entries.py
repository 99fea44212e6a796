"""What the launches of one entry of a bundle take and give."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import torch

from .._errors import Error

# Any other type is held as bytes.
DTYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16, "i32": torch.int32}

_TABLES = ("counts", "positions", "sequences", "starts", "wanted", "pages", "slots")
_RANKS = ("tensor_rank", "expert_rank")


def align(tensor: torch.Tensor) -> torch.Tensor:
    """Kernels load 16 bytes at a time, but a slice may start anywhere."""
    return tensor if tensor.data_ptr() % 16 == 0 else tensor.clone()


@dataclasses.dataclass(frozen=True)
class Buffer:
    index: int
    name: str
    kind: str
    type: str
    dtype: torch.dtype
    # As a matrix of `dtype`.
    rows: int
    columns: int
    size: int
    offset: int
    values: tuple[float, ...]

    @classmethod
    def read(cls, index: int, fields: Mapping[str, Any]) -> "Buffer":
        dtype = DTYPES.get(fields["type"], torch.uint8)
        rows, size = math.prod(fields["shape"][:-1]), fields["bytes"]
        name, kind, type = fields["name"], fields["kind"], fields["type"]
        columns = size // dtype.itemsize // rows
        offset, values = fields.get("offset", 0), tuple(fields.get("values", ()))
        return cls(index, name, kind, type, dtype, rows, columns, size, offset, values)

    @property
    def role(self) -> str:
        """Such as `pages` for `arg1.pages`."""
        return self.name.rpartition(".")[2]


class Entry:
    """A bundle of a whole function is one entry."""

    def __init__(self, bundle: Mapping[str, Any], fields: Mapping[str, Any] | None) -> None:
        self.name: str = fields["name"] if fields else ""
        self.rows: int = bundle["rows"]
        self.sequences: int = bundle["sequences"]
        self.context: int = bundle["context"]
        self.page_tokens: int = bundle["page_tokens"]
        self.sequence_pages = -(-self.context // self.page_tokens)
        self.buffers = [Buffer.read(*it) for it in enumerate(bundle["buffers"])]
        self.launches = range(*fields["launches"]) if fields else range(len(bundle["launches"]))

        taken = {index for launch in self.launches for index in bundle["launches"][launch]["arguments"]}
        used = [self.buffers[index] for index in sorted(taken)]

        def select(*kinds: str) -> list[Buffer]:
            return [it for it in used if it.kind in kinds]

        self.weights, self.constants, self.scratch = select("weight"), select("constant"), select("scratch")
        self.kept = select("cache", "state")
        # One batch serves all entries of a bundle.
        self.all_tables = [it for it in self.buffers if it.kind == "input" and it.role in _TABLES]
        self.tables = [it for it in self.all_tables if it.index in taken]
        self.ranks = [it for it in select("input") if it.name in _RANKS]
        if fields:
            self.inputs = [self.buffers[it["buffer"]] for it in fields["inputs"]]
            self.outputs = [self.buffers[index] for index in fields["outputs"]]
        else:
            others = [it for it in select("input") if it not in self.tables + self.ranks]
            # So arg2 precedes arg10.
            self.inputs = sorted(others, key=lambda it: (len(it.name.partition(".")[0]), it.name))
            self.outputs = [it for it in map(self.buffers.__getitem__, bundle["results"]) if it.kind == "output"]
        self.is_ragged = any(it.name == "counts" for it in self.buffers)
        self.needs_batch = any(it.name != "counts" for it in self.tables)
        self.is_model = not fields and self.needs_batch and [it.type for it in self.inputs] == ["i32"]

    def count_rows(self, buffer: Buffer, tokens: int) -> int:
        """The rows of an input, an output or a scratch buffer that so many tokens use."""
        return buffer.rows // self.rows * tokens if self.is_ragged and buffer.rows % self.rows == 0 else buffer.rows


def choose_entry(bundle: Mapping[str, Any], layer: int | None, name: str | None) -> tuple[Entry, dict[str, str]]:
    """Also gives, for each weight that the entry was compiled with, the one that takes its place in `layer`."""
    entries = bundle.get("entries")
    if not entries:
        if layer is not None or name is not None:
            raise Error("layer and entry: the bundle is of a whole function; compile it with sites")
        return Entry(bundle, None), {}
    names = ", ".join(it["name"] for it in entries)
    if name is not None and not (entries := [it for it in entries if it["name"] == name]):
        raise Error(f"entry: unknown entry '{name}'; choose from: {names}")
    layers = sorted({own["layer"] for entry in entries for own in entry["layers"]})
    if layer is not None and layer not in layers:
        raise Error(f"layer: the sites are not in layer {layer}; they are in: {', '.join(map(str, layers)) or 'none'}")
    weights = [{own["layer"]: own["weights"] for own in entry["layers"]} for entry in entries]
    found = [(entry, own) for entry, own in zip(entries, weights, strict=True) if layer is None or layer in own]
    if len(found) > 1:
        names = ", ".join(entry["name"] for entry, _ in found)
        raise Error(f"the bundle has several entries ({names}); choose one with entry, or with layer")
    entry, own = found[0]
    renamed = {} if layer is None else dict(zip(entry["layers"][0]["weights"], own[layer], strict=True))
    return Entry(bundle, entry), renamed
