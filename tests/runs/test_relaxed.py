"""The relaxed suite, on references that EMT labelled, so that the right answers are known."""

import json
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

import ase.io
import numpy as np
import pytest
import relax_loop
import samples
from ase.calculators.emt import EMT

import pytest_cleavage
from pytest_cleavage import CleavageError, suites
from pytest_cleavage.cli import main
from pytest_cleavage.data.dataset import Source
from pytest_cleavage.models.spec import Provenance
from pytest_cleavage.suites.relaxed import wulff

SUITE = suites.get("relaxed")
FAULTY = """
import os
import numpy as np
from ase.calculators.emt import EMT

class Faulty(EMT):
    def calculate(self, atoms, properties, changes):
        super().calculate(atoms, ["energy", "forces", "stress"], changes)
        if len(atoms) == int(os.environ.get("ATOMS", len(atoms))):
            exec(os.environ.get("BUG", ""), {"atoms": atoms, "np": np}, self.results)
"""
#: A pull on the top atom, away from the slab or into it, with the energy that goes with it.
PULL = """
top = atoms.positions[:, 2].argmax()
rise = atoms.positions[top, 2] - atoms.positions[:, 2].mean()
forces[:, 2] -= {0} / len(atoms); forces[top, 2] += {0}; energy -= {0} * rise
"""


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    path = tmp_path_factory.mktemp("emt") / "emt.extxyz"
    options = "--only=Al,Cu,Pt", "--calculator=ase.calculators.emt:EMT", "--relax", "--fmax=0.001"
    assert main(["build", "core", *options, "-o", str(path)]) == 0
    return path


@pytest.fixture
def relaxed(gate, pytester, labelled):
    pytester.makepyfile(faulty=FAULTY)

    def run(*arguments, **environment):
        chosen = "--cleavage-suite=relaxed", f"--cleavage-data={labelled}"
        return gate("--cleavage-model=faulty:Faulty", *chosen, *arguments, **environment)

    return run


def evaluate(calculator, data):
    return pytest_cleavage.evaluate(calculator, suite="relaxed", data=data)


def test_the_labelling_model_finds_its_own_references_and_the_plain_loops(labelled):
    result = evaluate(EMT(), labelled)
    assert result.predictions == pytest.approx(
        relax_loop.loop(ase.io.read(labelled, ":"), EMT()), abs=0.05
    )
    metrics = result.metrics
    assert metrics["mae"] < 0.02 and metrics["gain_mae"] < 0.02 and metrics["distance"] < 0.003
    assert metrics["wulff"] < 0.5 and metrics["troubled"] == 0
    assert max(row["gain"] for row in result.rows) > 1


def test_workers_do_not_change_the_answers_and_a_worse_model_fails(relaxed):
    first = relaxed("--cleavage-update").run
    again = relaxed("-n2")
    assert again.status == 0 and again.run["predictions"] == first["predictions"]
    worse = relaxed(BUG="energy *= 0.7; forces *= 0.7; stress *= 0.7")
    assert worse.status == 1 and "gain MAE rose from" in worse.text


@pytest.mark.parametrize(
    ("bug", "said"),
    [
        ("forces *= 0.5", "gradient: the forces of"),
        ("forces *= 1.3", "gradient: the forces of"),
        ("forces += np.random.normal(0, 0.05, forces.shape)", "unlike in the baseline"),
    ],
)
@pytest.mark.slow
def test_sound_energies_with_wrong_forces_fail(relaxed, bug, said):
    relaxed("--cleavage-update", "--cleavage-sample=1")
    done = relaxed("--cleavage-sample=1", BUG=bug)
    assert done.status == 1 and said in done.text


