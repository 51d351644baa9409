"""Training, validation and test parts that share no plant, no copy of a photo and no ground."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from agriseg.datasets.footprints import Footprints
from agriseg.datasets.groups import merge
from agriseg.datasets.layout import some_of
from agriseg.datasets.open import raise_if_spoiled
from agriseg.datasets.sample import Dataset, Part, Region, Sample
from agriseg.datasets.survey import Survey, survey
from agriseg.errors import InputError
from agriseg.imagery.pixels import Window

_TRIALS = 200
_FEWEST_GROUPS = 3
_ENOUGH_MOSAICS = 8
"""With this many, whole mosaics are held out."""
_FEWEST_SPARSE_PIXELS = 1_000_000
"""Below this, a few polygons on a mosaic are too precious to hold any out."""
_MOST_TILES_A_SIDE, _ENOUGH_SQUARES = 3, 10


@dataclass(frozen=True)
class Split:
    """Unpacks as `train, validation`. `notes` are for the user."""

    train: list[Region]
    validation: list[Region]
    notes: list[str]
    rejoining: list[Region] = field(default_factory=list)
    """What was set aside, if that is too much of the data to keep from training for good."""

    def __iter__(self) -> Iterator[list[Region]]:
        return iter((self.train, self.validation))


def split(dataset: Dataset, share: float = 0.1, seed: int = 0) -> Split:
    """Use the dataset's own validation part, or else hold out about `share` of its groups."""
    found = survey(dataset)
    raise_if_spoiled(found.findings)
    copies = {sample for sample, _ in leaks(dataset)}
    train = _regions(found, [sample for sample in dataset.samples if sample not in copies])
    validation = _regions(found, dataset.validation)
    if not train:
        raise InputError(
            f"{dataset.path}: nothing labelled is left to train on, as validation and test images and "
            "their copies never are. Add labelled images for training."
        )
    if validation or not share:
        return Split(train, validation, [])
    return _hold_out(dataset, found, train, share, seed)


def partition(dataset: Dataset, *, validation: float, test: float, seed: int = 0) -> Dataset:
    """Deal whole images anew into parts of about these shares: 0.1 and 0.1 give 8:1:1.

    A share of 0 keeps the dataset's own part. Each sample's `group` names what it was kept together with.
    """
    if min(validation, test) < 0 or validation + test >= 1:
        raise InputError(f"Shares of {validation:g} and {test:g} leave no training part. Try 0.1 and 0.1.")
    found = survey(dataset)
    raise_if_spoiled(found.findings)
    pooled = dataset.samples + (dataset.validation if validation else ()) + (dataset.test if test else ())
    regions = [_whole(found, sample) for sample in pooled if _regions(found, [sample])]
    if not regions:
        raise InputError(f"{dataset.path}: nothing labelled is left to split. Add labelled images.")
    footprints = Footprints.of(found, regions)
    groups = np.array(_group(found, regions, footprints, by_block=False))
    names = {group: region.sample.group for group, region in zip(groups, regions, strict=True)}
    by_group = _by_group(groups, regions)
    total = by_group.sum()
    is_left = np.ones(len(regions), bool)

    def samples(part: Part, taken: NDArray[np.bool_]) -> tuple[Sample, ...]:
        if not taken.any():
            raise InputError(
                f"{dataset.path}: {len(by_group)} separate plant(s), field(s) or photo(s) are too few for a "
                f"{part} part with every class. Add images, or put them in train, val and test folders."
            )
        return tuple(
            replace(regions[i].sample, part=part, group=names[groups[i]]) for i in np.flatnonzero(taken)
        )

    def hold_out(part: Part, share: float) -> tuple[Sample, ...]:
        left = np.unique(groups[is_left])
        chosen = _choose(by_group[left], share * total / by_group[left].sum(), seed) if len(left) > 1 else []
        is_held = is_left & np.isin(groups, left[chosen])
        is_left[is_held | footprints.overlapping(is_held)] = False
        return samples(part, is_held)

    tested = hold_out("test", test) if test else dataset.test
    validated = hold_out("validation", validation) if validation else dataset.validation
    return replace(dataset, samples=samples("train", is_left), validation=validated, test=tested)


def leaks(dataset: Dataset) -> list[tuple[Sample, Sample]]:
    """Each training sample that is a copy of a validation or test sample, with that sample."""
    held = {*dataset.validation, *dataset.test}
    pairs = [pair for copies in survey(dataset).copies for pair in (copies, copies[::-1])]
    return list({one: other for one, other in pairs if one not in held and other in held}.items())


