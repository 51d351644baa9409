"""Time every feature, through the command line and through Python, small and large, beside its peer.

    python benchmarks/speed.py [--data DATA] [--model FILE] [--only GROUP ...] [--keep FOLDER] [--repeat N]

Run it on a quiet machine. Command times are whole processes. Python times leave out the imports.
DATA holds weedmap/; without it the mosaics are generated. FILE is the model for `map`.
The groups `huge` (gigapixel mosaics, 1,000 photos) and `farm` (40 ha, from mosaic to spray file) run only
when named. "Of the limit" is the network's least arithmetic over what the machine could do in that time.
Peak memory needs Unix.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import peers
from arithmetic import limit, mosaic_macs, photo_macs, share_of_limit
from inputs import Inputs
from layouts import LAYOUTS
from model_files import own_unet, write_model_for, write_nine_class_model, write_unet_for

HERE = Path(__file__).parent
# A child's peak memory starts from its parent's, so a small process in between does the measuring.
STOPWATCH = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
LARGE_PHOTOS = (
    ("one 12 MP JPEG", 3000, 4000, ".jpg"),
    ("one 48 MP JPEG", 6000, 8000, ".jpg"),
    ("A4 at 300 dpi, PNG", 3508, 2480, ".png"),
    ("A4 at 600 dpi, PNG", 7016, 4960, ".png"),
    ("A4 at 600 dpi, TIFF", 7016, 4960, ".tif"),
)
STUDY = """
networks = ["agrifusion-lite", "msfunet-lite"]
seeds = [0, 1]
steps = 20
pretrained = false
"""
PEAK_UNITS_PER_MB = 1e6 if sys.platform == "darwin" else 1e6 / 1024


def run_python(*arguments):
    """The words that a Python process printed, its seconds, and its peak memory in MB."""
    command = [sys.executable, "-c", STOPWATCH, sys.executable, *map(str, arguments)]
    *words, seconds, peak = subprocess.run(
        command, check=True, stdout=subprocess.PIPE, text=True
    ).stdout.split()
    return words, float(seconds), int(peak) / PEAK_UNITS_PER_MB


class Bench:
    def __init__(self, inputs, model, scratch, repeat):
        self.inputs, self.model, self.scratch, self._repeat = inputs, model, scratch, repeat
        self._geoai = {}

    def fresh(self, name="out"):
        return self.scratch / str(time.monotonic_ns()) / name

    def time(self, label, command, call=None, peer=None, output="out", macs=None):
        """`call` is the Python twin's name, arguments and options. `peer` is a name and its seconds."""
        runs = []
        for _ in range(self._repeat):
            written = output and self.fresh(output)
            runs.append(run_python("-m", "agriseg", *command, *(["-o", written] if output else []))[1:])
        seconds, peak_mb = map(statistics.median, zip(*runs, strict=True))
        in_python = f"{self._call(*call, output and self.fresh(output)):.2f} s" if call else ""
        against = f"{peer[0]}: {peer[1]:.1f} s | {peer[1] / seconds:.3g}×" if peer else " | "
        share = share_of_limit(macs, seconds) if macs else ""
        print(
            f"| {label} | {seconds:.2f} s | {peak_mb:,.0f} MB | {share} | {in_python} | {against} |",
            flush=True,
        )
        return written

    @staticmethod
    def _call(name, arguments, options, output):
        arguments = [str(argument) for argument in (*arguments, *([output] if output else []))]
        timed = f"timeit.timeit(lambda: call(*{arguments!r}, **{options!r}), number=1)"
        return float(
            run_python("-c", f"import agriseg, timeit; call = agriseg.{name}; print({timed})")[0][-1]
        )

    def geoai(self, mosaic):
        """It takes minutes, so each mosaic's one run serves every comparison."""
        if mosaic not in self._geoai:
            peers.fetch_geoai(folder := self.inputs.folder / "geoai")
            _, seconds, peak_mb = run_python(
                HERE / "peers.py", "geoai", folder, mosaic, self.scratch / "geoai.tif"
            )
            self._geoai[mosaic] = f"geoai, {peak_mb:,.0f} MB", seconds
        return self._geoai[mosaic]


