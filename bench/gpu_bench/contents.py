"""Reads kit.json, which lists what a kit holds."""

import json
from pathlib import Path

from . import probes
from .aims import COPY_JOB
from .driver import BenchError
from .jobs import BOUND, COPY, CUBLAS, CUDNN, FLASH, Job, Json

SCHEMA = "rlx.kit/2"
# In version 1, the kind of a timing implied its aims.
FIRST_KINDS: dict[str, Json] = {
    "gemv": {"kind": "linear", "aims": [{"share": 1, "peers": [CUBLAS]}, {"share": 0.9, "peers": [COPY]}]},
    "matmul": {"kind": "linear", "aims": [{"share": 0.6, "peers": [CUBLAS]}]},
    "attention": {"aims": [{"share": 1, "peers": [CUDNN, FLASH]}]},
}


def upgrade(contents: Json) -> Json:
    step = {"name": f"decode step of {contents['step']['model']}", "kind": "any_step", "bundle": "step"}
    bound = {"device": contents["device"], "bound_us": contents["step"]["bound_us"]}
    timings = [own | FIRST_KINDS[own["kind"]] for own in contents["timings"]]
    return contents | {"timings": [*timings, step | bound | {"aims": [{"share": 0.8, "peers": [BOUND]}]}]}


def read(folder: Path) -> Json:
    contents: Json = json.loads((folder / "kit.json").read_text())
    if contents.get("schema") == "rlx.kit/1":
        return upgrade(contents)
    if contents.get("schema") != SCHEMA:
        raise BenchError(f"{folder} is not a kit of version {SCHEMA}; remove it, and prepare it again")
    return contents


def list_jobs(folder: Path, contents: Json, only: list[str]) -> list[Job]:
    """With `only`, those whose names hold one of its words."""
    held = [own.name for own in probes.PROBES if (folder / f"probes/{own.name}.ptx").exists()]
    jobs = [Job("probes", {"name": name}) for name in held] + [Job("checks", own) for own in contents["checks"]]
    timings = [Job("timings", own) for own in contents["timings"]]
    if only:
        jobs, timings = ([job for job in own if any(word in job.name for word in only)] for own in (jobs, timings))
    if not jobs and not timings:
        raise BenchError(f"nothing in the kit has a name that holds {' or '.join(only)}")
    return jobs + [Job("timings", {"name": COPY_JOB, "kind": "copy"})] * bool(timings) + timings
