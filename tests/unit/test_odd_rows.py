"""Rows that could be run but cannot be right, and those that only look so."""

import ase.build
import numpy as np
import pytest
from ase.calculators.emt import EMT
from ase.optimize import BFGS
from samples import open_set, pairs, slab_id, write_xyz

from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.data import download
from pytest_cleavage.data.slabs import read_slabs
from pytest_cleavage.suites.cleavage import published

BOND = 2.54
FCC = ase.build.bulk("Cu", "fcc", a=BOND * 2**0.5, cubic=True)
HCP = ase.build.bulk("Cu", "hcp", a=BOND)
BLENDE = ase.build.bulk("ZnS", "zincblende", a=5.4, cubic=True)
WURTZITE = ase.build.bulk("ZnS", "wurtzite", a=5.4 / 2**0.5)
PER_EV = {"eV/Å²": 1, "meV/Å²": 1000, "J/m²": 16.02176634}


@pytest.fixture
def refused(tmp_path):
    """The lines that list the rows refused. With none, every row must have been read."""

    def read(chosen, unit=None):
        try:
            contents = read_slabs(write_xyz(tmp_path / "set.xyz", chosen), unit)
        except CleavageError as error:
            return [line for line in str(error).splitlines() if line.startswith("  ")] or [error]
        assert len(contents.rows) == len(chosen)
        return []

    return read


def cut(bulk, miller, layers, vacuum=14):
    slab = ase.build.surface(bulk, miller, layers, vacuum / 2, periodic=True)
    slab.info = {"mpid": "made", "miller": list(miller), "ref_cleavage_energy": 0.1}
    return slab


def relaxed(slab):
    slab.rattle(0.02)
    slab.calc = EMT()
    BFGS(slab, logfile=None).run(0.03, 50)
    slab.calc = None
    return slab


def strained(bulk, *factors):
    bulk = bulk.copy()
    bulk.set_cell(bulk.cell * np.array(factors), scale_atoms=True)
    return bulk


def test_slabs_with_no_bulks(refused):
    slabs = [slab for slab, _ in pairs("Al2Au")]
    chosen = list(zip(slabs[::2], slabs[1::2], strict=True))
    assert ["must be followed by its bulk" in line for line in refused(chosen)] == [True] * 2
    for _, second in chosen:
        second.info = {}
    assert ["is it another slab?" in line for line in refused(chosen)] == [True] * 2


def test_a_bulk_may_repeat_its_slabs_fields(refused):
    chosen = pairs("Al")
    for slab, bulk in chosen:
        bulk.info = slab.info
    assert not refused(chosen)


def test_a_thick_slab_swapped_with_its_bulk(refused):
    slab, bulk = cut(FCC, (1, 0, 0), 20, vacuum=10), FCC.copy()
    bulk.info, slab.info = slab.info, {}
    assert "swapped" in refused([(bulk, slab)])[0]


@pytest.mark.parametrize("gap", [BOND / 2**0.5, 3.5])
def test_a_slab_with_no_vacuum(refused, gap):
    assert "has no vacuum" in refused([(cut(FCC, (1, 0, 0), 3, vacuum=gap), FCC)])[0]


def test_a_wire(refused):
    wire = cut(FCC, (1, 0, 0), 3)
    wire.center(5, axis=0)
    assert "along two axes" in refused([(wire, FCC)])[0]


@pytest.mark.parametrize("factor", [0.97, 1.03])
def test_every_slab_of_core_is_refused_with_a_strained_bulk(refused, factor):
    chosen = [(slab, strained(bulk, factor)) for slab, bulk in pairs()]
    assert sum("strained" in line for line in refused(chosen)) == len(chosen)


@pytest.mark.parametrize(
    ("slab", "bulk"),
    [
        (cut(FCC, (1, 0, 0), 3), strained(FCC, 1, 1, 1.03)),
        (cut(FCC, (1, 1, 0), 4).repeat((4, 3, 1)), strained(FCC, 1.03)),
        (cut(FCC, (1, 0, 0), 3), ase.build.bulk("Cu", "bcc", a=2.85)),
        (cut(FCC, (1, 1, 1), 5), HCP),
        (cut(HCP, (0, 0, 1), 2), FCC),
        (cut(WURTZITE, (0, 0, 1), 2), BLENDE),
        (cut(BLENDE, (1, 1, 0), 3), ase.build.bulk("ZnS", "rocksalt", a=5.4)),
    ],
    ids=["along the normal", "supercell", "bcc", "hcp", "fcc", "zinc blende", "rock salt"],
)
def test_a_bulk_that_the_slab_was_not_cut_from(refused, slab, bulk):
    assert "its bulk, which is strained or" in refused([(slab, bulk)])[0]


