# RUN: %pytest %s
"""A folder of sources is small enough to take in at a glance."""

from collections import Counter

from harness import ROOT

MOST_FILES = 22


def test_no_folder_of_lib_holds_too_many_files():
    counts = Counter(str(path.parent.relative_to(ROOT)) for path in (ROOT / "lib").rglob("*") if path.is_file())
    assert counts["lib/Support"] > 0
    assert not {folder: count for folder, count in counts.items() if count > MOST_FILES}
