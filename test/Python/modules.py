# REQUIRES: oracle
# UNSUPPORTED: sanitizers
# RUN: %oracle-pytest %s
"""Bundles as PyTorch modules give the numbers of transformers: on the emulator, the mock driver and several ranks."""

import contextlib
import ctypes
import functools
import multiprocessing
import re
import runpy
import tempfile
from pathlib import Path

import pytest
import rlx
import torch
import torch.distributed as dist
import transformers
from harness import EXAMPLES, ROOT, SCRATCH
from headers import run_header
from mock_cuda import DRIVER, script
from rlx._runtime import EMULATOR, Checkpoint, Kernels
from rlx._torch import program
from tiny_models import BITE, MODELS

SAVING = runpy.run_path(f"{ROOT}/test/Execution/Inputs/save_logits.py")
# A process that has started threads cannot fork.
torch.set_num_threads(1)

SMALL = {"num_hidden_layers": 2, "vocab_size": 97}
CONFIGS = {
    # Its one KV head is replicated, its vocabulary is padded, and only one rank may add its biases.
    "llama": {"num_key_value_heads": 1, "attention_bias": True, "mlp_bias": True},
    "qwen2_moe": {"num_hidden_layers": 1},
    "nemotron_h": BITE["nemotron_h"] | {"hybrid_override_pattern": "M*"},
    # Its experts are quantized, and have biases.
    "gpt_oss": {"num_hidden_layers": 1, "intermediate_size": 128},
}
PROMPT = [5, 96, 48, 49, 7, 0, 31, 64, 12]


@functools.cache
def make(kind="llama", dtype=torch.float32):
    """A model of transformers, and its checkpoint."""
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **MODELS[kind] | SMALL | CONFIGS[kind])
    model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.float32).eval()
    SAVING["randomize"](model)
    folder = Path(tempfile.mkdtemp(dir=SCRATCH.name))
    if kind == "gpt_oss":
        SAVING["save_as_mxfp4"](model, folder)
    else:
        model.to(dtype).save_pretrained(folder)
    return model, folder


def expect(tokens, kind="llama"):
    return make(kind)[0](torch.tensor([tokens])).logits[0]


def assert_near(actual, expected, tolerance=1e-4):
    assert actual.shape == expected.shape
    assert (actual.float() - expected.float()).norm() <= tolerance * expected.float().norm()


@functools.cache
def compile_mlp():
    return rlx.compile(make()[1], sites=["ffn.gate", "ffn.up", "ffn.act", "ffn.down"], max_rows=8)


@pytest.fixture(scope="module")
def mlp():
    return compile_mlp().load(layer=1)


@pytest.fixture(scope="module")
def model():
    return rlx.compile(make()[1], max_rows=12, context=16, page_tokens=4).load()


def test_sites_take_the_weights_of_any_layer_and_any_leading_shape(mlp):
    layers, x = make()[0].model.layers, torch.randn(2, 3, 64)
    assert_near(mlp(x), layers[1].mlp(x))
    assert_near(compile_mlp().load(make()[0].state_dict())(x[0, 0]), layers[0].mlp(x[0, 0]))
    # It is neither aligned nor, transposed, contiguous.
    odd = torch.randn(8 * 64 + 1)[1:]
    for x in (odd.view(8, 64), odd.view(64, 8).T):
        assert_near(mlp(x), layers[1].mlp(x))


def test_sites_are_one_op_under_torch_compile(mlp):
    compiled = torch.compile(lambda x: mlp(x + 1) * 2, fullgraph=True, dynamic=True, backend="aot_eager")
    for x in (torch.randn(3, 64), torch.randn(5, 64)):
        assert_near(compiled(x), make()[0].model.layers[1].mlp(x + 1) * 2)


@pytest.mark.parametrize(
    "x, message",
    [
        (torch.zeros(2, 65), "ffn.gate@0.input: expected 64 columns, but got shape (2, 65)"),
        (torch.zeros(2, 64).half(), "expected torch.float32, but got torch.float16"),
        (torch.zeros(2, 64, device="meta"), "expected a tensor on cpu, but it is on meta"),
        (torch.zeros(3, 3, 64), "has 9 tokens, but max_rows is 8"),
    ],
)
def test_a_bad_input_is_named(mlp, x, message):
    with pytest.raises(rlx.Error, match=re.escape(message)):
        mlp(x)


