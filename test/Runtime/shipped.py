# RUN: %pytest %s
"""The winners of rlx-tune become a shipped table, which the tuning cache and a pin override."""

import datetime
import functools
import shutil

import mock_cuda
import pytest
from frozen import timings
from harness import ROOT, report, saved
from layers import experts
from mock_cuda import drive, script
from products import linear, module
from tuning import compile_candidates, keep_candidates, new_cache, rows, shapes

FUNCTION = linear(1, 64, 32, result="bf16", bias=False)
KEY = ["sm_90.sms128", "matmul_bf16_bf16", "0.6.5"]
OTHER = "matmul_tiled:64x64x32_t4x4_b16x16"


@functools.cache
def compiled():
    folder, plan = compile_candidates("h100-sxm", FUNCTION)
    return folder, plan, keep_candidates(folder, plan, 1)[0]


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.setenv("RLX_TUNING_PATH", f"{tmp_path}/absent:{tmp_path}")
    return tmp_path / "cuda.tsv"


def tune(*options, us=800, cache=None):
    """The challenger takes `us`, and the others 1000."""
    folder, plan, challenger = compiled()
    for shape in shapes(plan):
        for variant, path in shape["candidates"].items():
            script(folder / path, us=[us if variant == challenger else 1000])
    done = drive("rlx-tune", folder, f"--cache={cache or new_cache()}", *options, name="NVIDIA H100")
    assert done.returncode == 0, done.stderr


def route(options="", function=FUNCTION):
    first = report("rlx-dispatch-report", module(function), f"device=h100-sxm rows=1 {options}")["routes"][0]
    return first["choice"], first["origin"]


def test_winner_is_shipped_with_its_source(table, tmp_path, monkeypatch):
    # The driver is installed as NVIDIA does it.
    library = shutil.copy(mock_cuda.DRIVER / "libcuda.so.1", tmp_path / "libcuda.so.1.2.3")
    (tmp_path / "libcuda.so.1").symlink_to(library)
    monkeypatch.setattr(mock_cuda, "DRIVER", tmp_path)
    kept = ["sm_80", "attention", "1.0.0", "attention_row", "1.5000", "1", "another card"]
    table.write_text("\t".join(kept) + "\n")
    assert route()[1] == "default"

    days = [datetime.datetime.now(datetime.UTC).date()]
    tune(f"--ship={table}")
    days.append(datetime.datetime.now(datetime.UTC).date())
    winner = compiled()[2]
    assert rows(table) in [[kept, [*KEY, winner, "1.2500", "1", f"NVIDIA H100, driver 1.2.3, {day}"]] for day in days]
    assert route() == (winner, "shipped")


def test_cache_and_pin_override_a_shipped_row(table):
    tune(f"--ship={table}")
    # Even a row for the architecture, where the shipped one is for the chip.
    cache = saved("\t".join(["sm_90", *KEY[1:], OTHER]))
    assert route(f"cache={cache}") == (OTHER, "cache")
    assert route(f"variant={OTHER}") == (OTHER, "pin")


def test_shipped_winner_that_loses_is_cancelled(table):
    default = route()[0]
    tune(f"--ship={table}")
    tune(us=1000, cache=(cache := new_cache()))
    assert route(f"cache={cache}") == (default, "cache")
    tune(f"--ship={table}", us=1000)
    assert route() == (default, "shipped")


def test_dry_run_ships_nothing(table):
    tune(f"--ship={table}", "--dry-run")
    assert not table.exists()


def test_imported_timings_must_name_their_hardware(table):
    folder, plan, challenger = compiled()
    command = ["rlx-tune", folder, f"--cache={new_cache()}", f"--ship={table}"]
    command.append(f"--timings={saved(timings(plan, winner=challenger), 'samples.csv')}")
    assert "give the card and the driver as --hardware" in drive(*command).stderr and not table.exists()
    assert drive(*command, "--hardware=A card,\tdriver 7").returncode == 0
    assert rows(table)[0][6].startswith("A card, driver 7, ")


def test_experts_and_dense_products_share_no_row(table):
    routed, dense = experts(4, 2, 64, 32, "bf16"), linear(1, 64, 64)
    for op, origins in ("experts", ["shipped", "default"]), ("matmul", ["default", "shipped"]):
        table.write_text(f"sm_90\t{op}_bf16_bf16\t0.6.6\t{OTHER}\n")
        assert [route(function=function)[1] for function in (routed, dense)] == origins


@pytest.mark.parametrize("path", sorted((ROOT / "data/tuning").glob("*.tsv")), ids=lambda path: path.name)
def test_built_in_rows_are_read_and_have_a_source(path):
    counts = report("rlx-dispatch-report", module(FUNCTION), f"cache={path}")["cache"]
    assert counts == {"applied": sum(len(row) == 7 for row in rows(path)), "skipped": 0}
