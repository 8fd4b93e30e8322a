"""A small two-layer GRACE, exported as the foundation models are."""

from ase.data import chemical_symbols
from tensorpotential import TPModel
from tensorpotential.calculator import TPCalculator, foundation_models
from tensorpotential.potentials import presets

# isort: split
import tensorflow as tf


def names():
    return foundation_models.MODELS_NAME_LIST


def save(model, path):
    tf.random.set_seed(0)
    instructions = presets.GRACE_2LAYER_v1_24(
        element_map={symbol: index for index, symbol in enumerate(chemical_symbols[1:84])},
        rcut=6.0,
        embedding_size=8,
        lmax=(2, 1),
        n_rad_max=(8, 8),
        n_mlp_dens=4,
        max_order=2,
        avg_n_neigh=5.0,
    ).get_instructions()
    network = TPModel(instructions)
    network.build(tf.float64)
    network.save_model(path)


def calculator(checkpoint):
    return TPCalculator(checkpoint)
