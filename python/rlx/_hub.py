"""Models on the Hugging Face Hub."""

import contextlib
import json
import logging
import shutil
import struct
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import huggingface_hub as hub
from huggingface_hub import errors

from ._errors import Diagnostic, HubError

_WEIGHTS = "model.safetensors"
_INDEX = "model.safetensors.index.json"
# Beside the config, the importer reads only these and the headers.
_COMPANIONS = ("hf_quant_config.json", _INDEX)
_TOKENIZER = ("tokenizer.json", "tokenizer_config.json", "generation_config.json", "chat_template.jinja")
_FAILURES: tuple[type[Exception], ...] = (
    OSError,
    errors.HTTPError,  # type: ignore[attr-defined]  # That of whichever HTTP library it uses.
    errors.HFValidationError,
    errors.SafetensorsParsingError,
)

_log = logging.getLogger("rlx")


def _get_status(error: BaseException) -> int | None:
    response = getattr(error, "response", None) or getattr(error.__cause__, "response", None)
    return getattr(response, "status_code", None)


def _explain(error: Exception, repository: str) -> str:
    log_in = "log in with `hf auth login`, or set HF_TOKEN"
    status = _get_status(error)
    if isinstance(error, errors.GatedRepoError):
        return f"this model is gated; ask for access at {hub.constants.ENDPOINT}/{repository}, and then {log_in}"
    if isinstance(error, errors.RevisionNotFoundError):
        return "the model has no such revision"
    if isinstance(error, errors.RemoteEntryNotFoundError):
        return "the repository has no config.json; for a GGUF file or a params.json, download it and give its path"
    if isinstance(error, errors.RepositoryNotFoundError) or status in (401, 403, 404):
        return f"no such file, and the Hub shows no such model (HTTP {status}); if it is private, {log_in}"
    if isinstance(error, errors.LocalEntryNotFoundError) and hub.is_offline_mode():
        return "no such file, and the model is not in the Hugging Face cache; unset HF_HUB_OFFLINE to fetch it"
    cause = error.__cause__ or error
    return f"no such file, and the model cannot be fetched: {f'HTTP {status}' if status else cause}"


@contextlib.contextmanager
def _explaining(model: str) -> Iterator[None]:
    try:
        yield
    except _FAILURES as error:
        raise HubError([Diagnostic("error", _explain(error, model.partition("@")[0]), model)]) from error


def _fetch_config(model: str) -> tuple[str, Path]:
    """The repository, and its snapshot in the cache, which is named after the commit."""
    repository, _, revision = model.partition("@")
    with _explaining(model):
        return repository, Path(hub.hf_hub_download(repository, "config.json", revision=revision or None)).parent


def _is_absent(error: Exception) -> bool:
    """A mirror may answer 403 for a file that it lacks."""
    return isinstance(error, errors.RemoteEntryNotFoundError) or _get_status(error) in (403, 404)


def _fetch_if_present(repository: str, commit: str, name: str) -> Path | None:
    try:
        return Path(hub.hf_hub_download(repository, name, revision=commit))
    except _FAILURES as error:
        if _is_absent(error):
            return None
        raise


def _save_header(repository: str, commit: str, name: str, folder: Path) -> None:
    tensors = hub.parse_safetensors_file_metadata(repository, name, revision=commit).tensors
    entries = {
        key: {"dtype": it.dtype, "shape": it.shape, "data_offsets": it.data_offsets} for key, it in tensors.items()
    }
    header = json.dumps(entries).encode()
    (folder / name).write_bytes(struct.pack("<Q", len(header)) + header)


def _list_shards(folder: Path) -> list[str]:
    """A broken index lists none, and is left for the importer, which says where the fault is."""
    if not (folder / _INDEX).exists():
        return [_WEIGHTS]
    try:
        names = set(json.loads((folder / _INDEX).read_bytes())["weight_map"].values())
        return sorted(name for name in names if name.endswith(".safetensors") and Path(name).name == name)
    except (ValueError, LookupError, TypeError, AttributeError):
        return []


def _fill(folder: Path, repository: str, snapshot: Path) -> None:
    shutil.copyfile(snapshot / "config.json", folder / "config.json")
    for name in _COMPANIONS:
        if path := _fetch_if_present(repository, snapshot.name, name):
            shutil.copyfile(path, folder / name)

    def save(name: str) -> None:
        try:
            _save_header(repository, snapshot.name, name, folder)
        except _FAILURES as error:
            if name != _WEIGHTS or not _is_absent(error):
                raise

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(save, _list_shards(folder)))


def _locate_headers(snapshot: Path) -> Path:
    # Laid out as in the cache, by which reports name a model.
    return hub.cached_assets_path("rlx", snapshot.parents[1].name, "snapshots") / snapshot.name


def fetch_headers(model: str) -> Path:
    """A folder with the model's config, and its safetensors files without their data."""
    repository, snapshot = _fetch_config(model)
    with _explaining(model):
        folder = _locate_headers(snapshot)
    if folder.exists():
        return folder
    try:
        # It appears whole or not at all, since other threads and processes may be looking.
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            draft = Path(scratch, "draft")
            draft.mkdir()
            _fill(draft, repository, snapshot)
            with contextlib.suppress(OSError):
                draft.rename(folder)
    except _FAILURES as error:
        if not any(snapshot.glob("model*.safetensors")):
            cause = "offline mode is on" if hub.is_offline_mode() else error.__cause__ or error
            message = f"the tensors are not checked, since their headers cannot be fetched: {cause}"
            _log.warning("%s", Diagnostic("warning", message, model))
    return folder if folder.exists() else snapshot


def fetch_checkpoint(model: str) -> tuple[Path, Path]:
    """The snapshot with its weights and tokenizer, and the folder in which `verify` leaves an architecture file."""
    repository, snapshot = _fetch_config(model)
    with _explaining(model):
        # Offline, the cache is all there is, and the importer names what it lacks.
        if not hub.is_offline_mode():
            for name in _COMPANIONS + _TOKENIZER:
                _fetch_if_present(repository, snapshot.name, name)
            for name in _list_shards(snapshot):
                _fetch_if_present(repository, snapshot.name, name)
        return snapshot, _locate_headers(snapshot)
