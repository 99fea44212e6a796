"""Times kernels beside PyTorch's on the same data, and holds them to their aims."""

import math
import statistics
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from .bundle import Bundle, Json, measure_error
from .driver import BenchError, Driver
from .references import list_slots

Job = Callable[[], object]
WARM_UPS, SAMPLES = 4, 20


class Clock:
    """Device events around CUDA graphs."""

    device = "cuda"

    def __init__(self) -> None:
        self.cache_bytes: int = torch.cuda.get_device_properties(0).L2_cache_size

    def get_stream(self) -> int:
        return int(torch.cuda.current_stream().cuda_stream)

    def time(self, *rivals: Sequence[Job]) -> list[float]:
        """For each rival, the median microseconds of one of its jobs. The rivals take turns, in alternating order."""
        graphs = [torch.cuda.CUDAGraph() for _ in rivals]
        for graph, jobs in zip(graphs, rivals, strict=True):
            # Libraries set themselves up at their first call, which a capture forbids.
            jobs[0]()
            with torch.cuda.graph(graph):
                for job in jobs:
                    job()
        start, stop = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        samples: list[list[float]] = [[] for _ in rivals]
        for turn in range(WARM_UPS + SAMPLES):
            for index in sorted(range(len(rivals)), reverse=turn % 2 == 1):
                # With the device busy, the host's launch of the graph is not in the time.
                graphs[index].replay()
                start.record()
                graphs[index].replay()
                stop.record()
                stop.synchronize()
                samples[index].append(1e3 * start.elapsed_time(stop) / len(rivals[index]))
        return [statistics.median(own[WARM_UPS:]) for own in samples]


def find_clock() -> Clock | None:
    return Clock() if torch.cuda.is_available() else None


def judge(what: str, share: float, aim: float) -> None:
    print(f"    {100 * share:6.1f}% of {what}; the aim of {100 * aim:.0f}% is {'met' if share >= aim else 'MISSED'}")


def bind(bundle: Bundle, data: list[Tensor], clock: Clock) -> Job:
    return lambda: bundle.launch([own.data_ptr() for own in data], clock.get_stream())


def bind_linear(bundle: Bundle, data: list[Tensor], timing: Json) -> Job:
    return partial(functional.linear, *(bundle.view(data, bundle.find(name)) for name in ("arg0", "w")))


def bind_attention(bundle: Bundle, data: list[Tensor], timing: Json) -> Job:
    """PyTorch gets the same keys and values, but without pages."""
    query, pages, *caches = (
        bundle.view(data, bundle.find(name)) for name in ("arg0", "arg2.pages", "arg1.keys", "arg1.values")
    )
    sequences, dim = bundle.json["sequences"], timing["dim"]
    slots = list_slots(pages, sequences)[:, : bundle.json["context"]]
    keys, values = (own[slots].unflatten(-1, (-1, dim)).transpose(1, 2).contiguous() for own in caches)
    query = query.view(sequences, -1, 1, dim)
    return partial(functional.scaled_dot_product_attention, query, keys, values, enable_gqa=True)


def measure_bandwidth(clock: Clock) -> float:
    """In bytes per microsecond, read and written."""
    source = torch.rand(4 * clock.cache_bytes, device=clock.device)
    [time] = clock.time([partial(torch.empty_like(source).copy_, source)])
    return float(2 * source.nbytes / time)


def time_op(timing: Json, bundle: Bundle, clock: Clock, bandwidth: float) -> None:
    size = sum(buffer["bytes"] for buffer in bundle.buffers if buffer["kind"] != "scratch")
    copies = [bundle.draw(clock.device) for _ in range(math.ceil(4 * clock.cache_bytes / size))]
    is_attention = timing["kind"] == "attention"
    ours = [bind(bundle, data, clock) for data in copies]
    theirs = [(bind_attention if is_attention else bind_linear)(bundle, data, timing) for data in copies]
    rival = "PyTorch's attention" if is_attention else "cuBLAS"

    ours[0]()
    bundle.driver.synchronize()
    error = measure_error(bundle.view(copies[0], bundle.json["results"][0]), theirs[0]())
    if not error <= 2e-2:
        raise BenchError(f"{timing['name']} differs from {rival} by {error:.1e}")
    laps = math.ceil(32 / len(copies))
    our_us, their_us = clock.time(ours * laps, theirs * laps)
    print(f"  {timing['name']}: {our_us:.2f} us with {bundle.json['kernels'][0]['variant']}; {rival} {their_us:.2f} us")
    judge(f"the speed of {rival}", their_us / our_us, 0.6 if timing["kind"] == "matmul" else 1)
    if timing["kind"] == "gemv":
        judge("the bandwidth of a copy", size / our_us / bandwidth, 0.9)


def time_step(contents: Json, bundle: Bundle, clock: Clock) -> None:
    step, device, name = contents["step"], contents["device"], bundle.driver.name
    data = bundle.draw(clock.device, spread=0.02)
    [time] = clock.time([bind(bundle, data, clock)])
    outputs = [index for index, buffer in enumerate(bundle.buffers) if buffer["kind"] == "output"]
    if not all(bundle.view(data, index).isfinite().all() for index in outputs):
        raise BenchError(f"a decode step of {step['model']} gives numbers that are not finite")
    print(f"  decode step of {step['model']}, with random weights: {time:.0f} us")
    # An H100 and an H200 have one arch, but not one bound.
    if all(word in name.lower() for word in device.split("-") if any(map(str.isdigit, word))):
        judge(f"its bound on {device}, {step['bound_us']:.0f} us", step["bound_us"] / time, 0.8)
    else:
        print(f"    not judged: the bound is that of {device}, but this is {name}")


def run(contents: Json, folder: Path, driver: Driver, clock: Clock) -> None:
    torch.manual_seed(0)
    bandwidth = measure_bandwidth(clock)
    print(f"  copy: {bandwidth / 1e3:.0f} GB/s")
    for timing in contents["timings"]:
        time_op(timing, Bundle(folder / timing["name"], driver), clock, bandwidth)
    time_step(contents, Bundle(folder / "step", driver), clock)
