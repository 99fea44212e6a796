# RUN: %pytest %s
"""No two headers define a type of one name: the linker would quietly merge their inline functions."""

import re
from collections import Counter

from harness import ROOT

DEFINITION = re.compile(r"^(?:struct|class|enum class) (\w+)(?: :.*)?\s*\{", re.MULTILINE)


def test_each_type_is_defined_by_one_header():
    headers = [*(ROOT / "include").rglob("*.h"), *(ROOT / "lib").rglob("*.h")]
    names = Counter(name for header in headers for name in DEFINITION.findall(header.read_text()))
    assert names["Bundle"] == 1
    assert not [name for name, count in names.items() if count > 1]
