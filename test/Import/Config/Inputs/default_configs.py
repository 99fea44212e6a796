"""Save the default config of each type, with its decoder's parameters. Usage: default_configs.py FOLDER TYPE...

A wrapper is saved once for each way in which it and its text config can ask for tied embeddings.
"""

import itertools
import json
import sys
import warnings
from pathlib import Path

import torch
import transformers

TOWERS = ("vision", "visual", "audio", "projector", "connector", "image_", "video_")
TIE = "tie_word_embeddings"


def save(name, config, auto, left_out=()):
    with torch.device("meta"):
        model = auto.from_config(config)
    folder = Path(sys.argv[1]) / name
    config.architectures = [type(model).__name__]
    config.save_pretrained(folder)
    counts = [it.numel() for name, it in model.named_parameters() if not any(part in name for part in left_out)]
    (folder / "parameters").write_text(str(sum(counts)))
    return folder / "config.json"


def save_wrapper(kind, default):
    for outer, inner in itertools.product([None, False, True], [False, True]):
        stated = {key: value for key, value in default.to_dict().items() if key != TIE}
        stated["text_config"] |= {TIE: inner, "num_hidden_layers": 2, "layer_types": None, "pad_token_id": None}
        stated |= {} if outer is None else {TIE: outer}
        text = json.dumps(stated | {"architectures": None})
        config = transformers.AutoConfig.for_model(**stated)
        # As it was stated, since saving fills in the defaults.
        save(f"{kind}-{outer}-{inner}", config, transformers.AutoModelForImageTextToText, TOWERS).write_text(text)


warnings.simplefilter("ignore")
transformers.logging.set_verbosity_error()
for kind in sys.argv[2:]:
    default = transformers.AutoConfig.for_model(kind)
    if getattr(default, "text_config", None) is None:
        save(kind, default, transformers.AutoModelForCausalLM)
    else:
        save_wrapper(kind, default)
