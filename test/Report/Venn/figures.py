# REQUIRES: browser
# RUN: %pytest %s
"""The pictures of a Venn report, measured in Chromium and held against its JSON."""

import math
from itertools import combinations

import pytest
from browser import chromium, html, opened
from harness import EXAMPLES, TINY, assert_near, checkpoint, saved, venn

LLAMA, QWEN = EXAMPLES / "llama-3.1-8b", EXAMPLES / "qwen3-30b-a3b"
IN_HOUSE = f"library={EXAMPLES}/libraries/in-house.toml"
LONE_ADD = saved(f"""
  func.func @main(%x: tensor<?x8xf32>) attributes {{rlx.model = #rlx.model<name = "{"W漢" * 80}", type = "t">}} {{
    %0 = rlx.add %x, %x {{site = #rlx.site<"{"wide" * 80}">}} : tensor<?x8xf32>
    return
  }}""")
CASES = {
    "in-house-library": (QWEN, f"against={LLAMA} {IN_HOUSE}"),
    "dense-against-experts": (LLAMA, f"against={QWEN}"),
    "against-itself": (LLAMA, f"against={LLAMA} rows=1"),
    "against-two": (EXAMPLES / "deepseek-v3", f"against={LLAMA},{QWEN} device=mi300x tp=8"),
    "against-none": (EXAMPLES / "nemotron-3.5-lightning", "device=m4-max"),
    "fp8": (EXAMPLES / "qwen3-32b-fp8", f"against={LLAMA} device=b200"),
    "tiny": (checkpoint(TINY), f"against={LLAMA} rows=1"),
    "long-names": (LONE_ADD, f"against={LLAMA} {IN_HOUSE} rows=1"),
}

MEASURE = """pictures => pictures.map((svg) => {
  svg.parentElement.style.display = "block";
  const describe = (node) => {
    const {x, y, width, height} = node.getBBox();
    return {tag: node.tagName, text: node.textContent, x, y, width, height};
  };
  const texts = [...svg.querySelectorAll("text")];
  const result = {
    name: svg.ariaLabel,
    canvas: describe(svg.querySelector(".paper")),
    shapes: [...svg.querySelectorAll("circle, polygon, polyline")].map(describe),
    texts: texts.map(describe),
    lines: [...svg.querySelectorAll("polyline:not(.rule)")].flatMap((line) => Array.from({length: 101}, (_, step) => {
      const {x, y} = line.getPointAtLength((line.getTotalLength() * step) / 100);
      return {x, y, width: 0, height: 0};
    })),
    titled: [...svg.querySelectorAll("g > circle, g > polygon")].map((node) => ({
      ...describe(node), text: node.previousElementSibling.textContent, corners: node.points?.length ?? 0,
    })),
  };
  for (const text of texts) text.removeAttribute("textLength");
  return {...result, natural: texts.map(describe)};
})"""


def overlap(a, b):
    return all(a[at] < b[at] + b[size] and b[at] < a[at] + a[size] for at, size in [("x", "width"), ("y", "height")])


def centre(box):
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def check_labels(picture):
    canvas = picture["canvas"]
    for box in picture["texts"] + picture["shapes"]:
        assert 0 <= box["x"] <= canvas["width"] - box["width"], box
        assert 0 <= box["y"] <= canvas["height"] - box["height"], box
    for a, b in combinations(picture["texts"], 2):
        assert not overlap(a, b), (a, b)
    for text in picture["texts"]:
        assert not any(overlap(text, spot) for spot in picture["lines"]), f"a line crosses {text}"
    # Text is held to the estimate of its width, which must therefore not distort it.
    for held, natural in zip(picture["texts"], picture["natural"], strict=True):
        if held["text"].isascii():
            assert abs(held["width"] - natural["width"]) <= 1 + 0.08 * natural["width"], (held, natural)


def check_areas(picture, run, compared_us):
    """Integrates the lens, where the product solves its formula."""
    (xa, a), (xb, b) = [(centre(circle)[0], circle["width"] / 2) for circle in picture["titled"]]
    steps = [xa - a + 2 * a * (i + 0.5) / 4000 for i in range(4000)]
    lens = sum(2 * math.sqrt(max(0, min(a**2 - (x - xa) ** 2, b**2 - (x - xb) ** 2))) for x in steps) * 2 * a / 4000
    both = sum(site["time_us"] for site in run["sites"] if site["region"] == "both")
    areas = [math.pi * a**2 - lens, lens, math.pi * b**2 - lens]
    times = [run["total_us"] - both, both, compared_us]
    for area, time in zip(areas, times, strict=True):
        assert abs(area / sum(areas) - time / sum(times)) < 0.001, (areas, times)


