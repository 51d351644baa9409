"""A real Dask scheduler on loopback, with worker processes that have their own working directory."""

import os
import pkgutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from distributed import Client, LocalCluster

from agriseg.jobs.resume import code_digest

_patched = []


class Rig:
    def __init__(self, client, folder):
        self.client, self.address, self._folder = client, client.scheduler.address, folder
        self.processes = []

    def staff(self, count):
        """Start workers until there are `count`."""
        command = [sys.executable, "-m", "distributed.cli.dask_worker", self.address, "--host", "127.0.0.1"]
        command += ["--nthreads", "1", "--no-nanny", "--no-dashboard", "--memory-limit", "0"]
        # Saving a source file while the tests run must not make a new worker another build.
        command += [
            "--preload",
            f"from agriseg.jobs import resume; resume.code_digest = lambda: {code_digest()!r}",
        ]
        environment = os.environ | {"PYTHONPATH": str(Path(__file__).parent)}
        for _ in range(count - sum(process.poll() is None for process in self.processes)):
            with (self._folder / f"worker-{len(self.processes)}.log").open("wb") as log:
                self.processes.append(
                    subprocess.Popen(command, cwd=self._folder, env=environment, stderr=log)
                )
        if count:
            self.client.wait_for_workers(count, timeout=300)

    def patch(self, target, wrapper):
        """On every worker, calls of `module:name` become `wrapper(original, *arguments)`, until `unpatch`."""
        self.client.run(_patch, target, wrapper)

    def unpatch(self):
        self.client.run(_unpatch)


def _patch(target, wrapper):
    owner_name, _, name = target.rpartition("." if "." in target.partition(":")[2] else ":")
    owner = pkgutil.resolve_name(owner_name)
    original = getattr(owner, name)
    _patched.append((owner, name, original))
    setattr(owner, name, lambda *arguments, **options: wrapper(original, *arguments, **options))


def _unpatch():
    while _patched:
        setattr(*_patched.pop())


@contextmanager
def running_cluster(folder, workers=2):
    with (
        LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as scheduler,
        Client(scheduler, set_as_default=False) as client,
    ):
        rig = Rig(client, folder)
        try:
            rig.staff(workers)
            yield rig
        finally:
            for process in rig.processes:
                process.kill()
                process.wait()
