"""Time rlx-run on a real model, if it is in the Hugging Face cache. Usage: reference.py BUILD_DIR"""

import subprocess
import sys
import time
from pathlib import Path

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def main(build: Path) -> None:
    print(f"{MODEL + ', best of 3':52}{'s':>6}")
    for prompt, new in ((1, 1), (5, 16), (5, 128), (256, 1)):
        command = [str(build / "bin/rlx-run"), MODEL, f"--tokens={list(range(prompt))}", f"--generate={new}"]
        times = []
        for _ in range(3):
            start = time.perf_counter()
            done = subprocess.run(command, capture_output=True, text=True)
            if done.returncode:
                print(f"skipped (./dev test downloads the model): {done.stderr.strip()}")
                return
            times.append(time.perf_counter() - start)
        print(f"{f'a prompt of {prompt}, {new} new':52}{min(times):6.1f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
