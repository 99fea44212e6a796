"""Runs rlx-opt for the tests that are written in Python."""

import json
import os
import struct
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import jsonschema

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = ROOT / "examples"
SHARED = Path(os.environ.get("RLX_SHARED_DATA", "absent"))

TINY = {
    "model_type": "llama",
    "dtype": "bfloat16",
    "num_hidden_layers": 2,
    "hidden_size": 256,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "intermediate_size": 512,
    "vocab_size": 1000,
}


def close(schema):
    """Forbid keys that the schema does not list, so that it cannot fall behind the writer."""
    if not isinstance(schema, dict):
        return schema
    closed = {key: close(value) for key, value in schema.items()}
    return closed | ({"additionalProperties": False} if "required" in schema else {})


@cache
def validator(name):
    return jsonschema.Draft202012Validator(close(json.loads((ROOT / f"schemas/{name}.schema.json").read_text())))


def validate(report):
    validator(report["schema"].removeprefix("rlx.").split("/")[0]).validate(report)
    return report


def run(*arguments, **options):
    return subprocess.run(
        ["rlx-opt", *map(str, arguments)], capture_output=True, text=True, errors="replace", **options
    )


def report(name, model, options):
    done = run(model, "-o", os.devnull, f"--{name}=output=- format=json {options}")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def venn(model, options=""):
    return report("venn-report", model, options)


def sizes(model, options=""):
    return report("rlx-model-report", model, options)


def page(model, options="", name="venn-report", form="md"):
    done = run(model, "-o", os.devnull, f"--{name}=output=- format={form} {options}")
    assert done.returncode == 0, done.stderr
    return done.stdout


def first_screen(markdown):
    return markdown.split("\n## ")[0]


def questions(report):
    return {(question["kind"], question["name"]) for question in report["open_questions"]}


def assert_provisional(text):
    """A page says so in its first line, and claims nothing."""
    title = text.split("<h1")[1] if text.startswith("<!DOCTYPE") else text
    assert "provisional" in title.splitlines()[0], title[:200]
    for claim in ("nothing to build", "fits", "unlimited", "expected error"):
        assert claim not in text.lower(), claim


def cones(model, options=""):
    return validate(report("rlx-cone-report", model, options))


def refusal(model, *arguments):
    """The one error line of a run that must fail."""
    done = run(model, "-o", os.devnull, *arguments, timeout=60)
    errors = [line for line in done.stderr.splitlines() if "error: " in line]
    assert done.returncode == 1 and len(errors) == 1 and len(done.stderr) < 10000, done.stderr[:2000]
    return errors[0]


SCRATCH = tempfile.TemporaryDirectory()


def checkpoint(config, **files):
    """A new folder named `model` that holds `config` (a dict, text or bytes), and `files` as JSON."""
    folder = Path(tempfile.mkdtemp(dir=SCRATCH.name)) / "model"
    folder.mkdir()
    if isinstance(config, dict):
        config = json.dumps(config, indent=2)
    (folder / "config.json").write_bytes(config.encode() if isinstance(config, str) else config)
    for name, content in files.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    return folder


def save_header(path, tensors):
    """A safetensors file without data, of names with their dtype and shape."""
    header = json.dumps({name: {"dtype": dtype, "shape": shape} for name, (dtype, shape) in tensors.items()}).encode()
    path.write_bytes(struct.pack("<Q", len(header)) + header)


def saved(content, name="graph.txt"):
    """A new file that holds `content`, which is text or bytes."""
    path = Path(tempfile.mkdtemp(dir=SCRATCH.name)) / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def dump(nodes):
    """A graph dump of (label, operands) pairs."""
    return saved("".join(f"{i} {label} {' '.join(map(str, operands))}\n" for i, (label, operands) in enumerate(nodes)))


def sites(run):
    return {site["site"]: site for site in run["sites"]}


def assert_near(actual, expected, tolerance, what=""):
    assert abs(actual - expected) <= tolerance * abs(expected), f"{what}: {actual} is not {expected}"