def test_a_bad_load_says_what_to_do(tmp_path):
    folder, transposed = make()[1], {name: it.t() for name, it in make()[0].state_dict().items()}

    def load(model=folder, **options):
        return rlx.compile(model, **{"sites": "ffn.down"} | options).load

    for call, message in [
        (lambda: compile_mlp().load(layer=2), "not in layer 2; they are in: 0, 1"),
        (lambda: compile_mlp().load(entry="head"), "unknown entry 'head'; choose from: layer0"),
        (lambda: compile_mlp().load(device="cuda:99"), "cannot run on 'cuda:99'"),
        (lambda: compile_mlp().load({}), "there is no tensor 'model.layers.0.mlp.gate_proj'"),
        (lambda: compile_mlp().load(transposed), "expected 80 x 64 values, but got shape (64, 80)"),
        (lambda: compile_mlp().load(EXAMPLES / "llama-3.1-8b"), "there are no weights here"),
        (lambda: load()()(torch.zeros(2, 80)), "expected 1 rows, but got 2; for any number of tokens"),
        (load(sites="ffn.down,head.final_norm"), "several entries (layer0, head)"),
        (load(make()[0].config), "give a checkpoint or tensors"),
        (load(precision="ffn.down:int8/channel"), "the checkpoint has f32, but the bundle was compiled for int8"),
        (load(output=tmp_path), "needs a bundle that was compiled with keep-ir"),
        (load(device="m4-max"), "cannot load kernels for Metal"),
        (load(tp=2), "needs 2 ranks; call torch.distributed.init_process_group"),
    ]:
        with pytest.raises(rlx.Error, match=re.escape(message)):
            call()


def test_the_c_api_refuses_what_the_modules_never_ask():
    folder = make()[1]
    bundle = rlx.compile(folder, sites="ffn.down,ffn.all_reduce", tp=2)
    kernels, room = Kernels(bundle.path, EMULATOR), torch.empty(1 << 16)
    addresses, sizes = [room.data_ptr()] * len(bundle.buffers), [room.nbytes] * len(bundle.buffers)
    for call, message in [
        (lambda: Checkpoint(folder, 2, 1, 2), "there is no rank 2 at tp=2 and ep=1"),
        (lambda: Checkpoint(folder, 3, 1, 0), "not a multiple of 3"),
        (lambda: Checkpoint(folder, 1, 1, 0).read("w"), "the model has no weight 'w'"),
        (lambda: kernels.launch(range(3), addresses, sizes, 0), "the bundle has no launches 0 to 3"),
        (lambda: kernels.launch(range(2), addresses, sizes, 0), "all_reduce is no kernel"),
        (lambda: kernels.launch(range(1), addresses, [1] * len(sizes), 0), "bytes that are aligned to 16"),
    ]:
        with pytest.raises(rlx.Error, match=message):
            call()


def test_steps_mix_prompts_chunks_and_decodes_in_reused_pages(model):
    other = PROMPT[::-1]
    model.reserve(sequences=2, pages=5)
    first = model.step({"a": PROMPT[:5], "b": other[:2]}, all_logits=True)
    assert_near(first["a"], expect(PROMPT)[:5])
    assert_near(first["b"], expect(other)[:2])
    second = model.step({"b": other[2:3], "a": PROMPT[5:]})
    assert_near(torch.stack([second["a"], second["b"]]), torch.stack([expect(PROMPT)[8], expect(other)[2]]))

    # A step that is refused changes nothing.
    for tokens, message in [
        ({"c": [1]}, "no room for sequence 'c'"),
        ({"b": [1] * 6}, "no page for sequence 'b'"),
        ({"b": [97]}, "token 97 is out of range"),
        ({"b": []}, "a step has 1 to 12 tokens, not 0"),
    ]:
        with pytest.raises(rlx.Error, match=message):
            model.step(tokens)
    model.release("a")
    third = model.step({"b": other[3:], "c": PROMPT[:2]})
    assert_near(torch.stack([third["b"], third["c"]]), torch.stack([expect(other)[8], expect(PROMPT)[1]]))


def test_a_new_sequence_takes_over_a_slot_of_state():
    hybrid, other = rlx.compile(make("nemotron_h")[1], max_rows=8, context=16).load(), PROMPT[::-1]
    hybrid.reserve(sequences=2)
    hybrid.step({"a": other[2:4], "b": PROMPT[:5]})
    hybrid.release("a")
    hybrid.step({"b": PROMPT[5:8], "c": other[:3]})
    logits = hybrid.step({"c": other[3:4], "b": PROMPT[8:]})
    assert_near(logits["b"], expect(PROMPT, "nemotron_h")[8])
    assert_near(logits["c"], expect(other, "nemotron_h")[3])


