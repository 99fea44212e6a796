"""Measure `rlx verify`. Usage: verify.py [hidden | held-out | TYPE... | --known FOLDER...]

Run it with a Python that has PyTorch and transformers, and can import rlx.

For each type, the search loses its architecture file and those that extend it, and gets transformers' default config
under another name, as remote code. With --known, each folder's config is verified as it is.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

# The PyTorch of conda needs a newer C++ library than RLX does, so it has to load first.
import torch  # noqa: F401  # isort: skip
import transformers
from rlx import Error, _verify

sys.path.append(str(Path(__file__).resolve().parents[1] / "test/Python/Inputs/verify"))
from disguise import default_config, disguise  # type: ignore[import-not-found]  # noqa: E402

LIMIT_S = 120
SETS = {
    "hidden": "qwen3 gemma2 gpt2 phi olmo2 mixtral deepseek_v3 granite jamba gpt_oss",
    # Drawn at random from the other types whose logits are tested. The search was not developed on these.
    "held-out": """axk2 cohere2 deepseek_v4 gemma3_text glm4_moe gpt_bigcode gpt_neox granitemoeshared hy_v3 hyperclovax
    kimi_linear mamba2 mellum minicpm3 minimax mpt olmo_hybrid step3p7 vaultgemma zamba2""",
}


def attempt(name: str, folder: Path, hidden: list[str]) -> bool:
    start, cpu_start = time.perf_counter(), sum(os.times()[:4])
    try:
        result = _verify.verify(folder, trust_remote_code=bool(hidden), hidden=hidden).to_dict()
        is_proven = result["proven"] and not (hidden and result["provisional"])
        remark = " ".join([result["first_difference"] or "", *result["reasons"]])
    except Error as error:
        is_proven, remark = False, f"error: {error.diagnostic.message}"
    seconds, cpu_seconds = time.perf_counter() - start, sum(os.times()[:4]) - cpu_start
    times = f"{seconds:4.0f} s, {cpu_seconds:3.0f} s of CPU"
    print(f"{name:52} {'proven' if is_proven else 'not proven':10} {times}  {remark[:200]}", flush=True)
    return bool(is_proven) and seconds < LIMIT_S


def hide(kind: str, number: int) -> bool:
    config = default_config(kind)
    text_type = config.get("text_config", config)["model_type"]
    with tempfile.TemporaryDirectory() as scratch:
        folder = disguise(config, Path(scratch, "model"), name=f"Finch{number}")
        return attempt(kind, folder, [it.removesuffix("_text") for it in (kind, text_type)])


def main(arguments: list[str]) -> None:
    transformers.logging.set_verbosity_error()
    if arguments[:1] == ["--known"]:
        passed = [attempt(Path(it).name, Path(it), []) for it in arguments[1:]]
    else:
        kinds = " ".join(SETS.get(it, it) for it in arguments or ["hidden"]).split()
        passed = [hide(kind, number) for number, kind in enumerate(kinds)]
    print(f"{sum(passed)} of {len(passed)} proven within {LIMIT_S} s each")


if __name__ == "__main__":
    main(sys.argv[1:])
