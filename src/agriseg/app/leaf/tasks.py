"""The leaf pages' calls for the worker. Nothing here imports the UI, or PyTorch until it runs."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import agriseg
from agriseg.jobs.batch import Progress
from agriseg.jobs.outputs import whole
from agriseg.leaf.corrections.album import Album
from agriseg.leaf.corrections.lessons import lessons


def teach(
    album: Album, output: Path, minutes: float, progress: Progress, notify: Callable[[str], object]
) -> Path:
    """Each round starts from the bundled model, so that no earlier round has seen its held-out photos."""
    data = lessons(album)
    agriseg.train(data, output, instances=True, start_from="leaf", minutes=minutes, progress=progress)
    if data.validation:
        progress("Comparing", 1)
        before, after = (
            agriseg.evaluate(model, data, instances=True).leaves["sbd"] for model in ("leaf", output)
        )
        notify(
            f"Match with your outlines on {len(data.validation)} held-out photo(s): "
            f"{before:.0%} with the bundled model, {after:.0%} with {output.stem}."
        )
        if {sample.group for sample in data.samples} & {sample.group for sample in data.validation}:
            notify("It trained on other photos of the same plant, so expect less on other plants.")
    return output


def follow_growth(album: Album, output: Path, progress: Progress, **options: Any) -> None:
    album.require_tables()
    with whole(output, outdated=[file.name for file in output.glob("*")]) as draft:
        agriseg.analyse_growth(album.table, draft, progress=progress, **options)
