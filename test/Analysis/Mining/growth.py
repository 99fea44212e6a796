# RUN: %pytest %s
"""A table of deep cones grows with its rows, and still says what each tree is."""

import re
from functools import cache

from harness import dump, page, report

DEPTH = 48
OPTIONS = f"mine=patterns max-depth={DEPTH}"


@cache
def layers():
    """Residual layers with twin branches, so that even the cones that reach the input repeat."""
    nodes = [("in", [])]
    for x in range(0, 6 * 60, 6):
        nodes += [("Norm", [x]), ("Project", [x + 1]), ("Project", [x + 1]), ("Mul", [x + 2, x + 3])]
        nodes += [("Project", [x + 4]), ("Add", [x, x + 5])]
    return nodes


@cache
def mined(top):
    return report("rlx-cone-report", dump(layers()), f"{OPTIONS} top={top} min-count=1")


def test_names_that_last_spell_the_trees_of_the_graph():
    ids = {}

    def intern(label, *children):
        return ids.setdefault((label, *children), len(ids))

    levels = [[intern(label) for label, _ in layers()]]
    for _ in range(DEPTH):
        levels.append([intern(label, *(levels[-1][i] for i in inputs)) for label, inputs in layers()])

    names = {}

    def read(text):
        stack = [[]]
        for token in re.findall(r"[^(),]+\(?|\)", text):
            if token.endswith("("):
                stack.append([token[:-1]])
            else:
                done = intern(*stack.pop()) if token == ")" else names[token] if "$" in token else intern(token)
                stack[-1].append(done)
        return stack[0][0]

    for row in mined(0)["patterns"]:
        *definitions, root = row["tree"].split("; ")
        for name, text in (definition.split("=") for definition in definitions):
            assert not (name.startswith("$$") and name in names)
            names[name] = read(text)
        assert read(root) == levels[row["depth"]][row["sites"][0]]
    assert "$$1" in names


def test_a_long_table_takes_little_for_each_row():
    text = page(dump(layers()), f"{OPTIONS} top=0 min-count=1", "rlx-cone-report")
    assert len(text) < 2**20 + 400 * len(mined(0)["patterns"]) and "two dollar signs" in text


def test_a_short_table_has_the_first_rows_and_each_stands_alone():
    assert mined(5)["patterns"] == mined(0)["patterns"][:5]
    assert "$$" not in str(mined(5)) and not mined(5)["assumptions"]
