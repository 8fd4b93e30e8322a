"""A small MACE of the foundation models' class, with two heads or one."""

import numpy as np
import torch

from mace import modules  # isort: skip
from e3nn import o3
from mace.calculators import MACECalculator
from mace.calculators.foundations_models import mace_mp_urls


def names():
    return mace_mp_urls


def save(model, path):
    heads = ["matpes_r2scan", "omat_pbe"] if model == "mace-mh-1" else ["Default"]
    torch.manual_seed(0)
    torch.set_default_dtype(torch.float64)
    block = modules.interaction_classes["RealAgnosticResidualInteractionBlock"]
    network = modules.ScaleShiftMACE(
        r_max=5.0,
        num_bessel=8,
        num_polynomial_cutoff=5,
        max_ell=2,
        interaction_cls=block,
        interaction_cls_first=block,
        num_interactions=2,
        num_elements=83,
        hidden_irreps=o3.Irreps("8x0e + 8x1o"),
        MLP_irreps=o3.Irreps("8x0e"),
        gate=torch.nn.functional.silu,
        atomic_energies=-torch.rand(len(heads), 83).numpy(),
        avg_num_neighbors=10,
        atomic_numbers=list(range(1, 84)),
        correlation=2,
        atomic_inter_scale=np.full(len(heads), 10.0),
        atomic_inter_shift=np.zeros(len(heads)),
        heads=heads,
    )
    torch.save(network, path)


def calculator(checkpoint, head=None):
    return MACECalculator(checkpoint, default_dtype="float64", head=head)
