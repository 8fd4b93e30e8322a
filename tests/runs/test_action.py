"""The action's own steps, run by bash as a runner would, against a GitHub on loopback."""

import http.server
import json
import os
import subprocess
import sys
import threading
import urllib.parse
from pathlib import Path

import pytest
import yaml

ACTION = yaml.safe_load((Path(__file__).parents[2] / "action.yml").read_text())
STEPS = {step.get("id"): step for step in ACTION["runs"]["steps"]}
BOT = {"login": "github-actions[bot]"}


class GitHub(http.server.BaseHTTPRequestHandler):
    def answer(self):
        comments, (path, _, query) = self.server.comments, self.path.partition("?")
        status, content = 200, {}
        if self.headers["Authorization"] != "Bearer secret" or path == "/user":
            status = 403
        elif self.command == "GET":
            assert path == "/repos/us/model/issues/7/comments"
            page = int(urllib.parse.parse_qs(query)["page"][0])
            content = comments[100 * (page - 1) : 100 * page]
        elif self.server.is_read_only:
            status = 403
        else:
            sent = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if self.command == "POST":
                comments.append({"id": len(comments) + 1, "user": BOT, **sent})
            else:
                comments[int(path.rpartition("/")[2]) - 1] |= sent
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    do_GET = do_POST = do_PATCH = answer

    def log_message(self, *arguments):
        pass


@pytest.fixture
def github():
    with http.server.HTTPServer(("127.0.0.1", 0), GitHub) as server:
        server.comments, server.is_read_only = [], False
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def step(toy, github, tmp_path):
    (event := tmp_path / "event.json").write_text('{"pull_request": {"number": 7}}')
    runner = {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "GITHUB_API_URL": f"http://127.0.0.1:{github.server_port}",
        "GITHUB_EVENT_PATH": str(event),
        "GITHUB_REPOSITORY": "us/model",
        "GITHUB_STEP_SUMMARY": str(tmp_path / "job.md"),
    }

    def run(name, arguments="", **more):
        known = {"inputs.arguments": arguments, "inputs.name": "cleavage"}
        known |= {"inputs.token": "secret", "runner.temp": str(tmp_path)}
        own = dict(STEPS[name]["env"])
        for expression, value in known.items():
            own = {
                key: text.replace(f"${{{{ {expression} }}}}", value) for key, text in own.items()
            }
        command = ["bash", "-eo", "pipefail", "-c", STEPS[name]["run"]]
        environment = os.environ | runner | own | more
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    return run


def test_no_input_is_pasted_into_a_script():
    assert not any("${{" in step.get("run", "") for step in ACTION["runs"]["steps"])
    assert [name for name, step in STEPS.items() if "token" in str(step.get("env"))] == ["comment"]


def test_a_red_gate_then_a_green_one_share_one_comment(step, github, tmp_path):
    pasted = {"user": {"login": "someone"}, "body": "<!-- pytest-cleavage cleavage -->\nmine"}
    github.comments += [{"id": number, **pasted} for number in range(1, 121)]
    arguments = "--cleavage-model=toys:make --cleavage-csv='$(touch run); a.csv'"
    assert step("gate", arguments, TOY_SCALE="2").returncode == 1
    assert Path("$(touch run); a.csv").exists() and not Path("run").exists()
    assert step("comment").returncode == 0 and "❌" in github.comments[120]["body"]
    assert "❌" in (tmp_path / "job.md").read_text()
    assert (tmp_path / "cleavage/report.html").exists()
    assert step("gate", arguments).returncode == 0 and step("comment").returncode == 0
    assert len(github.comments) == 121 and "✅" in github.comments[120]["body"]
    assert all(each["body"].endswith("mine") for each in github.comments[:120])


def test_a_gate_that_cannot_start_fails_and_says_so_if_it_may(step, github):
    assert step("gate", "--cleavage-model=nothing").returncode == 1
    github.is_read_only = True
    refused = step("comment")
    assert refused.returncode == 0 and "pull-requests: write" in refused.stdout
    assert "secret" not in refused.stdout + refused.stderr and not github.comments
    github.is_read_only = False
    step("comment")
    assert "gave no verdict" in github.comments[0]["body"]
