"""`growth`: from `measure`'s table to series, fits and comparisons."""

from collections.abc import Sequence
from pathlib import Path

from agriseg.datasets.layout import some_of
from agriseg.jobs.batch import PathLike, Progress, core_count, in_threads, no_progress
from agriseg.leaf.growth.curves import Unit, curves_of
from agriseg.leaf.growth.frames import Series, read_series
from agriseg.leaf.growth.results import Growth, require_replaceable, write_results
from agriseg.leaf.growth.tracking import can_track, track
from agriseg.leaf.growth.treatments import compare
from agriseg.leaf.results import LEAVES_CSV


def analyse_growth(
    leaves: PathLike,
    output: PathLike,
    *,
    pattern: str | None = None,
    metadata: PathLike | None = None,
    plant: str | None = None,
    fixed_camera: bool = False,
    ids_from_table: bool = False,
    progress: Progress = no_progress,
) -> Growth:
    """Follow the plants and leaves of a `leaves.csv` through time, and write tables and a report to `output`.

    Plant and time come from the `metadata` table, from columns of `leaves`, from the photos' names
    (`pattern`, such as `{plant}_day{day}`) or from EXIF. Pixel areas are fitted only for a `fixed_camera`.
    """
    table = Path(leaves, LEAVES_CSV) if Path(leaves).is_dir() else Path(leaves)
    series = read_series(table, pattern, None if metadata is None else Path(metadata), plant)
    require_replaceable(Path(output), table)
    unit, notes = _choose_unit(series, fixed_camera)
    is_tracked = not ids_from_table and can_track(series)
    if not is_tracked:
        notes.append("Leaves were not tracked: a plant's rows with one leaf number are taken as one leaf.")
    curves = []
    for done, each in enumerate(in_threads(track, series, core_count()) if is_tracked else series, start=1):
        curves += curves_of(each, unit, unit == "cm2" or fixed_camera)
        progress("Plants", done / len(series))
    plants = [curve for curve in curves if curve.leaf is None]
    if 0 < len(untreated := [curve.plant for curve in plants if not curve.treatment]) < len(plants):
        notes.append(
            f"These plants have no treatment, and are not compared: {some_of(dict.fromkeys(untreated))}."
        )
    by_leaf = [curve for curve in curves if curve.leaf is not None]
    growth = Growth(Path(output), unit, plants, by_leaf, compare(plants, unit), notes)
    write_results(growth, table)
    return growth


def _choose_unit(series: Sequence[Series], fixed_camera: bool) -> tuple[Unit, list[str]]:
    leaves = [leaf for each in series for frame in each.frames for leaf in frame.leaves]
    unscaled = sum(leaf.area_cm2 is None for leaf in leaves)
    if not unscaled:
        return "cm2", []
    if fixed_camera and sum(leaf.area_px is None for leaf in leaves) < unscaled:
        return "px", []
    if unscaled < len(leaves):
        return "cm2", [f"{unscaled} of {len(leaves)} leaves have no cm², and stay out of the fits."]
    return "px", [
        "Nothing is fitted: the areas are in pixels, which change with the camera's distance. "
        "Measure with a scale, or pass --fixed-camera if camera and zoom never changed."
    ]
