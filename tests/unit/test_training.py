"""`u-shift` and `u-audit`, through the command."""

import gzip
import json
import tracemalloc
import zipfile
from pathlib import Path

import ase.io
import numpy as np
import pytest
from ase.formula import Formula

from pytest_cleavage.data.hubbard import U_METALS
from pytest_cleavage.training import frames

PLANTED = dict(zip(U_METALS, (-2.9, -2.4, -1.9, -2.3, -2.0, -2.6, -4.1, -4.9), strict=True))


def frame(formula, keys="energy=-10", side=10):
    symbols = list(Formula(formula))
    lattice = f'Lattice="{side} 0 0 0 10 0 0 0 10" ' if side else ""
    atoms = "".join(f"{symbol} 0 0 {i}\n" for i, symbol in enumerate(symbols))
    return f"{len(symbols)}\n{lattice}Properties=species:S:1:pos:R:3 {keys}\n{atoms}"


def write(name, *texts):
    Path(name).write_text("".join(texts), encoding="utf-8", newline="")


def write_pairs(formulas, noise=0.0):
    """Returns each pair's counts of the U metals, its gap and its size."""
    random = np.random.default_rng(0)
    counts = np.array([[Formula(f).count().get(m, 0) for m in U_METALS] for f in formulas])
    gaps = -counts @ list(PLANTED.values()) + random.normal(0, noise, len(formulas))
    pbe = random.uniform(-200, -20, len(formulas))
    for name, energies in (("pbe.xyz", pbe), ("u.xyz", pbe + gaps)):
        write(name, *(frame(f, f"energy={e}") for f, e in zip(formulas, energies, strict=True)))
    return counts, gaps, np.array([len(Formula(f)) for f in formulas])


def oxides(count):
    random = np.random.default_rng(1)
    picks = (random.choice(U_METALS, 2, replace=False) for _ in range(count))
    return [f"{a}{random.integers(1, 5)}{b}O3" for a, b in picks]


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("shifts.json", '{"Fe": -2.25, "Ni": -2.5}')


@pytest.fixture
def fit(command):
    def fit(*arguments):
        outcome = command("u-shift", "fit", *(arguments or ["pbe.xyz", "u.xyz"]), "-o", "fit.json")
        written = Path("fit.json")
        return outcome, json.loads(written.read_text()) if written.exists() else None

    return fit


@pytest.fixture
def apply(command):
    def apply(*arguments, source="in.xyz", target="out.xyz", shifts="shifts.json"):
        return command("u-shift", "apply", source, "-o", target, "--shifts", shifts, *arguments)

    return apply


def test_fit_recovers_planted_shifts_and_apply_gives_back_pbe(fit, apply):
    write_pairs(oxides(60))
    _, found = fit()
    assert found["shifts"] == pytest.approx(PLANTED, abs=1e-6)
    assert apply(source="u.xyz", shifts="fit.json").status == 0
    shifted, pbe = (
        [atoms.get_potential_energy() for atoms in ase.io.iread(name)]
        for name in ("out.xyz", "pbe.xyz")
    )
    assert shifted == pytest.approx(pbe, abs=1e-5)


def test_fit_agrees_with_least_squares_on_the_whole_matrix(fit):
    counts, gaps, sizes = write_pairs(oxides(5000), noise=0.5)
    _, found = fit()
    shifts, (squares,), *_ = np.linalg.lstsq(counts, -gaps, rcond=None)
    assert list(found["shifts"].values()) == pytest.approx(shifts, abs=1e-6)
    errors = np.sqrt(np.diag(np.linalg.inv(counts.T @ counts)) * squares / (5000 - 8))
    assert list(found["standard_errors"].values()) == pytest.approx(errors, abs=1e-6)
    for name, rows in (("all", sizes > 0), ("W", counts[:, -1] > 0)):
        before, after = (gaps / sizes)[rows], ((gaps + counts @ shifts) / sizes)[rows]
        figures = [f for r in (before, after) for f in (r.mean(), np.sqrt((r**2).mean()))]
        expected = [rows.sum(), *figures]
        assert list(found["residuals"][name].values()) == pytest.approx(expected, abs=1e-6)