def start(bench):
    bench.time("--help", ["--help"], output=None)
    bench.time("demo", ["demo"], ("run_demo", [], {}))
    bench.time("sheet", ["sheet"], ("write_sheet", [], {}), output="sheet.pdf")


def field(bench):
    model = bench.model
    for size, mosaic in (("3 MP", bench.inputs.small_field), ("44 MP", bench.inputs.large_field)):
        command, call = ["map", mosaic, "-m", model], ("map_field", [mosaic], {"model": model})
        macs = mosaic_macs(model, mosaic)
        mapped = bench.time(f"map, {size}", command, call, bench.geoai(mosaic), macs=macs) / mosaic.stem
        zones = str(bench.inputs.zones(mosaic, 10, 10))
        call = ("map_field", [mosaic], {"model": model, "zones": zones})
        bench.time(f"map, 100 zones, {size}", [*command, "--zones", zones], call)
        bench.time(
            f"prescribe, {size}", ["prescribe", mapped, "--rate", 200], ("prescribe", [mapped], {"rate": 200})
        )
        bench.time(
            f"predict, {size}", ["predict", model, mosaic], ("predict", [model, mosaic], {}), macs=macs
        )
        bench.time(f"inspect, {size}", ["inspect", mosaic], ("inspect", [mosaic], {}), output=None)


def layouts(bench):
    """The default model on a 17 MP field, however it was saved; then nine classes, and many small files."""

    def time_map(label, mosaics, model="weeds", macs=None):
        call = ("map_field", [mosaics], {"model": str(model)})
        bench.time(f"map, {label}", ["map", mosaics, "-m", model], call, macs=macs)

    for name in LAYOUTS:
        mosaic = bench.inputs.in_layout(name)
        time_map(name, mosaic, macs=mosaic_macs("weeds", mosaic))
    model = write_nine_class_model(bench.scratch / "nine.agriseg")
    for label, height, width in (("1.7 MP", 1230, 1390), ("17 MP", 3900, 4400)):
        mosaic = bench.inputs.in_layout(next(iter(LAYOUTS)), height, width)
        time_map(f"nine classes, {label}", mosaic, model, mosaic_macs(model, mosaic))
    for count in (1, 30, 300):
        tiles = bench.inputs.tiles(count)
        macs = count * mosaic_macs("weeds", tiles / "0.tif")
        time_map(f"{count} × 512²", tiles, macs=macs)
        call = ("predict", ["weeds", tiles], {})
        bench.time(f"predict, {count} × 512²", ["predict", "weeds", tiles], call, macs=macs)


def unet(bench, sides=(4096, 6600)):
    """The same weights in both: in the windows that agriseg chooses, and then in geoai's own."""
    mosaics = {"44 MP": bench.inputs.large_field}
    mosaics |= {f"{side**2 / 1e6:.0f} MP, no empty ground": bench.inputs.full_field(side) for side in sides}
    for label, mosaic in mosaics.items():
        for windows, card_fields in (("by default", {}), ("in geoai's windows", peers.GEOAI_WINDOWS)):
            model = write_unet_for(mosaic, bench.scratch / "unet.agriseg", card_fields)
            bench.time(
                f"map, geoai's U-Net {windows}, {label}",
                ["map", mosaic, "-m", model],
                peer=bench.geoai(mosaic),
                macs=mosaic_macs(model, mosaic, own_unet),
            )


def farm(bench, side=31_623):
    """A gigapixel with no empty ground, at 2 cm if the large field is at 1 cm."""
    mosaic = bench.inputs.full_field(side, shrink=2)
    model = write_model_for(mosaic, bench.model, bench.scratch / "coarse.agriseg")
    mapped = bench.time("map, 40 ha", ["map", mosaic, "-m", model], macs=mosaic_macs(model, mosaic))
    bench.time("prescribe, 40 ha", ["prescribe", mapped / mosaic.stem, "--rate", 200])


