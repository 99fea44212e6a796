# RUN: %pytest %s
"""Every flag, option, JSON key and built-in name of release 0.1 is still there. The lists are from its sources."""

import json
import re
import subprocess
from collections import defaultdict

import pytest
from frozen import FROZEN
from harness import ROOT
from promises import list_promises


def read(name):
    return (FROZEN / "release-0.1" / name).read_text().splitlines()


FLAGS = defaultdict(set)
for line in read("flags.txt"):
    command, flag = line.split(": ")
    FLAGS[command].add(flag)


@pytest.mark.parametrize("command", FLAGS)
def test_flags_and_options(command):
    text = subprocess.check_output(command.split(), text=True)
    assert FLAGS[command] - set(re.findall(r"^ +--?([\w-]+)", text, re.MULTILINE)) == set()


def test_json_keys_keep_their_types():
    """Other tests hold each writer to its schema."""
    promises = set()
    for path in (ROOT / "schemas").glob("*.schema.json"):
        promises.update(list_promises(json.loads(path.read_text()), path.name.split(".")[0]))
    assert set(read("keys.txt")) - promises == set()


def test_built_in_names():
    assert [name for name in read("builtins.txt") if not (ROOT / f"data/{name}.toml").exists()] == []
