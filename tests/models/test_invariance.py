"""Properties: the cleavage energy is that of the crystal, however it is written down."""

from importlib.util import find_spec

import ase.build
import numpy as np
import pytest
import samples
import toys
from ase.build import make_supercell
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from pytest_cleavage.core import reduce
from pytest_cleavage.core.structure import Structure
from pytest_cleavage.engine.engine import Engine
from pytest_cleavage.models.process.child import ChildBackend, Placement
from pytest_cleavage.models.spec import SHORTCUTS, ModelSpec

SMALL = [pair for pair in samples.pairs() if len(pair[0]) <= 10]
steps = st.integers(-1, 1)
seeds = st.integers(0, 2**16)
# Whole-number changes of basis that keep the surface; the 60° and 120° settings are among them.
slab_bases = st.builds(
    lambda n, i, j, k, up: [[n, 0, 0], [i, 1, 0], [j, k, up]],
    st.integers(1, 2), steps, steps, steps, st.sampled_from([1, -1]),
)  # fmt: skip
bulk_bases = st.builds(
    lambda n, i, j: [[1, i, 0], [0, n, j], [0, 0, 1]], st.integers(1, 3), steps, steps
)


def disguised(atoms, basis, seed):
    random = np.random.default_rng(seed)
    made = make_supercell(atoms, np.array(basis) * np.sign(np.linalg.det(basis)))
    made = made[random.permutation(len(made))]
    made.positions += random.normal(0, 9, 3)
    made.wrap()
    made.positions += random.integers(-1, 2, (len(made), 3)) @ made.cell.array
    turn = Rotation.random(random_state=seed).as_matrix()
    made.cell = made.cell.array[random.permutation(3)] @ turn
    made.positions = made.positions @ turn
    made.info = atoms.info
    return made


@pytest.fixture(scope="module", params=["toy", "chgnet"])
def model(request):
    if request.param == "toy":
        spec = ModelSpec("toy", "toy", factory=f"{toys.__file__}:make", shortcuts=list(SHORTCUTS))
    elif find_spec("chgnet"):
        spec = ModelSpec("chgnet", "chgnet", family="chgnet", checkpoint="0.3.0")
    else:
        pytest.skip("needs chgnet")
    process = ChildBackend(spec, Placement())
    yield process
    process.close()


def as_stored(model, slab, bulk):
    whole, cell = samples.energies(model, [Structure.of(slab), Structure.of(bulk)])
    return 1000 * (whole - len(slab) / len(bulk) * cell) / (2 * slab.cell.area(2))


@given(pair=st.sampled_from(SMALL), slab_basis=slab_bases, bulk_basis=bulk_bases, seed=seeds)
@pytest.mark.slow
def test_cell_order_rotation_and_wrapping_change_nothing(
    model, tmp_path_factory, pair, slab_basis, bulk_basis, seed
):
    changed = disguised(pair[0], slab_basis, seed), disguised(pair[1], bulk_basis, seed + 1)
    path = samples.write_xyz(tmp_path_factory.mktemp("set") / "a.xyz", [changed])
    dataset = samples.open_set(path, unit="eV/Å²")
    engine = Engine(model, dataset, plain=False)
    assert engine.shortcuts
    assert list(engine.evaluate([0]).predictions.values()) == pytest.approx(
        [as_stored(model, *pair)], abs=0.02
    )
    assert len(dataset.reduced[0]) == len(pair[0])


@given(pair=st.sampled_from(SMALL), basis=bulk_bases, seed=seeds)
def test_a_bulk_is_known_in_any_cell_but_not_when_strained(pair, basis, seed):
    other = disguised(pair[1], basis, seed)
    first = reduce.primitive(Structure.of(pair[1]))
    assert reduce.same_crystal(first, reduce.primitive(Structure.of(other)))
    other.set_cell(other.cell * 1.0002, scale_atoms=True)
    assert not reduce.same_crystal(first, reduce.primitive(Structure.of(other)))


def test_crystals_with_one_lattice_and_formula_are_told_apart():
    rocksalt, blende = (ase.build.bulk("TiN", kind, a=4.3) for kind in ("rocksalt", "zincblende"))
    nudged = rocksalt.copy()
    nudged.positions[0, 0] += 0.002
    crystals = [reduce.primitive(Structure.of(a)) for a in (rocksalt, blende, nudged, rocksalt * 2)]
    assert reduce.twins(crystals) == [0, 1, 2, 0]


def test_core_needs_one_bulk_for_each_material():
    dataset = samples.open_set()
    assert len(set(dataset.twin[dataset.is_bulk].tolist())) == 20


def test_three_bulk_cells_with_no_vacuum_cost_nothing(model, tmp_path):
    bulk = ase.build.bulk("Cu")
    slab = bulk.repeat((1, 1, 3))
    slab.info = {"mpid": "Cu", "miller": "111", "ref_cleavage_energy": 0.1, "checked": True}
    dataset = samples.open_set(samples.write_xyz(tmp_path / "none.xyz", [(slab, bulk)]))
    for plain in (True, False):
        found = Engine(model, dataset, plain).evaluate([0]).predictions
        assert found == pytest.approx({"Cu/1,1,1/0": 0}, abs=0.02)
