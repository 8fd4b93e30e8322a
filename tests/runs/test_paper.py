"""The paper's set: downloaded from a server on loopback that serves a stand-in."""

import hashlib
import http.server
import json
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest
import samples

from pytest_cleavage.models.catalogue import registry
from pytest_cleavage.suites.cleavage import published

CONFTEST = """
from dataclasses import replace
from pytest_cleavage.data import download
from pytest_cleavage.suites.cleavage import published

published.REMOTE = replace(published.REMOTE, url={url!r}, sha256={sha256!r})
download.WAITS = (0, 0)
published.FIGURES.update({figures!r})
"""


@pytest.fixture
def server():
    state = SimpleNamespace(body=b"", cut=None, requests=0, statuses=[])

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            state.requests += 1
            refused = [403] * self.headers["User-Agent"].startswith("python-")  # As Zenodo has.
            self.send_response((refused or state.statuses or [200]).pop(0))
            self.send_header("Content-Length", str(len(state.body)))
            self.end_headers()
            self.wfile.write(state.body[: state.cut])

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as httpd:
        threading.Thread(target=httpd.serve_forever, args=[0.01], daemon=True).start()
        state.url = f"http://127.0.0.1:{httpd.server_port}/set.json"
        yield state
        httpd.shutdown()


@pytest.fixture
def serve(server, pytester, tmp_path, monkeypatch):
    """Serve a file as the paper's, with its own figures in place of the paper's unless told."""

    def start(path, own_figures=True):
        table = samples.open_set(path).table
        figures = {"slabs": (len(table), 0)}
        figures |= {
            name: (samples.mean_baseline(table)[name], 0.01) for name in ("mape", "mae", "outliers")
        }
        server.body = path.read_bytes()
        sha256 = hashlib.sha256(server.body).hexdigest()
        pytester.makeconftest(
            CONFTEST.format(url=server.url, sha256=sha256, figures=figures if own_figures else {})
        )
        monkeypatch.setenv("PYTEST_CLEAVAGE_CACHE", str(tmp_path / "cold"))
        return tmp_path / "cold/downloads"

    return start


@pytest.fixture
def stand_in(tmp_path, toy):
    """`core`, with references that the toy model gets right."""
    rows = samples.paper_rows(samples.pairs(), repr)
    exact = json.loads(toy.baseline.read_text())["predictions"]
    for row, (slab, _) in zip(rows, samples.pairs(), strict=True):
        row["cleavage_energy_DFT"] = exact[samples.slab_id(slab)] / 1000
    (tmp_path / "stand-in.json").write_text(json.dumps({"data": rows}))
    return tmp_path / "stand-in.json"


def test_four_workers_download_once(toy, serve, server, shared):
    serve(shared("paper-sample/paper-sample.json"))
    first = toy("--cleavage-data=paper", "-n4")
    assert len(first.run["predictions"]) == 20
    assert "CC BY-NC" in first.text
    assert "CC BY-NC" not in toy("--cleavage-data=paper").text
    assert server.requests == 1


def test_a_bad_download_never_poisons_the_cache(toy, serve, server, stand_in):
    downloads = serve(stand_in)
    good = server.body
    for server.body, server.cut in ((good, 5000), (b"<html>Sign in</html>", None)):
        done = toy("--cleavage-data=paper")
        assert done.status == pytest.ExitCode.USAGE_ERROR
        assert f"put it at {downloads}/cleavage_energy" in done.text
        assert not list(downloads.iterdir())
    (downloads / "cleavage_energy_benchmark_DFT_uMLIPs.json").write_bytes(good)
    assert len(toy("--cleavage-data=paper").run["predictions"]) == 102
    assert server.requests == 3 + 1  # A cut is tried again, and other contents are not.


@pytest.mark.parametrize(("statuses", "fetched"), [([503, 429], True), ([404], False)])
def test_a_busy_server_is_tried_again_under_our_own_name(
    toy, serve, server, stand_in, statuses, fetched
):
    serve(stand_in)
    server.statuses = statuses.copy()
    assert bool(toy("--cleavage-data=paper", "--cleavage-sample=1").runs) == fetched
    assert server.requests == len(statuses) + fetched


def test_fetch(serve, server, stand_in, pytester):
    serve(stand_in)
    done = pytester.runpython_c("import conftest, pytest_cleavage.cli as cli; cli.main(['fetch'])")
    assert "paper: 102 slabs" in str(done.stdout)
    assert server.requests == 1


def test_a_file_that_does_not_give_the_papers_figures_is_refused(toy, serve, stand_in):
    serve(stand_in, own_figures=False)
    for _ in range(2):
        assert "slabs 102 instead of 36,718" in toy("--cleavage-data=paper").text


def test_a_model_of_the_paper_is_gated_on_table_2(gate, serve, stand_in, pytester):
    serve(stand_in)
    table = '[tool.cleavage.models.mace-omat]\nfactory = "toys:make"\nguess = "the medium one"'
    pytester.makepyprojecttoml(table)

    def run(scale, *arguments):
        loose = "--cleavage-tolerance=mae=99"
        return gate(
            "--cleavage-model=mace-omat",
            "--cleavage-against=mace-omat",
            loose,
            *arguments,
            TOY_SCALE=scale,
        )

    done = run(1.0809)  # 7.8%, and 0.25 of tolerance, and 0.05 for rounding
    assert (done.status, done.run["data"]) == (0, "paper")
    assert "(Table 2, MACE-OMAT)" in done.text
    assert "variant is a guess: the medium one" in done.text
    assert "MAPE rose from 7.80% to 8.11%" in run(1.0811).text
    assert run(1.10, "--cleavage-sample=10").status == 0
    assert run(1.20, "--cleavage-sample=10").status == 1
    assert "needs a measured baseline" in run(1, "--cleavage-tolerance=drift=1").text


def test_every_row_of_table_2_is_a_model():
    assert len(published.table_2().rows) == 19
    models = registry.known_models(Path(__file__).parent)
    for name, row in published.table_2().rows.items():
        assert registry.find(row["name"], models).name == name


def test_a_miss_on_table_2s_termination_match_is_a_note(gate, serve, stand_in, pytester):
    rows = json.loads(stand_in.read_text())["data"]
    for row in rows:  # Within a material, the order of the surfaces is now lost.
        row["cleavage_energy_DFT"] *= 1.07 if row["miller"] == "m111" else 0.93
    stand_in.write_text(json.dumps(rows))
    serve(stand_in)
    pytester.makepyprojecttoml('[tool.cleavage.models.mace-omat]\nfactory = "toys:make"')
    run = "--cleavage-model=mace-omat", "--cleavage-against=mace-omat"
    run += ("--cleavage-tolerance=mae=99",)
    done = gate(*run)
    assert done.status == 0 and "may count it by another rule" in done.text
    assert gate(*run, "--cleavage-tolerance=termination_match=0.5").status == 1
    assert "for the paper's models that is paper" in " ".join(gate("--help").text.split())
