"""Text in and out of `rlx-run`."""

import json
import logging
import os
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

from . import _native
from ._errors import Diagnostic, Error
from ._models import is_hub_id
from ._options import File

_log = logging.getLogger("rlx")


def _fail(path: Path, message: str) -> Error:
    return Error([Diagnostic("error", message, str(path))])


def _read_settings(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes())) if path.exists() else {}
    except (OSError, ValueError, TypeError) as error:
        raise _fail(path, f"cannot read: {error}") from error


def _load_tokenizer(folder: Path) -> Any:
    path = folder / "tokenizer.json"
    if not path.exists():
        raise _fail(path, "no such file; without a tokenizer, give token ids to rlx-run")
    try:
        tokenizer = Tokenizer.from_str(path.read_text(encoding="utf-8-sig"))
        # The user's transformers decides the version, and from 1.0 only a compiled tokenizer encodes.
        return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
    except Exception as error:  # The library raises no narrower kind.
        raise _fail(path, f"cannot read: {error}") from error


def _list_end_tokens(folder: Path, tokenizer: Any) -> set[int]:
    """As in transformers, the generation config overrules the model's. The tokenizer's own is the last resort."""
    config = _read_settings(folder / "config.json")
    for settings in (_read_settings(folder / "generation_config.json"), config, config.get("text_config") or {}):
        if (stated := settings.get("eos_token_id")) is not None:
            return {it for it in (stated if isinstance(stated, list) else [stated]) if isinstance(it, int) and it >= 0}
    name = _read_settings(folder / "tokenizer_config.json").get("eos_token")
    token = tokenizer.token_to_id(str(name.get("content") if isinstance(name, dict) else name))
    return set() if token is None else {token}


def _wrap_as_chat(folder: Path, message: str) -> str:
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    if not tokenizer.chat_template:
        raise _fail(folder, "the tokenizer has no chat template")
    turns = [{"role": "user", "content": message}]
    return str(tokenizer.apply_chat_template(turns, add_generation_prompt=True, tokenize=False))


def _generate(folder: Path, tokens: list[int], flags: Mapping[str, Any], environment: Mapping[str, str]) -> list[int]:
    # A long prompt would not fit on a command line.
    with tempfile.NamedTemporaryFile("w") as arguments:
        arguments.write(f"--tokens={','.join(map(str, tokens))}")
        arguments.flush()
        command = [str(_native.tool("rlx-run")), f"@{arguments.name}", *(f"--{key}={it}" for key, it in flags.items())]
        done = subprocess.run(
            [*command, "--", folder], capture_output=True, text=True, errors="replace", env=environment
        )
    notes, _, fault = done.stderr.replace("rlx-run: ", "").partition("error: ")
    for note in notes.splitlines():
        _log.warning("%s", note)
    if done.returncode:
        raise Error(fault.strip() or f"rlx-run ended with status {done.returncode}")
    return [int(word) for word in done.stdout.replace(",", " ").split()]


def continue_text(model: File, prompt: str, is_chat: bool, flags: Mapping[str, Any]) -> str:
    environment = dict(os.environ)
    folder = Path(os.path.expanduser(model))
    if is_hub_id(model):
        from . import _hub

        folder, own = _hub.fetch_checkpoint(str(model))
        environment["RLX_ARCHITECTURE_PATH"] = f"{own}:{environment.get('RLX_ARCHITECTURE_PATH', '')}"
    if folder.name == "config.json":
        folder = folder.parent
    if not folder.is_dir():
        raise _fail(folder, "expected a checkpoint: a directory with a config, a tokenizer and safetensors files")

    tokenizer = _load_tokenizer(folder)
    # A chat template puts in the special tokens itself.
    text = _wrap_as_chat(folder, prompt) if is_chat else prompt
    tokens = list(tokenizer.encode(text, add_special_tokens=not is_chat).ids)
    if not tokens:
        raise Error("the prompt is empty")
    ends = _list_end_tokens(folder, tokenizer)
    new = _generate(folder, tokens, {**flags, "stop": ",".join(map(str, sorted(ends)))}, environment)
    if new and new[-1] in ends:
        new.pop()
    # Decoded alone, the first word would lose its space.
    whole, start, alone = (str(tokenizer.decode(it, skip_special_tokens=True)) for it in (tokens + new, tokens, new))
    return whole[len(start) :] if whole.startswith(start) else alone