def printed_time(picture, region):
    """The total at the head of a region's list."""
    texts = [box["text"] for box in picture["texts"]]
    if region not in texts:
        return 0
    head = len(texts) - texts[::-1].index(region)
    return float(texts[head + 1].removeprefix("under ").removesuffix(" µs"))


def check_list(picture, run):
    texts = [box["text"] for box in picture["texts"]]
    if len({site["region"] for site in run["sites"]}) == 1:
        assert any(text.endswith(", 100% of the target's step") for text in texts)
    longest = run["sites"][0]
    if longest["outcome"] in ["missing", "fallback"]:
        assert longest["outcome"] in texts
    assert {"missing", "fallback", "unknown"} & set(texts) <= {site["outcome"] for site in run["sites"]}


def check_markers(picture, run):
    """Reads each marker off the axes, as a person would."""
    ticks = [box for box in picture["texts"] if box["text"] in ["10", "100"]]
    (x10, _), (x100, _), (_, y10), (_, y100) = map(centre, ticks)
    sites = [site for site in run["sites"] if site["flops"] and site["bytes"]]
    shapes = set()
    for marker, site in zip(picture["titled"], sites, strict=True):
        outcome = site["outcome"].replace("off_by_default", "needs a flag")
        assert marker["text"].startswith(f"{site['site']}: {outcome}\n")
        x, y = centre(marker)
        assert_near(10 ** (1 + (x - x10) / (x100 - x10)), site["flops"] / site["bytes"], 0.02)
        assert_near(10 ** (1 + (y - y10) / (y100 - y10)), site["flops"] / site["time_us"] / 1e6, 0.15)
        assert not any(overlap(marker, text) for text in picture["texts"])
        shapes.add((site["outcome"], marker["corners"]))
    assert len({corners for _, corners in shapes}) == len(shapes)
    assert not sites or any(box["text"].startswith(sites[0]["site"][:16]) for box in picture["texts"])


CLASSES = {"shared": "measured", "shared_unmeasured": "unmeasured", "policy_variant": "new policy"}
CLASSES |= {"parameterization": "new parameters", "novel": "new kernel", "unknown": "unknown"}


def check_shares(picture, runs):
    texts = [box["text"] for box in picture["texts"]][len(runs) :]
    for start in range(0, len(texts), len(runs) + 1):
        name, *cells = texts[start : start + len(runs) + 1]
        for cell, run in zip(cells, runs, strict=True):
            share = sum(site["share"] for site in run["sites"] if CLASSES[site["class"]] == name)
            assert abs(float(cell.split()[-1].removesuffix("%")) - 100 * share) <= 0.1, (name, cell, share)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module", params=CASES)
def case(request):
    return CASES[request.param]


@pytest.fixture(scope="module")
def runs(case):
    return venn(*case)["runs"]


@pytest.fixture(scope="module")
def pictures(browser, case):
    """A Venn diagram for each run, the shares of all runs, and a roofline for each run."""
    with opened(browser, html(*case)) as page:
        return page.locator("svg").evaluate_all(MEASURE)


def test_labels_are_inside_and_clear_of_each_other(pictures):
    assert pictures
    for picture in pictures:
        check_labels(picture)


def test_shares_are_those_of_the_classes(pictures, runs):
    check_shares(pictures[len(runs)], runs)


def test_areas_are_in_proportion_to_times(pictures, runs):
    for run, diagram in zip(runs, pictures[: len(runs)], strict=True):
        check_areas(diagram, run, printed_time(diagram, "Compared only"))


def test_lists_show_the_outcomes_of_their_run(pictures, runs):
    for run, diagram in zip(runs, pictures[: len(runs)], strict=True):
        check_list(diagram, run)


def test_markers_stand_at_their_intensity_and_speed(pictures, runs):
    for run, roofline in zip(runs, pictures[len(runs) + 1 :], strict=True):
        check_markers(roofline, run)


def test_compared_only_is_target_only_when_the_two_change_places(browser):
    with opened(browser, html(LLAMA, f"against={QWEN} modes=prefill")) as page:
        diagram = page.locator("svg").evaluate_all(MEASURE)[0]
    sites = venn(QWEN, f"against={LLAMA} modes=prefill")["runs"][0]["sites"]
    expected = sum(site["time_us"] for site in sites if site["region"] == "target_only")
    assert_near(printed_time(diagram, "Compared only"), expected, 1e-4)