def test_what_the_data_cannot_determine_is_reported_and_not_applied(fit, apply):
    write_pairs(["FeO", "Fe2O3", "CoNiO2", "Co2Ni2FeF7", "W2C", "MgO"])
    outcome, found = fit()
    assert found["shifts"] == pytest.approx({"Fe": -2.3})
    assert set(found["undetermined"]) == set(U_METALS) - {"Fe"}
    assert found["pairs_without_u"] == 2
    assert "Co is undetermined: its count never varies apart from that of Ni" in outcome.text
    assert "W is undetermined: no pair with U holds it" in outcome.text
    refused = apply(source="u.xyz", shifts="fit.json")
    assert refused.status == 2 and "no shift for Co or Ni" in refused.text
    assert not list(Path().glob("*out.xyz"))


def test_fit_reads_both_energies_from_one_file_and_doubts_a_swap(fit, command):
    write("both.xyz", frame("Fe2O3", "pbe=-40 energy=-35"))
    outcome, found = fit("both.xyz", "--pbe-key", "PBE")
    assert (found["shifts"], found["standard_errors"]) == ({"Fe": -2.5}, {})
    assert "swapped" not in outcome.text
    assert "swapped" in command("u-shift", "fit", "both.xyz", "--pbe-u-key", "pbe").text


@pytest.mark.parametrize(
    ("pbe", "with_u", "message"),
    [
        (frame("FeO") * 2, frame("FeO", "energy=-8"), "u.xyz ends after 1 frames"),
        (frame("FeO"), frame("NiO", "energy=-8"), "different atoms"),
        (frame("FeO"), frame("FeO", "energy=-8", side=11), "different volumes"),
        (frame("FeO"), frame("FeO"), "energies are the same"),
        (frame("FeS"), frame("FeS"), "No frame holds O or F"),
        (frame("FeO"), frame("FeO", "energy=-8 u_shift=-2"), "already shifted"),
        (frame("FeO"), frame("FeO", "e=-8"), "Name the energy's key with --pbe-u-key"),
        (frame("FeNiO"), frame("FeNiO", "energy=-8"), "determine no shift"),
    ],
    ids=lambda value: "" if "\n" in value else value,
)
def test_fit_refuses_what_is_not_pairs(fit, pbe, with_u, message):
    write("pbe.xyz", pbe)
    write("u.xyz", with_u)
    outcome, found = fit()
    assert (outcome.status, found) == (2, None)
    assert message in outcome.text


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_apply_changes_the_energies_of_frames_with_u_and_not_a_byte_more(apply, end):
    def text(first, second):
        parts = [
            "  " + frame("Fe2O3", f'note="é energy=1" free_energy=-40 {first} hkl=001 last='),
            frame("Fe2"),
            "\n" + frame("MgO", "unlabelled"),
            frame("Ni2FeF6", second),
            frame("OsFe2S") + "\n\n",
        ]
        return "".join(parts).replace("\n", end).encode()

    before = text("energy=-40.5", 'REF_energy = "-3e1"')
    Path("in.xyz").write_bytes(before)
    outcome = apply()
    assert "Shifted 2 of 5 frames" in outcome.text and "were: free_energy" in outcome.text
    after = text("energy=-45.0 u_shift=-4.5", 'REF_energy = "-37.25" u_shift=-7.25')
    assert Path("out.xyz").read_bytes() == after
    assert Path("in.xyz").read_bytes() == before


def test_apply_shifts_several_keys_of_a_compressed_file(apply):
    Path("in.xyz.gz").write_bytes(gzip.compress(frame("FeO", "energy=-1 free_energy=-2").encode()))
    keys = ["--energy-key=energy", "--energy-key=free_energy"]
    assert apply(*keys, source="in.xyz.gz", target="out.xyz.gz").status == 0
    atoms = ase.io.read("out.xyz.gz")
    assert atoms.calc.results == {"energy": -3.25, "free_energy": -4.25}
    assert atoms.info == {"u_shift": -2.25}


