"""`agriseg train`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import agriseg
from agriseg.cli import options
from agriseg.cli.console import progress_bars, split_names


def train(
    data: options.Data,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE.agriseg", help="The model to write.")],
    arch: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="agrifusion or msfunet, either with -lite, a variant or a baseline. "
            "Default: the lite one that suits.",
        ),
    ] = None,
    encoder: Annotated[
        str | None, Option(metavar="NAME", help="A timm encoder in place of the network's own.")
    ] = None,
    classes: options.Classes = None,
    bands: options.Bands = None,
    sensor: options.Sensor = None,
    optional_bands: Annotated[
        str | None, Option(metavar="NAMES", help="Bands that the model should also work without.")
    ] = None,
    labels: options.Labels = None,
    instances: options.Instances = False,
    target: Annotated[bool, Option("--target", help="The masks mark only each photo's main leaf.")] = False,
    gsd: Annotated[
        str | None,
        Option(metavar="LENGTH", help="The model's pixel size, and that of images with no georeference."),
    ] = None,
    minutes: Annotated[float | None, Option(metavar="N", help="How long to train. Default: 5.")] = None,
    steps: Annotated[
        int | None, Option(metavar="N", help="Train this many steps; a seed repeats it.")
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="Decides the split, crops and new weights.")] = 0,
    start_from: Annotated[str | None, Option("--from", metavar="MODEL", help="Fine-tune this model.")] = None,
    pretrained: Annotated[bool, Option(help="Start from ImageNet encoders, downloaded once.")] = True,
    encoder_weights: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="An encoder's model.safetensors, in place of the download."),
    ] = None,
    recipe: Annotated[
        str | None,
        Option(metavar="NAME", help="Train as a paper did: agrifusion, agrifusion-adamw or msfunet."),
    ] = None,
    augment: Annotated[bool, Option(help="Flip, turn, zoom and relight the crops.")] = True,
    device: Annotated[str, Option(metavar="NAME", help="auto, cpu, cuda, cuda:N or mps.")] = "auto",
    threads: Annotated[int | None, Option(metavar="N", help="Use at most this many cores.")] = None,
) -> None:
    """Train a model on your own labels. Ctrl-C stops early and keeps the best model.

    Example: agriseg train plots -o beet.agriseg --classes soil,crop,weed --minutes 5
    """
    with progress_bars() as progress:
        result = agriseg.train(
            data,
            output,
            arch=arch,
            encoder=encoder,
            classes=split_names(classes),
            bands=split_names(bands),
            sensor=sensor,
            optional_bands=split_names(optional_bands) or (),
            labels=labels,
            instances=instances,
            target=target,
            gsd_m=options.metres(gsd),
            minutes=minutes,
            steps=steps,
            seed=seed,
            start_from=start_from,
            pretrained=pretrained,
            encoder_weights=encoder_weights or (),
            recipe=recipe,
            augment=augment,
            device=device,
            threads=threads,
            progress=progress,
            notify=lambda note: typer.echo(f"Note: {note}"),
        )
    if not result.is_writer:
        return
    card = result.card
    stopped = ", stopped early" if result.interrupted else ""
    network = f"{card.architecture} on {', '.join(card.bands)}"
    typer.echo(f"Trained {network} for {result.steps} steps ({result.device}){stopped}.")
    for key, name in (("validation_miou", "mIoU"), ("validation_sbd", "SBD")):
        if key in card.scores:
            typer.echo(f"Validation {name}: {card.scores[key]:.1%}")
    typer.echo(f"Model: {result.model}\nReport: {result.report}")
