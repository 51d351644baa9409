"""`agriseg evaluate`."""

import json
from typing import TYPE_CHECKING, Annotated

import typer

import agriseg
from agriseg.cli import options
from agriseg.cli.console import progress_bars, split_names

if TYPE_CHECKING:
    from agriseg.scoring.result import Evaluation


def evaluate(
    model: Annotated[
        str, typer.Argument(metavar="MODEL", help="A model file, a bundled name, or a second set of labels.")
    ],
    data: options.Data,
    classes: options.Classes = None,
    bands: options.Bands = None,
    sensor: options.Sensor = None,
    labels: options.Labels = None,
    instances: options.Instances = False,
    gsd: options.Gsd = None,
    as_json: options.Json = False,
) -> None:
    """Score a model against labels: IoU per class, the confusion matrix and the worst images.

    With masks in place of the model, it scores the agreement of two labellings.

    Example: agriseg evaluate beet.agriseg plots/test
    """
    with progress_bars() as progress:
        result = agriseg.evaluate(
            model,
            data,
            classes=split_names(classes),
            bands=split_names(bands),
            sensor=sensor,
            labels=labels,
            instances=instances,
            gsd_m=options.metres(gsd),
            progress=progress,
        )
    typer.echo(json.dumps(result.as_dict(), indent=2) if as_json else "\n".join(_lines(result)))


def _lines(result: Evaluation) -> list[str]:
    confusion = result.confusion
    kappa = "" if confusion.kappa is None else f"kappa {confusion.kappa:.3f}, "
    lines = [
        f"mIoU {result.miou:.1%}, pixel accuracy {confusion.pixel_accuracy:.1%}, "
        f"mean F1 {confusion.mean_f1:.1%}, {kappa}images {result.images}"
    ]
    if result.overlap:
        lines.append(
            f"Overlap-aware mIoU {result.overlap.miou:.1%}, where any of a pixel's labels is right. "
            "The other scores take only the rarest."
        )
    if leaves := result.leaves:
        lines.append(
            f"Leaves: SBD {leaves['sbd']:.3f}, count error {leaves['count_error']:.2f}, "
            f"boundary F1 {leaves['boundary_f1']:.3f}"
        )
    scores = confusion.iou, confusion.recall, confusion.precision
    table = [["", "IoU", "recall", "precision", *(f"as {name}" for name in confusion.classes)]]
    for name, pixels in zip(confusion.classes, confusion.matrix, strict=True):
        shares = ["-" if score[name] is None else f"{score[name]:.1%}" for score in scores]
        table.append([name, *shares, *(f"{count:,}" for count in pixels)])
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines += ["", *("  ".join(map(str.rjust, row, widths, strict=True)) for row in table)]
    lines += ["", "Worst images:"]
    lines += [f"  {miou:6.1%}  {name}" for name, miou in result.worst.items()]
    return lines + [f"Note: {note}" for note in result.notes]
