"""Runs the bundle of one op on random data, and compares with float64."""

import ctypes
from pathlib import Path

import torch

from .bundle import Bundle, Json, measure_error
from .driver import Driver
from .references import REFERENCES

# Rounding a result to bf16 costs up to 0.004, and a matrix unit rounds its operands too.
TOLERANCES = {"f32": 1e-4, "i32": 0}
USUAL_TOLERANCE = 1e-2


def run(check: Json, folder: Path, driver: Driver) -> bool:
    torch.manual_seed(0)
    bundle = Bundle(folder, driver)
    data = bundle.draw(below=check.get("below", 1))
    given = {
        buffer["name"]: bundle.decode(data, index)
        for index, buffer in enumerate(bundle.buffers)
        if buffer["kind"] in ("input", "weight", "cache")
    }
    expected = REFERENCES[check["kind"]](given, bundle.json | check)

    addresses = [driver.upload(ctypes.string_at(own.data_ptr(), len(own))) for own in data]
    bundle.launch(addresses)
    for own, address in zip(data, addresses, strict=True):
        ctypes.memmove(own.data_ptr(), driver.download(address, len(own)), len(own))

    results = [index for index in bundle.json["results"] if not bundle.buffers[index]["name"].endswith(".scales")]
    errors = [measure_error(bundle.decode(data, index), own) for index, own in zip(results, expected, strict=True)]
    limits = [check.get("tolerance", TOLERANCES.get(bundle.buffers[i]["type"], USUAL_TOLERANCE)) for i in results]
    passed = all(error <= limit for error, limit in zip(errors, limits, strict=True))
    print(f"  {check['name']:32} {'ok' if passed else 'WRONG':6} {', '.join(f'{error:.1e}' for error in errors)}")
    return passed
