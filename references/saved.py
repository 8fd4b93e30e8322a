"""Every DFT result so far, one on each line of results.jsonl."""

import json
from pathlib import Path

PATH = Path(__file__).with_name("results.jsonl")


def read():
    """By the job's key."""
    lines = PATH.read_text(encoding="utf-8").splitlines() if PATH.exists() else []
    return {result["key"]: result for result in map(json.loads, lines)}


def add(job, found):
    result = {"key": job.key, "name": job.name, "kpts": job.kpts, **found}
    with PATH.open("a", encoding="utf-8") as results:
        results.write(json.dumps(result, separators=(",", ":")) + "\n")
