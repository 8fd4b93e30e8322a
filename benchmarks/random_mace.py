"""Save a MACE model with random weights, of MACE-OMAT's architecture or a small one.

Run it with an interpreter that has mace-torch:

    python benchmarks/random_mace.py omat|small OUT.model [HEAD ...]
"""

import sys

import numpy as np
import torch

from mace import modules  # isort: skip  (it lets e3nn 0.4.4 load its constants)
from e3nn import o3


def build(size, heads):
    torch.manual_seed(0)
    torch.set_default_dtype(torch.float64)
    numbers = [*range(1, 84), *range(89, 95)]
    channels = 128 if size == "omat" else 4
    return modules.ScaleShiftMACE(
        r_max=6.0 if size == "omat" else 4.5,
        num_bessel=10,
        num_polynomial_cutoff=5,
        max_ell=3 if size == "omat" else 1,
        interaction_cls_first=modules.RealAgnosticDensityInteractionBlock,
        interaction_cls=modules.RealAgnosticDensityResidualInteractionBlock,
        num_interactions=2,
        num_elements=len(numbers),
        hidden_irreps=o3.Irreps(f"{channels}x0e + {channels}x1o"),
        MLP_irreps=o3.Irreps("16x0e"),
        atomic_energies=np.array([np.linspace(-1, -9, len(numbers))] * len(heads)),
        avg_num_neighbors=60.0,
        atomic_numbers=numbers,
        correlation=3,
        gate=torch.nn.functional.silu,
        pair_repulsion=True,
        distance_transform="Agnesi",
        radial_MLP=[64, 64, 64],
        atomic_inter_scale=[5.0] * len(heads),
        atomic_inter_shift=[0.0] * len(heads),
        heads=heads,
    )


if __name__ == "__main__":
    model = build(sys.argv[1], sys.argv[3:] or ["Default"])
    torch.save(model, sys.argv[2])
    print(f"{sum(parameter.numel() for parameter in model.parameters()):,} parameters")
