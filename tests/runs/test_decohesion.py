"""The decohesion suite, on curves that EMT labelled, so that the right answers are known."""

import re

import ase.io
import decohesion_loop
import numpy as np
import pytest
from ase.calculators.emt import EMT
from ase.calculators.singlepoint import SinglePointCalculator
from ase.neighborlist import neighbor_list

from pytest_cleavage import CleavageError, compare, evaluate, suites
from pytest_cleavage.cli import main
from pytest_cleavage.core import geometry
from pytest_cleavage.data import stacking
from pytest_cleavage.data.dataset import Source
from pytest_cleavage.data.inputs import EMBEDDED
from pytest_cleavage.data.slabs import read_slabs
from pytest_cleavage.suites.decohesion import shape

CUTTING = "core", "--only=Cu", "--decohesion", "--thickness=7"


class Bent(EMT):
    """Adds a function of the opening, in meV/Å², to Cu (111)."""

    def __init__(self, change):
        super().__init__()
        self.change = change

    def calculate(self, atoms, properties, changes):
        super().calculate(atoms, properties, changes)
        area, heights = np.linalg.norm(np.cross(*atoms.cell[:2])), atoms.positions[:, 2]
        if len(atoms) == 6 and abs(area - 5.65) < 0.1 and abs(np.ptp(heights) - 10.43) < 0.1:
            self.results["energy"] += self.change(atoms.cell[2, 2] - 12.516) * area / 1000


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    path = tmp_path_factory.mktemp("emt") / "emt.extxyz"
    assert main(["build", *CUTTING, "--calculator=ase.calculators.emt:EMT", "-o", str(path)]) == 0
    return path


@pytest.fixture(scope="module")
def one_plane(labelled):
    ase.io.write(path := labelled.with_name("one.extxyz"), ase.io.read(labelled, "-2:"))
    return path


@pytest.fixture(scope="module")
def sound(one_plane):
    return evaluate(EMT(), "decohesion", one_plane, elements=["Cu"])


def bent(change, path):
    return evaluate(Bent(change), "decohesion", path, elements=["Cu"])


def test_the_labelling_model_finds_its_own_curves_and_the_plain_loops(labelled):
    sound = evaluate(EMT(), "decohesion", labelled)
    loop = decohesion_loop.loop(ase.io.read(labelled, ":"), EMT())
    assert len(loop) == 3 * 69 and sound.predictions == pytest.approx(loop, abs=1e-3)
    assert sound.metrics["curve_error"] < 1e-3 and sound.metrics["mean_far_end"] < 1e-3
    assert sound.metrics["peak_error"] < 1 and sound.metrics["peak_shift"] < 0.05


def test_every_embedded_slab_closes_into_its_own_crystal():
    def coordination(structure):
        return (3.9 - neighbor_list("d", structure.atoms(), 3.9)).sum() / len(structure)

    for row in read_slabs(EMBEDDED["wide"]).rows[::3]:
        slab, bulk = (term.structure for term in row.terms)
        crystal = stacking.closed(slab, geometry.surface(slab), bulk)
        assert coordination(crystal) == pytest.approx(coordination(bulk), abs=1e-3), row.id


def test_the_peak_of_the_universal_curve_is_where_it_should_be():
    work, length = 200, 0.55
    energies = work * (1 - (1 + shape.EVEN / length) * np.exp(-shape.EVEN / length))
    stress, where = shape.peak(shape.EVEN, energies)
    assert stress == pytest.approx(0.16022 * work / length / np.e, rel=0.005)
    assert where == pytest.approx(length)


def bump(height, centre, width):
    return lambda opening: height * np.exp(-(((opening - centre) / width) ** 2))


@pytest.mark.parametrize(
    ("check", "change"),
    [
        ("kink", lambda opening: 8.0 * (2.05 < opening < 3.05)),
        ("false_barrier", bump(40, 4, 1)),
        ("false_well", bump(-25, 4, 0.8)),
        ("far_end", lambda opening: 3 * np.clip(opening / 10, 0, 1) * (opening < 10.1)),
        ("peak_stress", bump(70, 0.8, 0.4)),
    ],
)
def test_a_fault_between_the_two_ends_fails_and_its_plane_is_named(sound, one_plane, check, change):
    verdict = compare(bent(change, one_plane), sound)
    found = {each.what: each.subject for each in verdict.failures}
    assert found.get(check) == "Cu/1,1,1/0", verdict


