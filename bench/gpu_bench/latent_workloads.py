"""MLA and its indexer: their functions, what is checked and what is timed."""

from typing import NamedTuple

from .jobs import COPY, Json
from .workloads import BATCH, Workload, aim, function, rows, weight

# The absorbed query, the probabilities and the mixed latents are each rounded to bf16.
MLA_TOLERANCE = 2e-2
CONTEXT, LONG_CONTEXT, CHOSEN = 4096, 32768, 2048


class Mla(NamedTuple):
    """The defaults are those of DeepSeek-V3."""

    heads: int
    latent: int = 512
    rope: int = 64
    dim: int = 128
    element: str = "bf16"
    chosen: int = 0


def latents(dim: int, format: str) -> str:
    return f"!rlx.latent_cache<dim = {dim}, {format}>"


def attend(name: str, m: Mla, options: str, **more: object) -> Workload:
    scale, query = (m.dim + m.rope) ** -0.5, rows(m.heads * m.dim)
    operands = [query, rows(m.heads * m.rope), latents(m.latent + m.rope, m.element)]
    operands += [weight(f"{2 * m.heads * m.dim}x{m.latent}"), BATCH] + [rows(m.chosen, "i32")] * bool(m.chosen)
    op = f"latent_attention %a0, %a1, %a2, %a3, %a4 {'at %a5' * bool(m.chosen)} {{scale = {scale:.17e}}}"
    # With keys no larger than the RoPE keys, both have a say in the scores.
    settings: Json = {"heads": m.heads, "scale": scale, "normals": {"w": (0, m.latent**-0.5)}}
    return Workload(name, "mla", function(op, operands, query), options, settings | more)


def select(name: str, heads: int, dim: int, chosen: int, element: str, options: str, **more: object) -> Workload:
    operands = [rows(heads * dim), rows(heads), latents(dim, f"{element}, index = true"), BATCH]
    text = function("index_select %a0, %a1, %a2, %a3", operands, rows(chosen, "i32"))
    return Workload(name, "indexer", text, options, more)


def check_write(name: str, element: str, **more: object) -> Workload:
    pool = latents(80, element)
    text = function("latent_write %a0, %a1 into %a2, %a3", [rows(64), rows(16), pool, BATCH], pool)
    return Workload(name, "latent_write", text, "rows=3 context=100", more)


def list_checks() -> list[Workload]:
    small, decode, prefill = Mla(3, 64, 32, 32), "rows=2 context=100", "modes=prefill prefill-rows=70"
    attentions = [
        ("mla_scalar", small, f"variant=latent_scalar {decode}"),
        ("mla_mma", small._replace(heads=20), decode),
        ("mla_mma_split", small, "rows=2 context=400"),
        ("mla_mma_fp8_token", small._replace(element="fp8<token>"), decode),
        ("mla_expanded", small, f"variant=latent_expanded {prefill}"),
        ("mla_sparse", small._replace(chosen=70), decode),
    ]
    return [
        *[attend(*own, tolerance=MLA_TOLERANCE) for own in attentions],
        # The second sequence has fewer tokens than may be chosen.
        select("indexer_bf16", 4, 32, 70, "bf16", decode, tolerance=1e-2),
        select("indexer_fp8_token", 20, 64, 37, "fp8<token>", "rows=2 context=300", tolerance=1e-2),
        check_write("latent_write", "bf16"),
        check_write("latent_write_fp8_token", "fp8<token>", tolerance=0.04),
    ]


def time_decode(m: Mla, batch: int, context: int = CONTEXT) -> Workload:
    # One sequence's cache is too small to reach any bandwidth.
    aims = [aim(0.8, COPY)] if m.heads == 16 and batch >= 64 else []
    # What the launches pass to each other does not count towards the bandwidth.
    values = batch * (context * (m.latent + m.rope) + m.heads * (2 * m.dim + m.rope)) + 2 * m.heads * m.dim * m.latent
    name = f"mla_decode_h{m.heads}_{batch}x{context}"
    return attend(name, m, f"rows={batch} context={context}", aims=aims, needed_bytes=2 * values)


def list_timings() -> list[Workload]:
    """The indexer and the chosen tokens are those of DeepSeek-V3.2."""
    prefill = f"modes=prefill prefill-rows={CONTEXT}"
    runs = {f"decode_{batch}x{LONG_CONTEXT}": f"rows={batch} context={LONG_CONTEXT}" for batch in (1, 16)}
    runs[f"prefill_{CONTEXT}"] = prefill
    return [
        *[time_decode(Mla(heads), batch) for heads in (16, 128) for batch in (1, 64, 256)],
        *[attend(f"mla_prefill_h{heads}_{CONTEXT}", Mla(heads), prefill) for heads in (16, 128)],
        *[select(f"indexer_{run}", 64, 128, CHOSEN, "fp8<token>", options) for run, options in runs.items()],
        *[attend(f"mla_sparse_{run}", Mla(128, chosen=CHOSEN), options) for run, options in runs.items()],
    ]
