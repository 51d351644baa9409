"""A supply of leaves that look alike, painted or taken from photos."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from agriseg.simulation.leaf_cutouts import (
    LEAF,
    Cutout,
    eaten,
    green,
    off_colour,
    paint_leaf,
    random_finish,
    recoloured,
    resized,
    reskinned,
    with_lesions,
    with_stalk,
)
from agriseg.simulation.leaf_shapes import Form, random_form
from agriseg.simulation.texture import Array, colour, log_uniform, pick

LONGEST_PX = 420  # Larger leaves are painted at this size and enlarged.


@dataclass(frozen=True)
class Materials:
    """Real pixels for scenes to use. Leaves come grouped by species; the photos are uint8 RGB."""

    leaves: Sequence[Sequence[Cutout]] = ()
    bare_ground: Sequence[Array] = ()
    foliage: Sequence[Array] = ()  # Holds leaves that nobody labelled.


class Species:
    """Real leaves as they are, real surfaces on a painted outline, or wholly painted leaves."""

    def __init__(
        self,
        rng: Generator,
        materials: Materials,
        *,
        off_colour_share: float,
        on_pale: bool = False,
        form: Form | None = None,
    ) -> None:
        self.rng = rng
        self.form = form or random_form(rng)
        self.photos = pick(rng, materials.leaves) if materials.leaves and rng.random() < 0.72 else ()
        self.real_outline = bool(self.photos) and form is None and rng.random() < 0.65
        if not self.real_outline:
            # Only a broad, simple blade can be stretched over another.
            self.photos = [leaf for leaf in self.photos if _is_broad(leaf)]
        is_green = rng.random() >= off_colour_share
        # On a yellow or brown leaf a recoloured lesion would no longer look like one.
        if not is_green or rng.random() < 0.65:
            self.photos = [leaf for leaf in self.photos if (leaf.classes[::4, ::4] == LEAF).mean() > 0.99]
        rgb = green(rng) if is_green else off_colour(rng)
        if is_green and self.photos and rng.random() < 0.4:
            rgb = pick(rng, self.photos).mean_colour
        # A camera that exposes for a pale ground leaves the leaves dark, and the other way round.
        rgb = rgb * (rng.uniform(0.55, 1.05) if on_pale else max(1, 0.3 / float(rgb.max())))
        self.finish = random_finish(rng, rgb)
        self.colour_spread = log_uniform(rng, 0.015, 0.12)
        self.stalk_width = log_uniform(rng, 0.015, 0.045)
        self.lesion_chance = 0.7 * (rng.random() < 0.2 and rgb[1] > max(rgb[0], 0.2))
        self.bite_chance = 0.6 * (rng.random() < 0.15)

    def silhouette(self) -> None:
        """Make the leaves dark and plain, as against the light, and often narrow."""
        rng = self.rng
        rgb = colour(rng, (30, 150), (0.05, 0.7), (0.03, 0.3))
        self.finish = replace(
            self.finish, rgb=rgb, vein_contrast=rng.uniform(0, 0.3), puckering=0.03, gloss=0.02
        )
        self.lesion_chance = 0
        if rng.random() < 0.4:
            self.photos, self.real_outline = (), False
            self.form = replace(self.form, width=log_uniform(rng, 0.06, 0.4), heart=0, fingers=0)

    def leaf(
        self, length_px: float, *, stalk: float = 0, form: Form | None = None, youth: float = 0
    ) -> Cutout:
        """A blade of about `length_px`, on a petiole `stalk` times as long. Young leaves are paler."""
        rng = self.rng
        length_px = min(max(length_px, 6), LONGEST_PX)
        tint = np.exp(self.colour_spread * (rng.normal() * np.array([1, 0.6, 0]) + rng.normal(0, 0.4, 3)))
        rgb = (self.finish.rgb * tint * (1 + youth * np.array([0.55, 0.4, 0.1]))).astype(np.float32)
        if not self.photos:
            leaf = paint_leaf(rng, form or self.form, replace(self.finish, rgb=rgb), length_px)
        else:
            leaf = resized(pick(rng, self.photos), length_px)
            if not self.real_outline:
                leaf = reskinned(paint_leaf(rng, form or self.form, self.finish, length_px), leaf)
            leaf = recoloured(leaf, rgb)
        if length_px > 30 and rng.random() < self.lesion_chance:
            leaf = with_lesions(rng, leaf)
        if stalk:
            leaf = with_stalk(rng, leaf, stalk * length_px, max(1.6, self.stalk_width * length_px))
        if length_px > 30 and rng.random() < self.bite_chance:
            leaf = eaten(rng, leaf)
        return leaf


def _is_broad(leaf: Cutout) -> bool:
    height, width = leaf.alpha.shape
    return height > 0.33 * width and float(leaf.alpha[::4, ::4].mean()) > 0.52
