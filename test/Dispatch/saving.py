# RUN: %pytest %s
"""Saving keeps the format, other writers' rows and whatever it does not understand."""

import resource
import signal
import subprocess

import pytest
from cases import named
from harness import saved

HEADER = "# rlx gpu dispatch tuning cache v2\n# arch\top\tbucket\tchoice\tspeedup\tholdouts\n"
# In the order of the format: matmul before attention, and bands as numbers.
ROWS = [
    "gfx90a\tmatmul\t5.12.12\tmatmul_tiled:32x32x16_t4x4_b8x8\t-\t0\n",
    "metal-m4\tmatmul\t0.10.11\tmetal_sgemm:mps\t1.3100\t2\n",
    "sm_86\tmatmul\t2.12.12\tmatmul_tiled:32x32x32_t2x2_b16x16\t1.7250\t2\n",
    "sm_86\tmatmul\t11.11.11\tmatmul_tiled:128x128x16_t8x8_b16x16\t1.0800\t2\n",
    "sm_86\tattention\t5.0.0\tattention_row\t-\t0\n",
    "sm_86\tmatmul_bf16_bf16\t0.12.12\tmatmul_gemv:r1_w4\t1.1000\t1\n",
]
FOREIGN = [
    "# pinned by me\n",
    "sm_90\tconv\t1.1.1\twinograd\n",
    "sm_90\tattention\t4.9.0\tattention_warp\t1.5000\t3\textra\n",
]
SHARES = [[f"gpu{writer:02}\tmatmul\t{band}.0.0\tmatmul_wmma\t-\t0\n" for band in range(10)] for writer in range(20)]
WHOLE = HEADER + "".join(row for rows in SHARES for row in rows)


def save(path, rows, **options):
    return subprocess.Popen(["rlx-test-save", path, saved("".join(rows))], stderr=subprocess.PIPE, text=True, **options)


def test_rows_are_sorted_into_a_new_folder(tmp_path):
    path = tmp_path / "new/folder/dispatch-tuning.tsv"
    assert save(path, reversed(ROWS)).wait() == 0 and path.read_text() == HEADER + "".join(ROWS)


@pytest.mark.parametrize(
    "written, expected",
    {
        "1e2": "100.0000",
        "+.5": "0.5000",
        "1e99": "inf",
        "-Infinity": "-inf",
        "nan": "NaN",
        "0x1": "-",
    }.items(),
)
def test_numbers_are_saved_in_normal_form(written, expected):
    path = saved(HEADER + "".join(ROWS) + "z\tmatmul\t1.2.3\tmatmul_wmma\t7.0000\t1\n")
    assert save(path, [f"z\tmatmul\t01.+2.3\tmatmul_wmma\t{written}\t65536"]).wait() == 0
    assert path.read_text().endswith(f"z\tmatmul\t1.2.3\tmatmul_wmma\t{expected}\t0\n")


def test_lines_that_are_not_understood_are_kept():
    path = saved("".join(FOREIGN))
    assert save(path, ROWS).wait() == 0
    assert sorted(path.read_text().splitlines(keepends=True)[2:]) == sorted(ROWS + FOREIGN)


@pytest.mark.parametrize(
    "unreadable",
    named(
        {
            "newer-version": HEADER.replace("v2", "v3").encode(),
            "not-text": b"\xff\x00",
        }
    ),
)
def test_unreadable_file_is_left_alone(unreadable):
    path = saved(unreadable)
    assert save(path, ROWS).wait() == 1 and path.read_bytes() == unreadable


def test_concurrent_writers_lose_no_row(tmp_path):
    path = tmp_path / "shared.tsv"
    assert [writer.wait() for writer in [save(path, rows) for rows in SHARES]] == [0] * 20
    assert path.read_text() == WHOLE


def die_in_mid_write():
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(WHOLE) // 2,) * 2)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def test_writer_that_dies_leaves_the_file_whole_and_unlocked():
    path = saved(WHOLE)
    assert save(path, ROWS, preexec_fn=die_in_mid_write).wait() == -signal.SIGXFSZ and path.read_text() == WHOLE
    assert save(path, ROWS).wait() == 0 and ROWS[0] in path.read_text()