def shifted_keys():
    (only,) = frames.read(Path("out.xyz"))
    return only.info


@pytest.mark.parametrize(
    ("keys", "key", "change"),
    [
        ("energy=-1 energy-unit=hartree", "energy", -4.5 / 27.211386),
        ("energy=-1 Energy_Units=Ry", "energy", -4.5 / 13.605693),
        ('energy=-1 units="a.u."', "energy", -4.5 / 27.211386),
        ('REF_energy=-1 energy_unit="kcal/mol"', "ref_energy", -4.5 * 23.060548),
        ("energy=-1 energy_unit=kJ/mol force_unit=eV/A", "energy", -4.5 * 96.485332),
        ("energy=-1 energy_unit=meV", "energy", -4500),
        ("energy=-1 energy_unit=eV/atom", "energy", -0.9),
        ("energy=-1 units=angstrom unit_cell=conventional", "energy", -4.5),
        ("energy_hartree=-1", "energy_hartree", -4.5 / 27.211386),
        ("energy_per_atom=-1", "energy_per_atom", -0.9),
        ("energy_per_atom=-1 energy=-5", "energy_per_atom", -0.9),
        ("energy_per_atom=-1 energy-unit=Ha", "energy_per_atom", -0.9 / 27.211386),
        ("epa=-1 energy=-5", "epa", -0.9),
        ("energy=-1 mp2020_corrected_energy=-7", "energy", -4.5),
        ("d3_corrected_energy=-1", "d3_corrected_energy", -4.5),
        ("uncorrected_total_energy=-1 corrected_total_energy=-7", "uncorrected_total_energy", -4.5),
    ],
)
def test_apply_shifts_an_energy_in_its_own_unit(apply, keys, key, change):
    write("in.xyz", frame("Fe2O3", keys))
    assert apply(f"--energy-key={key}").status == 0
    assert float(shifted_keys()[key]) == pytest.approx(-1 + change)
    assert shifted_keys()["u_shift"] == "-4.5"


def test_fit_takes_energies_in_their_own_units(fit):
    write("pbe.xyz", frame("Fe2O3", "energy=-1 energy-unit=hartree"))
    write("u.xyz", frame("Fe2O3", "energy_per_atom=-4"))
    _, found = fit("pbe.xyz", "u.xyz", "--pbe-u-key=energy_per_atom")
    assert found["shifts"] == pytest.approx({"Fe": (20 - 27.211386) / 2})


@pytest.mark.parametrize(
    ("keys", "key"),
    [
        ("energy=-10 mp2020_corrected_energy=-14", "mp2020_corrected_energy"),
        ("energy_corrected_mp2020=-14", "energy_corrected_mp2020"),
        ("corrected_total_energy=-14 energy_per_atom=-7", "energy_per_atom"),
        ("energy=-10 energy_per_atom=-7", "energy_per_atom"),
        ("ef_per_atom=-1.5", "ef_per_atom"),
    ],
)
def test_a_corrected_energy_is_refused_even_by_name(apply, keys, key):
    write("in.xyz", frame("FeO", keys))
    outcome = apply(f"--energy-key={key}")
    assert outcome.status == 2 and "already shifted" in outcome.text


@pytest.mark.parametrize(
    "text",
    [
        '2\nLattice="4.3 0 0 0 4.3 0 0 0 4.3" Properties=Z:I:1:pos:R:3 energy=-15.0\n'
        "26 0 0 0\n8 2.15 2.15 2.15\n",
        "2\nLattice=[ [4.3, 0, 0], [0, 4.3, 0], [0, 0, 4.3] ] pbc=[T, T, T] energy=-15.0\n"
        "Fe 0 0 0\nO 2.15 2.15 2.15\n",
        '2\nLattice="4.3d0 0 0 0 4.3 0 0 0 4.3" energy=-1.5D+01\nFe 0 0 0\nO 2.15 2.15 2.15\n',
    ],
    ids=["atomic numbers", "brackets", "Fortran exponents"],
)
def test_spellings_that_extxyz_allows(apply, command, text):
    write("in.xyz", text)
    assert apply().status == 0 and shifted_keys()["energy"] == "-17.25"
    assert "0.0126" in command("u-audit", "in.xyz").text