def test_relaxing_a_slab_does_not_hide_a_wrong_bulk(refused):
    slab = relaxed(cut(FCC, (1, 1, 1), 7))
    assert not refused([(slab, FCC)])
    assert refused([(slab, HCP)]) and refused([(slab, strained(FCC, 1.03))])


@pytest.mark.parametrize("layers", [1, 2, 4])
@pytest.mark.parametrize("miller", [(1, 0, 0), (1, 1, 0), (1, 1, 1), (2, 1, 1)])
def test_relaxed_and_thin_slabs_are_read(refused, miller, layers):
    assert not refused([(relaxed(cut(FCC, miller, layers)), ase.build.bulk("Cu", a=3.6))])


def test_reconstructed_slabs_are_read(refused):
    rows = ase.build.fcc110("Cu", (2, 1, 7), a=FCC.cell[0, 0], vacuum=7, periodic=True)
    del rows[-1]
    crowded = ase.build.fcc100("Cu", (5, 1, 5), a=FCC.cell[0, 0], vacuum=7, periodic=True)
    crowded += crowded[-1]
    crowded.positions[-6:, 0] = np.arange(6) * crowded.cell[0, 0] / 6
    crowded.positions[-6::2, 1] += BOND / 2
    silicon = ase.build.bulk("Si")
    dimers = ase.build.diamond100("Si", (2, 2, 8), vacuum=7, periodic=True)
    dimers.positions[-4:] += [[0.75, 0, -0.6], [-0.75, 0, 0.1]] * 2
    for slab, bulk in ((relaxed(rows), FCC), (relaxed(crowded), FCC), (dimers, silicon)):
        slab.info = {"mpid": "made", "miller": "100", "ref_cleavage_energy": 0.1}
        assert not refused([(slab, bulk)])


def test_a_bulk_in_any_cell_with_few_digits_is_read(refused):
    chosen = []
    for slab, bulk in pairs():
        other = ase.build.make_supercell(bulk, [[1, 1, 0], [0, 2, 1], [1, 0, 1]])
        other.rotate(37, (1, 2, 3), rotate_cell=True)
        other.positions, other.cell = other.positions.round(3), other.cell.round(3)
        chosen.append((slab, other))
    assert not refused(chosen)


@pytest.mark.parametrize("unit", PER_EV)
@pytest.mark.parametrize("material", ["Li", "Al", "WC"])
def test_one_row_in_another_unit_negated_or_missing(refused, unit, material):
    chosen = pairs("Li", "Al", "WC", "PtTe2")
    slab = next(slab for slab, _ in chosen if slab.info["mpid"] == material)
    right = slab.info["ref_cleavage_energy"]
    for other, _ in chosen:
        other.info["ref_cleavage_energy"] *= PER_EV[unit]
    assert not refused(chosen, unit)
    others = [right * factor for name, factor in PER_EV.items() if name != unit]
    for wrong in (*others, -right * PER_EV[unit], -999, 999):
        slab.info["ref_cleavage_energy"] = wrong
        (line,) = refused(chosen, unit)
        assert f"{slab_id(slab)}: the reference, {wrong:g} {unit}, is " in line


def test_a_cut_between_layers_may_take_far_less_than_one_across_them(refused):
    between, across = pairs("PtTe2")[2:4]
    assert across[0].info["ref_cleavage_energy"] > 16 * between[0].info["ref_cleavage_energy"]
    assert not refused([between, across])


def test_an_odd_reference_is_read_if_the_rows_energies_give_it(refused):
    chosen = pairs("Al")
    slab, bulk = chosen[0]
    slab.info["ref_cleavage_energy"] = -0.01
    assert "is negative" in refused(chosen)[0]
    cells = len(slab) / len(bulk)
    slab.info["dft_energy"] = cells * bulk.info["dft_energy"] - 0.02 * slab.cell.area(2)
    assert not refused(chosen)


def test_a_checked_row_is_kept_with_a_note(tmp_path):
    slab = cut(FCC, (1, 0, 0), 3)
    slab.info["checked"] = True
    table = open_set(write_xyz(tmp_path / "set.xyz", [(slab, strained(FCC, 1.03))])).table
    assert table.notes[0].startswith("odd rows that were kept: made/1,0,0/0 (the slab's surface")


def test_the_papers_odd_rows_are_notes(tmp_path, monkeypatch):
    chosen = pairs("Al", "Cu")
    chosen[0][0].info["ref_cleavage_energy"] *= -1
    chosen[1] = chosen[1][0], strained(chosen[1][1], 1.03)
    monkeypatch.setattr(download, "fetch", lambda _: write_xyz(tmp_path / "set.xyz", chosen))
    monkeypatch.setattr(published, "FIGURES", {"slabs": (6, 0)})
    (note,) = published.read().notes
    assert "is negative" in note and "strained" in note
