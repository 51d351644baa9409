"""A real Dask scheduler on loopback, with worker processes that have their own working directory."""

import os
import subprocess
import sys
from contextlib import contextmanager

from distributed import Client, LocalCluster

HERE = os.path.dirname(__file__)  # noqa: PTH120


class Rig:
    def __init__(self, client, folder):
        self.client, self.address, self._folder = client, client.scheduler.address, folder
        self.processes = []

    def staff(self, count):
        """Start workers until there are `count`."""
        alive = [process for process in self.processes if process.poll() is None]
        command = [sys.executable, "-m", "distributed.cli.dask_worker", self.address, "--host", "127.0.0.1"]
        command += ["--nthreads", "1", "--no-nanny", "--no-dashboard", "--memory-limit", "0"]
        for _ in range(count - len(alive)):
            with (self._folder / f"worker-{len(self.processes)}.log").open("wb") as log:
                self.processes.append(
                    subprocess.Popen(
                        command, cwd=self._folder, env=os.environ | {"PYTHONPATH": HERE}, stderr=log
                    )
                )
        self.client.wait_for_workers(count, timeout=300)

    def kill(self, pid):
        [process] = [process for process in self.processes if process.pid == pid]
        process.kill()
        process.wait()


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
