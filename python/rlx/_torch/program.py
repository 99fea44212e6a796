"""The custom op, and the loaded kernels behind it."""

import contextlib
import itertools
import weakref
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch

from .._bundle import Bundle
from .._errors import Error
from .._runtime import EMULATOR, Kernels
from .collectives import Ranks
from .entries import Buffer, Entry, align

# An op takes no Python object, so it finds its program here by name.
_programs: "weakref.WeakValueDictionary[str, Program]" = weakref.WeakValueDictionary()
_numbers = itertools.count()


class _Collective(NamedTuple):
    family: str
    size: int
    source: Buffer
    target: Buffer


@contextlib.contextmanager
def _enter(device: torch.device) -> Iterator[tuple[int, int]]:
    """Gives the device's index for the C API, and its current stream."""
    if device.type == "cpu":
        yield EMULATOR, 0
        return
    with torch.cuda.device(device):
        yield device.index, torch.cuda.current_stream().cuda_stream


class Program:
    """The launches of an entry, on one device. It holds no weights, so all layers share it."""

    def __init__(self, bundle: Bundle, entry: Entry, device: torch.device, ranks: Ranks) -> None:
        self.bundle, self.entry, self.device, self.ranks = bundle, entry, device, ranks
        self.name = f"{entry.name or 'bundle'}#{next(_numbers)}"
        self.reads = entry.inputs + entry.tables + entry.weights + entry.constants + entry.ranks
        self.writes = entry.outputs + entry.kept
        self._scratch_bytes = max((it.offset + it.size for it in entry.scratch), default=0)
        with _enter(device) as (index, _):
            self._kernels = Kernels(bundle.path, index)
        self._stages = list(self._list_stages())
        ranks.connect(it.size for it in self._stages if isinstance(it, _Collective))
        _programs[self.name] = self

    @classmethod
    def get(cls, bundle: Bundle, entry: Entry, device: torch.device, ranks: Ranks) -> "Program":
        for it in list(_programs.values()):
            if it.bundle is bundle and (it.entry.name, it.device, it.ranks.group) == (entry.name, device, ranks.group):
                return it
        return cls(bundle, entry, device, ranks)

    def __deepcopy__(self, memo: object) -> "Program":
        return self

    def _list_stages(self) -> Iterator[range | _Collective]:
        """The collectives, and the runs of kernels between them."""
        families = {it.name: it.family for it in self.bundle.kernels}
        launches, first = self.bundle.launches, self.entry.launches.start
        for index in self.entry.launches:
            if "ranks" in (launch := launches[index]):
                yield range(first, index)
                yield _Collective(
                    families[launch.kernel], launch.ranks, *(self.entry.buffers[it] for it in launch.arguments)
                )
                first = index + 1
        yield range(first, self.entry.launches.stop)

    def _bind(self, reads: Sequence[torch.Tensor], writes: Sequence[torch.Tensor]) -> dict[int, torch.Tensor]:
        tensors = {}
        for buffer, tensor in zip(self.reads + self.writes, [*map(align, reads), *writes], strict=True):
            if tensor.device != self.device:
                raise Error(f"{buffer.name}: expected a tensor on {self.device}, but it is on {tensor.device}")
            if not tensor.is_contiguous():
                raise Error(f"{buffer.name}: expected a contiguous tensor")
            tensors[buffer.index] = tensor
        # PyTorch's allocator makes it safe on any stream, and in a graph.
        arena = torch.empty(self._scratch_bytes, dtype=torch.uint8, device=self.device)
        return tensors | {it.index: arena[it.offset : it.offset + it.size] for it in self.entry.scratch}

    def run(self, tokens: int, reads: Sequence[torch.Tensor], writes: Sequence[torch.Tensor]) -> None:
        tensors = self._bind(reads, writes)
        addresses, sizes = [0] * len(self.entry.buffers), [0] * len(self.entry.buffers)
        for index, tensor in tensors.items():
            addresses[index], sizes[index] = tensor.data_ptr(), tensor.nbytes

        def view(buffer: Buffer) -> torch.Tensor:
            matrix = tensors[buffer.index].view(-1).view(buffer.dtype).view(buffer.rows, buffer.columns)
            return matrix[: self.entry.count_rows(buffer, tokens)]

        with _enter(self.device) as (_, stream):
            for stage in self._stages:
                if isinstance(stage, range):
                    self._kernels.launch(stage, addresses, sizes, stream)
                else:
                    self.ranks.run(stage.family, stage.size, view(stage.source), view(stage.target))


# It returns nothing, so a compiler needs to know nothing of the program to trace it.
_SCHEMA = "(str program, SymInt tokens, Tensor[] reads, Tensor(a!)[] writes) -> ()"


@torch.library.custom_op("rlx::launch", mutates_args=["writes"], schema=_SCHEMA)  # type: ignore[untyped-decorator]
def launch(program: str, tokens: int, reads: list[torch.Tensor], writes: list[torch.Tensor]) -> None:
    if (known := _programs.get(program)) is None:
        raise Error(f"the kernels of '{program}' are not loaded in this process")
    known.run(tokens, reads, writes)
