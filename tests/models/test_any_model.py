"""MatGL with real weights, a TorchSim model, and JAX arrays in a calculator of no known family."""

import functools
import http.server
import json
import threading
from importlib.metadata import version
from importlib.util import find_spec

import pytest

from pytest_cleavage.conformance import check
from pytest_cleavage.core.files import SHIPPED

CORE = "--cleavage-data=core"
needs_matgl = pytest.mark.skipif(not find_spec("matgl"), reason="needs matgl")


@pytest.fixture
def tensornet(shared):
    return shared("tensornet/TensorNet-MatPES-PBE-v2025.1-PES")


@needs_matgl
def test_tensornet_gives_its_makers_numbers_and_passes_its_shipped_baseline(gate, tensornet):
    done = gate("--cleavage-model=tensornet-matpes-pbe", f"--cleavage-checkpoint={tensornet}", CORE)
    assert done.status == 0 and "earlier version" not in done.text, done
    assert "batch" in done.run["shortcuts"]
    # The mean of the values that have matgl 2.0.6's MAPE. Unmended, matgl 3's are 72% off.
    shipped = json.loads((SHIPPED / "cleavage/wide/tensornet-matpes-pbe.json").read_text())
    assert shipped["metrics"]["mape"] == pytest.approx(14.6, abs=0.05)
    on_core = [shipped["predictions"][row] for row in done.run["predictions"]]
    assert sum(on_core) / len(on_core) == pytest.approx(99.04, abs=0.02)
    assert list(done.run["predictions"].values()) == pytest.approx(on_core, abs=0.02)


@needs_matgl
@pytest.mark.slow
def test_matgl_from_an_address_and_from_a_factory_whose_stress_is_in_gpa(gate, tensornet, pytester):
    pytester.makepyfile(
        mine=f"""
        from matgl.ext.ase import PESCalculator
        from pytest_cleavage.models.families.matgl import MatGLAdapter
        from pytest_cleavage.models.spec import ModelSpec

        def make():
            spec = ModelSpec("a", "a", checkpoint="{tensornet}")
            return PESCalculator(MatGLAdapter.load(spec, "cpu").potential)
        """
    )
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tensornet.parent)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/{tensornet.name}"
        pytester.makepyprojecttoml(
            f'[tool.cleavage.models.far]\nfamily = "matgl"\ncheckpoint = "{address}"'
        )
        against = "--cleavage-against=tensornet-matpes-pbe", "--cleavage-sample=2"
        models, rule = "--cleavage-model=far,mine:make", "--cleavage-tolerance=stress_drift=1e-4"
        done = gate(models, CORE, *against, rule, TORCH_HOME=pytester.path)
        server.shutdown()
    assert done.status == 0, done
    assert all("stress_drift" in str(run["findings"]) for run in done.runs)
    if version("matgl").startswith("4.1."):  # Later releases rearrange the weights.
        assert all("energy_drift" in str(run["findings"]) for run in done.runs)


@pytest.mark.skipif(not find_spec("torch_sim"), reason="needs torch-sim-atomistic")
def test_a_torchsim_model_is_batched(gate, pytester):
    pytester.makepyfile(
        pair="""
        import sys, torch, toys

        if sys.version_info < (3, 12):  # Its last TorchSim knows this package by an earlier name.
            sys.modules["vesin.torch"] = __import__("vesin_torch")
        from torch_sim.io import state_to_atoms
        from torch_sim.models.interface import ModelInterface

        class Own(ModelInterface):
            _device, _dtype = torch.device("cpu"), torch.float64

            def __init__(self):
                torch.nn.Module.__init__(self)
                self._compute_forces = self._compute_stress = True

            def forward(self, state):
                systems, toy = state_to_atoms(state), toys.Dynamic()
                print(len(systems), self.compute_forces, file=open("calls", "a"))
                forces = [torch.tensor(toy.get_forces(atoms)) for atoms in systems]
                energies = [toy.get_potential_energy(atoms) for atoms in systems]
                return {"energy": torch.tensor(energies), "forces": torch.cat(forces)}
        """
    )
    assert max(check("pair:Own").values()) < 1e-3
    arguments = "--cleavage-model=pair:Own", CORE, "--cleavage-sample=3"
    assert gate(*arguments, "--cleavage-update", "--cleavage-plain").status == 0
    done = gate(*arguments)
    assert done.status == 0 and "batch" in done.run["shortcuts"]
    assert done.run["predictions"] == pytest.approx(done.run["baseline_predictions"], abs=1e-4)
    calls = [line.split() for line in (pytester.path / "calls").read_text().splitlines()]
    assert max(int(count) for count, with_forces in calls if with_forces == "False") > 3


@pytest.mark.slow
def test_jax_arrays_tell_a_change_of_code_from_a_retraining(gate, pytester, model_python):
    pytester.makepyfile(
        own="""
        import os, jax, toys

        class Own(toys.Toy):
            def __init__(self):
                super().__init__()
                weights = {"layer": {"scale": jax.numpy.full(3, float(os.environ["WEIGHT"]))}}
                self.apply = jax.jit(lambda: weights["layer"]["scale"].mean())

            def calculate(self, atoms, *_):
                super().calculate(atoms)
                self.results["energy"] *= float(self.apply())
        """
    )
    python = f"--cleavage-python={model_python('nequix')}"
    run = functools.partial(gate, "--cleavage-model=own:Own", python, CORE, "--cleavage-sample=3")
    assert run("--cleavage-update", WEIGHT=0.5).run["provenance"]["parameters"] == 3
    assert run(WEIGHT=0.505).status == 0
    bug = run(WEIGHT=0.5, TOY_SCALE=1.01)
    assert bug.status == 1 and "though the weights are the baseline's" in bug.text
