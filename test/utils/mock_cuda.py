"""Scripts test/tools/MockCuda.cpp, and runs programs against it.

A kernel's script has its `name` and number of `arguments`, and may have:
  us            the microseconds of a launch, for one timing after another
  tag           what the log calls it
  ir, shared    an LLVM module to emulate, and its shared bytes
  maps          by the index of an argument, the tensor map that it must be
  result, bytes, fill   or else the argument to fill, how far, and with which byte
  fault, hang   how many of the graphs that start with it succeed, before one faults or never ends
MOCK_CUDA_FAIL is the name or the number of a call that fails, and MOCK_CUDA_NAME names the GPU.
With MOCK_CUDA_UNIFIED, a kernel may take any address of the host.
"""

import json
import os
import shutil
import subprocess
from pathlib import Path

from harness import saved

DRIVER = Path(shutil.which("rlx-opt")).parents[1] / "test/mock"
MAP_KEYS = ("element_bytes", "columns", "box_rows", "box_columns", "swizzle_bytes")


def script(folder, emulated=False, us=(1,), fill=0x3C, tag="-", **more):
    """Has the bundle in `folder` take `us` in all, and compute its result or else fill it.

    `more` goes into the script of its first kernel.
    """
    bundle = json.loads((folder / "bundle.json").read_text())
    for kernel in (it for it in bundle["kernels"] if it["file"]):
        launch = next(launch for launch in bundle["launches"] if launch["kernel"] == kernel["name"])
        arguments, path = launch["arguments"], folder / kernel["file"]
        lines = {"name": kernel["name"], "arguments": len(arguments), "tag": tag, "shared": kernel["shared_bytes"]}
        lines["maps"] = {own["argument"]: [own[key] for key in MAP_KEYS] for own in kernel.get("tensor_maps", [])}
        if launch is bundle["launches"][0]:
            lines |= {"us": list(us)} | more
        if emulated:
            lines["ir"] = str(path.with_suffix(".ll"))
        elif fill is not None and (result := bundle["results"][0]) in arguments:
            lines |= {"result": arguments.index(result), "bytes": bundle["buffers"][result]["bytes"], "fill": fill}
        text = path.read_text()
        path.write_text(
            f"// mock {json.dumps(lines)}\n" + (text.split("\n", 1)[1] if text.startswith("// mock") else text)
        )


def drive(*command, text=True, **variables):
    """The finished process, with the driver's `log`."""
    log = saved("")
    environment = {f"MOCK_CUDA_{name.upper()}": str(value) for name, value in (variables | {"log": log}).items()}
    environment = os.environ | environment | {"LD_LIBRARY_PATH": str(DRIVER)}
    done = subprocess.run(list(map(str, command)), capture_output=True, text=text, env=environment)
    done.log = log.read_text().splitlines()
    return done
