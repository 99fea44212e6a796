"""Save each config in a folder as transformers would. Usage: save_checkpoints.py FOLDER"""

import json
import sys
from pathlib import Path

import torch
import transformers

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()
for path in sorted(Path(sys.argv[1]).glob("*/config.json")):
    config = transformers.AutoConfig.for_model(**json.loads(path.read_text()))
    model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    model.save_pretrained(path.parent, max_shard_size="100KB")
    (path.parent / "parameters").write_text(str(model.num_parameters()))
