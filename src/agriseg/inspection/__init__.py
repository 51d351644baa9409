"""What agriseg sees in a raster, a dataset or a model, and what is wrong with it."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from agriseg.datasets.open import NoLabelsError, read_dataset
from agriseg.errors import InputError
from agriseg.imagery.open import IMAGE_SUFFIXES
from agriseg.imagery.url import local_path
from agriseg.inspection.dataset import DatasetDescription, describe_dataset
from agriseg.jobs.batch import Batch, PathLike, Progress, find_inputs, no_progress, run_batch
from agriseg.models.card import Card
from agriseg.models.model import BUNDLED, load_model

if TYPE_CHECKING:
    from agriseg.field.describe import RasterDescription

type Description = RasterDescription | Batch[RasterDescription] | DatasetDescription | Card


def inspect(
    path: PathLike,
    output: PathLike | None = None,
    *,
    classes: Sequence[str] | None = None,
    bands: Sequence[str] | None = None,
    sensor: str | None = None,
    labels: PathLike | None = None,
    instances: bool = False,
    gsd_m: float | None = None,
    progress: Progress = no_progress,
) -> Description:
    """Describe a model, a dataset, a raster, or each raster in a folder that holds no labels.

    For a dataset, `output` is an HTML page (or a folder for one) that shows the labels on the images.
    """
    suffix = local_path(path).suffix.lower()
    is_model = (str(path) in BUNDLED or suffix == ".agriseg") and not Path(path).is_dir()
    is_labelled = labels is not None or Path(path).is_dir() or suffix in (".json", ".xml", ".yaml", ".yml")
    if is_labelled:
        try:
            dataset = read_dataset(
                path,
                classes=classes,
                bands=bands,
                sensor=sensor,
                labels=labels,
                instances=instances,
                gsd_m=gsd_m,
            )
            return describe_dataset(dataset, None if output is None else Path(output))
        except NoLabelsError:
            if output or labels or not Path(path).is_dir():
                raise
    if output:
        raise InputError(f"{path}: only a dataset has a page of overlays. Leave out -o, or pass --labels.")
    if is_model:
        return load_model(path).card

    from agriseg.field.describe import describe_raster

    if not Path(path).is_dir():
        return describe_raster(path, bands=bands, sensor=sensor, gsd_m=gsd_m, progress=progress)
    return run_batch(
        lambda each: describe_raster(each.path, bands=bands, sensor=sensor, gsd_m=gsd_m),
        find_inputs(path, IMAGE_SUFFIXES),
        progress,
    )
