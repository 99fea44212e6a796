"""The user's checkpoint folder: what is read from it, and the one thing that is written."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path

from .._errors import Diagnostic, Error
from .configs import Config
from .graphs import Question, read_graph

LARGEST_CONFIG = 64 << 20


def read_config(path: Path) -> Config:
    try:
        # A file of weights, given by mistake, is too large to read.
        with path.open("rb") as file:
            config = json.loads(file.read(LARGEST_CONFIG))
    except OSError as error:
        raise Error([Diagnostic("error", f"cannot read: {error.strerror}", str(path))]) from error
    except json.JSONDecodeError as error:
        cause = f"expected the config.json of a transformers model: {error.msg}"
        raise Error([Diagnostic("error", cause, str(path), error.lineno, error.colno)]) from error
    except (ValueError, RecursionError):
        config = None
    if not isinstance(config, dict):
        raise Error([Diagnostic("error", "expected the config.json of a transformers model", str(path))])
    return config


def read_architectures(folder: Path) -> dict[str, str]:
    """The text of each file that RLX may take for an architecture file. The importer finds any fault in them."""
    try:
        files = [path for path in sorted(folder.glob("*.toml")) if path.is_file()]
        return {path.stem: path.read_text(encoding="utf-8", errors="replace") for path in files}
    except OSError as error:
        raise Error([Diagnostic("error", f"cannot read: {error.strerror}", str(error.filename))]) from error


def open_questions(config: Path, files: Mapping[str, str], scratch: Path) -> list[Question]:
    """Those of the checkpoint as it is, with its quantization and its own tensors, under these files."""
    scratch.mkdir(exist_ok=True)
    companions = ("hf_quant_config.json", "model*.safetensors", "model.safetensors.index.json")
    sources = {it.name: it for name in companions for it in config.parent.glob(name) if config.name == "config.json"}
    for name, source in (sources | {"config.json": config}).items():
        if not (scratch / name).is_symlink():
            (scratch / name).symlink_to(source.absolute())
    try:
        return read_graph(scratch, files).questions
    except Error as error:
        # The copies have the user's lines, so only the folder is wrong.
        places = {str(scratch / "config.json"): str(config)}
        moved = [
            it._replace(file=places.get(it.file, it.file.replace(str(scratch), str(config.parent))))
            for it in error.diagnostics
        ]
        raise Error(moved) from None


def choose_target(wanted: str | os.PathLike[str] | None, folder: Path, kind: str) -> Path:
    """Where the file goes. It is checked before the search, which takes a while."""
    if not re.fullmatch(r"\w[\w.-]{0,200}", kind) or kind in ("base", "generic"):
        raise Error(
            [Diagnostic("error", f"no architecture file can be named after the model_type {kind!r}", str(folder))]
        )
    target = folder if wanted is None else Path(wanted).expanduser()
    target = target / f"{kind}.toml" if target.is_dir() else target
    if os.path.lexists(target):
        cause = "this file exists, and RLX does not overwrite it; move it, or give another --architecture"
    elif not target.parent.is_dir():
        cause = "cannot write: there is no such folder"
    elif not os.access(target.parent, os.W_OK):
        cause = "cannot write to this folder; give another place with --architecture"
    else:
        return target
    raise Error([Diagnostic("error", cause, str(target))])


def choose_targets(wanted: str | os.PathLike[str] | None, folder: Path, kinds: list[str]) -> list[Path]:
    """The file of a wrapper goes beside that of its decoder."""
    first = [choose_target(wanted, folder, kind) for kind in kinds[:1]]
    return first + [choose_target(None, first[0].parent, kind) for kind in kinds[1:]]


def write_new(path: Path, text: str) -> None:
    """The error holds the text, so that the search is not lost."""
    is_created = False
    try:
        with path.open("x", encoding="utf-8") as file:
            is_created = True
            file.write(text)
    except OSError as error:
        if is_created:
            path.unlink(missing_ok=True)
        cause = f"cannot write: {error.strerror}; the file would have held:\n{text}"
        raise Error([Diagnostic("error", cause, str(path))]) from error
