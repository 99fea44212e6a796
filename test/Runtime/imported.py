# RUN: %python %s
"""Timings from a CSV decide by the same rules, however the file was saved."""

import json
import subprocess

from harness import saved
from products import compile_bundle, linear
from tuning import compile_candidates, journal, new_cache, rows

FUNCTION = linear(64, 512, 512, "f32", "f32", bias=False)
folder, plan = compile_candidates("m4-max", FUNCTION)
SHAPES = plan["cases"][0]["shapes"]
DEFAULT, FAST = "metal_sgemm:simd4x4", "metal_sgemm:simd64"
assert SHAPES[0]["default"] == DEFAULT and [FAST in shape["candidates"] for shape in SHAPES] == [True, True, False]


def table(fast=(80,) * 5, usual=(100,) * 5, error="1e-6", shapes=SHAPES):
    lines = [["bundle", "time_us", "error"]]
    for shape in shapes:
        for variant, times in (shape["default"], usual), (FAST, fast):
            if path := shape["candidates"].get(variant):
                lines += [[path, str(time), error if variant == FAST else "0"] for time in times]
    return lines


def spell(lines, separator=",", end="\n", quote=""):
    return "".join(separator.join(quote + cell + quote for cell in line) + end for line in lines)


def tune(content, status=0):
    cache = new_cache()
    command = ["rlx-tune", folder, f"--cache={cache}", f"--timings={saved(content, 'times.csv')}"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return cache, done.stderr


# The shape on which the winner is illegal is excused.
EXPECTED = [["metal-m4", "matmul", "6.9.9", FAST, "1.2500", "1"]]
for content in [
    spell(table()),
    "\ufeff" + spell(table(), end="\r\n", quote='"'),
    spell(table(), "\t").encode("utf-16"),
    "Timings of Monday\n\n" + spell(table(), " ; ") + ";;\n",
    spell([['"a ""b"", c"', *reversed(line)] for line in table()]).replace("time_us", "Time_US"),
]:
    cache, _ = tune(content)
    assert rows(cache) == EXPECTED, content
assert compile_bundle("m4-max", FUNCTION, f"cache={cache}")[1]["kernels"][0]["variant"] == FAST
[measurement] = json.loads((folder / "evidence.json").read_text())["measurements"]
assert (measurement["device"], measurement["measured_us"]) == ("m4-max", 80)
assert measurement["source"] == f"rlx-tune: {FAST}, imported from times.csv"

for lines, status, outcome in [
    (table(fast=[98] * 5), 0, "default-held"),
    (table(usual=[100, 130, 90, 150, 110]), 0, "noisy"),
    (table(shapes=SHAPES[:1]), 0, "unmeasured"),
    (table(usual=[]), 0, "unmeasured"),
    (table(error="0.01"), 1, "default-held"),
    (table(error="nan"), 1, "default-held"),
]:
    cache, _ = tune(spell(lines), status)
    assert rows(cache) == [] and journal(cache)[-1][3] == outcome, (outcome, journal(cache))

for content, words in [
    ("bundle,ms\n", "times.csv:1:1: expected a header with the columns bundle, time_us, error"),
    ("bundle,time_us,error\n", "there are no samples"),
    ("bundle,time_us,error,error\n", "two columns are named error"),
    ("bundle,time_us,error\nelse,1,0\n", "times.csv:2:1: expected the folder of a candidate"),
    ('bundle,time_us,error\n"else,1,0\n', "times.csv:2:1: a quote is never closed"),
    (spell(table(fast=["80,5"] * 5)), "times.csv:7:1: the header has 3 cells, but this row 4"),
    (spell(table(fast=["80,5"] * 5), ";"), "expected a number such as 1234.5, found '80,5'"),
    (spell(table(fast=[0.08] * 5)), "expected microseconds"),
    (spell(table(fast=["inf"] * 5)), "expected microseconds"),
    (spell(table(error="")), "expected a relative error"),
    (spell(table(fast=[80] * 4)), "fewer than 5 rows, and this candidate has 4"),
]:
    cache, message = tune(content, 1)
    assert words in message and not cache.with_suffix(".journal.tsv").exists(), message

done = subprocess.run(["rlx-tune", folder], capture_output=True, text=True)
assert done.returncode == 1 and "time the candidates for metal-m4 elsewhere, and give --timings" in done.stderr
