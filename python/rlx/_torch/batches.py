"""The tables that tell kernels of a step, and the memory that lasts between steps."""

import dataclasses
import itertools
from collections.abc import Hashable, Mapping, Sequence

import torch

from .._bundle import Chunk
from .._errors import Error
from .entries import Entry


class Cache:
    """The KV caches and recurrent states of a module. `tensors` has them by the names of their buffers."""

    def __init__(self, entry: Entry, pages: int, slots: int, device: torch.device) -> None:
        if pages < 1 or slots < 1:
            raise Error(f"a cache needs at least one page and one slot, not {pages} and {slots}")
        self.pages, self.slots = pages, slots
        self.tensors = {}
        # The bundle's sizes are for so many sequences, and are also the least that it takes.
        sequences = 1 if entry.is_ragged else entry.sequences
        for buffer in entry.kept:
            given = sequences * (entry.sequence_pages if buffer.kind == "cache" else 1)
            count = max(pages if buffer.kind == "cache" else slots, given)
            shape = count, buffer.rows // given, buffer.columns
            self.tensors[buffer.name] = torch.empty(shape, dtype=buffer.dtype, device=device)


class Batch:
    """The tables of a step. They stay where they are, so a recorded graph sees what `set` last wrote."""

    def __init__(self, entry: Entry, device: torch.device) -> None:
        self._entry = entry
        self.tables = {it.role: torch.zeros(it.size // 4, dtype=torch.int32, device=device) for it in entry.all_tables}
        # What the step needs of the inputs and of the cache.
        self.tokens = self.pages = self.slots = 0

    def _check(self, chunks: Sequence[Chunk]) -> None:
        entry, counts = self._entry, [it.tokens for it in chunks]
        if entry.is_ragged and not 0 < sum(counts) <= entry.rows:
            raise Error(f"a step has 1 to {entry.rows} tokens, not {sum(counts)}; max_rows sets the limit")
        if not entry.is_ragged and counts != (exact := [entry.rows // entry.sequences] * entry.sequences):
            raise Error(f"the bundle takes sequences of exactly {exact} tokens, not {counts}; compile it with max_rows")
        for index, chunk in enumerate(chunks):
            end = chunk.start + chunk.tokens
            if chunk.tokens < 1 or min(chunk.start, chunk.slot, *chunk.pages) < 0:
                raise Error(f"sequence {index} needs a token, and no negative start, slot or page")
            if end > entry.context:
                raise Error(f"sequence {index} would have {end} tokens, but the context is {entry.context}")
            if "pages" in self.tables and len(chunk.pages) * entry.page_tokens < end:
                raise Error(f"sequence {index} has too few pages for {end} tokens, at {entry.page_tokens} in a page")
        if "slots" in self.tables and len({it.slot for it in chunks}) < len(chunks):
            raise Error("each sequence of a step needs a slot of its own")

    def set(self, chunks: Sequence[Chunk], *, all_logits: bool = False) -> "Batch":
        """Describes a step. It has logits for the last token of each sequence, or else for every token."""
        self._check(chunks)
        starts = [0, *itertools.accumulate(it.tokens for it in chunks)]
        wanted = list(range(starts[-1])) if all_logits else [end - 1 for end in starts[1:]]
        width = self._entry.sequence_pages
        contents = {
            "counts": [starts[-1], len(wanted)],
            "positions": [it.start + offset for it in chunks for offset in range(it.tokens)],
            "sequences": [index for index, it in enumerate(chunks) for _ in range(it.tokens)],
            "starts": starts,
            "wanted": wanted,
            "pages": [page for it in chunks for page in [*it.pages, *[0] * width][:width]],
            "slots": [it.slot for it in chunks],
        }
        for role, table in self.tables.items():
            table[: len(contents[role])].copy_(torch.tensor(contents[role], dtype=torch.int32))
        self.tokens = starts[-1]
        self.pages, self.slots = (max(contents[it]) + 1 if it in self.tables else 0 for it in ("pages", "slots"))
        return self


@dataclasses.dataclass
class Pool:
    """Lends pages and slots to sequences."""

    page_tokens: int
    free_pages: list[int]
    free_slots: list[int]
    # The last step of each sequence.
    held: dict[Hashable, Chunk] = dataclasses.field(default_factory=dict)

    def plan(self, counts: Mapping[Hashable, int]) -> dict[Hashable, Chunk]:
        """Where so many more tokens of each sequence would go. Nothing is lent until `commit`."""
        pages, slots, chunks = reversed(self.free_pages), reversed(self.free_slots), {}
        for name, count in counts.items():
            last = self.held.get(name) or Chunk(0, slot=next(slots, -1))
            if last.slot < 0:
                raise Error(f"there is no room for sequence {name!r}; release one, or reserve more sequences")
            start = last.start + last.tokens
            needed = -(-(start + count) // self.page_tokens)
            own = [*last.pages, *itertools.islice(pages, needed - len(last.pages))]
            if len(own) < needed:
                raise Error(f"there is no page for sequence {name!r}; release a sequence, or reserve more pages")
            chunks[name] = Chunk(count, start, own, last.slot)
        return chunks

    def commit(self, chunks: Mapping[Hashable, Chunk]) -> None:
        for name, chunk in chunks.items():
            last = self.held.get(name)
            if last is None:
                self.free_slots.pop()
            for _ in chunk.pages[len(last.pages) if last else 0 :]:
                self.free_pages.pop()
            self.held[name] = chunk

    def release(self, name: Hashable) -> None:
        if (last := self.held.pop(name, None)) is None:
            raise Error(f"there is no sequence {name!r}")
        self.free_pages += last.pages
        self.free_slots.append(last.slot)