def test_apply_copies_a_zip_as_mptrj_comes(apply):
    def members(iron):
        return {
            "mptrj/": b"",
            "mptrj/mp-2.extxyz": 2 * frame("FeO", f"{iron} mp2020_corrected_energy=-13").encode(),
            "mptrj/mp-1.extxyz": frame("MgO").encode(),
            "__MACOSX/mptrj/._mp-1.extxyz": b"\xff",
            "README": b"Licence",
        }

    with zipfile.ZipFile("in.zip", "w") as archive:
        for name, content in members("energy=-10").items():
            archive.writestr(name, content)
    outcome = apply(source="in.zip", target="out.zip")
    assert "Shifted 2 of 3 frames" in outcome.text and "being read: README." in outcome.text
    with zipfile.ZipFile("out.zip") as archive:
        found = {name: archive.read(name) for name in archive.namelist()}
    assert found == members("energy=-12.25 u_shift=-2.25")
    assert "already shifted" in apply(source="out.zip", target="twice.zip").text
    assert "is a .zip, so name the output as one" in apply(source="in.zip").text
    assert sorted(path.name for path in Path().iterdir()) == ["in.zip", "out.zip", "shifts.json"]


def test_apply_copies_a_folder_whole_or_not_at_all(apply):
    Path("set/more").mkdir(parents=True)
    write("set/a.xyz", frame("FeO"))
    write("set/more/b.xyz", frame("CoO"))
    assert "no shift for Co" in apply(source="set", target="new").text
    assert sorted(path.name for path in Path().iterdir()) == ["set", "shifts.json"]
    write("set/more/b.xyz", frame("NiO"))
    assert "inside the input" in apply(source="set", target="set/new").text
    assert apply(source="set", target="new").status == 0
    assert [found.info["energy"] for found in frames.read(Path("new"))] == ["-12.25", "-12.5"]
    assert "never replaced" in apply("--force", source="set", target="new").text


def test_wangs_shifts_are_the_u_part_alone(apply):
    write("in.xyz", frame("Fe2O3", "energy=0"), frame("WF6", "energy=0"))
    assert apply(shifts="wang").status == 0
    energies = [atoms.get_potential_energy() for atoms in ase.io.iread("out.xyz")]
    assert energies == pytest.approx([2 * -2.256, -4.438])


def test_shifting_twice_is_refused_even_after_ase_rewrote_the_file(apply):
    write("in.xyz", frame("MgO"), frame("FeO"))
    assert apply().status == 0
    ase.io.write("copy.xyz", ase.io.read("out.xyz", ":"))
    for source in ("out.xyz", "copy.xyz"):
        outcome = apply(source=source, target="twice.xyz")
        assert outcome.status == 2 and "line 5: this frame is already shifted" in outcome.text
    assert not Path("twice.xyz").exists()


