"""The constants and structures of cuda.h that the driver's calls take."""

import ctypes
from ctypes import POINTER, c_int, c_uint, c_uint64, c_void_p

DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR = 75, 76
JIT_ERROR_LOG_BUFFER, JIT_ERROR_LOG_BUFFER_SIZE_BYTES = 5, 6
FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES = 8
LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION = 6
TENSOR_MAP_DATA_TYPE_UINT8, TENSOR_MAP_DATA_TYPE_UINT16 = 0, 1
TENSOR_MAP_INTERLEAVE_NONE = 0
TENSOR_MAP_SWIZZLE_NONE, TENSOR_MAP_SWIZZLE_32B, TENSOR_MAP_SWIZZLE_64B, TENSOR_MAP_SWIZZLE_128B = range(4)
TENSOR_MAP_L2_PROMOTION_L2_128B = 2
TENSOR_MAP_FLOAT_OOB_FILL_NONE = 0


class LaunchAttributeValue(ctypes.Union):
    # The members that are left out hold pointers, which align the union to 8 bytes.
    _fields_ = [("pad", c_uint64 * 8), ("programmaticStreamSerializationAllowed", c_int)]


class LaunchAttribute(ctypes.Structure):
    _fields_ = [("id", c_int), ("value", LaunchAttributeValue)]


class LaunchConfig(ctypes.Structure):
    _fields_ = [
        *[(f"{what}Dim{axis}", c_uint) for what in ("grid", "block") for axis in "XYZ"],
        ("sharedMemBytes", c_uint),
        ("hStream", c_void_p),
        ("attrs", POINTER(LaunchAttribute)),
        ("numAttrs", c_uint),
    ]


class TensorMap(ctypes.Structure):
    _fields_ = [("opaque", c_uint64 * 16)]


def allocate_tensor_map() -> TensorMap:
    """A map is aligned to its size, which ctypes cannot ask for."""
    size = ctypes.sizeof(TensorMap)
    memory = ctypes.create_string_buffer(2 * size)
    return TensorMap.from_buffer(memory, -ctypes.addressof(memory) % size)