def leaf(bench):
    macs = photo_macs("leaf")
    authors_s = float(run_python(HERE / "peers.py", "msfunet_authors")[0][-1])
    for count in (1, 100):
        photos = bench.inputs.photos(count, 512, 512)
        peer = (f"MSFUnet's released network, {count} × {authors_s:.1f} s", count * authors_s)
        call = ("measure_leaves", [photos], {})
        bench.time(f"measure, {count} × 512²", ["measure", photos], call, peer, macs=count * macs)
    photos = bench.inputs.photos(100, 3000, 4000)
    peer = ("Pillow's decode alone", run_python(HERE / "peers.py", "pillow", photos)[1])
    bench.time(
        "measure, 100 × 12 MP", ["measure", photos], ("measure_leaves", [photos], {}), peer, macs=100 * macs
    )
    for label, height, width, ending in LARGE_PHOTOS:
        photo = bench.inputs.photos(1, height, width, ending)
        bench.time(f"measure, {label}", ["measure", photo], ("measure_leaves", [photo], {}), macs=macs)
    for plants in (40, 400):
        table, pattern = bench.inputs.leaf_table(plants), "{treatment}_{plant}_day{day}"
        call = ("analyse_growth", [table], {"pattern": pattern, "ids_from_table": True})
        bench.time(
            f"growth, {plants} plants", ["growth", table, "--pattern", pattern, "--ids-from-table"], call
        )


def training(bench):
    for count in (20, 200):
        data = bench.inputs.labelled(count)
        call = ("train", [data], {"steps": 20, "pretrained": False})
        command = ["train", data, "--steps", 20, "--no-pretrained"]
        model = bench.time(f"train, 20 steps, {count} images", command, call, output="m.agriseg")
        bench.time(
            f"evaluate, {count} images",
            ["evaluate", model, data],
            ("evaluate", [model, data], {}),
            output=None,
        )
        study = bench.scratch / "study.toml"
        study.write_text(f"data = '{data.resolve()}'\n{STUDY}", "utf-8")
        bench.time(
            f"compare, 4 runs of 20 steps, {count} images", ["compare", study], ("compare", [study], {})
        )
    bench.time("export", ["export", "weeds"], ("export_model", ["weeds"], {}), output="weeds.onnx")


def huge(bench):
    for tiled in (True, False):
        for label, height, width, plots in (
            ("0.1", 6480, 15_500, (20, 25)),
            ("1", 32_400, 31_000, (100, 50)),
        ):
            mosaic = bench.inputs.repeated_field(height, width, tiled=tiled)
            command = ["map", mosaic, "-m", bench.model]
            bench.time(f"map, {label} GP, {'tiled' if tiled else 'striped'}", command)
            if tiled:
                zones = bench.inputs.zones(mosaic, *plots)
                bench.time(f"map, {label} GP, {plots[0] * plots[1]:,} zones", [*command, "--zones", zones])
    bench.time("measure, 1,000 × 512²", ["measure", bench.inputs.photos(1000, 512, 512)])


GROUPS = {group.__name__: group for group in (start, field, layouts, unet, leaf, training, huge, farm)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--model", default="weeds")
    groups = [*GROUPS, "networks"]
    parser.add_argument(
        "--only", nargs="+", choices=groups, default=[name for name in groups if name not in ("huge", "farm")]
    )
    parser.add_argument("--keep", type=Path, help="a folder that keeps the inputs for the next run")
    parser.add_argument("--repeat", type=int, default=1, help="give the median of so many runs of a command")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        inputs = Inputs(options.keep or Path(scratch), options.data)
        bench = Bench(inputs, options.model, Path(scratch), options.repeat)
        print(f"The limit is {limit() / 1e9:.0f} billion multiply-adds a second.\n")
        print(
            "| Job | Command | Peak memory | Of the limit | Python | Peer | Peer ÷ command |\n"
            + "|---" * 7
            + "|"
        )
        for name in options.only:
            if name in GROUPS:
                GROUPS[name](bench)
    if "networks" in options.only:
        print(flush=True)
        subprocess.run([sys.executable, HERE / "networks.py"], check=True)


if __name__ == "__main__":
    main()
