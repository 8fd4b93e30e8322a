"""The audit's subset, and the default set."""

import numpy as np
import pytest
import samples
import toys
from ase.data import chemical_symbols

from pytest_cleavage import evaluate
from pytest_cleavage.data import rattled
from pytest_cleavage.engine import audit, audit_subset


@pytest.fixture(scope="module")
def wide():
    return samples.open_set("wide")


def elements(items):
    return set().union(*(item.structure.elements for item in items))


def test_wide_holds_core_and_every_element_up_to_plutonium(wide):
    core, table = samples.open_set("core").table, wide.table
    references = dict(zip(table.ids, table["reference"], strict=True))
    assert core.values(references).tolist() == core["reference"].tolist()
    assert len(set(table["crystal_system"])) == 7
    items = audit.items(wide, rattled.crystals(), None)
    assert elements(items) == set(chemical_symbols[1:95])
    with_forces = elements(item for item in items if item.reference_forces is not None)
    assert elements(items) - with_forces == {"Po", "At", "Fr", "Ra"}  # No PAW set, and no model.
    for row in np.flatnonzero(wide.has_forces):
        assert abs(wide.reference_forces(row).mean(axis=0)).max() <= 0.01


def test_wide_keeps_the_structures_that_it_was_made_from(wide, shared):
    source = samples.open_set(shared("wide/wide.extxyz")).table
    assert len(source) == 207
    assert source.structure_hashes.items() <= wide.table.structure_hashes.items()


def test_the_references_agree_with_a_second_code(wide):
    """Quantum ESPRESSO's, with SSSP, on the same cells. Uncorrected, each is 4 to 6% lower."""
    references = dict(zip(wide.table.ids, wide.table["reference"], strict=True))
    theirs = {"Al/1,0,0/0": 59.1, "Be/0,0,1/0": 108.5, "Cu/1,1,1/0": 82.6}
    assert {row: references[row] for row in theirs} == pytest.approx(theirs, rel=0.02)


def test_the_subset_is_small_and_holds_the_extremes(wide):
    chosen = audit_subset.choose(wide, None)
    sizes = wide.stored.sizes[[each.place for each in chosen]]
    assert len(chosen) <= 64 + 8
    assert (sizes.min(), sizes.max()) == (wide.stored.sizes.min(), wide.stored.sizes.max())


@pytest.mark.parametrize("known", [{"Al", "Ni"}, {"Cu"}, {"Li", "F", "O", "Mg"}])
def test_a_model_of_a_few_elements_is_audited_on_all_of_them(wide, known):
    assert elements(audit.items(wide, {}, frozenset(known))) == known
    assert audit.items(wide, {}, frozenset({"Pu"})) == []


def test_model_labelled_forces_enter_no_metric():
    run = evaluate(toys.Dynamic(), data="wide", sample=1)._run
    measured = run.measured
    assert {"Gd", "U", "Tc"} < set(measured.model_labelled) < set(measured.reference_forces)
    errors = [
        abs(np.subtract(measured.audit.structures[name].forces, forces)).ravel()
        for name, forces in measured.reference_forces.items()
        if name not in measured.model_labelled
    ]
    assert "Ar" in measured.scored_forces
    assert run.metrics["force_mae"] == pytest.approx(np.concatenate(errors).mean(), abs=1e-4)
