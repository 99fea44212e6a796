"""Give NVIDIA's families the ranges that the timing tables cover. Usage: derive_evidence.py [--check]

A family gets evidence only where the tables' notes name it, or where vLLM has no other kernel that could have run.
"""

import json
import re
import sys
from collections import defaultdict
from collections.abc import Iterator

from measured import MEASURED, ROOT, TIMINGS, Row, read

PACKAGES = [ROOT / f"data/packages/{name}.toml" for name in ("flash-attention", "flashinfer", "vllm-nvidia")]
Entry = dict[str, object]


def span(values: list[int]) -> object:
    return values[0] if min(values) == max(values) else {"min": min(values), "max": max(values)}


def column(rows: list[Row], name: str) -> list[int]:
    return [int(row[name]) for row in rows]


def name_attention(device: str, kv: str, head_dim: int) -> str:
    if kv == "fp8" and head_dim == 192 and device in ("b200", "l40s"):
        return "triton_attention"
    if device == "b200":
        return "flashinfer_trtllm_attention"
    if device in ("h100-sxm", "h200-sxm"):
        return "flash_attention_4" if head_dim == 512 else "flash_attention_3"
    return "flashinfer_attention" if kv == "fp8" else "flash_attention_2"


def cover_attention(device: str, table: str, length: str, modes: list[str]) -> Iterator[tuple[str, Entry]]:
    groups = defaultdict(list)
    for row in read(TIMINGS / device / table):
        head_dim = int(row["head_dim"])
        groups[name_attention(device, row["kv_dtype"], head_dim), head_dim].append(row)
    for (family, head_dim), rows in sorted(groups.items()):
        windows = [window for window in column(rows, "window") if window]
        where = {
            "activation": "bf16",
            "kv": sorted({row["kv_dtype"] for row in rows}),
            "head_dim": head_dim,
            "value_dim": head_dim,
            "heads": span(column(rows, "q_heads")),
            "kv_heads": span(column(rows, "kv_heads")),
            "window": [0, span(windows)] if windows else 0,
            "chunk": 0,
            "sinks": False,
            "softcap": False,
        }
        # Triton compiles a kernel for each of these.
        if family == "triton_attention":
            where["gqa_ratio"] = sorted({int(row["q_heads"]) // int(row["kv_heads"]) for row in rows})
            where["window"] = sorted(set(column(rows, "window")))
        lengths = span(column(rows, length))
        if modes == ["prefill"]:
            yield family, {"modes": modes, "rows": lengths, "where": where}
        else:
            yield family, {"modes": modes, "rows": span(column(rows, "batch")), "context": lengths, "where": where}


def cover_gemm(device: str) -> Iterator[tuple[str, Entry]]:
    # Dynamic scales may be one a tensor or one a token. On the B200, that decides the family.
    fp8 = {"weight": "fp8/tensor", "activation": "fp8/{tensor,token}", "output": "bf16"}
    kernels = {"bf16": ("torch_linear", {"weight": "bf16", "activation": "bf16"})}
    if device == "b200":
        nvfp4 = {"weight": "nvfp4/g16", "activation": "nvfp4/g16", "output": "bf16"}
        kernels["nvfp4"] = ("flashinfer_cutedsl_nvfp4", nvfp4)
    else:
        kernels["fp8"] = ("cutlass_fp8", fp8)
    table = read(TIMINGS / device / "gemm.csv")
    for dtype, (family, formats) in kernels.items():
        if rows := [row for row in table if row["dtype"] == dtype]:
            sizes = {name: span(column(rows, name)) for name in "nk"}
            yield family, {"rows": span(column(rows, "m")), "where": formats | sizes}


def cover_experts(device: str) -> Iterator[tuple[str, Entry]]:
    """The kernel varies by model, except for bf16 before Blackwell."""
    if device == "b200":
        return
    rows = [row for row in read(TIMINGS / device / "moe.csv") if row["dtype"] == "bf16"]
    hidden, inter = column(rows, "hidden"), [int(row["inter"]) // int(row["tp"]) for row in rows]
    where: Entry = {"weight": "bf16", "activation": "bf16", "gated": True, "bias": False}
    where["top_k"] = sorted(set(column(rows, "top_k")))
    where["experts"] = span([int(row["experts"]) // int(row["ep"]) for row in rows])
    for n, k in [([2 * width for width in inter], hidden), (hidden, inter)]:
        yield "triton_moe", {"rows": span(column(rows, "tokens")), "where": where | {"n": span(n), "k": span(k)}}


def spell(value: object) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {spell(item)}" for key, item in value.items()) + " }"
    if isinstance(value, list):
        return spell(value[0]) if len(value) == 1 else "[" + ", ".join(map(spell, value)) + "]"
    return json.dumps(value)


def derive(manifest: str) -> str:
    lines: dict[str, str] = defaultdict(str)
    for device, version in MEASURED.items():
        for family, entry in [
            *cover_gemm(device),
            *cover_attention(device, "decode_attention.csv", "kv_len", ["decode", "multi_seq", "draft"]),
            *cover_attention(device, "prefill_attention.csv", "seq_len", ["prefill"]),
            *cover_experts(device),
        ]:
            lines[family] += f"  {spell({'device': device, **entry, 'source': f'aiconfigurator, vLLM {version}'})},\n"
    manifest = re.sub(r"(?ms)^evidence = \[\n.*?^\]\n", "", manifest)
    for family, entries in lines.items():
        if f'\nid = "{family}"\n' not in manifest:
            continue
        # After the family's own keys.
        end = re.compile(r"\n(?=\n|\[)").search(manifest, manifest.index(f'\nid = "{family}"\n'))
        assert end
        manifest = f"{manifest[: end.end()]}evidence = [\n{entries}]\n{manifest[end.end() :]}"
    return manifest


if __name__ == "__main__":
    for package in PACKAGES:
        present = package.read_text()
        if "--check" not in sys.argv:
            package.write_text(derive(present))
        elif derive(present) != present:
            sys.exit(f"the evidence in {package.name} is stale; run ./dev calibrate")
