"""`growth`: from `measure`'s table to series, fits and comparisons."""

from collections.abc import Sequence

from agriseg.datasets.layout import some_of
from agriseg.imagery.url import local_path
from agriseg.jobs.batch import PathLike, Progress, no_progress, on_all_cores
from agriseg.leaf.growth.curves import Unit, curves_of
from agriseg.leaf.growth.folder import require_replaceable, write_results
from agriseg.leaf.growth.results import Growth
from agriseg.leaf.growth.series import Series, read_series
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
    leaves, output = local_path(leaves), local_path(output)
    table = leaves / LEAVES_CSV if leaves.is_dir() else leaves
    series = read_series(table, pattern, None if metadata is None else local_path(metadata), plant)
    require_replaceable(output, table)
    unit, notes = _choose_unit(series, fixed_camera)
    if not ids_from_table and can_track(series):
        series = on_all_cores(track, series, "Following leaves", progress)
    else:
        notes.append("Leaves were not tracked: a plant's rows with one leaf number are taken as one leaf.")
    untreated = dict.fromkeys(each.plant for each in series if not each.treatment)
    if untreated and any(each.treatment for each in series):
        notes.append(f"These plants have no treatment, and are not compared: {some_of(untreated)}.")
    curves = curves_of(series, unit, is_comparable=unit == "cm2" or fixed_camera)
    plants = [curve for curve in curves if curve.leaf is None]
    by_leaf = [curve for curve in curves if curve.leaf is not None]
    growth = Growth(output, unit, plants, by_leaf, compare(plants, unit), notes)
    write_results(growth, table)
    return growth


def _choose_unit(series: Sequence[Series], fixed_camera: bool) -> tuple[Unit, list[str]]:
    """The unit of all areas, and what the user should know about it."""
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
        "Measure with a scale, or declare a fixed camera if distance and zoom never changed."
    ]
