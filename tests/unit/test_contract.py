"""Each check of the calculator's contract holds for a sound calculator, and can fail."""

import ase.io
import numpy as np
import pytest
from ase.calculators.emt import EMT
from ase.data import chemical_symbols
from hypothesis import given
from hypothesis import strategies as st
from pairs import Pairs

from pytest_cleavage import CleavageError, check_calculator
from pytest_cleavage.contract import structures
from pytest_cleavage.contract.outcome import LIMITS, Outcome
from pytest_cleavage.gate.checks.contract import findings

FEW = ["Al", "Ni", "Ga", "As", "P", "Mg", "O"]
OUTSIDE = "(abs(atoms.get_scaled_positions(wrap=False) - 0.5) > 2).any()"


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def broken(calculator, elements=FEW):
    return {each.what: each for each in check_calculator(calculator, elements).failures}


@pytest.mark.parametrize("elements", [None, FEW, ["Cu"], ["H"], ["Li", "P", "S"], ["cu", "O"]])
def test_a_sound_calculator_passes_whatever_its_elements(elements):
    verdict = check_calculator(Pairs(), elements)
    assert verdict, verdict
    assert [each.what for each in verdict.findings] == list(LIMITS)


@pytest.mark.parametrize(
    ("bug", "check", "case"),
    [
        ({"before": "atoms.pbc = True"}, "invariance", "a short cell vector"),
        ({"before": "atoms.pbc = atoms.pbc.all()"}, "invariance", "with pbc TTF"),
        ({"before": "atoms.pbc = atoms.pbc[::-1].copy()"}, "invariance", "with pbc TTF"),
        ({"after": "atoms.get_volume()"}, "invariance", "no cell vector"),
        ({"after": "stress /= 1 + (~atoms.pbc).sum()"}, "invariance", "(stress)"),
        ({"after": f"forces *= 1 - {OUTSIDE}"}, "invariance", "outside the cell"),
        ({"before": "atoms.cell.rank < 3 or atoms.wrap(pbc=True)"}, "invariance", "and vacuum"),
        (
            {"after": "forces *= ((atoms.positions < -1e-9) | (atoms.positions >= 0)).all()"},
            "invariance",
            "corner",
        ),
        (
            {"after": "1 / int(atoms.pbc.any() or np.ptp(atoms.positions, 0).all())"},
            "fragments",
            "no cell",
        ),
        ({"after": "stress *= atoms.cell.handedness"}, "invariance", "left-handed"),
        ({"after": "forces *= 1 + 0.1 * (atoms.cell.angles().min() < 25)"}, "invariance", "skewed"),
        ({"after": "forces = forces[atoms.numbers.argsort()]"}, "invariance", "another order"),
        ({"after": "forces *= 1 + 0.1 * (len(atoms) == 12)"}, "invariance", "supercell"),
        ({"before": "atoms.numbers[atoms.get_tags() == 2] = 1"}, "invariance", "tags"),
        ({"after": "forces *= np.nan ** (abs(forces).max() < 1e-9)"}, "invariance", "cubic"),
        ({"before": "given.pbc.all() and given.wrap()"}, "state", "a crystal's atoms"),
        ({"before": "given.info['spin'] = 0"}, "state", "info"),
        ({"after": "del free_energy"}, "properties", "free_energy"),
        ({"after": "energies = energies + 3"}, "properties", "energies against energy"),
        ({"after": "energies = np.sort(energies)"}, "properties", "another order"),
        ({"after": "energies = energies[:, None]"}, "properties", "shape is (4, 1)"),
        ({"after": "forces *= 0.96"}, "gradient", "the forces of"),
        ({"after": "stress = stress[[0, 1, 2, 3, 5, 4]]"}, "gradient", "the stress of"),
        ({"after": "forces = forces.clip(-30, 30)"}, "gradient", "a short bond"),
        ({"cutoff": 3.1}, "jump", "as the bonds go from 3.09"),
        ({"after": "energy *= forces.any() or stress.any()"}, "fragments", "distant atom"),
        ({"after": "forces[atoms.numbers == 28] *= 2"}, "fragments", "a dimer of each"),
        ({"after": "forces = forces.squeeze()"}, "fragments", "the shape is (3,)"),
        ({"after": "forces = forces.T if len(atoms) == 3 else forces"}, "fragments", "three atoms"),
        ({"after": "forces *= np.nan ** (8 in atoms.numbers)"}, "gradient", "ionic crystal: no"),
        ({"after": "stress = list(stress)"}, "properties", "it is a list"),
        ({"wall": -0.2}, "holes", "fall into a hole"),
    ],
)
def test_a_bug_breaks_the_case_that_is_for_it(bug, check, case):
    assert case in broken(Pairs(**bug))[check].message


