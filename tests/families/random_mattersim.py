"""A small M3GNet, as MatterSim saves it."""

import inspect
import re

import torch
from mattersim.forcefield import MatterSimCalculator, Potential
from mattersim.forcefield.m3gnet.m3gnet import M3Gnet


def names():
    # The loader is the only list of them.
    return re.findall(r'"(mattersim-v[^"]+)\.pth"', inspect.getsource(Potential.from_checkpoint))


def save(model, path):
    torch.manual_seed(0)
    network = M3Gnet(num_blocks=2, units=16, device="cpu")
    network.normalizer.scale *= 50  # To a real model's energies, so that a fault shows.
    Potential(network, device="cpu").save(path)


def calculator(checkpoint):
    return MatterSimCalculator(load_path=checkpoint, device="cpu")
