# A sanitized library cannot be loaded into a Python that is not.
# UNSUPPORTED: sanitizers
# RUN: %pytest %s
"""Hub ids, against a server on loopback that answers as the Hub does."""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from command import complaint, output, rlx_command
from harness import TINY
from running import safetensors

COMMIT, TOKEN = "c" * 40, "hf_test"
CONFIG = TINY | {"num_hidden_layers": 1, "tie_word_embeddings": True}
SHAPES = {"model.embed_tokens": [1000, 256], "model.norm": [256]} | {
    f"model.layers.0.{name}": shape
    for name, shape in {
        **dict.fromkeys(["input_layernorm", "post_attention_layernorm"], [256]),
        **dict.fromkeys(["self_attn.q_proj", "self_attn.o_proj"], [256, 256]),
        **dict.fromkeys(["self_attn.k_proj", "self_attn.v_proj"], [128, 256]),
        **dict.fromkeys(["mlp.gate_proj", "mlp.up_proj"], [512, 256]),
        "mlp.down_proj": [256, 512],
    }.items()
}


def weights(shapes):
    sizes = {name: 2 * shape[0] * (shape[1] if shape[1:] else 1) for name, shape in shapes.items()}
    return safetensors({f"{name}.weight": ("BF16", shapes[name], bytes(size)) for name, size in sizes.items()})


def sharded():
    extra = {"model.layers.0.self_attn.memory": [1024, 256]}
    files = {"model-1.safetensors": SHAPES, "model-2.safetensors": extra}
    index = {f"{name}.weight": file for file, shapes in files.items() for name in shapes}
    listed = {"model.safetensors.index.json": json.dumps({"weight_map": index}).encode()}
    return listed | {file: weights(shapes) for file, shapes in files.items()}


BARE = {"config.json": json.dumps(CONFIG).encode()}
WHOLE = BARE | {"model.safetensors": weights(SHAPES), "modeling.py": b"raise SystemExit"}
REPOSITORIES = {"whole": WHOLE, "gated": WHOLE, "flaky": WHOLE, "sharded": BARE | sharded(), "bare": BARE, "gguf": {}}


class Hub(BaseHTTPRequestHandler):
    def answer(self, status, headers, body=b""):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.server.sent.append((self.path.rpartition("/")[2], len(body)))
            self.wfile.write(body)

    def do_GET(self):
        found = re.fullmatch(r"/owner/(\w+)/resolve/(\w+)/(.+)", self.path)
        if not found or found[1] not in REPOSITORIES:
            return self.answer(401, {"X-Error-Code": "RepoNotFound"})
        repository, revision, name = found.groups()
        if repository == "gated" and self.headers["Authorization"] != f"Bearer {TOKEN}":
            return self.answer(401, {"X-Error-Code": "GatedRepo"})
        if revision not in ("main", "v2", COMMIT):
            return self.answer(404, {"X-Error-Code": "RevisionNotFound"})
        if name not in REPOSITORIES[repository]:
            return self.answer(404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": COMMIT})
        if repository == "flaky" and name.endswith(".safetensors") and self.server.is_failing:
            return self.answer(500, {})
        body = REPOSITORIES[repository][name]
        headers = {"X-Repo-Commit": COMMIT, "ETag": f'"{hashlib.sha1(body).hexdigest()}"'}
        if part := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers["Range"] or ""):
            return self.answer(206, headers, body[int(part[1]) : int(part[2]) + 1])
        self.answer(200, headers, body)

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.sent, server.is_failing = [], True
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    for name in ("HF_HUB_CACHE", "HF_ASSETS_CACHE", "HF_TOKEN", "HF_HUB_OFFLINE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("HF_HOME", str(tmp_path))
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield server
    server.shutdown()
    server.server_close()


def sizes(model, **environment):
    return json.loads(output("model", model, "--format=json", environment=environment))


def test_only_the_config_and_the_headers_are_fetched_and_only_once(hub):
    report = sizes("owner/whole")
    assert report["model"]["name"] == "owner/whole" and report["confirmed"]["parameters"] and not report["provisional"]
    fetched = {name: size for name, size in hub.sent if size}
    assert fetched.keys() == {"config.json", "model.safetensors"}
    assert fetched["model.safetensors"] < len(WHOLE["model.safetensors"]) / 10

    hub.sent.clear()
    assert sizes("owner/whole") == sizes("owner/whole@v2") == sizes("owner/whole", HF_HUB_OFFLINE="1") == report
    assert not any(size for _, size in hub.sent)


def test_every_shard_is_compared_with_the_graph(hub):
    report = json.loads(output("venn", "owner/sharded", "--against", "owner/bare", "--format=json"))
    assert [question["name"] for question in report["open_questions"]] == ["self_attn.memory"]


def test_a_repository_without_safetensors_is_read_from_its_config(hub):
    assert not sizes("owner/bare")["confirmed"]["parameters"]


def test_a_gated_model_takes_the_token(hub):
    assert f"this model is gated; ask for access at http://127.0.0.1:{hub.server_port}/owner/gated" in complaint(
        "venn", "owner/gated"
    )
    assert sizes("owner/gated", HF_TOKEN=TOKEN)["confirmed"]["parameters"]


def test_a_failure_to_fetch_headers_is_said_and_not_remembered(hub):
    done = rlx_command("model", "owner/flaky", "--format=json")
    assert "owner/flaky: warning: the tensors are not checked" in done.stderr
    assert not json.loads(done.stdout)["confirmed"]["parameters"]
    hub.is_failing = False
    assert sizes("owner/flaky")["confirmed"]["parameters"]


@pytest.mark.parametrize(
    ("model", "environment", "message"),
    [
        ("owner/absent", {}, "no such file, and the Hub shows no such model"),
        ("owner/whole@v9", {}, "the model has no such revision"),
        ("owner/gguf", {}, "the repository has no config.json"),
        ("owner/whole", {"HF_HUB_OFFLINE": "1"}, "no such file, and the model is not in the Hugging Face cache"),
    ],
)
def test_a_refusal_is_one_plain_line(hub, model, environment, message):
    (line,) = complaint("venn", model, environment=environment).splitlines()
    assert line.startswith(f"{model}: error: {message}")


def test_a_hub_that_is_down(hub):
    report = sizes("owner/whole")
    hub.shutdown()
    hub.server_close()
    assert "owner/bare: error: no such file, and the model cannot be fetched" in complaint("venn", "owner/bare")
    assert sizes("owner/whole") == report
