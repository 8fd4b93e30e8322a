"""CIFs, in the ways that databases and people write them."""

import gzip
from pathlib import Path

import ase.io
import pytest
from ase.spacegroup import crystal

from pytest_cleavage.build import cif, crystals, cut
from pytest_cleavage.core import reduce
from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.core.structure import Structure

CASES = Path(__file__).parents[1] / "cases/cif"
LINIO2, SI, ZNO = ((CASES / f"{n}.cif").read_text() for n in ("linio2", "si_origin2", "zno_3dp"))
SI_SYMBOL = "_symmetry_space_group_name_H-M 'F d -3 m :2'"
NO_ORIGIN = SI.replace(" :2", "")
RHOMBOHEDRAL = (
    LINIO2.replace("2.878", "5.01337")
    .replace("14.19", "5.01337")
    .replace(" 90", " 33.3609")
    .replace(" 120", " 33.3609")
    .replace("0 0 0.5", "0.5 0.5 0.5")
    .replace("0 0 0.2585", "0.2585 0.2585 0.2585")
)


@pytest.fixture
def read(tmp_path):
    def one_crystal(text):
        path = tmp_path / "crystal.cif"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        (found,) = crystals.read([str(path)], 0.01).values()
        return found

    return one_crystal


@pytest.mark.parametrize(
    ("text", "formula", "group", "atoms", "slabs"),
    [(LINIO2, "LiNiO2", 166, 12, 10), (SI, "Si", 227, 8, 4), (ZNO, "ZnO", 186, 4, 11)],
    ids=["linio2", "si", "zno"],
)
def test_a_setting_by_symbol_and_rounded_coordinates(read, text, formula, group, atoms, slabs):
    found = read(text)
    assert (found.formula, found.space_group) == (formula, group)
    assert len(cif.structure(*cif.blocks(text))) == atoms
    assert len(list(cut.surfaces("x", found, cut.Settings(1, 10, 12.5, 27)))) == slabs


SPELLINGS = {
    "compact symbol": (SI, SI.replace("F d -3 m :2", "Fd-3m:2")),
    "ICSD's second origin": (SI, SI.replace(":2", "Z")),
    "ICSD's first origin": (SI, SI.replace(":2", "S").replace("0.125", "0")),
    "Hall symbol": (SI, SI.replace(SI_SYMBOL, "_space_group_name_Hall '-F 4vw 2vw 3'")),
    "origin by code": (SI, NO_ORIGIN + "_space_group_IT_coordinate_system_code 2\n"),
    "origin by Z": (SI, NO_ORIGIN + "_cell_formula_units_Z 8\n"),
    "origin by multiplicity": (
        SI,
        NO_ORIGIN.replace("occupancy", "symmetry_multiplicity").replace("0.125 1", "0.125 8"),
    ),
    "number only": (LINIO2, LINIO2.replace("_symmetry_space_group_name_H-M 'R -3 m'", "")),
    "rhombohedral axes": (LINIO2, RHOMBOHEDRAL),
    "uncertainties": (LINIO2, LINIO2.replace("14.19", "14.19(2)").replace("585", "585(3)")),
    "ions": (LINIO2, LINIO2.replace("Ni1 Ni", "Ni1 Ni3+").replace("O1 O", "O1 O2-")),
    "labels only": (SI, SI.replace("_atom_site_type_symbol\n", "").replace("Si1 Si", "SI1")),
    "a site twice": (LINIO2, LINIO2 + "O2 O 0 0 0.7415 1\n"),
    "two decimals": (ZNO, ZNO.replace("0.333 0.667", "0.33 0.67")),
    "a block with no atoms": (ZNO, "data_global\n_journal_year 1990\n" + ZNO),
    "Latin-1": (ZNO, (ZNO + "_publ_author_name 'Müller'\n").encode("latin-1")),
    "Windows": (ZNO, ZNO.replace("\n", "\r\n").encode("utf-8-sig")),
}


