"""What the makers' own trainers write, after a few steps, is gated as it is."""

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

TESTS = Path(__file__).parents[1]
SMALL = "--cleavage-data=core", "--cleavage-sample=2", "--cleavage-rank"
MACE_RECIPE = """--train_file=train.xyz --energy_key=energy --forces_key=forces --batch_size=6
--valid_fraction=0.1 --device=cpu --plot=False --eval_interval=1 --keep_checkpoints --seed=1"""


def call(python, code, folder):
    code = f"import sys; sys.path.append({str(TESTS / 'families')!r}); import training_set\n{code}"
    done = subprocess.run([python, "-c", code], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]


def by_label(outcome):
    return {run["model"]: run for run in outcome.runs}


@pytest.fixture(scope="module")
def mace(model_python, tmp_path_factory):
    """A training, a fine-tune of it, and other files made from them."""
    folder = tmp_path_factory.mktemp("mace")
    code = f"""
import io, shutil, zipfile, torch
from ase.data import atomic_numbers
from mace.cli import create_lammps_model, run_train
from mace.tools import build_default_arg_parser

def train(options):
    run_train.run(build_default_arg_parser().parse_args({MACE_RECIPE.split()!r} + options))

shutil.copy(training_set.folder_for("x") / "train.xyz", ".")
zeros = "--E0s=" + str({{atomic_numbers[symbol]: 0.0 for symbol in training_set.elements()}})
train([zeros, "--name=tiny", "--hidden_irreps=4x0e", "--r_max=4", "--max_ell=1", "--correlation=2",
       "--max_num_epochs=3", "--ema", "--save_all_checkpoints"])
train([zeros, "--name=tuned", "--foundation_model=tiny.model", "--multiheads_finetuning=True",
       "--pt_train_file=train.xyz", "--max_num_epochs=1", "--checkpoints_dir=tuning"])
sys.argv[1:] = ["tiny.model"]
create_lammps_model.main()
model = torch.load("tiny.model", weights_only=False)
torch.save(model.state_dict(), "bare.pt")
torch.save({{"state_dict": model.state_dict(), "pytorch-lightning_version": "2.5"}}, "last.ckpt")

def save_script_for_gpu(module, buffer, save=torch.jit.save):
    save(module, plain := io.BytesIO())
    with zipfile.ZipFile(plain) as old, zipfile.ZipFile(buffer, "w") as new:
        for name in old.namelist():
            cpu, cuda = b"X\\3\\0\\0\\0cpu", b"X\\6\\0\\0\\0cuda:0"
            data = old.read(name)
            new.writestr(name, data.replace(cpu, cuda) if name.endswith(".pkl") else data)

torch.jit.save, torch.serialization.location_tag = save_script_for_gpu, lambda storage: "cuda:0"
torch.save(model, "from_gpu.model")
"""
    call(model_python("mace"), code, folder)
    return folder


@pytest.fixture
def rank_mace(gate, model_python):
    def run(*paths, model="mace-omat"):
        checkpoints = [f"--cleavage-checkpoint={path}" for path in paths]
        python = f"--cleavage-python={model_python('mace')}"
        return gate(f"--cleavage-model={model}", python, *SMALL, *checkpoints)

    return run


@pytest.mark.slow
def test_every_file_of_a_mace_training_takes_the_fast_path_in_one_process(mace, rank_mace):
    done = rank_mace(mace / "checkpoints/*.pt", mace / "*.model", mace / "tuning/*.pt")
    runs = by_label(done)
    assert done.status == 0, done
    assert all("batch" in run["shortcuts"] and len(run["elements"]) == 24 for run in runs.values())
    epochs = [runs[f"tiny_run-1_epoch-{number}"]["predictions"] for number in range(3)]
    assert epochs[0] != epochs[1] != epochs[2]
    for same in ("tiny", "tiny_compiled", "from_gpu"):
        assert runs[same]["predictions"] == pytest.approx(epochs[2], abs=1e-4)
    assert runs["tuned"]["provenance"]["head"] == "Default"
    assert runs["tuned"]["predictions"] == runs["tuned_run-1_epoch-0"]["predictions"] != epochs[2]
    alone = rank_mace(mace / "checkpoints/*epoch-1.pt").run
    assert alone["predictions"] == pytest.approx(epochs[1], abs=1e-6)
    assert alone["code_digest"] == runs["tiny_run-1_epoch-1"]["code_digest"]


