"""Published weights, from Hugging Face's cache or else its server. Nothing else is sent or asked for."""

from pathlib import Path

import huggingface_hub
from huggingface_hub import constants


def cached(repository: str, name: str, revision: str | None = None) -> Path | None:
    found = huggingface_hub.try_to_load_from_cache(repository, name, revision=revision)
    return Path(found) if isinstance(found, str) else None


def fetched(repository: str, name: str, revision: str | None = None) -> Path:
    """The cached file, which is downloaded first if it is not there."""
    if path := cached(repository, name, revision):
        return path
    # The environment variable would come too late: it is read when timm first imports the library.
    constants.HF_HUB_DISABLE_TELEMETRY = True
    return Path(huggingface_hub.hf_hub_download(repository, name, revision=revision))
