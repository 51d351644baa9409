"""One pass over a dataset, which the checks and the split share."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from agriseg.datasets.groups import FINGERPRINT_SIDE, Fingerprint, find_copies, fingerprint
from agriseg.datasets.images import MOST_READ, read_each, spread
from agriseg.datasets.mask_files import count_classes
from agriseg.datasets.sample import Dataset, Finding, Region, Sample, blocks
from agriseg.errors import InputError
from agriseg.imagery.bands import RGB
from agriseg.imagery.ground import Grid
from agriseg.imagery.open import PhotoImagery
from agriseg.imagery.photo import open_photo
from agriseg.imagery.pixels import Imagery, Window

_LARGEST_TILE_PX = 1024
_MOST_UNIFORM_READ = 1000
_LARGEST_SCAN_PIXELS = 40e6


@dataclass(frozen=True)
class Surveyed:
    """What one sample holds. `grid` is its place on Earth, if it has one."""

    sample: Sample
    path: Path
    shape: tuple[int, int]
    bands: tuple[str, ...]
    gsd_m: float | None
    grid: Grid | None
    is_mosaic: bool
    regions: tuple[Region, ...] = ()
    fingerprint: Fingerprint | None = None


@dataclass(frozen=True)
class Survey:
    """What the usable samples hold. `findings` are about the others."""

    samples: Mapping[Sample, Surveyed]
    findings: tuple[Finding, ...]

    @cached_property
    def copies(self) -> list[tuple[Sample, Sample]]:
        """The pairs of samples that show the same picture."""
        pictures = {
            sample: one.fingerprint for sample, one in self.samples.items() if one.fingerprint is not None
        }
        samples = list(pictures)

        def labels(index: int) -> Fingerprint:
            whole = Window(0, 0, *self.samples[samples[index]].shape)
            return fingerprint(samples[index].read_labels(whole).classes.astype(np.float32))

        return [(samples[one], samples[other]) for one, other in find_copies(list(pictures.values()), labels)]


_surveys: WeakKeyDictionary[Dataset, Survey] = WeakKeyDictionary()


def survey(dataset: Dataset) -> Survey:
    if dataset not in _surveys:
        _surveys[dataset] = _survey_all(dataset)
    return _surveys[dataset]


def _survey_all(dataset: Dataset) -> Survey:
    """In a very large dataset, the samples that are not read are given the others' mean class shares."""
    everything = dataset.every_sample
    most = _MOST_UNIFORM_READ if dataset.is_uniform else MOST_READ
    chosen = spread([sample for sample in everything if sample.class_pixels] or everything, most)
    read = set(chosen)
    findings: list[Finding] = []
    opened = chosen if dataset.is_uniform else everything
    found = list(read_each(lambda s: _survey(s, len(dataset.classes), s in read), opened, findings).values())
    if dataset.is_uniform and found:
        like = replace(found[0], regions=(), fingerprint=None)
        found += [replace(like, sample=s, path=dataset.path / s.name) for s in everything if s not in read]
    total = sum((r.class_pixels for one in found for r in one.regions), np.zeros(len(dataset.classes)))
    shares = total / max(total.sum(), 1)
    samples = {one.sample: one if one.sample in read else _estimated(one, shares) for one in found}
    return Survey(samples, tuple(findings))


def _survey(sample: Sample, class_count: int, read: bool) -> Surveyed | Finding:
    with closing(sample.open_image()) as image:
        shape = image.height, image.width
        if sample.label_shape not in (None, shape):
            return _size_mismatch(sample, image)
        if not image.bands:
            cause = getattr(image, "band_problem", "its bands have no names").partition(". ")[0]
            raise InputError(f"{image.path}: {cause}. Name each in order, as in --bands red,green,blue,nir.")
        grid: Grid | None = getattr(image, "grid", None)
        place = grid if grid and grid.crs else None
        found = Surveyed(
            sample, Path(str(image.path)), shape, image.bands, image.gsd_m, place, _is_mosaic(image)
        )
        return _with_regions(found, image, class_count) if read else found


def _with_regions(found: Surveyed, image: Imagery, class_count: int) -> Surveyed:
    sample = found.sample
    counts = sample.class_pixels or {
        window: count_classes(sample.read_labels(window).classes, class_count) for window in _windows(found)
    }
    if not found.is_mosaic:
        whole = Region(sample, Window(0, 0, *found.shape), np.sum(list(counts.values()), axis=0))
        return replace(found, regions=(whole,), fingerprint=fingerprint(_small_grey(image)))
    # A file that was cut short lacks its last rows.
    image.read(Window(image.height - 1, 0, 1, image.width), image.bands[:1])
    regions = (Region(sample, window, pixels) for window, pixels in counts.items() if pixels.any())
    return replace(found, regions=tuple(region for region in regions if _shows_ground(image, region)))


def _is_mosaic(image: Imagery) -> bool:
    """Photos and scans are learned whole, and mosaics by the block."""
    is_huge = not isinstance(image, PhotoImagery) and image.height * image.width > _LARGEST_SCAN_PIXELS
    is_aerial = image.gsd_m is not None or not set(image.bands) <= set(RGB) or is_huge
    return is_aerial and max(image.height, image.width) > _LARGEST_TILE_PX


def _windows(found: Surveyed) -> list[Window]:
    return blocks(*found.shape) if found.is_mosaic else [Window(0, 0, *found.shape)]


def _shows_ground(image: Imagery, region: Region) -> bool:
    """Many masks call the blank around a flight background. A block of nothing else is not data."""
    window = region.window
    if region.class_pixels[0] < window.height * window.width:
        return True
    middle_row = Window(window.row + window.height // 2, window.col, 1, window.width)
    return any(image.read(part, image.bands[:1]).valid.any() for part in (middle_row, window))


def _estimated(found: Surveyed, shares: NDArray[np.float64]) -> Surveyed:
    regions = (
        Region(found.sample, window, (shares * window.height * window.width).astype(np.int64))
        for window in _windows(found)
    )
    return replace(found, regions=tuple(regions))


def _small_grey(image: Imagery) -> NDArray[np.float32]:
    if isinstance(image, PhotoImagery):
        return open_photo(image.path).rgb(2 * FINGERPRINT_SIDE)[..., 1].astype(np.float32)
    band = "green" if "green" in image.bands else image.bands[0]
    return np.asarray(image.read(Window(0, 0, image.height, image.width), [band]).values[0], np.float32)


def _size_mismatch(sample: Sample, image: Imagery) -> Finding:
    height, width = sample.label_shape or (0, 0)
    sizes = (
        f"{sample.label_file}: the labels are for {width}×{height} px, "
        f"but {image.path} is {image.width}×{image.height} px"
    )
    if (width, height) == (image.height, image.width):
        fix = (
            " when upright. Labels must match the photo as viewers show it, after its EXIF rotation. "
            "If they were drawn on the unrotated photo, remove its EXIF orientation tag."
        )
        return Finding("exif_mismatch", sizes + fix, spoils=True)
    return Finding("size_mismatch", f"{sizes}. Export the labels again at the image's size.", spoils=True)
