"""Time the miner on large graphs, beside --cse on the same IR. Usage: cones.py BUILD_DIR"""

import os
import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from usage import rlx_opt, run

Node = tuple[str, tuple[int, ...]]


def transformer(size: int) -> list[Node]:
    """Llama layers, until there are `size` nodes."""
    nodes: list[Node] = [("in", ())]

    def add(label: str, *operands: int) -> int:
        nodes.append((label, operands))
        return len(nodes) - 1

    def weighted(label: str, x: int) -> int:
        return add(label, x, add("w"))

    x = 0
    while len(nodes) < size:
        h = weighted("RmsNorm", x)
        q, k = (add("Rope", weighted("MatMul", h)) for _ in range(2))
        x = add("Add", x, weighted("MatMul", add("Attention", q, k, weighted("MatMul", h))))
        h = weighted("RmsNorm", x)
        gated = add("Mul", add("Silu", weighted("MatMul", h)), weighted("MatMul", h))
        x = add("Add", x, weighted("MatMul", gated))
    return nodes


def as_dump(nodes: list[Node]) -> Iterator[str]:
    for index, (label, operands) in enumerate(nodes):
        yield " ".join(map(str, (index, label, *operands))) + "\n"


def as_pure_ops(nodes: list[Node]) -> Iterator[str]:
    """The same graph in ops that --cse has to hash; those of a dump have unknown effects, so it only visits them."""
    names = {"RmsNorm": "arith.divf", "MatMul": "arith.remf", "Add": "arith.addf", "Mul": "arith.mulf"}
    names |= {"Rope": "math.cos", "Silu": "math.exp", "Attention": "math.fma"}
    yield "func.func @main(%0: f32) -> f32 {\n"
    for index, (label, operands) in enumerate(nodes[1:], 1):
        op = f"{names[label]} " + ", ".join(f"%{i}" for i in operands) if operands else f"arith.constant {index}.0"
        yield f"%{index} = {op} : f32\n"
    yield f"return %{len(nodes) - 1} : f32\n}}\n"


def measure(build: Path, path: Path, flag: str) -> tuple[float, float, float]:
    """The least seconds of the pass and of the process, and the process's megabytes, over a few runs."""
    runs = []
    for _ in range(5):
        with tempfile.TemporaryFile("w+") as log:
            usage = run(rlx_opt(build, path, "--mlir-timing", flag), stderr=log)
            log.seek(0)
            found = re.search(r"([\d.]+) \( *[\d.]+%\) +(ConeReportPass|CSE\w*)\n", log.read())
        if not found:
            sys.exit(f"no time of the pass: {path.name} {flag}")
        runs.append((float(found[1]), usage.seconds, usage.megabytes))
    return min(own[0] for own in runs), min(own[1] for own in runs), min(own[2] for own in runs)


def main(build: Path, folder: Path) -> None:
    def mine(options: str) -> str:
        return f"--rlx-cone-report=output={os.devnull} {options}"

    cones, everything = mine("mine=patterns max-depth=5"), mine("mine=patterns,motifs,fusions max-depth=5")
    cases = [
        ("100000.txt", "cones, depths 2-5", cones),
        ("1000000.txt", "cones, depths 2-5", cones),
        ("1000000.txt", "--cse", "--cse"),
        ("1000000.txt", "default: cones and motifs", mine("max-depth=5")),
        ("100000.txt", "cones, motifs and fusions", everything),
        ("1000000.txt", "cones, motifs and fusions", everything),
        ("1000000.mlir", "cones, depths 2-5", cones),
        ("1000000.mlir", "--cse", "--cse"),
        ("3000.txt", "all three, depths 2-64", mine("max-depth=64")),
    ]
    # In a child, or else every later child would start with our memory.
    if not os.fork():
        for name in {case[0] for case in cases}:
            path = folder / name
            write = as_dump if path.suffix == ".txt" else as_pure_ops
            path.write_text("".join(write(transformer(int(path.stem)))))
        os._exit(0)
    os.wait()

    print(f"{'Nodes, best of 5':18}{'':28}{'pass s':>8}{'process s':>11}{'MB':>6}")
    for name, title, flag in cases:
        own, whole, megabytes = measure(build, folder / name, flag)
        print(f"{name:18}{title:28}{own:8.3f}{whole:11.2f}{megabytes:6.0f}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(scratch))
