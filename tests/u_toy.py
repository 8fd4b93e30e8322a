"""Morse bonds from O and F to metals, with the Hubbard-U fault planted on the metals in U_ON."""

import itertools
import os

import numpy as np
from ase.calculators.calculator import Calculator

CUTOFF = 5.5
IMAGES = np.array(list(itertools.product((-1, 0, 1), repeat=3)))


class UToy(Calculator):
    implemented_properties = ["energy"]

    def calculate(self, atoms=None, properties=None, system_changes=None):
        super().calculate(atoms)
        setting = os.environ.get
        symbols = np.array(atoms.get_chemical_symbols())
        anion = np.isin(symbols, ["O", "F"])
        cell, fractional = atoms.cell.array, atoms.get_scaled_positions()
        offsets = fractional[~anion, None] - fractional[None, anion]
        offsets = (offsets - np.rint(offsets))[:, :, None] + IMAGES
        distances = np.linalg.norm(offsets @ cell, axis=-1)
        seen = np.clip(1 - distances / CUTOFF, 0, 1)
        decay = np.exp(-1.5 * (distances - 1.9))
        energy = (4 * (decay**2 - 2 * decay) * seen**2).sum()
        # A metal atom moves to the higher surface as soon as it sees an anion.
        with_u = np.isin(symbols[~anion], setting("U_ON", "").split(","))
        energy += float(setting("U", 2)) * np.tanh(5 * seen.sum(axis=(1, 2)))[with_u].sum()
        if len(atoms) == 1:
            energy += float(setting("U_ATOM", 0))
        if atoms.get_chemical_formula() == setting("U_FAILS"):
            energy = np.nan
        self.results = {"energy": energy}


def make():
    return UToy()
