"""A small Nequix."""

import jax
from nequix.calculator import NequixCalculator
from nequix.model import Nequix, save_model


def names():
    return NequixCalculator.URLS


def save(model, path):
    shape = {"hidden_irreps": "8x0e + 8x1o", "lmax": 1, "cutoff": 5.0, "n_layers": 2}
    radial = {"radial_basis_size": 8, "radial_mlp_size": 8, "radial_mlp_layers": 1}
    rest = {"radial_polynomial_p": 6.0, "mlp_init_scale": 4.0, "avg_n_neighbors": 30.0}
    config = shape | radial | rest | {"index_weights": True, "layer_norm": True}
    config |= {"shift": 0.0, "scale": 1.0}
    network = Nequix(jax.random.key(0), 83, **config)
    save_model(path, network, config | {"atomic_numbers": list(range(1, 84))})


def calculator(checkpoint):
    return NequixCalculator(model_path=checkpoint, use_kernel=False)
