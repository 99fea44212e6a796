"""Runs rlx-run for the tests that are written in Python."""

import ast
import json
import math
import struct
import subprocess
from array import array

from harness import saved


def rlx_run(*arguments):
    return subprocess.run(["rlx-run", *map(str, arguments)], capture_output=True, text=True, errors="replace")


def logits(folder, prompts, *options):
    """A row for each token of each prompt."""
    path = saved(b"", "logits.npy")
    done = rlx_run(folder, f"--logits={path}", *(f"--tokens={','.join(map(str, p))}" for p in prompts), *options)
    assert done.returncode == 0, f"{folder}: {done.stderr[-2000:]}"
    data = path.read_bytes()
    start = 10 + int.from_bytes(data[8:10], "little")
    rows, width = ast.literal_eval(data[10:start].decode())["shape"]
    values = array("f", data[start:])
    assert rows == sum(map(len, prompts)) and len(values) == rows * width
    return [values[row * width : (row + 1) * width].tolist() for row in range(rows)]


def distance(actual, expected):
    """The largest relative L2 error of any row."""
    errors = [math.dist(a, e) / math.hypot(*e) for a, e in zip(actual, expected, strict=True)]
    assert all(map(math.isfinite, errors))
    return max(errors)


def pack(code, values):
    return struct.pack(f"<{len(values)}{code}", *values)


def safetensors(tensors, edit=lambda header: None):
    """The bytes of a file of {name: (dtype, shape, bytes)}, whose header `edit` may spoil."""
    header, offset = {}, 0
    for name, (dtype, shape, data) in tensors.items():
        header[name] = {"dtype": dtype, "shape": shape, "data_offsets": [offset, offset + len(data)]}
        offset += len(data)
    edit(header)
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + b"".join(data for _, _, data in tensors.values())
