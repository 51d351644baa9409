"""A spray prescription from a finished map."""

import tempfile
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

from agriseg.errors import InputError
from agriseg.field.spray.class_map import ClassMap
from agriseg.field.spray.delivery import deliver, field_id, terminal_name
from agriseg.field.spray.formats import FORMATS
from agriseg.field.spray.limits import Limits, read_limits
from agriseg.field.spray.order import UNITS, Order, match_classes
from agriseg.field.spray.plan import Plan
from agriseg.field.spray.planner import Planner
from agriseg.field.spray.sheet import Prescription, write_sheet
from agriseg.field.summary import BOUNDARY_FILE
from agriseg.imagery.gdal import block_cache
from agriseg.imagery.units import M2_PER_HA, format_area
from agriseg.jobs.batch import PathLike, Progress, listed, no_progress

DEFAULT_BUFFER_M = 0.25
"""About twice the combined error of an RTK mosaic, RTK guidance, boom sway and valve timing."""
_CACHE_BYTES = 64 * 2**20


def prescribe(
    map_folder: PathLike,
    output: PathLike,
    *,
    rate: float | Mapping[str, float],
    unit: str = "l/ha",
    cell_m: float = 2.0,
    format: str = "shp",
    buffer_m: float = DEFAULT_BUFFER_M,
    min_patch_m2: float = 0.0,
    boundary: PathLike | None = None,
    exclude: PathLike | Iterable[PathLike] = (),
    unmapped_rate: float | None = None,
    fallow: bool = False,
    name: str | None = None,
    progress: Progress = no_progress,
    on_plan: Callable[[Plan], object] = lambda plan: None,
) -> Prescription:
    """Write a prescription (`shp`, `isoxml` or `geotiff`) and its sheet into the folder `output`.

    `rate` is the rate on weed, or a rate for each class to treat; a cell takes the highest that reaches it.
    A cell is treated if it lies within `buffer_m` of a target. Then `boundary` and `exclude` cut it.
    The boundary is by default the map's own, if it had one.
    Unmapped ground inside the boundary gets `unmapped_rate`, by default the highest rate.
    With `fallow`, all vegetation counts as weed. `on_plan` gets the treated cells, to show them.
    """
    format = format.lower()
    if format not in FORMATS:
        raise InputError(f"--format {format} is not known. Choose from {', '.join(FORMATS)}.")
    with block_cache(_CACHE_BYTES), closing(ClassMap(Path(map_folder))) as class_map:
        if boundary is None and (mapped_within := class_map.path.with_name(BOUNDARY_FILE)).exists():
            boundary = mapped_within
        if unmapped_rate and boundary is None:
            raise InputError(
                "--unmapped-rate is for ground inside the field's boundary. Pass --boundary too."
            )
        rates = match_classes(class_map, rate if isinstance(rate, Mapping) else {"weed": rate}, fallow)
        order = Order(rates, unit.lower(), cell_m, buffer_m, min_patch_m2, unmapped_rate if boundary else 0)
        excluded = [Path(each) for each in listed(exclude)]
        limits = read_limits(class_map, order, Path(boundary) if boundary else None, excluded)
        plan = Planner(class_map, order, limits, progress).plan(whole_cells=FORMATS[format].whole_cells)
    if not plan.field_m2:
        raise InputError(f"{class_map.path}: no mapped ground is left to spray. Check the map and --exclude.")
    on_plan(plan)
    name = terminal_name(name or class_map.path.resolve().parent.name)
    if class_map.has_old_datum:
        limits.notes.append(
            f"Positions converted from {class_map.grid.crs_name} to WGS 84 can be metres off. "
            "Check a known point, or export the mosaic in WGS 84 / UTM."
        )
    return _write(Path(output), name, format, field_id(class_map), order, limits, plan)


def _write(
    output: Path, name: str, format: str, field: str, order: Order, limits: Limits, plan: Plan
) -> Prescription:
    layout, sheet = FORMATS[format], f"{name}-{format}"
    with tempfile.TemporaryDirectory() as scratch:
        written = layout.write(Path(scratch, layout.folder), name, plan, order.unit)
        # No terminal would find TASKDATA/TASKDATA.
        is_named_as_layout = output.resolve().name.casefold() == layout.folder.casefold()
        draft = Path(scratch, layout.folder if is_named_as_layout else "")
        main_file = written.relative_to(draft)
        result = _describe(output / main_file, output / f"{sheet}.html", name, format, order, limits, plan)
        write_sheet(draft / result.sheet.name, result, plan, written.relative_to(scratch).as_posix())
        facts = asdict(result) | {"path": main_file.as_posix(), "sheet": result.sheet.name}
        deliver(draft, output, f"{sheet}.json", field, facts)
    return result


def _describe(
    path: Path, sheet: Path, name: str, format: str, order: Order, limits: Limits, plan: Plan
) -> Prescription:
    treated_m2, unit = plan.treated_m2, UNITS[order.unit]
    product = sum(rate * area_m2 for rate, area_m2 in treated_m2.items()) / M2_PER_HA / unit.hectares
    blanket = order.blanket_rate * plan.field_m2 / M2_PER_HA / unit.hectares
    return Prescription(
        path=path,
        sheet=sheet,
        name=name,
        format=format,
        unit=order.unit,
        rates=dict(order.rates),
        cell_m=order.cell_m,
        buffer_m=order.buffer_m,
        min_patch_m2=order.min_patch_m2,
        field_area_ha=plan.field_m2 / M2_PER_HA,
        treated_area_ha=sum(treated_m2.values()) / M2_PER_HA,
        treated_share=plan.treated_share,
        total_product=product,
        blanket_product=blanket,
        product_unit=unit.product,
        saving=1 - product / blanket,
        target_area_ha=plan.target_m2 / M2_PER_HA,
        target_untreated_ha=plan.untreated_m2 / M2_PER_HA,
        unmapped_area_ha=plan.unmapped_m2 / M2_PER_HA,
        unmapped_rate=order.rate_where_unmapped,
        notes=[*limits.notes, *_notes(order, limits, plan, product)],
    )


def _notes(order: Order, limits: Limits, plan: Plan, product: float) -> list[str]:
    notes = []
    if not product:
        notes.append("No cell is treated" + ("." if plan.target_m2 else ": the map has no target."))
    if plan.unmapped_m2:
        notes.append(
            f"{format_area(plan.unmapped_m2 / M2_PER_HA)} inside the boundary is not on the map, "
            f"and gets {order.rate_where_unmapped:g} {order.unit} (--unmapped-rate)."
        )
    if plan.off_limits_m2:
        notes.append(
            f"{plan.off_limits_m2 / plan.untreated_m2:.0%} of the untreated target area lies outside the "
            "boundary or in an excluded zone."
        )
    if plan.untreated_m2 > plan.off_limits_m2 and limits.cuts and plan.patches is None:
        notes.append(
            "Cells that cross the boundary or an excluded zone are not sprayed. "
            "A smaller --cell, or --format shp, comes closer to the edge."
        )
    return notes
