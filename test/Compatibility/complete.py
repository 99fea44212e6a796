# RUN: %pytest %s
"""Each format in docs/compatibility.md has a frozen sample, and so has each version that the code names."""

import re

import pytest
from frozen import FROZEN
from harness import ROOT

SCHEMA = r"rlx\.[a-z]+/\d+"
# How the formats without a `schema` state their version.
MARKS = {"IR": "rlx.version = {} :", "Tuning journal": "decision journal v{} ", "Tuning cache": "tuning cache v{}\n"}


@pytest.fixture(scope="module")
def samples():
    return "\n".join(path.read_text(errors="replace") for path in FROZEN.rglob("*") if path.is_file())


@pytest.fixture(scope="module")
def formats():
    """The name and the versions in each row of the table."""
    table = (ROOT / "docs/compatibility.md").read_text().split("| Format | Version | Marked by |\n|---|---|---|\n")[1]
    return re.findall(r"^\| (.*?) \| (.*?) \|", table.split("\n\n")[0], re.MULTILINE)


@pytest.fixture(scope="module")
def listed(formats):
    return {schema for _, versions in formats for schema in re.findall(SCHEMA, versions)}


def test_each_listed_schema_has_a_sample(samples, listed):
    frozen = set(re.findall(rf'schema"? ?[:=] ?"({SCHEMA})"', samples))
    assert listed and listed <= frozen, listed - frozen


def test_each_format_without_a_schema_has_a_sample(samples, formats):
    assert formats
    for name, versions in formats:
        assert re.findall(SCHEMA, versions) or MARKS[name].format(versions.split(";")[0]) in samples, name


def test_each_schema_in_the_code_is_listed(listed):
    sources = [
        path for folder in ("include", "lib", "tools", "bench", "python") for path in (ROOT / folder).rglob("*.*")
    ]
    named = {schema for path in sources if path.suffix != ".pyc" for schema in re.findall(SCHEMA, path.read_text())}
    # These are built in, and no user can give one.
    built_in = {f"rlx.{name}/1" for name in ("ggml", "gguf", "hints", "labels", "mistral", "package", "targets")}
    assert named - built_in == listed, named ^ listed
