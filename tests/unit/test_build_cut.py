"""Cutting, against `core`, pymatgen's slab generator, and what must hold for any crystal."""

import ase.io
import numpy as np
import pytest
from ase import Atoms
from ase.build import bulk, make_supercell
from ase.calculators.emt import EMT
from ase.neighborlist import neighbor_list
from ase.spacegroup import crystal
from samples import CORE

from pytest_cleavage.build import crystals, cut
from pytest_cleavage.core.structure import Structure

CORE_SETTINGS = cut.Settings(max_index=1, thickness=10, vacuum=12.5)
THIN = cut.Settings(max_index=1, thickness=6, vacuum=8, k_length=27)


def surfaces(atoms, settings=THIN):
    return list(cut.surfaces("x", cut.Crystal.of(Structure.of(atoms), 0.01), settings))


def shape(atoms):
    """A number that only the same atoms at the same distances share."""
    i, j, d = neighbor_list("ijd", atoms, 6.0)
    return float((atoms.numbers[i] * atoms.numbers[j] * np.cos(d * np.pi / 12) ** 2).sum())


def emt(atoms):
    return EMT().get_potential_energy(atoms)


def test_core_is_cut_again_from_its_bulk_cells():
    ours = {
        surface.id: surface
        for name, found in crystals.read(["core"], 0.01).items()
        for surface in cut.surfaces(name, found, CORE_SETTINGS)
    }
    # These two gaps are equally wide, so nothing orders them.
    renumbered = {"MgCuSn/1,1,1/1": "MgCuSn/1,1,1/2", "MgCuSn/1,1,1/2": "MgCuSn/1,1,1/1"}
    frames = ase.io.read(CORE, ":")
    assert len(frames) == 2 * 102
    for slab, oriented in zip(frames[::2], frames[1::2], strict=True):
        info = slab.info
        name = f"{info['mpid']}/{','.join(map(str, info['miller']))}/{info['term']}"
        surface = ours.pop(renumbered.get(name, name))
        for made, stored in ((surface.slab, slab), (surface.bulk, oriented)):
            assert shape(made.structure.atoms()) == pytest.approx(shape(stored), rel=1e-6), name
            assert made.structure.volume == pytest.approx(stored.get_volume(), rel=1e-6), name
            assert not made.polar, name
            if len(set(stored.numbers)) > 1:  # An element's was refined until it converged.
                assert made.kpts == tuple(stored.info["kpts"]), name
    # In P-3m1, (0 1 1) is not (1 0 1), and `core` lacks it.
    assert sorted(ours) == ["PtTe2/0,1,1/0", "PtTe2/0,1,1/1"]


def test_the_plane_that_core_lacks_is_another_surface():
    found = crystals.read(["core"], 0.01, ["PtTe2"])["PtTe2"]
    slabs = [
        s for s in cut.surfaces("x", found, CORE_SETTINGS) if s.miller in {(1, 0, 1), (0, 1, 1)}
    ]
    assert len({round(shape(s.slab.structure.atoms())) for s in slabs}) == len(slabs) == 4


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "atoms",
    [bulk("Cu"), bulk("Mg"), bulk("CuAu", "zincblende", a=5.9), bulk("CuAg", "wurtzite", a=4.2)],
    ids=["fcc", "hcp", "zincblende", "wurtzite"],
)
def test_as_many_slabs_as_pymatgen_finds_up_to_index_two(atoms):
    from pymatgen.core.surface import generate_all_slabs
    from pymatgen.io.ase import AseAtomsAdaptor
    from pymatgen.symmetry.analyzer import SpacegroupAnalyzer

    cell = SpacegroupAnalyzer(AseAtomsAdaptor.get_structure(atoms))
    theirs = generate_all_slabs(cell.get_conventional_standard_structure(), 2, 8, 8)
    ours = surfaces(atoms, cut.Settings(2, 8, 8, 27))
    areas = [np.linalg.norm(np.cross(*s.slab.structure.cell[:2])) for s in ours]
    assert sorted(areas) == pytest.approx(sorted(slab.surface_area for slab in theirs))


def test_planes_follow_the_crystals_symmetry_not_the_lattices():
    pyrite = crystal(
        "FeS", [(0, 0, 0), (0.385,) * 3], spacegroup=205, cellpar=[5.42] * 3 + [90] * 3
    )
    assert {(2, 1, 0), (2, 0, 1)} <= {s.miller for s in surfaces(pyrite, cut.Settings(2, 6, 8, 27))}


@pytest.mark.parametrize(
    ("group", "cell"),
    [
        (2, [3.9, 4.3, 4.8, 80, 97, 105]),
        (12, [6.1, 4.0, 5.2, 90, 108, 90]),
        (44, [3.0, 4.4, 5.3, 90, 90, 90]),
        (160, [3.2, 3.2, 11.0, 90, 90, 120]),
    ],
)
def test_low_symmetry_crystals_in_any_cell_give_the_same_slabs(group, cell):
    sites = [(0, 0, 0), (0, 0, 0.42) if group in (44, 160) else (0.31, 0, 0.42)]
    atoms = crystal(["Cu", "Au"], sites, spacegroup=group, cellpar=cell)
    random = np.random.default_rng(group)
    other = make_supercell(atoms, [[1, 1, 0], [0, 2, 1], [0, 0, 1]])
    other.rotate(random.uniform(0, 360), random.normal(size=3), rotate_cell=True)
    other.translate(random.normal(size=3))
    ours, others = surfaces(atoms), surfaces(other[random.permutation(len(other))])
    shapes = sorted(shape(s.slab.structure.atoms()) for s in ours)
    assert sorted(shape(s.slab.structure.atoms()) for s in others) == pytest.approx(shapes)
    assert np.diff(shapes).min() > 1e-6, "a slab is there twice"
    per_atom = emt(atoms) / len(atoms)
    for surface in ours:
        slab, oriented = surface.slab.structure, surface.bulk.structure
        assert emt(oriented.atoms()) / len(oriented) == pytest.approx(per_atom, abs=1e-6)
        assert surface.slab.kpts == (*surface.bulk.kpts[:2], 1)
        assert slab.cell[:2] == pytest.approx(oriented.cell[:2])
        assert slab.cell[2, 2] - np.ptp(slab.positions[:, 2]) == pytest.approx(THIN.vacuum)
        repeats = len(slab) // len(oriented)
        assert sorted(slab.numbers) == sorted(np.tile(oriented.numbers, repeats))
        assert repeats * oriented.cell[2, 2] >= THIN.thickness
        # With the vacuum closed again, the slab is the crystal.
        closed = [*slab.cell[:2], repeats * oriented.cell[2]]
        healed = Atoms(slab.numbers, slab.positions, cell=closed, pbc=True)
        assert emt(healed) / len(slab) == pytest.approx(per_atom, abs=1e-6)


def test_noise_below_symprec_adds_no_slabs():
    atoms = bulk("Cu", cubic=True)
    atoms.rattle(0.001, seed=1)
    assert [s.miller for s in surfaces(atoms)] == [(1, 0, 0), (1, 1, 0), (1, 1, 1)]