@pytest.mark.parametrize(
    ("bug", "trouble"),
    [
        (PULL.format(3.0), "lost an atom"),
        ("forces -= 300 * (atoms.positions - atoms.positions.mean(axis=0))", "collapsed"),
        ("forces[0] += 0.05", "did not converge"),
    ],
)
@pytest.mark.slow
def test_a_new_trouble_fails_by_name_and_a_known_one_is_only_named(relaxed, bug, trouble):
    fault = {"ATOMS": 6, "BUG": bug}
    relaxed("--cleavage-update")
    done = relaxed(**fault)
    (finding,) = (each for each in done.run["findings"] if each["what"] == "relaxation")
    assert (done.status, finding["status"], finding["subject"]) == (1, "failed", "Cu/1,0,0/0")
    assert f"Cu/1,0,0/0 {trouble}" in finding["message"]
    assert done.run["blame"]["materials"][0] == "Cu"
    assert done.run["relaxations"]["Cu/1,0,0/0"]["gain"] == 0
    assert relaxed("--cleavage-update", **fault).status == 0
    known = relaxed(**fault)
    assert f"scored as unrelaxed: Cu/1,0,0/0 {trouble}" in known.text
    assert not any("relaxation:" in problem for problem in known.run["problems"])


def altered(result, row, **changes):
    """As if that slab's relaxation had gone another way."""
    copy = deepcopy(result)
    measured = copy._run.measured
    before = measured.relaxations[row]
    measured.relaxations[row] = after = replace(before, **changes)
    measured.predictions[row] += before.gain - after.gain
    return copy


@pytest.mark.parametrize(
    ("before", "now", "passes"),
    [
        ({"steps": 44}, {"steps": 70, "gain": 15}, True),
        ({"steps": 44}, {"steps": 70, "gain": 190}, False),
        ({"steps": 44}, {"steps": 300, "trouble": "did not converge", "gain": 0}, False),
        ({"trouble": "collapsed", "gain": 0}, {"trouble": "lost an atom", "gain": 0}, True),
        ({"trouble": "did not converge", "gain": 0}, {"trouble": "gave NaN", "gain": 0}, False),
        ({"trouble": "did not converge", "gain": 0}, {"gain": 15}, True),
        ({"steps": 15}, {"steps": 70, "gain": 15}, False),
    ],
)
def test_a_long_relaxation_has_a_wider_bound(labelled, before, now, passes):
    row, sound = "Pt/1,1,0/0", evaluate(EMT(), labelled)
    old, new = (altered(sound, row, **changes) for changes in (before, now))
    for result in (old, new):
        result._run.measured.provenance = Provenance("the same")

    def drifts(result):
        result = pytest_cleavage.Result(replace(result._run))
        failures = pytest_cleavage.compare(
            result, pytest_cleavage.Result(replace(old._run))
        ).failures
        return {each.what for each in failures} & {"drift", "relaxation"}

    assert bool(drifts(new)) != passes
    new._run.measured.predictions[row] += 0.2  # Its energy as cleaved still counts.
    assert "drift" in drifts(new)


def test_a_slab_is_relaxed_in_its_stored_cell(labelled, tmp_path):
    """Its primitive cell would give the same start, and could not reconstruct."""
    slab, bulk = ase.io.read(labelled, ":2")
    path = samples.write_xyz(tmp_path / "wide.extxyz", [(doubled(slab), bulk)])
    moved = set()

    class Watched(EMT):
        def calculate(self, atoms, *rest):
            if len(atoms) > 4 and not np.allclose(
                atoms.positions[:, 2].min(), slab.positions[:, 2].min()
            ):
                moved.add(len(atoms))
            super().calculate(atoms, *rest)

    result = evaluate(Watched(), path)
    assert len(result._run.measured.relaxations["Al/1,0,0/0"].positions) == 2 * len(slab)
    assert 2 * len(slab) in moved and result.metrics["mae"] < 0.02


def doubled(slab):
    large = slab.repeat((2, 1, 1))
    large.arrays["relaxed_positions"] += large.positions - np.tile(slab.positions, (2, 1))
    del large.info["relaxed_dft_energy"]
    return large


def test_a_model_with_no_forces_cannot_pass(gate, labelled):
    done = gate(
        "--cleavage-model=toys:make",
        "--cleavage-suite=relaxed",
        f"--cleavage-data={labelled}",
        "--cleavage-update",
    )
    assert done.status == 1 and "9 of 9 slabs failed" in done.text and "forces" in done.text


def test_the_timeout_is_for_one_step(relaxed):
    slow = "import time; time.sleep(0.25)"
    done = relaxed(
        "--cleavage-update", "--cleavage-sample=1", "--cleavage-timeout=0.9", ATOMS=8, BUG=slow
    )
    assert done.status == 0 and max(done.run["seconds"].values()) > 0.9


