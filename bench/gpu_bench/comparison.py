"""Holds the results of an op against its reference."""

import math

import torch
from torch import Tensor

from . import latent_references, recurrent_references, references
from .bundle import Data
from .jobs import Json

REFERENCES = references.REFERENCES | recurrent_references.REFERENCES | latent_references.REFERENCES


def compute_expected(data: Data, job: Json) -> list[Tensor]:
    kinds = ("input", "weight", "cache", "state")
    given = {name: data.decode(name) for name, buffer in data.bundle.buffers.items() if buffer["kind"] in kinds}
    return REFERENCES[job["kind"]](given, data.bundle.json | job)


def measure_error(actual: Tensor, expected: Tensor) -> float:
    """The largest difference over the largest value; NaN if there is any."""
    actual, expected = actual.double().reshape(expected.shape), expected.double()
    return float((actual - expected).abs().max() / expected.abs().max())


def measure_choice(ids: Tensor, scores: Tensor) -> float:
    """By how much a token that was left out beats a chosen one, over the largest score.

    It is infinite unless each row lists distinct tokens that its query sees, and as many as there is room for.
    """
    if ids.min() < -1 or ids.max() >= scores.shape[1]:
        return math.inf
    is_seen, is_chosen = scores.isfinite(), latent_references.mark_chosen(ids, scores.shape[1])
    due = is_seen.sum(-1).clamp(max=ids.shape[1])
    if not (torch.equal((ids >= 0).sum(-1), due) and torch.equal((is_chosen & is_seen).sum(-1), due)):
        return math.inf
    lead = scores.masked_fill(is_chosen, -math.inf).amax(-1) - scores.masked_fill(~is_chosen, math.inf).amin(-1)
    return float(lead.max().clamp(min=0) / scores[is_seen].abs().max())


def list_results(data: Data) -> list[str]:
    """Scales count as a part of what they scale."""
    return [name for name in data.bundle.results if not name.endswith(".scales")]


def measure_results(data: Data, job: Json, expected: list[Tensor]) -> list[float]:
    measure = measure_choice if job["kind"] == "indexer" else measure_error
    return [measure(data.decode(name), own) for name, own in zip(list_results(data), expected, strict=True)]
