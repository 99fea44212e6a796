"""A small model with experts, and a device with round figures, whose costs are easy to work out by hand."""

from harness import TINY, checkpoint, report, saved, validate

MOE = TINY | {"model_type": "mixtral", "num_local_experts": 8, "num_experts_per_tok": 2}
NETWORK = "network = { node_gpus = 2, gbps = 1 }"


def device(more="", memory_gb=1):
    """1,000 bytes a microsecond over the network, 10,000 over a link and 1,000,000 from memory."""
    head = 'schema = "rlx.device/1"\nname = "round"\narch = "sm_90"\nlibrary = "vllm-cuda"\npeak_tflops.bf16 = 100\n'
    return saved(f"{head}bandwidth_gbps = 1000\nlink_gbps = 10\nmemory_gb = {memory_gb}\n{more}\n", "round.toml")


def engine(more=""):
    """A manifest without kernels or rules."""
    return saved(f'schema = "rlx.library/1"\nname = "plain"\nversion = "1"\n{more}\n', "plain.toml")


def serve(model, options=""):
    return validate(report("rlx-serve-report", checkpoint(model) if isinstance(model, dict) else model, options))
