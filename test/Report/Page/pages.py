# REQUIRES: browser
# RUN: %pytest %s
"""HTML reports as Chromium lays them out."""

import os
from functools import cache

import pytest
from browser import chromium, html, opened
from harness import EXAMPLES, run, saved, venn

MODEL = EXAMPLES / "qwen3-30b-a3b"
OPTIONS = f"against={EXAMPLES}/llama-3.1-8b library={EXAMPLES}/libraries/in-house.toml detail=all"
# The model, the options and the report of each page.
PAGES = {
    "venn": (MODEL, OPTIONS, "venn-report"),
    **{name: (MODEL, "", f"rlx-{name}-report") for name in ["model", "cone", "dispatch"]},
    "venn-of-deepseek": (EXAMPLES / "deepseek-v3", f"against={MODEL} device=mi300x", "venn-report"),
    "matrix": (os.devnull, f"models={EXAMPLES}", "rlx-matrix-report"),
    "provisional-venn": (EXAMPLES / "release-day", "", "venn-report"),
    "provisional-model": (EXAMPLES / "release-day", "", "rlx-model-report"),
    "venn-of-nemotron": (EXAMPLES / "nemotron-3.5-lightning", OPTIONS, "venn-report"),
}

# WCAG's ratio for every text, against all the backgrounds and washes under it.
WORST_CONTRAST = """() => {
  const parse = (color) => [...color.match(/[\\d.]+/g).map(Number), 1].slice(0, 4);
  const over = (under, [r, g, b, a]) => [r, g, b].map((value, i) => a * value + (1 - a) * under[i]);
  const linear = (value) => (value <= 10 ? value / 3294 : (value / 269 + 0.0521) ** 2.4);
  const light = ([r, g, b]) => 0.2126 * linear(r) + 0.7152 * linear(g) + 0.0722 * linear(b) + 0.05;
  const behind = (node) =>
    node ? over(behind(node.parentElement), parse(getComputedStyle(node).backgroundColor)) : [255, 255, 255];
  const drawnBehind = (text) => {
    const {x, y, width, height} = text.getBBox();
    return [...text.ownerSVGElement.querySelectorAll("rect, circle, polygon")]
      .filter((shape) => shape.isPointInFill(new DOMPoint(x + width / 2, y + height / 2)))
      .map((shape) => getComputedStyle(shape))
      .reduce((under, style) => over(under, [...parse(style.fill).slice(0, 3), +style.fillOpacity]), [0, 0, 0]);
  };
  const ratios = [...document.body.querySelectorAll(":not(script, style, title)")]
    .filter((node) => node.checkVisibility() && [...node.childNodes].some((child) => child.data?.trim()))
    .map((node) => {
      const style = getComputedStyle(node);
      const colors = node.ownerSVGElement ? [parse(style.fill), drawnBehind(node)] : [parse(style.color), behind(node)];
      const [a, b] = colors.map(light);
      return [Math.max(a / b, b / a), node.textContent];
    });
  return [...ratios.sort((a, b) => a[0] - b[0])[0], light(behind(document.body))];
}"""


@cache
def source(name):
    return html(*PAGES[name])


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    with opened(browser, source("venn")) as page:
        yield page


def test_the_extension_selects_html_and_the_bytes_repeat():
    path = saved("", "venn.html")
    for check in ["", "check=true"]:
        run(MODEL, "-o", os.devnull, f"--venn-report=output={path} {OPTIONS} {check}", check=True)
    assert path.read_text() == source("venn")


@pytest.mark.parametrize("name", PAGES)
def test_a_page_fits_the_window_and_its_links_lead_to_their_sections(browser, name):
    with opened(browser, source(name)) as page:
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        assert page.locator(".table:not(.wide)").evaluate_all(
            "all => all.every(table => table.scrollWidth <= table.clientWidth)"
        )
        assert page.locator("h1").inner_text() == page.title()
        for link in page.locator("nav a").all():
            assert page.locator(link.get_attribute("href")).inner_text().startswith(link.inner_text())


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_every_text_has_enough_contrast(browser, scheme):
    with opened(browser, source("venn"), color_scheme=scheme) as page:
        ratio, where, background = page.evaluate(WORST_CONTRAST)
        assert ratio >= 4.5 and (background > 0.5) == (scheme == "light"), (scheme, ratio, where)


def test_the_policy_forbids_other_sources(page):
    policy = page.locator("meta[http-equiv=Content-Security-Policy]").get_attribute("content")
    assert policy.startswith("default-src 'none';")


def test_the_first_screen_has_the_first_job_and_a_link_to_every_section(page):
    assert page.locator("header").get_by_text("Do first:").bounding_box()["y"] < 800
    assert page.locator("nav a").count() == page.locator("h2").count()


def column(table, title):
    index = table.locator("th").all_text_contents().index(title)
    return table.locator(f"tbody tr:visible > :nth-child({index + 1})").all_text_contents()


def test_a_table_sorts_by_keyboard_and_by_mouse(page):
    table = page.get_by_role("group", name="Run prefill")
    before = column(table, "site")
    times = sorted(column(table, "µs"), key=float)
    assert times != sorted(times)
    table.get_by_role("button", name="µs").focus()
    for order, expected in [("descending", times[::-1]), ("ascending", times)]:
        page.keyboard.press("Enter")
        assert column(table, "µs") == expected
        assert table.locator(f"th[aria-sort={order}]").all_text_contents() == ["µs"]
    table.get_by_role("button", name="site").click()
    assert column(table, "site") == sorted(before) and table.locator("th[aria-sort]").count() == 1
    page.keyboard.press("Space")
    page.keyboard.press("Space")
    assert column(table, "site") == before and table.locator("th[aria-sort]").count() == 0


def test_quantities_sort_by_their_value(page):
    for rising in [["0%", "under 0.1%", "0.1%", "+9.5%", "99.9%", "over 99.9%"], ["900 MB", "2 GB"], ["999", "1,000"]]:
        values = page.evaluate("texts => texts.map(parseQuantity)", rising)
        assert values == sorted(set(values)), rising


def test_a_filter_keeps_and_excludes_rows(page):
    table = page.get_by_role("group", name="Run prefill")
    sites = venn(MODEL, OPTIONS)["runs"][-1]["sites"]
    table.get_by_role("button", name="site").focus()
    page.keyboard.press("Shift+Tab")
    page.keyboard.type("MISSING -experts_up")
    expected = [site["site"] for site in sites if site["outcome"] == "missing" and site["site"] != "moe.experts_up"]
    assert expected and column(table, "site") == expected
    assert page.get_by_text(f"{len(expected)} of {len(sites)} rows").is_visible()


def switch_run(page):
    """The pictures that are shown after one press of an arrow key."""
    page.get_by_role("radio").first.focus()
    page.keyboard.press("ArrowRight")
    return [picture.get_attribute("aria-label") for picture in page.locator("svg:visible").all()]


def test_an_arrow_key_switches_the_pictures_to_the_next_run(page):
    assert [name.endswith("batch 16") for name in switch_run(page)] == [True, False, True]


def test_the_page_works_without_scripts(browser, page):
    rows = page.locator("tr").count()
    with opened(browser, source("venn"), java_script_enabled=False) as plain:
        assert plain.locator("tr:visible").count() == rows and plain.locator("button").count() == 0
        assert switch_run(plain)[0].endswith("batch 16")
