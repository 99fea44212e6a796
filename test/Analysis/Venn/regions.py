# RUN: %pytest %s
"""A site is in both regions if a compared model runs its kernel at the same compile-time and policy values."""

from harness import TINY, checkpoint, sites, venn

base = checkpoint(TINY)


def target_only(changes, options=f"against={base}"):
    (run,) = venn(checkpoint(TINY | changes), f"modes=decode {options}")["runs"]
    return {name for name, site in sites(run).items() if site["region"] == "target_only"}


def test_a_model_shares_every_site_with_itself():
    assert target_only({}) == set()


def test_widths_are_arguments_of_the_kernels():
    assert target_only({"intermediate_size": 1024, "vocab_size": 2000}) == set()


def test_a_head_size_is_compiled_in():
    assert target_only({"head_dim": 128}) == {"attn.attend"}


def test_another_activation_is_another_kernel():
    assert target_only({"hidden_act": "gelu"}) == {"ffn.act"}


def test_any_compared_model_will_do():
    gelu = checkpoint(TINY | {"hidden_act": "gelu"})
    assert target_only({"hidden_act": "gelu"}, f"against={base},{gelu}") == set()


def test_nothing_is_shared_without_a_compared_model():
    assert {"attn.q", "attn.attend", "head.argmax"} <= target_only({}, "")


def test_only_the_very_same_op_is_shared_where_the_kernel_is_unknown():
    assert target_only({"vocab_size": 2000}, f"against={base} library=mlx") == {
        "embed.lookup",
        "head.lm_head",
        "head.argmax",
    }
