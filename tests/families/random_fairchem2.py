"""A small UMA: a mixture of experts with two tasks, conservative forces and element references."""

import hydra
import torch
from fairchem.core import FAIRChemCalculator, pretrained_mlip
from fairchem.core.units.mlip_unit.api.inference import MLIPInferenceCheckpoint

CORE = "fairchem.core"
TASKS = ["oc20", "omat"]


def names():
    return pretrained_mlip.available_models


def task(dataset, quantity, level, size):
    table = {
        "_target_": f"{CORE}.units.mlip_unit.mlip_unit.Task",
        "name": f"{dataset}_{quantity}",
        "level": level,
        "property": quantity,
        "out_spec": {"dim": size, "dtype": "float32"},
        "normalizer": {
            "_target_": f"{CORE}.modules.normalization.normalizer.Normalizer",
            "mean": 0.0,
            "rmsd": 5.0,
        },
        "datasets": [dataset],
    }
    if quantity == "energy":
        table["element_references"] = {
            "_target_": f"{CORE}.modules.normalization.element_references.ElementReferences",
            "element_references": {
                "_target_": "torch.DoubleTensor",
                "_args_": [(-torch.rand(100)).tolist()],
            },
        }
    return table


def save(model, path):
    torch.manual_seed(0)
    backbone = {
        "model": f"{CORE}.models.uma.escn_moe.eSCNMDMoeBackbone",
        **dict.fromkeys(["sphere_channels", "hidden_channels", "edge_channels"], 16),
        **dict.fromkeys(["otf_graph", "use_composition_embedding", "regress_stress"], True),
        "num_experts": 4,
        "model_version": 1.1,
        "cutoff": 6.0,
        "num_distance_basis": 16,
        "direct_forces": False,
        "ff_type": "spectral",
        "dataset_list": TASKS,
    }
    head = {
        "module": f"{CORE}.models.uma.escn_moe.DatasetSpecificSingleHeadWrapper",
        "head_cls": f"{CORE}.models.uma.escn_md.MLP_EFS_Head",
        "head_kwargs": {"wrap_property": False},
        "dataset_names": TASKS,
    }
    config = {
        "_target_": f"{CORE}.models.base.HydraModel",
        "backbone": backbone,
        "heads": {"energyandforcehead": head},
        "pass_through_head_outputs": True,
    }
    network = hydra.utils.instantiate(config)
    outputs = [("energy", "system", [1]), ("forces", "atom", [3]), ("stress", "system", [1, 9])]
    tasks = [task(dataset, *output) for dataset in TASKS for output in outputs]
    averaged = torch.optim.swa_utils.AveragedModel(network)
    weights = network.state_dict(), averaged.state_dict()
    torch.save(MLIPInferenceCheckpoint(config, *weights, tasks), path)


def calculator(checkpoint, head):
    return FAIRChemCalculator.from_model_checkpoint(checkpoint, head, device="cpu")
