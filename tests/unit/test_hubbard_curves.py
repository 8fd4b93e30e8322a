"""The frozen geometries, and how curves on them are classed and gated."""

import ase.io
import numpy as np
import pytest
from ase.neighborlist import neighbor_list
from hypothesis import given
from hypothesis import strategies as st

from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.data import frozen
from pytest_cleavage.data.dataset import Source
from pytest_cleavage.data.frozen import interfaces, make
from pytest_cleavage.data.hubbard import U_METALS
from pytest_cleavage.suites import adhesion, approach
from pytest_cleavage.suites.change import Change

HEIGHTS = np.array(approach.HEIGHTS)


@pytest.fixture(scope="module")
def points():
    return approach.SUITE.open(Source("frozen"))


@pytest.fixture(scope="module")
def gaps():
    return adhesion.SUITE.open(Source("frozen"))


@pytest.fixture(scope="module")
def one(points):
    return points.table.take(points.table["curve"] == "O on Fe")


def curve(well, hump, tail=0.0):
    """A wall, a well at 1.7 Å, a hump at 3.6 Å and a tail at 5.3 Å."""
    return np.interp(HEIGHTS, [1.3, 1.7, 3.6, 5.3, 6.5], [well + 5, well, hump, tail, 0])


def worse(table, old, new, **given):
    return reasons(approach.SUITE, table, old, new, **given)


def reasons(suite, table, old, new, **given):
    findings = suite.regressions(Change(table, new, np.array([old]), given))
    return [finding.message for finding in findings if finding.status == "failed"]


def test_the_frozen_files_are_what_the_code_makes(tmp_path):
    make.write(tmp_path)
    for name in ("approach.extxyz", "adhesion.extxyz"):
        made, kept = (ase.io.read(folder / name, ":") for folder in (tmp_path, frozen.FOLDER))
        for new, old in zip(made, kept, strict=True):
            assert (new.info, list(new.numbers)) == (old.info, list(old.numbers))
            assert np.allclose([*new.positions, *new.cell], [*old.positions, *old.cell], atol=1e-5)


def test_every_curve_of_the_paper_is_there(points):
    names = set(points.table["curve"].tolist())
    assert {f"{a} on {m}" for a in "OF" for m in (*U_METALS, "Pd", "Al", "Cu")} <= names
    for metal in ("Fe", "Ni", "Pd", "Al", "Cu"):
        for layers in range(5):
            row = points.table.ids.index(f"F on {metal}-{metal}O, {layers} of 4 oxide/01.70")
            assert (points.structures(row)[0].numbers == 8).sum() == 8 * layers


def test_the_adsorbate_is_on_top_of_a_metal_atom_and_far_from_all_at_the_end(points):
    for rows in points.table.groups:
        near, far = (structure.atoms() for structure in points.structures(rows[3]))
        vectors = near.get_distances(-1, range(len(near) - 1), mic=True, vector=True)
        nearest = np.linalg.norm(vectors, axis=1).argmin()
        assert vectors[nearest] == pytest.approx([0, 0, -points.table["distance"][rows[3]]])
        assert near[nearest].symbol == points.table["metal"][rows[3]]
        assert far.get_distances(-1, range(len(far) - 1), mic=True).min() > 12


def test_interfaces_touch_without_a_bond_shorter_than_the_crystals(gaps):
    for row in np.flatnonzero(gaps.table["stored"]):
        joined, metal, oxide = (structure.atoms() for structure in gaps.structures(row))
        symbol = str(gaps.table["metal"][row])
        assert metal.get_chemical_formula() == f"{symbol}20"
        assert oxide.symbols.formula.count() == {symbol: 16, "O": 16}
        gap = metal.positions[:, 2].min() - oxide.positions[:, 2].max()
        assert gap == pytest.approx(gaps.table["distance"][row])
        i, j, lengths = neighbor_list("ijd", joined, 4)
        across = (i < len(oxide)) & (j >= len(oxide))
        in_metal = interfaces.fcc_constant(symbol) / 2**0.5
        bonds = np.where(joined.numbers[i] == 8, interfaces.OXIDES[symbol] / 2, in_metal)
        assert (lengths / bonds)[across].min() == pytest.approx(1, abs=0.005)
        assert interfaces.match(symbol).mismatch <= 0.1


def test_adhesion_is_equation_3_in_joules_per_square_metre(gaps):
    cell = gaps.structures(0)[0].cell
    per_area = 16.02177 / (cell[0, 0] * cell[1, 1])
    weights = [weight for _, weight in gaps.terms(0)]
    assert weights == pytest.approx([-per_area, per_area, per_area], rel=1e-5)


@pytest.mark.parametrize(
    ("energies", "kind", "depth", "barrier", "repulsion"),
    [
        (curve(-3, -0.2), "binds", 3, 0, 0),
        (curve(-3, 0.04), "binds", 3, 0.04, 0.0294),
        (curve(-3, 0.06), "binds behind a barrier", 3, 0.06, 0.0441),
        (curve(-0.04, 1), "metastable", 0.04, 1, 0.7353),
        (curve(1, 2, 2), "metastable", -1, 2, 2),
        (curve(1, 1.04), "does not bind", None, None, 0.7647),
        (curve(4, 1, -0.2), "does not bind", None, None, 0.6824),  # A far dip is no bond.
        (np.interp(HEIGHTS, [1.3, 2.3, 2.9, 4], [9, 1, -0.5, 0]), "does not bind", None, None, 0),
        (curve(0, 0), "does not bind", None, None, 0),
    ],
)
def test_classes_and_figures(one, energies, kind, depth, barrier, repulsion):
    (found,) = approach.curves(one, energies)
    assert (found.name, found.kind) == ("O on Fe", kind)
    figures = [found.depth, found.barrier, found.repulsion]
    assert figures == pytest.approx([depth, barrier, repulsion], abs=1e-4)


