"""Adds to the generated reference an example of each op and pass. Each is taken from a test, so it cannot drift."""

import re
import textwrap
from pathlib import Path

TESTS = Path(__file__).resolve().parent.parent / "test"
SECTION = re.compile(
    r"^### `-?([\w.-]+)`.*?(?=^##+ `|^#### |^Traits: |^Interfaces: |^## |\Z)", re.MULTILINE | re.DOTALL
)


def read_op_examples(dialect: str) -> dict[str, str]:
    test = (TESTS / f"Dialect/{dialect}-examples.mlir").read_text()
    functions = re.findall(r"^func\.func @(\w+)\(.*?\{\n(.*?)^  return", test, re.MULTILINE | re.DOTALL)
    return {f"{dialect}.{op}": f"Example:\n\n```mlir\n{textwrap.dedent(body)}```" for op, body in functions}


def read_pass_examples() -> dict[str, str]:
    examples = {}
    for paragraph in (TESTS / "Transforms/pass-examples.test").read_text().split("\n\n")[1:]:
        commands = re.findall(r"^RUN: (.*?)(?: \| FileCheck .*)?$", paragraph, re.MULTILINE)
        expected = re.findall(r"^(?!RUN)[A-Z]+: (.*)", paragraph, re.MULTILINE)
        name = re.findall(r" --([\w-]+)", commands[0])[-1]
        examples[name] = "\n".join(
            ["Example:\n\n```sh", *commands, "```\n\nThe output includes:\n\n```", *expected, "```"]
        )
    return examples


def add_examples(page: str) -> str:
    """Raises KeyError for an op or a pass that has no example."""
    examples = read_op_examples("rlx") | read_op_examples("rlx_gpu") | read_pass_examples()
    return SECTION.sub(lambda section: f"{section[0].rstrip()}\n\n{examples[section[1]]}\n\n", page)
