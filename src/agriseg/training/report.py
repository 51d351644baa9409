"""A run's log as CSV, and its report: curves, confusion matrix and worst cases."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from agriseg.imagery.bands import display_bands
from agriseg.imagery.pixels import NODATA
from agriseg.jobs.outputs import whole
from agriseg.models.card import Card
from agriseg.reports.chart import Axis, Trace, chart_uri
from agriseg.reports.overlay import overlay_uri
from agriseg.reports.page import image_uri, write_page
from agriseg.reports.palette import class_colours
from agriseg.reports.tables import write_csv
from agriseg.training.log import Log, curve
from agriseg.training.loop import Trainer
from agriseg.training.tiles import Tile
from agriseg.training.validation import SCORE_NAMES, Validation

WORST_SHOWN = 6
SHOWN_PX = 448
CURVE_COLOUR = "#2f7d45"


def write_training_report(
    report: Path,
    log: Path,
    name: str,
    card: Card,
    run: Trainer,
    result: Validation | None,
    notes: Sequence[str],
) -> None:
    with whole(log) as draft:
        write_csv(draft, run.log.columns, run.log.rows)
    cases = [_case(card, *pair) for pair in _worst(run.held_out, result.predictions)] if result else []
    with whole(report) as draft:
        write_page(
            draft,
            "training.html",
            name=name,
            card=card,
            run=run,
            result=result,
            notes=notes,
            curves=_charts(run.log, run.step),
            cases=cases,
            colours=class_colours(card.classes),
        )


def _charts(log: Log, last_step: int) -> dict[str, str]:
    titles = {"loss": "Training loss"} | {key: f"Validation {name}" for key, name in SCORE_NAMES.items()}
    charts = {}
    for column, title in titles.items():
        if points := curve(log.rows, column):
            steps, values = zip(*points, strict=True)
            traces = [Trace(steps, values, CURVE_COLOUR, "line"), Trace(steps, values, CURVE_COLOUR, "dots")]
            up = Axis.linear("", values if column == "loss" else [1], from_zero=True)
            charts[title] = chart_uri(traces, Axis.linear("Step", [last_step], from_zero=True), up, {}, 260)
    return charts


def _errors(tile: Tile, predicted: NDArray[np.uint8]) -> NDArray[np.bool_]:
    return np.asarray((tile.labels.classes != predicted) & (tile.labels.classes != NODATA))


def _worst(
    tiles: Sequence[Tile], predictions: Sequence[NDArray[np.uint8]]
) -> list[tuple[Tile, NDArray[np.uint8]]]:
    pairs = zip(tiles, predictions, strict=True)
    return sorted(pairs, key=lambda pair: -np.count_nonzero(_errors(*pair)))[:WORST_SHOWN]


def _case(card: Card, tile: Tile, predicted: NDArray[np.uint8]) -> dict[str, object]:
    """The image, its labels and the prediction; of a mosaic's block, the part with the most errors."""
    errors = _errors(tile, predicted)
    part = (slice(None), slice(None))
    if not card.photo_side_px:
        tall, wide = (min(side, SHOWN_PX) for side in errors.shape)
        density = cv2.boxFilter(errors.astype(np.float32), -1, (wide, tall), anchor=(0, 0))
        possible = density[: errors.shape[0] - tall + 1, : errors.shape[1] - wide + 1]
        row, col = np.unravel_index(possible.argmax(), possible.shape)
        part = (slice(row, row + tall), slice(col, col + wide))
    values = tile.pixels.values
    picture = np.dstack([values[card.bands.index(band)][part] for band in display_bands(card.bands)]) * 255
    return {
        "name": tile.name,
        "wrong": errors.sum() / tile.class_pixels.sum(),
        "pictures": {
            "Image": image_uri(picture.clip(0, 255).astype(np.uint8)),
            "Labels": overlay_uri(picture, tile.labels.classes[part], card.classes),
            "Model": overlay_uri(picture, np.where(tile.valid, predicted, NODATA)[part], card.classes),
        },
    }
