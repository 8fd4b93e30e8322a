"""`pytest-cleavage comment`: keep one comment on a pull request up to date, from GitHub Actions."""

import argparse
import itertools
import json
import os
import urllib.parse
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pytest_cleavage.core.errors import CleavageError

#: An old pass must not stay up when the gate has since crashed.
_NO_VERDICT = "## ❌ pytest-cleavage: the gate gave no verdict. See the job's log.\n"
#: Who writes with a workflow's own token, which may not ask who it is.
_WORKFLOW_USER = "github-actions[bot]"
_PER_PAGE = 100


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser("comment", help="put a summary on this job's pull request")
    parser.add_argument("summary", type=Path, help="what --cleavage-markdown wrote")
    parser.add_argument("--name", default="cleavage", help="each name has a comment of its own")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    """The verdict is the job's, so a comment that cannot be written fails nothing."""
    import requests

    event = json.loads(Path(_variable("GITHUB_EVENT_PATH")).read_text(encoding="utf-8"))
    if "pull_request" not in event:
        print("This job is for no pull request, so there is no comment.")
        return
    marker = f"<!-- pytest-cleavage {urllib.parse.quote(options.name, safe='')} -->\n"
    exists = options.summary.exists()
    body = marker + (options.summary.read_text(encoding="utf-8") if exists else _NO_VERDICT)
    api, issues = _variable("GITHUB_API_URL"), f"repos/{_variable('GITHUB_REPOSITORY')}/issues"
    headers = {"Authorization": f"Bearer {_variable('GITHUB_TOKEN')}"}

    def ask(method: str, path: str, **content: Any) -> Any:
        answer = requests.request(method, f"{api}/{path}", headers=headers, timeout=30, **content)
        if path == "user" and answer.status_code == 403:
            return {"login": _WORKFLOW_USER}
        answer.raise_for_status()
        return answer.json()

    comments = f"{issues}/{int(event['pull_request']['number'])}/comments"
    try:
        if own := _own_comment(ask, comments, marker):
            ask("PATCH", f"{issues}/comments/{own}", json={"body": body})
        else:
            ask("POST", comments, json={"body": body})
    except requests.RequestException as error:
        print(f"No comment was written ({error}). That takes `pull-requests: write`.")


def _own_comment(ask: Callable[..., Any], comments: str, marker: str) -> int | None:
    """Anyone can paste the marker, so the author counts too."""
    user = ask("GET", "user")["login"]
    for page in itertools.count(1):
        found = ask("GET", comments, params={"per_page": _PER_PAGE, "page": page})
        for comment in found:
            if (comment["user"] or {}).get("login") == user and comment["body"].startswith(marker):
                return int(comment["id"])
        if len(found) < _PER_PAGE:
            break
    return None


def _variable(name: str) -> str:
    if not os.environ.get(name):
        raise CleavageError(f"{name} is not set: this command is for a job of GitHub Actions.")
    return os.environ[name]
