"""Save published configs with other sizes. Usage: vary_sizes.py FOLDER SEEDS CONFIG...

The layers stay as they are, since many keys list them. Seed 0 changes nothing.
"""

import json
import random
import re
import sys
from pathlib import Path

from measure import build, save_sizes

# Keys of one pattern are scaled together, so that they still divide each other.
GROUPS = {
    r"hidden_size|n_embed|word_embed_proj_dim": (0.5, 2),
    r"(swa_)?num_(attention|key_value|kv)_heads|n_head|num_attention_groups": (2,),
    r"(?!swa_).*(intermediate_size|ffn_dim|ff_dim|expert_dim)": (0.5, 1.5, 2),
    r"num_(local_)?experts|n_routed_experts|moe_num_experts": (0.5, 2),
    r"vocab_size": (1.25, 2),
    r"(q|kv|o)_lora_rank|laurel_rank|index_n_heads": (0.5, 2),
}


def scale(config, factors):
    for key, value in config.items():
        factor = next((factors[pattern] for pattern in factors if re.fullmatch(pattern, key)), None)
        if isinstance(value, dict):
            scale(value, factors)
        elif factor and value and not isinstance(value, bool):
            config[key] = [int(it * factor) for it in value] if isinstance(value, list) else int(value * factor)


for path in map(Path, sys.argv[3:]):
    for seed in range(int(sys.argv[2])):
        config, draw = json.loads(path.read_text()), random.Random(f"{seed}/{path.parent.name}")
        text = config.get("text_config", config)
        for level in (config, text):
            level.pop("quantization_config", None)
        # DeepSeek-V4 has one KV head by design.
        single = {key: 1 for key in ["num_key_value_heads"] if text.get(key) == 1}
        scale(text, {pattern: draw.choice((1, *factors)) for pattern, factors in GROUPS.items() if seed})
        text |= single
        folder = Path(sys.argv[1]) / f"{path.parent.name}-{seed}"
        folder.mkdir()
        (folder / "config.json").write_text(json.dumps(config))
        # Gemma 3n's vision tower needs another library.
        save_sizes(build(text if config["model_type"] == "gemma3n" else config), folder)
