"""Short, true messages for models of a few elements, and for references of another kind."""

import pytest
import samples

EMT = "ase.calculators.emt:EMT"


def only(pytester, *elements, more=""):
    table = f'[tool.cleavage.models.few]\nfactory = "toys:make"\nelements = {list(elements)}\n'
    pytester.makepyprojecttoml(table + more)
    return "--cleavage-model=few", "--cleavage-data=core"


def test_the_summary_counts_only_what_was_scored(gate, pytester):
    done = gate(*only(pytester, "Al", "Ni"), "--cleavage-update")
    assert "cleavage on core: 6 scored, of 102 slabs" in done.text
    assert "PASSED few on 6 of 102 slabs" in done.text
    own = samples.write_xyz(pytester.path / "own.xyz", samples.pairs("Al", "AlNi"))
    mean = samples.mean_baseline(samples.open_set(own).table)
    (row,) = (line for line in done.text.splitlines() if line.startswith("(mean value)"))
    assert row.split()[2] == f"{mean['mape']:.2f}"


def test_a_calculator_that_lacks_elements_is_told_to_list_them(gate, pytester):
    done = gate(f"--cleavage-model={EMT}", "--cleavage-data=core", CI="true")
    assert done.status == 1
    assert done.text.count("Traceback") == 1 and len(done.text.splitlines()) < 130
    (line,) = {line.strip() for line in done.text.splitlines() if "elements = [" in line}
    pytester.makepyprojecttoml(f'[tool.cleavage.models.emt]\nfactory = "{EMT}"\n{line}')
    again = gate("--cleavage-model=emt", "--cleavage-data=core", "--cleavage-update")
    assert again.status == 0
    assert again.run["predictions"] == done.run["predictions"]
    assert done.run["path"] == "fast"


def test_one_slab_that_fails_is_not_blamed_on_elements(toy):
    assert "elements = [" not in toy(TOY_ON="Al8", TOY_FAULT="raise").text


@pytest.mark.parametrize("update", [[], ["--cleavage-update"]])
def test_a_model_with_no_slab_in_the_set_is_told_of_init(gate, pytester, update):
    done = gate(*only(pytester, "Kr"), *update)
    assert done.status == 1
    assert "none of core is made of the model's Kr alone" in done.text
    assert "pytest-cleavage init" in done.text


def test_another_functional_is_named(gate, pytester):
    assert "trained on" not in gate(*only(pytester, "Al")).text
    done = gate(*only(pytester, "Al", more='functional = "r2SCAN"'))
    assert "the model is trained on r2SCAN and the references are PBE" in done.text


def test_references_from_a_potential_are_not_called_dft(gate, command, pytester):
    command("build", "core", "--only=Al,Cu,Pt", f"--calculator={EMT}", "-o", "emt.extxyz")
    arguments = "--cleavage-model=toys:make", "--cleavage-data=emt.extxyz"
    gate(*arguments, "--cleavage-update")
    outputs = "--cleavage-html=a.html", "--cleavage-markdown=a.md"
    done = gate(*arguments, *outputs, TOY_SCALE=3)
    page = (pytester.path / "a.html").read_text().partition('id="structures"')[0]
    assert "(model-labelled " in done.text
    assert "DFT" not in done.text + page + (pytester.path / "a.md").read_text()
