"""Show how raising, the Venn and cones grow with ten times the input, beside a baseline. Usage: growth.py BUILD_DIR"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from cones import as_dump, transformer
from usage import rlx_opt, run

SIZES = (1000, 10000)
MODEL = "examples/llama-3.1-8b"
TENSOR = "tensor<64x64xf32>"


def op(name: str, *inputs: str, into: str = "%empty") -> str:
    return f"linalg.{name} ins({', '.join(inputs)} : {', '.join([TENSOR] * len(inputs))}) outs({into} : {TENSOR})"


def product(x: str) -> str:
    return op("matmul", x, "%w", into="%zeros")


# From the index of an op and the names of the two results before it, the op.
CHAINS: dict[str, Callable[[int, str, str], str]] = {
    "squares": lambda i, x, y: op("mul", x, x),
    "tanh": lambda i, x, y: op("tanh", x),
    "residuals": lambda i, x, y: op("add", x, y) if i % 2 else op("tanh", x),
    "copies": lambda i, x, y: op("copy", x),
    "uses of one product": lambda i, x, y: op("add", x, "%v1") if i else product(x),
    "layers": lambda i, x, y: op("max", x, "%zeros") if i % 2 else product(x),
}


def function(chain: str, size: int) -> str:
    body = "".join(f"%v{i + 1} = {CHAINS[chain](i, f'%v{i}', f'%v{max(i - 1, 0)}')} -> {TENSOR}\n" for i in range(size))
    return (
        f"func.func @main(%v0: {TENSOR}, %w: {TENSOR}) -> {TENSOR} {{\n%empty = tensor.empty() : {TENSOR}\n"
        f"%zeros = arith.constant dense<0.0> : {TENSOR}\n{body}return %v{size} : {TENSOR}\n}}\n"
    )


def family(index: int, points: Iterable[str], keys: str = "") -> str:
    head = f'[[family]]\nid = "f{index}"\nop = "rlx.linear"\nparams = {{ n = "compile", k = "compile" }}\n{keys}\n'
    return head + "".join(f'[[family.point]]\nwhere = {{ {where} }}\nsource = "a.cu"\n' for where in points)


# No size is the model's, but each could be reached by padding.
MANIFESTS: dict[str, Callable[[int], str]] = {
    "points that refuse": lambda size: family(0, (f"n = {4097 + i}, k = 8" for i in range(size))),
    "points to pad to": lambda size: family(0, (f"n = {4097 + 2 * i}" for i in reversed(range(size)))),
    "families": lambda size: "".join(family(i, [f"n = {4097 + i}, k = 8"]) for i in range(size)),
    "switches": lambda size: "".join(family(i, [""], f'switch = "s{i}"') for i in range(size)),
}


def measure(command: list[str], status: int = 0) -> float:
    """The least seconds of a few runs."""
    return min(run(command, status, stderr=subprocess.DEVNULL).seconds for _ in range(3))


def show(name: str, figures: list[float], baselines: list[float]) -> None:
    columns = "".join(f"{small:9.0f}{large:9.0f}{large / small:7.1f}" for small, large in (figures, baselines))
    print(f"{name:32}{columns}", flush=True)


def heading(title: str, baseline: str, sizes: tuple[int, int] = SIZES) -> None:
    columns = f"{sizes[0]:9}{sizes[1]:9}{'ratio':>7}"
    print(f"{'':57}{baseline:>25}\n{title:32}{columns}{columns}")


def main(build: Path, folder: Path) -> None:
    path = folder / "chain.mlir"
    heading("Ops raised: ms, best of 3", "with --cse instead")
    for chain in CHAINS:
        times, baselines = [], []
        for size in SIZES:
            path.write_text(function(chain, size))
            times.append(1e3 * measure(rlx_opt(build, path, "--rlx-raise")))
            baselines.append(1e3 * measure(rlx_opt(build, path, "--cse")))
        show(chain, times, baselines)

    path = folder / "library.toml"
    heading("A manifest: ms, best of 3", "for another arch")
    report = rlx_opt(build, MODEL, f"--venn-report=output={os.devnull} library={path}")
    for name, write in MANIFESTS.items():
        times, baselines = [], []
        for size in SIZES:
            # A manifest for another arch is loaded, but no site is matched with it.
            for figures, archs in ((times, "*"), (baselines, "gfx942")):
                head = f'schema = "rlx.library/1"\nname = "n"\nversion = "1"\ncomplete = true\narchs = "{archs}"\n'
                path.write_text(head + write(size))
                figures.append(1e3 * measure(report))
        show(name, times, baselines)

    path, output, depths = folder / "graph.txt", folder / "cones.json", (6, 64)
    path.write_text("".join(as_dump(transformer(3000))))
    heading("Cones with top=0, by depth", "rows of the table", depths)
    times, kilobytes, rows = [], [], list[float]()
    for depth in depths:
        flag = f"--rlx-cone-report=output={output} mine=patterns top=0 max-depth={depth}"
        times.append(1e3 * measure(rlx_opt(build, path, flag)))
        kilobytes.append(output.stat().st_size / 1e3)
        rows.append(output.read_text().count('"tree":'))
    show("ms, best of 3", times, rows)
    show("kB of JSON", kilobytes, rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(scratch))
