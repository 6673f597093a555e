"""The built-in networks' published weights, from the Hugging Face hub or the user's folder."""

import hashlib
import posixpath
from typing import Any

from bowdist.errors import InputError
from bowdist.features.inference import import_extra
from bowdist.storage.addresses import address_of, reason_for
from bowdist.storage.files import read_bytes

FILE = "model.safetensors"
# Each network's repository, and the SHA-256 of its file there.
SOURCES = {
    "dinov2-small": (
        "facebook/dinov2-small",
        "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    ),
    "resnet-50": (
        "microsoft/resnet-50",
        "9c6061af1f450bb0847e529fd742aa5066017be379c71bbf5546b198e5b13a1e",
    ),
}

_LONGEST_WAIT = 86_400  # seconds


def read_weights(model: str, folder: str | None, setting: str) -> dict[str, Any]:
    """Return the arrays by name. `setting` is the recipe's key that names a folder."""
    repository, checksum = SOURCES[model]
    path = _download(repository, setting) if folder is None else posixpath.join(folder, FILE)
    data = read_file(path)
    if hashlib.sha256(data).hexdigest() != checksum:
        raise InputError(f"{path} is not the published {FILE} of {repository}: get that again")
    weights: dict[str, Any] = import_extra("safetensors.numpy").load(data)
    return weights


def read_file(path: str) -> bytes:
    try:
        return read_bytes(address_of(path))
    except OSError as error:
        raise InputError(f"cannot read the network {path}: {reason_for(error)}") from error


def _download(repository: str, setting: str) -> str:
    """Return the file's path in the hub client's cache. One that is there needs no connection."""
    hub = import_extra("huggingface_hub")
    if isinstance(path := hub.try_to_load_from_cache(repository, FILE), str):
        return path
    # A setting that is meant as no limit overflows the system's wait.
    hub.constants.HF_HUB_ETAG_TIMEOUT = min(hub.constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_WAIT)
    try:
        return str(hub.hf_hub_download(repository, FILE, token=False))
    except Exception as error:  # The client passes on those of several libraries.
        raise InputError(
            f"cannot download {repository} from the Hugging Face hub: put its {FILE} "
            f"in a folder, and set the recipe's {setting} to that folder"
        ) from error
