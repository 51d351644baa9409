"""Time every feature, through the command line and through Python, small and large, beside its peer.

    python benchmarks/speed.py [--data DATA] [--model FILE] [--only GROUP ...] [--keep FOLDER]

Run it on a quiet machine. Command times are whole processes. Python times leave out the imports.
DATA holds weedmap/; without it the mosaics are generated. FILE is the model for `map`.
The group `huge` (gigapixel mosaics, 1,000 photos) runs only when named. Peak memory needs Unix.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import peers
from inputs import Inputs

HERE = Path(__file__).parent
# A child's peak memory starts from its parent's, so a small process in between does the measuring.
STOPWATCH = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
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
    def __init__(self, inputs, model, scratch):
        self.inputs, self.model, self.scratch = inputs, model, scratch

    def fresh(self, name="out"):
        return self.scratch / str(time.monotonic_ns()) / name

    def time(self, label, command, call=None, peer=None, output="out"):
        """`call` is the Python twin's name, arguments and options. `peer` is a name and its seconds."""
        written = output and self.fresh(output)
        _, seconds, peak_mb = run_python("-m", "agriseg", *command, *(["-o", written] if output else []))
        in_python = f"{self._call(*call, output and self.fresh(output)):.2f} s" if call else ""
        against = f"{peer[0]}: {peer[1]:.1f} s | {peer[1] / seconds:.3g}×" if peer else " | "
        print(f"| {label} | {seconds:.2f} s | {peak_mb:,.0f} MB | {in_python} | {against} |", flush=True)
        return written

    @staticmethod
    def _call(name, arguments, options, output):
        arguments = [str(argument) for argument in (*arguments, *([output] if output else []))]
        timed = f"timeit.timeit(lambda: call(*{arguments!r}, **{options!r}), number=1)"
        return float(
            run_python("-c", f"import agriseg, timeit; call = agriseg.{name}; print({timed})")[0][-1]
        )

    def geoai(self, mosaic):
        peers.fetch_geoai(folder := self.inputs.folder / "geoai")
        _, seconds, peak_mb = run_python(
            HERE / "peers.py", "geoai", folder, mosaic, self.scratch / "geoai.tif"
        )
        return f"geoai, {peak_mb:,.0f} MB", seconds


def start(bench):
    bench.time("--help", ["--help"], output=None)
    bench.time("demo", ["demo"], ("run_demo", [], {}))
    bench.time("sheet", ["sheet"], ("write_sheet", [], {}), output="sheet.pdf")


def field(bench):
    model = bench.model
    for size, mosaic in (("3 MP", bench.inputs.small_field), ("44 MP", bench.inputs.large_field)):
        command, call = ["map", mosaic, "-m", model], ("map_field", [mosaic], {"model": model})
        mapped = bench.time(f"map, {size}", command, call, bench.geoai(mosaic)) / mosaic.stem
        zones = str(bench.inputs.zones(mosaic, 10, 10))
        call = ("map_field", [mosaic], {"model": model, "zones": zones})
        bench.time(f"map, 100 zones, {size}", [*command, "--zones", zones], call)
        bench.time(
            f"prescribe, {size}", ["prescribe", mapped, "--rate", 200], ("prescribe", [mapped], {"rate": 200})
        )
        bench.time(f"predict, {size}", ["predict", model, mosaic], ("predict", [model, mosaic], {}))
        bench.time(f"inspect, {size}", ["inspect", mosaic], ("inspect", [mosaic], {}), output=None)


def leaf(bench):
    authors_s = float(run_python(HERE / "peers.py", "msfunet_authors")[0][-1])
    for count in (1, 100):
        photos = bench.inputs.photos(count, 512, 512)
        peer = (f"MSFUnet's released network, {count} × {authors_s:.1f} s", count * authors_s)
        bench.time(f"measure, {count} × 512²", ["measure", photos], ("measure_leaves", [photos], {}), peer)
    photos = bench.inputs.photos(100, 3000, 4000)
    peer = ("Pillow's decode alone", run_python(HERE / "peers.py", "pillow", photos)[1])
    bench.time("measure, 100 × 12 MP", ["measure", photos], ("measure_leaves", [photos], {}), peer)
    for plants in (4, 40):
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


GROUPS = {group.__name__: group for group in (start, field, leaf, training, huge)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--model", default="weeds")
    groups = [*GROUPS, "networks"]
    parser.add_argument(
        "--only", nargs="+", choices=groups, default=[name for name in groups if name != "huge"]
    )
    parser.add_argument("--keep", type=Path, help="a folder that keeps the inputs for the next run")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Inputs(options.keep or Path(scratch), options.data), options.model, Path(scratch))
        print("| Job | Command | Peak memory | Python | Peer | Peer ÷ command |\n|---|---|---|---|---|---|")
        for name in options.only:
            if name in GROUPS:
                GROUPS[name](bench)
    if "networks" in options.only:
        print(flush=True)
        subprocess.run([sys.executable, HERE / "networks.py"], check=True)


if __name__ == "__main__":
    main()
