"""RLX's graph of a config, read from its IR."""

import hashlib
import json
import re
import struct
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .. import _native
from .._errors import Error
from . import facts
from .configs import Config

TEXT = r'"((?:[^"\\]|\\.)*)"'
VALUE = re.compile(r"%[\w.$-]+")
SITE = re.compile(rf"#rlx\.site<{TEXT}(?:, layer = (\d+))?>")
STORED = re.compile(rf"#rlx\.tensor<\w+ {TEXT}([^>]*)>")
QUESTION = re.compile(rf"#rlx\.question<(\w+) {TEXT}, detail = {TEXT}")
TOKENS, BATCH = "%arg0", "%arg1"


@dataclass(frozen=True)
class Question:
    kind: str
    name: str
    detail: str


@dataclass
class Op:
    """An op's id is a hash of all that decides its result, so equal ids in two graphs are equal values."""

    id: str
    name: str
    # What follows the `=`, with `%id` for each operand and `%{type}` for a state.
    text: str
    results: str
    operands: list[str]
    site: str = ""
    layer: int | None = None
    # Only a param has these.
    stored: list[str] = field(default_factory=list)
    shape: tuple[int, ...] = ()


@dataclass
class Graph:
    ops: dict[str, Op]
    # The id of the logits, and so of the whole graph.
    id: str
    questions: list[Question]

    def tensor_faults(self) -> list[Question]:
        return [it for it in self.questions if it.kind == "tensor"]

    def obstacle(self) -> Op | None:
        """The first op that the CPU reference cannot run."""
        return next((op for op in self.ops.values() if op.name in ("rlx.opaque", "rlx.declared")), None)

    def weights(self, op: Op) -> list[str]:
        return [name.replace("{expert}", "0") for it in op.operands for name in self.ops[it].stored]

    def ancestors(self, ids: Iterable[str]) -> set[str]:
        """These ops, and all that they depend on."""
        found = set(ids)
        for op in reversed(self.ops.values()):
            if op.id in found:
                found.update(op.operands)
        return found


def unescape(text: str) -> str:
    pattern = rb"\\([0-9A-F]{2}|\\)"
    data = re.sub(pattern, lambda it: b"\\" if it[1] == b"\\" else bytes.fromhex(it[1].decode()), text.encode())
    return data.decode(errors="replace")


def parse_op(line: str, names: dict[str, str]) -> Op:
    defined, _, text = line.strip().partition(" = ")
    value, colon, count = defined.partition(":")
    name, site = text.split(" ", 1)[0], SITE.search(text)
    if name == "rlx.param":
        stored = STORED.findall(text)
        kind = text.rpartition(" : ")[2]
        tensors = ", ".join(it[0] for it in STORED.finditer(text))
        op = Op("", name, f'rlx.param "" {{stored = [{tensors}]}} : {kind}', "", [])
        op.stored = [unescape(it[0]) for it in stored]
        op.shape = tuple(map(int, re.findall(r"\d+", kind.partition(",")[0])))
    else:
        operands = [names[it][1:] for it in VALUE.findall(text) if names[it][1] == "v"]
        op = Op("", name, VALUE.sub(lambda it: names[it[0]], SITE.sub("#rlx.site<>", text)), colon + count, operands)
        if site:
            op.site, op.layer = unescape(site[1]), int(site[2]) if site[2] else None
    op.id = "v" + hashlib.blake2b(op.text.encode(), digest_size=8).hexdigest()
    names[value] = f"%{op.id}"
    return op


def parse(ir: str) -> Graph:
    head, *lines = ir[ir.index("func.func @main(") :].split("\n")
    arguments = re.findall(r"(%arg\d+): (!rlx\.\w+<.*?>)(?=, %arg|\) ->| \{)", head)
    names = {TOKENS: TOKENS, BATCH: BATCH} | {name: f"%{{{kind}}}" for name, kind in arguments}
    ops: dict[str, Op] = {}
    for line in lines:
        if line.lstrip().startswith("return "):
            break
        if " = rlx." in line and " = rlx.unexplained" not in line:
            op = parse_op(line, names)
            ops.setdefault(op.id, op)
    questions = [Question(kind, unescape(name), unescape(detail)) for kind, name, detail in QUESTION.findall(head)]
    return Graph(ops, names[VALUE.findall(line)[0]][1:], questions)


def canonical(name: str) -> str:
    """The name by which RLX knows a tensor of a checkpoint."""
    for trunk in facts.load("keys")["trunks"]:
        if name.startswith(trunk):
            return f"model.{name.removeprefix(trunk)}"
    return name.removeprefix("language_model.").removeprefix("thinker.")


class Checkpoint:
    """A scratch folder with a config and the header of its tensors, to be imported with any architecture files."""

    def __init__(self, scratch: Path, config: Config, tensors: Mapping[str, Any] | None = None):
        self.folder = folder = Path(tempfile.mkdtemp(dir=scratch))
        (folder / "config.json").write_text(json.dumps(config, indent=2), encoding="utf-8")
        if tensors:
            shapes = {
                name: {"dtype": "F32" if it.is_floating_point() else "I64", "shape": list(it.shape)}
                for name, it in tensors.items()
            }
            header = json.dumps(shapes).encode()
            (folder / "model.safetensors").write_bytes(struct.pack("<Q", len(header)) + header)

    def graph(self, files: Mapping[str, str]) -> Graph:
        """Raises `Error` if RLX refuses the config. `files` has the text of each architecture file by its type."""
        return read_graph(self.folder, files)


def read_graph(folder: Path, files: Mapping[str, str]) -> Graph:
    for stale in folder.glob("*.toml"):
        stale.unlink()
    for name, text in files.items():
        (folder / f"{name}.toml").write_text(text, encoding="utf-8")
    result = _native.run(folder, "", _native.Emit.TEXT)
    if not result.succeeded:
        raise Error([it for it in result.diagnostics if it.severity == "error"])
    ir = next(it.data for it in result.outputs if it.name == "ir").decode()
    # MLIR prints a module that fails its verifier in the generic form.
    if "func.func @main(" not in ir:
        raise Error("these switches do not give a valid graph")
    return parse(ir)
