"""Build the training set of the bundled leaf model: generated scenes and real photos, all of about one size.

    python recipes/leaf_data.py DATA LABELS OUTPUT

DATA holds cutouts, coffee, backgrounds and field-leaves; LABELS is what label_field_leaves.py wrote.
A sample is a JPEG and a PNG whose channels are classes, leaf ids and the main leaf (255 if it has none).
"""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import cv2
import leaf_photos
import numpy as np
import typer
from label_field_leaves import is_reserved, read_rgb
from PIL import Image

from agriseg.datasets.sample import Dataset, Labels, Sample
from agriseg.imagery.pixels import NODATA, ArrayImagery, Pixels
from agriseg.jobs.batch import core_count
from agriseg.simulation.leaf_canvas import LeafScene
from agriseg.simulation.leaf_cutouts import CLASSES
from agriseg.simulation.leaf_scenes import leaf_scene
from agriseg.simulation.texture import pick

SIDE_PX = 384
ASPECTS = (1, 1, 4 / 3, 3 / 4, 3 / 2, 2 / 3, 16 / 9)
SCENES = {
    "sheet": 700,
    "rosette": 800,
    "canopy": 700,
    "field": 800,
    "close-up": 100,
    "empty": 160,
    "seedling": 640,
    "light-box": 480,
    "potted": 720,
}
PAINTED_KINDS = {"seedling"}
SCENES_PER_VALIDATION_SCENE = 40
REPEATS = {"fieldphoto": 4}


def save(path, scene):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(scene.rgb).save(f"{path}.jpg", quality=96, subsampling=0)
    target = np.full_like(scene.classes, NODATA) if scene.target is None else scene.target
    labels = np.dstack([scene.classes, scene.instances, target]).astype(np.uint8)
    Image.fromarray(labels).save(f"{path}.png")


def shrunk(photo):
    scale = SIDE_PX / np.sqrt(photo.classes.size)
    size = [round(side * scale) for side in photo.classes.shape[::-1]]
    labels = np.dstack([photo.classes, photo.instances, photo.target]).astype(np.uint8)
    classes, instances, target = cv2.split(cv2.resize(labels, size, interpolation=cv2.INTER_NEAREST_EXACT))
    return LeafScene(
        cv2.resize(photo.rgb, size, interpolation=cv2.INTER_AREA), classes, instances, target > 0
    )


def save_photos(output, kind, photos, is_validation):
    """Write real photos, and give back those that train."""
    training = {}
    for number, (name, photo) in enumerate(photos):
        if not is_validation(number, name):
            training[name] = photo
        save(output / ("train" if name in training else "validation") / f"{kind}_{number:04}", shrunk(photo))
    return training


def save_real(data, labels, output):
    """Write the real samples, and give the materials cut from those that train."""
    field = dict(leaf_photos.field_photos(data, labels))
    for name in filter(is_reserved, list(field)):
        save(output / "reserved" / name.replace("/", "_"), field.pop(name))
    field = save_photos(
        output, "fieldphoto", field.items(), lambda n, name: n % 17 == 0 and "chilli" not in name
    )
    coffee = save_photos(output, "coffee", leaf_photos.coffee_photos(data), lambda n, _: n % 40 == 0)
    plain = dict(leaf_photos.plain_photos(data))
    save_photos(output, "plain", list(plain.items())[::2], lambda *_: False)
    return leaf_photos.materials(data, plain, coffee, field)


def save_scene(output, materials, kind, number):
    rng = np.random.default_rng([list(SCENES).index(kind), number])
    stretch = np.sqrt(pick(rng, ASPECTS))
    materials = None if kind in PAINTED_KINDS else materials
    scene = leaf_scene(rng, round(SIDE_PX / stretch), round(SIDE_PX * stretch), kind, materials)
    part = "train" if number % SCENES_PER_VALIDATION_SCENE else "validation"
    save(output / part / f"{kind}_{number:04}", scene)


def save_scenes(output, materials):
    jobs = [(kind, number) for kind, count in SCENES.items() for number in range(count)]
    cv2.setNumThreads(1)
    with ThreadPoolExecutor(core_count()) as pool:
        list(pool.map(lambda job: save_scene(output, materials, *job), jobs))


def open_image(path):
    rgb = read_rgb(path)
    pixels = Pixels(rgb.transpose(2, 0, 1), np.ones(rgb.shape[:2], bool))
    return ArrayImagery(path, ("red", "green", "blue"), pixels)


def read_labels(path, window):
    classes, instances, target = cv2.split(read_rgb(path)[window.slices])
    return Labels(classes, instances.astype(np.int32), None if target[0, 0] == NODATA else target > 0)


def samples(folder):
    return tuple(
        Sample(
            path.stem, path.stem, partial(open_image, path), partial(read_labels, path.with_suffix(".png"))
        )
        for path in sorted(folder.glob("*.jpg"))
    )


def load(folder):
    """The training set. A sample's name is its kind, an underscore and a number."""
    folder = Path(folder)
    training = [s for s in samples(folder / "train") for _ in range(REPEATS.get(s.name.split("_")[0], 1))]
    return Dataset(folder, CLASSES, tuple(training), samples(folder / "validation"))


def reserved(folder):
    """The model-labelled field photos, at their own size, of which no pixel is in the training set."""
    return Dataset(Path(folder), CLASSES, samples(Path(folder) / "reserved"))


def main(data: Path, labels: Path, output: Path) -> None:
    output.mkdir(parents=True)  # Samples left from another build could leak across the split.
    save_scenes(output, save_real(data, labels, output))


if __name__ == "__main__":
    typer.run(main)
