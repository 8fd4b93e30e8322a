"""Small models in each of the four forms that fairchem 1's checkpoints take."""

import copy

import torch
from fairchem.core import OCPCalculator
from fairchem.core.common.registry import registry
from fairchem.core.common.utils import setup_imports
from fairchem.core.models.model_registry import available_pretrained_models
from fairchem.core.modules.exponential_moving_average import ExponentialMovingAverage

SMALL = {"sphere_channels": 16, "edge_channels": 16, "num_layers": 2, "otf_graph": True}
ESEN = SMALL | {"hidden_channels": 16, "num_distance_basis": 10, "cutoff": 6.0}
ESEN |= {"act_type": "gate", "mlp_type": "spectral", "use_envelope": True}
ESEN |= {"direct_forces": False, "regress_stress": True}
EQV2 = SMALL | {"attn_hidden_channels": 8, "ffn_hidden_channels": 16, "num_heads": 2}
EQV2 |= {"lmax_list": [3], "mmax_list": [2], "max_neighbors": 20, "max_radius": 12.0}


def names():
    return available_pretrained_models


def esen(suffix):
    return {
        "name": "hydra",
        "pass_through_head_outputs": True,
        "backbone": {"model": f"esen_backbone{suffix}", **ESEN},
        "heads": {"mptrj": {"module": f"esen_mlp_efs_head{suffix}"}},
    }


MODELS = {
    "esen-30m-omat24": ("mlip_trainer", esen("")),
    "esen-30m-mp": ("mlip_trainer", esen("_dens")),
    "eqv2-153m-omat24": (
        "equiformerv2_forces",
        {
            "name": "hydra",
            "backbone": {"model": "equiformer_v2_backbone", "avg_num_nodes": 1.0, **EQV2},
            "heads": {
                "energy": {"module": "equiformer_v2_energy_head"},
                "forces": {"module": "equiformer_v2_force_head"},
            },
        },
    ),
    "eqv2-153m-oc20": ("equiformerv2_forces", {"name": "equiformer_v2", **EQV2}),
}


def save(model, path):
    setup_imports()
    trainer, table = MODELS[model]
    arguments = copy.deepcopy(table)
    kind = registry.get_model_class(arguments.pop("name"))
    torch.manual_seed(0)
    # The averaged weights, which are those that count, are quite unlike the others.
    network, averaged = kind(**arguments), kind(**arguments)
    config = {
        "trainer": trainer,
        "model": table,
        "dataset": {"src": "none"},
        "outputs": {
            "energy": {"level": "system", "property": "energy"},
            "forces": {"level": "atom", "property": "forces"},
        },
        "loss_functions": [{"energy": {"fn": "mae", "coefficient": 1}}],
        "evaluation_metrics": {},
        "optim": {"ema_decay": 0.999},
    }
    checkpoint = {
        "config": config,
        "state_dict": network.state_dict(),
        "ema": ExponentialMovingAverage(averaged.parameters(), 0.999).state_dict(),
        "normalizers": {"energy": {"mean": torch.tensor(0.0), "rmsd": torch.tensor(3.0)}},
        "elementrefs": {"energy": {"element_references": -torch.rand(119)}},
    }
    torch.save(checkpoint, path)


def calculator(checkpoint):
    return OCPCalculator(checkpoint_path=checkpoint)
