"""Writes traces, and runs the profile report on them."""

import json

from harness import TINY, checkpoint, refusal, report, saved, validate

MODEL = checkpoint(TINY)


def profile(trace, options="", model=MODEL):
    return validate(report("rlx-profile-report", model, f"trace={trace} {options}"))


def refused(trace, options="", model=MODEL):
    return refusal(model, f"--rlx-profile-report=trace={trace} {options}")


def kernel(name, start, duration, stream=7, **arguments):
    arguments = {"device": 0, "stream": stream} | arguments
    return {"ph": "X", "cat": "kernel", "name": name, "ts": start, "dur": duration, "args": arguments}


def in_turn(kernels):
    """Events for (name, microseconds) pairs, one microsecond apart."""
    events, now = [], 1000
    for name, duration in kernels:
        events.append(kernel(name, now, duration))
        now += duration + 1
    return events


def kineto(events, **keys):
    return saved(json.dumps(keys | {"traceEvents": events}, indent=1), "trace.json")


def times(found):
    return {site["site"]: site["measured_us"] for site in found["sites"]}


def read_folded(path):
    return {stack: int(weight) for stack, weight in (line.rsplit(" ", 1) for line in path.read_text().splitlines())}
