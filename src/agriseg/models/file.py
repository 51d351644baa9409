"""The `.agriseg` file: a zip of the card, the ONNX network and the weights for further training."""

import json
import zipfile
import zlib
from pathlib import Path

from pydantic import ValidationError

from agriseg.errors import MALFORMED, ModelError, refuse_newer_format
from agriseg.models.card import FORMAT_VERSION, Card

CARD, NETWORK, WEIGHTS = "card.json", "network.onnx", "weights.safetensors"
LARGEST_BYTES = {CARD: 2**20, NETWORK: 2**30, WEIGHTS: 2**30}


def write_model(path: Path, card: Card, network: bytes, weights: bytes) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in {
            CARD: card.model_dump_json(indent=2).encode(),
            NETWORK: network,
            WEIGHTS: weights,
        }.items():
            archive.writestr(zipfile.ZipInfo(name), content)  # No date, so that equal models are equal files.


def damaged(path: Path, cause: object) -> ModelError:
    return ModelError(
        f"{path}: the model file is damaged or not agriseg's ({cause}). Copy or train it again."
    )


def read_member(path: Path, name: str) -> bytes:
    try:
        with zipfile.ZipFile(path) as archive:
            entry = archive.getinfo(name)
            if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise damaged(path, f"{name} has an unusual compression")  # It may unpack without limit.
            if entry.file_size > LARGEST_BYTES[name]:
                raise damaged(path, f"{name} is over the limit of {LARGEST_BYTES[name] // 2**20} MB")
            with archive.open(name) as member:
                return member.read(entry.file_size)
    except KeyError:
        raise damaged(path, f"it holds no {name}") from None
    except (*MALFORMED, zipfile.BadZipFile, zlib.error) as error:
        raise damaged(path, error) from error


def read_card(path: Path) -> Card:
    try:
        fields = json.loads(read_member(path, CARD))
        refuse_newer_format(fields, FORMAT_VERSION, f"{path}: this model has")
        return Card.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        raise damaged(path, " ".join([CARD, *map(str, first["loc"])]) + f": {first['msg']}") from error
    except (ValueError, RecursionError) as error:
        raise damaged(path, f"{CARD} is not JSON") from error
