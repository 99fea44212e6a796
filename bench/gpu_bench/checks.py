"""Runs the bundle of one op on random data, and compares with float64."""

import ctypes

from .bundle import Bundle
from .comparison import compute_expected, list_results, measure_results
from .drawing import Drawing
from .jobs import Json, Result, Status

# Rounding a result to bf16 costs up to 0.004, and a tensor core rounds its operands too.
TOLERANCES = {"f32": 1e-4, "i32": 0}
USUAL_TOLERANCE = 1e-2


def run(check: Json, bundle: Bundle) -> Result:
    driver = bundle.driver
    data = Drawing(bundle, check, is_ragged=True).draw()
    expected = compute_expected(data, check)

    addresses = {name: driver.upload(ctypes.string_at(own.data_ptr(), len(own))) for name, own in data.tensors.items()}
    # A dependent launch reads its weights without waiting for the work before it.
    driver.synchronize()
    for launch in bundle.bind(addresses):
        driver.launch(launch)
    for name in bundle.results:
        size = len(data.tensors[name])
        ctypes.memmove(data.tensors[name].data_ptr(), driver.download(addresses[name], size), size)

    results, errors = list_results(data), measure_results(data, check, expected)
    limits = [check.get("tolerance", TOLERANCES.get(bundle.buffers[own]["type"], USUAL_TOLERANCE)) for own in results]
    passed = all(error <= limit for error, limit in zip(errors, limits, strict=True))
    return Result(Status.OK if passed else Status.WRONG, ", ".join(f"{error:.1e}" for error in errors))
