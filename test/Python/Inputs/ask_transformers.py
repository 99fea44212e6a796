"""Print what transformers gives for a model, and what rlx gives beside it. Usage: ask_transformers.py MODEL"""

import json
import sys

import rlx
import torch
import transformers

QUESTION = "What is the capital of France?"

name = sys.argv[1]
model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
tokenizer = transformers.AutoTokenizer.from_pretrained(name)


def generate(text, count):
    prompt = tokenizer(text, return_tensors="pt")
    return model.generate(**prompt, max_new_tokens=count, do_sample=False)[0, prompt.input_ids.shape[1] :]


chat = tokenizer.apply_chat_template(
    [{"role": "user", "content": QUESTION}], add_generation_prompt=True, tokenize=False
)
answer = generate(chat, 128)
found = {
    "parameters": model.num_parameters(),
    "continued": tokenizer.decode(generate("The capital of France is", 8)),
    "chat": chat,
    "answer": tokenizer.decode(answer, skip_special_tokens=True),
    "answer_tokens": len(answer),
    "rlx_answer": rlx.run(name, QUESTION, chat=True),
    "rlx_parameters": [
        rlx.model(it).parameters for it in (model.config, model.config.to_dict() | {"dtype": model.dtype})
    ],
}
print(json.dumps(found))
