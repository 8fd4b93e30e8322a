"""CHGNet and SevenNet, with the real weights that their wheels carry."""

import functools
import json
import sys
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path

import compounds
import plain_loop
import pytest
import relax_loop
import samples
from ase import Atoms
from ase.build import bulk
from ase.io import read, write

from pytest_cleavage.core.structure import Structure
from pytest_cleavage.models.process.child import ChildBackend, Placement
from pytest_cleavage.models.spec import ModelSpec
from pytest_cleavage.suites.relaxed import FACETS

CORE = "--cleavage-data=core"
pytestmark = pytest.mark.skipif(
    not (find_spec("chgnet") and find_spec("sevenn")), reason="needs chgnet and sevenn"
)


@pytest.fixture(scope="module")
def expected(shared):
    return json.loads(shared("expected.json").read_text())


@pytest.fixture(scope="module")
def plain_loops():
    """Each family's cleavage energies on `core`, by a loop that uses nothing of this package."""

    @functools.cache
    def loop(family, checkpoint):
        frames = [frame for pair in samples.pairs() for frame in pair]
        return plain_loop.loop(
            frames, plain_loop.through(plain_loop.calculator(family, checkpoint))
        )

    return loop


@pytest.mark.parametrize(
    ("path", "workers"),
    [
        ("fast", "0"),
        *(pytest.param(path, "2", marks=pytest.mark.slow) for path in ("fast", "plain")),
    ],
)
def test_chgnet_gives_the_plain_loops_numbers(gate, plain_loops, path, workers):
    plain = ["--cleavage-plain"] if path == "plain" else []
    done = gate("--cleavage-model=chgnet", CORE, "-n", workers, *plain)
    assert done.status == 0, done
    assert done.run["path"] == path
    assert done.run["predictions"] == pytest.approx(plain_loops("chgnet", "0.3.0"), abs=0.02)


def test_the_default_command_passes_with_sevennet_and_gives_the_plain_loops_numbers(
    gate, plain_loops
):
    done = gate("--cleavage-model=chgnet,7net-0", "-n2")
    assert done.status == 0, done
    assert [(run["data"], run["path"]) for run in done.runs] == [("wide", "fast")] * 2
    assert all("cpu-kernels" in run["shortcuts"] for run in done.runs)
    assert "94 of the model's 94 elements" in done.text
    assert "89 of the model's 89 elements" in done.text
    found, wanted = done.runs[1]["predictions"], plain_loops("sevennet", "7net-0")
    assert {row: found[row] for row in wanted} == pytest.approx(wanted, abs=0.02)


@pytest.mark.parametrize("data", ["core", "paper-sample"])
@pytest.mark.slow
def test_three_models_give_the_stored_numbers_of_an_independent_loop(gate, expected, shared, data):
    location = "core" if data == "core" else shared("paper-sample/paper-sample.json")
    done = gate(
        "--cleavage-model=CHGNet,SevenNet-0,7net-l3i5", f"--cleavage-data={location}", "-n2"
    )
    assert [run["path"] for run in done.runs] == ["fast"] * 3
    for run in done.runs:
        wanted = expected[data][run["model"]]
        assert run["predictions"] == pytest.approx(wanted["predictions"], abs=0.02)
        assert {name: run["metrics"][name] for name in wanted["metrics"]} == pytest.approx(
            wanted["metrics"], abs=0.02
        )


@pytest.mark.slow
def test_against_another_models_baseline(gate):
    done = gate("--cleavage-model=chgnet,7net-0", CORE, "--cleavage-against=SevenNet-0", "-n2")
    failed = {run["model"]: [p.split(":")[0] for p in run["problems"]] for run in done.runs}
    # CHGNet's stress is wrong in a left-handed cell, and SevenNet's is not.
    assert {"invariance", "mape", "mae"} <= set(failed["chgnet"]) and not failed["7net-0"]
    assert done.status == 1
    assert "MAPE rose from 14.33% to 33.8" in done.text
    assert "baseline pytest_cleavage/baselines/cleavage/core/7net-0.json" in done.text


