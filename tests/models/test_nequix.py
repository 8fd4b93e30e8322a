"""Nequix with the makers' weights, which show the paper's main finding on the embedded set."""

import http.server
import threading

import pytest


@pytest.fixture
def nequix(gate, model_python):
    python = model_python("nequix")
    return lambda *arguments, **environment: gate(
        "--cleavage-model=nequix-omat", f"--cleavage-python={python}", *arguments, **environment
    )


@pytest.mark.slow
def test_mptrj_weights_are_caught_under_the_omat24_baseline(nequix, shared):
    folder = shared("nequix")
    outcome = nequix(
        "--cleavage-data=core",
        f"--cleavage-checkpoint=omat={folder}/nequix-omat-1.nqx",
        f"--cleavage-checkpoint=mp={folder}/nequix-mp-1.nqx",
    )
    runs = {run["model"]: run for run in outcome.runs}
    assert outcome.status == 1
    assert [runs["omat"]["passed"], runs["mp"]["passed"]] == [True, False]
    assert runs["omat"]["metrics"]["mape"] == pytest.approx(4.7, abs=0.05)
    assert runs["mp"]["metrics"]["mape"] == pytest.approx(9.4, abs=0.05)
    for run in runs.values():
        assert run["path"] == "fast"
        assert max(run["probes"].values()) < 0.005


@pytest.mark.slow
def test_a_failed_download_is_one_message(nequix, tmp_path):
    class Refuse(http.server.BaseHTTPRequestHandler):
        def do_CONNECT(self):
            self.send_error(403)

    with http.server.HTTPServer(("127.0.0.1", 0), Refuse) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{proxy.server_port}"
        outcome = nequix("-n2", https_proxy=address, no_proxy="", HOME=tmp_path)
        proxy.shutdown()
    assert outcome.status != 0
    assert "403" in outcome.text
    assert "--cleavage-checkpoint=PATH" in outcome.text
    assert "Traceback" not in outcome.text
    assert "1 failed, " in outcome.text  # The gate, and not each shard.
