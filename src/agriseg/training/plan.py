"""What the data decides: the network, its bands, value scaling and resolution."""

import math
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from agriseg.datasets.sample import Region
from agriseg.datasets.survey import Surveyed
from agriseg.errors import InputError
from agriseg.imagery.bands import RGB, VISIBLE
from agriseg.imagery.lattice import lattice_values
from agriseg.imagery.pixels import NODATA
from agriseg.models.card import Card, Scaling
from agriseg.models.prepare import padded
from agriseg.models.scaling import level, possible_full_scales
from agriseg.networks.network import Network
from agriseg.training.labels import background_of
from agriseg.training.recipe import Recipe

THINNEST_PX = 4.0
"""Images are treated as photos, and reduced, only while every class stays this thick."""
MOST_NEGATIVE = 0.25
GENTLE_RATE = 2e-4
LOOKED_AT = 12
COARSEST_RATIO = 3
AIRBORNE_GSD_M = 0.25
"""From here up, crops are varied more. On finer imagery that hides the size and shade that mark a weed."""
GPU_BATCH_FACTOR = 4
FEWEST_CROPS_PER_PROCESS = 4
"""BatchNorm measures each process's crops alone."""


@dataclass(frozen=True)
class Plan:
    architecture: str
    bands: tuple[str, ...]
    scaling: Scaling
    gsd_m: float | None
    photo_side_px: int | None
    encoder: str | None = None


def make_plan(
    images: Sequence[Surveyed],
    regions: Sequence[Region],
    gsd_m: float | None,
    of_leaves: bool,
    earlier: Card | None,
    most_side_px: int = Recipe.photo_side_px,
) -> Plan:
    """`of_leaves` says that single leaves are to be learned. A model to start from keeps what still fits."""
    found = images[0].bands
    bands = (*(band for band in RGB if band in found), *(band for band in found if band not in RGB))
    _require_brightness(images[0], bands)
    gsd_m = gsd_m or _usual_gsd_m(images, earlier)
    photo_side_px = None
    if gsd_m is None and bands == RGB:
        photo_side_px = (
            earlier.photo_side_px if earlier else _photo_side_px(images, regions, of_leaves, most_side_px)
        )
    if earlier:
        architecture, by_scene = earlier.architecture, earlier.scaling.kind == "scene"
    else:
        architecture = "msfunet-lite" if photo_side_px or of_leaves else "agrifusion-lite"
        by_scene = images[0].is_mosaic and not photo_side_px
    scaling = Scaling(kind="scene") if by_scene else _fixed_scaling(images, bands)
    return Plan(architecture, bands, scaling, gsd_m, photo_side_px)


def _usual_gsd_m(images: Sequence[Surveyed], earlier: Card | None) -> float | None:
    """The images' median, but no finer than a model to start from."""
    sizes = [image.gsd_m for image in images if image.gsd_m]
    if not sizes:
        return None
    median = float(f"{np.median(sizes):.3g}")
    return max(median, earlier.gsd_m) if earlier and earlier.gsd_m else median


def _photo_side_px(
    images: Sequence[Surveyed], regions: Sequence[Region], of_leaves: bool, most_side_px: int
) -> int | None:
    """The size at which the images are seen whole, unless a class would then be too thin."""
    side = float(np.median([math.sqrt(math.prod(image.shape)) for image in images]))
    if of_leaves or _thinnest_class_px(regions) * min(1, most_side_px / side) >= THINNEST_PX:
        return int(np.clip(side, 64, most_side_px))
    return None


def _require_brightness(image: Surveyed, bands: Sequence[str]) -> None:
    with closing(image.sample.open_image()) as imagery:
        values = lattice_values(imagery, bands)
    for band, own in zip(bands, values, strict=True):
        if np.count_nonzero(own < 0) > MOST_NEGATIVE * own.size:
            raise InputError(
                f"{image.path}: many values of {band} are negative, and a model reads those as black. "
                "Give brightness or reflectance rather than an index or decibels, or mark them as nodata."
            )


