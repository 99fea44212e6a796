# REQUIRES: oracle
# UNSUPPORTED: sanitizers
# RUN: %pytest %s
"""A tool with an MLIR of its own refuses the plugin, and can use the C API."""

import os
import subprocess
from pathlib import Path

from harness import EXAMPLES, venn

ORACLE = Path(os.environ["RLX_ORACLE"])


def test_the_plugin_refuses_and_points_to_the_c_api():
    command = [ORACLE.with_name("torch-mlir-opt"), f"--load-dialect-plugin={os.environ['RLX_BUILD']}/lib/RlxPlugin.so"]
    done = subprocess.run(command, input="", capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "keeps its MLIR to itself" in done.stderr and "rlx-c/Rlx.h" in done.stderr


def test_the_c_api_shares_a_process_with_another_mlir():
    model = EXAMPLES / "linalg/projection.mlir"
    program = f"""
from torch_mlir import ir
import rlx
with ir.Context():
    text = ir.Module.parse(open({str(model)!r}).read()).operation.get_asm(print_generic_op_form=True)
    print(rlx.venn(text.encode()).runs[0].total_us)
"""
    assert float(subprocess.check_output([ORACLE, "-c", program])) == venn(model)["runs"][0]["total_us"] > 0