def test_one_file_serves_both_suites(relaxed):
    cleaved, after = relaxed("--cleavage-suite=cleavage", "--cleavage-update").runs
    for row, value in cleaved["predictions"].items():
        assert value - after["relaxations"][row]["gain"] == pytest.approx(
            after["predictions"][row], abs=1e-4
        )


def test_slabs_that_come_relaxed_are_a_set_with_no_gain(labelled, tmp_path):
    frames = ase.io.read(labelled, ":")
    for slab in frames[::2]:
        slab.positions = slab.arrays.pop("relaxed_positions")
        del slab.arrays["ref_forces"], slab.info["ref_cleavage_energy"]
    ase.io.write(tmp_path / "own.xyz", frames)
    metrics = evaluate(EMT(), tmp_path / "own.xyz").metrics
    assert metrics["gain_mae"] is None and metrics["mae"] < 0.01 and metrics["distance"] < 0.001


def test_json_rows_with_a_relaxed_structure(labelled, tmp_path):
    frames = ase.io.read(labelled, ":")
    pairs = list(zip(frames[::2], frames[1::2], strict=True))
    rows = samples.paper_rows(pairs)
    for row, (slab, bulk) in zip(rows, pairs, strict=True):
        slab.positions = slab.arrays["relaxed_positions"]
        row["structure_relaxed"] = samples.paper_rows([(slab, bulk)])[0]["structure_slab"]
        row["surface_energy"] = slab.info["ref_surface_energy"]
    (tmp_path / "own.json").write_text(json.dumps(rows))
    ours, theirs = (evaluate(EMT(), path).metrics for path in (tmp_path / "own.json", labelled))
    assert [ours[name] for name in ("gain_mae", "distance")] == pytest.approx(
        [theirs[name] for name in ("gain_mae", "distance")], abs=1e-3
    )


@pytest.mark.parametrize("slip", ["unrelaxed", "swapped", "reordered"])
def test_a_set_that_cannot_be_right_is_refused(labelled, tmp_path, slip):
    slab, bulk = ase.io.read(labelled, "14:16")
    if slip == "unrelaxed":
        del slab.info["ref_surface_energy"]
    elif slip == "swapped":
        slab.info["ref_cleavage_energy"] = slab.info["ref_surface_energy"] - 0.005
    else:
        slab.arrays["relaxed_positions"] = slab.arrays["relaxed_positions"][::-1]
    said = {"unrelaxed": "build --relax", "swapped": "swapped", "reordered": "another order"}
    with pytest.raises(CleavageError, match=said[slip]):
        evaluate(EMT(), samples.write_xyz(tmp_path / "slip.xyz", [(slab, bulk)]))


def test_wulff_shapes_against_geometry(labelled):
    table = SUITE.open(Source(str(labelled))).table
    rows = table.groups[0]
    assert table["miller"][rows].tolist() == ["1,0,0", "1,1,0", "1,1,1"]

    def shares(*energies):
        return list(wulff.shape(table, rows, np.tile(energies, 3)).shares.values())

    assert shares(1, 9, 9) == pytest.approx([1, 0, 0])
    # The regular truncated octahedron has six squares and eight hexagons of one edge.
    squares = 6 / (6 + 12 * 3**0.5)
    assert shares(2 / 3**0.5, 9, 1) == pytest.approx([squares, 0, 1 - squares], abs=1e-4)
    cube = wulff.mismatches(table, np.tile([1.0, 9, 9], 3))[0]
    assert cube == pytest.approx(100 * (1 - shares(*table["reference"][rows])[0]))
    assert wulff.mismatches(table, np.tile([-1.0, 9, 9], 3))[0] == 100


def test_a_plane_under_the_wrong_index_gives_no_shape(labelled, tmp_path):
    frames = ase.io.read(labelled, ":6")
    frames[0].info["miller"] = [3, 1, 0]
    ase.io.write(tmp_path / "own.xyz", frames)
    assert evaluate(EMT(), tmp_path / "own.xyz").metrics["wulff"] is None


