"""Small rattled crystals that give `wide` forces on the elements for which its slabs have none.

Only the audit computes them. Baselines know them by name, so none may ever change.
"""

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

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


def element(name: str) -> str:
    return name.partition(" ")[0]
