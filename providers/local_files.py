"""Find a model's files: in a folder, in the Hugging Face cache, or by download."""

import importlib
import json
import math
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from orchestrator.engine.calls.machine import this_machine
from orchestrator.engine.calls.provider import ProviderError

REQUIRED = ("config.json", "tokenizer.json", "tokenizer_config.json")
OPTIONAL = ("generation_config.json", "chat_template.jinja", "special_tokens_map.json")
WEIGHTS = "model.safetensors"
INDEX = "model.safetensors.index.json"
HUB_SECONDS = 10
WORKING_BYTES = 600_000_000
CURE = "Name another model, or a folder that holds one."


def extra(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise ProviderError(
            "no_model", f'Local models need {name} ({error}). In a clone, run: pip install ".[local]"'
        ) from error


def read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise ProviderError("no_model", f"Cannot read {path} ({error}). Fetch the model again.") from error


def find_model(model: str) -> Path:
    """The folder of a complete model. The network is used only for what is not on this machine."""
    folder = Path(model).expanduser()
    if not (folder.exists() or folder.is_absolute() or model.startswith((".", "~"))):
        folder = _cached(model) or _download(model)
    if missing := _missing(folder):
        raise ProviderError("no_model", f"{folder} is not a model folder: it lacks {', '.join(missing)}. {CURE}")
    return folder.absolute()


def check_memory(model: str, folder: Path) -> None:
    """Refuse a model that does not fit in F32, since the system would kill the process instead."""
    parameters = 0
    for path in _weights(folder):
        try:
            with path.open("rb") as file:
                length = int.from_bytes(file.read(8), "little")
                tensors = json.loads(file.read(min(length, 100_000_000)))
            tensors.pop("__metadata__", None)
            parameters += sum(math.prod(tensor["shape"]) for tensor in tensors.values())
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise ProviderError("no_model", f"{path} is damaged. Delete it and fetch it again.") from error
    _check_fits(model, parameters)


def _check_fits(model: str, parameters: int) -> None:
    needed, free = 4 * parameters + WORKING_BYTES, this_machine().free_gb * 1e9
    if needed > free:
        raise ProviderError(
            "no_model",
            f"{model} needs about {needed / 1e9:.1f} GB of memory, and {free / 1e9:.1f} GB is free. "
            "Close other programs, or name a smaller model.",
        )


def _weights(folder: Path) -> list[Path]:
    if not (folder / INDEX).is_file():
        return [folder / WEIGHTS]
    return [folder / name for name in sorted(set(read_json(folder / INDEX).get("weight_map", {}).values()))]


def _missing(folder: Path) -> list[str]:
    return [path.name for path in [*map(folder.joinpath, REQUIRED), *_weights(folder)] if not path.is_file()]


def _cached(model: str) -> Path | None:
    try:
        config = extra("huggingface_hub").try_to_load_from_cache(model, "config.json")
    except ValueError as error:
        raise ProviderError("no_model", f"{model!r} is no folder and no Hugging Face id. {CURE}") from error
    if isinstance(config, str) and not _missing(Path(config).parent):
        return Path(config).parent
    return None


def _download(model: str) -> Path:
    hub = extra("huggingface_hub")
    try:
        info = hub.model_info(model, files_metadata=True, timeout=HUB_SECONDS)
        sizes = {file.rfilename: file.size or 0 for file in info.siblings or ()}
        weights = [name for name in sizes if name.startswith("model") and name.endswith(".safetensors")]
        if not weights or not sizes.keys() >= set(REQUIRED):
            raise ProviderError("no_model", f"{model} has no safetensors weights with a tokenizer. {CURE}")
        size = sum(sizes[name] for name in weights)
        # Where the hub does not count the parameters, take them to be 16 bits each.
        _check_fits(model, info.safetensors.total if info.safetensors else size // 2)
        # Small files go first: a gated model then fails before a download is announced.
        for name in (*OPTIONAL, INDEX, *REQUIRED):
            if name in sizes:
                path = hub.hf_hub_download(model, name)
        amount = f"{size / 1e6:,.0f} MB" if size else "size unknown"
        print(f"Downloading {model} ({amount}) to the Hugging Face cache, once.", file=sys.stderr)
        for name in weights:
            hub.hf_hub_download(model, name)
    except ProviderError:
        raise
    except Exception as error:  # Hub, HTTP and disk errors have no narrower base class in common.
        status = getattr(getattr(error, "response", None), "status_code", None)
        if status in (401, 403, 404):
            cause = f"Hugging Face answered {status}. Check the id, and set HF_TOKEN if the model is gated"
        else:
            words = str(error).partition("\n")[0].rstrip(".")
            cause = f"{words or type(error).__name__}. Check the network and the disk"
        raise ProviderError("no_model", f"Cannot download {model}: {cause}. {CURE}") from error
    return Path(path).parent
