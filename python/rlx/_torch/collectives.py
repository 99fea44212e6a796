"""Gives the collectives of a sharded bundle to torch.distributed."""

from collections.abc import Iterable
from typing import Any

import torch
import torch.distributed as dist

from .._errors import Error


class Ranks:
    """This process among those that run a bundle. docs/reference/bundles.md says how they are numbered."""

    def __init__(self, tp: int, ep: int, group: Any) -> None:
        self.tp, self.ep, self.size = tp, ep, max(tp, ep)
        self.rank, self.group = 0, None
        if self.size > 1:
            if not (dist.is_available() and dist.is_initialized()):
                raise Error(f"the bundle needs {self.size} ranks; call torch.distributed.init_process_group in each")
            self.group = dist.group.WORLD if group is None else group
            if (size := dist.get_world_size(self.group)) != self.size:
                raise Error(f"group: the bundle needs {self.size} ranks, but the process group has {max(size, 0)}")
            self.rank = dist.get_rank(self.group)
        self.inputs = {"tensor_rank": self.rank % tp, "expert_rank": self.rank // max(tp // ep, 1)}
        self._groups = {self.size: self.group}

    def connect(self, sizes: Iterable[int]) -> None:
        """Forms groups of so many consecutive ranks."""
        for size in sorted(set(sizes) - self._groups.keys()):
            first = self.rank - self.rank % size
            members = dist.get_process_group_ranks(self.group)[first : first + size]
            self._groups[size] = dist.new_group(members, use_local_synchronization=True)

    def run(self, family: str, size: int, source: torch.Tensor, target: torch.Tensor) -> None:
        if family == "all_reduce":
            dist.all_reduce(target.copy_(source), group=self._groups[size])
            return
        shares = [torch.empty_like(source) for _ in range(size)]
        dist.all_gather(shares, source, group=self._groups[size])
        # The last share may be padded.
        target.copy_(torch.cat(shares, dim=1)[:, : target.shape[1]])
