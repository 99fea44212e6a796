"""Runs a probe for each NVIDIA intrinsic that the emulator models."""

from pathlib import Path

from . import pipeline_probes, warp_probes, wgmma_probes
from .cuda_types import TensorMap
from .driver import Driver, Launch
from .probe import MAP_KEYS, Probe

PROBES = [*warp_probes.PROBES, *pipeline_probes.PROBES, *wgmma_probes.PROBES]


def run(probe: Probe, folder: Path, driver: Driver) -> bool:
    contents = [probe.given, b"\xff" * len(probe.expected)]
    addresses = list(map(driver.upload, contents))
    arguments: list[int | TensorMap] = [*addresses]
    for index, numbers in probe.maps.items():
        tiling = dict(zip(MAP_KEYS, numbers, strict=True))
        arguments[index] = driver.encode_tensor_map(tiling, addresses[index], len(contents[index]))
    driver.launch(Launch(driver.load(folder / f"{probe.name}.ptx", "probe"), probe.grid, probe.threads, arguments))
    return driver.download(addresses[1], len(probe.expected)) == probe.expected