@pytest.mark.slow
def test_checkpoints_are_ranked_against_the_models_baseline(gate):
    weights = Path(find_spec("chgnet").origin).parent / "pretrained"
    done = gate("--cleavage-model=chgnet", CORE, f"--cleavage-checkpoint={weights}/0.*/*.pth.tar")
    runs = {run["model"][:12]: run for run in done.runs}
    assert runs["chgnet_0.3.0"]["passed"]
    assert runs["chgnet_0.2.0"]["baseline"] == runs["chgnet_0.3.0"]["baseline"]
    assert len({run["provenance"]["weights"] for run in done.runs}) == 2
    ranked = [line[:12] for line in done.text.splitlines() if line.startswith("chgnet_0.")]
    assert ranked[:2] == sorted(runs, key=lambda label: runs[label]["metrics"]["mape"])


@pytest.mark.parametrize(
    ("family", "model", "checkpoint"),
    [("chgnet", "chgnet", "0.3.0"), ("sevennet", "7net-0", "7net-0")],
)
@pytest.mark.slow
def test_reduced_compound_slabs_match_the_plain_loop(gate, pytester, family, model, checkpoint):

    write(
        "cut.extxyz", list(compounds.frames({"MoSi2": compounds.CRYSTALS["tuning"]["MoSi2"]}))[:8]
    )
    loop = pytester.run(
        sys.executable, plain_loop.__file__, family, checkpoint, "cut.extxyz", "loop.json"
    )
    assert loop.ret == 0
    done = gate(f"--cleavage-model={model}", "--cleavage-data=cut.extxyz")
    assert done.run["path"] == "fast"
    wanted = json.loads(Path("loop.json").read_text())["predictions"]
    assert done.run["predictions"] == pytest.approx(wanted, abs=0.02)


@pytest.mark.slow
def test_a_factory_gets_its_familys_forward_pass_but_a_subclass_does_not(gate, pytester):
    pytester.makepyfile(
        mine="""
        from chgnet.model import CHGNetCalculator

        def exact(device):
            return CHGNetCalculator(use_device=device)

        class Subclass(CHGNetCalculator):
            pass
        """
    )
    models = "--cleavage-model=mine:exact,mine:Subclass"
    done = gate(models, CORE, "--cleavage-against=chgnet", "--cleavage-sample=2", "-n2")
    assert done.status == 0, done
    exact, subclass = done.runs
    assert "batch" in exact["shortcuts"]
    assert subclass["shortcuts"] == ["primitive", "shared-bulk"]
    assert subclass["predictions"] == pytest.approx(exact["predictions"], abs=0.02)


@pytest.mark.parametrize("checkpoint", ["0.3.0", "0.2.0"])
def test_chgnet_batches_structures_with_no_angles_or_no_bonds(checkpoint):
    lone = Atoms("O", cell=[15, 15, 15])
    batch = [Structure.of(atoms) for atoms in (bulk("Cu"), bulk("Ba"), lone, bulk("Cu") * 2)]
    spec = ModelSpec("chgnet", "chgnet", family="chgnet", checkpoint=checkpoint)
    with closing(ChildBackend(spec, Placement())) as process:
        fast, plain = (samples.energies(process, batch, fast) for fast in (True, False))
    assert fast == pytest.approx(plain, abs=1e-4)


@pytest.mark.parametrize(
    ("model", "family", "checkpoint"),
    [
        ("chgnet", "chgnet", "0.3.0"),
        pytest.param("7net-0", "sevennet", "7net-0", marks=pytest.mark.slow),
    ],
)
def test_relaxed_surfaces_pass_their_baseline_with_the_plain_loops_numbers(
    gate, model, family, checkpoint
):
    done = gate(f"--cleavage-model={model}", "--cleavage-suite=relaxed", "--cleavage-sample=3")
    assert done.status == 0 and not done.run["lost_shortcuts"], done
    frames = read(FACETS, ":")
    pairs = zip(frames[::2], frames[1::2], strict=True)
    ran = [pair for pair in pairs if samples.slab_id(pair[0]) in done.run["predictions"]]
    few = [frame for pair in sorted(ran, key=lambda pair: len(pair[0]))[:3] for frame in pair]
    expected = relax_loop.loop(few, plain_loop.calculator(family, checkpoint))
    assert {row: done.run["predictions"][row] for row in expected} == pytest.approx(
        expected, abs=0.2
    )
