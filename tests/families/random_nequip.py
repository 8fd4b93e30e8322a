"""A small NequIP or Allegro, as `nequip-train` leaves it after two epochs."""

import json
import shutil
from importlib.metadata import version

import training_set

SIZES = {
    "nequip": {
        "_target_": "nequip.model.NequIPGNNModel",
        "num_layers": 2,
        "num_features": 8,
        "radial_mlp_width": 8,
    },
    "allegro": {
        "_target_": "allegro.model.AllegroModel",
        "radial_chemical_embed": {"_target_": "allegro.nn.TwoBodyBesselScalarEmbed"},
        "num_layers": 1,
        "num_scalar_features": 8,
        "num_tensor_features": 4,
    },
}


def save(model, path):
    folder = training_set.folder_for(path)
    loader = {"_target_": "torch.utils.data.DataLoader", "batch_size": 5}
    elements = training_set.elements()
    transforms = [
        {
            "_target_": "nequip.data.transforms.ChemicalSpeciesToAtomTypeMapper",
            "model_type_names": elements,
        },
        {"_target_": "nequip.data.transforms.NeighborListTransform", "r_max": 4.5},
    ]
    if version("nequip") < "0.16":
        transforms[0] = {"_target_": transforms[0]["_target_"], "chemical_symbols": elements}
    config = {
        "run": ["train"],
        "data": {
            "_target_": "nequip.data.datamodule.ASEDataModule",
            "seed": 0,
            "train_file_path": "train.xyz",
            "val_file_path": "train.xyz",
            "transforms": transforms,
            "train_dataloader": loader,
            "val_dataloader": loader,
        },
        "trainer": {
            "_target_": "lightning.Trainer",
            "max_epochs": 2,
            "accelerator": "cpu",
            "logger": False,
            "callbacks": [
                {"_target_": "lightning.pytorch.callbacks.ModelCheckpoint", "dirpath": "saved"}
            ],
        },
        "training_module": {
            "_target_": "nequip.train.EMALightningModule",
            "loss": {"_target_": "nequip.train.EnergyForceLoss"},
            "val_metrics": {"_target_": "nequip.train.EnergyForceMetrics"},
            "optimizer": {"_target_": "torch.optim.Adam", "lr": 0.01},
            "model": {
                **SIZES[model.partition("-")[0]],
                "seed": 0,
                "model_dtype": "float32",
                "type_names": elements,
                "r_max": 4.5,
                "l_max": 1,
                "avg_num_neighbors": 20.0,
            },
        },
    }
    (folder / "config.yaml").write_text(json.dumps(config))
    training_set.run(folder, "nequip-train", "-cp", folder, "-cn", "config.yaml")
    (written,) = folder.glob("saved/*.ckpt")
    if str(path).endswith(".ckpt"):
        shutil.copy(written, path)
    else:
        training_set.run(folder, "nequip-package", "build", written, path)


def calculator(checkpoint):
    from nequip.integrations.ase import NequIPCalculator  # nequip 0.15 lacks it, and only saves.

    return NequIPCalculator._from_saved_model(checkpoint, chemical_species_to_atom_type_map=True)
