"""Finding, downloading and reading checkpoints."""

import hashlib
import sys
from os import PathLike
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import urlparse

import torch
from huggingface_hub import hf_hub_download, snapshot_download
from safetensors.torch import load_file

from boostdenoise.errors import WeightsError

Weights = str | PathLike[str]
State = dict[str, Any]

_WRAPPER_KEYS = ("params_ema", "params", "state_dict", "model_state_dict", "model", "net")


def locate(weights: Weights) -> Path:
    """The local copy of a path, a URL or ``hf://owner/repository[/file]``, downloaded once."""
    name = str(weights)
    if not name.startswith(("hf://", "http://", "https://")):
        path = Path(name).expanduser()
        if not path.exists():
            raise WeightsError(
                f"There are no weights at {name}. Give a path, a URL or hf://owner/repo/file."
            )
        return path
    try:
        if name.startswith("hf://"):
            owner, repository, *file = name.removeprefix("hf://").split("/", 2)
            repository = f"{owner}/{repository}"
            return Path(
                hf_hub_download(repository, file[0]) if file else snapshot_download(repository)
            )
        # Many addresses end in the same file name, so the cache's name holds the whole address.
        digest = hashlib.sha256(name.encode()).hexdigest()[:12]
        path = Path(
            torch.hub.get_dir(),
            "checkpoints",
            f"{digest}-{PurePosixPath(urlparse(name).path).name}",
        )
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            torch.hub.download_url_to_file(name, str(path), progress=sys.stderr.isatty())
        return path
    except Exception as error:
        raise WeightsError(
            f"Cannot download {name} ({type(error).__name__}: {error}). Check the address and your "
            "connection, or fetch the file elsewhere and give its path as the weights."
        ) from error


def read_state(weights: Weights) -> State:
    """A checkpoint's tensors, without the wrappers that training scripts add. No code is run."""
    path = locate(weights)
    try:
        state: State = (
            load_file(path)
            if path.suffix == ".safetensors"
            else torch.load(path, "cpu", weights_only=True)
        )
        state = next((state[key] for key in _WRAPPER_KEYS if key in state), state)
        return {key.removeprefix("module."): value for key, value in state.items()}
    except Exception as error:
        raise WeightsError(
            f"{path} is corrupt, or holds more than a state dict of tensors. "
            "Delete it and download it again, or save the network's state_dict()."
        ) from error
