"""The C API's checkpoints and loaded kernels."""

import ctypes
import weakref
from collections.abc import Sequence
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_uint32, c_void_p
from pathlib import Path

from ._errors import Error
from ._native import Output, declare, encode, take

EMULATOR = -1

_open = declare("rlxOpenCheckpoint", c_void_p, c_char_p, c_uint32, c_uint32, c_uint32, POINTER(c_void_p))
_read = declare("rlxReadWeight", c_void_p, c_void_p, c_char_p)
_close = declare("rlxCheckpointDestroy", None, c_void_p)
_load = declare("rlxLoadKernels", c_void_p, c_char_p, c_int, POINTER(c_void_p))
_launch = declare(
    "rlxLaunchKernels", c_void_p, c_void_p, c_size_t, c_size_t, POINTER(c_void_p), POINTER(c_size_t), c_void_p
)
_unload = declare("rlxKernelsDestroy", None, c_void_p)


def _check(handle: int) -> list[Output]:
    result = take(handle)
    if not result.succeeded:
        raise Error(result.diagnostics)
    return result.outputs


class Checkpoint:
    """`RlxCheckpoint`."""

    def __init__(self, path: Path, tp: int, ep: int, rank: int) -> None:
        self._handle = c_void_p()
        _check(_open(encode(path), tp, ep, rank, ctypes.byref(self._handle)))
        weakref.finalize(self, _close, self._handle)

    def read(self, weight: str) -> list[Output]:
        return _check(_read(self._handle, encode(weight)))


class Kernels:
    """`RlxKernels`."""

    def __init__(self, folder: Path, device: int) -> None:
        self._handle = c_void_p()
        _check(_load(encode(folder), device, ctypes.byref(self._handle)))
        # A GPU's kernels stay, since a stream or a recorded graph may still hold them.
        if device == EMULATOR:
            weakref.finalize(self, _unload, self._handle)

    def launch(self, launches: range, addresses: Sequence[int], sizes: Sequence[int], stream: int) -> None:
        arrays = (c_void_p * len(addresses))(*addresses), (c_size_t * len(sizes))(*sizes)
        _check(_launch(self._handle, launches.start, launches.stop, *arrays, stream))