def test_a_compiled_model_updates_the_caller_s_cache(model):
    compiled = torch.compile(model, fullgraph=True, backend="aot_eager")
    batch, cache, tokens = model.new_batch(), model.new_cache(pages=7), torch.tensor(PROMPT)
    for start in (0, 3):
        batch.set([rlx.Chunk(3, start, pages=[6, 2])])
        logits, best = compiled(tokens[start : start + 3], batch=batch, cache=cache)
        assert_near(logits[0], expect(PROMPT)[start + 2])
        assert best[0] == expect(PROMPT)[start + 2].argmax()
    for call, message in [
        (lambda: model(tokens, cache=cache), "need a batch"),
        (lambda: model(tokens, batch=batch), "need a cache that holds arg2.keys"),
        (lambda: model(tokens[:2], batch=batch, cache=cache), "the batch has 3 tokens, but the inputs have 2"),
        (lambda: model(tokens, batch=batch, cache=model.new_cache(6)), "needs 7 pages"),
        (lambda: batch.set([rlx.Chunk(5, pages=[0])]), "sequence 0 has too few pages for 5 tokens"),
        (lambda: batch.set([rlx.Chunk(1, 16)]), "would have 17 tokens, but the context is 16"),
        (lambda: batch.set([rlx.Chunk(1, pages=[-1])]), "no negative start, slot or page"),
    ]:
        with pytest.raises(rlx.Error, match=message):
            call()


def test_the_example_keeps_the_logits(capsys):
    runpy.run_path(f"{EXAMPLES}/pytorch/replace_layer.py")["main"](str(make("llama", torch.bfloat16)[1]))
    assert 0 < float(re.search(r"differ by (\S+),", capsys.readouterr().out)[1]) < 2e-2


def test_a_whole_model_runs_from_c():
    reference, folder = make("nemotron_h")
    bundle = rlx.compile(folder, prefill_rows=9)
    script(bundle.path, emulated=True)
    tables = {"arg0": PROMPT, "arg1.positions": range(9), "arg1.pages": [2], "arg1.slots": [1]}
    tensors = {name: torch.tensor(it, dtype=torch.int32) for name, it in tables.items()}
    for name, tensor in (tensors | reference.state_dict()).items():
        (bundle.path / name.removesuffix(".weight")).write_bytes(tensor.numpy().tobytes())
    done = run_header(bundle.path, "model", "arguments.cache_pages = arguments.state_slots = pages", pages=3)
    assert done.returncode == 0, done.stderr
    assert_near(torch.frombuffer(bytearray(done.stdout), dtype=torch.float32)[:97], expect(PROMPT, "nemotron_h")[-1])


def test_launches_on_a_gpu_are_recorded_from_the_current_stream(monkeypatch):
    """The mock takes the host's memory, so only the question of which device and stream to use is faked."""
    monkeypatch.setenv("MOCK_CUDA_UNIFIED", "1")
    driver, stream, graph = ctypes.CDLL(DRIVER / "libcuda.so.1"), ctypes.c_void_p(), ctypes.c_void_p()
    assert driver.cuStreamCreate(ctypes.byref(stream), 0) == 0
    monkeypatch.setattr(program, "_enter", lambda device: contextlib.nullcontext((0, stream.value)))
    # As in the memory pool of a graph, nothing is freed.
    pool, empty = [], torch.empty
    monkeypatch.setattr(torch, "empty", lambda *sizes, **more: pool.append(empty(*sizes, **more)) or pool[-1])

    reference, folder = make("llama", torch.bfloat16)
    bundle = rlx.compile(folder, sites="ffn.*", rows=24)
    assert "tensor_maps" in bundle.requires
    script(bundle.path, emulated=True)
    block, layer, x = bundle.load(), reference.model.layers[0], torch.zeros(24, 64).bfloat16()
    assert driver.cuStreamBeginCapture_v2(stream, 0) == 0
    y = block(x).zero_()
    assert driver.cuStreamEndCapture(stream, ctypes.byref(graph)) == driver.cuCtxSynchronize() == 0
    assert not y.any()
    for _ in range(2):
        x.normal_()
        assert driver.cuGraphLaunch(graph, stream) == driver.cuCtxSynchronize() == 0
        assert_near(y, x + layer.mlp(layer.post_attention_layernorm(x)), 2e-2)


def run_rank(bundle, rank, size, store, expected):
    dist.init_process_group("gloo", store=dist.FileStore(str(store), size), rank=rank, world_size=size)
    model = bundle.load()
    assert_near(model.step({0: PROMPT[:-1]}, all_logits=True)[0], expected[:-1])
    assert_near(model.step({0: PROMPT[-1:]})[0], expected[-1])
    dist.destroy_process_group()


@pytest.mark.parametrize("kind, tp, ep", [("llama", 2, 1), ("qwen2_moe", 1, 2), ("qwen2_moe", 2, 4), ("gpt_oss", 4, 2)])
def test_ranks_give_the_logits_of_one(monkeypatch, tmp_path, kind, tp, ep):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    bundle, size = rlx.compile(make(kind)[1], max_rows=8, context=16, tp=tp, ep=ep), max(tp, ep)
    arguments = size, tmp_path / "store", expect(PROMPT, kind)
    forking = multiprocessing.get_context("fork")
    ranks = [forking.Process(target=run_rank, args=(bundle, it, *arguments), daemon=True) for it in range(size)]
    for process in ranks:
        process.start()
    for process in ranks:
        process.join(120)
    assert [process.exitcode for process in ranks] == [0] * size
