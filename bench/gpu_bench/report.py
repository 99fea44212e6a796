"""Prints and saves each result as it comes, and sums them up at the end."""

import json
from collections import Counter
from dataclasses import asdict
from typing import TextIO

from .aims import judge_all
from .jobs import Job, Result, Status

HEADINGS = {
    "probes": "Intrinsics, against the PTX ISA",
    "checks": "Kernels, against float64",
    "timings": "Times, with the aims for an H100",
}


def say(text: str) -> None:
    print(text, flush=True)


def describe_time(result: Result, us: float) -> str:
    rates = [f"{result.bytes / us / 1e3:.0f} GB/s"] + [f"{result.flops / us / 1e6:.1f} TFLOP/s"] * bool(result.flops)
    return f"{us:.2f} us ({', '.join(rates)})"


class Report:
    def __init__(self, gpu: str, file: TextIO) -> None:
        self.gpu, self.file = gpu, file
        self.section = ""
        self.results: list[tuple[Job, Result]] = []
        self.timings: dict[str, Result] = {}

    def add(self, job: Job, result: Result) -> None:
        self.results.append((job, result))
        if job.section == "timings":
            self.timings[job.name] = result
        line = {"gpu": self.gpu, "section": job.section, **job.entry, **asdict(result)}
        print(json.dumps(line), file=self.file, flush=True)
        if result.status != Status.SKIPPED:
            self.print_result(job, result)

    def print_result(self, job: Job, result: Result) -> None:
        if job.section != self.section:
            self.section = job.section
            say(f"\n{HEADINGS[job.section]}")
        variants = ", ".join(job.entry.get("variants", ()))
        if not result.us:
            say(f"  {job.name:40} {result.status:7} {result.detail}  {variants}".rstrip())
            return
        say(f"  {job.name}: {describe_time(result, result.us)}  {variants}".rstrip())
        for name, us in result.rivals.items():
            say(f"    {name}: {us:.2f} us")
        for name, reason in result.absent.items():
            say(f"    {name} is not timed: {reason}")
        for verdict in judge_all(job, self.timings, self.gpu):
            say(f"    {verdict.text}")

    def print_aims(self) -> None:
        """An aim is judged again here, since its peer may have run after it."""
        timed = [job for job, _ in self.results if job.section == "timings"]
        verdicts = [(job, own) for job in timed for own in judge_all(job, self.timings, self.gpu)]
        counts = Counter(verdict.is_met for _, verdict in verdicts)
        say(f"Of {len(verdicts)} aims, {counts[True]} are met, {counts[False]} missed and {counts[None]} not judged.")
        for job, verdict in verdicts:
            if verdict.is_met is False:
                say(f"  {job.name}: {verdict.text}")

    def finish(self) -> bool:
        """Returns whether everything ran and was right."""
        checked = [result.status for job, result in self.results if job.section != "timings"]
        say(f"\n{checked.count(Status.OK)} of {len(checked)} passed")
        if any(result.us for result in self.timings.values()):
            self.print_aims()
        for status in (Status.WRONG, Status.FAILED, Status.HUNG):
            if names := [job.name for job, result in self.results if result.status == status]:
                say(f"{status}: {', '.join(names)}")
        skipped = Counter(result.detail for _, result in self.results if result.status == Status.SKIPPED)
        for reason, count in skipped.items():
            say(f"{count} did not run, since {reason}.")
        return all(result.status == Status.OK for _, result in self.results)
