"""AlphaNet in the makers' OMA configuration."""

import re
from pathlib import Path

import alphanet
import torch
from alphanet.config import All_Config
from alphanet.infer.calc import AlphaNetCalculator
from alphanet.models.model import AlphaNetWrapper

OMA = Path(alphanet.__file__).parent / "pretrained/OMA"
CONFIG = All_Config.from_json(OMA / "oma.json").model


def names():
    return re.findall(r"https://[^)]+", (OMA / "README.md").read_text())


def save(model, path):
    torch.manual_seed(0)
    torch.save(AlphaNetWrapper(CONFIG).state_dict(), path)


def calculator(checkpoint):
    return AlphaNetCalculator(checkpoint, CONFIG)
