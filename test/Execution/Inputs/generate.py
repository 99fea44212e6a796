"""Print the folder of a real model, a prompt, and transformers' greedy tokens in f32. Usage: generate.py HUB_ID"""

import sys
from pathlib import Path

import torch
import transformers
from huggingface_hub import hf_hub_download

# By name, since a mirror of the Hub need not list a model's files.
for name in ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"):
    folder = Path(hf_hub_download(sys.argv[1], name)).parent
prompt = transformers.AutoTokenizer.from_pretrained(folder)("The capital of France is", return_tensors="pt").input_ids
model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
tokens = model.generate(prompt, max_new_tokens=16, do_sample=False, eos_token_id=None)
print(folder, *(",".join(map(str, part.tolist())) for part in (prompt[0], tokens[0, -16:])), sep="\n")
