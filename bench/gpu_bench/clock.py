"""Times CUDA graphs with device events."""

import statistics
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

Call = Callable[[], Any]
WARM_UPS, SAMPLES = 4, 20


class Recording(NamedTuple):
    graph: Any
    calls: Sequence[Call]
    """They keep alive the tensors that the graph uses."""


class Clock:
    device = "cuda"

    def __init__(self) -> None:
        self.cache_bytes: int = torch.cuda.get_device_properties(0).L2_cache_size
        # All work uses one stream, since cuBLAS sets itself up anew on each. The default one cannot be captured.
        self.side = torch.cuda.Stream()
        torch.cuda.set_stream(self.side)
        self.stream: int = self.side.cuda_stream

    def record(self, calls: Sequence[Call]) -> Recording:
        """Libraries set themselves up at their first call, which a capture forbids, so one call must have been made."""
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=self.side):
            for call in calls:
                call()
        return Recording(graph, calls)

    def time(self, rivals: Sequence[Recording]) -> list[float]:
        """For each rival, the median microseconds of one of its calls. The rivals take turns, in alternating order."""
        start, stop = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        samples: list[list[float]] = [[] for _ in rivals]
        for turn in range(WARM_UPS + SAMPLES):
            for index in sorted(range(len(rivals)), reverse=turn % 2 == 1):
                # With the device busy, the host's launch of the graph is not in the time.
                rivals[index].graph.replay()
                start.record()
                rivals[index].graph.replay()
                stop.record()
                stop.synchronize()
                samples[index].append(1e3 * start.elapsed_time(stop) / len(rivals[index].calls))
        return [statistics.median(own[WARM_UPS:]) for own in samples]


def find_clock() -> Clock | None:
    return Clock() if torch.cuda.is_available() else None
