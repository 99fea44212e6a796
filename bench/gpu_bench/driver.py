"""The few calls of libcuda that it takes to launch a kernel. The context is the one that PyTorch uses."""

import ctypes
from collections.abc import Mapping, Sequence
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint32, c_uint64, c_void_p
from dataclasses import dataclass
from pathlib import Path

from . import cuda_types as cu

ELEMENT_TYPES = {1: cu.TENSOR_MAP_DATA_TYPE_UINT8, 2: cu.TENSOR_MAP_DATA_TYPE_UINT16}
SWIZZLES = {
    0: cu.TENSOR_MAP_SWIZZLE_NONE,
    32: cu.TENSOR_MAP_SWIZZLE_32B,
    64: cu.TENSOR_MAP_SWIZZLE_64B,
    128: cu.TENSOR_MAP_SWIZZLE_128B,
}


@dataclass(frozen=True)
class Launch:
    function: c_void_p
    grid: Sequence[int]
    threads: int
    arguments: Sequence[int | cu.TensorMap]
    """Addresses, and maps."""
    dynamic_shared_bytes: int = 0
    is_dependent: bool = False


class BenchError(Exception):
    """What the user is told, without a traceback."""


class Driver:
    def __init__(self) -> None:
        try:
            self.library = ctypes.CDLL("libcuda.so.1")
        except OSError as error:
            raise BenchError(f"the NVIDIA driver is not installed ({error})") from None
        device, major, minor = c_int(), c_int(), c_int()
        name = ctypes.create_string_buffer(256)
        self.call("cuInit", 0)
        self.call("cuDeviceGet", byref(device), 0)
        self.call("cuDeviceGetName", name, len(name), device)
        self.call("cuDeviceGetAttribute", byref(major), cu.DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device)
        self.call("cuDeviceGetAttribute", byref(minor), cu.DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device)
        self.device, self.name = device, name.value.decode()
        self.arch = f"sm_{major.value}{minor.value}"

    def call(self, function: str, *arguments: object) -> None:
        if code := getattr(self.library, function)(*arguments):
            name = c_char_p()
            self.library.cuGetErrorName(code, byref(name))
            raise BenchError(f"{function} failed with {name.value.decode() if name.value else code}")

    def enter_context(self) -> None:
        """Only a worker does this, since a GPU may allow one process at a time to have a context."""
        context = c_void_p()
        self.call("cuDevicePrimaryCtxRetain", byref(context), self.device)
        self.call("cuCtxSetCurrent", context)

    def load(self, path: Path, name: str, dynamic_shared_bytes: int = 0) -> c_void_p:
        module, function = c_void_p(), c_void_p()
        log = ctypes.create_string_buffer(8192)
        keys = (c_int * 2)(cu.JIT_ERROR_LOG_BUFFER, cu.JIT_ERROR_LOG_BUFFER_SIZE_BYTES)
        values = (c_void_p * 2)(ctypes.addressof(log), len(log) - 1)
        try:
            self.call("cuModuleLoadDataEx", byref(module), path.read_bytes(), 2, keys, values)
        except BenchError as error:
            raise BenchError(f"{path}: {error}\n{log.value.decode(errors='replace')}") from None
        self.call("cuModuleGetFunction", byref(function), module, name.encode())
        if dynamic_shared_bytes:
            limit = cu.FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            self.call("cuFuncSetAttribute", function, limit, dynamic_shared_bytes)
        return function

    def encode_tensor_map(self, tiling: Mapping[str, int], address: int, size: int) -> cu.TensorMap:
        """`tiling` is an entry of a kernel's `tensor_maps`, and the buffer has `size` bytes."""
        result, pitch = cu.allocate_tensor_map(), tiling["columns"] * tiling["element_bytes"]
        self.call(
            "cuTensorMapEncodeTiled",
            byref(result),
            ELEMENT_TYPES[tiling["element_bytes"]],
            2,
            c_void_p(address),
            (c_uint64 * 2)(tiling["columns"], size // pitch),
            (c_uint64 * 1)(pitch),
            (c_uint32 * 2)(tiling["box_columns"], tiling["box_rows"]),
            (c_uint32 * 2)(1, 1),
            cu.TENSOR_MAP_INTERLEAVE_NONE,
            SWIZZLES[tiling["swizzle_bytes"]],
            cu.TENSOR_MAP_L2_PROMOTION_L2_128B,
            cu.TENSOR_MAP_FLOAT_OOB_FILL_NONE,
        )
        return result

    def launch(self, launch: Launch, stream: int = 0) -> None:
        values = [c_uint64(own) if isinstance(own, int) else own for own in launch.arguments]
        pointers = (c_void_p * len(values))(*map(ctypes.addressof, values))
        sizes = (*launch.grid, launch.threads, 1, 1, launch.dynamic_shared_bytes)
        if not launch.is_dependent:
            self.call("cuLaunchKernel", launch.function, *sizes, c_void_p(stream), pointers, None)
            return
        attribute = cu.LaunchAttribute(cu.LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)
        attribute.value.programmaticStreamSerializationAllowed = 1
        config = cu.LaunchConfig(*sizes, stream, ctypes.pointer(attribute), 1)
        self.call("cuLaunchKernelEx", byref(config), launch.function, pointers, None)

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