def _thinnest_class_px(regions: Sequence[Region]) -> float:
    """Twice a class's area over its outline: a band's width, or a disc's radius."""
    area, outline = np.zeros(NODATA + 1), np.zeros(NODATA + 1)
    for region in regions[:: math.ceil(len(regions) / LOOKED_AT)]:
        classes = region.sample.read_labels(region.window).classes
        area += np.bincount(classes.ravel(), minlength=len(area))
        for one, other in ((classes[1:], classes[:-1]), (classes[:, 1:], classes[:, :-1])):
            differ = one != other
            outline += np.bincount(np.append(one[differ], other[differ]), minlength=len(area))
    outlined = np.flatnonzero(outline[:NODATA])
    # Counting steps along the grid makes a smooth outline 4/π times too long.
    return float(min(2 * area[outlined] / (outline[outlined] * math.pi / 4), default=math.inf))


def _fixed_scaling(images: Sequence[Surveyed], bands: Sequence[str]) -> Scaling:
    parts = []
    for image in images[:: math.ceil(len(images) / LOOKED_AT)]:
        with closing(image.sample.open_image()) as imagery:
            parts.append(lattice_values(imagery, [band for band in bands if band in VISIBLE] or bands))
    values = np.concatenate(parts, axis=1)
    full_scale = possible_full_scales(values)[0] if values.size else 255
    return Scaling(kind="fixed", full_scale=full_scale, typical_level=level(values) / full_scale)


def default_recipe(
    network: Network, gsd_m: float | None, *, gently: bool, gpu: bool, processes: int
) -> Recipe:
    """`gently` is for a few labels, which would otherwise overwrite what the network knows."""
    recipe = Recipe(crop_px=network.crop_px)
    if gently:
        recipe = replace(recipe, learning_rate=GENTLE_RATE, fixed_norm_share=1.0, crop_px=256, batch=3)
    elif gsd_m and gsd_m >= AIRBORNE_GSD_M:
        recipe = replace(recipe, zoom=1.5, turn_share=0.5, gain=0.35, band_gain=0.15, contrast=0.3)
    if network.pools_globally:
        recipe = replace(recipe, batch=2, learning_rate=2e-4, orthogonalise=False)
    elif network.task.instances or network.task.target:  # A crop must reach from a leaf's edge to its centre.
        # So few crops give BatchNorm statistics unlike a whole photo's, so the run ends on fixed ones.
        fixed = max(recipe.fixed_norm_share, 0.3)
        recipe = replace(recipe, crop_px=256, batch=4, turn_share=0.5, zoom=1.7, fixed_norm_share=fixed)
    if gpu:
        return replace(recipe, batch=GPU_BATCH_FACTOR * recipe.batch * processes)
    return replace(recipe, batch=max(recipe.batch, processes * min(recipe.batch, FEWEST_CROPS_PER_PROCESS)))


def fitted(recipe: Recipe, plan: Plan, regions: Sequence[Region]) -> Recipe:
    """The recipe with crops no larger than the images."""
    longest = plan.photo_side_px or max(max(region.window[2:]) for region in regions)
    fitting = max(64, *padded((longest, longest), 32))
    return replace(recipe, crop_px=min(recipe.crop_px, fitting))


def draft_card(
    plan: Plan, network: Network, recipe: Recipe, outputs: dict[str, int], initial_weights: str
) -> Card:
    classes = network.task.classes
    free_px = network.free_window_px(recipe.crop_px)
    window_px = free_px or recipe.crop_px
    return Card(
        architecture=plan.architecture,
        encoder=plan.encoder,
        initial_weights=initial_weights,
        bands=plan.bands,
        scaling=plan.scaling,
        gsd_m=plan.gsd_m,
        coarsest_gsd_m=plan.gsd_m and COARSEST_RATIO * plan.gsd_m,
        photo_side_px=plan.photo_side_px,
        target_side_px=recipe.crop_px if network.task.target and plan.photo_side_px else None,
        classes=classes,
        background=background_of(classes),
        window_px=window_px,
        fixed_window=free_px is None,
        margin_px=min(32, window_px // 8),
        size_multiple=network.size_multiple,
        outputs=outputs,
    )
