# REQUIRES: shared-data
# RUN: %pytest %s
"""On a library that runs Llama and DeepSeek-V3 and nothing else, the work list names what a newer model adds."""

from functools import cache

import pytest
from harness import EXAMPLES, SHARED, page, saved, venn

OLDER = [EXAMPLES / "llama-3.1-8b", EXAMPLES / "deepseek-v3"]
NEWS = {
    "deepseek-ai--DeepSeek-V4-Flash": {
        "rlx.hyper_connect",
        "rlx.mix_streams",
        "rlx.compress",
        "rlx.compressed_attention",
        "rlx.index_select",
        "rlx.hash_route",
        "rlx.top_k",
    },
    "moonshotai--Kimi-K3": {"rlx.gated_delta", "rlx.attend_residuals"},
    "MiniMaxAI--MiniMax-M3": {"rlx.block_select", "rlx.sparse_attention"},
}


@cache
def options():
    ops = {site["op"] for model in OLDER for run in venn(model, "cost=bound")["runs"] for site in run["sites"]}
    families = [f'[[family]]\nid = "{op[4:]}"\nop = "{op}"\npoint = [{{ source = "{op[4:]}.cu" }}]\n' for op in ops]
    header = 'schema = "rlx.library/1"\nname = "ours"\nversion = "1"\ncomplete = true\n'
    manifest = saved(header + "".join(families), "ours.toml")
    return f"library={manifest} against={','.join(map(str, OLDER))}"


@pytest.mark.parametrize("model", OLDER, ids=lambda model: model.name)
def test_the_older_models_need_nothing(model):
    assert venn(model, options())["work"] == []


@pytest.mark.parametrize("name", NEWS)
def test_the_work_list_names_each_new_mechanism(name):
    model = SHARED / "recent" / name
    report = venn(model, options())
    assert not report["provisional"] and NEWS[name] <= {job["subject"] for job in report["work"]}
    work = page(model, f"{options()} detail=all").split("\n## Work")[1].split("\n## ")[0]
    assert all(subject in work for subject in NEWS[name])
