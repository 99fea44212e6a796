# REQUIRES: browser
# RUN: %pytest %s
"""The diagram of every family on every target, as Chromium lays it out. Drawing one also validates it."""

import os
import struct
import xml.etree.ElementTree as ElementTree
from functools import cache
from itertools import combinations

import pytest
from browser import chromium, figures, html
from drawing import CASES, draw
from harness import EXAMPLES, report
from products import AMD, NVIDIA, linear, module

MEASURE = """(text) => {
  document.body.innerHTML = text;
  const box = (node) => { const {x, y, width, height} = node.getBBox(); return [x, y, x + width, y + height]; };
  const svg = document.querySelector("svg");
  return {
    canvas: [0, 0, svg.width.baseVal.value, svg.height.baseVal.value],
    texts: [...svg.querySelectorAll("text")].map(box),
    items: [...svg.querySelectorAll("g[id]")].map((group) => ({
      name: Object.entries(group.dataset)[0],
      box: group.querySelector("rect") && box(group.querySelector("rect")),
      texts: [...group.querySelectorAll("text")].map(box),
      path: [...(group.querySelector("polyline")?.points ?? [])].map(({x, y}) => [x, y]),
    })),
  };
}"""


def overlap(a, b, slack=0.5):
    return a[0] < b[2] - slack and b[0] < a[2] - slack and a[1] < b[3] - slack and b[1] < a[3] - slack


def inside(a, b):
    return b[0] - 0.5 <= a[0] and a[2] <= b[2] + 0.5 and b[1] - 0.5 <= a[1] and a[3] <= b[3] + 0.5


def check(page, spec, path):
    root = ElementTree.parse(path).getroot()
    assert root.get("role") == "img" and root.find("{*}title").text == spec["title"] and root.find("{*}desc").text
    seen = page.evaluate(MEASURE, path.read_text())
    assert list(struct.unpack(">II", path.with_suffix(".png").read_bytes()[16:24])) == seen["canvas"][2:]

    kinds = ["role", "operation", "handoff", "allocation", "resource"]
    wanted = [(f"{kind}Id", part["id"]) for kind in kinds for part in spec[f"{kind}s"]]
    wanted += [("labelId", part["id"]) for part in spec["handoffs"]]
    wanted += [("phaseId", name) for name in ("prologue", "mainloop", "epilogue")]
    assert sorted(tuple(item["name"]) for item in seen["items"]) == sorted(wanted)
    items = {tuple(item["name"]): item for item in seen["items"]}

    for name, item in items.items():
        assert not item["box"] or inside(item["box"], seen["canvas"]), name
        assert all(inside(text, item["box"]) for text in item["texts"]), name
    solid = [item for (kind, _), item in items.items() if kind in ("operationId", "resourceId", "labelId", "phaseId")]
    for a, b in combinations(solid, 2):
        assert not overlap(a["box"], b["box"]), (a["name"], b["name"])
    assert all(inside(text, seen["canvas"]) for text in seen["texts"])
    assert not any(overlap(a, b, 1) for a, b in combinations(seen["texts"], 2))

    boxes = {name: item["box"] for (kind, name), item in items.items() if kind == "operationId"}
    for operation in spec["operations"]:
        box, phase = boxes[operation["id"]], items["phaseId", operation["phase"]]["box"]
        assert inside(box, items["roleId", operation["role"]]["box"]) and phase[0] <= box[0] and box[2] <= phase[2]
    for resource in spec["resources"]:
        bar = items["resourceId", resource["id"]]["box"]
        assert abs(bar[0] - boxes[resource["from"]][0]) + abs(bar[2] - boxes[resource["until"]][2]) < 0.1
    for handoff in spec["handoffs"]:
        spots = items["handoffId", handoff["id"]]["path"]
        for (x, y), box in [(spots[0], boxes[handoff["from"]]), (spots[-1], boxes[handoff["to"]])]:
            assert box[0] < x < box[2] and min(abs(y - box[1]), abs(y - box[3])) < 0.1, handoff["id"]
        for (x, y), (u, v) in zip(spots, spots[1:], strict=False):
            segment = [min(x, u) - 1, min(y, v), max(x, u) + 1, max(y, v)]
            assert not any(overlap(segment, box) for box in boxes.values()), handoff["id"]


LLAMA = EXAMPLES / "llama-3.1-8b"


