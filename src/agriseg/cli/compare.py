"""`agriseg compare`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

import agriseg
from agriseg.cli import options
from agriseg.cli.console import exit_if_any_failed, progress_bars

if TYPE_CHECKING:
    from agriseg.studies.compare import Comparison
    from agriseg.studies.estimate import Estimate


def compare(
    study: Annotated[
        Path, Argument(metavar="STUDY", help="A TOML file, or a folder of results to make the tables again.")
    ],
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="DIR", help="Where results go. Finished runs are kept.")
    ] = None,
    data: Annotated[Path | None, Option(metavar="PATH", help="The dataset, in place of the study's.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Check the study and estimate its time.")] = False,
    retime: Annotated[bool, Option("--retime", help="Measure the latencies again.")] = False,
    device: Annotated[str, Option(metavar="NAME", help="Train on auto, cpu, cuda, cuda:N or mps.")] = "auto",
    threads: Annotated[int | None, Option(metavar="N", min=1, help="Cores that a run trains on.")] = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Train several networks with several seeds on equal terms, and say which gaps are more than noise.

    Example: agriseg compare studies/fusion-lite.toml --data naip -o fusion
    """
    with progress_bars() as progress:
        result = agriseg.compare(
            study,
            output,
            data=data,
            dry_run=dry_run,
            retime=retime,
            device=device,
            threads=threads,
            scheduler=scheduler,
            progress=progress,
            notify=typer.echo,
        )
    for note in result.notes:
        typer.echo(f"Note: {note}")
    if result.skipped:
        typer.echo(f"Kept {result.skipped} finished run(s).")
    if dry_run:
        _show_estimates(result.estimates)
        return
    _show_scores(result)
    typer.echo(f"Report: {result.report}")
    exit_if_any_failed(result.failures, len(result.networks))


def _show_estimates(estimates: Sequence[Estimate]) -> None:
    for each in estimates:
        if each.runs:
            typer.echo(f"{each.network}: {each.runs} run(s) of {each.steps:,} steps, {_time(each.seconds)}")
    total = sum(each.seconds for each in estimates)
    typer.echo(f"About {_time(total)} in all on this machine." if total else "Nothing is left to run.")


def _time(seconds: float) -> str:
    units = {"days": 86400, "hours": 3600, "minutes": 60}
    name = next((name for name, size in units.items() if seconds >= 2 * size), "minutes")
    return f"{seconds / units[name]:,.1f} {name}"


def _show_scores(result: Comparison) -> None:
    scores = result.tables[0]
    gaps = {gap.network: gap for gap in result.gaps if (gap.test, gap.metric) == ("test", "miou")}
    width = max(map(len, result.networks))
    for name, _, miou, *_ in scores.rows:
        gap = f"  {100 * gaps[name].gap:+.2f}, {gaps[name].verdict}" if name in gaps else ""
        typer.echo(f"{name:{width}}  mIoU {miou}{gap}")
