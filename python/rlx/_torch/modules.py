"""The modules that `Bundle.load` gives."""

import math
from collections.abc import Hashable, Mapping, Sequence

import torch

from .._errors import Error
from .batches import Batch, Cache, Pool
from .entries import Buffer
from .program import Program, launch


class CompiledModule(torch.nn.Module):  # type: ignore[misc]
    """Sites of a model, or a whole function, with their weights. It has no backward pass."""

    def __init__(self, program: Program, weights: Sequence[torch.Tensor]) -> None:
        super().__init__()
        self._program, self._entry, self._name, self.device = program, program.entry, program.name, program.device
        self.input_names = [it.name for it in self._entry.inputs]
        self.output_names = [it.name for it in self._entry.outputs]
        numbers = [
            *(torch.tensor(it.values, dtype=torch.float32) for it in self._entry.constants),
            *(torch.tensor([program.ranks.inputs[it.name]], dtype=torch.int32) for it in self._entry.ranks),
        ]
        # They are in the kernels' layout, and so belong in no state dict.
        self._fixed = [*weights, *(it.to(self.device) for it in numbers)]

    def extra_repr(self) -> str:
        return f"{', '.join(self.input_names)} -> {', '.join(self.output_names)}, on {self.device}"

    def new_batch(self) -> Batch:
        return Batch(self._entry, self.device)

    def new_cache(self, pages: int = 1, slots: int = 1) -> Cache:
        return Cache(self._entry, pages, slots, self.device)

    def _check_input(self, buffer: Buffer, tensor: torch.Tensor) -> torch.Tensor:
        """Returns it with the buffer's type, and with its columns as the last dimension."""
        if not isinstance(tensor, torch.Tensor):
            raise TypeError(f"{buffer.name}: expected a tensor, not a {type(tensor).__name__}")
        if tensor.device != self.device:
            raise Error(f"{buffer.name}: expected a tensor on {self.device}, but it is on {tensor.device}")
        # Token ids are usually int64, and have no columns.
        if buffer.dtype == torch.int32 and tensor.dtype == torch.int64:
            tensor = tensor.to(torch.int32)
        if buffer.dtype == torch.int32 and buffer.columns == 1 and (tensor.ndim < 2 or tensor.shape[-1] != 1):
            tensor = tensor.unsqueeze(-1)
        if buffer.dtype == torch.uint8 and tensor.element_size() == 1:
            tensor = tensor.view(torch.uint8)
        if tensor.dtype != buffer.dtype:
            raise Error(f"{buffer.name}: expected {buffer.dtype}, but got {tensor.dtype}")
        if tensor.ndim == 0 or tensor.shape[-1] != buffer.columns:
            raise Error(f"{buffer.name}: expected {buffer.columns} columns, but got shape {tuple(tensor.shape)}")
        return tensor.detach()

    def _count_tokens(self, inputs: Sequence[torch.Tensor]) -> int:
        entry = self._entry
        counts = [math.prod(it.shape[:-1]) for it in inputs]
        tokens = counts[0] * entry.rows // entry.inputs[0].rows if entry.is_ragged and inputs else entry.rows
        if tokens > entry.rows:
            raise Error(f"{entry.inputs[0].name}: has {tokens} tokens, but max_rows is {entry.rows}")
        for buffer, count in zip(entry.inputs, counts, strict=True):
            if count != (rows := entry.count_rows(buffer, tokens)):
                advice = "" if entry.is_ragged else "; for any number of tokens, compile with max_rows"
                raise Error(f"{buffer.name}: expected {rows} rows, but got {count}{advice}")
        return tokens

    def _list_tables(self, tokens: int, batch: Batch | None) -> list[torch.Tensor]:
        entry = self._entry
        if batch is None:
            if entry.needs_batch:
                raise Error("these kernels need a batch; make one with new_batch, and call its set")
            return [torch.full((2,), tokens, dtype=torch.int32, device=self.device) for _ in entry.tables]
        if any(it.role not in batch.tables or batch.tables[it.role].numel() * 4 != it.size for it in entry.tables):
            raise Error("the batch was made for other kernels")
        return [batch.tables[it.role] for it in entry.tables]

    def _list_kept(self, cache: Cache | None) -> list[torch.Tensor]:
        tensors = {} if cache is None else cache.tensors
        for buffer in self._entry.kept:
            tensor = tensors.get(buffer.name)
            if tensor is None or (tensor.dtype, tensor.shape[-1]) != (buffer.dtype, buffer.columns):
                raise Error(f"these kernels need a cache that holds {buffer.name}; make one with new_cache")
        return [tensors[it.name] for it in self._entry.kept]

    @staticmethod
    def _check_room(tokens: int, batch: Batch, cache: Cache | None) -> None:
        """Kernels take the tables on trust."""
        if not 0 < batch.tokens <= tokens:
            raise Error(f"the batch has {batch.tokens} tokens, but the inputs have {tokens}")
        if cache is not None and (batch.pages > cache.pages or batch.slots > cache.slots):
            raise Error(
                f"the batch needs {batch.pages} pages and {batch.slots} slots, "
                f"but the cache has {cache.pages} and {cache.slots}"
            )

    def _shape_output(self, buffer: Buffer, whole: torch.Tensor, tokens: int, leading: Sequence[int]) -> torch.Tensor:
        rows = self._entry.count_rows(buffer, tokens)
        if rows == math.prod(leading):
            return whole[:rows].view(*leading, buffer.columns)
        # Each token has a row for each of its experts.
        if tokens == math.prod(leading) and rows > tokens and rows % tokens == 0:
            return whole[:rows].view(*leading, rows // tokens, buffer.columns)
        return whole[:rows]

    def forward(
        self, *inputs: torch.Tensor, batch: Batch | None = None, cache: Cache | None = None
    ) -> torch.Tensor | tuple[torch.Tensor, ...]:
        """Takes `input_names` and gives `output_names`. Tokens may span several leading dimensions."""
        entry = self._entry
        if len(inputs) != len(entry.inputs):
            raise TypeError(f"expected {len(entry.inputs)} tensors ({', '.join(self.input_names)}), not {len(inputs)}")
        checked = [self._check_input(*it) for it in zip(entry.inputs, inputs, strict=True)]
        tokens = self._count_tokens(checked)
        tables, kept = self._list_tables(tokens, batch), self._list_kept(cache)
        # A compiled call serves every batch, and so cannot depend on this one.
        if batch is not None and not torch.compiler.is_compiling():
            self._check_room(tokens, batch, cache)

        # Kernels may read a whole tile, of which the step uses only the start.
        matrices = [it.reshape(-1, buffer.columns) for buffer, it in zip(entry.inputs, checked, strict=True)]
        padded = [
            it.contiguous() if len(it) == buffer.rows else torch.nn.functional.pad(it, (0, 0, 0, buffer.rows - len(it)))
            for buffer, it in zip(entry.inputs, matrices, strict=True)
        ]
        outputs = [torch.empty(it.rows, it.columns, dtype=it.dtype, device=self.device) for it in entry.outputs]
        launch(self._name, tokens, [*padded, *tables, *self._fixed], [*outputs, *kept])
        leading = checked[0].shape[:-1] if checked else (tokens,)
        results = tuple(self._shape_output(*it, tokens, leading) for it in zip(entry.outputs, outputs, strict=True))
        return results[0] if len(results) == 1 else results


class CompiledModel(CompiledModule):
    """A whole model. `forward` takes token ids, and gives logits and the best tokens. `step` tracks sequences."""

    _pool: Pool | None = None

    def reserve(self, sequences: int = 8, pages: int | None = None) -> None:
        """Forgets all sequences, and makes room for so many. By default, each can fill the context."""
        entry = self._entry
        if not entry.is_ragged:
            raise Error("step needs a bundle that was compiled with max_rows")
        pages = sequences * entry.sequence_pages if pages is None else pages
        self._batch, self._cache = self.new_batch(), self.new_cache(pages, sequences)
        self._pool = Pool(entry.page_tokens, list(range(pages))[::-1], list(range(sequences))[::-1])

    def _get_pool(self) -> Pool:
        if self._pool is None:
            self.reserve()
        assert self._pool is not None
        return self._pool

    def step(
        self, tokens: Mapping[Hashable, Sequence[int]], *, all_logits: bool = False
    ) -> dict[Hashable, torch.Tensor]:
        """Appends tokens to each sequence, which a new name starts. Gives the logits of its last one, or of all."""
        pool, vocabulary = self._get_pool(), self._entry.outputs[0].columns
        ids = [int(token) for own in tokens.values() for token in own]
        if (wrong := next((it for it in ids if not 0 <= it < vocabulary), None)) is not None:
            raise Error(f"token {wrong} is out of range: the model has tokens 0 to {vocabulary - 1}")
        chunks = pool.plan({name: len(own) for name, own in tokens.items()})
        self._batch.set(list(chunks.values()), all_logits=all_logits)
        results = self(torch.tensor(ids, dtype=torch.int32, device=self.device), batch=self._batch, cache=self._cache)
        pool.commit(chunks)

        counts = [it.tokens if all_logits else 1 for it in chunks.values()]
        # A view would hold on to the room for `max_rows` rows.
        logits = (results[0] if isinstance(results, tuple) else results)[: sum(counts)].clone()
        return dict(zip(chunks, logits.split(counts) if all_logits else logits, strict=True))

    def release(self, sequence: Hashable) -> None:
        """Ends a sequence, so that others can have its pages and its slot."""
        self._get_pool().release(sequence)
