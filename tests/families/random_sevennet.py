"""SevenNet-MF-OMPA is a download, so a small model with its two modalities stands in."""

import sevenn
import torch
from sevenn import util
from sevenn.calculator import SevenNetCalculator
from sevenn.model_build import build_E3_equivariant_model


def names():
    return util.get_available_pretrained_models()


def save(model, path):
    torch.manual_seed(0)
    config = util.load_checkpoint("7net-mf-0").config
    config |= {"_modal_map": {"omat24": 0, "mpa": 1}, "version": sevenn.__version__}
    config |= {"shift": -3.0, "scale": 2.0}
    network = build_E3_equivariant_model(config)
    torch.save({"config": config, "model_state_dict": network.state_dict()}, path)


def calculator(checkpoint, head):
    return SevenNetCalculator(checkpoint, modal=head, device="cpu")
