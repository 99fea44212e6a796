# RUN: %pytest %s
"""Timings from a CSV decide by the same rules, however the file was saved."""

import functools
import json
import subprocess

import pytest
from cases import named
from harness import saved
from products import compile_bundle, linear
from tuning import compile_candidates, journal, new_cache, rows

FUNCTION = linear(64, 512, 512, "f32", "f32", bias=False)
DEFAULT, FAST = "metal_sgemm:simd4x4", "metal_sgemm:simd64"


@functools.cache
def compiled():
    """The folder of the candidates, and their shapes."""
    folder, plan = compile_candidates("m4-max", FUNCTION)
    return folder, plan["cases"][0]["shapes"]


def table(fast=(80,) * 5, usual=(100,) * 5, error="1e-6", shapes=None):
    lines = [["bundle", "time_us", "error"]]
    for shape in compiled()[1][:shapes]:
        for variant, times in (shape["default"], usual), (FAST, fast):
            if path := shape["candidates"].get(variant):
                lines += [[path, str(time), error if variant == FAST else "0"] for time in times]
    return lines


def spell(lines, separator=",", end="\n", quote=""):
    return "".join(separator.join(quote + cell + quote for cell in line) + end for line in lines)


def tune(content, status=0):
    cache = new_cache()
    command = ["rlx-tune", compiled()[0], f"--cache={cache}", f"--timings={saved(content, 'times.csv')}"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return cache, done.stderr


def test_winner_is_illegal_on_one_shape():
    _, shapes = compiled()
    assert shapes[0]["default"] == DEFAULT and [FAST in shape["candidates"] for shape in shapes] == [True, True, False]


# The shape on which the winner is illegal is excused.
EXPECTED = [["metal-m4", "matmul", "6.9.9", FAST, "1.2500", "1"]]


@pytest.mark.parametrize(
    "content",
    named(
        {
            "plain": lambda: spell(table()),
            "bom-crlf-and-quotes": lambda: "\ufeff" + spell(table(), end="\r\n", quote='"'),
            "utf-16-with-tabs": lambda: spell(table(), "\t").encode("utf-16"),
            "title-and-semicolons": lambda: "Timings of Monday\n\n" + spell(table(), " ; ") + ";;\n",
            "other-columns": lambda: spell([['"a ""b"", c"', *reversed(line)] for line in table()]).replace(
                "time_us", "Time_US"
            ),
        }
    ),
)
def test_saved_form_installs_the_winner(content):
    cache, _ = tune(content())
    assert rows(cache) == EXPECTED


def test_imported_winner_is_compiled_and_is_evidence():
    folder, _ = compiled()
    (folder / "evidence.json").unlink(missing_ok=True)
    cache, _ = tune(spell(table()))
    assert compile_bundle("m4-max", FUNCTION, f"cache={cache}")[1]["kernels"][0]["variant"] == FAST
    [measurement] = json.loads((folder / "evidence.json").read_text())["measurements"]
    assert (measurement["device"], measurement["measured_us"]) == ("m4-max", 80)
    assert measurement["source"] == f"rlx-tune: {FAST}, imported from times.csv"


@pytest.mark.parametrize(
    "changes, status, outcome",
    named(
        {
            "small-gain": ({"fast": [98] * 5}, 0, "default-held"),
            "noisy-default": ({"usual": [100, 130, 90, 150, 110]}, 0, "noisy"),
            "no-holdouts": ({"shapes": 1}, 0, "unmeasured"),
            "no-default": ({"usual": []}, 0, "unmeasured"),
            "large-error": ({"error": "0.01"}, 1, "default-held"),
            "nan-error": ({"error": "nan"}, 1, "default-held"),
        }
    ),
)
def test_doubtful_winner_is_not_installed(changes, status, outcome):
    cache, _ = tune(spell(table(**changes)), status)
    assert rows(cache) == [] and journal(cache)[-1][3] == outcome


@pytest.mark.parametrize(
    "content, words",
    named(
        {
            "other-header": (
                lambda: "bundle,ms\n",
                "times.csv:1:1: expected a header with the columns bundle, time_us, error",
            ),
            "no-samples": (lambda: "bundle,time_us,error\n", "there are no samples"),
            "repeated-column": (lambda: "bundle,time_us,error,error\n", "two columns are named error"),
            "unknown-candidate": (
                lambda: "bundle,time_us,error\nelse,1,0\n",
                "times.csv:2:1: expected the folder of a candidate",
            ),
            "open-quote": (lambda: 'bundle,time_us,error\n"else,1,0\n', "times.csv:2:1: a quote is never closed"),
            "extra-cell": (
                lambda: spell(table(fast=["80,5"] * 5)),
                "times.csv:7:1: the header has 3 cells, but this row 4",
            ),
            "ambiguous-comma": (
                lambda: spell(table(fast=["80,500"] * 5), ";"),
                "cannot tell whether '80,500' has a decimal mark or a thousands separator",
            ),
            "milliseconds": (lambda: spell(table(fast=[0.08] * 5)), "expected microseconds"),
            "infinite-time": (lambda: spell(table(fast=["inf"] * 5)), "expected microseconds"),
            "no-error": (lambda: spell(table(error="")), "expected a relative error"),
            "too-few-samples": (lambda: spell(table(fast=[80] * 4)), "fewer than 5 samples, and this candidate has 4"),
        }
    ),
)
def test_faulty_table_is_refused_without_a_journal(content, words):
    cache, message = tune(content(), 1)
    assert words in message and not cache.with_suffix(".journal.tsv").exists()


def test_metal_needs_imported_timings():
    done = subprocess.run(["rlx-tune", compiled()[0]], capture_output=True, text=True)
    assert done.returncode == 1 and "time the candidates for metal-m4 elsewhere, and give --timings" in done.stderr


def test_decimal_commas_and_grouped_digits_read_like_plain_numbers():
    plain, _ = tune(spell(table(fast=["800.5"] * 5, usual=["1000.5"] * 5)))
    saved_abroad, _ = tune(spell(table(fast=["800,5"] * 5, usual=["1.000,5"] * 5), ";"))
    assert rows(saved_abroad) == rows(plain) != []