@pytest.mark.slow
def test_an_epoch_of_an_unfinished_training_takes_the_models_architecture(
    mace, rank_mace, pytester
):
    for source in ("checkpoints/tiny_run-1_epoch-0.pt", "tuning/tuned_run-1_epoch-0.pt"):
        (pytester.path / Path(source).name).write_bytes((mace / source).read_bytes())
    pytester.makepyprojecttoml(
        f'[tool.cleavage.models.mine]\nfamily = "mace"\ncheckpoint = "{mace}/tiny.model"'
    )
    fitting, other = rank_mace("*.pt", model="mine").runs
    assert fitting["predictions"]
    assert "no architecture, and they do not fit tiny.model" in other["error"]


@pytest.mark.slow
def test_a_file_of_the_wrong_kind_gets_one_line(mace, rank_mace, gate, pytester):
    (pytester.path / "lfs.model").write_text("version https://git-lfs.github.com/spec/v1\n")
    (pytester.path / "cut.model").write_bytes((mace / "tiny.model").read_bytes()[:5000])
    kinds = {
        mace / "tiny.model-lammps.pt": "an export for LAMMPS",
        mace / "bare.pt": "a bare state_dict",
        mace / "last.ckpt": "a Lightning checkpoint",
        pytester.path / "lfs.model": "a Git LFS pointer",
        pytester.path / "cut.model": "an archive that is cut short",
    }
    done = rank_mace(*kinds)
    assert done.status == 1 and "Traceback" not in done.text
    for run, (path, kind) in zip(done.runs, kinds.items(), strict=True):
        assert f"{path.name} is {kind}" in run["error"]
        assert "Give the .model" in run["error"] and "\n" not in run["error"]
    other = gate("--cleavage-model=chgnet", f"--cleavage-checkpoint={mace}/tiny.model", *SMALL)
    assert "is a file of the mace family. Give a .pth.tar" in other.run["error"]


CHGNET = """
from chgnet.data.dataset import StructureData, get_loader
from chgnet.model import CHGNet
from chgnet.trainer import Trainer
from pymatgen.io.ase import AseAtomsAdaptor

frames = list(training_set.frames())[:4]
data = StructureData(
    [AseAtomsAdaptor.get_structure(atoms) for atoms in frames],
    [atoms.get_potential_energy() / len(atoms) for atoms in frames],
    [atoms.get_forces() for atoms in frames],
)
loader = get_loader(data, batch_size=2, pin_memory=False)
trainer = Trainer(CHGNet.load(), targets="ef", epochs=2, use_device="cpu")
trainer.train(loader, loader, save_dir="out")
"""
SEVENNET = """
import json, shutil

folder = training_set.folder_for("x")
model = {"chemical_species": "auto", "cutoff": 4.0, "channel": 4, "num_convolution_layer": 2}
train = {"epoch": 2, "per_epoch": 1, "device": "cpu", "is_train_stress": False, "random_seed": 1}
train["scheduler_param"] = {"gamma": 0.9}
data = {"batch_size": 5, "load_trainset_path": ["train.xyz"], "load_validset_path": ["train.xyz"]}
(folder / "input.yaml").write_text(json.dumps({"model": model, "train": train, "data": data}))
training_set.run(folder, "sevenn", "train", "input.yaml")
shutil.move(folder, "out")
"""


@pytest.mark.parametrize(
    ("package", "model", "code", "written"),
    [("chgnet", "chgnet", CHGNET, "*.pth.tar"), ("sevenn", "7net-0", SEVENNET, "checkpoint_*.pth")],
    ids=["chgnet", "sevennet"],
)
@pytest.mark.slow
def test_other_trainers_checkpoints(gate, pytester, package, model, code, written):
    if not find_spec(package):
        pytest.skip(f"needs {package}")
    call(sys.executable, code, pytester.path)
    done = gate(f"--cleavage-model={model}", f"--cleavage-checkpoint=out/{written}", *SMALL)
    assert done.status == 0, done
    assert len(done.runs) > 1 and all("batch" in run["shortcuts"] for run in done.runs)
    assert all(run["predictions"] and not run["lost_shortcuts"] for run in done.runs)