def test_no_input_is_overwritten_and_other_files_only_on_request(apply, command):
    write("in.xyz", frame("FeO"))
    Path("soft.xyz").symlink_to("in.xyz")
    Path("hard.xyz").hardlink_to("in.xyz")
    for target in ("in.xyz", "soft.xyz", "hard.xyz", "shifts.json"):
        assert "never overwritten" in apply("--force", target=target).text
    assert "never overwritten" in command("u-audit", ".", "--json=in.xyz", "--force").text
    assert Path("in.xyz").read_text() == frame("FeO")
    write("out.xyz", "precious")
    assert apply().status == 2 and Path("out.xyz").read_text() == "precious"
    assert apply("--force").status == 0 and "u_shift" in Path("out.xyz").read_text()


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("in.xyz", "", "holds no frames"),
        ("in.xyz", frame("FeO") + frame("Fe2O3")[:-16], "ends inside this frame"),
        ("in.xyz", frame("FeO").replace("Fe ", "Fe1 "), "is not an element"),
        ("in.xyz", frame("FeO", "energy=nan"), "not a finite number"),
        ("in.xyz", frame("FeO", "energy=-1 REF_energy=-2"), "both energy and ref_energy"),
        ("in.xyz", frame("FeO", "energy=-1 Energy=-2"), "gives energy twice"),
        ("in.xyz", frame("FeO", "energy=-9 corrected_total_energy=-9"), "already shifted"),
        ("in.xyz", frame("FeO", "energy=-9 mp2020_corrected_energy=-9"), "already shifted"),
        ("in.xyz", frame("FeO", "energy=-9 energy_corrected_mp2020=-9"), "already shifted"),
        ("in.xyz", frame("FeO", "energy=-9 energy_unit=erg"), "'erg', is not one of eV"),
        ("in.xyz", "1\nProperties=Z:I:1:pos:R:3\n300 0 0 0\n", "300 is not an atomic number"),
        ("shifts.json", "Fe: -2", "is not JSON"),
        ("shifts.json", "[-2]", "must hold an object"),
        ("shifts.json", '{"Fe": -2, "Fe": -3}', "gives 'Fe' twice"),
        ("shifts.json", '{"Fe": -2, "O": -0.7}', "'O' is not one of"),
        ("shifts.json", '{"Fe": NaN}', "not a number of eV"),
        ("shifts.json", '{"Fe": -2256}', "not a number of eV"),
    ],
    ids=lambda value: "" if "\n" in value else value,
)
def test_apply_refuses_bad_input_and_writes_nothing(apply, name, text, message):
    write("in.xyz", frame("FeO"))
    write(name, text)
    outcome = apply()
    assert outcome.status == 2 and message in outcome.text, outcome
    assert sorted(path.name for path in Path().iterdir()) == ["in.xyz", "shifts.json"]


def test_audit_counts_frames_and_oxygen_densities(command):
    Path("more").mkdir()
    write("one.xyz", *(frame(f"FeO{count}") for count in (1, 2, 3, 30, 64)))
    others = [frame("FeF2"), frame("FeO", side=0), frame("FeNi"), frame("MgO")]
    write("more/two.extxyz", *others)
    outcome = command("u-audit", "one.xyz", "more", "--json", "audit.json")
    found = json.loads(Path("audit.json").read_text())
    assert (found["frames"], found["with_u"]) == (9, 7)
    iron = found["metals"]["Fe"]
    density = iron.pop("oxygen_density")
    assert iron == {
        "frames": 8,
        "with_u": 7,
        "share_with_u": 87.5,
        "fluorine_only": 1,
        "without_cell": 1,
    }
    figures = [density[name] for name in ("min", "25%", "median", "max", "mean")]
    assert figures == pytest.approx([0.001, 0.002, 0.003, 0.064, 0.02])
    assert density["histogram"] == [2, 1, 0, 0, 1, 0, 1]
    assert found["metals"]["Ni"]["share_with_u"] == 0
    assert found["metals"]["W"]["share_with_u"] is None
    assert "87.5%" in outcome.text


@pytest.mark.parametrize(
    ("words", "few"),
    [
        ("u-audit in.xyz", 500),
        ("u-shift apply in.xyz --shifts shifts.json -o out.xyz --force", 500),
        ("u-shift fit in.xyz --pbe-key pbe", 8200),  # It holds up to two chunks of pairs.
    ],
)
def test_memory_does_not_grow_with_the_file(command, words, few):
    peaks = []
    for count in (1, few, few + 6000):
        write("in.xyz", frame("FeO", "energy=-8 pbe=-10") * count)
        tracemalloc.start()
        assert command(*words.split()).status == 0
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 150_000
