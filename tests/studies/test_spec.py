import re
from pathlib import Path

import pytest

from agriseg.errors import InputError
from agriseg.studies.setups import find_architecture
from agriseg.studies.spec import read_study

SHIPPED = sorted((Path(__file__).parents[2] / "studies").glob("*.toml"))
START = 'data = "plots"\nsteps = 10\n'
GOOD = START + 'networks = ["unet"]\n'


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "study.toml").write_bytes(text.encode(encoding))
    return read_study(tmp_path / "study.toml")


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: path.stem)
def test_a_shipped_study_names_known_networks_and_no_machine(path):
    study = read_study(path)
    assert all(find_architecture(entrant, path.parent) for entrant in study.networks)
    assert study.data.parent == path.parent


def test_notepads_file_reads_the_same(tmp_path):
    text = 'title = "Blätter"\n' + GOOD
    assert read(tmp_path, text.replace("\n", "\r\n"), "utf-8-sig") == read(tmp_path, text)


def test_text_pasted_from_a_web_page_reads_the_same(tmp_path):
    assert read(tmp_path, GOOD.replace(" ", "\xa0")) == read(tmp_path, GOOD)


def test_paths_start_at_the_study_and_data_replaces_them(tmp_path):
    assert read(tmp_path, GOOD).data == tmp_path / "plots"
    assert read_study(tmp_path / "study.toml", Path("other")).data == Path("other").absolute()


@pytest.mark.parametrize(("split", "shares"), [("8:1:1", (8, 1, 1)), ("70 / 15 / 15", (70, 15, 15))])
def test_shares(tmp_path, split, shares):
    assert read(tmp_path, f'{GOOD}split = "{split}"').shares == shares


def test_a_network_changes_the_studys_recipe(tmp_path):
    recipes = 'recipe = { base = "agrifusion", batch = 4 }\n'
    study = read(tmp_path, START + recipes + '[[networks]]\narch = "unet"\nrecipe.learning_rate = 0.5')
    recipe = study.recipe_for(study.networks[0])
    assert (recipe.crop_px, recipe.batch, recipe.learning_rate) == (512, 4, 0.5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GOOD + "seed = [1]", "there is no key 'seed'. Did you mean 'seeds'?"),
        (START + '[[network]]\narch = "unet"', "Did you mean 'networks'?"),
        (START + '[[networks]]\narc = "unet"', "networks no. 1: there is no key 'arc'. Did you mean 'arch'?"),
        (START + '[[networks]]\narch = "unet"\nseeds = [1]', "networks no. 1: there is no key 'seeds'"),
        (GOOD + "[recipe]\nlearningrate = 1", "Did you mean 'learning_rate'?"),
        (GOOD + '[recipe]\nbatch = "many"', "recipe: batch: Input should be a valid integer"),
        (GOOD + 'recipe = "msf"', "There is no recipe called 'msf'"),
        (GOOD + "seeds = 3", "seeds: Give a list in [ ], not 3"),
        (GOOD + "seeds = [1, 1]", "seeds: 1 is there twice"),
        (GOOD + "seeds = []", "seeds is empty"),
        (GOOD + 'split = "80/20"', "three shares"),
        (GOOD + 'reference = "Unet"', "'Unet' is not one of: unet"),
        (GOOD + '[[tests]]\ndata = "grape"', "tests no. 1 name is missing"),
        (START + 'networks = ["unet", "unet"]', "Give each a name of its own"),
        ('data = "plots"\nnetworks = ["unet"]', "how long to train"),
        (GOOD.replace("plots", r"C:\Users\me"), "single quotes"),
        (GOOD.replace("plots", r"D:\new\tiles"), "single quotes"),
        (GOOD + "title = “Mine”", "straight quotes"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=r"study\.toml: .*" + re.escape(message)):
        read(tmp_path, text)
