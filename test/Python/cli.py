# A sanitized library cannot be loaded into a Python that is not.
# UNSUPPORTED: sanitizers
# RUN: %pytest %s
"""The `rlx` command."""

import contextlib
import json
import os
import pty
import shutil
import subprocess

import pytest
from command import COMMAND, complaint, output, read_folder, rlx_command
from harness import EXAMPLES, TINY, checkpoint, page, run

LLAMA, QWEN = EXAMPLES / "llama-3.1-8b", EXAMPLES / "qwen3-30b-a3b"
IN_HOUSE = EXAMPLES / "libraries/in-house.toml"


def test_a_pipe_gets_the_bytes_of_rlx_opt():
    expected = page(QWEN, f"against={LLAMA} device=h100-sxm rows=1,4,8 kv-dtype=fp8", form="json")
    flags = ["--against", LLAMA, "--device", "h100", "--rows=1,4", "--rows", 8, "--kv-dtype", "fp8", "--format", "json"]
    assert output("venn", QWEN, *flags) == expected
    assert output("model", "-", input=json.dumps(TINY)).startswith("# Model: stdin")
    served = page(LLAMA, "concurrency=4,8 max-gpus=2 max-tpot-ms=9.5", "rlx-serve-report")
    assert output("serve", LLAMA, "--concurrency=4,8", "--max-gpus=2", "--max-tpot-ms=9.5") == served
    assert output("matrix", LLAMA, QWEN) == page(os.devnull, f"models={LLAMA},{QWEN}", "rlx-matrix-report")


def test_files_are_written_and_checked(tmp_path):
    model = shutil.copytree(LLAMA, tmp_path / "a, b")
    assert output("venn", LLAMA, "--against", model, "-o", tmp_path / "venn.html") == ""
    assert (tmp_path / "venn.html").read_text() == page(LLAMA, f'against={{"{model}"}}', form="html")
    output("venn", LLAMA, "--against", model, "-o", tmp_path / "venn.html", "--check")
    assert "stale" in complaint("venn", LLAMA, "-o", tmp_path / "venn.html", "--check")


def test_a_further_file_can_take_the_place_of_the_report():
    done = run(LLAMA, "-o", os.devnull, f"--rlx-profile-report=folded=- output={os.devnull}")
    assert output("profile", LLAMA, "--folded", "-") == done.stdout != ""


def test_compile(tmp_path):
    model = checkpoint(TINY)
    output("compile", model, "-o", tmp_path / "ours", "--keep-ir", "--rows", 1)
    run(model, "-o", os.devnull, f"--rlx-compile=output={tmp_path}/theirs keep-ir=true rows=1")
    assert read_folder(tmp_path / "ours") == read_folder(tmp_path / "theirs") != {}


def test_a_failed_gate_still_prints_the_report():
    done = rlx_command("venn", QWEN, "--library", IN_HOUSE, "--fail-on", "blocked")
    assert (done.returncode, done.stdout) == (1, page(QWEN, f"library={IN_HOUSE}")) and "fail-on" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["vnen", LLAMA], "No such command 'vnen'"),
        (["venn"], "Missing argument"),
        (["venn", LLAMA, "--devise", "h100"], "--device"),
        (["venn", LLAMA, "--tp", "two"], "option 'tp': expected an integer"),
        (["venn", "absent/config.json"], "absent/config.json: error: no such file"),
        (["compile", LLAMA], "--output"),
        (["verify", LLAMA], "pip install 'rlx-opt[verify]'"),
        (["verify", LLAMA, "--format", "pdf"], "expected one of: md, json, html"),
        (["verify", LLAMA, "--check"], "needs a file as the output"),
    ],
)
def test_a_mistake_ends_with_status_one(arguments, message):
    assert message in complaint(*arguments)


def on_terminal(*arguments):
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    with subprocess.Popen([*COMMAND, *map(str, arguments)], stdout=theirs, env=environment):
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError):
            while piece := os.read(ours, 1 << 16):
                shown += piece
    return shown.decode()


@pytest.mark.parametrize(
    ("arguments", "colour"),
    [([LLAMA], 32), ([QWEN, "--library", IN_HOUSE], 31), ([EXAMPLES / "release-day"], 35)],
    ids=["green", "red", "magenta"],
)
def test_a_terminal_shows_the_verdict_in_colour(arguments, colour):
    shown = on_terminal("venn", *arguments, "--modes", "decode")
    assert f"\033[1;{colour}mVerdict:" in shown and "**" not in shown and "…" not in shown


def test_a_terminal_gets_the_format_that_it_asks_for():
    assert on_terminal("venn", LLAMA, "--format", "md").replace("\r\n", "\n") == page(LLAMA)


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("rlx ve", {"venn", "verify"}),
        ("rlx venn m --kv", {"--kv-dtype"}),
        ("rlx venn m --device h", {"h100-sxm", "h20", "h200-sxm"}),
        ("rlx matrix m --libraries mlx,sg", {"mlx,sglang"}),
    ],
)
def test_bash_completes(typed, expected, tmp_path):
    (tmp_path / "rlx").write_text(f'#!/bin/sh\nexec {" ".join(COMMAND)} "$@"\n')
    (tmp_path / "rlx").chmod(0o755)
    script = f"""eval "$(rlx completion bash)"
        COMP_WORDS=({typed}) COMP_CWORD={len(typed.split()) - 1}; _rlx_completion rlx; echo "${{COMPREPLY[@]}}" """
    environment = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    assert set(subprocess.check_output(["bash", "-c", script], env=environment, text=True).split()) == expected