def drawings():
    """The model and the options of each drawing, by name."""
    found = {"specs": (os.devnull, f"spec={','.join(map(str, (EXAMPLES / 'specs').iterdir()))}")}
    # One target of each kind has every case, and the rest have a whole model.
    for arch in ["sm_90", "gfx942", "gfx1100", "metal-m4"]:
        for index, (model, options) in enumerate(CASES):
            name = model.name if model.is_dir() else f"module{index}"
            found[f"{arch}-{name}-{options}".rstrip("-")] = model, f"device={arch} {options}"
    for arch in sorted({*NVIDIA, *AMD, "metal-m1", "metal-m2", "metal-m3"} - {"sm_90", "gfx942", "gfx1100"}):
        found[f"{arch}-{LLAMA.name}-modes=prefill"] = LLAMA, f"device={arch} modes=prefill"
    return found


DRAWINGS = drawings()


@cache
def drawn(name):
    return draw(*DRAWINGS[name])


@pytest.fixture(scope="module")
def page():
    with chromium() as browser:
        yield browser.new_page()


@pytest.mark.parametrize("name", DRAWINGS)
def test_a_diagram_shows_every_part_and_nothing_overlaps(page, name):
    assert drawn(name)
    for spec, path in drawn(name):
        print(spec["arch"], spec["id"])
        check(page, spec, path)


def test_every_family_is_drawn():
    families = {
        "stream",
        "wgmma",
        "mma8",
        "gemv",
        "mma",
        "tiled",
        "naive",
        "rows",
        "finish",
        "sort",
        "maxima",
        "attention",
    }
    families |= {"conv", "scan", "chunks", "pass", "absorb", "latent", "project", "expand", "join", "indexer", "top"}
    assert {spec["id"].split("_")[0] for name in DRAWINGS for spec, _ in drawn(name)} >= families


@pytest.mark.parametrize("tile, stages, kib", [("64x64", 2, 8), ("64x64", 5, 8), ("128x64", 3, 12)])
def test_the_picture_follows_the_kernel(tile, stages, kib):
    # A stage holds 32 columns of 2 bytes for each row of both tiles.
    ((spec, path),) = draw(module(linear(4096, 4096, 4096)), f"variant=matmul_mma:{tile}x32_w2x2_s{stages}")
    text = path.read_text()
    assert [f"stage {stage} · {kib} KiB" in text for stage in range(6)] == [stage < stages for stage in range(6)]
    assert sum(part["phase"] == "prologue" and part["kind"] == "load" for part in spec["operations"]) == stages - 1
    assert f">wait_group {stages - 2}<" in text and f">done, at j+{stages - 1}<" in text
    assert spec["loop"]["trips"] == 4096 // 32


def list_handoffs(spec):
    roles = {part["id"]: part["role"] for part in spec["operations"]}
    return {(roles[own["from"]], roles[own["to"]], own["mechanism"], own["lag"]) for own in spec["handoffs"]}


@pytest.mark.parametrize("weight, stages, lag", [("bf16", 4, 3), ("bf16", 6, 5), ("int4<group = 128>", 4, 4)])
def test_warp_roles_hand_stages_over(weight, stages, lag):
    # A plain product stays in flight for one more iteration, and so gives its stage back one later.
    ((spec, _),) = draw(module(linear(4096, 4096, 4096, weight)), f"variant=matmul_wgmma:128x128_s{stages}_c1")
    details = {role["id"]: role["detail"] for role in spec["roles"]}
    assert details["consumers"] == "256 threads" and details["weight-loader"] == "1 thread, TMA"
    for loader in ("weight-loader", "input-loader"):
        assert {(loader, "consumers", "tiles full", 0), ("consumers", loader, "tiles empty", lag)} <= list_handoffs(
            spec
        )
    waiters = {part["role"] for part in spec["operations"] if part["label"] == "wait for earlier kernels"}
    assert waiters == {"input-loader", "consumers"}


def test_prefill_attention_shows_its_softmax_under_a_product():
    [spec] = [spec for spec, _ in drawn("sm_90-qwen3-30b-a3b-modes=prefill") if spec["id"].startswith("attention")]
    loop = [part["label"] for part in spec["operations"] if part["phase"] == "mainloop" and part["role"] != "producer"]
    assert loop[1:] == ["S = Q K^T", "O += P V", "wait_group 1", "Online softmax", "wait_group 0"]
    assert {("consumers", "producer", f"{name} empty", 2) for name in "KV"} <= list_handoffs(spec)


def test_the_dispatch_report_has_a_picture_of_each_variant():
    variants = {route["choice"] for route in report("rlx-dispatch-report", LLAMA, "")["routes"]}
    pictures = ["".join(figure.itertext()) for figure in figures(html(LLAMA, name="rlx-dispatch-report"))]
    assert len(pictures) == len(variants) > 3 and all(any(f"variant: {v}" in p for p in pictures) for v in variants)
