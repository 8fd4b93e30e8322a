"""The HTML report of real runs, in a browser that has no network."""

import csv
import json
import runpy
import shutil
from dataclasses import replace
from pathlib import Path

import ase.io
import numpy as np
import pytest
import samples

from pytest_cleavage import results
from pytest_cleavage.data import download
from pytest_cleavage.data.dataset import Source
from pytest_cleavage.gate.judge import Gate
from pytest_cleavage.report.html import structures
from pytest_cleavage.results.rules import Rules

HTML = "--cleavage-html=report.html"
QUIET = ("gpu", "quic", "background-networking", "component-update", "sync")
SYNTHETIC = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/synthetic_results.py"))
READ_THROUGH = """async () => {
  const deadline = Date.now() + 120000;
  for (const plot of document.querySelectorAll(".plot")) {
    while (!plot.querySelector("svg")) {
      if (Date.now() > deadline) return false;
      plot.scrollIntoView();
      await new Promise(requestAnimationFrame);
    }
  }
  return true;
}"""
#: Where a cell of the density is, 7 to 18 px from the nearest point, and how many slabs it has.
CELL_NEAR_A_POINT = """(plot) => {
  const [{ xaxis, yaxis }, [cells, points]] = [plot._fullLayout, plot.data];
  const box = plot.getBoundingClientRect();
  const at = (x, y) => [box.x + xaxis._offset + xaxis.l2p(x), box.y + yaxis._offset + yaxis.l2p(y)];
  const found = cells.z.flatMap((row, j) => row.map((z, i) => {
    const [x, y] = at((cells.x[i] + cells.x[i + 1]) / 2, (cells.y[j] + cells.y[j + 1]) / 2);
    const others = points.x.map((px, n) => at(px, points.y[n]));
    const apart = others.map(([a, b]) => Math.hypot(a - x, b - y));
    return [x, y, z !== null && Math.min(...apart) > 7 && Math.min(...apart) < 18 ? 10 ** z : 0];
  }));
  return found.sort((a, b) => b[2] - a[2])[0];
}"""
#: Draw one cell of the open slab again, and give its circles and its straight strokes, in Å.
DRAWN = """() => {
  const pen = document.querySelector("dialog canvas").getContext("2d");
  const [circles, strokes] = [[], []];
  let from;
  Object.assign(pen, {
    arc: (x, y, radius) => circles.push([x, y, radius]),
    moveTo: (...at) => (from = at),
    lineTo: (x, y) => strokes.push([...from, x - from[0], y - from[1]]),
  });
  const cells = document.querySelector("dialog input");
  cells.value = 1;
  cells.oninput();
  ["arc", "moveTo", "lineTo"].forEach((name) => delete pen[name]);
  return [circles, strokes];
}"""
CUT_TABLES = """[...document.querySelectorAll(".listing")]
  .filter((each) => each.scrollWidth > each.clientWidth).length"""


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        pytest.skip("there is no chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, args=[f"--disable-{x}" for x in QUIET])


@pytest.fixture
def view(browser):
    """Open a report, with every figure drawn. Any complaint or request fails the test."""
    trouble, pages = [], []

    def view(path="report.html", draw=True, width=1366, **options):
        size = {"width": width, "height": 768}
        pages.append(browser.new_page(offline=True, viewport=size, **options))
        page, address = pages[-1], Path(path).resolve().as_uri()
        page.on("pageerror", trouble.append)
        page.on("console", lambda message: trouble.append(message.text))
        page.on("request", lambda r: r.url.startswith((address, "blob:")) or trouble.append(r.url))
        page.goto(address)
        if draw:
            page.locator("details").evaluate_all("all => all.forEach(each => each.open = true)")
            assert page.evaluate(READ_THROUGH)
            assert page.evaluate("document.documentElement.scrollWidth") <= width
        return page

    yield view
    for page in pages:
        page.context.close()
    assert not trouble


def block(page, title):
    return page.locator("figure", has=page.get_by_role("heading", name=title, exact=True)).first


def rows(page, title):
    return [row.split("\t") for row in block(page, title).locator("tbody tr").all_inner_texts()]


def saved_slab(page):
    with page.expect_download() as saving:
        page.get_by_text("Save as extxyz").click()
    return ase.io.read(saving.value.path(), 0, format="extxyz")


def found_by(page, words, explorer=0):
    table = page.locator(".explorer").nth(explorer)
    table.get_by_role("searchbox").fill(words)
    return table.locator("tbody button").all_inner_texts()


def titles(page):
    return page.locator("h4").all_text_contents()


def test_a_failed_gate_leads_with_what_moved_and_a_saved_slab_gives_the_same_energy(toy, view):
    fault = {"TOY_ON": "Al8", "TOY_FAULT": -3}  # Al (110) becomes the lowest surface.
    run = toy(HTML, **fault).run
    page = view()
    assert page.inner_text("h1") == "Gate failed"
    assert page.locator(".problems li").all_inner_texts() == run["problems"]
    assert titles(page)[:4] == [
        "Metrics",
        "Slabs that got worse",
        "Change in MAPE by element",
        "Most stable surfaces that flipped",
    ]
    assert rows(page, "Metrics")[0][4] == f"{run['changes']['mape']:+.2f}"
    moved = "Al/1,1,0/0"
    (mover,) = rows(page, "Slabs that got worse")
    before, now = run["baseline_predictions"][moved], run["predictions"][moved]
    assert mover[:4] == [moved, "61.25", f"{before:.2f}", f"{now:.2f}"]
    (flip,) = rows(page, "Most stable surfaces that flipped")
    assert (flip[0], flip[1], flip[3]) == ("Al/1,1,1/0", moved, "termination match → no match")
    (changed,) = block(page, "Change in MAPE by element").locator(".up").all_inner_texts()
    assert changed.startswith("Al\n+")
    assert "materials to blame, by their share of what got worse: Al 100%" in page.inner_text(
        ".notes"
    )
    divisions = ("element", "crystal system", "number of elements", "symmetry")
    assert {f"MAPE by {division}" for division in divisions} < set(titles(page))
    assert "cubic (n=57)" in block(page, "MAPE by crystal system").text_content()
    assert "(published)" not in page.inner_text("main")

    page.get_by_role("button", name=moved).first.click()
    picture = page.locator("dialog canvas")
    front = picture.screenshot()
    picture.drag_to(picture, target_position={"x": 50, "y": 50})
    dragged = picture.screenshot()
    page.keyboard.press("ArrowLeft")
    assert len({front, dragged, picture.screenshot()}) == 3
    page.set_viewport_size({"width": 500, "height": 700})
    page.wait_for_timeout(200)
    assert picture.evaluate("canvas => canvas.width == canvas.clientWidth")
    with page.expect_download() as saving:
        page.get_by_text("Save as extxyz").click()
    saving.value.save_as(saving.value.suggested_filename)
    alone = toy(HTML, "--cleavage-data=Al_1_1_0_0.extxyz", **fault).run
    assert alone["predictions"] == {moved: now}
    assert samples.open_set(alone["source"]["location"]).table["reference"].tolist() == [61.2485]
    page = view()  # One slab, and no baseline.
    assert "there is no baseline" in page.inner_text(".problems")
    assert [row[0] for row in rows(page, "Largest percentage errors")] == [moved]


def test_names_stay_text(gate, view, pytester):
    material = "<img src=x onerror=alert(1)>&amp; <!--<script> {{7*7}}"
    labels = ["</script><i>'x\"</i>", "<a href>%{x}</a>", "2024-01-05"]
    chosen = samples.pairs("Al")
    for slab, _ in chosen:
        slab.info["mpid"] = material
    samples.write_xyz(pytester.path / "<b>set.xyz", chosen)
    for number in range(len(labels)):
        (pytester.path / f"{number}.txt").write_text(f"1.{number}")
    checkpoints = [f"--cleavage-checkpoint={label}={n}.txt" for n, label in enumerate(labels)]
    gate(HTML, "--cleavage-model=toys:make", "--cleavage-data=<b>set.xyz", *checkpoints)
    page = view()
    assert sorted(page.locator("summary h2").all_inner_texts()) == sorted(labels)
    ticks = block(page, "Absolute error").locator(".ytick text").all_text_contents()
    assert sorted(ticks) == sorted(labels)
    assert not page.locator("main :is(img, i, b:not(.periodic b), script), .main-svg a").count()
    page.get_by_role("button", name=f"{material}/1,1,1/0").first.click()
    assert page.inner_text("#viewer-name") == f"{material}/1,1,1/0"


@pytest.mark.slow
def test_several_suites_with_failed_slabs_and_a_model_that_did_not_load(gate, view, pytester):
    everything = ["--cleavage-model=toys:make", "--cleavage-suite=cleavage,approach,adhesion"]
    gate(HTML, *everything, "--cleavage-update")
    page = view(draw=False)
    assert page.inner_text("h1") == "Gate passed: all 3 runs"
    assert "written by this run" in page.inner_text(".notes")
    (pytester.path / "broken.py").write_text("def make():\n    raise OSError('<no weights>')\n")
    fault = {"TOY_ON": "Al8", "TOY_FAULT": "raise", "TOY_SCALE": -1}
    done = gate(HTML, *everything, "--cleavage-model=broken:make", **fault)
    page = view()
    assert page.inner_text("h1") == "Gate failed: 6 of 6 runs"
    assert "<no weights>" in page.inner_text("main")
    ((failed, cause),) = rows(page, "Slabs that failed")
    assert failed == "Al/1,1,0/0" and "no good" in cause
    ranked = [row[:3] for row in rows(page, "Ranking")]
    assert ranked[:2] == [["toys.make", "FAILED", "210"], ["broken.make", "FAILED", "0"]]
    assert ["O on Fe", "U metal", "binds → does not bind"] in [
        row[:3] for row in rows(page, "Faulty curves")
    ]
    assert "O on Fedoes not bind" in block(page, "O on Fe").text_content()
    assert "Fe-FeO-" in block(page, "Fe-FeO").text_content()
    problems = [problem for run in done.runs for problem in run["problems"]]
    assert page.locator(".index li li").count() == len(problems) > 10


def test_adsorption_marks_the_u_metals(gate, view, pytester):
    cell = 'Lattice="6 0 0 0 6 0 0 0 20"'
    frames = [f"1\n{cell} ref_energy=-1\nO 0 0 0\n"]
    for metal in ("Fe", "Cu", "Al"):
        frames.append(f"1\n{cell} ref_energy=-5\n{metal} 0 0 0\n")
        frames.append(f"2\n{cell} ref_energy=-9\n{metal} 0 0 0\nO 0 0 2\n")
    (pytester.path / "mine.xyz").write_text("".join(frames))
    options = ["--cleavage-suite=adsorption", "--cleavage-data=mine.xyz"]
    predictions = gate(HTML, "--cleavage-model=toys:make", *options).run["predictions"]
    plot = block(view(), "O adsorption error by element").locator(".plot")
    u, others = plot.evaluate("plot => plot.data")
    assert (u["name"], u["x"], others["x"]) == ("U metals", [1], [0, 2])
    assert plot.evaluate("plot => plot.layout.xaxis.ticktext") == ["Al", "<b>Fe</b>", "Cu"]
    assert u["y"] == [pytest.approx(predictions["Fe"] + 3, abs=1e-3)]


@pytest.mark.slow
def test_a_sample_a_part_and_lacking_elements_in_one_report(toy, view, command, pytester):
    pytester.makepyprojecttoml(
        '[tool.pytest.ini_options]\n[tool.cleavage.models.metals]\nfactory = "toys:make"\n'
        'elements = ["Al", "Ni"]\n'
    )
    toy("--cleavage-sample=3", results="sample.json")
    toy("--cleavage-part=1/2", "--cleavage-model=metals", HTML, results="part.json")
    assert view(draw=False).inner_text("h1") == "No verdict yet: merge the parts"
    toy("--cleavage-model=metals", "--cleavage-against=toys.make", results="lacking.json")
    command("report", "sample.json", "lacking.json", "--html", "report.html")
    page = view()
    sample, whole = page.locator("section > h2").all_inner_texts()
    assert "a sample of 3 materials" in sample and "102 slabs" in whole
    assert "the model lacks" in page.inner_text(".problems")
    assert "No slab moved by more than 0 meV/Å²" in page.inner_text("main")


@pytest.mark.slow
def test_five_models_on_the_papers_size_make_a_small_page_that_draws_as_it_is_read(
    view, tmp_path, command
):
    made = SYNTHETIC["results"](5, 36_718)
    (tmp_path / "big.json").write_text(made.to_json())
    assert command("report", tmp_path / "big.json", "--html", tmp_path / "big.html").status == 0
    assert (tmp_path / "big.html").stat().st_size < 10e6
    page = view(tmp_path / "big.html", draw=False)
    assert page.locator(".plot:has(svg)").count() < 4 < 40 < page.locator(".plot").count()
    parity = block(page, "Cleavage energy against DFT")
    parity.scroll_into_view_if_needed()
    parity.locator("svg image").wait_for()
    counts = parity.locator(".plot").evaluate("plot => plot.data[0].z.flat()")
    assert sum(10**count for count in counts if count is not None) == pytest.approx(36_718, 0.01)
    parity.locator(".point").last.click(force=True)
    page.locator("dialog[open] #viewer-name", has_text="made-up-").wait_for()
    page.keyboard.press("Escape")

    # The fullest cell near an outlier lists its slabs, and opens no slab.
    x, y, count = parity.locator(".plot").evaluate(CELL_NEAR_A_POINT)
    page.mouse.click(x, y)
    chip = page.locator(".filter")
    chip.wait_for()
    assert chip.inner_text().startswith("DFT ")
    listed = int(page.inner_text(".explorer output").split()[0].replace(",", ""))
    assert listed == pytest.approx(count, rel=0.05, abs=1) and not page.is_visible("dialog")
    chip.click()
    assert page.inner_text(".explorer output") == "36,718 of 36,718 slabs"

    held = {slab["id"] for slab in json.loads(page.text_content("#structures"))}
    for _, verdict in made.runs[1:]:
        assert verdict.failures and held >= set(verdict.blame.rows[:10])

    page.get_by_role("searchbox").fill("made-up-123")
    table = page.locator(".explorer")
    first, *_ = (row.split("\t") for row in table.locator("tbody tr").all_inner_texts())
    (run, verdict), name = made.runs[4], "made-up-123/1,-1,0/0"
    shown = dict(zip(table.locator("th").all_inner_texts(), first, strict=True))
    assert shown["slab"] == name and table.locator("output").inner_text() == "110 of 36,718 slabs"
    assert float(shown["DFT"]) == pytest.approx(
        run.table["reference"][run.table.ids.index(name)], abs=0.006
    )
    assert float(shown["baseline"]) == pytest.approx(verdict.baseline_predictions[name], abs=0.006)
    assert float(shown["made-up-4"]) == pytest.approx(run.measured.predictions[name], abs=0.006)
    table.get_by_role("button", name="made-up-4 change").click()
    with page.expect_download() as saving:
        page.get_by_text("Save as CSV").click()
    saved = list(csv.DictReader(Path(saving.value.path()).read_text().splitlines()))
    changes = [float(row["made-up-4 change"]) for row in saved]
    assert len(changes) == 110 and changes[10:] == sorted(changes[10:])
    assert all(row["slab"].startswith("made-up-123/") for row in saved[:10])

    page.get_by_role("link", name="made-up-4").click()
    page.locator("#run-3").get_by_role("button", name="Show all 50").first.click()
    assert page.locator("#run-3-2 tbody tr:visible").count() == 50


@pytest.mark.parametrize("sample", [None, 5])
def test_published_rows_stand_only_beside_the_whole_of_the_papers_set(
    sample, view, tmp_path, command, monkeypatch
):
    ((run, _),) = SYNTHETIC["results"](1, 50).runs
    table = replace(run.table, digest="not in the cache")
    run = replace(
        run, baseline_name="mace-omat", source=Source("paper"), table=table, sample=sample
    )
    saved = results.Results(Rules(), [(run, Gate(Rules(), tmp_path).judge(run))])
    (tmp_path / "paper.json").write_text(saved.to_json())
    monkeypatch.setattr(download, "fetch", lambda remote: pytest.fail("a report downloaded"))
    command("report", tmp_path / "paper.json", "--html", tmp_path / "paper.html")
    page = view(tmp_path / "paper.html")
    assert rows(page, "Metrics")[0][:2] == ["MAPE (%)", "7.80"]
    shown = [row[:6] for row in rows(page, "Ranking")]
    assert (["MACE-OMAT (published)", "", "7.8", "6.1", "6.9", "10"] in shown) == (not sample)
    assert ("Accuracy against time" in titles(page)) == (not sample)
    assert "not in the cache" in page.inner_text(".absent")
    assert page.text_content("#structures") == "[]"


def test_structures_come_only_from_the_data_that_the_run_used(gate, command, pytester, monkeypatch):
    def report(cache):
        monkeypatch.setenv("PYTEST_CLEAVAGE_CACHE", str(pytester.path / cache))
        assert command("report", "results.json", "--html", "report.html").status == 0
        text = Path("report.html").read_text(encoding="utf-8")
        slabs = json.loads(text.split('id="structures">')[1].split("</script>")[0])
        return len(slabs), text

    data = samples.write_xyz(pytester.path / "mine.xyz", samples.pairs("Al", "WC", "AlNi"))
    gate("--cleavage-model=toys:make", "--cleavage-data=mine.xyz")
    assert report("warm")[0] == 13
    samples.write_xyz(data, samples.pairs("Al"))
    count, text = report("cold")
    assert not count and "mine has changed since the run" in text
    data.unlink()
    count, text = report("cold")
    assert not count and "mine can no longer be read" in text
    assert report("warm")[0] == 13
    monkeypatch.setattr(structures, "MOST_CHARACTERS", 3_000)
    count, text = report("warm")
    assert 0 < count < 10 and "holds no more structures" in text


@pytest.fixture(scope="session")
def made_once():
    return {}


@pytest.fixture
def failed(gate, pytester, made_once):
    """A report of three failed checkpoints, on slabs and on approach curves."""
    if not made_once:
        made_once.update(done=three_failures(gate, pytester), page=Path("report.html").read_bytes())
    Path("report.html").write_bytes(made_once["page"])
    return made_once["done"]


def three_failures(gate, pytester):
    both = (
        "--cleavage-model=toys:make",
        "--cleavage-suite=cleavage,approach",
        "--cleavage-data=core",
    )
    gate(*both, "--cleavage-update")
    for epoch, scale in ((1, -1), (2, 0.3), (10, 0.5)):
        (pytester.path / f"epoch-{epoch}.txt").write_text(str(scale))
    return gate(HTML, *both, "--cleavage-checkpoint=epoch-*.txt", TOY_ON="Al8", TOY_FAULT=30)


@pytest.mark.slow
def test_a_phone(failed, view):
    page = view(width=390, has_touch=True, is_mobile=True)
    assert page.locator(".index li li").first.bounding_box()["width"] > 250
    change = block(page, "Metrics").get_by_text("change", exact=True).bounding_box()
    assert change["x"] + change["width"] < 390
    cells = block(page, "Change in MAPE by element").locator(".shaded")
    assert cells.count() == 24
    assert cells.evaluate_all("all => all.every(cell => cell.scrollWidth <= cell.clientWidth)")
    plots = page.locator(".plot")
    assert min(plots.evaluate_all("all => all.map(plot => plot.clientWidth)")) > 330
    assert plots.evaluate_all("all => all.every(plot => plot._fullLayout.dragmode === false)")


@pytest.mark.slow
def test_models_stand_side_by_side_with_their_large_errors_and_along_the_epochs(failed, view):
    page = view()
    assert "Sorted by MAPE" in block(page, "Ranking").inner_text()
    mapes = {run["model"]: run["metrics"].get("mape") for run in failed.runs[:3]}
    line = block(page, "MAPE by epoch").locator(".plot").evaluate("plot => plot.data[0]")
    assert (line["x"], line["y"]) == ([1, 2, 10], list(mapes.values()))
    for division in ("element", "crystal system", "slab thickness (Å)"):
        headings = block(page, f"MAPE by {division}, side by side").locator("th").all_inner_texts()
        assert set(headings) == {"", *mapes}
    bars = page.locator("figure", has=page.get_by_role("heading", name="MAPE by symmetry")).locator(
        ".plot"
    )
    assert len(set(bars.evaluate_all("all => all.map(plot => plot.layout.xaxis.range[1])"))) == 1
    points = block(page, "Absolute error").locator(".plot").evaluate("plot => plot.data[1]")
    assert points["customdata"].count("Al/1,1,0/0") == 3
    assert "beyond, to +1" in block(page, "Distribution of errors").text_content()
    assert {"APE", "MAPE", "termination match", "Miller only"} < set(
        page.locator("#terms dt").all_inner_texts()
    )


@pytest.mark.slow
def test_a_failed_curve_is_linked_and_large_and_two_double_clicks_leave_it_as_it_was(failed, view):
    page = view(draw=False)
    page.get_by_role("link", name="See the curve").last.click()
    plot = page.locator("figure:target .plot")
    plot.locator("svg").first.wait_for()
    size, scale = plot.bounding_box(), "plot => plot._fullLayout.yaxis.range"
    assert size["width"] > 500 and size["height"] > 350
    before = plot.evaluate(scale)
    for _ in range(2):
        plot.dblclick(force=True)
        page.wait_for_timeout(400)
    assert plot.evaluate(scale) == before


@pytest.mark.slow
def test_printing_opens_every_failed_card_and_draws_its_figures(failed, view):
    page = view(draw=False, color_scheme="dark")
    assert page.locator("details.failure:not([open])").count()
    page.evaluate(
        """addEventListener("beforeprint", () => window.printed = [
          "details.failure:not([open])", "details.failure .plot:not(:has(svg .trace))", ".plot svg",
        ].map((selector) => document.querySelectorAll(selector).length))"""
    )
    page.pdf()
    closed, blank, drawn = page.evaluate("printed")
    assert (closed, blank) == (0, 0) and drawn > 100
    assert page.locator("details.failure:not([open])").count()


def test_the_readers_dark_mode_is_followed(toy, view):
    toy(HTML)
    page, paper = view(draw=False), "plot => plot._fullLayout.paper_bgcolor"
    plot = page.locator(".plot").first
    plot.scroll_into_view_if_needed()
    plot.locator("svg").first.wait_for()
    assert plot.evaluate(paper) == "#ffffff"
    page.emulate_media(color_scheme="dark")
    page.wait_for_timeout(500)
    assert plot.evaluate(paper) == "#1c2229"
    assert page.evaluate("getComputedStyle(document.body).color") == "rgb(228, 233, 238)"


@pytest.mark.slow
def test_a_relaxed_run_shows_both_shapes_and_a_slab_before_and_after(gate, view):
    gate(HTML, "--cleavage-model=toys:dynamic", "--cleavage-suite=relaxed")
    page = view()
    traces = block(page, "Wulff shape of Al").locator(".plot").evaluate("plot => plot.data")
    corners = [x for trace in traces for x in trace["x"] if x is not None]
    assert min(corners) < -1.5 and max(corners) > 1.5
    block(page, "Relaxations").locator("button.row").first.click()
    assert page.locator("#viewer-state option").count() == 3
    page.keyboard.press("Escape")
    assert found_by(page, "Si (100)") == ["Si/1,0,0/0"]
    page.locator(".explorer tbody button").click()
    slab = saved_slab(page)
    moves = slab.arrays["relaxed_positions"] - slab.positions
    page.locator("#viewer-state").select_option(index=1)
    said = page.inner_text("#viewer-moves")
    assert f"Largest move {np.linalg.norm(moves, axis=1).max():.3f} Å" in said
    times = int(said.split()[-4])
    rises = np.array(page.evaluate(DRAWN)[1])[::3, 3]
    assert [rises.min(), rises.max()] == pytest.approx(
        [times * moves[:, 2].min(), times * moves[:, 2].max()], abs=0.01
    )
    assert rises.max() > 0.5


@pytest.mark.slow
def test_what_is_drawn_is_the_slab_that_is_saved(gate, view, pytester):
    chosen = samples.pairs("Al", "WC", "PtTe2")
    for slab, _ in chosen:  # Across the cell's boundary, and with the normal along x.
        slab.translate(slab.cell[2] / 2)
        slab.wrap()
        slab.rotate(90, "y", rotate_cell=True)
    samples.write_xyz(pytester.path / "mine.xyz", chosen)
    gate(HTML, "--cleavage-model=toys:make", "--cleavage-data=mine.xyz")
    page = view(draw=False)
    for name in ("Al/1,1,0/0", "WC/1,0,0/1", "PtTe2/1,0,1/0"):
        assert found_by(page, name) == [name]
        page.locator(".explorer tbody button").click()
        assert page.inner_text("#viewer-values").count("meV/Å²") == 3
        slab, circles = saved_slab(page), np.array(page.evaluate(DRAWN)[0])
        slab.translate(slab.cell[2] / 2)
        slab.wrap()
        heights = slab.positions[:, 0] - slab.positions[:, 0].min()
        in_cell = slab.get_scaled_positions(wrap=False)[:, :2]
        in_cell -= np.floor(in_cell + 1e-6)
        along = in_cell @ slab.cell[:2] @ slab.cell[0] / slab.cell.lengths()[0]
        assert np.sort(circles[:, 0]) == pytest.approx(np.sort(along), abs=0.01)
        for number in set(slab.numbers):
            own = np.isclose(circles[:, 2], 0.6 * ase.data.covalent_radii[number])
            right = np.sort(heights[slab.numbers == number])
            assert np.sort(circles[own, 1]) == pytest.approx(right, abs=0.01)
        page.keyboard.press("Escape")


@pytest.mark.slow
def test_the_hubbard_verdict_leads_and_every_point_has_its_structure(gate, view):
    run = "--cleavage-model=toys:make", "--cleavage-suite=approach,adhesion"
    gate(HTML, *run, "--cleavage-update", TOY_ON="Fe36O16", TOY_FAULT=300)
    page = view()
    assert page.locator(".faults").bounding_box()["y"] < 150
    assert "toys.make: shows the Hubbard-U fault in adhesion, though not in approach" in (
        page.inner_text(".faults")
    )
    assert {"U metal", "barrier", "adhesion"} < set(page.locator("#terms dt").all_inner_texts())
    low, high = block(page, "Pd-PdO").locator(".plot").evaluate("plot => plot.layout.yaxis.range")
    assert -0.3 * high < low < 0
    assert not page.locator(".absent").count()
    names = found_by(page, "O on Fe")
    assert len(names) == 19 and all(name.startswith("O on Fe/") for name in names)
    page.get_by_role("button", name="O on Fe/01.90").click()
    assert len(page.evaluate(DRAWN)[0]) == len(saved_slab(page)) == 28


@pytest.mark.slow
def test_search_takes_a_plane_as_people_write_it_and_a_blamed_material_is_a_link(failed, view):
    page = view(draw=False)
    for words in ("Al (100)", "al 100", "Al(1 0 0)", "Al/1,0,0"):
        first, *others = found_by(page, words)
        assert first == "Al/1,0,0/0" and all("Al/1,0,0/" in name for name in others)
    link = page.locator(".material:visible").first
    link.click()
    names = page.locator(".explorer").first.locator("tbody button").all_inner_texts()
    assert {name.partition("/")[0] for name in names} == {link.inner_text()}


@pytest.mark.slow
def test_tables_are_whole_and_figures_survive_a_zoom(failed, view):
    page = view(width=1280, color_scheme="dark")
    assert page.evaluate(CUT_TABLES) == 0
    histograms = page.locator("figure", has_text="Distribution of errors").locator(".plot")
    ranges = histograms.evaluate_all("all => all.map(plot => String(plot.layout.xaxis.range))")
    assert len(ranges) == 3 and len(set(ranges)) == 1
    plot = block(page, "Absolute error").locator(".plot")
    assert plot.evaluate("plot => plot.data[0].line.color") == "#e4e9ee"
    scale = "plot => plot._fullLayout.xaxis.range"
    before = plot.evaluate(scale)
    plot.evaluate("plot => Plotly.relayout(plot, {'xaxis.range': [1.35, 1.45]})")
    assert len(list(filter(None, plot.locator(".xtick text").all_text_contents()))) > 1
    plot.evaluate("plot => Plotly.relayout(plot, {'xaxis.range': [1, 4]})")
    plot.locator(".scatterlayer .point").first.dblclick(force=True)
    page.wait_for_timeout(800)
    assert plot.evaluate(scale) == before and not page.is_visible("dialog")
    page.evaluate(f'addEventListener("beforeprint", () => window.cut = {CUT_TABLES})')
    page.pdf()
    assert page.evaluate("cut") == 0
