"""SAM 2.1, which outlines what is under a click. It runs in a worker; only `download` uses the network."""

from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from agriseg.errors import InputError
from agriseg.imagery.bands import RGB
from agriseg.imagery.photo import open_photo
from agriseg.jobs.batch import core_count
from agriseg.models.prepare import IMAGENET

REPOSITORY, REVISION = "facebook/sam2.1-hiera-tiny", "de431c4043854a71d8101e17995dfe596bf101a5"
FILES = ("config.json", "model.safetensors")
MEGABYTES = 156
SIDE_PX = 1024


def is_installed() -> bool:
    return bool(find_spec("torch") and find_spec("transformers"))


def weights_folder() -> Path | None:
    """Where the weights are in Hugging Face's cache, if they have been downloaded."""
    from agriseg.networks import hub

    files = [file for name in FILES if (file := hub.cached(REPOSITORY, name, REVISION))]
    return files[0].parent if len(files) == len(FILES) else None


def download() -> None:
    from agriseg.networks import hub

    try:
        for name in FILES:
            hub.fetched(REPOSITORY, name, REVISION)
    except Exception as error:  # Whatever the network library raises, the way out is the same.
        raise InputError(
            "SAM 2.1 cannot be downloaded from huggingface.co. Go online and try again, or use Draw."
        ) from error


def prepare(photo: Path) -> None:
    """Do the slow part, which all clicks on a photo share."""
    _embedding(photo, photo.stat().st_mtime_ns)


def masks_at(photo: Path, across: float, down: float) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Logits (3, 256, 256) over the whole photo, with their scores, for a click at these shares of it."""
    import torch

    embedding = _embedding(photo, photo.stat().st_mtime_ns)
    point = torch.tensor([[[[across * SIDE_PX, down * SIDE_PX]]]])
    with torch.inference_mode():
        answer = _network()(image_embeddings=embedding, input_points=point, multimask_output=True)
    return answer.pred_masks[0, 0].numpy(), answer.iou_scores[0, 0].numpy()


@cache
def _network() -> Any:
    import torch
    from transformers import Sam2Model, logging

    folder = weights_folder()
    if folder is None:
        raise InputError("SAM 2.1 has not been downloaded. Choose the Add tool again.")
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    torch.set_num_threads(min(torch.get_num_threads(), core_count()))
    return Sam2Model.from_pretrained(folder, local_files_only=True).eval()


@lru_cache(maxsize=4)
def _embedding(photo: Path, modified: int) -> Any:
    import torch

    rgb = open_photo(photo).rgb(SIDE_PX)
    method = cv2.INTER_AREA if min(rgb.shape[:2]) > SIDE_PX else cv2.INTER_CUBIC
    mean, deviation = np.array([IMAGENET[band] for band in RGB]).T
    pixels = (cv2.resize(rgb, (SIDE_PX, SIDE_PX), interpolation=method) / 255 - mean) / deviation
    with torch.inference_mode():
        return _network().get_image_embeddings(torch.tensor(pixels).float().permute(2, 0, 1)[None])
