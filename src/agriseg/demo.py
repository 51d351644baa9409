"""Both jobs, on generated scenes."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from agriseg.field.map import map_field
from agriseg.field.prescribe import prescribe
from agriseg.jobs.batch import PathLike, Progress, no_progress
from agriseg.leaf.measure import measure_leaves
from agriseg.simulation.field_demo import write_demo_field
from agriseg.simulation.leaf_scenes import leaf_scene

PHOTOS = (("sheet", 0), ("rosette", 1), ("rosette", 3))
"""Each photo's kind of scene and seed."""
PX_PER_CM = 40


@dataclass(frozen=True)
class Demo:
    field_report: Path
    spray_sheet: Path
    leaf_report: Path


def run_demo(output: PathLike = "agriseg-demo", *, progress: Progress = no_progress) -> Demo:
    """Generate a field and some leaf photos in `output`, then map, prescribe and measure."""
    folder = Path(output)
    scenes = folder / "generated-scenes"
    progress("Generating scenes", 0)
    field = write_demo_field(scenes)
    mosaic = field.mosaic.replace(scenes / "generated-field.tif")
    photos = [scenes / f"generated-{kind}-{seed}.jpg" for kind, seed in PHOTOS]
    for photo, (kind, seed) in zip(photos, PHOTOS, strict=True):
        Image.fromarray(leaf_scene(np.random.default_rng(seed), 600, 800, kind).rgb).save(photo, quality=92)
    progress("Generating scenes", 1)

    (mapped,) = map_field(mosaic, folder / "maps", zones=field.plots, progress=progress).results
    spray = prescribe(mapped.report.parent, folder / "spray", rate=200, cell_m=0.5, progress=progress)
    leaves = measure_leaves(photos, folder / "leaves", px_per_cm=PX_PER_CM, progress=progress)
    return Demo(mapped.report, spray.sheet, leaves.report)
