"""The real `agriseg app`, in a process of its own, and a real browser to walk it."""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

PATIENCE_MS = 180_000


class Server:
    """Modules named in `without` cannot be imported by it. It runs the Python code `setup` first."""

    def __init__(self, folder, without=(), setup="pass"):
        self.folder, self.port = Path(folder), 0
        self._setup = f"import sys; sys.modules.update(dict.fromkeys({list(without)})); {setup}"
        self._log = tempfile.TemporaryFile("a+")  # noqa: SIM115 - it outlives this call
        self.start()

    def start(self):
        """After `kill`, it comes back on the same port."""
        code = f"{self._setup}; import agriseg.__main__"
        command = [sys.executable, "-c", code, "app", self.folder, "--port", str(self.port), "--no-browser"]
        self._process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=self._log, text=True)
        found = re.search(r"http://[\d.]+:(\d+)", self._process.stdout.readline())
        assert found, self.errors()
        self.url, self.port = found[0], int(found[1])

    def kill(self):
        self._process.kill()
        self._process.communicate()

    def errors(self):
        """What it has written to the terminal's error stream since the last call."""
        self._log.seek(0)
        text = self._log.read()
        self._log.truncate(0)
        return text


def find_chromium():
    return next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


def launch(playwright):
    return playwright.chromium.launch(
        executable_path=find_chromium(), args=["--disable-gpu", "--disable-quic"]
    )