def test_a_set_with_no_curves_is_held_to_the_baselines(one_plane, tmp_path):
    path = tmp_path / "bare.extxyz"
    path.write_text(re.sub(r'(openings|ref_decohesion)="[^"]*"', "", one_plane.read_text()))
    before = bent(lambda opening: 0, path)
    assert before.metrics["curve_error"] is None and before.metrics["mean_peak"] > 10
    assert compare(bent(bump(1, 2, 1), path), before).passed
    verdict = compare(bent(lambda opening: 200 * np.tanh(opening), path), before)
    assert {"curve", "peak_stress"} <= {each.what for each in verdict.failures}


def test_workers_and_a_model_of_one_element_and_the_report(gate, pytester):
    table = '[tool.cleavage.models.cu]\nfactory = "ase.calculators.emt:EMT"\nelements = ["Cu"]\n'
    pytester.makefile(".toml", pyproject=f"[tool.pytest.ini_options]\n{table}")
    chosen = "--cleavage-model=cu", "--cleavage-suite=decohesion"
    first = gate(*chosen, "--cleavage-update").run
    again = gate(*chosen, "-n2", "--cleavage-html=report.html", "--benchmark-json=timing.json")
    assert again.status == 0 and again.run["predictions"] == first["predictions"], again
    assert {row.split("/")[0] for row in first["predictions"]} == {"Cu"}
    assert "Cu/1,0,0/0: stress" in (pytester.path / "report.html").read_text()


def test_curves_from_a_cluster_are_those_made_here(labelled, tmp_path):
    assert main(["build", *CUTTING, f"--export={tmp_path / 'jobs'}"]) == 0
    for path in tmp_path.glob("jobs/*/structure.extxyz"):
        atoms = ase.io.read(path)
        atoms.calc = SinglePointCalculator(atoms, energy=EMT().get_potential_energy(atoms))
        ase.io.write(path.with_name("out.traj"), atoms)
    options = "--result=out.traj", "--labelled-by=EMT", f"-o{tmp_path / 'set.extxyz'}"
    assert main(["build", f"--collect={tmp_path / 'jobs'}", *options]) == 0
    ours, theirs = (ase.io.read(path, "::2") for path in (labelled, tmp_path / "set.extxyz"))
    for here, there in zip(ours, theirs, strict=True):
        assert there.info["ref_decohesion"] == pytest.approx(here.info["ref_decohesion"], abs=1e-6)


@pytest.mark.parametrize(
    ("pattern", "instead", "why"),
    [
        (r'openings="-0.2 ', 'openings="', "11 openings and 12"),
        (r'openings="-0.2 0 ', 'openings="-0.2 0.1 ', "one must be 0"),
        (r'openings="-0.2', 'openings="-20', "from -1 to 50"),
        (r'openings="-0.2', 'openings="x', "is not a number"),
        (r'(ref_decohesion="[^"]* )[.\d]+"', r'\g<1>2.7"', "Both take one unit"),
    ],
)
def test_a_curve_that_cannot_be_right_is_refused(labelled, tmp_path, pattern, instead, why):
    path = tmp_path / "odd.extxyz"
    path.write_text(re.sub(pattern, instead, labelled.read_text(), count=1))
    with pytest.raises(CleavageError, match=f"Cu/1,0,0/0: .*{why}"):
        suites.get("decohesion").open(Source(str(path)))


def test_a_relaxed_slab_is_left_out_by_name(labelled, tmp_path):
    frames = ase.io.read(labelled, ":")
    frames[0].positions[frames[0].positions[:, 2].argmax(), 2] -= 0.3
    ase.io.write(path := tmp_path / "relaxed.extxyz", frames)
    table = suites.get("decohesion").open(Source(str(path))).table
    assert len(table.groups) == 2 and "Cu/1,0,0/0" in table.notes[-1]
