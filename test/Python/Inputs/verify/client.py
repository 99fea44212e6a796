"""The tests' side of serve.py."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from harness import SCRATCH, validate

HERE = Path(__file__).parent
SMALL = {
    "dtype": "bfloat16",
    "num_hidden_layers": 3,
    "hidden_size": 1024,
    "num_attention_heads": 8,
    "num_key_value_heads": 4,
    "head_dim": 128,
    "intermediate_size": 2816,
    "vocab_size": 32000,
}


class Oracle:
    def __init__(self, process):
        self.process = process

    def call(self, name, /, *arguments, **options):
        print(json.dumps([name, arguments, options], default=str), file=self.process.stdin, flush=True)
        answer = json.loads(self.process.stdout.readline())
        assert "value" in answer, answer["failure"]
        return answer["value"]

    def pages(self, model, **options):
        pages = self.call("verify", model, **options)
        assert "error" not in pages, pages["error"]
        return pages

    def verify(self, model, **options):
        return validate(json.loads(self.pages(model, **options)["json"]))

    def refusal(self, model, **options):
        return self.call("verify", model, **options)["error"]


@pytest.fixture(scope="module")
def oracle():
    # Transformers copies remote code into this cache.
    environment = os.environ | {"HF_MODULES_CACHE": f"{SCRATCH.name}/modules", "HF_HUB_OFFLINE": "1"}
    command = [os.environ["RLX_ORACLE"], HERE / "serve.py"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment
    ) as process:
        yield Oracle(process)
