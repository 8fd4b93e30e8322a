"""Small rattled crystals that give `wide` forces on the elements for which its slabs have none.

Only the audit computes them. Baselines know them by name, so none may ever change.
"""

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from ase.data import atomic_numbers, covalent_radii

from pytest_cleavage.core.structure import Structure
from pytest_cleavage.data import inputs, xyz

PATH = Path(__file__).with_name("rattled.extxyz")


class Rattled(NamedTuple):
    structure: Structure
    forces: np.ndarray | None = None
    #: Such forces are a model's and not DFT's, so they enter no metric.
    is_model_labelled: bool = False


@functools.cache
def crystals() -> Mapping[str, Rattled]:
    """By name, whose first word is the element that it is there for."""
    with inputs.open_text(PATH) as text:
        return {
            frame.info["name"]: Rattled(
                frame.structure(),
                frame.vectors("ref_forces"),
                frame.info.get("labelled_by", "").startswith("model"),
            )
            for frame in xyz.frames(str(PATH), text, 100)
        }


def rock_salt(first: str, second: str) -> Structure:
    """With bonds as long as the covalent radii, and one atom off its site."""
    numbers = np.array([atomic_numbers[first], atomic_numbers[second]])
    length = 2.1 * covalent_radii[numbers].sum()
    sites = np.array([[0, 0, 0], [0.53, 0.015, -0.01]])
    return Structure(numbers, length * sites, length * (1 - np.eye(3)) / 2)
