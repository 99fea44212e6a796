"""bench/gpu without a GPU: its clock runs each rival once, and then says 8 us for RLX and 6 for any other.

The Python that runs this must have PyTorch, and the mock driver must take the host's addresses.
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "bench"))


class ScriptedClock:
    device, cache_bytes, stream = "cpu", 100000, 0

    def record(self, calls):
        return calls

    def time(self, rivals):
        for calls in rivals:
            calls[0]()
        return [8] + [6] * (len(rivals) - 1)


if sys.argv[1] == "worker":
    import torch
    from gpu_bench import worker

    # Inductor would take a minute to build for the CPU.
    torch.compile = lambda function, **options: function
    worker.serve(ScriptedClock)
else:
    from gpu_bench import main

    sys.exit(main.main([sys.executable, __file__, "worker"]))
