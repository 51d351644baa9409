"""Model files that exist only to be timed."""

from contextlib import closing

import peers
import torch

from agriseg.imagery.open import open_imagery
from agriseg.models.card import Scaling
from agriseg.models.file import NETWORK, WEIGHTS, read_member, write_model
from agriseg.models.model import load_model
from agriseg.networks.network import Task
from agriseg.networks.registry import build_network
from agriseg.training.export import load_network, output_strides, save_network
from agriseg.training.plan import Plan, draft_card
from agriseg.training.recipe import Recipe


def write_model_for(mosaic, model, path):
    """The same network, with a card that gives it the mosaic's resolution, so that nothing is resampled."""
    model = load_model(model)
    with closing(open_imagery(mosaic)) as imagery:
        card = model.card.model_copy(update={"gsd_m": imagery.gsd_m, "coarsest_gsd_m": None})
    write_model(path, card, read_member(model.path, NETWORK), read_member(model.path, WEIGHTS))
    return path


def write_nine_class_model(path):
    """`weeds` with its plants split into eight classes at random, which makes very many patches."""
    model = load_model("weeds")
    classes = ("soil", *(f"plant_{number}" for number in range(8)))
    state = load_network(model).state_dict()
    torch.manual_seed(0)
    for name in ("classifier.weight", "classifier.bias"):
        rows = state[name][[0, 1, 1, 1, 1, 2, 2, 2, 2]]
        state[name] = rows + 0.1 * rows.std() * torch.randn_like(rows)
    network = build_network(model.card.architecture, Task(model.card.bands, classes))
    network.load_state_dict(state)
    save_network(path, network, model.card.model_copy(update={"classes": classes, "needs_rows": False}))
    return path


def own_unet(task):
    return peers.unet(len(task.bands))


def write_unet_for(mosaic, path, card_fields):
    """The peers' U-Net, saved as `train` saves a user's own module."""
    with closing(open_imagery(mosaic)) as imagery:
        plan = Plan("own:unet", imagery.bands, Scaling(kind="scene"), imagery.gsd_m, None)
    network = build_network(own_unet, Task(plan.bands, ("soil", "crop", "weed")))
    card = draft_card(plan, network, Recipe(crop_px=network.crop_px), output_strides(network), "random")
    save_network(path, network, card.model_copy(update=card_fields))
    return path
