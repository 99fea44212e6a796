# RUN: %pytest %s
"""What a user asks of the tools first: their version, their help, and diagnostics in an editor."""

import json
import re
import subprocess

import pytest
from harness import ROOT, run


@pytest.mark.parametrize("tool", ["calibrate", "emulate", "lsp-server", "opt", "run", "tune"])
def test_version_names_rlx_and_llvm(tool):
    [version] = re.findall(r"project\(Rlx VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())
    said = subprocess.check_output([f"rlx-{tool}", "--version"], text=True)
    assert said.startswith(f"RLX {version}, with LLVM 22.")


def test_help_is_brief_and_lists_every_pass():
    passes = re.findall(r'Pass<"([\w-]+)"', (ROOT / "include/Rlx/Transforms/Passes.td").read_text())
    brief = run("--help").stdout
    assert len(passes) > 10 and len(brief.splitlines()) < 40
    assert sorted(re.findall(r"^  --([\w-]+)  ", brief.split("--help=PASS")[0], re.MULTILINE)) == sorted(passes), brief


def test_help_of_one_pass_lists_its_options():
    assert "--against=" in run("--help=venn-report").stdout


def test_hidden_help_has_the_options_of_mlir():
    assert "--mlir-print-ir-after-all" in run("--help-hidden").stdout


def test_help_of_an_unknown_pass_suggests_one():
    refused = run("--help=ven")
    assert refused.returncode == 1 and "venn-report" in refused.stderr


WRONG = """func.func @f(%x: tensor<?x8xf32>, %w: tensor<4x9xf32>) {
  %y = rlx.linear %x, %w : (tensor<?x8xf32>, tensor<4x9xf32>) -> tensor<?x4xf32>
  return
}"""


def test_language_server_reports_a_verifier_error():
    document = {"uri": "file:///model.mlir", "languageId": "mlir", "version": 1, "text": WRONG}
    requests = [
        {"id": 0, "method": "initialize", "params": {"capabilities": {}}},
        {"method": "textDocument/didOpen", "params": {"textDocument": document}},
        {"id": 1, "method": "shutdown"},
        {"method": "exit"},
    ]
    bodies = [json.dumps({"jsonrpc": "2.0", **request}) for request in requests]
    session = "".join(f"Content-Length: {len(body)}\r\n\r\n{body}" for body in bodies)
    replies = subprocess.check_output(["rlx-lsp-server"], input=session.encode()).decode()
    messages = [json.loads(body) for body in re.split(r"Content-Length: \d+\r\n\r\n", replies)[1:]]
    [[fault]] = [message["params"]["diagnostics"] for message in messages if "params" in message]
    assert fault["range"]["start"]["line"] == 1 and "expects a weight of shape 4x8, found 4x9" in fault["message"]
