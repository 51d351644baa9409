"""One photo's leaves, a row each."""

from collections.abc import Callable, Sequence

from nicegui import ui

from agriseg.leaf.traits import Leaf


class LeafTable:
    """`on_pick` gets the number of a row that is clicked."""

    def __init__(self, on_pick: Callable[[int], object]) -> None:
        self._table = ui.table(rows=[], columns=[], row_key="leaf").classes("leaf-table")
        self._table.props('dense flat bordered hide-pagination no-data-label="No leaf is outlined"')
        self._table.props("virtual-scroll virtual-scroll-item-size=29 virtual-scroll-sticky-size-start=29")
        self._table.on("rowClick", lambda event: on_pick(event.args), js_handler="(_, row) => emit(row.leaf)")

    def show(self, leaves: Sequence[Leaf]) -> None:
        in_cm = any(leaf.area_cm2 for leaf in leaves)
        area, length = ("cm²", "cm") if in_cm else ("px", "px")
        titles = {"leaf": "Leaf", "area": f"Area {area}", "length": f"Length {length}", "eaten": "Holes"}
        self._table.columns = [
            *({"name": name, "field": name, "label": title} for name, title in titles.items()),
            {"name": "flags", "field": "flags", "label": "", "align": "left", "classes": "flags"},
        ]
        self._table.rows = [
            {
                "leaf": leaf.leaf,
                "area": _figure(leaf.area_cm2, 2) if in_cm else _figure(leaf.area_px, 0),
                "length": _figure(leaf.length_cm, 2) if in_cm else _figure(leaf.length_px, 0),
                "eaten": f"{leaf.eaten_share:.1%}",
                "flags": ", ".join(leaf.flags).replace("_", " "),
            }
            for leaf in leaves
        ]

    def select(self, number: int) -> None:
        self._table.selected = [row for row in self._table.rows if row["leaf"] == number]
        if number:
            self._table.run_method("scrollTo", number - 1, "center")


def _figure(value: float | None, decimals: int) -> str:
    return "–" if value is None else f"{value:,.{decimals}f}"
