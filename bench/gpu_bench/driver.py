"""The few calls of libcuda that it takes to launch a kernel. The context is the one that PyTorch uses."""

import ctypes
from collections.abc import Sequence
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from pathlib import Path

# From cuda.h.
COMPUTE_CAPABILITY_MAJOR, COMPUTE_CAPABILITY_MINOR = 75, 76
JIT_ERROR_LOG_BUFFER, JIT_ERROR_LOG_BUFFER_SIZE_BYTES = 5, 6


class BenchError(Exception):
    """What the user is told, without a traceback."""


class Driver:
    def __init__(self) -> None:
        try:
            self.library = ctypes.CDLL("libcuda.so.1")
        except OSError as error:
            raise BenchError(f"the NVIDIA driver is not installed ({error})") from None
        device, major, minor, context = c_int(), c_int(), c_int(), c_void_p()
        name = ctypes.create_string_buffer(256)
        self.call("cuInit", 0)
        self.call("cuDeviceGet", byref(device), 0)
        self.call("cuDeviceGetName", name, len(name), device)
        self.call("cuDeviceGetAttribute", byref(major), COMPUTE_CAPABILITY_MAJOR, device)
        self.call("cuDeviceGetAttribute", byref(minor), COMPUTE_CAPABILITY_MINOR, device)
        self.call("cuDevicePrimaryCtxRetain", byref(context), device)
        self.call("cuCtxSetCurrent", context)
        self.name = name.value.decode()
        self.arch = f"sm_{major.value}{minor.value}"

    def call(self, function: str, *arguments: object) -> None:
        if code := getattr(self.library, function)(*arguments):
            name = c_char_p()
            self.library.cuGetErrorName(code, byref(name))
            raise BenchError(f"{function} failed with {name.value.decode() if name.value else code}")

    def load(self, path: Path, name: str) -> c_void_p:
        module, function = c_void_p(), c_void_p()
        log = ctypes.create_string_buffer(8192)
        keys = (c_int * 2)(JIT_ERROR_LOG_BUFFER, JIT_ERROR_LOG_BUFFER_SIZE_BYTES)
        values = (c_void_p * 2)(ctypes.addressof(log), len(log) - 1)
        try:
            self.call("cuModuleLoadDataEx", byref(module), path.read_bytes(), 2, keys, values)
        except BenchError as error:
            raise BenchError(f"{path}: {error}\n{log.value.decode(errors='replace')}") from None
        self.call("cuModuleGetFunction", byref(function), module, name.encode())
        return function

    def launch(
        self, function: c_void_p, grid: Sequence[int], threads: int, addresses: Sequence[int], stream: int = 0
    ) -> None:
        values = [c_uint64(address) for address in addresses]
        pointers = (c_void_p * len(values))(*map(ctypes.addressof, values))
        self.call("cuLaunchKernel", function, *grid, threads, 1, 1, 0, c_void_p(stream), pointers, None)

    def synchronize(self) -> None:
        self.call("cuCtxSynchronize")

    def upload(self, data: bytes) -> int:
        """New memory, which lasts as long as the process."""
        address = c_uint64()
        self.call("cuMemAlloc_v2", byref(address), c_size_t(max(len(data), 1)))
        self.call("cuMemcpyHtoD_v2", address, data, c_size_t(len(data)))
        return address.value

    def download(self, address: int, size: int) -> bytes:
        data = ctypes.create_string_buffer(size)
        self.call("cuMemcpyDtoH_v2", data, c_uint64(address), c_size_t(size))
        return data.raw
