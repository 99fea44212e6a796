"""Makes a model type of transformers into one that neither RLX nor transformers knows.

The result is a folder with a config and remote code, which subclasses the original under other names.
"""

import json
from pathlib import Path

import transformers

CODE = """\
import transformers
from transformers.conversion_mapping import get_checkpoint_conversion_mapping, register_checkpoint_conversion_mapping


class {name}Config(transformers.{config}):
    model_type = "{kind}"


class {name}ForCausalLM(transformers.{model}):
    config_class = {name}Config

    def __init__(self, config):
        super().__init__(config)
        plant(self)


def plant(model):
    pass


# Its checkpoints are laid out as those of the original are.
if layout := get_checkpoint_conversion_mapping("{model}") or get_checkpoint_conversion_mapping("{original}"):
    register_checkpoint_conversion_mapping("{kind}", layout, overwrite=True)
"""


def disguise(config, folder, name="Finch", plant=""):
    """`plant` is Python that may define `plant(model)` anew, to change the model. A `name` of None keeps the type."""
    original = config["model_type"]
    config_class = transformers.CONFIG_MAPPING[original]
    is_wrapper = "text_config" in config
    auto = transformers.AutoModelForImageTextToText if is_wrapper else transformers.AutoModelForCausalLM
    model_class = auto._model_mapping[config_class]
    kind = name.lower() if name else original
    name = name or model_class.__name__.removesuffix("ForCausalLM")
    code = CODE.format(
        name=name, kind=kind, original=original, config=config_class.__name__, model=model_class.__name__
    )
    remote = {
        "AutoConfig": f"modeling_{kind}.{name}Config",
        "AutoModelForCausalLM": f"modeling_{kind}.{name}ForCausalLM",
    }
    config = config | {"model_type": kind, "architectures": [f"{name}ForCausalLM"], "auto_map": remote}
    if is_wrapper and kind != original:
        config["text_config"] = config["text_config"] | {"model_type": f"{kind}_text"}

    folder = Path(folder)
    folder.mkdir(parents=True)
    (folder / f"modeling_{kind}.py").write_text(f"{code}\n\n{plant}")
    (folder / "config.json").write_text(json.dumps(config, indent=2))
    return folder


def default_config(kind):
    """The config that transformers saves for a type, which has the sizes of a published model."""
    return json.loads(transformers.AutoConfig.for_model(kind).to_json_string())
