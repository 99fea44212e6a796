"""Replaces one decoder layer of a transformers model with RLX's kernels, and compares the logits.

Usage: python replace_layer.py CHECKPOINT [LAYER]

The checkpoint is a folder or a Hub id, of a model with attention in that layer. Without a GPU, the layer runs on the
emulator.
"""

import sys
from typing import Any

import rlx
import torch
import transformers

CONTEXT = 64


class Layer(torch.nn.Module):  # type: ignore[misc]
    """A decoder layer for one sequence, with a paged KV cache of its own."""

    def __init__(self, checkpoint: str, index: int) -> None:
        super().__init__()
        bundle = rlx.compile(checkpoint, sites=f"*@{index}", max_rows=CONTEXT, context=CONTEXT)
        self.kernels = bundle.load()
        self.pages = range(CONTEXT // bundle.page_tokens)
        self.batch, self.cache = self.kernels.new_batch(), self.kernels.new_cache(len(self.pages))

    def forward(self, hidden_states: torch.Tensor, position_ids: torch.Tensor, **_: Any) -> torch.Tensor:
        self.batch.set([rlx.Chunk(position_ids.shape[1], start=int(position_ids[0, 0]), pages=self.pages)])
        return self.kernels(hidden_states, batch=self.batch, cache=self.cache)


def main(checkpoint: str, layer: str = "1") -> None:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = transformers.AutoModelForCausalLM.from_pretrained(checkpoint).to(device)
    tokens = torch.arange(3, 15, device=device)[None]
    with torch.no_grad():
        before = model(tokens).logits.float()
        model.model.layers[int(layer)] = Layer(checkpoint, int(layer))
        after = model(tokens).logits.float()
    print(f"The logits differ by {(after - before).norm() / before.norm():.1e}, in relative L2.")


if __name__ == "__main__":
    main(*sys.argv[1:])