def test_a_killed_build_goes_on_from_its_saved_steps(command, gate, pytester, labelled):
    pytester.makepyfile(
        counted="""
        import os
        from ase.calculators.emt import EMT

        class Counted(EMT):
            def calculate(self, *arguments):
                with open("calls", "a") as calls:
                    calls.write("x")
                if os.path.getsize("calls") >= int(open("most").read()):
                    raise RuntimeError("out of time")
                super().calculate(*arguments)
        """
    )
    build = "build", "core", "--only=Pt", "--calculator=counted:Counted", "--relax", "--fmax=0.001"
    Path("most").write_text("9999")
    command(*build, "-o", "whole.extxyz")
    needed = Path("calls").stat().st_size
    Path("most").write_text(str(needed + needed // 2))
    assert command(*build, "-o", "halves.extxyz").status == 1
    Path("most").write_text("9999")
    Path("calls").write_text("")
    assert command(*build, "-o", "halves.extxyz").status == 0
    assert Path("calls").stat().st_size < 0.7 * needed
    halves, whole = (ase.io.read(f"{name}.extxyz", "::2") for name in ("halves", "whole"))
    for ours, theirs in zip(halves, whole, strict=True):
        assert ours.info["ref_surface_energy"] == pytest.approx(
            theirs.info["ref_surface_energy"], abs=1e-7
        )
        assert (
            abs(ours.arrays["relaxed_forces"]).max() < 0.001 < abs(ours.arrays["ref_forces"]).max()
        )


def test_starting_from_a_models_minimum_saves_steps(command, gate, labelled):
    emt = "ase.calculators.emt:EMT"
    build = "build", "core", "--only=Pt", f"--calculator={emt}", "--relax"
    cold, warm = (
        command(*build, "-o", "a.xyz"),
        command(*build, f"--start-from={emt}", "-o", "b.xyz"),
    )
    assert warm.text.count("forces of up to") == 3 < cold.text.count("forces of up to") / 3
    assert "needs --relax" in command(*build[:-1], "--fmax=0.1", "-o", "c.xyz").text


def test_a_build_with_noisy_forces_stops_early_and_keeps_its_steps(command, gate, pytester):
    pytester.makepyfile(faulty=FAULTY)
    build = "build", "core", "--only=Pt", "--calculator=faulty:Faulty", "--relax", "-o", "a.xyz"
    # Each atom is pushed up or down, whichever way it is being pushed already.
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BUG", "forces[:, 2] += 0.03 * np.sign(forces[:, 2].round(9))")
        stalled, eased = command(*build), command(*build, "--fmax=0.04")
    assert (stalled.status, eased.status) == (1, 0)
    assert "stalled at forces of 0.03" in stalled.text
    assert stalled.text.count("forces of up to") < 3 * 100
    assert "forces of up to" not in eased.text


def test_the_embedded_set_is_relaxed_and_near_published_values():
    frames = ase.io.read(suites.relaxed.FACETS, "::2")
    assert len(frames) >= 30 and len({slab.info["mpid"] for slab in frames}) >= 10
    for slab in frames:
        assert np.linalg.norm(slab.arrays["relaxed_forces"], axis=1).max() < 0.025
        assert slab.info["ref_surface_energy"] < slab.info["ref_cleavage_energy"] + 2e-5
        assert "'ecut': 600" in slab.info["settings"]
    found = {samples.slab_id(slab): 16.0218 * slab.info["ref_surface_energy"] for slab in frames}
    # In J/m², from the Materials Project's slabs; see references/README.md.
    published = {"Cu/1,0,0/0": 1.468, "Cu/1,1,0/0": 1.569, "Cu/1,1,1/0": 1.319}
    assert {row: found[row] for row in published} == pytest.approx(published, rel=0.05)


@pytest.mark.slow
def test_a_saved_timing_is_of_whole_relaxations(relaxed):
    slow = {"BUG": "import time; time.sleep(0.005)"}
    done = relaxed(
        "--cleavage-update", "--cleavage-sample=1", "--benchmark-json=times.json", **slow
    )
    (entry,) = json.loads(Path("times.json").read_text())["benchmarks"]
    assert done.status == 0 and entry["stats"]["rounds"] == 3
    assert entry["stats"]["min"] >= 3 * 0.005  # A sleep only lengthens, and each takes three steps.