def test_only_a_step_down_the_classes_fails(one):
    ladder = [curve(-3, 0), curve(-3, 1), curve(0.5, 1), curve(4, 1)]
    for i, old in enumerate(ladder):
        assert [bool(worse(one, old, new)) for new in ladder] == [j > i for j in range(4)]
    assert worse(one, curve(-3, 0), curve(-3, 0.06))
    assert not worse(one, curve(-3, 0), curve(-3, 0.06), curve_class=0.02)


@given(
    st.lists(st.sampled_from([-1, -0.1, -0.05, 0, 0.05, 0.1, 1]), min_size=18, max_size=18),
    st.integers(0, 1000),
)
def test_noise_never_fails_a_curve_that_sits_on_the_margins(one, energies, seed):
    old, new = np.append(energies, 0) + np.random.default_rng(seed).normal(0, 1e-4, (2, 19))
    assert not worse(one, old, new)


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        (1, 0.91, None),
        (1, 0.89, "fell"),
        (-1, -1.2, "fell"),
        (0.02, -0.02, "turned negative"),
        (1e-6, -1e-6, None),
        (-2, 1, None),
    ],
)
def test_adhesion_is_gated_at_the_stored_separation_alone(gaps, old, new, reason):
    table = gaps.table.take(gaps.table["metal"] == "Pd")
    before, after = np.where(table["stored"], old, 5.0), np.where(table["stored"], new, -5.0)
    found = reasons(adhesion.SUITE, table, before, after)
    assert [reason in line for line in found] == ([True] if reason else [])


@pytest.mark.parametrize("suite", [approach.SUITE, adhesion.SUITE], ids=lambda suite: suite.name)
def test_rows_that_are_missing_give_no_verdict(suite):
    whole = suite.open(Source("frozen")).table
    gapped = ~whole["stored"] if "stored" in whole.columns else whole["distance"] != 4.05
    for table in (whole.take(~whole["u"]), whole.take(gapped)):
        values = np.ones(len(table))
        assert next(iter(suite.score(table, values).values())) is None
        assert "cannot be checked" in suite.diagnose(table, values)[0]
        assert not reasons(suite, table, values, values)
    with pytest.raises(CleavageError, match="only on its own geometries"):
        suite.open(Source("/some/file.xyz"))


BARRIER, HIGH_BARRIER, NO_BOND = curve(-3, 0.3), curve(-3, 1), curve(0, 0)


@pytest.mark.parametrize(
    ("changed", "start"),
    [
        ({"O on W": HIGH_BARRIER}, "shows the Hubbard-U fault on W:"),
        ({"O on W": NO_BOND, "O on Fe": BARRIER}, "shows the Hubbard-U fault on W:"),
        ({"O on W": NO_BOND, "F on Pd-PdO, 4 of 4 oxide": NO_BOND}, "shows"),
        ({"O on W": curve(4, 3), "O on Pd": NO_BOND}, "shows"),
        ({"O on W": BARRIER}, "does not show the Hubbard-U fault beyond the controls"),
        ({"O on W": HIGH_BARRIER, "O on Pd": HIGH_BARRIER}, "does not show"),
        ({"O on W": NO_BOND, "O on Pd": NO_BOND}, "does not show"),
        ({"F on Fe-FeO, 4 of 4 oxide": NO_BOND}, "does not show the Hubbard-U fault: all 24"),
    ],
)
def test_a_curve_shows_the_fault_only_if_it_is_worse_than_the_controls(points, changed, start):
    table = points.table
    names = [str(table["curve"][rows[0]]) for rows in table.groups]
    values = np.concatenate([changed.get(name, curve(-3, 0)) for name in names])
    assert approach.SUITE.diagnose(table, values)[0].startswith(start)


@pytest.mark.parametrize(
    ("iron", "palladium", "start"),
    [
        (-0.1, 1, "shows the Hubbard-U fault on Fe:"),
        (-1e-6, 1, "does not show"),
        (-1.2, -1, "does not show the Hubbard-U fault beyond the controls"),
        (-5, -1, "shows the Hubbard-U fault on Fe:"),
    ],
)
def test_negative_adhesion_is_the_fault_only_if_the_controls_do_better(
    gaps, iron, palladium, start
):
    metal = gaps.table["metal"]
    values = np.select([metal == "Fe", metal == "Pd"], [iron, palladium], 1.0)
    assert adhesion.SUITE.diagnose(gaps.table, values)[0].startswith(start)


@pytest.mark.parametrize("suite", [approach.SUITE, adhesion.SUITE], ids=lambda suite: suite.name)
def test_with_no_control_the_fault_is_not_claimed(suite):
    whole = suite.open(Source("frozen")).table
    table = whole.take(whole["u"])
    values = np.full(len(table), 1.0 if suite is approach.SUITE else -1.0)
    (line,) = suite.diagnose(table, values)
    assert line.startswith("cannot be checked") and "control" in line
