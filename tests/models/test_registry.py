import json
import re
from pathlib import Path

import pytest

from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.models.catalogue import registry
from pytest_cleavage.models.process.child import ChildBackend, Placement

ROOT = Path(__file__).parents[2]
MODELS = registry.known_models(ROOT / "tests")

TABLE_1 = """eSEN-30M-MP eSEN-30M-OMAT24 eSEN-30M-OAM Eqf.V2-153M-OMAT24 Eqf.V2-153M-OAM
Eqf.V2-153M-OC20 UMA-m-1p1-OMAT24 GRACE-2L-OMAT GRACE-2L-OAM GRACE-2L-MP MACE-MP-0b3 MACE-MPA
MACE-OMAT SevenNet-MF-OMPA ORB-v3-OMAT ORB-v3-MPA ORB-v2 MatterSim-v1 AlphaNet-OMA"""


def named(text, root=ROOT / "tests"):
    return registry.resolve(text, registry.known_models(root), root)


def own(folder, table):
    (folder / "pyproject.toml").write_text(f"[tool.cleavage.models.mine]\n{table}\n")
    return named("mine", folder)


def test_table_1_is_the_models_that_have_published_figures():
    names = {named(spelling).name for spelling in TABLE_1.split()}
    published = json.dumps(json.loads((ROOT / "baselines/published.json").read_text()))
    assert len(names) == 19
    assert all(f'"{name}": ' in published for name in names)


@pytest.mark.parametrize(
    ("spelling", "checkpoint"),
    [
        ("Eqf.V2-OMAT24-MP-sAlex", "EquiformerV2-153M-OMAT24-MP-sAlex"),
        ("Eqf.V2-OMAT24", "EquiformerV2-153M-OMAT24"),
        ("Eqf.V2-OC20", "EquiformerV2-153M-S2EF-OC20-All+MD"),
        ("MACE-OMAT-0", "medium-omat-0"),
        ("MACE-MPA-0", "medium-mpa-0"),
        ("MACE-MATPES-PBE-0", "mace-matpes-pbe-0"),
        ("MACE-MATPES-r2SCAN-0", "mace-matpes-r2scan-0"),
        ("MACE-MP-0-large", "large"),
        ("CHGNet", "0.3.0"),
        (" Nequix_OMat_1 ", "nequix-omat-1"),
    ],
)
def test_other_spellings(spelling, checkpoint):
    assert named(spelling).checkpoint == checkpoint


def test_every_entry_is_explicit_and_no_spelling_is_shared():
    for name, spec in MODELS.items():
        assert name == name.lower()
        assert spec.family in registry.families()
        assert spec.checkpoint and spec.training and spec.licence
        assert spec.dtype or spec.family in ("nequip", "pet", "deepmd")  # Their files say which.
        assert all(registry.find(alias, MODELS) is spec for alias in [name, *spec.aliases])


def test_the_docs_list_every_model_with_its_checkpoint():
    page = (ROOT / "docs/models.md").read_text()
    rows = dict(re.findall(r"^\| `(\S+)` \|(.*\| (?:float\d\d|as saved) \|.*)", page, re.M))
    for name, spec in MODELS.items():
        assert spec.checkpoint in rows[name]
        shipped = (ROOT / f"baselines/cleavage/wide/{name}.json").exists()
        assert rows[name].endswith("| real |") == shipped, name


def test_a_mistyped_name_gets_a_suggestion():
    with pytest.raises(CleavageError, match="Did you mean mace-omat"):
        named("mace-omta")


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ('family = "mace"', "give `factory`, or `family` and `checkpoint`"),
        ('family = "mase"\ncheckpoint = "a"', "Did you mean mace"),
        ('factory = "a:b"\nchekpoint = "a"', "Did you mean checkpoint"),
        ('factory = "a:b"\nshortcuts = "batch"', "shortcuts must be a list"),
        ('factory = "a:b"\nshortcuts = ["bach"]', "Did you mean batch"),
        ('factory = "absent.py:make"', "There is no file"),
    ],
)
def test_a_faulty_table_is_named(tmp_path, table, message):
    with pytest.raises(CleavageError, match=rf"tool.cleavage.models.mine.*{message}"):
        own(tmp_path, table)


@pytest.mark.parametrize(
    ("setting", "message"),
    [('dtype = "float64"', "runs in float32, not in float64"), ('head = "r2scan"', "no heads")],
)
def test_a_setting_that_the_family_would_ignore_is_refused(tmp_path, setting, message):
    spec = own(tmp_path, f'family = "chgnet"\ncheckpoint = "0.3.0"\n{setting}')
    with pytest.raises(CleavageError, match=message):
        ChildBackend(spec, Placement())


def test_a_missing_file_is_not_taken_for_a_name_to_download(tmp_path, command, monkeypatch):
    monkeypatch.chdir(tmp_path)
    spec = own(tmp_path, 'family = "chgnet"\ncheckpoint = "runs/best.pth"')
    with pytest.raises(CleavageError, match=r"no checkpoint at /.*runs/best\.pth"):
        ChildBackend(spec, Placement())
    assert "its checkpoint is missing" in command("models", "mine").text


def test_a_release_that_does_not_fit_gets_the_install_command(tmp_path):
    (tmp_path / "orb_models").mkdir()
    with pytest.raises(CleavageError, match="(?s)does not fit.*pip install orb-models=="):
        ChildBackend(named("orb-v2"), Placement(search_path=[str(tmp_path)]))


def test_the_list_says_what_runs_here_and_how_to_get_the_rest(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    own(tmp_path, 'factory = "a:b"\npython = "nowhere/python"')
    outcome = command("models")
    states = {line.split()[0]: line for line in outcome.text.splitlines() if line}
    assert outcome.status == 0
    assert set(MODELS) <= set(states)
    assert "  yes  " in states["chgnet"]
    assert "  no, gated  " in states["uma-m-1p1-omat24"]
    assert "no Python at nowhere/python" in states["mine"]
    assert "-m pip install fairchem-core==2" in states["fairchem2"]


def test_the_two_generations_of_fairchem_are_told_apart(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "fairchem/core/units").mkdir(parents=True)
    assert "runs here    yes, gated" in command("models", "UMA-m-1p1-OMAT24").text
    assert "runs here    no, gated" in command("models", "eSEN-30M-OAM").text


def test_the_variant_that_was_chosen_is_shown(command):
    assert "conservative-inf." in command("models", "ORB-v3-OMAT").text
    assert command("models", "orb-v4").status == 2
