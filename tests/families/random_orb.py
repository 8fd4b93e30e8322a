"""ORB at its full size, which the makers' loaders insist on."""

import torch
from orb_models.forcefield import pretrained
from orb_models.forcefield.inference.calculator import ORBCalculator


def names():
    return pretrained.ORB_PRETRAINED_MODELS


def save(model, path):
    torch.manual_seed(0)
    if model == "orb-v2":
        network = pretrained.orb_v2_architecture(device="cpu")
    else:
        network = pretrained.orb_v3_conservative_architecture(device="cpu")
    torch.save(network.state_dict(), path)


def calculator(checkpoint):
    load = (
        pretrained.orb_v2
        if checkpoint.endswith("v2.ckpt")
        else pretrained.orb_v3_conservative_inf_omat
    )
    return ORBCalculator(*load(checkpoint, device="cpu", compile=False), device="cpu")
