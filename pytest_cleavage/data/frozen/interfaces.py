"""Unrelaxed (100) interfaces of an fcc metal and its rock-salt oxide, placed as hard spheres."""

import itertools
from dataclasses import dataclass

import numpy as np
from ase import Atoms
from ase.build import bulk
from ase.data import atomic_numbers, reference_states
from ase.geometry import get_distances
from pymatgen.analysis.interfaces.zsl import ZSLGenerator

#: Rock-salt lattice constants in Å: SevenNet-0's minima on a grid of 0.02 Å.
OXIDES = {"Fe": 4.38, "Ni": 4.22, "Pd": 4.54, "Al": 4.48, "Cu": 4.24}
MOST_STRAIN = 0.1
MOST_AREA = 45.0  # Å², which keeps the suites quick
#: A layer is one cubic cell. Only then are the distances in the paper's section 2.4 right.
PLANES_PER_LAYER = 2


def fcc_constant(metal: str) -> float:
    """The fcc lattice constant that has the volume per atom of the metal's measured crystal."""
    if metal == "Mn":  # ASE has the cubic cell of α-Mn, but not its 58 atoms.
        volume = reference_states[atomic_numbers[metal]]["a"] ** 3 / 58
    else:
        crystal = bulk(metal)
        volume = crystal.get_volume() / len(crystal)
    return (4 * volume) ** (1 / 3)


@dataclass(frozen=True)
class Interface:
    metal: str
    cell: np.ndarray  # the two vectors in the plane, halfway between the metal's and the oxide's
    #: Each crystal's vectors of that cell, in units of its own square surface cell.
    metal_vectors: np.ndarray
    oxide_vectors: np.ndarray
    mismatch: float

    def slab(self, metal_layers: int, oxide_layers: int) -> tuple[Atoms, float]:
        """The oxide, then the metal above it, and the separation of their facing planes."""
        oxide, metal = self._oxide(oxide_layers), self._metal(metal_layers)
        shift = self._contact()
        if len(oxide):
            metal.translate(shift + [0, 0, oxide.positions[:, 2].max()])
        slab = oxide + metal
        slab.positions[:, 2] -= slab.positions[:, 2].min()
        return slab, float(shift[2])

    def _metal(self, layers: int) -> Atoms:
        return self._stack(self.metal_vectors, [self.metal], fcc_constant(self.metal), layers)

    def _oxide(self, layers: int) -> Atoms:
        return self._stack(self.oxide_vectors, [self.metal, "O"], OXIDES[self.metal], layers)

    def _stack(self, vectors: np.ndarray, basis: list[str], constant: float, layers: int) -> Atoms:
        """Planes of a square lattice, each over the centres of the squares of the one below."""
        atoms = Atoms(cell=[*self.cell, [0, 0, 0]], pbc=[True, True, False])
        reach = int(abs(vectors).sum())
        grid = np.array(list(itertools.product(range(-reach, reach + 1), repeat=2)))
        for plane in range(layers * PLANES_PER_LAYER):
            for site, symbol in enumerate(basis):
                offset = (plane + site) % 2 / 2
                fractions = np.round((grid + offset) @ np.linalg.inv(vectors), 9)
                inside = fractions[((fractions >= 0) & (fractions < 1)).all(axis=1)]
                positions = inside @ self.cell + [0, 0, plane * constant / 2]
                atoms += Atoms([symbol] * len(inside), positions)
        return atoms

    def _contact(self) -> np.ndarray:
        """The shift that lets the metal come closest, with no bond shorter than in the crystals.

        Metal and oxygen stay as far apart as in the oxide, and two metal atoms as in the metal.
        """
        oxide, metal = self._oxide(1), self._metal(1)
        below = oxide[oxide.positions[:, 2] > 0]
        above = metal.positions[metal.positions[:, 2] == 0]
        in_metal, in_oxide = fcc_constant(self.metal) / 2**0.5, OXIDES[self.metal] / 2
        bonds = np.where(below.numbers == atomic_numbers["O"], in_oxide, in_metal)
        flat = below.positions * [1, 1, 0]
        shifts = []
        # Both crystals repeat within the cell, so this corner of it holds every distinct shift.
        for step in itertools.product(np.arange(10) / 20, repeat=2):
            sideways = np.array(step) @ self.cell
            _, apart = get_distances(above + sideways, flat, below.cell, below.pbc)
            height = np.sqrt((bonds**2 - apart**2).max())
            shifts.append(sideways + [0, 0, round(height, 2)])
        return min(shifts, key=lambda shift: shift[2])


def match(metal: str) -> Interface:
    """The Zur–McGill cell of least mismatch in which the oxide could be antiferromagnetic."""
    sides = np.array([fcc_constant(metal), OXIDES[metal]]) / 2**0.5
    generator = ZSLGenerator(
        max_area=MOST_AREA,
        max_length_tol=MOST_STRAIN,
        max_area_ratio_tol=(1 + MOST_STRAIN) ** 2 - 1,
    )
    found = []
    for pair in generator(*(side * np.eye(3)[:2] for side in sides)):
        own, other = np.array(pair.film_sl_vectors), np.array(pair.substrate_sl_vectors)
        if round(abs(np.linalg.det(pair.substrate_transformation))) % 2:
            continue  # An odd number of cations in a plane cannot be half up and half down.
        lengths = np.linalg.norm([own, other], axis=2)
        a, b = lengths.mean(axis=0)
        cosine = own[0] @ own[1] / lengths[0].prod()
        cell = np.array([[a, 0, 0], [b * cosine, b * np.sqrt(1 - cosine**2), 0]])
        mismatch = round(float(abs(lengths[0] / lengths[1] - 1).max()), 9)
        steps = np.rint(own[:, :2] / sides[0]), np.rint(other[:, :2] / sides[1])
        found.append(Interface(metal, cell, *steps, mismatch))
    return min(found, key=lambda interface: interface.mismatch)
