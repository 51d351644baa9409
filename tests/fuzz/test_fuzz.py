"""Whatever a file holds, it is used or refused with a message. FUZZ_ROUNDS=1000 searches further."""

import os
import shutil
from contextlib import suppress
from random import Random

import pytest
from mutations import mutate
from parsers import PARSERS

from agriseg import InputError

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "6"))


@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::UserWarning:PIL")
@pytest.mark.parametrize("name", PARSERS)
def test_damaged_input_is_used_or_refused(tmp_path, name):
    parser, folder, good = PARSERS[name], tmp_path / "files", tmp_path / "good"
    folder.mkdir()
    parser.make(folder)
    shutil.copytree(folder, good)
    parser.use(folder)
    for seed in range(ROUNDS):
        shutil.rmtree(folder)
        shutil.copytree(good, folder)
        (folder / parser.file).write_bytes(
            mutate((good / parser.file).read_bytes(), Random(f"{name} {seed}"))
        )
        with suppress(InputError):
            parser.use(folder)
