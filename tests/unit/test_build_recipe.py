"""The recipe's checks on a state, with a stand-in for GPAW."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
from ase.build import bulk

from pytest_cleavage.build.gpaw_recipe import FOR_RELAXING, Recipe
from pytest_cleavage.core.errors import CleavageError

#: The levels in eV at one k-point, and their occupations by cold smearing.
METAL = [-0.6, -0.3, 0.0, 0.3], [1.01, 1.08, 0.41, 0.0]
HALF_FILLED_BAND = [-0.3, 0.0, 4.0, 5.0], [1.08, 0.42, 0.0, 0.0]
INSULATOR = [-0.6, -0.3, 0.0, 5.0], [1.0, 1.0, 1.0, 0.0]
FALSE_HOLES = [-0.6, -0.3, 0.0, 5.0], [1.08, 1.08, 0.84, 0.0]


@pytest.fixture
def smearings(monkeypatch):
    """Run the recipe on an SCF that goes through these states, and give each attempt's smearing."""

    def run(states, force=0.0, spins=1, moves=0, crystal=None, **settings):
        attempts = []

        def gpaw(occupations, **_):
            attempts.append(occupations["name"])
            now = []

            def icalculate(atoms):
                run.moments = atoms.get_initial_magnetic_moments().tolist()
                for now[:] in states:
                    yield

            return SimpleNamespace(
                icalculate=icalculate,
                get_k_point_weights=lambda: np.array([0.25, 0.75]),
                get_number_of_spins=lambda: spins,
                get_eigenvalues=lambda k, spin: now[0],
                get_occupation_numbers=lambda k, spin, raw: now[1],
                get_potential_energy=lambda atoms: -len(attempts),
                get_forces=lambda atoms: np.array([[0, 0, force]]),
            )

        module = SimpleNamespace(GPAW=gpaw, ConvergenceError=TimeoutError, __version__="0")
        monkeypatch.setitem(sys.modules, "gpaw", module)
        recipe, atoms = Recipe(**settings), crystal or bulk("Al")
        for _ in range(moves + 1):
            atoms.positions += 0.01
            assert recipe.get_potential_energy(atoms) == -len(attempts)
        return attempts

    return run


@pytest.mark.parametrize(
    "states", [[METAL] * 6, [HALF_FILLED_BAND] * 6, [INSULATOR] * 6, [FALSE_HOLES, METAL] * 2]
)
def test_a_sound_scf_runs_once_with_cold_smearing(smearings, states):
    assert smearings(states) == ["marzari-vanderbilt"]


@pytest.mark.parametrize("spins", [1, 2])
@pytest.mark.parametrize("states", [[FALSE_HOLES] * 5 + [INSULATOR], [INSULATOR, FALSE_HOLES]])
def test_an_insulator_with_false_holes_starts_again(smearings, states, spins):
    assert smearings(states, spins=spins) == ["marzari-vanderbilt", "fermi-dirac"]


def test_a_state_with_a_net_force_is_refused(smearings):
    with pytest.raises(CleavageError, match="suspect state: the mean force is 0.024"):
        smearings([METAL], force=0.024)


def test_the_last_wave_functions_are_a_start_only_under_tight_convergence(smearings):
    assert len(smearings([METAL], moves=2, **FOR_RELAXING)) == 1
    assert len(smearings([METAL], moves=2)) == 3


@pytest.mark.parametrize(
    ("symbol", "given", "settings", "start"),
    [
        ("Cr", None, {}, 3.0),
        ("Cr", [-1.0], {}, -1.0),
        ("Cr", None, {"spinpol": False}, 0),
        ("Al", None, {}, 0),
    ],
)
def test_magnetic_elements_start_with_spin(smearings, symbol, given, settings, start):
    crystal = bulk(symbol)
    crystal.set_initial_magnetic_moments(given)
    smearings([METAL], crystal=crystal, **settings)
    assert smearings.moments == [start]
