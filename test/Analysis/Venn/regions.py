# RUN: %python %s
"""A site is in both regions if a compared model runs its kernel at the same compile-time and policy values."""

from harness import TINY, checkpoint, sites, venn

base = checkpoint(TINY)


def target_only(changes, options=f"against={base}"):
    (run,) = venn(checkpoint(TINY | changes), f"modes=decode {options}")["runs"]
    return {name for name, site in sites(run).items() if site["region"] == "target_only"}


assert target_only({}) == set()
# Widths are arguments of the kernels; a head size is compiled in.
assert target_only({"intermediate_size": 1024, "vocab_size": 2000}) == set()
assert target_only({"head_dim": 128}) == {"attn.attend"}
assert target_only({"hidden_act": "gelu"}) == {"ffn.act"}
# Any compared model will do, and without one nothing is shared.
gelu = checkpoint(TINY | {"hidden_act": "gelu"})
assert target_only({"hidden_act": "gelu"}, f"against={base},{gelu}") == set()
assert {"attn.q", "attn.attend", "head.argmax"} <= target_only({}, "")
# Where the kernel is unknown, only the very same op is shared.
assert target_only({"vocab_size": 2000}, f"against={base} library=mlx") == {
    "embed.lookup",
    "head.lm_head",
    "head.argmax",
}