@pytest.mark.parametrize(("plain", "other"), SPELLINGS.values(), ids=SPELLINGS)
def test_other_spellings_give_the_same_crystal(read, plain, other):
    ours, theirs = read(plain), read(other)
    assert (theirs.formula, theirs.space_group) == (ours.formula, ours.space_group)
    assert theirs.primitive.volume == pytest.approx(ours.primitive.volume, rel=1e-4)
    assert len(theirs.primitive) == len(ours.primitive)


def test_a_monoclinic_setting_is_taken_from_the_symbol():
    cell = [5.1, 5.3, 6.2, 90, 101, 90]
    x, y, z = 0.11, 0.23, 0.37
    text = SI.replace("F d -3 m :2", "P 21/n").replace("227", "14")
    text = text.replace("0.125 0.125 0.125", f"{x} {y} {z}").replace("beta 90", "beta 101")
    for axis, length in zip("abc", cell, strict=False):
        text = text.replace(f"length_{axis} 5.431", f"length_{axis} {length}")
    pair = [(x, y, z), (0.5 - x, 0.5 + y, 0.5 - z)]
    expected = crystal(["Si", "Si"], pair, spacegroup=2, cellpar=cell)
    made = cif.structure(*cif.blocks(text))
    assert reduce.same_crystal(reduce.primitive(made), reduce.primitive(Structure.of(expected)))


def test_rounding_does_not_lower_the_symmetry_of_a_long_cell_in_p1(read):
    atoms = crystal(
        ["Bi"] * 2, [(0, 0, 0.2), (0, 0, 0.41)], spacegroup=166, cellpar=[4, 4, 36, 90, 90, 120]
    )
    head = LINIO2[LINIO2.index("_cell") : LINIO2.index("Li1")]
    head = head.replace("2.878", "4").replace("14.19", "36").replace("R -3 m", "P 1")
    sites = [f"Bi Bi {x:.3f} {y:.3f} {z:.3f} 1\n" for x, y, z in atoms.get_scaled_positions()]
    assert read("data_x\n" + head.replace("166", "1") + "".join(sites)).space_group == 166


def test_a_compressed_file_of_several_crystals(tmp_path):
    images = [cif.structure(*cif.blocks(text)).atoms() for text in (SI, ZNO)]
    ase.io.write(tmp_path / "both.cif", images)
    (tmp_path / "both.cif.gz").write_bytes(gzip.compress((tmp_path / "both.cif").read_bytes()))
    assert list(crystals.read([str(tmp_path / "both.cif.gz")], 0.01)) == ["Si", "ZnO"]


REFUSED = {
    "16 atoms as 'F d -3 m:1' and 8 atoms as 'F d -3 m:2'": NO_ORIGIN,
    "sites make Li3Ni3O6, but its formula is": LINIO2.replace("Li Ni O2", "Li Ni O3"),
    "'R -3 q' is unknown": LINIO2.replace("R -3 m", "R -3 q"),
    "is not of its number": LINIO2.replace("166", "194"),
    "does not fit its cell": SI.replace("length_c 5.431", "length_c 6"),
    "partly occupied": LINIO2.replace("0.5 1", "0.5 0.9"),
    "length_c is missing": SI.replace("_cell_length_c 5.431", ""),
    "coordinate is '1/3'": ZNO.replace("0.333", "1/3"),
    "names no element": SI.replace("Si1 Si", "Q1 Q"),
    "operation cannot be read": ZNO.replace("'x, y, z'", "'x, y'"),
    "make no cell": SI.replace("5.431", "0"),
    "not a valid CIF": ZNO[:-8],
    "the limit is 2,000": SI + "Si1 Si 0 0 0 1\n" * 2000,
    "lists no atoms": "",
}


@pytest.mark.parametrize(("message", "text"), REFUSED.items(), ids=REFUSED)
def test_a_file_that_cannot_be_right_is_refused(read, message, text):
    with pytest.raises(CleavageError, match=message):
        read(text)
