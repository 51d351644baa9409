"""Where the crop is sown and where weeds come up."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from agriseg.simulation.field_plants import CROP, WEED, Form, Stand, random_species
from agriseg.simulation.field_soil import Ground
from agriseg.simulation.texture import log_uniform, pick

_WEED_FORMS: tuple[Form, ...] = ("rosette", "bush", "bush", "grass", "grass")
_MOST_LEAVES_PER_M2 = 1200


@dataclass(frozen=True)
class Sowing:
    """A row crop. `missing` is the share of plants that never came up; `skips_per_m` counts longer gaps."""

    form: Form
    row_spacing_m: float
    plant_spacing_m: float
    radius_m: float
    missing: float = 0.04
    skips_per_m: float = 0.01
    edge_m: float = np.inf
    """How far from the scene's centre, across the rows, the sown ground ends."""


def random_sowing(rng: np.random.Generator, ground: Ground) -> Sowing:
    """Beet-like, maize-like or bushy plants, from the first leaves until the rows close."""
    forms: tuple[Form, ...] = ("rosette", "maize", "bush")
    # Close up, a scene holds too few rows to go by, and only a crop of distinct form can be told from weeds.
    form = pick(rng, forms, (3, 16, 1) if ground.is_close_up else (5, 3, 2))
    row_spacing_m = rng.uniform(0.5, 0.8) if form == "maize" else rng.uniform(0.33, 0.72)
    is_closing = not ground.is_close_up and rng.random() < 0.12
    young_m = rng.triangular(0.035, 0.07, row_spacing_m * (0.52 if form == "maize" else 0.42))
    return Sowing(
        form,
        row_spacing_m,
        plant_spacing_m=rng.uniform(0.06, 0.3) if form == "bush" else rng.uniform(0.12, 0.26),
        radius_m=row_spacing_m * rng.uniform(0.45, 0.75) if is_closing else young_m,
        missing=rng.uniform(0, 0.65) ** 3,
        skips_per_m=rng.exponential(0.05),
        edge_m=rng.uniform(-0.3, 0.6) * ground.reach_m if rng.random() < 0.25 else np.inf,
    )


def sow(rng: np.random.Generator, ground: Ground, sowing: Sowing, colour: NDArray[np.float64]) -> Stand:
    reach_m = ground.reach_m + sowing.row_spacing_m
    rows_m = np.arange(-1.5 * reach_m, min(1.5 * reach_m, sowing.edge_m), sowing.row_spacing_m)
    # Neighbouring passes of the planter never meet exactly.
    passes = (np.arange(len(rows_m)) + rng.integers(12)) // rng.choice((6, 8, 12))
    rows_m += rng.normal(0, 0.04, len(rows_m) + 3)[passes] + rng.uniform(0, sowing.row_spacing_m)
    across_m, along_m = np.meshgrid(rows_m, np.arange(-reach_m, reach_m, sowing.plant_spacing_m))
    along_m = along_m + rng.uniform(0, sowing.plant_spacing_m, len(rows_m))

    emerged = rng.random(along_m.shape) >= sowing.missing
    for seed, row in np.argwhere(rng.random(along_m.shape) < sowing.skips_per_m * sowing.plant_spacing_m):
        emerged[seed : seed + round(rng.uniform(0.5, 2) / sowing.plant_spacing_m), row] = False
    centres_m = ground.place(
        rng.normal(across_m[emerged], rng.uniform(0.004, 0.02)),
        rng.normal(along_m[emerged], sowing.plant_spacing_m * rng.uniform(0.05, 0.25)),
    )
    in_view = np.abs(centres_m - ground.size_m / 2) < ground.size_m / 2 + sowing.radius_m
    centres_m = centres_m[in_view.all(axis=1)]

    vigour = ground.at(ground.noise(rng, 2.0), centres_m) * rng.uniform(0.03, 0.2)
    radii_m = sowing.radius_m * rng.lognormal(vigour, rng.uniform(0.08, 0.22))
    return Stand(random_species(rng, sowing.form, sowing.radius_m, colour), CROP, centres_m, radii_m)


def infest(rng: np.random.Generator, ground: Ground, cover: float, colour: NDArray[np.float64]) -> Stand:
    """One weed species, scattered, in clumps or in a strip, covering up to about `cover` of the ground."""
    form = pick(rng, _WEED_FORMS)
    # From higher up, weeds may be as large as the crop, so that only the rows give them away.
    largest_m = {"rosette": 0.075, "bush": 0.11, "grass": 0.13}[form] * (1 if ground.is_close_up else 1.5)
    radius_m = log_uniform(rng, largest_m / 7, largest_m)
    species = random_species(rng, form, radius_m, colour)
    per_m2 = min(cover / radius_m**2, _MOST_LEAVES_PER_M2 / species.leaves * (3 if ground.is_close_up else 1))
    patchiness, habit = rng.uniform(0, 2), pick(rng, ("scattered", "clumps", "strip"), (5, 3, 2))
    if habit == "clumps":
        parents_m = ground.scatter(rng, per_m2 / 5, patchiness)
        centres_m = np.repeat(parents_m, rng.geometric(1 / 7, len(parents_m)), axis=0)
        centres_m = rng.normal(centres_m, radius_m * rng.uniform(0.7, 2))
    elif habit == "strip":  # The sprayer or the hoe missed it.
        centres_m = ground.scatter(rng, per_m2 * 2, patchiness / 3)
        offset_m = ground.at(ground.across_m(), centres_m) - rng.uniform(-0.5, 0.5) * ground.reach_m
        centres_m = centres_m[np.abs(offset_m) < rng.uniform(0.1, 0.6) * rng.lognormal(0, 0.7, len(offset_m))]
    else:
        centres_m = ground.scatter(rng, per_m2, patchiness)
    radii_m = radius_m * rng.lognormal(0, rng.uniform(0.2, 0.45), len(centres_m))
    return Stand(species, WEED, centres_m, radii_m)