@pytest.mark.parametrize(
    ("unnoticed", "case"),
    [("positions", "moved far"), ("cell", "cell is"), ("numbers", "element"), ("pbc", "opened")],
)
def test_a_change_in_place_must_be_noticed(unnoticed, case):
    class Stale(Pairs):
        def check_state(self, atoms):
            found = super().check_state(atoms)
            resized = self.atoms is None or len(atoms) != len(self.atoms)
            return found if resized else [each for each in found if each != unnoticed]

    assert case in broken(Stale())["state"].message


def test_a_cache_of_its_own_is_found_too():
    before = """
if len(getattr(self, "species", ())) != len(atoms):
    self.species = atoms.numbers
atoms.numbers = self.species
"""
    assert "an element is replaced" in broken(Pairs(before))["state"].message


def test_a_rough_but_correct_energy_passes():
    ripple = """
phases = 150 * (atoms.positions[0] - atoms.positions[-1])
energy += 0.002 * np.sin(phases).sum()
forces[0] -= 0.3 * np.cos(phases)
forces[-1] += 0.3 * np.cos(phases)
"""
    calculator = Pairs(after=ripple)
    calculator.implemented_properties = ["energy", "forces"]
    assert "gradient" not in broken(calculator)


def test_a_failure_writes_the_smallest_structure_that_shows_it():
    calculator = Pairs(after="forces[atoms.numbers == 74] *= 2")
    verdict = check_calculator(calculator)
    (line,) = verdict.details
    (atoms,) = ase.io.read(line.rpartition(": ")[2], ":")
    assert len(atoms) == 2 and "W" in atoms.symbols
    assert abs(calculator.get_forces(atoms).sum(axis=0)).max() > 0.01


def test_the_written_structures_give_both_numbers():
    calculator = Pairs(after="stress *= atoms.cell.handedness")
    message = broken(calculator)["invariance"].message
    for atoms in ase.io.read("cleavage-failures/Pairs-invariance.extxyz", ":"):
        assert any(f" {value:.4f}"[:-1] in message for value in calculator.get_stress(atoms))


def test_a_calculator_that_lists_no_elements_is_asked_for_them():
    assert list(broken(EMT(), None)) == ["properties"]  # It declares moments, and gives none.
    with pytest.raises(CleavageError, match="no element"):
        check_calculator(Pairs(before="1 / 0"))
    with pytest.raises(CleavageError, match="'Xx' is not an element"):
        check_calculator(Pairs(), ["Xx"])


@given(st.sets(st.sampled_from(chemical_symbols[1:104]), min_size=1, max_size=40))
def test_the_structures_are_of_the_models_elements_and_hold_them_all(elements):
    crystals = [structures.rattled(kind, sorted(elements)) for kind in structures.KINDS]
    assert {symbol for atoms in crystals for symbol in atoms.symbols} <= elements
    assert set(structures.apart(structures.dimers(sorted(elements), 1)).symbols) == elements


@pytest.mark.parametrize(
    ("old", "new", "fails"),
    [(0, 0.019, False), (0, 0.021, True), (0.1, 0.39, False), (0.1, 0.41, True)]
    + [(0.1, None, True), (np.inf, None, False), (1.1, 9, False)],
)
def test_what_held_must_hold_and_the_rest_may_grow_fourfold(old, new, fails):
    (found,) = findings([Outcome("gradient", "a case", new)], {"gradient: a case": old}, {})
    assert (found.status == "failed") is fails
