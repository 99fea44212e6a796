"""Holds a timing against its aims, each of which is a share of the speed of some peer."""

from collections.abc import Mapping
from typing import NamedTuple

from .jobs import BOUND, COPY, PUBLISHED, Job, Json, Result

COPY_JOB = "copy"


class Verdict(NamedTuple):
    is_met: bool | None
    """None if no peer was timed."""
    text: str


def list_peers(job: Job, result: Result, timings: Mapping[str, Result], gpu: str) -> dict[str, float]:
    """The microseconds of all that an aim may name."""
    peers = dict(result.rivals)
    if (copy := timings.get(COPY_JOB)) and copy.us:
        peers[COPY] = copy.us * result.bytes / copy.bytes
    if (baseline := timings.get(name := job.entry.get("baseline", ""))) and baseline.us:
        peers[name] = baseline.us
    # An H100 and an H200 have one arch, but not one bound.
    device = job.entry.get("device", "")
    if device and all(word in gpu.lower() for word in device.split("-") if any(map(str.isdigit, word))):
        given = {BOUND: "bound_us", PUBLISHED: "published_us"}
        peers |= {f"{peer} on {device}": job.entry[key] for peer, key in given.items() if key in job.entry}
    return peers


def judge(aim: Json, us: float, peers: Mapping[str, float]) -> Verdict:
    """Of several peers, the fastest counts."""
    named = [name for name in peers if name.startswith(tuple(aim["peers"]))]
    if not named:
        return Verdict(None, f"the aim of {aim['share']:.0%} of {' or '.join(aim['peers'])} is not judged")
    best = min(named, key=peers.__getitem__)
    share, is_met = peers[best] / us, peers[best] / us >= aim["share"]
    what = f"the bandwidth of {best}" if best == COPY else best if best.startswith(BOUND) else f"the speed of {best}"
    return Verdict(is_met, f"{share:.1%} of {what}; the aim of {aim['share']:.0%} is {'met' if is_met else 'MISSED'}")


def judge_all(job: Job, timings: Mapping[str, Result], gpu: str) -> list[Verdict]:
    result = timings[job.name]
    if not result.us:
        return [Verdict(None, "it was not timed") for _ in job.entry.get("aims", ())]
    peers = list_peers(job, result, timings, gpu)
    return [judge(aim, result.us, peers) for aim in job.entry.get("aims", ())]
