"""What each process does in test_team.py. Trouble always strikes the second process alone."""

import json
import os
import signal
import sys
import time
from dataclasses import replace
from pathlib import Path

from quick_training import QUICK, quick, tiny_network

from agriseg.cli.main import main
from agriseg.training import feed, loop

DATA, RANK = Path(sys.argv[1]), int(os.environ["RANK"])
RECIPE = replace(QUICK["recipe"], batch=4, crops_per_pass=2)
DRAW = feed.draw_batch


def run(name, trouble=None, at_step=0, **limit):
    networks, batches = [], []

    def network(task):
        networks.append(tiny_network(task))
        return networks[-1]

    def draw(*arguments):
        batches.append(batch := DRAW(*arguments))
        if trouble and RANK == 1 and len(batches) == at_step:
            trouble(batch)
        return batch

    network.__name__, feed.draw_batch = tiny_network.__name__, draw
    result = quick(DATA, name, arch=network, recipe=RECIPE, **limit)
    facts = {
        "weights": {key: tensor.tolist() for key, tensor in networks[0].state_dict().items()},
        "scores": result.card.scores,
        "steps": result.steps,
        "drawn": len(batches),
        "interrupted": result.interrupted,
        "files": [result.is_writer, result.model.exists()],
    }
    (DATA.parent / f"{name}-{RANK}.json").write_text(json.dumps(facts), "utf-8")


if sys.argv[2] == "first":
    loop.CHECKPOINT_EVERY_S = 0
    run("whole", steps=20)
    run("one-step", steps=1)
    run("nan", lambda batch: batch["image"].fill_(float("nan")), 2, steps=2)
    run("ctrl-c", lambda batch: signal.raise_signal(signal.SIGINT), 3, steps=1000)
    run("minutes", lambda batch: time.sleep(0.7), 1, minutes=0.01)
    run("killed", lambda batch: os._exit(9), 8, steps=20)
else:
    run("killed", steps=20)
    sys.argv[1:] = ["train", str(DATA), "-o", str(DATA.parent / "cli.agriseg"), "--steps", "1"]
    sys.argv += ["--no-pretrained", "--device", "cpu"]
    main()
