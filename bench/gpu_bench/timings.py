"""Times a bundle beside its rivals on the same data. Whatever gives a wrong result is not timed."""

import gc
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from . import llama, rivals
from .bundle import Bundle, Data
from .clock import Call, Clock
from .comparison import compute_expected, measure_error, measure_results
from .drawing import POISON, Drawing
from .jobs import Json, Result, Status, summarize

OP_TOLERANCE = 2e-2
# Each op rounds to bf16, which over 32 layers costs PyTorch's own step about 0.04.
STEP_TOLERANCE = 0.1
# The calls of one graph go round so many times the size of L2, but through no more than so many copies.
CACHE_MULTIPLE, MOST_COPIES = 4, 64
# A graph has enough calls to hide its own launch: this many, or fewer if they make up this much work.
USUAL_CALLS, ENOUGH_BYTES, ENOUGH_FLOPS = 32, 4e9, 1e12


@dataclass(frozen=True)
class Contest:
    copies: list[Data]
    rivals: Mapping[str, rivals.Rival]
    measure: Callable[[Tensor], float]
    """The error of a rival's result."""
    tolerance: float
    measure_all: Callable[[], list[float]] | None = None
    """The errors of all of the first copy's results, if the first does not tell enough."""

    def measure_ours(self) -> float:
        data = self.copies[0]
        errors = self.measure_all() if self.measure_all else [self.measure(data.view(data.bundle.results[0]))]
        return math.nan if any(map(math.isnan, errors)) else max(errors)


def count_copies(bundle: Bundle, clock: Clock) -> int:
    # A state is both read and written, but takes its room in L2 once.
    room = bundle.count("bytes") - sum(bundle.buffers[name]["bytes"] for name in bundle.states)
    return min(math.ceil(CACHE_MULTIPLE * clock.cache_bytes / room), MOST_COPIES)


def count_laps(bundle: Bundle, copies: int) -> int:
    calls = min(USUAL_CALLS, ENOUGH_BYTES / bundle.count("bytes"), ENOUGH_FLOPS / max(bundle.count("flops"), 1))
    return math.ceil(calls / copies)


def prepare(timing: Json, bundle: Bundle, clock: Clock) -> Contest:
    is_step = timing["kind"] in ("step", "any_step")
    if is_step:
        # A step takes tens of gigabytes, so those of the one before must be gone.
        gc.collect()
    data = Drawing(bundle, timing, clock.device, is_model=is_step).draw()
    if timing["kind"] == "any_step":
        # A kit of version 1 does not describe its model, so its numbers need only be finite.
        return Contest([data], {}, lambda actual: 0 if actual.isfinite().all() else math.nan, 0)
    if is_step:
        measure = partial(measure_error, expected=llama.compute_logits(data, timing))
        return Contest([data], llama.list_rivals(data, timing), measure, STEP_TOLERANCE)
    expected = compute_expected(data, timing)
    copies = [data, *(data.clone() for _ in range(count_copies(bundle, clock) - 1))]
    measure, measure_all = (
        partial(measure_error, expected=expected[0]),
        partial(measure_results, data, timing, expected),
    )
    return Contest(copies, rivals.list_rivals(bundle, timing), measure, OP_TOLERANCE, measure_all)


def bind(data: Data, clock: Clock) -> Call:
    launches = data.bundle.bind({name: own.data_ptr() for name, own in data.tensors.items()})

    def call() -> None:
        for launch in launches:
            data.bundle.driver.launch(launch, clock.stream)

    return call


def bind_restart(data: Data, call: Call) -> Call:
    """Every call moves the states on. This one first puts them back to what they are now."""
    saved = {name: data.tensors[name].clone() for name in data.bundle.states}

    def restart() -> None:
        for name, own in saved.items():
            data.tensors[name].copy_(own)
        data.tensors[data.bundle.results[0]].fill_(POISON)
        call()

    return restart


def admit(contest: Contest, result: Result) -> dict[str, list[Call]]:
    """The calls of the rivals that run and are right. The others are noted in `result`."""
    admitted = {}
    for name, rival in contest.rivals.items():
        try:
            calls = [rival(data) for data in contest.copies]
            error = contest.measure(calls[0]())
        # Which shapes and formats a library takes depends on its version, and so does what it raises.
        except Exception as refusal:
            result.absent[name] = summarize(refusal)
            continue
        if error <= contest.tolerance:
            admitted[name] = calls
        else:
            result.absent[name] = f"its error is {error:.1e}"
    return admitted


def run(timing: Json, bundle: Bundle, clock: Clock) -> Result:
    contest = prepare(timing, bundle, clock)
    ours = [bind(data, clock) for data in contest.copies]
    restart = bind_restart(contest.copies[0], ours[0])
    # A dependent launch reads its weights without waiting for the work before it.
    bundle.driver.synchronize()
    ours[0]()
    bundle.driver.synchronize()
    error = contest.measure_ours()
    if not error <= contest.tolerance:
        return Result(Status.WRONG, f"{error:.1e}")

    needed = timing.get("needed_bytes", bundle.count("bytes"))
    result = Result(Status.OK, f"{error:.1e}", bytes=needed, flops=bundle.count("flops"))
    laps = count_laps(bundle, len(ours))
    our_graph, graphs = clock.record(ours * laps), {}
    for name, calls in admit(contest, result).items():
        try:
            graphs[name] = clock.record(calls * laps)
        except RuntimeError as refusal:
            result.absent[name], result.spoils_worker = summarize(refusal), True
    bundle.driver.synchronize()
    contest.copies[0].tensors[bundle.results[0]].fill_(POISON)
    result.us, *times = clock.time([our_graph, *graphs.values()])
    bundle.driver.synchronize()
    result.rivals = dict(zip(graphs, times, strict=True))

    # Only in a graph do the launches follow each other closely enough to overlap, which may bring out a race.
    if bundle.states:
        clock.time([clock.record([restart])])
        bundle.driver.synchronize()
    error = contest.measure_ours()
    return result if error <= contest.tolerance else Result(Status.WRONG, f"{error:.1e}, but only in a graph")


def time_copy(clock: Clock) -> Result:
    source = torch.rand(CACHE_MULTIPLE * clock.cache_bytes, device=clock.device)
    call = partial(torch.empty_like(source).copy_, source)
    call()
    [time] = clock.time([clock.record([call] * 4)])
    return Result(Status.OK, us=time, bytes=2 * source.nbytes)
