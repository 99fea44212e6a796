"""Count what the kernels' machine code issues, without a GPU. Usage: machine_code.py BUILD_DIR, or BUNDLE..."""

import argparse
import os
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from sass import prototypes, table
from sass.assembler import ToolError, call
from sass.kernels import load_bundles

MODEL = Path(__file__).parent.parent / "examples/llama-3.1-8b"
WEIGHTS = {
    "bf16": "",
    "fp8": "fp8/block128x128",
    "fp8xfp8": "fp8/channel:fp8/token",
    "int4": "int4/g128",
    "nvfp4": "nvfp4/g16",
    "mxfp4": "mxfp4/g32",
}
DECODE_ROWS, PREFILL_ROWS = [1, 8, 16, 64], 4096


class Step(NamedTuple):
    weights: str
    rows: int
    is_decode: bool

    def __str__(self) -> str:
        return f"{self.weights}, {'decode at batch' if self.is_decode else 'prefill of'} {self.rows}"

    def compile(self, build: Path, folder: Path) -> Path:
        options = f"rows={self.rows}" if self.is_decode else f"modes=prefill prefill-rows={self.rows}"
        if formats := WEIGHTS[self.weights]:
            options += f" precision=attn.*:{formats},ffn.*:{formats}"
        options += f" device=h100-sxm cache={os.devnull} output='{folder}'"
        call(build / "bin/rlx-opt", MODEL, "-o", os.devnull, f"--rlx-compile={options}")
        return folder


def show_bundles(folders: list[Path], options: argparse.Namespace) -> bool:
    passed = []
    for folder, kernels in zip(folders, load_bundles(folders), strict=True):
        table.print_heading(str(folder))
        passed += [table.print_kernel(own, options.verbose) for own in kernels if options.kernel in own.name]
    return all(passed)


def show_defaults(build: Path, options: argparse.Namespace) -> bool:
    steps = [Step(weights, rows, rows != PREFILL_ROWS) for weights in options.weights for rows in options.rows]
    with tempfile.TemporaryDirectory() as scratch:
        bundles = load_bundles([step.compile(build, Path(scratch, str(i))) for i, step in enumerate(steps)])
    yardsticks = {}
    if obstacle := prototypes.find_obstacle():
        print(f"skipped the prototypes: {obstacle}")
    elif not options.no_prototypes:
        yardsticks = prototypes.build([own for step in steps for own in prototypes.choose(*step)])

    passed, shown = [], set()
    for step, kernels in zip(steps, bundles, strict=True):
        table.print_heading(f"Llama-3.1-8B on an H100: {step}")
        # The formats share their attention, their norms and their head, which are listed once.
        for kernel in kernels:
            if options.kernel in kernel.name and (key := (kernel.name, step.rows)) not in shown:
                shown.add(key)
                passed.append(table.print_kernel(kernel, options.verbose))
        for own in prototypes.choose(*step) if yardsticks else []:
            kernel = own.describe(yardsticks[own], step.rows, step.is_decode)
            table.print_kernel(kernel, options.verbose, is_judged=False)
    return all(passed)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, help="a build, for Llama-3.1-8B's defaults; or bundles")
    parser.add_argument("--weights", nargs="+", choices=WEIGHTS, default=list(WEIGHTS), help="only these formats")
    parser.add_argument("--rows", nargs="+", type=int, default=[*DECODE_ROWS, PREFILL_ROWS], help="only these steps")
    parser.add_argument("--kernel", default="", help="only the kernels whose names hold this")
    parser.add_argument("--no-prototypes", action="store_true", help="leave out the CUDA prototypes")
    parser.add_argument("-v", "--verbose", action="count", default=0, help="add the loop's opcodes; twice, its code")
    options = parser.parse_args()
    print(table.LEGEND)
    try:
        if len(options.folders) == 1 and (options.folders[0] / "bin/rlx-opt").exists():
            return int(not show_defaults(options.folders[0], options))
        return int(not show_bundles(options.folders, options))
    except (ToolError, OSError) as error:
        print(f"machine_code.py: error: {error}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
