"""Two one-thread Dask workers against one, on one large mosaic, on several and on many photos.

    python benchmarks/cluster.py [--megapixels 80] [--photos 160] [--keep FOLDER]

Run it on a quiet machine with at least two cores, under Linux or Windows. Each worker is tied to one core.
The scheduler and the client share the machine with them. Times leave out starting the workers.
"""

import argparse
import filecmp
import math
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import psutil
from distributed import Client, LocalCluster
from inputs import Inputs

from agriseg import map_field, measure_leaves


def start_worker(stack, address, core):
    command = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--host", "127.0.0.1"]
    worker = psutil.Popen([*command, "--nthreads", "1", "--no-nanny"], stderr=subprocess.DEVNULL)
    stack.enter_context(worker)
    stack.callback(worker.kill)
    for thread in worker.threads():
        psutil.Process(thread.id if psutil.LINUX else worker.pid).cpu_affinity([core])
    return worker


def warm_up(mosaic, photos):
    """Import everything and open the models, as a worker has that is in use."""
    with tempfile.TemporaryDirectory() as scratch:
        map_field(mosaic, Path(scratch, "map"))
        measure_leaves(photos, Path(scratch, "leaves"))


def timed(job, source, output, client, workers):
    """Seconds on the clock, and CPU seconds of each worker and of this process."""
    processes = [*workers, psutil.Process()]
    before, started = [sum(each.cpu_times()[:2]) for each in processes], time.perf_counter()
    job(source, output, scheduler=client)
    seconds = time.perf_counter() - started
    return seconds, [sum(each.cpu_times()[:2]) - then for each, then in zip(processes, before, strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--megapixels", type=float, default=80)
    parser.add_argument("--photos", type=int, default=160)
    parser.add_argument("--keep", type=Path, help="a folder that keeps the inputs for the next run")
    options = parser.parse_args()
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        inputs, side = (
            Inputs((options.keep or scratch).absolute(), None),
            round(1000 * math.sqrt(options.megapixels)),
        )
        mosaic, photos = (
            inputs.repeated_field(side, side, tiled=True),
            inputs.photos(options.photos, 512, 512),
        )
        fields = scratch / "fields"
        fields.mkdir()
        for number in range(4):
            shutil.copyfile(inputs.repeated_field(side // 2, side // 2, tiled=True), fields / f"{number}.tif")
        jobs = {
            f"map, {options.megapixels:g} MP": (map_field, mosaic, f"{mosaic.stem}/classes.tif"),
            f"map, 4 × {options.megapixels / 4:g} MP": (map_field, fields, "3/classes.tif"),
            f"measure, {options.photos} × 512²": (measure_leaves, photos, "leaves.csv"),
        }
        scheduler = stack.enter_context(
            LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0")
        )
        client, cores = stack.enter_context(Client(scheduler)), psutil.Process().cpu_affinity()
        workers, first = [], {}
        print(
            "| Job | Workers | Time | Speed-up | CPU seconds: workers, client with scheduler | Same result |"
        )
        print("|---|---|---|---|---|---|")
        for count in (1, 2):
            known = set(client.nthreads())
            workers.append(start_worker(stack, scheduler.scheduler_address, cores[(count - 1) % len(cores)]))
            client.wait_for_workers(count, timeout=300)
            new = list(set(client.nthreads()) - known)
            client.submit(warm_up, inputs.small_field, photos / "0.jpg", workers=new, pure=False).result()
            for label, (job, source, result) in jobs.items():
                output = scratch / f"{source.stem}-{count}"
                seconds, cpu = timed(job, source, output, client, workers)
                alone_s, reference = first.setdefault(label, (seconds, output / result))
                is_same = filecmp.cmp(reference, output / result, shallow=False)
                cells = label, count, f"{seconds:.1f} s", f"{alone_s / seconds:.2f}×"
                print(
                    "|",
                    *(f"{cell} |" for cell in (*cells, ", ".join(f"{s:.1f}" for s in cpu), is_same)),
                    flush=True,
                )


if __name__ == "__main__":
    main()
