"""Answers one request of a test on each line, so that PyTorch is imported once for all the cases of a file."""

import json
import sys
import traceback

import torch  # isort: skip
import transformers
from disguise import disguise
from rlx import Error, _verify
from transformers.dynamic_module_utils import get_class_from_dynamic_module


def verify(model, as_object=False, **options):
    model = transformers.AutoConfig.for_model(**model) if as_object else model
    before = torch.get_num_threads(), torch.random.get_rng_state().tolist()
    try:
        report = _verify.verify(model, **options)
    except Error as error:
        return {"error": str(error)}
    assert before == (torch.get_num_threads(), torch.random.get_rng_state().tolist())
    return {form: report.render(form) for form in ("json", "md", "html")}


def make_remote(config, folder, **options):
    return str(disguise(config, folder, **options))


def save_checkpoint(folder, tokens):
    """Gives the model in the folder weights, without any code of `verify`, and returns its logits."""
    config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=True)
    torch.manual_seed(0)
    model = get_class_from_dynamic_module(config.auto_map["AutoModelForCausalLM"], folder)(config).eval()
    with torch.no_grad():
        for weight in model.parameters():
            weight.copy_(torch.randn(weight.shape) * 0.15 + (weight.ndim == 1))
        model.save_pretrained(f"{folder}/saved")
        return model(input_ids=torch.tensor([tokens])).logits[0].tolist()


if __name__ == "__main__":
    answers, sys.stdout = sys.stdout, sys.stderr
    for line in sys.stdin:
        name, arguments, options = json.loads(line)
        try:
            answer = {"value": globals()[name](*arguments, **options)}
        except Exception:
            answer = {"failure": traceback.format_exc()}
        print(json.dumps(answer), file=answers, flush=True)
