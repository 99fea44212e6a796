"""Save the default config of each type, with its decoder's sizes. Usage: default_configs.py FOLDER TYPE...

A wrapper is saved once for each way in which it and its text config can ask for tied embeddings.
"""

import itertools
import json
import sys
import tomllib
from pathlib import Path

import transformers
from measure import build, save_sizes

TABLE = tomllib.loads((Path(__file__).parents[3] / "Inputs/model-types.toml").read_text())
TIE = "tie_word_embeddings"


def save(name, config):
    model = build(config)
    folder = Path(sys.argv[1]) / name
    config.architectures = [type(model).__name__]
    config.save_pretrained(folder)
    if name not in TABLE["open"]:
        save_sizes(model, folder)
    return folder / "config.json"


def save_wrapper(kind, default):
    for outer, inner in itertools.product([None, False, True], [False, True]):
        stated = {key: value for key, value in default.to_dict().items() if key != TIE}
        stated["text_config"] |= {TIE: inner, "num_hidden_layers": 2, "layer_types": None, "pad_token_id": None}
        stated |= {} if outer is None else {TIE: outer}
        text = json.dumps(stated | {"architectures": None})
        config = transformers.AutoConfig.for_model(**stated)
        # As it was stated, since saving fills in the defaults.
        save(f"{kind}-{outer}-{inner}", config).write_text(text)


for kind in sys.argv[2:]:
    default = transformers.AutoConfig.for_model(kind)
    if getattr(default, "text_config", None) is None:
        save(kind, default)
    else:
        save_wrapper(kind, default)