def _regions(found: Survey, samples: Sequence[Sample]) -> list[Region]:
    return [r for sample in samples for r in found.samples[sample].regions if r.class_pixels.any()]


def _whole(found: Survey, sample: Sample) -> Region:
    each = found.samples[sample]
    return Region(sample, Window(0, 0, *each.shape), np.sum([r.class_pixels for r in each.regions], axis=0))


def _by_group(groups: NDArray[np.int64], regions: Sequence[Region]) -> NDArray[np.float64]:
    """Each group's pixels per class."""
    pixels = np.zeros((groups.max() + 1, len(regions[0].class_pixels)))
    np.add.at(pixels, groups, [region.class_pixels for region in regions])
    return pixels


def _hold_out(dataset: Dataset, found: Survey, regions: list[Region], share: float, seed: int) -> Split:
    pixels = np.array([region.class_pixels for region in regions])
    area = sum(region.window.height * region.window.width for region in regions)
    is_sparse = pixels.sum() < min(_FEWEST_SPARSE_PIXELS, area / 4)
    footprints = Footprints.of(found, regions)
    mosaics = {region.sample.group for region in regions if found.samples[region.sample].is_mosaic}
    groups = np.array(_group(found, regions, footprints, by_block=len(mosaics) < _ENOUGH_MOSAICS))
    by_group = _by_group(groups, regions)
    chosen = [] if is_sparse or len(by_group) < _FEWEST_GROUPS else _choose(by_group, share, seed)
    if not chosen:
        note = "There are too few separate labels to hold any out, so all are trained on and none validates."
        return Split(regions, [], [note])
    is_held = np.isin(groups, chosen)
    is_kept = ~is_held & ~footprints.overlapping(is_held)
    notes, rejoining = [], []
    if (held_share := pixels[is_held].sum() / pixels.sum()) > 2 * share:
        rejoining = [regions[i] for i in np.flatnonzero(~is_kept)]
        notes.append(
            f"Validation takes {held_share:.0%} of the labels, because there are only {len(by_group)} "
            "separate plants, photos or blocks, and a finer split would score the model on what it has seen."
        )
    if missing := np.flatnonzero(pixels.any(axis=0) & ~pixels[is_held].any(axis=0)).tolist():
        notes.append(f"Too rare to validate: {some_of(dataset.classes[id_] for id_ in missing)}.")
    train, validation = ([regions[i] for i in np.flatnonzero(part)] for part in (is_kept, is_held))
    return Split(train, validation, notes, rejoining)


def _group(found: Survey, regions: Sequence[Region], footprints: Footprints, by_block: bool) -> list[int]:
    """Number the regions that belong together. With `by_block`, those of one mosaic need not."""
    copies: dict[Sample, list[Hashable]] = defaultdict(list)
    for pair in found.copies:
        for sample in pair:
            copies[sample].append(pair)
    is_tile = np.array([not found.samples[region.sample].is_mosaic for region in regions])
    keys: list[list[Hashable]] = []
    for region, alone in zip(regions, ~is_tile & by_block, strict=True):
        sample = region.sample
        keys.append([(sample.group, region.window) if alone else sample.group, *copies[sample]])
    for index, place in footprints.places().items():
        keys[index].append(place)  # The same ground on another date.
    # Squares of neighbouring tiles are as large as leaves enough of them to choose from.
    for tiles_a_side in range(_MOST_TILES_A_SIDE, 0, -1):
        squares = footprints.neighbourhoods(is_tile, tiles_a_side)
        groups = merge([*own, squares[index]] if index in squares else own for index, own in enumerate(keys))
        if max(groups) + 1 >= _ENOUGH_SQUARES or not squares:
            break
    return groups


def _choose(by_group: NDArray[np.float64], share: float, seed: int) -> list[int]:
    """Of many random choices, the one that holds out nearest to `share` of every class."""
    random = np.random.default_rng(seed)
    sizes = by_group.sum(axis=1) / by_group.sum()
    present = by_group[:, by_group.any(axis=0)]
    present /= present.sum(axis=0)
    best, lowest_cost = [], np.inf
    for _ in range(_TRIALS):
        order = random.permutation(len(sizes))
        chosen = order[: np.argmin(np.abs(np.cumsum(sizes[order]) - share)) + 1]
        held = present[chosen].sum(axis=0)
        cost = np.abs(np.log(np.append(held, sizes[chosen].sum()) / share + 0.01)).sum()
        if held.max() <= max(0.6, share) and cost < lowest_cost:
            best, lowest_cost = chosen.tolist(), cost
    return best
