# RUN: %python %s
"""No two headers define a type of one name: the linker would quietly merge their inline functions."""

import re
from collections import Counter

from harness import ROOT

headers = [*(ROOT / "include").rglob("*.h"), *(ROOT / "lib").rglob("*.h")]
DEFINITION = re.compile(r"^(?:struct|class|enum class) (\w+)(?: :.*)?\s*\{", re.MULTILINE)
names = Counter(name for header in headers for name in DEFINITION.findall(header.read_text()))
assert names["Bundle"] == 1 and max(names.values()) == 1, names.most_common(3)
