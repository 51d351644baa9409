"""What the user asks to have sprayed, checked before any work is done."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from agriseg.errors import InputError
from agriseg.field.spray.class_map import ClassMap
from agriseg.imagery.units import format_length


class Unit(NamedTuple):
    """A rate's unit, and how ISO 11783-11 counts it."""

    product: str
    hectares: float
    ddi: str
    counts: float


_ACRE_HA = 0.40468564224
UNITS = {
    "l/ha": Unit("l", 1, "0001", 10_000),
    "kg/ha": Unit("kg", 1, "0006", 100),
    "gal/ac": Unit("US gal", _ACRE_HA, "0001", 10_000 * 3.785411784 / _ACRE_HA),
    "lb/ac": Unit("lb", _ACRE_HA, "0006", 100 * 0.45359237 / _ACRE_HA),
}
RATE_RANGE = (0.001, 20_000)
CELL_RANGE_M = (0.1, 100)
BUFFER_RANGE_M = (0, 20)


@dataclass(frozen=True)
class Order:
    """`rates` maps class names to rates. An `unmapped_rate` of None stands for the highest of them."""

    rates: Mapping[str, float]
    unit: str
    cell_m: float
    buffer_m: float
    min_patch_m2: float
    unmapped_rate: float | None

    def __post_init__(self) -> None:
        if self.unit not in UNITS:
            raise InputError(f"--unit {self.unit} is not known. Choose from {', '.join(UNITS)}.")
        for rate in [*self.rates.values(), *([self.unmapped_rate] if self.unmapped_rate else [])]:
            if not RATE_RANGE[0] <= rate <= RATE_RANGE[1]:
                raise InputError(
                    f"A rate of {rate:g} {self.unit} cannot be applied. "
                    f"Pass one from {RATE_RANGE[0]} to {RATE_RANGE[1]}; classes that are not named get none."
                )
        for option, length_m, (least, most) in (
            ("--cell", self.cell_m, CELL_RANGE_M),
            ("--buffer", self.buffer_m, BUFFER_RANGE_M),
        ):
            if not least <= length_m <= most:
                raise InputError(
                    f"{option} {format_length(length_m)} is out of range. "
                    f"Pass one from {format_length(least)} to {format_length(most)}."
                )
        if not 0 <= self.min_patch_m2 < math.inf:
            raise InputError("--min-patch must be an area, such as 25cm2.")

    @property
    def blanket_rate(self) -> float:
        return max(self.rates.values())

    @property
    def rate_where_unmapped(self) -> float:
        return self.blanket_rate if self.unmapped_rate is None else self.unmapped_rate

    @property
    def level_rates(self) -> list[float]:
        """Cells hold an index into this rising list, which starts at 0."""
        return sorted({0.0, *self.rates.values(), self.rate_where_unmapped})

    def class_levels(self, class_map: ClassMap) -> dict[int, int]:
        """The level for each treated class's id."""
        return {
            class_map.classes.index(name): self.level_rates.index(rate) for name, rate in self.rates.items()
        }


def match_classes(class_map: ClassMap, rates: Mapping[str, float], fallow: bool) -> dict[str, float]:
    """Rates under the map's own class names. On `fallow` ground, every class but the background is weed."""
    if not rates:
        raise InputError("No class was given a rate. Pass one, as in --class weed --rate 200.")
    if fallow:
        vegetation = [name for name in class_map.classes if name not in class_map.background]
        if [name.casefold() for name in rates] != ["weed"] or not vegetation:
            raise InputError(
                "--fallow treats all of a map's vegetation at one rate. Pass it without --class."
            )
        return dict.fromkeys(vegetation, *rates.values())
    spelled = {name.casefold(): name for name in class_map.classes}
    matched: dict[str, float] = {}
    for asked, rate in rates.items():
        name = asked if asked in class_map.classes else spelled.get(asked.casefold())
        if name is None and class_map.found_no_rows:
            raise InputError(
                f"{class_map.path}: no crop rows were found, so weeds could not be told from crop. "
                "If no crop is standing, --fallow treats all vegetation. Else train a model on this crop."
            )
        if name is None:
            raise InputError(
                f"{class_map.path}: it has no class {asked!r}. Choose from {', '.join(class_map.classes)}."
            )
        matched[name] = rate
    return matched
