"""Run commands, and print what they do that needs a network or that Windows would refuse."""

import contextlib
import json
import os
import sys
import threading
import warnings
from pathlib import Path

OPEN_FILES = Path("/proc/self/fd")
NETWORK = {"connect", "sendto", "sendmsg", "getaddrinfo", "gethostbyname", "gethostbyaddr"}
offences = []
visitor = threading.local()


def watch(event, arguments):
    family, _, action = event.partition(".")
    if family == "socket" and action in NETWORK and not hasattr(visitor, "is_the_test"):
        offences.append(f"{event} {arguments}")
        raise PermissionError("the network is blocked")
    if event == "os.fork":
        offences.append(event)
    if event in ("os.rename", "os.remove", "shutil.rmtree") and OPEN_FILES.is_dir():
        paths = [Path(path).absolute() for path in arguments[: 1 + (event == "os.rename")]]
        held = [file for file in open_files() if any(map(file.is_relative_to, paths))]
        offences.extend(f"{event} of the open file {file}" for file in held if file.is_file())


def open_files():
    for descriptor in list(OPEN_FILES.iterdir()):
        with contextlib.suppress(OSError):
            yield descriptor.readlink()


def visit_the_app(port):
    import signal
    import time
    from http.client import HTTPConnection

    visitor.is_the_test = True
    while True:
        with (
            contextlib.suppress(ConnectionRefusedError),
            contextlib.closing(HTTPConnection("127.0.0.1", port)) as app,
        ):
            app.request("GET", "/")
            if app.getresponse().status != 200:
                offences.append("the app's page failed")
            return signal.raise_signal(signal.SIGINT)
        time.sleep(0.2)


def run(*arguments):
    from agriseg.cli.main import main

    if arguments[0] == "app":
        threading.Thread(target=visit_the_app, args=[int(arguments[-1])], daemon=True).start()
    sys.argv = ["agriseg", *arguments]
    try:
        main()
    except SystemExit as stop:
        if stop.code:
            offences.append(f"{arguments} ended with {stop.code}")


if __name__ == "__main__":
    sys.modules.update(dict.fromkeys(json.loads(os.environ["NOT_INSTALLED"])))
    warnings.filterwarnings("error", category=EncodingWarning, module="agriseg")
    sys.addaudithook(watch)
    for command in sys.argv[1:]:
        run(*command.split())
    print("\n" + json.dumps(offences))
